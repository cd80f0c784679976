"""HTTP and file addresses behind one client, and downloads that resume and check their hash."""

import contextlib
import hashlib
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import requests
import urllib3

from jaxlock._util import files, locks
from jaxlock.errors import JaxlockError
from jaxlock.record import Package
from jaxlock.registry import store
from jaxlock.registry.sources import Transport

WORKERS = 8
_ATTEMPTS = 4
_TIMEOUT = (15, 120)
_BLOCK = 1 << 18
_NETWORK_TIP = "Check the network, --proxy and --cert, then run it again: finished files are kept."


class Missing(JaxlockError):
    """The server answered, and does not have it."""


class Unreachable(JaxlockError):
    """The server did not answer, or refused."""


class Forbidden(Unreachable):
    """The server answered 403 or 451. `refusal` decides whether that is about one package."""


def local_path(address: str) -> Path | None:
    parts = urlsplit(address)
    return Path(url2pathname(parts.path)) if parts.scheme == "file" else None


class Client:
    def __init__(self, transport: Transport, registries: Iterable[str] = ()) -> None:
        """A credential in a registry's address also serves the other files on that host."""
        self._transport = transport
        self._logins = {
            (p.scheme, p.hostname, p.port): (unquote(p.username or ""), unquote(p.password or ""))
            for p in map(urlsplit, registries)
            if p.username or p.password
        }
        self._session = requests.Session()
        retry = urllib3.Retry(2, backoff_factor=0.2, status_forcelist=(429, 500, 502, 503, 504))
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))

    def close(self) -> None:
        self._session.close()

    @contextlib.contextmanager
    def request(self, method: str, address: str, **headers: str) -> Iterator[requests.Response]:
        parts, transport = urlsplit(address), self._transport
        host = parts.netloc.rpartition("@")[2]
        insecure = {"*", host, parts.hostname, f"{parts.scheme}://{host}"}.intersection(
            transport.insecure_hosts
        )
        if insecure:
            warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        proxy = None if requests.utils.should_bypass_proxies(address, None) else transport.proxy
        try:
            with self._session.request(
                method,
                address,
                headers=headers,
                auth=self._logins.get((parts.scheme, parts.hostname, parts.port)),
                proxies={"http": proxy, "https": proxy} if proxy else None,
                verify=False if insecure else transport.cert or True,
                cert=transport.client_cert,
                timeout=_TIMEOUT,
                stream=True,
            ) as response:
                answer = f"{address} answered {response.status_code} {response.reason}"
                if response.status_code in (404, 410):
                    raise Missing(answer)
                if response.status_code in (401, 403, 451):
                    kind = Unreachable if response.status_code == 401 else Forbidden
                    raise kind(answer, "Put the credentials in its address or in ~/.netrc.")
                if not response.ok:
                    raise Unreachable(answer, _NETWORK_TIP)
                yield response
        except requests.RequestException as error:
            raise Unreachable(
                f"cannot get {address}: {_root_cause(error)}", _NETWORK_TIP
            ) from error

    def size(self, address: str) -> int:
        if path := local_path(address):
            if not path.is_file():
                raise Missing(f"there is no {path}")
            return path.stat().st_size
        plain = {"Accept-Encoding": "identity"}
        # A signed URL may allow GET alone, so a forbidden HEAD decides nothing.
        with contextlib.suppress(Forbidden), self.request("HEAD", address, **plain) as response:
            if "Content-Length" in response.headers:
                return int(response.headers["Content-Length"])
        with self.request("GET", address, **plain) as response:
            length = response.headers.get("Content-Length")
            return int(length) if length else sum(map(len, response.iter_content(_BLOCK)))

    def sha256(self, address: str) -> str:
        digest = hashlib.sha256()
        for _, block in self._blocks(address, 0):
            digest.update(block)
        return digest.hexdigest()

    def download(
        self, address: str, package: Package, path: Path, advance: Callable[[int, str], None]
    ) -> None:
        """`path` appears only when whole and right. What has arrived waits in `path`.part."""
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
                        if offset < file.tell():  # the server ignored the range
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

    def _blocks(self, address: str, offset: int) -> Iterator[tuple[int, bytes]]:
        with contextlib.ExitStack() as stack:
            blocks: Iterable[bytes]
            if path := local_path(address):
                self.size(address)
                file = stack.enter_context(path.open("rb"))
                file.seek(offset)
                blocks = iter(lambda: file.read(_BLOCK), b"")
            else:
                headers = {"Accept-Encoding": "identity"}
                headers |= {"Range": f"bytes={offset}-"} if offset else {}
                response = stack.enter_context(self.request("GET", address, **headers))
                offset = offset if response.status_code == 206 else 0
                blocks = response.iter_content(_BLOCK)
            for block in blocks:
                yield offset, block
                offset += len(block)


def _root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error) or type(error).__name__
