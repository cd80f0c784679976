"""A build backend that downloads one locked wheel and checks its SHA-256.

pixi checks no wheel against a manifest, which cannot hold a wheel's hash. jaxlock's manifests
therefore name each wheel as a local package, which pixi solves with no request, and hands to this
backend when it installs its environment. A source release is checked likewise, and then built.

It runs in that environment's Python, from 3.9, with the standard library alone.
"""

from __future__ import annotations

import base64
import contextlib
import fnmatch
import functools
import hashlib
import html
import http.client
import json
import netrc
import os
import platform
import re
import shutil
import ssl
import subprocess
import sys
import sysconfig
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

_PLATFORMS = {
    ("linux", "x86_64"): "linux-64",
    ("linux", "aarch64"): "linux-aarch64",
    ("macosx", "x86_64"): "osx-64",
    ("macosx", "arm64"): "osx-arm64",
    ("win", "amd64"): "win-64",
}
#: The system that pixi assumes, by the start of a wheel's platform tag.
_ASSUMED = {"manylinux": (2, 28), "macosx": (13, 0)}
_SECURITY = "/usr/bin/security"
_ATTEMPTS = 4
_ELSEWHERE = (
    "A bundle or another index can supply it: set PIP_FIND_LINKS to the wheels folder of a "
    "bundle, or PIP_INDEX_URL to that index."
)


class Failure(Exception):
    def __init__(self, message: str, tip: str = _ELSEWHERE) -> None:
        super().__init__(f"error: {message}\ntip: {tip}")


class Refusal(Failure):
    """The index answered 403 or 451."""


def build_wheel(folder: str, project: str, files: dict[str, list[str]]) -> str:
    """Put the wheel into a folder, and return its name.

    `files` has each platform's file name and SHA-256, and in an export also its URL.
    """
    parts = sysconfig.get_platform().split("-")
    here = _PLATFORMS.get((parts[0], parts[-1]), "-".join(parts))
    if here not in files:
        sys.exit(f"error: {project} is locked for {', '.join(files)}, and not for {here}")
    filename, sha256, *urls = files[here]
    path = Path(folder, filename)
    try:
        name = _name_for_pixi(filename)
        _fetch(project, path, urls)
        _check(path, sha256)
        return path.replace(path.with_name(name)).name if name.endswith(".whl") else _build(path)
    except Failure as failure:
        path.unlink(missing_ok=True)
        sys.exit(str(failure))


def _name_for_pixi(filename: str) -> str:
    """Return the name under which pixi accepts a wheel that this machine can run.

    pixi compares a wheel's tags with the system that it assumes, and not with the machine. A wheel
    that needs a newer system, as libtpu does, is compared with the machine here and then renamed.
    """
    stem, _, tags = filename.removesuffix(".whl").rpartition("-")
    found = [re.fullmatch(r"(manylinux|macosx)_(\d+)_(\d+)_(\w+)", x) for x in tags.split(".")]
    floors = [((int(x[2]), int(x[3])), x[1], x[4]) for x in found if x]
    if len(floors) < len(found):
        return filename
    needed, kind, machine = min(floors)
    if needed <= _ASSUMED[kind]:
        return filename
    is_mac = kind == "macosx"
    system, has = ("macOS", platform.mac_ver()[0]) if is_mac else ("glibc", platform.libc_ver()[1])
    if (*map(int, re.findall(r"\d+", has)), 0) < needed:
        raise Failure(
            f"{filename} needs {system} {needed[0]}.{needed[1]} or later; this machine has {has}",
            "Use an older line, or run the container image under Apptainer or podman.",
        )
    return "{}-{}_{}_{}_{}.whl".format(stem, kind, *_ASSUMED[kind], machine)


def _build(source: Path) -> str:
    """Replace a source release with its wheel, which the pip that comes with Python builds."""
    client = _Client(_pixi_settings())
    with tempfile.TemporaryDirectory() as folder:
        settings = {"PIP_WHEEL_DIR": folder, **client.pip_settings(_indexes(client), Path(folder))}
        build = ["pip", "wheel", "--no-deps", "--no-cache-dir", "--use-pep517", str(source)]
        for command in (["ensurepip"], build):
            done = subprocess.run([sys.executable, "-m", *command], env={**os.environ, **settings})
            if done.returncode:
                raise Failure(f"cannot build {source.name}", "pip's output above has the cause.")
        (wheel,) = Path(folder).glob("*.whl")
        shutil.copy(wheel, source.parent)
    source.unlink()
    return wheel.name


def _check(path: Path, sha256: str) -> None:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    if digest.hexdigest() != sha256:
        raise Failure(
            f"{path.name} has the SHA-256 {digest.hexdigest()}, and the lock has {sha256}",
            f"That copy is damaged or was replaced. {_ELSEWHERE}",
        )


def _fetch(project: str, path: Path, urls: list[str]) -> None:
    """Take the file from a find-links folder, one of these URLs, or an index."""
    env = os.environ.get
    folders = (*env("UV_FIND_LINKS", "").split(","), *env("PIP_FIND_LINKS", "").split())
    # The backend runs in a folder of its own, and PWD is still where pixi was started.
    copies = [Path(env("PWD", ""), folder, path.name) for folder in folders if folder]
    local = [url for url in urls if url.startswith("file:")]
    copies += (Path(urllib.request.url2pathname(urlsplit(url).path)) for url in local)
    for copy in filter(Path.is_file, copies):
        shutil.copyfile(copy, path)
        return
    client, failures = _Client(_pixi_settings()), []

    def places() -> Iterator[str]:
        yield from (url for url in urls if url not in local)
        for index in _indexes(client):
            try:
                yield _find(client, f"{index.rstrip('/')}/{project}/", path.name)
            except Failure as failure:
                failures.append(failure)

    for url in (route for place in places() for route in client.routes(place)):
        try:
            return _download(client, url, path)
        except Failure as failure:
            failures.append(failure)
    if not failures:
        raise Failure(f"pixi.lock names no index to take {path.name} from")
    # One source that refuses does not excuse another that is broken.
    raise min(failures, key=lambda failure: isinstance(failure, Refusal))


def _indexes(client: _Client) -> list[str]:
    """Return the indexes that variables name, and then pixi's."""
    named = (os.environ.get(x, "") for x in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))
    return client.routes(*(url for url in named if url.startswith("http")), *_pixi_indexes())


def _pixi_indexes() -> list[str]:
    lock = Path(os.environ.get("PIXI_PROJECT_ROOT", ""), "pixi.lock")
    text = lock.read_text("utf-8") if lock.is_file() else ""
    return re.findall(r"(?m)^ +indexes:\n +- (\S+)", text)[:1]


def _pixi_settings() -> dict[str, Any]:
    if not (pixi := os.environ.get("PIXI_EXE")):
        return {}
    command = [pixi, "config", "list", "--json"]
    listed = subprocess.run(command, cwd=os.environ.get("PIXI_PROJECT_ROOT"), capture_output=True)
    return {} if listed.returncode else dict(json.loads(listed.stdout))


def _find(client: _Client, page: str, filename: str) -> str:
    with client.get(page, filename, {"Accept": "text/html"}) as response:
        base, text = response.url, response.read().decode(errors="replace")
    for href in re.findall(r"""href=["']([^"']+)""", text):
        url = urldefrag(urljoin(base, html.unescape(href))).url
        if unquote(urlsplit(url).path).rpartition("/")[2] == filename:
            return url
    raise Failure(f"{filename} is gone from {_host(page)}")


def _download(client: _Client, url: str, path: Path) -> None:
    """A download that breaks off goes on from where it stopped."""
    with path.open("wb") as file:
        for _ in range(_ATTEMPTS):
            resume = {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
            with client.get(url, path.name, resume) as response:
                if response.status != 206:
                    file.truncate(file.seek(0))
                with contextlib.suppress(ConnectionError, TimeoutError, http.client.HTTPException):
                    shutil.copyfileobj(response, file, 1 << 20)
                    if not response.length:
                        return
    raise Failure(f"the download of {path.name} keeps breaking off", "Check the network.")


def _keychain_authorities() -> Iterator[str]:
    """Yield each certificate that a user or an administrator added to macOS and that it trusts."""
    listed = subprocess.run([_SECURITY, "find-certificate", "-a", "-p"], capture_output=True)
    with tempfile.NamedTemporaryFile() as file:
        # -l lets it be an authority, and -L keeps the check off the network.
        verify = [_SECURITY, "verify-cert", "-l", "-L", "-p", "ssl", "-c", file.name]
        for pem in re.findall(rb"(?s)-+BEGIN CERTIFICATE.*?END CERTIFICATE-+", listed.stdout):
            Path(file.name).write_bytes(pem + b"\n")
            if subprocess.run(verify, capture_output=True).returncode == 0:
                yield pem.decode()


def _trust_the_system(context: ssl.SSLContext) -> None:
    """pixi trusts the system's authorities. conda's Python does that only on Windows."""
    if sys.platform == "darwin":
        for pem in _keychain_authorities():
            with contextlib.suppress(ssl.SSLError):  # OpenSSL cannot read all that macOS can
                context.load_verify_locations(cadata=pem)
    elif sys.platform == "linux":
        stores = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
        for store in filter(os.path.isfile, stores):
            context.load_verify_locations(store)


@functools.lru_cache
def _tls(is_checked: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not os.environ.get("SSL_CERT_FILE"):
        _trust_the_system(context)
    if not is_checked:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _host(url: str) -> str:
    """Messages name no more of a URL than this, since the rest may hold a secret."""
    return urlsplit(url).netloc.rpartition("@")[2]


class _Client:
    """HTTP with pixi's mirrors, proxy, certificate settings and logins."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._logins: dict[str, tuple[str, str]] = {}
        proxy = settings.get("proxy-config", {})
        for scheme in {"http", "https"} & proxy.keys():
            os.environ.setdefault(f"{scheme}_proxy", proxy[scheme])
            os.environ.setdefault("no_proxy", ",".join(proxy.get("non-proxy-hosts", ())))

    def routes(self, *urls: str) -> list[str]:
        """Return the URLs, each replaced by its mirrors if pixi has any for it."""
        mirrors = {k.rstrip("/") + "/": v for k, v in self._settings.get("mirrors", {}).items()}
        found = []
        for url in urls:
            prefix = max((p for p in mirrors if f"{url}/".startswith(p)), key=len, default="")
            rest = url[len(prefix) :]
            found += [f"{each.rstrip('/')}/{rest}" for each in mirrors.get(prefix, ())] or [url]
        return list(dict.fromkeys(found))

    @contextlib.contextmanager
    def get(self, url: str, filename: str, headers: dict[str, str]) -> Iterator[Any]:
        try:
            with self._open(url, headers) as response:
                yield response
        except urllib.error.HTTPError as error:
            answer = f"{_host(url)} answered {error.code}"
            if error.code in (403, 451):
                # The name has a line of its own, or pixi would wrap it.
                raise Refusal(f"the index refuses\n{filename}\n({answer})") from None
            if error.code == 401:
                tip = "Put the login for that host in ~/.netrc."
                raise Failure(f"{filename} needs a login: {answer}", tip) from None
            raise Failure(f"cannot get {filename}: {answer}") from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            tip = "Check the network, the proxy, SSL_CERT_FILE and the free disk space."
            raise Failure(f"cannot get {filename} from {_host(url)}: {error}", tip) from None

    def pip_settings(self, indexes: list[str], folder: Path) -> dict[str, str]:
        """Return the variables with which pip gets a build's tools from the first of the indexes.

        pip takes its authorities from one file, which is written into the folder if need be.
        """
        if not indexes:
            return {}
        index, parts = indexes[0], urlsplit(indexes[0])
        kind, _, login = (self._authorization(_host(index), parts.hostname or "") or "").partition(
            " "
        )
        if kind == "Basic" and "@" not in parts.netloc:
            index = index.replace("://", f"://{quote(base64.b64decode(login), safe=':')}@", 1)
        settings = {"PIP_INDEX_URL": index}
        if store := os.environ.get("PIP_CERT") or os.environ.get("SSL_CERT_FILE"):
            settings["PIP_CERT"] = store
        elif trusted := _tls(True).get_ca_certs(binary_form=True):
            (folder / "authorities.pem").write_text("".join(map(ssl.DER_cert_to_PEM_cert, trusted)))
            settings["PIP_CERT"] = str(folder / "authorities.pem")
        if parts.scheme == "http" or not self._is_checked(index):
            settings["PIP_TRUSTED_HOST"] = _host(index)
        return settings

    def _is_checked(self, url: str) -> bool:
        """Whether pixi checks the certificate of this host."""
        insecure = self._settings.get("pypi-config", {}).get("allow-insecure-host", ())
        is_named = not {_host(url), urlsplit(url).hostname}.isdisjoint(insecure)
        return not (is_named or self._settings.get("tls-no-verify"))

    def _open(self, url: str, headers: dict[str, str]) -> Any:
        parts, host = urlsplit(url), _host(url)
        if parts.username or parts.password:  # it also serves the other files on that host
            self._logins[host] = unquote(parts.username or ""), unquote(parts.password or "")
        request = urllib.request.Request(parts._replace(netloc=host).geturl(), headers=headers)
        if authorization := self._authorization(host, parts.hostname or ""):
            request.add_unredirected_header("Authorization", authorization)
        context = _tls(self._is_checked(url))
        for attempt in range(1, _ATTEMPTS):
            try:
                return urllib.request.urlopen(request, timeout=120, context=context)
            except urllib.error.HTTPError as error:
                if error.code not in (429, 500, 502, 503, 504):
                    raise
            except OSError:
                pass
            time.sleep(0.2 * attempt)
        return urllib.request.urlopen(request, timeout=120, context=context)

    def _authorization(self, host: str, hostname: str) -> str | None:
        """From a URL, from the file that `pixi auth login` writes, or from netrc."""
        login = self._logins.get(host)
        store = Path(
            os.environ.get("RATTLER_AUTH_FILE")
            or self._settings.get("authentication-override-file")
            or Path.home() / ".rattler" / "credentials.json"
        )
        for pattern, entry in json.loads(store.read_bytes()).items() if store.is_file() else ():
            if not login and fnmatch.fnmatch(hostname, pattern):
                if "BearerToken" in entry:
                    return f"Bearer {entry['BearerToken']}"
                if basic := entry.get("BasicHTTP"):
                    login = basic["username"], basic["password"]
        with contextlib.suppress(OSError, netrc.NetrcParseError):
            # Named, or Python would pass over a file that others can read, which pixi takes.
            listed = netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc")
            if not login and (found := listed.authenticators(hostname)):
                login = found[0], found[2] or ""
        return "Basic " + base64.b64encode(":".join(login).encode()).decode() if login else None
