"""The README and docs/ as pages of the site, so that its links need no other host."""

import html
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from string import Template

from markdown_it import MarkdownIt
from markdown_it.token import Token

_FOLDER = "manual"
_FRAME = Template(Path(__file__).with_name("manual.html").read_text("utf-8"))
_GENERATED_MARK = re.compile(r"(?m)^<!-- .* -->$")


def _published(source: str) -> str:
    """Return where a file of the repository lies below the manual's folder."""
    if source == "README.md":
        return "index.html"
    inside = source.removeprefix("docs/")
    return re.sub(r"\.md$", ".html", inside) if inside != source else f"files/{source}"


def pages(root: Path, repository_url: str | None) -> dict[str, str | bytes]:
    """Return each page, and a copy of every other file that one links to."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    sources = ["README.md", *(f"docs/{path.name}" for path in sorted(root.glob("docs/*.md")))]
    link = f'<a href="{html.escape(repository_url)}">Source</a>' if repository_url else ""
    found: dict[str, str | bytes] = {}
    for source in sources:
        tokens = markdown.parse(_GENERATED_MARK.sub("", (root / source).read_text("utf-8")))
        title, *_ = _name_headings(tokens)
        for linked in _move_links(tokens, source):
            if linked not in sources:
                found[_published(linked)] = (root / linked).read_bytes()
        body = markdown.renderer.render(tokens, markdown.options, {})
        found[_published(source)] = _FRAME.substitute(
            title=html.escape(title), source=link, body=body
        )
    return {f"{_FOLDER}/{path}": content for path, content in found.items()}


def _name_headings(tokens: list[Token]) -> Iterator[str]:
    """Give each heading the id that GitHub gives it, and yield its text."""
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            text = tokens[place + 1].content
            token.attrSet("id", re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-"))
            yield text.replace("`", "")


def _move_links(tokens: list[Token], source: str) -> Iterator[str]:
    """Point each link to a file of the repository at its copy, and yield that file's path."""
    for token in (child for each in tokens for child in each.children or ()):
        attribute = "src" if token.type == "image" else "href"
        path, mark, anchor = str(token.attrGet(attribute) or "").partition("#")
        if path and ":" not in path:
            linked = posixpath.normpath(posixpath.join(posixpath.dirname(source), path))
            token.attrSet(attribute, _published(linked) + mark + anchor)
            yield linked
