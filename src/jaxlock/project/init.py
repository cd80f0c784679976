"""`jaxlock init`: locks a repository, writes the lock, and says what was chosen and why."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock import api
from jaxlock._util import transaction
from jaxlock.catalog import Catalog
from jaxlock.faults import holds, notices
from jaxlock.faults import package as fixes
from jaxlock.project import changes
from jaxlock.project.changes import Change
from jaxlock.project.lock import Locked, LockOptions, lock
from jaxlock.project.rank import gaps, migration
from jaxlock.project.rank.fit import Fit, Reason
from jaxlock.project.read.unread import Unread
from jaxlock.project.requirements import Requirements, read_requirements
from jaxlock.project.settle import Choices, Settlement
from jaxlock.project.solve import kept_versions
from jaxlock.project.store import FOLDER, folder, logins, repair
from jaxlock.project.store.state import Project
from jaxlock.registry.sources import Sources
from jaxlock.requirement import optional_sets
from jaxlock.trial.runner import Command

__all__ = ["Choices", "Options", "Outcome", "init"]


@dataclass(frozen=True)
class Options:
    choices: Choices = field(default_factory=Choices)
    lists: Sequence[Path] = ()
    """The files of requirements to read, in place of those that are found."""
    extra: Sequence[str] = ()
    """More requirements, as --with gives them."""
    check: str | None = None
    timeout: float = 1800
    dry_run: bool = False
    no_deps: bool = False
    extras: Sequence[str] = ()
    """The project's extras to lock beside its own requirements, as --extra names them."""
    groups: Sequence[str] = ()
    allow_write: Sequence[Path] = ()
    """The paths that the check may really change."""

    def for_lock(self, root: Path) -> LockOptions:
        check = None
        if self.check:
            check = Command(self.check, root.absolute(), self.timeout, None, self.allow_write)
        return LockOptions(check, self.dry_run, self.no_deps)


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    reasons: list[Reason]
    settlement: Settlement
    target: str | None
    notes: list[str]
    tried: list[tuple[str, str]]
    found: bool = True
    """Whether a line fits. If none does, `fit` is only the nearest."""
    written: bool = False
    lacks: list[gaps.Gap] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """How the new lock differs from the previous one."""
    sets: tuple[str, ...] = ()
    """The extras and groups that are locked too."""
    migration: tuple[str, ...] = ()
    """A sentence on the newer line that `migrate` could move the code to, if there is one."""
    unresolved: tuple[Unread, ...] = ()
    """The code that may use JAX and was not read, so that the line may not suit it."""
    other_notes: tuple[str, ...] = ()
    """The `notes` less those that repeat `unresolved` and `lacks`, for a report that shows all."""

    def with_notes(self, first: Sequence[str], last: Sequence[str] = ()) -> "Outcome":
        notes, other_notes = [*first, *self.notes, *last], (*first, *self.other_notes, *last)
        return replace(self, notes=notes, other_notes=other_notes)


def init(root: Path, options: Options, sources: Sources) -> Outcome:
    """Choose a line for the repository in this folder, and write its lock into jaxlock.d."""
    may_write = root.is_dir() and not options.dry_run
    with folder.claimed(root) if may_write else contextlib.nullcontext():
        transaction.recover(root)
        previous, damage = repair.open_or_recover(root)
        requirements = read_requirements(
            root,
            previous.state if previous else None,
            choices=options.choices,
            lists=options.lists,
            added=options.extra,
            sets=optional_sets(options.extras, options.groups),
        )
        locked = lock(requirements, None, previous, sources, options.for_lock(root))
        project = locked.project if may_write else None
        is_new, why_kept = bool(project), ""
        if locked.is_unchanged:
            if project:
                project, is_new = _with_new_cures(root, project, locked.choice.catalog)
            how = "gets new workarounds for JAX's bugs" if is_new else "nothing has changed"
            why_kept = f"The project is locked on this line, and {how}."
        outcome = describe(locked, requirements, previous, bool(project), why_kept=why_kept)
        # Writing an unchanged lock restores a generated file that was lost, and removes any secret.
        if project:
            folder.write(root, project)
    return replace(outcome.with_notes(damage), written=is_new)


def _with_new_cures(root: Path, project: Project, catalog: Catalog) -> tuple[Project, bool]:
    """Return the project with the holds of this jaxlock, and whether it gains a hold or a fix."""
    held = {
        target: holds.applied(project.records[target], catalog)
        for target, whole in project.whole().items()
        if holds.applied(whole, catalog, quiet=True) != whole
    }
    wheels = (x.wheel for x in map(fixes.for_record, project.records.values()) if x)
    gains = bool(held) or any(not (root / FOLDER / x.filename).exists() for x in wheels)
    return replace(project, records=project.records | held), gains


def describe(
    locked: Locked,
    requirements: Requirements,
    previous: Project | None = None,
    is_written: bool = False,
    *,
    why_kept: str = "",
    tool: str = "jaxlock",
) -> Outcome:
    """Return the report on a lock. `tool` is the one with which the user adds packages."""
    fit, settlement, survey, choice = locked.fit, locked.settlement, locked.survey, locked.choice
    catalog, line = choice.catalog, fit.line
    target, note = survey.target(catalog, line, requirements.choices.target)
    notes = [*survey.notes, *filter(None, [note]), *settlement.notes]
    notes += kept_versions.departures(settlement, survey.locked)
    notes += catalog.caveats(line, target)
    notes += [] if choice.stays_on(line) else notices.uncured(settlement.base)
    notes += [] if line in catalog.lines() else api.load().not_knowing(line)
    notes += choice.notes_on_exact_pin(line, locked.tried)
    held_secret = bool(previous and previous.held_secret)
    if is_written or not held_secret:  # otherwise the warning on opening the project still holds
        notes += logins.notes(settlement.wanted, was_stored=held_secret)
    if not fit.fits and choice.ranking.is_ignorable(fit):
        notes.append("No line suits all of the code. The code that fails here seems unused.")
    versions = settlement.base.first.versions | settlement.versions
    if modules := ", ".join(survey.undeclared(versions)[:20]):
        notes.append(f"Imported, and not declared: {modules}. `{tool} add` adds a package.")
    compared = [x.versions(settlement.platform) for x in (previous, locked.project) if x]
    harmless = (str(each) for each in survey.unread if not each.may_use_jax)
    on_gaps = (reason.message for gap in locked.lacks for reason in gap.reasons)
    return Outcome(
        fit,
        choice.reasons(fit, versions, why_kept),
        settlement,
        target,
        [*map(str, survey.unread), *notes, *on_gaps, *locked.notes],
        locked.tried,
        locked.found,
        lacks=[*locked.lacks, *gaps.in_line(catalog, line, choice.ranking)],
        changes=changes.between(*compared) if len(compared) == 2 else [],
        sets=tuple(requirements.state.sets),
        migration=(*migration.pointer(catalog, fit, survey.code),),
        unresolved=survey.unresolved,
        other_notes=(*harmless, *notes, *locked.notes),
    )
