"""The places to look for a lock's files: flags first, then the clients' settings, then defaults."""

import functools
import os
import re
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from jaxlock._util import process
from jaxlock.errors import JaxlockError, UsageError, lacking
from jaxlock.registry import clients

__all__ = ["Sources", "Transport", "configured", "public", "without_credentials"]

_FIRST_CALL = threading.RLock()


@dataclass(frozen=True)
class Transport:
    proxy: str | None = None
    cert: str | None = None
    client_cert: str | None = None
    insecure_hosts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sources:
    """None stands for the client's default, which is looked up only when it is needed."""

    indexes: tuple[str | None, ...] = (None,)
    find_links: tuple[str, ...] = ()
    channel: str | None = None
    for_wheels: Transport = field(default_factory=Transport)
    for_conda: Transport = field(default_factory=Transport)

    def index_addresses(self) -> list[str]:
        with _FIRST_CALL:  # or each thread would start uv to ask
            return [index or default_index() for index in self.indexes]

    def channel_address(self) -> str:
        return (self.channel or default_channel()).rstrip("/")


def configured(
    index_url: str | None = None,
    channel: str | None = None,
    proxy: str | None = None,
    cert: str | None = None,
) -> Sources:
    """The user's sources. Every file is checked by hash, so their order affects only speed."""
    pip, uv, conda = clients.pip(), clients.uv(), clients.conda()
    indexes: list[str | None]
    if index_url:
        indexes, links = [_address(index_url)], []
    else:
        first, second = (
            (pip, uv) if pip.index_from_environment > uv.index_from_environment else (uv, pip)
        )
        named = [*uv.preferred_indexes, first.index or second.index]
        named += filter(None, [second.index, *uv.extra_indexes, *pip.extra_indexes])
        indexes = [] if pip.no_index or uv.no_index else [i and _address(i) for i in named]
        links = [_address(link) for link in (*uv.find_links, *pip.find_links)]
    env = os.environ.get
    bundle = env("SSL_CERT_FILE") or env("REQUESTS_CA_BUNDLE") or env("CURL_CA_BUNDLE")

    def transport(*own: clients.Settings) -> Transport:
        # A site's proxy and certificate usually serve every registry, so borrow what is missing.
        every = (*own, uv, pip, conda)
        chosen = cert or next((s.cert for s in own if s.cert), bundle or pip.cert or conda.cert)
        if chosen and not os.path.exists(chosen):
            raise UsageError(f"there is no certificate bundle at {chosen}", "Give one with --cert.")
        in_environment = env("HTTPS_PROXY") or env("https_proxy")
        proxies = (s.proxy for s in (own if in_environment else every))
        return Transport(
            proxy or next(filter(None, proxies), None),
            chosen,
            next((s.client_cert for s in own if s.client_cert), None),
            tuple(host for s in own for host in s.insecure_hosts),
        )

    channel = channel or conda.channel
    return Sources(
        tuple(dict.fromkeys(indexes)),
        tuple(links),
        channel and _address(channel),
        transport(uv, pip),
        transport(conda),
    )


def public() -> Sources:
    """The clients' default registries, reached through the user's proxy and certificates."""
    user = configured()
    return Sources(for_wheels=user.for_wheels, for_conda=user.for_conda)


def _address(place: str) -> str:
    if "://" not in place:
        return Path(place).expanduser().absolute().as_uri()
    try:
        parts = urlsplit(place)
        usable = parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.hostname)
        parts.port  # noqa: B018 - raises if the port is not a number
    except ValueError:
        usable = False
    if not usable or " " in place:
        # Not quoted: in an address this malformed, there is no telling where the password is.
        raise UsageError(
            "an index or channel setting is not a valid http, https or file address",
            "Check --index-url and --channel, and the settings of pip, uv and conda.",
        )
    return place


def without_credentials(address: str) -> str:
    """An address that is safe to write down: no user, password, conda token or query."""
    parts = urlsplit(address)
    path = re.sub(r"^/t/[^/]+", "", parts.path)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"


def uv_program() -> str:
    try:
        import uv

        with _FIRST_CALL:  # before Python 3.12, other threads can see sysconfig half loaded
            return uv.find_uv_bin()
    except (ModuleNotFoundError, FileNotFoundError):
        raise lacking("uv") from None


def without_uv_settings() -> dict[str, str]:
    """This process's environment, less the variables that would change what uv installs."""
    kept = (
        "UV_HTTP_",
        "UV_CONCURRENT_",
        "UV_LINK_",
        "UV_KEYRING_",
        "UV_NATIVE_",
        "UV_SYSTEM_CERTS",
    )
    return {k: v for k, v in os.environ.items() if not k.startswith("UV_") or k.startswith(kept)}


@functools.cache
def default_index() -> str:
    command = [uv_program(), "pip", "compile", "--no-config", "--no-cache", "--offline"]
    command += ["--python", sys.executable, "--color", "never", "--emit-index-url", "-"]
    output = process.run(command, env=without_uv_settings()).output
    if found := re.search(r"^--index-url (\S+)", output, re.MULTILINE):
        return found.group(1)
    raise JaxlockError("uv did not name its default index", "Give one with --index-url.")


def default_channel() -> str:
    import rattler

    return rattler.Channel("conda-forge").base_url
