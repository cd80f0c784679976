"""Proposes the moves of dependencies that may answer a failed run, the likeliest first."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from jaxlock import measured, platforms
from jaxlock._util.versions import release_of
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.errors import JaxlockError
from jaxlock.migrate.dependencies import releases, tables
from jaxlock.migrate.dependencies.inventory import Inventory
from jaxlock.migrate.dependencies.plan import Move, Plan
from jaxlock.project.check_failure import last_python
from jaxlock.project.rank.ranking import caps
from jaxlock.project.read import well_known
from jaxlock.project.solve import pythons
from jaxlock.project.store.state import Project
from jaxlock.registry import import_names
from jaxlock.registry.releases import Release, System
from jaxlock.requirement import Requirement, parse
from jaxlock.trial.blame import Blame

#: Each proposal costs a lock, an install and a run.
_MOST = 5
#: How many later releases have their source read, in search of one that suits JAX.
_MOST_READ = 24


class Proposal(NamedTuple):
    summary: str
    plan: Plan


def is_tested(name: str, version: str, inventory: Inventory) -> bool:
    """Return whether a release was measured to work on the line, or is in the line's own lock."""
    results = measured.results(name, inventory.line.line)
    is_measured = bool(results and results.verdict(version) == "works")
    return is_measured or inventory.line.first.python_packages.get(name) == version


def suspects(blame: Blame, inventory: Inventory) -> list[str]:
    """Return the packages in whose code a run failed, less those that are known to work."""
    return [x for x in blame.running if not is_tested(x, blame.versions[x], inventory)]


class Proposals:
    def __init__(
        self, plan: Plan, inventory: Inventory, index: PackageIndex, old: Project, new: Project
    ) -> None:
        self.plan, self.inventory, self.index, self.line = plan, inventory, index, inventory.line
        self.old, self.python = old, new.state.terms.python
        self.before, self.now = (each.versions(platforms.current()) for each in (old, new))
        self.system = System.oldest(self.line, platforms.current(), self.python)

    def answering(self, blame: Blame) -> Iterator[Proposal]:
        seen = [self.plan]
        with contextlib.suppress(JaxlockError):  # what the index does not show cannot be proposed
            for each in self._in_order(blame):
                if len(seen) > _MOST:
                    break
                if not any(_does_the_same(each.plan, other) for other in seen):
                    seen.append(each.plan)
                    yield each

    def _in_order(self, blame: Blame) -> Iterator[Proposal]:
        callers = suspects(blame, self.inventory)
        involved = dict.fromkeys([*blame.named, *blame.running[:1]])
        moved = [name for name in involved if self._has_risen(name)]
        # A package that stayed fails on one that moved. Else the innermost fails on JAX or itself.
        caller = next((name for name in callers if name not in moved), None)
        yield from self._declaring(blame.missing_module)
        yield from self._explained(blame)
        yield from self._older_python(blame.failure.raised)
        if caller:
            yield from itertools.chain.from_iterable(self._back(x, caller) for x in moved[:2])
        yield from itertools.chain.from_iterable(self._forward(x, blame) for x in callers[:2])
        if not caller:
            user = next((name for name in blame.running if name not in moved), None)
            # The user's own code is ported to a library of the line, and not held below it.
            others = [x for x in moved if user or not tables.working(x, self.line.line)]
            yield from itertools.chain.from_iterable(self._back(x, user) for x in others[:2])

    def _has_risen(self, name: str) -> bool:
        before, now = self.before.get(name), self.now.get(name)
        return bool(before and now and Version(now) > Version(before))

    def _moving(self, name: str, summary: str, move: Move) -> Proposal:
        return Proposal(summary, self.plan.moving({name: replace(move, is_firm=True)}))

    def _requiring(self, wanted: Requirement, why: str) -> Proposal:
        summary = f"Required {wanted.requirement}. {why}"
        return self._moving(wanted.package, summary, Move(why, "", wanted.specifier))

    def _declaring(self, module: str | None) -> Iterator[Proposal]:
        """Declare the package of a module that only came with something else before."""
        if not module:
            return
        top = module.partition(".")[0]
        known = releases.SUPPLIERS.get(top, (well_known.PACKAGES.get(top),))[0]
        gone = {name: version for name, version in self.before.items() if name not in self.now}
        likely = sorted(gone, key=lambda name: not well_known.supplies(name, top))
        wheels = self.old.whole()["cpu"].on(platforms.current()).wheels
        having = (
            x for x in likely if top in import_names.of_releases({x: gone[x]}, wheels, self.index)
        )
        if text := known if top in releases.SUPPLIERS else next(having, known):
            wanted, why = parse(text, ""), f"The run imports {top}, which nothing brings any more."
            if wanted.package not in self.now or not wanted.allows(self.now[wanted.package]):
                yield self._requiring(wanted, why)

    def _explained(self, blame: Blame) -> Iterator[Proposal]:
        for finding in blame.failure.errors:
            texts = [finding.library_fix] if finding.library_fix else finding.requirements
            wanted = [parse(text, "") for text in texts]
            if any(each.is_lines_own or each.left_out for each in wanted):
                continue  # the line is what the user has asked for
            unmet = [
                x for x in wanted if x.package not in self.now or not x.allows(self.now[x.package])
            ]
            for each in unmet[:1]:
                if self._usable(each.package, each.specifier):
                    if (version := tables.pinned_version(each)) and each.package in self.now:
                        yield self._to(each.package, version, finding.message)
                    else:
                        yield self._requiring(each, finding.message)

    def _older_python(self, raised: str) -> Iterator[Proposal]:
        if (last := last_python(raised)) and Version(self.python) > Version(last):
            having = (x for x in pythons.possible(self.line) if Version(x) <= Version(last))
            if python := max(having, key=Version, default=None):
                reason = f"since the run fails on Python {self.python}"
                yield Proposal(
                    f"Took Python {python}, {reason}.", self.plan.on_python(python, reason)
                )

    def _usable(self, name: str, specifier: str) -> list[Release]:
        """Return the releases that install and are not known to fail on the line, oldest first."""
        every = self.index.installable(parse(name + specifier, ""), self.system)[::-1]
        if good := tables.working(name, self.line.line):
            return [release for release in every if release.version in good]
        return [x for x in every if not tables.failure(name, x.version, self.line.line)]

    def _to(self, name: str, version: str, why: str) -> Proposal:
        """Propose a release. A pin moves to it, and anything else gets a bound that leads to it."""
        each, now = self.inventory.packages.get(name), self.now.get(name, "its URL")
        is_back = name in self.now and Version(version) < release_of(now)
        is_pinned = (
            each
            and self.inventory.is_declared(name)
            and (tables.pinned_version(each) or each.address or (caps(each) and not is_back))
        )
        bound = None if is_pinned else f"{'<=' if is_back else '>='}{version}"
        return self._moving(
            name, f"Moved {name} from {now} to {version}. {why}", Move(why, version, bound)
        )

    def _back(self, name: str, caller: str | None) -> Iterator[Proposal]:
        """Put a package nearest to its old version, or at the release of its caller's time."""
        older = self._usable(name, f"<{self.now[name]}")
        why = f"{caller or 'The code'} fails with {name} {self.now[name]}."
        nearest = [x for x in older if Version(x.version) >= Version(self.before[name])][:1]
        known = self.index.all_releases(caller).get(self.now.get(caller, "")) if caller else None
        day = known.uploaded if known else None
        dated = [x for x in older if day and x.uploaded and x.uploaded <= day][-1:]
        yield from (self._to(name, release.version, why) for release in (*nearest, *dated))

    def _forward(self, name: str, blame: Blame) -> Iterator[Proposal]:
        """Move a package to its measured release, the nearest that suits, or the newest."""
        line, each = self.line.line, self.inventory.packages.get(name)
        version = blame.versions[name]
        if each and each.address and name not in well_known.NAMES:
            return  # on the index, the name may be a stranger's
        why = f"{name} {version} fails with {blame.failure.kind}."
        if (best := measured.best(name, line)) and best != version:
            yield self._to(name, best, why)
        later = self._usable(name, f">{release_of(version)}")
        pins = {"jax": line, "numpy": self.now.get("numpy", "")}
        walk = self.index.walk(
            name, later, self.system, pins, most_read=_MOST_READ, always_read=False
        )
        if later and not best and self.index.uses_jax(name, later[-1]):
            clean = (x.release for x in walk if not (x.obstacle or x.failing))
            yield from (self._to(name, x.version, why) for x in itertools.islice(clean, 1))
        fitting = (x for x in later[::-1] if not self.index.obstacle(x, self.system, {"jax": line}))
        yield from (self._to(name, x.version, why) for x in itertools.islice(fitting, 1))


def _does_the_same(one: Plan, other: Plan) -> bool:
    """Return whether two plans differ only in their reasons."""
    moves = [{n: (x.version, x.specifier) for n, x in each.moves.items()} for each in (one, other)]
    return moves[0] == moves[1] and one.python == other.python
