"""Requirements files, and the output of `pip freeze`, `pip list` and `conda list`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock.errors import UsageError
from jaxlock.project import tree, wanted
from jaxlock.project.declared import conda
from jaxlock.project.wanted import Role, Wanted

_INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[\s=]*(.+)")
_ROW = re.compile(r"([\w.-]+)\s+(\d[\w.+!]*)(?:\s+(\S+))?(?:\s+\S+)?")
_HEADING = re.compile(r"(?i)package\s+version\b.*|name\s+version\b.*|[-:\s]+|```\w*|~~~|@explicit")


def read(path: Path, root: Path) -> Iterator[Wanted]:
    try:
        return _read(path, root, "required", {path.resolve()}, tree.text(path))
    except UsageError as error:
        raise tree.unreadable(path, root, error) from None


def lines(
    text: str, path: Path, root: Path, first: int | None, role: Role = "required"
) -> Iterator[Wanted]:
    """Requirements that stand inside a file of another kind, from its line `first`."""
    for each in _read(path, root, role, {path.resolve()}, text):
        own = each.file == tree.shown(path, root)
        yield replace(each, line=first and first + (each.line or 1) - 1) if own else each


def _read(path: Path, root: Path, role: Role, seen: set[Path], text: str) -> Iterator[Wanted]:
    file = tree.shown(path, root)
    for number, line in _logical(text):
        if include := _INCLUDE.fullmatch(line):
            other = path.parent / include[2].strip("'\"").removeprefix("file:").replace("\\", "/")
            try:
                inner = tree.text(other) if other.is_file() else None
            except (UsageError, OSError):
                inner = None
            if inner is None:
                yield Wanted(line, file, number, role).without("That file cannot be read.")
            elif other.resolve() not in seen:
                kind: Role = "constraint" if include[1] in ("-c", "--constraint") else role
                yield from _read(other, root, kind, seen | {other.resolve()}, inner)
        else:
            yield _one(line, file, number, role)


def _logical(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, Markdown's quoting and tables' headings, and with continuations joined."""
    held, first = "", 0
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = re.sub(r"^(\s*>(?=\s|>|$))+", "", line).replace("|", " ").replace("\xa0", " ")
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        first = first if held else number
        if line.endswith("\\"):
            held += line[:-1] + " "
        else:
            if (whole := (held + line).strip()) and not _HEADING.fullmatch(whole):
                yield first, whole
            held = ""


def _one(line: str, file: str, number: int | None, role: Role = "required") -> Wanted:
    if editable := re.match(r"(-e|--editable)[\s=]*", line):
        return replace(wanted.parse(line[editable.end() :], file, number, role), text=line)
    if line.startswith("-"):
        why = "The line and your own index settings decide where packages come from."
        return Wanted(line, file, number, role).without(why)
    if row := _ROW.fullmatch(line):
        name, version, third = row.groups()
        if third and re.search(r"[/\\]", third):  # `pip list` gives an editable install's folder
            found = wanted.parse(f"{name} @ ./{name}", file, number, role)
        elif third and not third.startswith("pypi"):
            found = conda.one(f"{name}={version}={third}", file, number, role)
        else:
            found = wanted.parse(f"{name}=={version}", file, number, role)
        return replace(found, text=" ".join(line.split()))
    if re.fullmatch(r"[\w.-]+=\d[^=\s]*(=\S+)?", line):
        return conda.one(line, file, number, role)
    return wanted.parse(line, file, number, role)
