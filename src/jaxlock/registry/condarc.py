"""Reads the mirror settings that conda and mamba already have, by their own rules."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxlock._util import files
from jaxlock.errors import UsageError
from jaxlock.registry.clients import Settings, config_folders, home_folder, is_true, user_path

_ALIASES = {
    "verify_ssl": "ssl_verify",
    "client_cert": "client_ssl_cert",
    "client_cert_key": "client_ssl_cert_key",
}
_LABEL = re.compile(r"/label/(?!main\b)")
_SUBDIR = re.compile(r"/(noarch|(linux|osx|win)-\w+)/?$")


def _files() -> Iterator[Path]:
    env, home = os.environ.get, home_folder()
    conda_root = str(Path(env("CONDA_EXE", "")).parent.parent) if env("CONDA_EXE") else None
    roots = ["/etc/conda", "/var/lib/conda", "C:/ProgramData/conda", conda_root, env("CONDA_ROOT")]
    roots += [env("MAMBA_ROOT_PREFIX"), str(config_folders()[-1] / "conda"), str(home / ".conda")]
    for root in map(Path, filter(None, [*roots, str(home), env("CONDA_PREFIX")])):
        yield from (root / ".condarc", root / "condarc", root / ".mambarc")
        if os.path.isdir(root / "condarc.d"):
            yield from sorted((root / "condarc.d").glob("*.y*ml"))
    yield from map(Path, filter(None, (env("CONDARC"), env("MAMBARC"))))


def _conda_forge(values: dict[str, Any]) -> str | None:
    """Return the URL that conda would use for conda-forge, or None for its default."""
    for key in ("mirrored_channels", "custom_multichannels"):
        if mirrors := values.get(key, {}).get("conda-forge"):
            return str(mirrors[0])
    if base := values.get("custom_channels", {}).get("conda-forge"):
        return f"{base.rstrip('/')}/conda-forge"
    for channel in (*values.get("channels", ()), *values.get("default_channels", ())):
        # A label's channel has only the packages with that label.
        if "://" in channel and "conda-forge" in channel and not _LABEL.search(channel):
            return str(channel)
    alias = values.get("channel_alias")
    return f"{alias.rstrip('/')}/conda-forge" if alias else None


def _expanded(value: Any) -> Any:
    """Return a setting with the variables in it filled in."""
    if isinstance(value, dict):
        return {key: _expanded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_expanded(each) for each in value]
    return os.path.expandvars(value) if isinstance(value, str) else value


def settings() -> Settings:
    values: dict[str, Any] = {}
    source = None
    try:
        for source in filter(os.path.isfile, _files()):
            for key, value in (files.read_yaml(source) or {}).items():
                key, value = _ALIASES.get(key, key), _expanded(value)
                if isinstance(value, dict):
                    values[key] = values.get(key, {}) | value
                elif isinstance(value, list):
                    values[key] = value + values.get(key, [])
                elif value is not None:
                    values[key] = value
        for client in ("CONDA", "MAMBA"):
            for key in ("channel_alias", "channels", *_ALIASES, *_ALIASES.values()):
                if value := os.environ.get(f"{client}_{key.upper()}"):
                    listed = value.split(",") if key == "channels" else value
                    values[_ALIASES.get(key, key)] = listed
        channel, proxies = _conda_forge(values), values.get("proxy_servers", {})
        proxy = proxies.get("https") or proxies.get("http")
    except (AttributeError, KeyError, TypeError):
        raise UsageError(
            f"conda's settings (last read: {source}) have a value of the wrong kind",
            "Run `conda config --validate` to find it.",
        ) from None
    verify = str(values.get("ssl_verify", "true"))
    insecure = verify.lower() in ("false", "0", "no", "off")
    return Settings(
        channel=channel and _SUBDIR.sub("", channel),
        proxy=proxy,
        cert=None if insecure or is_true(verify) or verify == "truststore" else user_path(verify),
        client_cert=user_path(values.get("client_ssl_cert")),
        client_key=user_path(values.get("client_ssl_cert_key")),
        insecure_hosts=("*",) if insecure else (),
    )
