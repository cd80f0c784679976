"""A user's file as text that can be edited, and written back with all its other bytes."""

import bisect
import difflib
import itertools
import json
import json.scanner
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxlock.api.edits import LINE_END, Edit, applied, line_starts
from jaxlock.errors import UsageError
from jaxlock.migrate import diff
from jaxlock.project.read import notebook, tree
from jaxlock.project.save.text import UserFile, lines_with_ends
from jaxlock.requirement import Location
from jaxlock.rewrite.settings import Cell

#: Between a notebook's cells, so that the line after a cell's last is still that cell's.
_GAP = "\n\n"
_OUTPUTS = re.compile(r'"outputs"\s*:\s*\[\Z')


class Part(NamedTuple):
    cell: int | None
    start: int
    """In the document's text."""
    text: str


class Place(NamedTuple):
    file: str
    line: int
    cell: int | None


class Document:
    """A plain file, which has one part. Offsets in `text` and in `program` are the same."""

    def __init__(self, path: Path, name: str, is_new: bool = False) -> None:
        """Raises UsageError if it is not text. With `is_new`, the file does not exist yet."""
        self.path, self.name, self.is_new, self.edits = path, name, is_new, list[Edit]()
        try:
            if not is_new:
                tree.require_small(path)
            self.file = UserFile(path)
        except (OSError, UnicodeError) as error:
            raise UsageError(getattr(error, "strerror", None) or "it is not text") from None
        if "\0" in self.file.text:
            raise UsageError("it is not text")
        self.obstacle = None if is_new or path.stat().st_mode & 0o222 else "The file is read-only."
        """Why it may not be edited."""
        self.is_foreign = False
        """Whether it may be someone else's, so that its pins do not count."""
        self.parts = [Part(None, 0, self.file.text)]
        self.program = _parsable(self.file.text)
        self.unread_cells: list[int] = []
        self.scripts: list[tuple[int, str]] = []
        """Each shell command, after the number of its cell."""

    def cells(self) -> list[Cell]:
        return [
            Cell(x.start, bool(re.search(r"(?m)^%%(?!time\b|capture)", x.text))) for x in self.parts
        ]

    def edited_parts(self) -> Iterator[tuple[Part, list[Edit]]]:
        """Yield the parts that change, each with its edits at its own offsets."""
        starts = [part.start for part in self.parts]
        in_order = sorted(self.edits, key=lambda edit: edit[:2])
        for position, own in itertools.groupby(in_order, lambda x: bisect.bisect(starts, x.start)):
            part = self.parts[position - 1]
            yield part, [_within(part, edit) for edit in own]

    def content(self) -> bytes:
        ((part, edits),) = self.edited_parts()
        return self.file.encoded(applied(part.text, edits))

    def diff(self) -> str:
        changed = ((Location(self.name, x.cell), x.text, edits) for x, edits in self.edited_parts())
        return "".join(diff.unified(*each, is_new=self.is_new) for each in changed)

    def edited_program(self) -> str:
        return applied(self.program, sorted(self.edits, key=lambda edit: edit[:2]))

    def original_line(self, line: int) -> int:
        """Return the line from which one of `edited_program` comes."""
        growth, starts = 0, line_starts(self.program)
        for edit in sorted(self.edits, key=lambda edit: edit[:2]):
            first = bisect.bisect(starts, edit.start)
            if line <= first + growth:
                break
            if line < first + growth + _lines(edit.text):
                return first
            growth += _lines(edit.text) - _lines(self.program[edit.start : edit.end])
        return line - growth

    def amend(self, program: str) -> None:
        """Change the edits of a plain file so that `edited_program` gives this text."""
        self.edits.sort(key=lambda edit: edit[:2])
        text = applied(self.file.text, self.edits)
        for edit in reversed([*_differences(text, program)]):
            self.edits[:] = _composed(self.edits, edit)

    def places(self, offsets: list[int], is_written: bool = False) -> Iterator[Place]:
        """Yield the place of each offset, in the file as it is or as it is once it is written."""
        if not offsets:
            return
        lines, starts = line_starts(self.program), [part.start for part in self.parts]
        edits = sorted(self.edits, key=lambda edit: edit.end) if is_written else []
        ends = [edit.end for edit in edits]
        growth = (_lines(x.text) - _lines(self.program[x.start : x.end]) for x in edits)
        added = [0, *itertools.accumulate(growth)]

        def line(offset: int) -> int:
            return bisect.bisect(lines, offset) + added[bisect.bisect(ends, offset)]

        for offset in offsets:
            part = self.parts[bisect.bisect(starts, offset) - 1]
            before = line(part.start - 1) if part.start else 0
            yield Place(self.name, line(offset) - before, part.cell)


def _parsable(text: str) -> str:
    """A byte of a legacy code page may be a letter of a name, so it becomes one."""
    return re.sub("[\udc80-\udcff]", "_", text)


def _differences(text: str, program: str) -> Iterator[Edit]:
    """Yield the edits that turn a text into a program. Its undecoded bytes stay as they are."""
    old, new = lines_with_ends(_parsable(text)), lines_with_ends(program)
    starts = [0, *itertools.accumulate(map(len, old))]
    for kind, first, after, *span in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            continue
        gone, come = "".join(old[first:after]), "".join(new[slice(*span)])
        head = _shared(gone, come)
        tail = _shared(gone[head:][::-1], come[head:][::-1])
        start, end, come = starts[first] + head, starts[after] - tail, come[head : len(come) - tail]
        if text[start:end] == _parsable(text[start:end]):
            yield Edit(start, end, come)
            continue
        by_letter = difflib.SequenceMatcher(None, _parsable(text[start:end]), come, autojunk=False)
        for how, low, high, *own in by_letter.get_opcodes():
            yield from (
                [] if how == "equal" else [Edit(start + low, start + high, come[slice(*own)])]
            )


def _shared(one: str, other: str) -> int:
    """Return the length of the start that two texts have in common."""
    return sum(itertools.takewhile(bool, map(str.__eq__, one, other)))


def _composed(edits: list[Edit], later: Edit) -> list[Edit]:
    """Return edits in order with one more, whose offsets are those of the text that they give."""
    before, after, shift = list[Edit](), list[Edit](), 0
    start = end = None
    head = tail = ""
    for edit in edits:
        low = edit.start + shift
        high = low + len(edit.text)
        if low > later.end:
            after.append(edit)
            continue
        if high < later.start:
            before.append(edit)
        else:
            if start is None:
                start = min(edit.start, later.start - shift)
            head += edit.text[: max(later.start - low, 0)]
            tail += edit.text[later.end - low :]
            end = edit.end
        shift += len(edit.text) - (edit.end - edit.start)
    start = later.start - shift if start is None else start
    end = max(end or 0, later.end - shift)
    return [*before, Edit(start, end, head + later.text + tail), *after]


def _lines(text: str) -> int:
    return len(LINE_END.findall(text))


def _within(part: Part, edit: Edit) -> Edit:
    start, end, size = edit.start - part.start, edit.end - part.start, len(part.text)
    if start > size:  # lines that go below a cell's last, which has no line end of its own
        return Edit(size, size, "\n" + edit.text.removesuffix("\n"))
    return Edit(start, min(end, size), edit.text)


class _Token(str):
    """A string of a JSON text, which knows its span there."""

    span: tuple[int, int]


def _with_spans(text: str) -> Any:
    def parse_string(whole: str, start: int, strict: bool) -> tuple[_Token, int]:
        value, end = usual(whole, start, strict)
        token = _Token(value)
        token.span = start - 1, end
        return token, end

    def parse_array(at: tuple[str, int], scan_once: Any) -> Any:
        """Outputs may be huge, so they go to the decoder in C, and are dropped."""
        if _OUTPUTS.search(text, max(at[1] - 50, 0), at[1]):
            return [], json.JSONDecoder().raw_decode(text, at[1] - 1)[1]
        return usual_array(at, scan_once)

    decoder: Any = json.JSONDecoder()
    usual_array, decoder.parse_array = decoder.parse_array, parse_array
    usual, decoder.parse_string = decoder.parse_string, parse_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(text)


class Notebook(Document):
    """Its code cells are its parts. Only the strings of their sources are ever written anew."""

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name)
        self._tokens: dict[int | None, Any] = {
            **dict(notebook.code_cells(self.file.text, _with_spans))
        }
        self.parts, programs, start = [], [], 0
        for number, tokens in self._tokens.items():
            text, cell = "".join(tokens), notebook.split("".join(tokens))
            self.parts.append(Part(number, start, text))
            self.scripts += ((number or 0, script) for script in cell.scripts)
            self.unread_cells += [number or 0] if cell.python is None else []
            programs.append(_masked(text, cell.python or []) + _GAP)
            start += len(programs[-1])
        self.program = "".join(programs)

    def edited_parts(self) -> Iterator[tuple[Part, list[Edit]]]:
        """An indentation that is copied from `program` may have its form feed for a space."""
        for part, edits in super().edited_parts():
            yield part, [edit._replace(text=edit.text.replace("\f", " ")) for edit in edits]

    def content(self) -> bytes:
        raw, edits = self.file.text, []
        for part, own in self.edited_parts():
            tokens, text = self._tokens[part.cell], applied(part.text, own)
            start, end = tokens[0].span[0], tokens[-1].span[1]
            as_stored = {token: raw[slice(*token.span)] for token in tokens}
            # What follows the bracket of a list shows how its items are set apart.
            head = raw[max(start - 200, 0) : start]
            opening = re.search(r"\[(\s*)\Z", head)
            between = raw[tokens[0].span[1] : tokens[1].span[0]] if tokens[1:] else None
            lines = (re.findall(r"[^\n]*\n|[^\n]+", text) if opening else None) or [text]
            escapes = raw[start:end].isascii() and "\\u" in raw[start:end]
            written = (as_stored.get(x) or json.dumps(x, ensure_ascii=escapes) for x in lines)
            separator = between or f",{opening[1] if opening else ''}"
            edits.append(Edit(start, end, separator.join(written)))
        return self.file.encoded(applied(raw, edits))


def _masked(text: str, python: list[str]) -> str:
    """Return a cell as Python of the same length."""
    pieces = re.split(r"(\r\n|\r|\n)", text)
    for position, (own, plain) in enumerate(itertools.zip_longest(pieces[::2], python)):
        if own != plain:
            if plain and plain.strip() == "pass":
                plain = plain.replace("pass", "0")
            pieces[2 * position] = (plain or "").ljust(len(own))
    return re.sub("[\ud800-\udfff]", "_", "".join(pieces))


def created(path: Path, name: str, text: str) -> Document:
    """Return a file that does not exist yet, as one edit of an empty text."""
    document = Document(path, name, is_new=True)
    document.edits.append(Edit(0, 0, text))
    return document


def load(path: Path, name: str) -> Document:
    return (Notebook if path.suffix.lower() == ".ipynb" else Document)(path, name)
