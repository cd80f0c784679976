"""Gives each dependency its verdict, from the strongest evidence that there is for it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from jaxlock import measured
from jaxlock.migrate.dependencies import tables
from jaxlock.migrate.dependencies.pins import Pins
from jaxlock.migrate.dependencies.plan import Judgement
from jaxlock.migrate.report import Dependency
from jaxlock.project.read import well_known
from jaxlock.requirement import parse

_AT_A_URL = "It comes from a URL, so it was not judged."


@dataclass(frozen=True)
class Evidence:
    before: Mapping[str, str] = field(default_factory=dict)
    """The versions in the old lock."""
    after: Mapping[str, str] = field(default_factory=dict)
    """Those in the new lock or, with none, those that the edited files resolve to."""
    targets: Collection[str] = ()
    """Those of the new lock, if one was made."""
    ran: bool = False
    """Whether the imports or the check passed on the new lock."""
    against: Mapping[str, str] = field(default_factory=dict)
    """Why a package blocks, as the lock or a trial showed it."""
    patched: Collection[str] = ()
    """The packages that have a patch in the lock, or that failed only for the lack of one."""
    unexamined: str = "Nothing was measured of it"
    """Why the others could not be judged, as a sentence with no full stop."""


class Verdicts:
    def __init__(self, pins: Pins, evidence: Evidence) -> None:
        self.pins, self.plan, self.inventory = pins, pins.plan, pins.inventory
        self.evidence, self.line = evidence, pins.line
        self.doubtful: list[Dependency] = []
        """Those that could not be judged, and are built on JAX."""

    def all(self) -> list[Dependency]:
        added = (name for name, move in self.plan.moves.items() if move.declares)
        names = dict.fromkeys([*self.inventory.packages, *added, *self.evidence.against])
        return [*map(self._of_package, names), *self._of_undeclared(names), *self._of_unnamed()]

    def _of_package(self, name: str) -> Dependency:
        each, move = self.inventory.packages.get(name), self.plan.moves.get(name)
        before = self.evidence.before.get(name) or (tables.pinned_version(each) if each else None)
        if move and move.replacement and name not in self.evidence.against:
            return Dependency(name, "replaced", move.why, before, move.version, move.replacement)
        how = next((how for x, how in self.pins.reworded.items() if x.name == name), None)
        if how and (how.is_removed or how.name not in ("", name)):
            other = how.name or "jax"
            reason = f"On line {self.line}, {other} brings what takes its place."
            return Dependency(name, "replaced", reason, before, None, other)
        judged = self._judged(name)
        after = self.evidence.after.get(name) or judged.version or (move and move.version) or None
        found = Dependency(name, judged.verdict, judged.reason, before, after)
        is_moved = how or (move and move.declares and not self.inventory.is_declared(name))
        if move and is_moved and not (each and each.is_lines_own):
            found = replace(found, reason=f"{move.why} {judged.reason}")
        if judged.verdict == "works":
            return replace(found, verdict="moved") if is_moved else found
        if each and each not in self.inventory.main and name not in self.evidence.after:
            return replace(found, verdict="unknown", reason=f"It is optional. {found.reason}")
        self.doubtful += [found] if judged.verdict == "unknown" and judged.uses_jax else []
        return found

    def _judged(self, name: str) -> Judgement:
        """Go from a failure that was seen, to a test, a trial, the source, and at last metadata."""
        evidence, line, each = self.evidence, self.line, self.inventory.packages.get(name)
        judged, version = self.plan.judged.get(name), evidence.after.get(name)
        if name in evidence.against:
            return Judgement("blocks", evidence.against[name], version)
        if judged and judged.target and judged.target not in evidence.targets:
            return judged
        if each and each.is_lines_own and judged:
            return replace(judged, version=version or next(iter(tables.working(name, line)), None))
        results = measured.results(name, line)
        if version and results and results.verdict(version) == "works":
            return tables.passed(name, version, line)
        is_imported = any(well_known.supplies(name, module) for module in self.inventory.imports)
        is_installed = version or (each and each.address and each in self.inventory.main)
        if evidence.ran and is_installed and (is_imported or not judged):
            what = f"{name} {version or 'from its URL'}"
            return Judgement("works", f"The trial passed with {what} installed.", version)
        if name in evidence.patched:
            return Judgement("works", "A patch in the lock repairs it.", version)
        if judged and (not version or version == judged.version):
            return self._with_its_needs(name, judged)
        return self._unexamined(name, tables.is_on_jax(name) or bool(judged and judged.uses_jax))

    def _unexamined(self, name: str, uses_jax: bool) -> Judgement:
        each, version = self.inventory.packages.get(name), self.evidence.after.get(name)
        if version and not uses_jax:
            reason = f"{name} {version} resolves with the other requirements. It was not imported."
            return Judgement("works", reason, version)
        if version:
            reason = f"{name} {version} resolves, but it was neither measured nor imported."
        elif not each:
            return Judgement("works", "It was not imported.")
        else:
            reason = _AT_A_URL if each.address else f"{self.evidence.unexamined}."
        return Judgement("unknown", reason, version, uses_jax)

    def _with_its_needs(self, name: str, judged: Judgement) -> Judgement:
        for need in (parse(text, "") for text in judged.needs):
            if (version := self.evidence.after.get(need.package)) and not need.allows(version):
                reason = f"{name} {judged.version} needs {need.text}, which the others rule out."
                return replace(judged, verdict="blocks", reason=reason)
        return judged

    def _of_undeclared(self, told: Collection[str]) -> Iterator[Dependency]:
        """Yield a verdict on each guest that the code imports, and that no file declares."""
        guests = measured.others_on(self.line)
        for module, file in self.inventory.imports.items():
            name = well_known.package_of(module)
            is_told = any(well_known.supplies(other, module) for other in told)
            if (
                name in guests
                and not is_told
                and (found := self._of_guest(name, guests[name].best))
            ):
                start = f"{file} imports it, and no file declares it."
                yield replace(found, reason=f"{start} {found.reason}")

    def _of_guest(self, name: str, best: str | None) -> Dependency | None:
        other, after = tables.replacement(name, self.line), self.evidence.after
        if other and other.replacement in (*tables.brought(self.inventory), *after):
            reason = f"{other.replacement} comes with another package, and supplies it."
            return Dependency(name, "replaced", reason, None, other.version, other.replacement)
        judged = tables.passed(name, best, self.line) if best else None
        judged = self._judged(name) if name in after else judged
        if not (judged := judged or tables.failure(name, None, self.line)):
            return None
        way = f" Install {other.replacement}=={other.version} in its place." if other else ""
        reason = judged.reason + way * (judged.verdict == "blocks")
        return Dependency(name, judged.verdict, reason, None, judged.version)

    def _of_unnamed(self) -> Iterator[Dependency]:
        """Yield a verdict on each requirement that is a URL with no name."""
        for name, is_required in self.inventory.unnamed().items():
            if self.evidence.ran and is_required:
                yield Dependency(name, "works", "The trial passed with it, from its URL.")
                continue
            found = Dependency(name, "unknown", _AT_A_URL)
            self.doubtful += [found] if tables.is_on_jax(name) and is_required else []
            yield found
