"""Searches for versions with which the command passes, and then for a smaller change that does."""

import bisect
import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, field, replace

from packaging.version import Version

from jaxlock.catalog import Catalog
from jaxlock.faults import preference
from jaxlock.repair.neighbours import with_neighbours
from jaxlock.repair.packages import Unavailable
from jaxlock.repair.proposals import Proposal, Proposals
from jaxlock.repair.report import Tried
from jaxlock.repair.runs import OutOfTime, Result, Runs
from jaxlock.repair.suspects import Suspects
from jaxlock.requirement import is_lines_own

MOST_RUNS = 40
#: A failure's score rises by one with each proposal that is tried for it, and the lowest goes next.
#: One that a move has led to starts from the score of the failure before it, with these added.
_FURTHER, _UNCLEAR, _SOONER, _SEEN = -6, 1, 4, 14
#: Adding a package can break nothing else, so it is a smaller change than moving one.
_NEW = 0.125
#: How many releases beyond the nearest one are considered for having fewer known faults.
_SOUNDER_WITHIN = 4

Moves = Mapping[str, Proposal]
"""By package, the proposal that moves it."""


@dataclass(frozen=True)
class Found:
    moves: Moves
    result: Result


@dataclass
class _Failure:
    """A failure that some moves lead to, with the proposals that have not been tried for it."""

    moves: Moves
    result: Result
    suspects: Suspects
    earlier: tuple[Result, ...]
    """The failures that those moves have cured."""
    score: int
    waiting: Iterator[Proposal] = field(init=False)


class Search:
    def __init__(self, runs: Runs) -> None:
        self.runs, self.packages = runs, runs.packages
        self.furthest: Found | None = None
        """The moves that got furthest without passing."""
        self.too_slow: Result | None = None
        """A run that neither failed nor ended, which stopped the search."""
        self._involved: set[str | None] = set()
        """The packages that have a part in the first failure."""
        self.is_about_a_name = False
        """Whether the first failure is a missing name, which cannot come and go by chance."""
        self.kept_suspects: list[str] = []
        """A sentence on each suspect of the first failure that may not move."""

    def find(self, first: Result) -> Found | None:
        """Try proposals for the most promising failure, until the command passes."""
        failures = [self._failure({}, first, (), 0)]
        suspects, seen = failures[0].suspects, [first]
        named = (x for clash in suspects.clashes for x in (clash.caller, clash.provider))
        self._involved = {*named, *(name for name, _ in suspects.frames)}
        self.is_about_a_name = bool(any(astuple(suspects.lack)) or first.failed.failure.errors)
        staying = (
            (x, self.packages.why_it_stays(x)) for x in suspects.packages if x in suspects.installed
        )
        self.kept_suspects = [
            f"{name} was left alone, since {why}." for name, why in staying if why
        ]
        while failures and len(self.runs.results) < MOST_RUNS:
            failure = min(failures[::-1], key=lambda each: each.score)
            if not (proposal := next(failure.waiting, None)):
                failures.remove(failure)
                continue
            moves, count = self._with(failure.moves, proposal), len(self.runs.results)
            if not (result := self._attempt(moves)) or len(self.runs.results) == count:
                continue
            if result.passes:
                return Found(moves, result)
            if result.run.timed_out:  # so may every later run, and each would take as long
                self.too_slow = result
                break
            failure.score += 1
            if following := self._following(failure, moves, result):
                following.score += _SEEN * any(_is_same(result, each) for each in seen)
                failures.append(following)
                seen.append(result)
        return None

    def _with(self, moves: Moves, proposal: Proposal) -> Moves:
        own = {name: replace(proposal, moves={name: v}) for name, v in proposal.moves.items()}
        return {**moves, **own}

    def _changes(self, moves: Moves) -> dict[str, str]:
        asked = {name: proposal.moves[name] for name, proposal in moves.items()}
        return with_neighbours(self.packages, asked, [x for x in moves if moves[x].is_wholesale])

    def _size(self, changes: Mapping[str, str]) -> float:
        """Count the packages. JAX's parts are one and a half, and a new package counts little."""
        parts = [x for x in changes if x != "jax" and is_lines_own(x)]
        others = sum(1 if x in self.packages.versions else _NEW for x in changes if x not in parts)
        return others + bool(parts) * (0.5 if "jax" in changes else 1)

    def _attempt(self, moves: Moves) -> Result | None:
        try:
            return self.runs.with_changes(self._changes(moves))
        except Unavailable as error:
            self._note(moves, error)
            return None

    def _note(self, moves: Moves, error: Unavailable) -> None:
        asked = {name: x.moves[name] for name, x in moves.items()}
        tried = Tried(self.runs.moves(asked), "not_run", str(error))
        is_a_move = any(each.before != each.after for each in tried.changes)
        if is_a_move and tried not in self.runs.report.tried:
            self.runs.report.tried.append(tried)

    def _failure(
        self, moves: Moves, result: Result, earlier: tuple[Result, ...], score: int
    ) -> _Failure:
        installed = self.packages.installed | self.packages.all_in(result.changes)
        suspects = Suspects(result.failed, installed, self.runs.command)
        failure = _Failure(moves, result, suspects, earlier, score)
        failure.waiting = self._in_order(failure)
        return failure

    def _in_order(self, failure: _Failure) -> Iterator[Proposal]:
        """Yield the proposals of each stage, led by those that change the fewest packages."""
        for stage in Proposals(self.packages, failure.suspects).stages():
            sized = []
            for proposal in stage:
                try:
                    changes = self._changes(moves := self._with(failure.moves, proposal))
                    sized.append(((self._size(changes), not proposal.is_nearest), proposal))
                except Unavailable as error:
                    self._note(moves, error)
            yield from (proposal for _, proposal in sorted(sized, key=lambda pair: pair[0]))

    def _following(self, failure: _Failure, moves: Moves, result: Result) -> _Failure | None:
        """Return the failure that a move has led to, unless it is one that was there before."""
        earlier = (*failure.earlier, failure.result)
        if result.loss or any(_is_same(result, x) for x in earlier):
            return None
        following = self._failure(moves, result, earlier, failure.score)
        before, suspects = failure.result, following.suspects
        moved = {x for x, _ in result.changes.items() ^ before.changes.items()}
        # A module that is missing is easily supplied, wherever it is imported.
        progress = 1 if suspects.missing_module else _progress(result, before)
        if progress < 0:
            following.score += _SOONER
        elif progress or moved.isdisjoint(suspects.packages):
            following.score += _FURTHER
            if not self.furthest or _progress(result, self.furthest.result) > 0:
                self.furthest = Found(moves, result)
        else:
            following.score += _UNCLEAR
        return following

    def smallest(self, found: Found) -> Found:
        """Drop the moves that are not needed, and take each of the rest to its nearest release."""
        changes, installed = found.result.changes, self.packages.versions
        # What only followed a move may turn out to be the cure.
        followers = (x for x in changes if x in installed and (x == "jax" or not is_lines_own(x)))
        own = {name: Proposal({name: changes[name]}, "", is_nearest=True) for name in followers}
        self._best = found
        every = {**found.moves, **{x: y for x, y in own.items() if x not in found.moves}}
        with contextlib.suppress(OutOfTime):
            self._drop_needless_moves(every)
            for name in [x for x, proposal in self._best.moves.items() if not proposal.is_nearest]:
                self._bisect(name)
            self._avoid_known_faults()
        return self._best

    def _is_better(self, moves: Moves) -> bool:
        """Run these moves, and keep them if the command passes with no more changes."""
        with contextlib.suppress(Unavailable):
            changes = self._changes(moves)
            is_small = self._size(changes) <= self._size(self._best.result.changes)
            if is_small and (result := self.runs.with_changes(changes)).passes:
                self._best = Found(moves, result)
                return True
        return False

    def _drop_needless_moves(self, moves: Moves) -> None:
        """Leave out half of the moves at a time, then a quarter, and at last each one."""
        count, involved = len(moves), {*self._involved, next(iter(moves))}
        while (count := count if count == 1 else (count + 1) // 2) and len(moves) > 1:
            names = [*moves]
            for start in range(0, len(names), count):
                kept = {x: y for x, y in moves.items() if x not in names[start:][:count]}
                may_cure = any(x in involved or kept[x].is_wholesale for x in kept)
                if may_cure and self._is_better(kept):
                    moves = kept
            count -= count == 1

    def _moving(self, name: str, version: str, why: str | None = None) -> Moves:
        had = self._best.moves.get(name)
        return {
            **self._best.moves,
            name: Proposal({name: version}, why or (had.why if had else "")),
        }

    def _bisect(self, name: str) -> None:
        if not (after := self._best.result.changes.get(name)):
            return
        before = self.packages.versions.get(name)
        path = [x.version for x in self.packages.between(name, before, after)] if before else []
        rest = {x: v for x, v in self._best.result.changes.items() if x != name}
        failed = (x.changes for x in self.runs.results.values() if not x.passes)
        known = [x[name] for x in failed if x.get(name) in path and x == {**rest, name: x[name]}]
        nearer = path[max(map(path.index, known), default=-1) + 1 : -1]
        bisect.bisect_left(nearer, True, key=lambda v: self._is_better(self._moving(name, v)))

    def _avoid_known_faults(self) -> None:
        """Go a little further, if a release of JAX there has fewer faults that have no fix."""
        before, after = self.packages.versions.get("jax"), self._best.result.changes.get("jax")
        if not (before and after):
            return
        is_up = Version(after) > Version(before)
        ordered = (x.version for x in self.packages.nearest_first("jax", after))
        beyond = (x for x in ordered if x != after and (Version(x) > Version(after)) == is_up)
        alike = (x for x in beyond if Version(x).release[:2] == Version(after).release[:2])
        known = filter(Catalog().find, [after, *itertools.islice(alike, _SOUNDER_WITHIN)])
        sounder = preference.sounder_first(known, Catalog())[:1]
        if Catalog().find(after) and sounder != [after]:
            why = f"jax {after} passes too, but it has known faults that this release lacks."
            self._is_better(self._moving("jax", sounder[0], why))


def _is_same(one: Result, other: Result) -> bool:
    ours, theirs = one.failed.failure, other.failed.failure
    places = [[x.inside for x in each.frames[-1:]] for each in (ours, theirs)]
    symbols = [{x.symbol for x in each.errors if x.symbol} for each in (ours, theirs)]
    is_alike = ours.is_like(theirs) and (all(symbols) or places[0] == places[1])
    return is_alike and _progress(one, other) <= 0


def _progress(one: Result, other: Result) -> int:
    """Return a number above zero if the first run got further, or below if the other did."""
    if not (one.outcome.failures and other.outcome.failures):
        return 0
    for ours, theirs in zip(one.failed.failure.frames, other.failed.failure.frames, strict=False):
        if ours.inside or (ours.path, ours.function) != (theirs.path, theirs.function):
            break
        if ours.line and theirs.line and ours.line != theirs.line:
            return int(ours.line) - int(theirs.line)
    if one.outcome.is_behind(other.outcome):
        return -1
    return int(other.outcome.is_behind(one.outcome))
