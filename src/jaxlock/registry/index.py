"""Reads a project's files from a simple index, or from a page or folder of links."""

import json
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from jaxlock.registry.http import Client, Missing, Unreachable, local_path

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


@dataclass(frozen=True)
class Link:
    filename: str
    address: str
    sha256: str | None = None
    uploaded: str | None = None
    """In ISO 8601, where the index gives it."""
    yanked: bool = False
    size: int | None = None


def project_page(index: str, name: str) -> str:
    return f"{index.rstrip('/')}/{name}/"


def links(client: Client, page: str) -> list[Link]:
    """Empty if there is no such page."""
    if path := local_path(page):
        if path.is_dir() and not (path / "index.html").is_file():
            return [Link(file.name, file.as_uri()) for file in sorted(path.iterdir())]
        path = path / "index.html" if path.is_dir() else path
        return _from_html(path.read_text(errors="replace"), path.as_uri()) if path.exists() else []
    try:
        with client.request("GET", page, Accept=_ACCEPT) as response:
            if "json" not in response.headers.get("Content-Type", ""):
                return _from_html(response.content.decode(errors="replace"), response.url)
            return [
                Link(
                    file["filename"],
                    file["url"] if "://" in file["url"] else urljoin(response.url, file["url"]),
                    file.get("hashes", {}).get("sha256"),
                    file.get("upload-time"),
                    bool(file.get("yanked")),
                    file.get("size"),
                )
                for file in json.loads(response.content)["files"]
            ]
    except Missing:
        return []
    except (ValueError, KeyError, TypeError):
        raise Unreachable(
            f"{page} is not a page of a simple index", "The address usually ends in /simple."
        ) from None


def _from_html(text: str, base: str) -> list[Link]:
    found = []

    class Anchors(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            if tag == "a" and (href := dict(attrs).get("href")):
                address, fragment = urldefrag(urljoin(base, href))
                name = unquote(urlsplit(address).path.rpartition("/")[2])
                digest, given = fragment.partition("sha256=")[2] or None, dict(attrs)
                uploaded, yanked = given.get("data-upload-time"), "data-yanked" in given
                found.append(Link(name, address, digest, uploaded, yanked))

    Anchors().feed(text)
    return found
