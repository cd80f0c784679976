"""Reads the mirror settings that pip and uv already have, by each client's own rules."""

import configparser
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jaxlock._util import files
from jaxlock.errors import UsageError
from jaxlock.record import normalise


@dataclass(frozen=True)
class Settings:
    """One client's settings. Any URL may hold a credential."""

    index: str | None = None
    index_from_environment: bool = False
    preferred_indexes: tuple[str, ...] = ()
    extra_indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    flat: tuple[str, ...] = ()
    """Those of the preferred indexes that are a page or folder of links."""
    best_match: bool = False
    no_build: tuple[str, ...] = ()
    """The packages that must have a wheel, or `:all:`."""
    may_build: tuple[str, ...] = ()
    """The exceptions to `:all:`."""
    channel: str | None = None
    proxy: str | None = None
    cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    insecure_hosts: tuple[str, ...] = ()


def is_true(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def _words(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list) else tuple(str(value or "").split())


def _names(*values: Any) -> tuple[str, ...]:
    """Return the packages in lists such as pip's only-binary, where `:none:` empties the list."""
    names = [x for value in values for word in _words(value) for x in word.split(",") if x]
    start = max((i + 1 for i, name in enumerate(names) if name == ":none:"), default=0)
    return tuple(map(normalise, names[start:]))


def user_path(value: str | None) -> str | None:
    return os.path.expanduser(value) if value else None


def home_folder() -> Path:
    return Path(os.path.expanduser("~"))  # unlike Path.home, it does not raise for a user with none


def config_folders() -> list[Path]:
    """Return the folders of configuration files: the system's, then the user's."""
    if sys.platform == "win32":
        return [Path(os.environ.get(name, "")) for name in ("PROGRAMDATA", "APPDATA")]
    system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    user = os.environ.get("XDG_CONFIG_HOME") or home_folder() / ".config"
    return [*map(Path, reversed(system)), Path(user)]


def _pip_files() -> list[Path]:
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    *system, user = (folder / "pip" / name for folder in config_folders())
    mac = Path("Library", "Application Support", "pip", name)
    legacy = home_folder() / ("pip" if name == "pip.ini" else ".pip") / name
    users = [legacy, user, home_folder() / mac]
    if named and os.path.exists(named):
        users = []
    site = [Path(p, name) for p in (sys.prefix, os.environ.get("VIRTUAL_ENV")) if p]
    return [
        *system,
        "/" / mac,
        Path("/etc", name),
        *users,
        *site,
        *([Path(named)] if named else []),
    ]


def pip() -> Settings:
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in filter(os.path.isfile, _pip_files()):
        parser = configparser.RawConfigParser()
        try:
            parser.read_string(files.read_text(path))
        except configparser.Error as error:
            # The error's own text quotes the line, which may hold a password.
            line = getattr(error, "lineno", None) or getattr(error, "errors", [["?"]])[0][0]
            raise UsageError(f"cannot parse {path} at line {line}", "Correct that line.") from None
        for section in filter(parser.has_section, sections):
            sections[section] |= {k.replace("_", "-"): v for k, v in parser.items(section)}
    values = sections["global"] | sections["install"]
    for key, value in os.environ.items():
        if key.startswith("PIP_") and value:
            values[key[4:].lower().replace("_", "-")] = value
    return Settings(
        index=values.get("index-url"),
        index_from_environment=bool(os.environ.get("PIP_INDEX_URL")),
        extra_indexes=_words(values.get("extra-index-url")),
        find_links=_words(values.get("find-links")),
        no_index=is_true(values.get("no-index")),
        no_build=_names(values.get("only-binary")),
        may_build=_names(values.get("no-binary")),
        proxy=values.get("proxy"),
        cert=user_path(values.get("cert")),
        client_cert=user_path(values.get("client-cert")),
        insecure_hosts=_words(values.get("trusted-host")),
    )


def _uv_tables(project: Path) -> Iterator[tuple[dict[str, Any], Path]]:
    """Yield uv's settings, the weakest first, each with the folder that its paths start from."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield files.read_toml(Path(named)), Path(named).parent
        return
    if is_true(os.environ.get("UV_NO_CONFIG")):
        return
    for folder in (Path("/etc"), *config_folders()):
        if os.path.isfile(folder / "uv" / "uv.toml"):
            yield files.read_toml(folder / "uv" / "uv.toml"), folder / "uv"
    for folder in (project, *project.parents):
        if os.path.isfile(folder / "uv.toml"):
            yield files.read_toml(folder / "uv.toml"), folder
            return
        path = folder / "pyproject.toml"
        if os.path.isfile(path) and b"tool.uv" in path.read_bytes().replace(b"\0", b""):
            yield files.read_toml(path).get("tool", {}).get("uv", {}), folder
            return


def _located(place: str, folder: Path) -> str:
    return place if "://" in place else str(folder / os.path.expanduser(place))


def _uv_index(address: str, name: str | None = None) -> str:
    """Return an index's URL, with the login from uv's variables for a named index."""
    if named := re.match(r"([\w.-]+)=(.*)", address):
        name, address = named.groups()
    key = "UV_INDEX_" + re.sub(r"\W", "_", name or "").upper()
    user, password = (os.environ.get(f"{key}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    if not (user or password) or "@" in address:
        return address
    return address.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)


def uv(project: Path | None = None) -> Settings:
    """Return uv's settings for a command in the project's folder, by default the current one."""
    values: dict[str, Any] = {}
    preferred, flat = list[str](), []
    for table, folder in _uv_tables((project or Path()).absolute()):
        try:
            own = table | table.get("pip", {})
            values |= own
            if "find-links" in own:
                values["find-links"] = [_located(x, folder) for x in _words(own["find-links"])]
            values["index-url"] = values.get("index-url", "").strip()
            for entry in reversed(table.get("index", [])):
                address = _uv_index(_located(entry["url"], folder), entry.get("name"))
                flat += [address] if entry.get("format") == "flat" else []
                if entry.get("default"):
                    values["index-url"] = address
                elif not entry.get("explicit"):
                    preferred.insert(0, address)
        except (AttributeError, KeyError, TypeError):
            raise UsageError(
                "uv's configuration has a malformed index-url, [[index]] or [pip]",
                "Correct uv.toml, or set UV_NO_CONFIG=1.",
            ) from None
    env = os.environ.get
    from_environment = env("UV_DEFAULT_INDEX") or env("UV_INDEX_URL")
    nothing_built = is_true(env("UV_NO_BUILD") or values.get("no-build"))
    unbuilt = env("UV_NO_BUILD_PACKAGE"), values.get("no-build-package"), values.get("only-binary")
    built = env("UV_NO_BINARY_PACKAGE"), values.get("no-binary-package"), values.get("no-binary")
    return Settings(
        flat=tuple(flat),
        best_match=(env("UV_INDEX_STRATEGY") or values.get("index-strategy"))
        == "unsafe-best-match",
        no_build=(":all:",) if nothing_built else _names(*unbuilt),
        may_build=_names(*built),
        index=_uv_index(from_environment) if from_environment else values.get("index-url") or None,
        index_from_environment=bool(from_environment),
        preferred_indexes=(*map(_uv_index, _words(env("UV_INDEX"))), *preferred),
        extra_indexes=_words(env("UV_EXTRA_INDEX_URL") or values.get("extra-index-url")),
        find_links=_words(env("UV_FIND_LINKS", "").replace(",", " ") or values.get("find-links")),
        no_index=is_true(values.get("no-index")),
        proxy=values.get("https-proxy") or values.get("http-proxy"),
        client_cert=env("SSL_CLIENT_CERT"),
        insecure_hosts=_words(env("UV_INSECURE_HOST") or values.get("allow-insecure-host")),
    )
