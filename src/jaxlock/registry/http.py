"""One client for HTTP and file URLs, with downloads that resume and check their hash."""

import contextlib
import functools
import hashlib
import itertools
import os
import re
import ssl
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import requests
import urllib3

from jaxlock._util import files, locks
from jaxlock._util.console import printable, say, short, waiting
from jaxlock.errors import JaxlockError
from jaxlock.record import Package
from jaxlock.registry import store
from jaxlock.registry.sources import Transport

WORKERS = 8
_ATTEMPTS = 4
#: The seconds for which a server may be silent, unless UV_HTTP_TIMEOUT says otherwise, as for uv.
_TIMEOUT = 30
#: The seconds between the tries, for a server that is busy or has a fault.
_PAUSES = {500: (0.1, 0.2)} | dict.fromkeys((429, 502, 503, 504), (0.5, 1, 2, 4, 8))
_LONGEST_PAUSE = 60
_BLOCK = 1 << 18
_PAGE = re.compile(
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|!--|\?xml|html|head|body|form|script|meta)"
)
_AS_STORED = {"Accept-Encoding": "identity"}
_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_NETWORK_TIP = "Check the network, --proxy and --cert, then run it again: finished files are kept."
_STALL_TIP = (
    "Try again, or use another mirror. For a slow one, set UV_HTTP_TIMEOUT to more seconds."
)
LOGIN_TIP = "Put the credentials in the URL or in ~/.netrc, or sign in to the network or proxy."
_BUSY_TIP = "Run it again later, or use another mirror. Finished files are kept."
_CERTIFICATE_TIP = "Give your site's certificate bundle with --cert, or add it to the system's."


class Missing(JaxlockError):
    """The server answered, and does not have it."""


class Unreachable(JaxlockError):
    """The server did not answer, or refused."""


class Forbidden(Unreachable):
    """The server answered 403 or 451. `refusal` decides whether that is about one package."""

    def __init__(self, message: str, reason: str = "") -> None:
        tip = "Ask whoever runs the server. If it wants a login, put the credentials in ~/.netrc."
        super().__init__(f"{message}: {reason}" if reason else message, tip)
        self.reason = reason
        """What the server says of it."""


class Unsupported(Unreachable):
    """The server does not take this kind of request, such as HEAD or a range."""


class Stalled(Unreachable):
    """The server was silent for too long."""

    def __init__(self, address: str) -> None:
        super().__init__(
            f"cannot get {address}: the server did not answer and timed out", _STALL_TIP
        )


class LoginWanted(Unreachable):
    """The server, or a proxy before it, answered 401 or sent a page for a browser."""

    def __init__(self, address: str, answer: str) -> None:
        self.cause = f"the server wants a login: it answered {answer}"
        super().__init__(f"cannot get {address}: {self.cause}", LOGIN_TIP)


class Part(NamedTuple):
    """What a server sends of a file."""

    start: int
    size: int
    """That of the whole file, or 0 if the server does not say."""
    blocks: Iterator[bytes]


class _Retry(urllib3.Retry):
    """Retries a connection that fails, but not one that has timed out."""

    def increment(self, *args: Any, **options: Any) -> Any:
        retry = self.new(total=0) if _is_timeout(options.get("error")) else self
        return urllib3.Retry.increment(retry, *args, **options)


class _SystemCertificates(requests.adapters.HTTPAdapter):
    """Trusts the system's certificate store too, as pip does. requests adds a bundle to it."""

    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **options)
        if pool["cert_reqs"] == "CERT_REQUIRED":
            pool["ssl_context"] = self._context
        return host, pool

    @functools.cached_property
    def _context(self) -> ssl.SSLContext:
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def local_path(address: str) -> Path | None:
    parts = urlsplit(address)
    return Path(url2pathname(parts.path)) if parts.scheme == "file" else None


class Client:
    def __init__(self, transport: Transport, registries: Iterable[str] = ()) -> None:
        """Make a client. A login in a registry's URL is used for every file on that host."""
        self._transport, self._registries = transport, [*registries]
        self._silent: dict[str, tuple[float, requests.RequestException]] = {}
        """The registries and hosts that have stalled, each with the time and the error."""
        self._logins = {
            (p.scheme, p.hostname, p.port): (unquote(p.username or ""), unquote(p.password or ""))
            for p in map(urlsplit, self._registries)
            if p.username or p.password
        }
        self._session = requests.Session()
        # This repeats a connection that fails. `request` repeats one that is answered as busy.
        retry = _Retry(2, backoff_factor=0.2, respect_retry_after_header=False)
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, _SystemCertificates(max_retries=retry))

    def close(self) -> None:
        self._session.close()

    @contextlib.contextmanager
    def request(self, method: str, address: str, **headers: str) -> Iterator[requests.Response]:
        host = urlsplit(address).netloc
        registry = max(filter(address.startswith, self._registries), key=len, default=host)
        if registry in self._silent:  # or each request in the queue would wait in its turn
            when, timeout = self._silent[registry]
            if time.monotonic() - when < _timeout():
                raise Stalled(address) from timeout
        response = None
        try:
            for attempt in itertools.count():
                with self._send(method, address, headers) as response:
                    if response.ok:
                        yield response
                        return
                    pause = _pause_after(response, address, attempt)
                time.sleep(pause)
        except requests.RequestException as error:
            if _is_timeout(error):
                if response is None:  # a download that stops halfway is worth resuming
                    self._silent[registry] = time.monotonic(), error
                raise Stalled(address) from error
            is_tls = isinstance(error, requests.exceptions.SSLError)
            tip = _CERTIFICATE_TIP if is_tls else _NETWORK_TIP
            cause = str(inner := _innermost(error)) or type(inner).__name__
            raise Unreachable(f"cannot get {address}: {cause}", tip) from error

    def _send(self, method: str, address: str, headers: dict[str, str]) -> requests.Response:
        parts, transport = urlsplit(address), self._transport
        host = parts.netloc.rpartition("@")[2]
        insecure = {"*", host, parts.hostname, f"{parts.scheme}://{host}"}.intersection(
            transport.insecure_hosts
        )
        if insecure:
            warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        proxy = None if requests.utils.should_bypass_proxies(address, None) else transport.proxy
        own, key = transport.client_cert, transport.client_key
        with waiting(host):
            return self._session.request(
                method,
                address,
                headers=headers,
                auth=self._logins.get((parts.scheme, parts.hostname, parts.port)),
                proxies={"http": proxy, "https": proxy} if proxy else None,
                verify=False if insecure else transport.cert or True,
                cert=(own, key) if own and key else own,
                timeout=(_timeout() / 2, _timeout()),
                stream=True,
            )

    def require_file(self, address: str) -> None:
        """Raise an error unless the URL serves a file, and not a page."""
        with contextlib.closing(self._blocks(address, 0)) as blocks:
            next(blocks, None)

    def size(self, address: str) -> int:
        if path := local_path(address):
            if not path.is_file():
                raise Missing(f"there is no {path}")
            return path.stat().st_size
        # Some servers and signed URLs allow GET alone, so no answer to HEAD is final.
        refusals = contextlib.suppress(Forbidden, Missing, Unsupported)
        with refusals, self.request("HEAD", address, **_AS_STORED) as response:
            may_be_a_page = "html" in response.headers.get("Content-Type", "")
            if "Content-Length" in response.headers and not may_be_a_page:
                return int(response.headers["Content-Length"])
        with self.part(address) as part:
            return part.size or sum(map(len, part.blocks))

    @contextlib.contextmanager
    def part(self, address: str, span: str = "") -> Iterator[Part]:
        """Ask for a range of a file's bytes, as in `10-19`, `10-` or `-10`, or else for all.

        A server may send more than that. Raises Unsupported if it refuses the range.
        """
        headers = _AS_STORED | ({"Range": f"bytes={span}"} if span else {})
        with self.request("GET", address, **headers) as response:
            start, size = 0, int(response.headers.get("Content-Length") or 0)
            if response.status_code == 206:
                if not (given := _RANGE.match(response.headers.get("Content-Range", ""))):
                    raise Unsupported(f"{address} sent a part and did not say which", _NETWORK_TIP)
                start, size = map(int, given.groups())
            blocks = response.iter_content(_BLOCK)
            first = next(blocks, b"")
            if not start and _PAGE.match(first):
                raise LoginWanted(address, "with a login page or another web page")
            yield Part(start, size, itertools.chain([first], blocks))

    def sha256(self, address: str) -> str:
        digest = hashlib.sha256()
        for _, block in self._blocks(address, 0):
            digest.update(block)
        return digest.hexdigest()

    def download(
        self, address: str, package: Package, path: Path, advance: Callable[[int, str], None]
    ) -> None:
        """Download to `path`.part, and rename that to `path` once its hash is right."""
        part = path.with_name(path.name + ".part")
        with locks.file_lock(path.with_name(path.name + ".lock"), package.filename):
            if path.exists():
                return
            resumed = part.exists()
            self._fill(address, package, part, advance)
            if resumed and files.sha256(part) != package.sha256:
                part.unlink()  # the earlier part may have come from a different file
                self._fill(address, package, part, advance)
            if (found := files.sha256(part)) != package.sha256:
                part.unlink()
                raise store.wrong_hash(package, address, found)
            os.replace(part, path)

    def _fill(
        self, address: str, package: Package, part: Path, advance: Callable[[int, str], None]
    ) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            with part.open("ab") as file:
                if file.tell() >= package.size:
                    return
                before = file.tell()
                try:
                    for offset, block in self._blocks(address, before):
                        if offset < file.tell():  # the server ignored or refused the range
                            file.truncate(file.seek(offset))
                        file.write(block)
                        advance(len(block), package.filename)
                        if file.tell() > package.size:
                            break
                    return
                except Unreachable as error:
                    dropped = isinstance(error.__cause__, requests.exceptions.ChunkedEncodingError)
                    if attempt == _ATTEMPTS or not (dropped or file.tell() > before):
                        raise
            time.sleep(0.1 * attempt)

    def _blocks(self, address: str, offset: int) -> Generator[tuple[int, bytes], None, None]:
        with contextlib.ExitStack() as stack:
            blocks: Iterable[bytes]
            if path := local_path(address):
                self.size(address)
                file = stack.enter_context(path.open("rb"))
                file.seek(offset)
                blocks = iter(lambda: file.read(_BLOCK), b"")
            else:
                try:
                    part = stack.enter_context(self.part(address, f"{offset}-" if offset else ""))
                except Unsupported:
                    if not offset:
                        raise
                    part = stack.enter_context(self.part(address))
                offset, blocks = part.start, part.blocks
            for block in blocks:
                yield offset, block
                offset += len(block)


def _pause_after(response: requests.Response, address: str, attempt: int) -> float:
    """Return the seconds to wait before asking again, or raise the error for this answer."""
    status = response.status_code
    answer = f"{address} answered {status} {printable(response.reason or '')}"
    if status in (404, 410):
        raise Missing(answer)
    if status == 401:
        raise LoginWanted(address, "401")
    if status in (403, 451):
        raise Forbidden(answer, _stated_reason(response))
    if status in (400, 405, 416, 501):
        raise Unsupported(answer, _NETWORK_TIP)
    if status not in _PAUSES:
        raise Unreachable(answer, _NETWORK_TIP)
    asked = _retry_after(response)
    if asked > _LONGEST_PAUSE:
        raise Unreachable(f"{answer}, and asks for a wait of {asked:.0f} s", _BUSY_TIP)
    if attempt >= len(_PAUSES[status]):
        raise Unreachable(f"{answer}, {attempt + 1} times", _BUSY_TIP)
    if (pause := max(asked, _PAUSES[status][attempt])) >= 2:
        say(f"{answer}. Trying again in {pause:.0f} s")
    return pause


def _retry_after(response: requests.Response) -> float:
    with contextlib.suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


def _stated_reason(response: requests.Response) -> str:
    """Return the start of an error's page as plain text. A mirror explains its policy there."""
    text = next(response.iter_content(8192), b"").decode(errors="replace")
    return short(printable(re.sub(r"(?is)<(head|style)\b.*?</\1>|<[^<>]*>", " ", text)), 300)


def _timeout() -> int:
    given = os.environ.get("UV_HTTP_TIMEOUT", "")
    return int(given) if re.fullmatch(r"[1-9][0-9]{0,5}", given) else _TIMEOUT


def _innermost(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def _is_timeout(error: BaseException | None) -> bool:
    return error is not None and isinstance(_innermost(error), TimeoutError)
