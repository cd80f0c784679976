"""What `init` reports: the line that was chosen, why, and what became of each requirement."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from jaxlock import api, faults
from jaxlock.faults import notices
from jaxlock.project import undeclared
from jaxlock.project.changes import Change
from jaxlock.project.lock import Locked
from jaxlock.project.rank import gaps, migration
from jaxlock.project.rank.fit import Fit, Reason
from jaxlock.project.read.unread import Unread
from jaxlock.project.requirements import Requirements
from jaxlock.project.settle import Settlement
from jaxlock.project.solve import kept_versions
from jaxlock.project.store import logins, patch_files
from jaxlock.project.store.state import Project
from jaxlock.record import Record

#: How many names a short note lists.
_FEW = 3


class Note(NamedTuple):
    text: str
    brief: str = ""
    """What a short report says in its place, which may be nothing."""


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
    exports: tuple[str, ...] = ()
    """The formats that are kept in step with the lock, in its folder."""
    migration: tuple[str, ...] = ()
    """A sentence on the newer line that `migrate` could move the code to, if there is one."""
    unresolved: tuple[Unread, ...] = ()
    """The code that may use JAX and was not read, so that the line may not suit it."""
    is_unchanged: bool = False
    """Whether the previous lock was made from the same requirements."""
    other_notes: tuple[Note, ...] = ()
    """The `notes` less those that repeat `unresolved` and `lacks`, for a report that shows both."""

    def with_notes(self, first: Sequence[str], last: Sequence[str] = ()) -> "Outcome":
        other_notes = (*_whole(first), *self.other_notes, *_whole(last))
        return replace(self, notes=[*first, *self.notes, *last], other_notes=other_notes)


def _whole(texts: Iterable[str]) -> Iterator[Note]:
    return (Note(text, text) for text in texts)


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
    notes = [*_whole([*survey.notes, *filter(None, [note])])]
    notes += _whole(choice.notes_on_exact_pin(line, locked.tried))
    notes += (Note(x, "" if x in settlement.details else x) for x in settlement.notes)
    differ = "Some versions differ from the project's own lock file."
    for text in kept_versions.departures(settlement, survey.locked):
        notes.append(Note(text, text if text.count(",") < _FEW else differ))
    kept = locked.project.versions(settlement.platform) if locked.project else {}
    notes += _whole(catalog.caveats(line, target, settlement.versions or kept))
    notes += [] if choice.stays_on(line) else _on_uncured_faults(settlement.base)
    notes += [] if line in catalog.lines() else _whole(api.load().not_knowing(line))
    held_secret = bool(previous and previous.held_secret)
    if is_written or not held_secret:  # otherwise the warning on opening the project still holds
        notes += _whole(logins.notes(settlement.wanted, was_stored=held_secret))
    if not fit.fits and choice.ranking.is_ignorable(fit):
        note = "No line suits all of the code. What fails seems unused, or needs an edit anyway."
        notes += _whole([note])
    for patch in locked.project.patches if locked.project else ():
        notes += _whole([f"{patch.name} {patch.version} is patched by {patch_files.shown(patch)}."])
    notes += _whole(undeclared.notes(locked, tool))
    versions = settlement.base.first.versions | settlement.versions
    on_gaps = (reason.message for gap in locked.lacks for reason in gap.reasons)
    has_target = bool(requirements.choices.target)
    return Outcome(
        fit,
        choice.reasons(fit, versions, why_kept),
        settlement,
        target,
        [*map(str, survey.unread), *(each.text for each in notes), *on_gaps, *locked.notes],
        locked.tried,
        locked.found,
        lacks=[*locked.lacks, *gaps.in_line(catalog, line, choice.ranking, has_target)],
        changes=locked.changes_since(previous) if previous else [],
        sets=tuple(requirements.state.sets),
        exports=requirements.state.exports,
        migration=(*migration.pointer(catalog, fit, survey.code, has_target),),
        unresolved=survey.unresolved,
        is_unchanged=locked.is_unchanged,
        other_notes=(*_on_harmless_files(survey.unread), *notes, *_whole(locked.notes)),
    )


def _on_uncured_faults(record: Record) -> Iterator[Note]:
    count, line = len(notices.without_cure(faults.in_record(record))), record.line
    brief = (
        f"This lock does not cure {count} known faults. See `jaxlock list --faults --line {line}`."
    )
    return (Note(text, brief if count > _FEW else text) for text in notices.uncured(record))


def _on_harmless_files(unread: Iterable[Unread]) -> Iterator[Note]:
    """Yield a note on each file that was not read and does not use JAX. One stands for many."""
    texts = [str(each) for each in unread if not each.may_use_jax]
    if len(texts) < _FEW:
        yield from _whole(texts)
    else:
        yield Note(texts[0], f"{len(texts)} files or cells that do not name JAX were not read.")
        yield from map(Note, texts[1:])
