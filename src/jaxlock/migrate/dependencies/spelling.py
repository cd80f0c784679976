"""Rewords one requirement in the syntax of its file: pip's, conda's, or a key of a TOML table."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from jaxlock._util import files
from jaxlock.api.edits import Edit, applied, line_starts
from jaxlock.migrate.documents import Document, Part
from jaxlock.project.save import pins
from jaxlock.project.save.text import lines_with_ends
from jaxlock.record import name_in
from jaxlock.requirement import Requirement

_PARTS = re.compile(
    r"(?s)([\w.-]+::)?([\w.-]+)(\s*\[[\w, -]*\])?(.*?)(\s*;.*|\s+--?[a-z].*|\s+#.*|)"
)
#: What shows that a text is only the start of a longer name or requirement.
_GOES_ON = r"(?![\w.*+\[-]|,?[ \t]*[=<>~!]=?[ \t]*\d)"
_IN_A_LIST = re.compile(r"[\[,]\s*(?:#[^\n]*\n\s*)*\Z")
_PYTHON_BOUNDS = re.compile(r"(?:(?:[<>=!~^]{1,2}\s*)?\b3\.\d+[\w.*=]*(?:\s*,\s*(?=[<>=!~]))?)+")
#: The keys by which Poetry, Pipenv and pixi take a package from another place than the index.
_SOURCES = ("url", "git", "file", "source", "index", "rev", "ref", "tag", "branch", "subdirectory")


@dataclass(frozen=True)
class Rewording:
    version: str = ""
    """The bounds move to admit it."""
    specifier: str | None = None
    """It replaces the bounds."""
    name: str = ""
    extras: tuple[str, ...] | None = None
    build: str = ""
    """The build string that conda is to select."""
    floor: str = ""
    """For Python, the version to which a lower floor rises."""
    is_removed: bool = False
    by_hand: bool = False
    """Whether no edit is known to be right."""


def is_conda(document: Document, each: Requirement) -> bool:
    """Return whether conda installs it, and not pip."""
    if _is_keyed(document, each):
        return " = " not in each.text
    if not document.name.lower().endswith((".yml", ".yaml")) or not each.line:
        return bool(re.match(r"[\w.:-]+=[\d*]", each.text))
    lines = lines_with_ends(document.file.text)[: each.line]
    lists = (x for x in reversed(lines[:-1]) if re.match(r"\s*-\s*pip\s*:", x))
    depth = (len(x) - len(x.lstrip()) for x in (lines[-1], next(lists, lines[-1])))
    return next(depth) <= next(depth) and not re.search(r"\bpip\s*:", lines[-1])


def _is_keyed(document: Document, each: Requirement) -> bool:
    """Poetry, Pipenv and pixi have the name as a key, and the version as its value."""
    is_toml = document.name.lower().endswith((".toml", "pipfile"))
    return is_toml and bool(re.match(r"[\w.-]+ ", each.text)) and each.text not in document.program


def shown(each: Requirement) -> str:
    """Return a requirement's text without its hashes, of which it may have dozens."""
    return re.sub(r"\s+--hash[= ]\S+", "", each.text)


def reworded(each: Requirement, how: Rewording) -> str:
    """Return the text that a requirement is to have."""
    if how.is_removed:
        return ""
    if each.name == "python":
        return pins.move_python(each.text, how.version, how.floor)
    if "://" in re.split(r"\s+--?[a-z]", each.text)[0] or "--hash" in each.text:
        extras = each.extras if how.extras is None else how.extras
        plain = replace(each, name=how.name or each.name, extras=extras, address=None)
        return replace(plain, specifier=_bounds("", how) or each.specifier).requirement
    if not (found := _PARTS.fullmatch(each.text)):
        return each.text
    channel, name, listed, bounds, rest = found.groups("")
    if how.extras is not None:
        listed = f"[{','.join(how.extras)}]" if how.extras else ""
    key = " = " if bounds.startswith(" = ") else ""
    bounds = _bounds(bounds.removeprefix(key), how) or bounds.removeprefix(key)
    if how.build:
        without_build = re.sub(r"(?<=[\d*])[= ][\w*]+$", "", bounds)
        bounds = f"{without_build or '=*'}={how.build}"
    return f"{channel}{how.name or name}{listed}{key}{bounds}{rest}"


def _bounds(written: str, how: Rewording) -> str:
    if how.specifier is not None:
        return how.specifier or written
    if not how.version:
        return written
    has_version = re.search(r"\d", written)
    return pins.move(f"x {written}", how.version)[2:] if has_version else f"=={how.version}"


def edits(document: Document, each: Requirement, how: Rewording) -> list[Edit]:
    """Return an edit for each occurrence of a requirement. There is none if it cannot be edited."""
    if how.by_hand or "--hash" in each.text or each.source:
        return []
    if how.name and is_conda(document, each) and not each.is_lines_own:
        return []  # conda may not have the other package
    if _is_keyed(document, each) and each.name != "python":
        return [*_of_keys(document, each, how)]
    places, text = [*_occurrences(document, each)], reworded(each, how)
    if each.name == "python" and not places:
        return [*_of_python(document, each, how)]
    if how.is_removed:
        return [edit for place in places for edit in _removal(*place)]
    return [
        Edit(part.start + start, part.start + end, _in_shell(part, start, text, each.text))
        for part, start, end in places
    ]


def _in_shell(part: Part, start: int, text: str, before: str) -> str:
    """Return the text in quotes, if a notebook's shell would take a new bound for a redirection."""
    is_bare = part.cell and part.text[start - 1] not in "\"'" and not re.search("[<>]", before)
    return f'"{text}"' if is_bare and re.search("[<>]", text) else text


def _occurrences(document: Document, each: Requirement) -> Iterator[tuple[Part, int, int]]:
    """Yield where a requirement stands, except in comments. A bare name may also be code."""
    is_name = not re.search(r"[=<>\[@/]", each.text)
    for part in document.parts:
        starts = line_starts(part.text)
        own_line = starts[each.line - 1] if each.line and each.line <= len(starts) else None
        for found in re.finditer(rf"(?<![\w.-]){re.escape(each.text)}{_GOES_ON}", part.text):
            start = starts[bisect.bisect(starts, found.start()) - 1]
            before = part.text[start : found.start()]
            if part.cell:
                command = part.text[: found.start()].replace("\\\n", " ").rpartition("\n")[2]
                counts = "#" not in before and (
                    not is_name or re.search(r"\b(install|add) ", command)
                )
            elif start == own_line:
                is_word = re.search(r"\binstall\b[^&;|]* $", before)
                counts = not is_name or is_word or before.strip()[-1:] in "\"'-="
            else:
                counts = not is_name and "#" not in before
            if counts:
                yield part, *found.span()


def _around(part: Part, start: int, end: int) -> tuple[str, str]:
    """Return what its line has before a span and after it, with the line's end."""
    before = re.split(r"[\r\n]", part.text[:start])[-1]
    return before, next(iter(lines_with_ends(part.text[end:])), "")


def _is_alone(before: str, after: str) -> bool:
    return bool(
        re.fullmatch(r"""#?\s*(-\s+)?["']?""", before) and re.match(r"""["']?,?\s*(#|$)""", after)
    )


def _removal(part: Part, start: int, end: int) -> Iterator[Edit]:
    before, after = _around(part, start, end)
    quote = before[-1:] if before[-1:] == after[:1] in ('"', "'") else ""
    if _is_alone(before, after) and not part.cell:
        start, end = start - len(before), end + len(after)
    elif part.cell and re.search(r"\b(install|add)\b.* \w", before + after[len(quote) :]):
        start, end = start - len(quote) - 1, end + len(quote)
    elif quote and (comma := re.match(r".\s*(,[ \t]*|(?=[\])]))", after)):
        start, end = start - 1, end + comma.end()
    else:
        return
    yield Edit(part.start + start, part.start + end, "")


def _lines(document: Document) -> Iterator[tuple[int, int, str]]:
    """Yield the number, the offset and the text of each line."""
    text = document.file.text
    rows = zip(line_starts(text), lines_with_ends(text), strict=False)
    return ((number, *row) for number, row in enumerate(rows, 1))


def _of_python(document: Document, each: Requirement, how: Rewording) -> Iterator[Edit]:
    for _, start, line in (row for row in _lines(document) if row[0] == each.line):
        if found := _PYTHON_BOUNDS.search(line, max(line.find("python"), 0)):
            series = ".*" if " = " in each.text else ""  # to Poetry, 3.13 alone is 3.13.0
            text = pins.move_python(found[0], how.version, how.floor, series)
            yield Edit(start + found.start(), start + found.end(), text)


def _of_keys(document: Document, each: Requirement, how: Rewording) -> Iterator[Edit]:
    key, value = re.split(r" (?:= )?", each.text, maxsplit=1)
    for number, start, line in _lines(document):
        is_it = number == each.line or (re.search(r"\d", value) and f'"{value}"' in line)
        if is_it and re.match(rf"""[ \t]*["']?{re.escape(key)}["']?[ \t]*=""", line):
            try:
                text = "" if how.is_removed else _entry(line, key, each, how)
                edit = Edit(start, start + len(line), text)
                files.parse_toml(applied(document.file.text, [edit]))
            except ValueError:  # it has several lines, or its table has the new key already
                continue
            yield edit


def _entry(line: str, key: str, each: Requirement, how: Rewording) -> str:
    """Return a line of a table with its requirement reworded. Raises ValueError if it cannot."""
    import tomlkit

    entry: Any = tomlkit.parse(body := line.rstrip("\r\n"))
    value = entry[key]
    if not isinstance(value, str | dict):
        raise ValueError("it has alternatives")
    old = value if isinstance(value, str) else value.get("version", "*")
    is_literal = hasattr(old, "as_string") and old.as_string().startswith("'")
    new = {"version": tomlkit.string(_bounds(str(old), how), literal=is_literal)}
    more = {"extras": [*how.extras]} if how.extras is not None else {}
    more |= {"build": how.build} if how.build else {}  # type: ignore[dict-item]
    leaves_its_source = isinstance(value, dict) and (each.is_lines_own or each.address or how.name)
    if isinstance(value, str) and not more:
        entry[key] = new["version"]
    elif isinstance(value, str) or (leaves_its_source and value.keys() & {*_SOURCES}):
        kept = {} if isinstance(value, str) else {**value}
        entry[key] = table = tomlkit.inline_table()
        table.update(
            new | {k: v for k, v in kept.items() if k not in (*_SOURCES, "version")} | more
        )
    else:
        value.update(new | more)
    return str(entry.as_string()).replace(key, how.name or key, 1) + line[len(body) :]


def addition(document: Document, anchor: Requirement, text: str) -> Edit | None:
    """Return the edit that declares a requirement after another, in the same syntax."""
    if "--hash" in document.program or anchor.marker:
        return None
    own = [(start, line) for number, start, line in _lines(document) if number == anchor.line]
    if _is_keyed(document, anchor):
        entry = f'{name_in(text)} = "{text.removeprefix(name_in(text)) or "*"}"'
        whole = (row for row in own if re.match(r"""\s*[\w."'-]+\s*=.*["'}]""", row[1]))
        return next((_line_after(document, *row, entry) for row in whole), None)
    for part, start, end in _occurrences(document, anchor):
        before, after = _around(part, start, end)
        quote = before[-1:] if before[-1:] == after[:1] in ('"', "'") else ""
        comma, end = "," if quote and after[1:2] == "," else "", part.start + end + len(quote)
        if part.cell:
            return Edit(end, end, f" {text}" if text == name_in(text) else f' "{text}"')
        if not own or own[0][0] != start - len(before):
            continue
        if _is_alone(before, after) and (comma or not quote or "-" in before):
            return _line_after(document, *own[0], f"{before}{text}{quote}{comma}")
        if quote and _IN_A_LIST.search(part.text[max(start - 300, 0) : start - 1]):
            return Edit(end, end, f", {quote}{text}{quote}")
    return None


def _line_after(document: Document, start: int, line: str, new: str) -> Edit:
    end, newline = start + len(line), document.file.newline
    return Edit(end, end, new + newline if line.endswith(("\r", "\n")) else newline + new)
