"""Edits a requirements file line by line."""

import re
from collections.abc import Iterable
from pathlib import Path

from jaxlock.errors import UsageError
from jaxlock.project.save.text import BY_HAND, UserFile, lines_with_ends
from jaxlock.requirement import Requirement


class RequirementsFile:
    def __init__(self, path: Path) -> None:
        self._file = UserFile(path)
        #: A line that is removed becomes empty, so that the others keep their numbers.
        self._lines = lines_with_ends(self._file.text)
        if self._file.text.lstrip().startswith("["):
            raise UsageError(f"--save cannot edit {path.name}, which is JSON", BY_HAND)

    def content(self) -> bytes:
        return self._file.encoded("".join(self._lines))

    def require_unhashed(self) -> None:
        if "--hash" in self._file.text:
            raise UsageError(f"--save cannot write the hashes of {self._file.path.name}", BY_HAND)

    def add(self, text: str, optional_set: str) -> str:
        so_far, newline = "".join(self._lines), self._file.newline
        ended = not so_far or so_far.endswith(("\r", "\n"))
        self._lines.append(f"{text}{newline}" if ended else f"{newline}{text}")
        return text

    def remove(self, old: Requirement, sets: Iterable[str]) -> None:
        for position in self._span(old):
            self._lines[position] = ""

    def replace(self, old: Requirement, text: str, optional_set: str) -> str:
        self.retype(old, text)
        return text

    def retype(self, old: Requirement, text: str) -> None:
        """Put other text in the requirement's place. Its indentation and its comment stay."""
        first = self._span(old)[0]
        if old.text not in self._lines[first]:
            raise UsageError(
                f"--save cannot edit {old.place}, which is not one plain line", BY_HAND
            )
        self._lines[first] = self._lines[first].replace(old.text, text, 1)

    def _span(self, old: Requirement) -> range:
        first = last = (old.line or 1) - 1
        while last + 1 < len(self._lines) and re.search(r"^[^#]*\\\s*$", self._lines[last]):
            last += 1
        return range(first, last + 1)
