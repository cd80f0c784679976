"""Compares two locks of a project, or its lock and its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jaxlock._util.console import printable, short
from jaxlock.candidates.faults import Fault
from jaxlock.errors import UsageError
from jaxlock.errors.credentials import without_secrets
from jaxlock.project.read.survey import Survey
from jaxlock.project.requirements import read_requirements
from jaxlock.project.store.state import State
from jaxlock.record import INSTALLERS
from jaxlock.requirement import Requirement


@dataclass(frozen=True)
class Change:
    """A package that was added, removed or moved. `--json` prints these fields."""

    name: str
    before: str | None
    after: str | None

    @property
    def summary(self) -> str:
        return f"{self.name} {' -> '.join(filter(None, (self.before, self.after)))}"

    def __str__(self) -> str:
        return f"{'-' if not self.after else '~' if self.before else '+'} {self.summary}"


def between(before: Mapping[str, str], after: Mapping[str, str]) -> list[Change]:
    every = (Change(n, before.get(n), after.get(n)) for n in sorted({*before, *after}))
    return [each for each in every if each.before != each.after and each.name not in INSTALLERS]


class Drift(NamedTuple):
    notes: list[str]
    files: tuple[Path, ...]
    """The files of requirements that were read."""


def since_the_lock(root: Path, state: State) -> Drift:
    """Read the repository, and say what has changed in it that its lock does not have."""
    try:
        read = read_requirements(root, state).survey
    except UsageError as error:
        # An image or a job often gets jaxlock.d alone.
        there = [*filter(Path.is_file, (root / x.location.path for x in state.wanted))]
        notes = [f"The requirements were not compared with the lock: {error}."] if there else []
        return Drift(notes, (*there,))
    found = filter(None, (in_requirements(read, state), in_code(read, state)))
    return Drift([f"{note} `jaxlock init` updates the lock." for note in found], read.files)


def in_requirements(survey: Survey, state: State) -> str | None:
    """Return a sentence on how the repository's requirements differ from those that were locked."""

    def key(each: Requirement) -> tuple[str, tuple[str, ...]]:
        return without_secrets(each.text), each.sets

    locked = [
        each
        for each in state.wanted
        if each.role != "optional" and not each.location.is_command_line
    ]
    now = [each for each in survey.requirements if each.role != "optional" or state.supplied]
    known, texts = {*map(key, locked)}, {key(each)[0] for each in now}
    new = [each for each in survey.written if each.role != "optional" and key(each) not in known]
    gone = [each for each in locked if key(each)[0] not in texts and not _is_implied(each)]
    parts = [
        f"{what} {short(', '.join(dict.fromkeys(key(each)[0] for each in listed)))}"
        for what, listed in (("new:", new), ("gone:", gone))
        if listed
    ]
    what = printable("; ".join(parts))
    return f"The requirements have changed since the lock ({what})." if parts else None


def _is_implied(each: Requirement) -> bool:
    """Return whether a requirement may be implied by the code, and so not written in any list."""
    return each.location.is_code and not each.location.path.endswith("setup.py")


def in_code(survey: Survey, state: State) -> str | None:
    """Return a sentence on a use of JAX that fails on the line, and came after the lock."""
    line = state.terms.line
    failing = (fault for fault in Fault.among(survey.code.main.uses) if fault.fails_on(line))
    if new := next((fault for fault in failing if fault.symbol not in state.tolerated), None):
        return printable(f"The code has changed since the lock: {new}, which jax {line} lacks.")
    return None
