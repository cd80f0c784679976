"""Finds a failure in the user's own files, and offers the edits that may answer it."""

import dataclasses
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxlock.api.edits import applied
from jaxlock.migrate import lessons
from jaxlock.migrate.code import Code
from jaxlock.migrate.documents import Document, Notebook
from jaxlock.migrate.lessons.spot import Spot
from jaxlock.migrate.repair import Repair
from jaxlock.migrate.report import MigrationReport, Setting
from jaxlock.rewrite.behaviours import BEHAVIOURS
from jaxlock.rewrite.rewriter import rewrite
from jaxlock.rewrite.settings import Settings
from jaxlock.trial.result import Failure

#: A failure is looked for in so many of the user's frames, since a wrapper may pass a mistake on.
_FRAMES = 3
#: The errors that a value of another type may cause.
_OF_A_TYPE = ("AssertionError", "AttributeError", "KeyError", "TypeError", "ValueError")


class OwnFrame(NamedTuple):
    document: Document
    line: int
    """In the file as it is edited now."""

    @property
    def place(self) -> tuple[str, int]:
        """The file and the line before any edit, which therefore stay the same."""
        return self.document.name, self.document.original_line(self.line)


class OwnCode:
    def __init__(self, code: Code, report: MigrationReport, folder: Path) -> None:
        """`folder` is where the command starts."""
        self.code, self.report, self.folder = code, report, folder
        self._amended: set[Document] = set()

    def contents(self) -> dict[Path, bytes]:
        return {each.path: each.content() for each in self.code.edited()}

    def frames(self, failure: Failure) -> list[OwnFrame]:
        """Return the frames in the files that are migrated, innermost first."""
        found = []
        for frame in reversed(failure.frames):
            # pytest gives paths from the folder that it starts in, or from the project's root.
            paths = (os.path.realpath(x / frame.path) for x in (self.folder, self.code.scope.root))
            document = next(filter(None, (self.code.documents.get(Path(x)) for x in paths)), None)
            if document and frame.line and not isinstance(document, Notebook):
                found.append(OwnFrame(document, int(frame.line)))
        return found

    def edits(self, failure: Failure) -> Iterator[Repair]:
        """Yield the edits of the failing line that may answer it."""
        programs = (document.program for document, _ in self.code.results)
        stars = {x for text in programs for x in re.findall(r"from +([\w.]+) +import *\*", text)}
        for frame in self.frames(failure)[:_FRAMES]:
            if frame.document.obstacle:
                continue
            text, (name, line) = frame.document.edited_program(), frame.place
            for lesson in lessons.taught(Spot(text, frame.line, failure, self.code.to, stars)):
                yield self._amendment(frame.document, lesson.text, f"{name}:{line}: {lesson.what}")

    def options(self, failure: Failure, in_the_lock: bool) -> Iterator[Repair]:
        """Yield the options that restore an old type, where the code may depend on that."""
        if failure.kind not in _OF_A_TYPE or any(each.symbol for each in failure.errors):
            return
        frames = [each for each in self.frames(failure) if not each.document.obstacle]
        for position, change in enumerate(self.report.behaviour):
            if not frames or not change.restore or change.kept:
                continue
            (behaviour,) = (x for x in BEHAVIOURS if x.summary == change.change)
            if behaviour.effect != "types":
                continue
            document, summary = frames[-1].document, f"{change.restore} is set. {change.change}."
            report, program = self.report, document.edited_program()
            kept = [*report.behaviour]
            kept[position] = dataclasses.replace(change, kept=True)
            if in_the_lock:
                variables = report.variables | dict([behaviour.variable])
                yield Repair.of_fields(summary, report, behaviour=kept, variables=variables)
            elif edits := Settings(program).addition([behaviour], [("jax", behaviour.package)]):
                text, option = applied(program, edits), str(behaviour.option)
                settings = [*report.settings, Setting(document.name, None, option, True)]
                told = Repair.of_fields(summary, report, behaviour=kept, settings=settings)
                yield told.along_with(self._amendment(document, text, summary))

    def _amendment(self, document: Document, text: str, summary: str) -> Repair:
        before = [*document.edits]

        def apply() -> None:
            document.amend(text)
            self._amended.add(document)

        def undo() -> None:
            document.edits[:] = before

        return Repair(summary, apply, undo)

    def forget_what_is_repaired(self) -> None:
        """Take out of what remains each use that an edit from a run has since replaced."""
        for document, result in self.code.results:
            if document in self._amended and result.remaining:
                now = rewrite(document.edited_program(), self.code.to)
                left = {each.symbol.name for each in (*now.remaining, *now.done)}
                was = rewrite(document.program, self.code.to)
                gone = {each.symbol.name for each in was.remaining} - left
                result.remaining[:] = (x for x in result.remaining if x.symbol.name not in gone)
