"""Judges the dependencies that no table covers by the index: wheels, metadata and source."""

import contextlib
import datetime
import functools
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from packaging.version import Version

from jaxlock.candidates import at_import
from jaxlock.candidates.package_index import Candidate, PackageIndex
from jaxlock.errors import JaxlockError
from jaxlock.libraries import NUMERICAL
from jaxlock.migrate.dependencies import tables
from jaxlock.migrate.dependencies.inventory import Inventory
from jaxlock.migrate.dependencies.plan import Judgement, Move, Plan
from jaxlock.project.check_failure import last_python
from jaxlock.project.rank.ranking import caps
from jaxlock.project.read import well_known
from jaxlock.project.settle import platform_for
from jaxlock.registry import releases, store
from jaxlock.registry.fetch import fetch, in_parallel
from jaxlock.registry.refusal import Refused
from jaxlock.registry.releases import Release, System
from jaxlock.requirement import Requirement, parse
from jaxlock.rewrite import line_index

#: The seconds that an index has for its first answer, where the command can do without one.
_PATIENCE = 5
#: How many of the releases that a requirement allows are tried, and how many later ones.
_MOST_ALLOWED, _MOST_LATER = 8, 80
_LARGEST_READ = 60 * 2**20
#: A release that is not pinned has its imports read only if it is this old.
_ABANDONED = datetime.timedelta(days=730)
#: NumPy 2.0.0rc1 came out on this day. Code that was compiled before it cannot load NumPy 2.
_NUMPY_2_ABI = datetime.date(2024, 3, 30)
#: For what an import needs and a new environment lacks: the requirement that supplies it, and a
#: version that it allows.
SUPPLIERS = {
    "distutils": ("setuptools", "80"),
    "pkg_resources": (well_known.PACKAGES["pkg_resources"], "80"),
    at_import.OLD_PROTOBUF: ("protobuf<3.21", "3.20.3"),
}


def silence_of(index: PackageIndex) -> str | None:
    """Return why the index cannot be used, or None if it answers in time."""
    outcome: list[str | None] = []

    def ask() -> None:
        try:
            with contextlib.suppress(Refused):
                index.all_releases("jax")
            outcome.append(None)
        except JaxlockError:
            outcome.append("The index cannot be reached")

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(_PATIENCE)
    return outcome[0] if outcome else f"The index did not answer within {_PATIENCE} seconds"


def is_lacking(module: str, python: str) -> bool:
    """Return whether old environments had a module unasked, and a new one with this Python not."""
    last = last_python(f"ModuleNotFoundError: No module named '{module}'")
    return Version(python) > Version(last) if last else module in SUPPLIERS


@dataclass(frozen=True)
class _Examined:
    release: Release
    obstacle: str | None = None
    """Why it cannot be used, as words that follow its version."""
    needs: dict[str, str] = field(default_factory=dict)
    """The keys of `SUPPLIERS` that its import needs, each with the file that shows it."""


class Releases:
    def __init__(self, inventory: Inventory, index: PackageIndex) -> None:
        self.inventory, self.index, self.line = inventory, index, inventory.line
        self._demands = tables.demands(self.line, inventory.packages)
        self._imports = inventory.imports
        self._selected = functools.cache(self._select)
        self._needs = functools.cache(self._read_needs)

    def system(self, python: str) -> System:
        return System.oldest(self.line, platform_for(self.line), python)

    def saved_by(self, python: str, usual: str, open_: list[Requirement]) -> list[Requirement]:
        """Return the requirements that can be met on this Python and not on the usual one.

        There are none if this Python would cost another one.
        """

        def is_met(each: Requirement) -> tuple[bool, ...]:
            try:
                found = (self._selected(each, x) for x in (usual, python))
                return tuple(bool(x and not x.obstacle) for x in found)
            except Refused:
                return False, False

        met = dict(zip(open_, in_parallel(is_met, open_), strict=True))
        saved = [each for each in open_ if met[each] == (False, True)]
        return [] if (True, False) in met.values() else saved

    def obstacle_on(self, each: Requirement, python: str) -> str:
        found = self._selected(each, python)
        return f"{each.name} {found.release.version} {found.obstacle}" if found else each.text

    def judge(self, plan: Plan, open_: list[Requirement], python: str) -> Plan:
        """Return the plan with a judgement of these requirements, and the moves that they need."""
        for part in in_parallel(lambda each: self._judge(each, python), open_):
            bounded = {n for n, x in plan.moves.items() if x.specifier and n not in part.judged}
            moves = {name: move for name, move in part.moves.items() if name not in bounded}
            plan = plan.moving(moves).judging(part.judged)
        return plan

    def _judge(self, each: Requirement, python: str) -> Plan:
        name, on_jax = each.package, tables.is_on_jax(each.package)
        try:
            if selected := self._selected(each, python):
                on_jax = on_jax or self.index.uses_jax(name, selected.release)
                return self._judge_from(selected, each, python, on_jax)
            lacks = "release that it allows" if self.index.all_releases(name) else "such package"
            reason = f"The index has no {lacks}."
        except Refused:
            reason = "The index refuses it."
        return Plan(judged={name: Judgement("unknown", reason, None, on_jax)})

    def _judge_from(self, first: _Examined, each: Requirement, python: str, on_jax: bool) -> Plan:
        """Keep the selected release if nothing speaks against it, or take the nearest later one."""
        name, why, imperfect = each.package, "", list[Candidate]()
        for found in self._onward(first, each, python):
            version, failing = found.release.version, []
            if on_jax and not found.obstacle:
                faults = self.index.faults(name, found.release)
                failing = [fault for fault in faults if fault.fails_on(self.line.line)]
                imperfect += [Candidate(found.release, failing=failing)] if failing else []
            if found.obstacle or failing:
                against = found.obstacle or f"uses {failing[0].symbol}, which this JAX lacks"
                why = why or f"{name} {version} {against}."
                continue
            moves = dict(self._suppliers(f"{name} {version}", found.needs))
            moves |= {name: Move(why, version)} if not each.allows(version) else {}
            return Plan(moves, {name: self._in_favour(name, found, python, on_jax)})
        if not imperfect:
            reason = f"{why} No later release does better."
            return Plan(judged={name: Judgement("blocks", reason, first.release.version, on_jax)})
        last = imperfect[-1]
        fault, version = max(last.failing, key=lambda x: x.at_import), last.release.version
        where = "on import" if fault.at_import else "in a function, which may never be called"
        reason = f"No release suits this JAX. In {name} {version}, {fault} {where}."
        judged = Judgement("blocks" if fault.at_import else "unknown", reason, version, True)
        return Plan({} if each.allows(version) else {name: Move(why, version)}, {name: judged})

    def _onward(self, first: _Examined, each: Requirement, python: str) -> Iterator[_Examined]:
        yield first
        every = self.index.installable(replace(each, specifier=""), self.system(python))[::-1]
        later = [x for x in every if Version(x.version) > Version(first.release.version)]
        for release in (*later[:-1][:_MOST_LATER], *later[-1:]):
            yield self._examine(each, release, python)

    def _in_favour(self, name: str, found: _Examined, python: str, on_jax: bool) -> Judgement:
        has_wheel = found.release.wheel_for(self.system(python))
        how = f"has a wheel for Python {python}" if has_wheel else "has a source release"
        source = ", and its source uses nothing that this JAX lacks" if on_jax else ""
        needed = dict.fromkeys(SUPPLIERS[module][0] for module in found.needs)
        needs = f" It needs {' and '.join(needed)}." if needed else ""
        reason = f"{name} {found.release.version} {how}{source}. It was not imported.{needs}"
        return Judgement("works", reason, found.release.version, on_jax, tuple(needed))

    def _suppliers(self, user: str, needs: dict[str, str]) -> Iterator[tuple[str, Move]]:
        for module, file in sorted(needs.items()):
            supplier, version = parse(SUPPLIERS[module][0], ""), SUPPLIERS[module][1]
            what = "is generated for protobuf 3" if "<" in module else f"imports {module}"
            declared = self.inventory.packages.get(supplier.package)
            if not (declared and caps(declared) and declared.allows(version)):
                yield supplier.package, Move(f"{file} of {user} {what}.", "", supplier.specifier)

    def _select(self, each: Requirement, python: str) -> _Examined | None:
        """Return the newest allowed release with no obstacle, or else the newest allowed."""
        allowed = self.index.installable(each, self.system(python))[:_MOST_ALLOWED]
        examined = (self._examine(each, release, python) for release in allowed)
        if not (first := next(examined, None)):
            lack = f"has no wheel for Python {python}"
            return next((_Examined(x, lack) for x in self.index.matching(each)), None)
        return next((x for x in examined if not x.obstacle), first) if first.obstacle else first

    def _examine(self, each: Requirement, release: Release, python: str) -> _Examined:
        system, name = self.system(python), each.package
        if not release.wheel_for(system) and not self.index.is_pure(name) and release.wheels:
            return _Examined(release, f"has no wheel for Python {python}")
        if obstacle := self._by_metadata(release, system):
            return _Examined(release, obstacle)
        is_old = release.uploaded and release.uploaded < datetime.date.today() - _ABANDONED
        needs = self._needs(name, release) if caps(each) or is_old else {}
        followed = (x for x in needs if line_index.package_of(x) not in (None, "jax"))
        if gone := next(filter(self.inventory.code.to.lacks, followed), None):
            return _Examined(release, f"uses {gone} on import, which the line lacks")
        tops = (x for x in needs if "." not in x or x in SUPPLIERS)
        needs = {module: needs[module] for module in tops if is_lacking(module, python)}
        for module in needs:
            if module not in SUPPLIERS:
                return _Examined(release, f"imports {module}, which Python {python} lacks")
            supplier, version = parse(SUPPLIERS[module][0], ""), SUPPLIERS[module][1]
            for user, need in self._demands:
                if need.name == supplier.name and not need.allows(version):
                    return _Examined(release, f"needs {supplier.text}, which {user} rules out")
        return _Examined(release, None, needs)

    def _by_metadata(self, release: Release, system: System) -> str | None:
        """Return what a release asks that no working release of JAX, NumPy or SciPy gives."""
        line = self.line.line
        pins = {name: tables.working(name, line)[0] for name in ("jax", "jaxlib")}
        if obstacle := self.index.obstacle(release, system, pins):
            return obstacle
        for name in NUMERICAL:
            tried = [self.index.obstacle(release, system, {name: v}) for v in self._ends(name)]
            if tried and all(tried):
                return tried[0]
        wheel, numpys = release.wheel_for(system), self._ends("numpy")
        is_compiled = wheel and "-none-" not in wheel.filename
        is_early = release.uploaded and release.uploaded < _NUMPY_2_ABI
        if wheel and is_compiled and is_early and numpys and Version(numpys[0]).major > 1:
            needs = releases.requirements(releases.metadata(wheel, self.index.sources))
            if any(x.name == "numpy" and "extra" not in str(x.marker) for x in needs):
                return "was compiled before NumPy 2, which cannot load it"
        return None

    def _ends(self, name: str) -> list[str]:
        """Return the first working release of each series of NumPy or SciPy, oldest first."""
        series = {Version(v).release[:2]: v for v in tables.working(name, self.line.line)[::-1]}
        return [*series.values()][::-1]

    def _read_needs(self, name: str, release: Release) -> dict[str, str]:
        """Return what a release needs on import, if the code imports it and it is not too large."""
        modules = [module for module in self._imports if well_known.supplies(name, module)]
        link = min(release.wheels or release.links, key=lambda link: link.size or 0)
        if not modules or (link.size or 0) > _LARGEST_READ:
            return {}
        archive = releases.locked(name, release.version, link, self.index.sources)
        if archive.size > _LARGEST_READ:
            return {}
        fetch([archive], self.index.sources, None)
        return at_import.needs(store.path(archive), modules)
