"""Requirements files, and the output of `pip freeze`, `pip list` and `conda list`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock import requirement
from jaxlock.errors import UsageError
from jaxlock.formats import package_list
from jaxlock.project.read import tree
from jaxlock.project.read.declared import conda_spec
from jaxlock.requirement import Requirement, Role

_INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[\s=]*(.+)")
_HEADING = re.compile(r"(?i)package\s+version\b.*|name\s+version\b.*|[-:\s]+|```\w*|~~~|@explicit")


def read(path: Path, root: Path) -> Iterator[Requirement]:
    try:
        yield from _read(path, root, "required", _seen_at_first(path), tree.text(path))
    except UsageError as error:
        raise tree.unreadable(path, root, error) from None
    except RecursionError:
        raise tree.unreadable(path, root, "it includes files too deeply") from None


def _seen_at_first(path: Path) -> set[tuple[Path, bool]]:
    """Each file is read at most twice: once as requirements, and once as constraints."""
    return {(path.resolve(), False), (path.resolve(), True)}


def lines(
    text: str, path: Path, root: Path, first: int | None, role: Role = "required"
) -> Iterator[Requirement]:
    """Read requirements that stand inside a file of another kind, from its line `first`."""
    for each in _read(path, root, role, _seen_at_first(path), text):
        own = each.file == tree.shown(path, root)
        yield replace(each, line=first and first + (each.line or 1) - 1) if own else each


def _read(
    path: Path, root: Path, role: Role, seen: set[tuple[Path, bool]], text: str
) -> Iterator[Requirement]:
    file = tree.shown(path, root)
    tree.require_no_conflict(text, file)
    if text.lstrip().startswith("["):
        text = "\n".join(package_list.json_as_pins(text)) or text
    for number, line in _logical(text):
        if include := _INCLUDE.fullmatch(line):
            other = path.parent / include[2].strip("'\"").removeprefix("file:").replace("\\", "/")
            try:
                inner = tree.text(other) if other.is_file() else None
            except (UsageError, OSError):
                inner = None
            kind: Role = "constraint" if include[1] in ("-c", "--constraint") else role
            if inner is None:
                yield Requirement(line, file, number, role).without("That file cannot be read.")
            elif (key := (other.resolve(), kind == "constraint")) not in seen:
                seen.add(key)
                yield from _read(other, root, kind, seen, inner)
        else:
            yield _parse_line(line, file, number, role)


def _logical(text: str) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines, joined where they continue, less comments, quoting and headings."""
    held, first = "", 0
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = re.sub(r"[|\xa0\ufffd]", " ", line)  # the last is a legacy code page's hard space
        line = re.sub(r"^(\s*>(?=\s|>|$))+", "", requirement.tidied(line))
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        first = first if held else number
        if line.endswith("\\"):
            held += line[:-1] + " "
        else:
            if (whole := (held + line).strip()) and not _HEADING.fullmatch(whole):
                yield first, whole
            held = ""


def _parse_line(line: str, file: str, number: int | None, role: Role = "required") -> Requirement:
    if editable := re.match(r"(-e|--editable)[\s=]*", line):
        return replace(requirement.parse(line[editable.end() :], file, number, role), text=line)
    if line.startswith("-"):
        why = "The line and your own index settings decide where packages come from."
        return Requirement(line, file, number, role).without(why)
    if len(line) > 1000:  # no row of a list is, and their patterns would be slow
        return requirement.parse(line, file, number, role)
    if conda_spec.is_exported(line):
        return conda_spec.parse(line, file, number, role)
    row = package_list.parse_row(line)
    # Prose may start as a row does, so a row has no more columns than `conda list` prints.
    if not row or row.form not in ("table", "installed") or len(row.columns) > 2:
        return requirement.parse(line, file, number, role)
    third = row.columns[0] if row.columns and row.form == "table" else ""
    if re.search(r"[/\\]", third):  # `pip list` gives an editable install's folder
        parsed = requirement.parse(f"{row.name} @ ./{row.name}", file, number, role)
    elif third and not third.startswith("pypi"):
        parsed = conda_spec.parse(f"{row.name}={row.version}={third}", file, number, role)
    else:
        parsed = requirement.parse(f"{row.name}=={row.version}", file, number, role)
    return replace(parsed, text=" ".join(line.split()))
