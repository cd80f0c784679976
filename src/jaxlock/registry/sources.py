"""The places to look for a lock's files: flags first, then the clients' settings, then defaults."""

import contextlib
import functools
import os
import re
import sys
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from jaxlock._util import process
from jaxlock.errors import JaxlockError, UsageError, lacking
from jaxlock.registry import clients, condarc

__all__ = ["Sources", "Transport", "configured", "public", "without_credentials"]

_FIRST_CALL = threading.RLock()


@dataclass(frozen=True)
class Transport:
    proxy: str | None = None
    cert: str | None = None
    client_cert: str | None = None
    insecure_hosts: tuple[str, ...] = ()
    client_key: str | None = None
    """The key of `client_cert`, where that is in a file of its own."""


@dataclass(frozen=True)
class Place:
    """An index, or a page or folder of links, in which to look for releases."""

    address: str | None
    flat: bool = False
    """Whether it is one page or folder of links, and not a simple index."""
    optional: bool = False
    """Whether to go on without it when it does not answer, as pip does."""


@dataclass(frozen=True)
class Sources:
    """The indexes and the conda channel to use. None stands for the client's default."""

    indexes: tuple[str | None, ...] = (None,)
    find_links: tuple[str, ...] = ()
    channel: str | None = None
    for_wheels: Transport = field(default_factory=Transport)
    for_conda: Transport = field(default_factory=Transport)
    order: tuple[Place, ...] = ()
    """Where a resolver looks, in the client's own order. If empty, it uses the first index."""
    best_match: bool = False
    """Whether the releases of all places count, as in pip, or only the first's that has any."""
    no_build: tuple[str, ...] = ()
    """The packages that must not be built from source, or `:all:`."""
    build_anyway: tuple[str, ...] = ()

    def may_build(self, name: str) -> bool:
        forbidden = name in self.no_build or ":all:" in self.no_build
        return not forbidden or name in self.build_anyway

    def places(self) -> list[Place]:
        order = self.order or tuple(map(Place, self.indexes[:1]))
        with _FIRST_CALL:
            return [replace(each, address=each.address or default_index()) for each in order]

    def look_up_early(self) -> None:
        """Start to find the default index, in another thread. Its first use reports any error."""

        def look_up() -> None:
            with contextlib.suppress(JaxlockError):
                self.places()

        threading.Thread(target=look_up, daemon=True).start()

    def main_place(self) -> Place | None:
        """Return the public index, or the mirror that stands for it."""
        return next((place for place in self.places()[::-1] if not place.optional), None)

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
    project: Path | None = None,
    no_build: bool = False,
) -> Sources:
    """Return the user's sources, with uv's settings for `project` or the current folder."""
    pip, uv, conda = clients.pip(), clients.uv(project), condarc.settings()
    order = [Place(_address(index_url))] if index_url else _search_order(pip, uv)
    # A locked file is checked by hash, so an install may look anywhere, and the extra ones last.
    extra = [_address(each) for each in uv.extra_indexes if each not in uv.preferred_indexes]
    indexes = [x.address for x in sorted(order, key=lambda x: x.address in extra) if not x.flat]
    links = [each.address for each in order if each.flat and each.address]
    if indexes and not index_url:
        indexes += map(_address, filter(None, (uv.index, pip.index)))
    uv_has_several = bool(uv.preferred_indexes or uv.extra_indexes)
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
            next((s.client_key for s in own if s.client_cert), None),
        )

    channel = channel or conda.channel
    return Sources(
        tuple(dict.fromkeys(indexes)),
        tuple(links),
        channel and _address(channel),
        transport(uv, pip),
        transport(conda),
        order=tuple(order) if len(order) > 1 or links else (),
        best_match=uv.best_match or not uv_has_several,
        no_build=(":all:",) if no_build else (*uv.no_build, *pip.no_build),
        build_anyway=() if no_build else (*uv.may_build, *pip.may_build),
    )


def _search_order(pip: clients.Settings, uv: clients.Settings) -> list[Place]:
    """uv puts its other indexes before the main one, and pip puts its own after."""
    first, second = (
        (pip, uv) if pip.index_from_environment > uv.index_from_environment else (uv, pip)
    )
    named = [*uv.preferred_indexes, *uv.extra_indexes, first.index or second.index]
    order = [Place(each and _address(each), flat=each in uv.flat) for each in named]
    order += (Place(_address(each), optional=True) for each in pip.extra_indexes)
    order = [] if pip.no_index or uv.no_index else order
    order += (Place(_address(each), True, True) for each in (*uv.find_links, *pip.find_links))
    firsts = {each.address: each for each in order[::-1]}
    return [each for each in order if firsts[each.address] is each]


def public() -> Sources:
    """Return the default registries, reached through the user's proxy and certificates."""
    user = configured()
    return Sources(for_wheels=user.for_wheels, for_conda=user.for_conda)


def _address(place: str) -> str:
    if "://" not in place:
        return Path(os.path.expanduser(place)).absolute().as_uri()
    try:
        parts = urlsplit(place)
        usable = parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.hostname)
        parts.port  # noqa: B018 - raises if the port is not a number
    except ValueError:
        usable = False
    if not usable or " " in place:
        # Not quoted: in a URL this malformed, there is no telling where the password is.
        raise UsageError(
            "an index or channel setting is not a valid http, https or file URL",
            "Check --index-url and --channel, and the settings of pip, uv and conda.",
        )
    return place


def without_credentials(address: str) -> str:
    """Return the URL of an index or channel with no login, token or query, to write it down."""
    from jaxlock.errors.credentials import urls

    return urls.for_export(address)


def uv_program() -> str:
    try:
        import uv

        with _FIRST_CALL:  # before Python 3.12, other threads can see sysconfig half loaded
            return uv.find_uv_bin()
    except (ModuleNotFoundError, FileNotFoundError):
        raise lacking("uv") from None


def without_uv_settings() -> dict[str, str]:
    """Return this process's variables, without those that would change what uv installs."""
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
    raise JaxlockError("uv did not report its default index", "Give one with --index-url.")


def default_channel() -> str:
    import rattler

    return rattler.Channel("conda-forge").base_url
