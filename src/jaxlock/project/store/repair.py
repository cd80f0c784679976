"""Reads what is left of a project after a merge conflict, an edit or a lost file.

The two sides of a merge may even have different formats, so it looks at the files of both.
"""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from jaxlock._util import files, process, sealed
from jaxlock.catalog import TARGETS, Catalog
from jaxlock.errors import UsageError
from jaxlock.faults import package as fixes
from jaxlock.libraries import NUMERICAL
from jaxlock.patches import PatchError
from jaxlock.project.store import (
    FOLDER,
    PACKAGES,
    PYTHON,
    STATE,
    folder,
    format_1,
    format_2,
    logins,
    patch_files,
    tables,
)
from jaxlock.project.store.state import Project, State, Terms
from jaxlock.record import Record, name_in, normalise
from jaxlock.requirement import Requirement

_CONFLICT = re.compile(r"(?ms)^<{7} [^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\n(.*?)^>{7} [^\n]*\n")
_FILE = re.compile(
    r'filename"? ?[:=] "([\w.-]+?)-(\d[\w.+!]*?)(?:-[^"]*\.(whl|conda|tar\.bz2)|\.tar\.gz|\.zip)"'
)
_IN_A_LIST = re.compile(r"(?m)^([\w.-]+)==([\w.+!]+)")


def open_or_recover(root: Path) -> tuple[Project | None, list[str]]:
    """Return the project if there is one, and notes on any damage. A damaged one has no records."""
    if not folder.is_ours(root):
        return None, []
    try:
        return folder.open_project(root, to_relock=True), []
    except (sealed.NewerFormat, PatchError):
        raise
    except UsageError as error:
        problem = str(error).partition("\n")[0].replace(f"{root}{os.sep}", "")
    problem = problem.replace(str(root), "it")
    notes = [f"The lock was damaged, and is made again from what could be read: {problem}."]
    place = root / FOLDER
    if not (state := _merged_state(place)):
        if not (state := _state_from_tables(place) or _state_from_records(place)):
            return None, notes
        notes.append(f"{STATE} was lost, so give init's flags again, such as --target or --export.")
    elif not any(map(Path.is_file, (place / PACKAGES, place / "record-cpu.json"))):
        notes.append("Its list of packages was lost. Repeat each `jaxlock add` that had no --save.")
    ancestor = _before_the_branches(place / PACKAGES)
    state = _less_what_a_side_removed(state, ancestor, place)
    ours, theirs = (_versions(place, state.terms, side) for side in (0, 1))
    versions, earlier, both = theirs | ours, _in_text(ancestor), []
    for name in sorted(ours.keys() & theirs.keys()):
        moved = sorted({ours[name], theirs[name]} - {earlier.get(name, "")}, key=Version)
        versions[name] = moved[-1] if moved else ours[name]
        both += [f"{name} {' and '.join(moved)}"] if moved[1:] else []
    if both:
        notes.append(f"The two branches had {'; '.join(both)}. The later one is kept if it solves.")
    # Without project.json, nothing tells whether the cutoff had moved for these versions.
    undated = _flagged(place, "undated") if state.targets else versions
    terms = replace(
        state.terms,
        undated=(*state.terms.undated, *undated),
        from_source=(*state.terms.from_source, *_flagged(place, "from_source")),
    )
    state = replace(state, terms=terms)
    held_secret = logins.warn_if_held(state)
    patches = (*patch_files.read(place),)
    lost = {*_flagged(place, "patched", "[")} - {patch.name for patch in patches}
    notes += (f"{name} was patched, and its patch is gone from {FOLDER}." for name in sorted(lost))
    return Project(state, {}, recovered=versions, held_secret=held_secret, patches=patches), notes


def _sides(path: Path) -> list[str]:
    """Return a file's text as each side of a merge has it. A lost file is empty."""
    text = files.decoded(path.read_bytes(), "replace") if path.is_file() else ""
    return [_CONFLICT.sub(side, text) for side in (r"\1", r"\2")]


def _before_the_branches(path: Path) -> str:
    """Return a file as the two sides' common ancestor has it, which git keeps during a conflict."""
    if not shutil.which("git"):
        return ""
    shown = process.run(["git", "show", f":1:./{path.name}"], cwd=path.parent, check=False)
    return "" if shown.status else shown.output


def _less_what_a_side_removed(state: State, ancestor: str, place: Path) -> State:
    """Return the state without each `jaxlock add` that one of the branches has taken back."""
    before, ours, theirs = (
        {(each.sets, each.text) for each in _requirements(text) if each.location.is_command_line}
        for text in (ancestor, *_sides(place / PACKAGES))
    )
    gone = before - (ours & theirs)
    added_to = {
        name: tuple(text for text in texts if ((name,), text) not in gone)
        for name, texts in state.added_to.items()
    }
    added = tuple(text for text in state.added if ((), text) not in gone)
    return replace(state, added=added, added_to={name: x for name, x in added_to.items() if x})


def _flagged(place: Path, key: str, value: str = "true") -> list[str]:
    """Return the packages whose tables have this key, on either side of a merge."""
    parts = "".join(_sides(place / PACKAGES)).split("[[package]]")
    flagged = "".join(part for part in parts if f"\n{key} = {value}" in part)
    return sorted({*re.findall(r'(?m)^name = "([\w.-]+)"$', flagged)})


def _requirements(text: str) -> Iterator[Requirement]:
    """Yield each requirement in packages.toml whose line is whole, whatever the rest is like."""
    for line in re.findall(r"(?m)^ *(\{ text = .*\}),?$", text):
        with contextlib.suppress(UsageError, ValueError):
            yield format_2.requirement_in(files.parse_toml(f"row = {line}")["row"], PACKAGES)


def _merged_state(place: Path) -> State | None:
    """Return the first side of project.json, with what was added on either."""
    sides, records = [], "".join(_sides(place / "record-cpu.json"))
    for settings, packages in zip(_sides(place / STATE), _sides(place / PACKAGES), strict=True):
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError, UsageError):
            if (body := json.loads(settings))["format"] == 1:
                sides.append(format_1.state_in(body, _in_text(records + packages)))
            else:
                sides.append(format_2.state_in(body, _requirements(packages), STATE))
    if not sides:
        return None
    ours, theirs = sides[0], sides[-1]

    def both(one: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
        return (*one, *(each for each in other if name_in(each) not in map(name_in, one)))

    terms, other = ours.terms, theirs.terms
    if other.line == terms.line:
        terms = replace(
            terms,
            cutoff=terms.cutoff and other.cutoff and max(terms.cutoff, other.cutoff),
            undated=(*terms.undated, *other.undated),
            from_source=(*terms.from_source, *other.from_source),
            own_conda=terms.own_conda or other.own_conda,
            patched=(*dict.fromkeys([*terms.patched, *other.patched]),),
        )
    return replace(
        ours,
        terms=terms,
        wanted=tuple(dict.fromkeys([*theirs.wanted, *ours.wanted])),
        added=both(ours.added, theirs.added),
        added_to={
            name: both(ours.added_to.get(name, ()), theirs.added_to.get(name, ()))
            for name in ours.added_to | theirs.added_to
        },
        removed=tuple(sorted({*ours.removed, *theirs.removed})),
        supplied=tuple(dict.fromkeys([*ours.supplied, *theirs.supplied])),
        tolerated=tuple(sorted({*ours.tolerated, *theirs.tolerated})),
        sets=theirs.sets | ours.sets,
        variables=theirs.variables | ours.variables,
        exports=tuple(sorted({*ours.exports, *theirs.exports})),
    )


def _state_from_tables(place: Path) -> State | None:
    """Return the state that the other two files show, where project.json cannot be read."""
    packages, conda = _sides(place / PACKAGES), _sides(place / PYTHON)[0]
    line = _in_text(packages[0]).get("jax") or _in_text(conda, ["jax"]).get("jax")
    if not line or not (python := re.search(r'"python-(3\.\d+)\.', conda)):
        return None
    wanted = [*dict.fromkeys(each for side in packages for each in _requirements(side))]
    release, sets = Catalog().find(line), (x.sets for x in wanted if x.role == "required")
    terms = {"line": line, "python": python[1]}
    if cutoff := release.outline().request.cutoff if release else None:
        terms["cutoff"] = cutoff
    made = {"pixi": "pixi.toml", "requirements": "requirements-cpu.txt"}
    settings = {
        "terms": terms,
        "sets": sorted(set[str]().union(*sets)),
        "exports": [name for name, file in made.items() if (place / file).is_file()],
    }
    return format_2.state_in(settings, wanted, STATE)


def _state_from_records(place: Path) -> State | None:
    """The same for format 1. Nothing tells what `add` brought, so every requirement is kept."""
    for target in TARGETS:
        with contextlib.suppress(UsageError):
            record = Record.read(place / f"record-{target}.json")
            lines_own = map(name_in, Catalog().outline(record.line, target).request.pypi)
            names = {*map(name_in, record.request.pypi)}
            terms = Terms(record.line, record.request.python, record.request.cutoff)
            added = tuple(sorted(names.difference(lines_own)))
            return format_1.migrated(State(terms, (), added=added), names)
    return None


def _versions(place: Path, terms: Terms, side: int) -> dict[str, str]:
    """Return one side's latest version of each package, on any platform, that is of this line."""
    mark, texts = f'digest = "{tables.line_mark(terms)}', list[str]()
    for name in (PACKAGES, PYTHON):
        parts = _sides(place / name)[side].split("[[package]]")
        texts += (part for part in parts if mark in part)
    for path in sorted(place.glob("*.json")):
        text = _sides(path)[side] if re.fullmatch(format_1.FILES, path.name) else ""
        texts += [text] if f'"line": "{terms.line}"' in text else []
    exported = _sides(place / "requirements-cpu.txt")[side]
    listed = _IN_A_LIST.findall(exported) if f"JAX line {terms.line}," in exported else []
    return {name: version for name, version in listed if name != fixes.NAME} | _in_text(
        "".join(texts), ["jax", "jaxlib", *NUMERICAL]
    )


def _in_text(text: str, of_conda: list[str] | None = None) -> dict[str, str]:
    """Return the latest version in the names of the files of each Python package.

    Of the conda packages, only those of `of_conda` count.
    """
    found: dict[str, str] = {}
    for name, version, suffix in _FILE.findall(text):
        if suffix in ("whl", "") or name in (of_conda or ()):
            with contextlib.suppress(InvalidVersion):
                name = normalise(name)
                found[name] = max(version, found.get(name, version), key=Version)
    return found
