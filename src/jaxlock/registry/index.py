"""Reads a project's files from a simple index, or from a page or folder of links."""

import json
import re
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from jaxlock._util.console import waiting
from jaxlock.registry.http import Client, LoginWanted, Missing, Unreachable, local_path

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_METADATA_KEYS = ("core-metadata", "dist-info-metadata")
_DISTRIBUTIONS = (".whl", ".tar.gz", ".zip", ".egg", ".tar.bz2", ".tgz")
_LOGIN = re.compile(
    r"(?i)password|\b(?:(?:log|sign)[ _-]?(?:in|on)|sso|saml|oauth2?|authenticat\w+)\b"
)


@dataclass(frozen=True)
class Link:
    filename: str
    address: str
    sha256: str | None = None
    uploaded: str | None = None
    """In ISO 8601, where the index gives it."""
    yanked: bool = False
    size: int | None = None
    has_metadata: bool = False
    """Whether the index says that it serves the wheel's METADATA beside it, by PEP 658."""


def project_page(index: str, name: str) -> str:
    return f"{index.rstrip('/')}/{name}/"


def links(client: Client, page: str) -> list[Link]:
    """Return the files that a page lists, or none if there is no such page."""
    if path := local_path(page):
        if path.is_dir() and not (path / "index.html").is_file():
            return [Link(file.name, file.as_uri()) for file in sorted(path.iterdir())]
        path = path / "index.html" if path.is_dir() else path
        return _from_html(path.read_text(errors="replace"), path.as_uri()) if path.exists() else []
    try:
        host = urlsplit(page).netloc.rpartition("@")[2]
        with waiting(host), client.request("GET", page, Accept=_ACCEPT) as response:
            if "json" not in response.headers.get("Content-Type", ""):
                found = _from_html(text := response.content.decode(errors="replace"), response.url)
                if not any(link.filename.endswith(_DISTRIBUTIONS) for link in found):
                    _refuse_login_page(page, text, response.url if response.history else "")
                return found
            return [
                Link(
                    file["filename"],
                    file["url"] if "://" in file["url"] else urljoin(response.url, file["url"]),
                    file.get("hashes", {}).get("sha256"),
                    file.get("upload-time"),
                    bool(file.get("yanked")),
                    file.get("size"),
                    any(file.get(key, False) not in (False, None) for key in _METADATA_KEYS),
                )
                for file in json.loads(response.content)["files"]
            ]
    except Missing:
        return []
    except (ValueError, KeyError, TypeError):
        raise Unreachable(
            f"{page} is not a page of a simple index", "An index's URL usually ends in /simple."
        ) from None


def _refuse_login_page(page: str, text: str, redirected_to: str) -> None:
    """Raise an error if a page that lists no file asks for a login. Otherwise it is just empty."""
    name = page.rstrip("/").rpartition("/")[2]  # which may be flask-login
    if _LOGIN.search(re.sub(re.escape(name), " ", f"{text} {redirected_to}", flags=re.IGNORECASE)):
        raise LoginWanted(page, "with a login page")


def _from_html(text: str, page: str) -> list[Link]:
    tags: dict[str, list[dict[str, str | None]]] = {"a": [], "base": []}

    class Tags(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            if tag in tags and dict(attrs).get("href"):
                tags[tag].append(dict(attrs))

    Tags().feed(text)
    base = urljoin(page, tags["base"][0]["href"]) if tags["base"] else page
    return [_from_anchor(each, base) for each in tags["a"]]


def _from_anchor(given: dict[str, str | None], base: str) -> Link:
    address, fragment = urldefrag(urljoin(base, given["href"]))
    return Link(
        unquote(urlsplit(address).path.rpartition("/")[2]),
        address,
        fragment.partition("sha256=")[2] or None,
        given.get("data-upload-time"),
        "data-yanked" in given,
        has_metadata=any(given.get(f"data-{key}", "false") != "false" for key in _METADATA_KEYS),
    )
