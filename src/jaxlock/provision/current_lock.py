"""Opens a project's lock for use, after locking it again if its requirements have changed."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jaxlock._util.console import printable, say, short
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.project import changes, staleness
from jaxlock.project.read import declared, tree
from jaxlock.project.requirements import Requirements, read_requirements
from jaxlock.project.settle import platform_for
from jaxlock.project.staleness import Mismatch
from jaxlock.project.store import FOLDER, folder
from jaxlock.project.store.state import Project
from jaxlock.provision import Policy
from jaxlock.registry.sources import Sources
from jaxlock.requirement import Requirement, as_flags

AS_IT_IS = "--frozen uses the lock as it is."
_MOST_SHOWN = 10


class Compared(NamedTuple):
    project: Project
    mismatches: Sequence[Mismatch] = ()
    warnings: Sequence[str] = ()
    files: Sequence[Path] = ()
    """The files of requirements that the result depends on."""


def compare(root: Path, project: Project) -> Compared:
    """Compare a lock with the repository. Raises if a file of requirements cannot be read."""
    state = project.state
    listed = {root / each.location.path for each in state.wanted if _is_in_a_list(each)}
    absent = sorted(path for path in listed if not path.exists())
    try:
        requirements = read_requirements(root, state)
    except UsageError:
        if len(absent) < len(listed) or _has_lists(root):
            raise
        return Compared(project, files=absent)  # an image or a job often gets jaxlock.d alone
    survey = requirements.survey
    files = [*survey.files, *absent]
    if absent and not any(x.name != "python" and _is_in_a_list(x) for x in survey.written):
        names = printable(", ".join(os.path.relpath(path, root) for path in absent))
        warning = f"The lock is used as it is, since its requirements are not here: {names}."
        return Compared(project, (), [warning], files)
    use = changes.in_code(survey, state)
    warnings = [f"{use} `jaxlock init` looks for a line that has it."] if use else []
    return Compared(project, staleness.mismatches(requirements, project), warnings, files)


def _is_in_a_list(each: Requirement) -> bool:
    """Whether a file of requirements, and not a script or a notebook, has it as a main one."""
    place = each.location
    is_list = place.path and (not place.is_code or place.path.endswith("setup.py"))
    return bool(is_list) and each.role == "required" and not each.sets


def _has_lists(root: Path) -> bool:
    return bool(declared.candidates(root, tree.walk(root)))


def in_rows(mismatches: Sequence[Mismatch]) -> str:
    """Return one indented row for each, with a line break before it."""
    rows = [
        f"{x.file}:{x.line}: {x.message}" if x.line else f"{x.file}: {x.message}"
        for x in mismatches
    ]
    if len(rows) > _MOST_SHOWN:
        rows[_MOST_SHOWN:] = [f"and {len(rows) - _MOST_SHOWN} more"]
    return "".join(f"\n  {printable(row)}" for row in rows)


def open_current(
    root: Path, policy: Policy, sets: Collection[str], sources: Sources | None
) -> Compared:
    """Return a lock that matches the requirements and has these sets, or raise with no write.

    With the policy `frozen`, it is the lock as it is. Only `update` needs the sources.
    """
    if policy == "frozen":
        return Compared(folder.open_project(root))
    found = _opened(root)
    if not (problem := _problem(found, sets)):
        return found
    init = " ".join(["jaxlock init", *filter(None, [as_flags(_unlocked(found, sets))])])
    if policy == "locked" or not sources:
        raise JaxlockError(problem, f"Run `{init}`, which updates the lock, and commit that.")
    if not all(os.access(each, os.W_OK) for each in (root, root / FOLDER)):
        tip = f"{root} is read-only, so run `{init}` where it can be written to."
        raise JaxlockError(problem, f"{tip} {AS_IT_IS}" if found.mismatches else tip)
    with folder.claimed(root):
        if _problem(found := _opened(root), sets):  # another command may have updated it by now
            folder.write(root, new := _relocked(root, found, sets, sources))
            _say_what_changed(found.project, new)
        return _opened(root)


def _opened(root: Path) -> Compared:
    project = folder.open_project(root)
    try:
        return compare(root, project)
    except UsageError as error:
        message = f"the requirements cannot be compared with the lock: {error}"
        raise UsageError(message, f"{error.tip} {AS_IT_IS}".strip()) from None


def _unlocked(found: Compared, sets: Collection[str]) -> list[str]:
    return [name for name in sets if name not in found.project.state.sets]


def _problem(found: Compared, sets: Collection[str]) -> str | None:
    if found.mismatches:
        return f"the lock does not match the requirements:{in_rows(found.mismatches)}"
    flags = as_flags(_unlocked(found, sets))
    return f"{flags} is not in the lock" if flags else None


def _relocked(root: Path, found: Compared, sets: Collection[str], sources: Sources) -> Project:
    from jaxlock.project import edit  # the solver is slow to import, and seldom needed

    old = found.project
    if found.mismatches:
        say(f"The requirements have changed since the lock:{in_rows(found.mismatches)}")
        new = _on_the_same_line(read_requirements(root, old.state, sets=sets), old, sources)
    else:
        new = edit.with_sets(root, old, _unlocked(found, sets), sources)
    # Nobody has accepted a use that began to fail after `init`, so its warning must stay.
    tolerated = tuple(each for each in new.state.tolerated if each in old.state.tolerated)
    return replace(new, state=replace(new.state, tolerated=tolerated))


def _on_the_same_line(requirements: Requirements, old: Project, sources: Sources) -> Project:
    """Solve again. Raises if JAX would have to move, or if staying would give something up."""
    from jaxlock.project.lock import lock
    from jaxlock.project.solve import patching

    line, asked = old.state.terms.line, requirements.survey.requirements
    tip = "`jaxlock init` chooses the line again, and reports what it changes."
    tip += f" {AS_IT_IS}"

    def stop(why: str, rows: Sequence[str]) -> JaxlockError:
        listed = "".join(f"\n  {printable(row)}" for row in rows)
        return JaxlockError(f"the lock was not updated, since {why}:{listed}", tip)

    known = {each.requirement for each in old.state.wanted} | {x.text for x in old.state.wanted}
    on_jax = (
        x for x in asked if x.name in ("jax", "jaxlib") and not {x.text, x.requirement} & known
    )
    if unmet := [f"{x.place}: {x.text}" for x in on_jax if staleness.excludes(x, old)]:
        raise stop(f"JAX would have to move from {line}", unmet)
    try:
        locked = lock(requirements, line, old, sources)
    except JaxlockError as error:
        error.tip = f"{error.tip} {AS_IT_IS}" if error.tip else tip
        raise
    new = locked.project
    assert new
    before = {each.text for each in staleness.given_up(asked, old)}
    if given_up := [x for x in staleness.given_up(asked, new) if x.text not in before]:
        rows = [f"{x.place}: {x.text}: {x.note}" for x in given_up]
        raise stop(f"not every requirement can be met with jax {line}", rows)
    if lost := sorted(_coverage(old) - _coverage(new)):
        reasons = [reason.message for gap in locked.lacks for reason in gap.reasons]
        raise stop(f"it would lose {short(', '.join(lost), 200)}", reasons or locked.notes)
    for note in patching.notes_on_dropped(new):
        say(f"warning: {note}")
    told = {(each.text, each.note) for each in old.state.wanted}
    for each in locked.settlement.wanted:
        if each.note and each.role == "required" and (each.text, each.note) not in told:
            say(f"warning: {printable(each.with_note)}")
    return new


def _coverage(project: Project) -> set[str]:
    """Return each target with each of its platforms."""
    records = project.records.items()
    return {f"{target} on {platform}" for target, x in records for platform in x.platforms}


def _say_what_changed(old: Project, new: Project) -> None:
    platform = platform_for(old.records["cpu"])
    moved = changes.between(old.versions(platform), new.versions(platform))
    if (before := old.state.terms.python) != (after := new.state.terms.python):
        moved.insert(0, changes.Change("python", before, after))
    say(f"Updated {FOLDER}: {', '.join(map(str, moved)) or 'no version has changed'}")
