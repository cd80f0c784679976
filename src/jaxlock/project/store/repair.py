"""Reads what is left of a project after a merge conflict, a lost file or a stray one."""

import contextlib
import json
import re
from dataclasses import replace
from pathlib import Path

from jaxlock._util import files, schema, sealed
from jaxlock.catalog import TARGETS, Catalog
from jaxlock.errors import UsageError
from jaxlock.project.store import FOLDER, STATE, folder, logins
from jaxlock.project.store.state import Project, State, Terms
from jaxlock.record import Record, name_in

_CONFLICT = re.compile(r"(?ms)^<{7} [^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\n(.*?)^>{7} [^\n]*\n")
_IN_A_RECORD = re.compile(r'"name": "([\w.-]+)", "version": "([\w.+!-]+)", "filename"')
_IN_A_LIST = re.compile(r"(?m)^([\w.-]+)==([\w.+!]+)")


def open_or_recover(root: Path) -> tuple[Project | None, list[str]]:
    """Return the project if there is one, and notes on any damage. A damaged one has no digest."""
    if not folder.is_ours(root):
        return None, []
    try:
        return folder.open_project(root), []
    except sealed.NewerFormat:
        raise
    except UsageError as error:
        problem = (
            str(error).partition("\n")[0].replace(f"{root}{Path('/')}", "").replace(str(root), "it")
        )
    notes = [f"The lock was damaged, and is made again from what could be read: {problem}."]
    if not (state := _merged_state(root) or _state_from_records(root)):
        return None, notes
    if not state.targets:
        notes.append(
            "Its packages are kept as if added. Give its overrides, extras and groups again."
        )
    records = {}
    for target in TARGETS:
        with contextlib.suppress(UsageError):
            records[target] = folder.read_record(root, "record", target, state)
    versions = _versions(root, state.terms.line)
    # The other side of a merge may have exempted them, or moved the cutoff for them.
    terms = replace(state.terms, undated=tuple(dict.fromkeys([*state.terms.undated, *versions])))
    state = replace(state, terms=terms, inputs="")
    held_secret = logins.warn_if_held(state)
    return Project(state, records, recovered=versions, held_secret=held_secret), notes


def _text(path: Path) -> str:
    return files.decoded(path.read_bytes(), "replace") if path.is_file() else ""


def _merged_state(root: Path) -> State | None:
    """Return the first side of project.json, with what was added on either."""
    text, sides = _text(root / FOLDER / STATE), []
    for side in (r"\1", r"\2"):
        with contextlib.suppress(ValueError, AttributeError, RecursionError, UsageError):
            body = json.loads(_CONFLICT.sub(side, text))
            fields = {key: value for key, value in body.items() if key not in ("format", "digest")}
            sides.append(schema.load(State, fields, STATE))
    if not sides:
        return None
    ours, theirs = sides[0], sides[-1]

    def both(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
        return (*one, *(each for each in other if name_in(each) not in map(name_in, one)))

    added_to = {
        name: both(ours.added_to.get(name, ()), theirs.added_to.get(name, ()))
        for name in ours.added_to | theirs.added_to
    }
    added, sets = both(ours.added, theirs.added), theirs.sets | ours.sets
    variables = theirs.variables | ours.variables
    return replace(ours, added=added, added_to=added_to, sets=sets, variables=variables)


def _state_from_records(root: Path) -> State | None:
    """With no project.json, nothing tells what `add` brought, so every requirement is kept."""
    for target in TARGETS:
        with contextlib.suppress(UsageError):
            record = Record.read(root / FOLDER / f"record-{target}.json")
            lines_own = map(name_in, Catalog().outline(record.line, target).request.pypi)
            names = {*map(name_in, record.request.pypi)}.difference(lines_own)
            terms = Terms(record.line, record.request.python, record.request.cutoff)
            return State(terms, (), "", added=tuple(sorted(names)))
    return None


def _versions(root: Path, line: str) -> dict[str, str]:
    """Return the first version of each package in the CPU's files that are of this line."""
    found: dict[str, str] = {}
    for name in ("record-cpu.json", "optional-cpu.json", "requirements-cpu.txt"):
        text = _text(root / FOLDER / name)
        if f'"line": "{line}"' in text or f"JAX line {line}," in text:
            for package, version in (*_IN_A_RECORD.findall(text), *_IN_A_LIST.findall(text)):
                found.setdefault(package, version)
    return found
