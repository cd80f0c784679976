"""Gives each dependency its verdict, from the strongest evidence that there is for it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from jaxlock import measured
from jaxlock.migrate.dependencies import tables
from jaxlock.migrate.dependencies.pins import Pins
from jaxlock.migrate.dependencies.plan import Judgement
from jaxlock.migrate.report import Dependency
from jaxlock.project.read import well_known
from jaxlock.requirement import named_by, parse


@dataclass(frozen=True)
class Evidence:
    before: Mapping[str, str] = field(default_factory=dict)
    """The versions in the old lock."""
    after: Mapping[str, str] = field(default_factory=dict)
    """Those in the new lock or, with none, those that the edited files resolve to."""
    is_locked: bool = False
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
        added = (
            name for name, x in self.plan.moves.items() if x.specifier is not None or x.replacement
        )
        names = dict.fromkeys([*self.inventory.packages, *added, *self.evidence.against])
        return [*map(self._of_package, names), *self._of_undeclared(names), *self._of_unnamed()]

    def _of_package(self, name: str) -> Dependency:
        each, move, evidence = (
            self.inventory.packages.get(name),
            self.plan.moves.get(name),
            self.evidence,
        )
        before = evidence.before.get(name) or (tables.pinned_version(each) if each else None)
        if move and move.replacement and name not in evidence.against:
            return Dependency(name, "replaced", move.why, before, move.version, move.replacement)
        judged = self._judged(name)
        after = evidence.after.get(name) or judged.version or (move and move.version) or None
        found = Dependency(name, judged.verdict, judged.reason, before, after)
        if (
            each
            and each.role == "optional"
            and not evidence.is_locked
            and judged.verdict == "blocks"
        ):
            return replace(found, verdict="unknown", reason=f"It is optional. {judged.reason}")
        if (
            judged.verdict == "unknown"
            and judged.uses_jax
            and not (each and each.role == "optional")
        ):
            self.doubtful.append(found)
        changed = [x for x in self.pins.reworded if x.name == name]
        is_added = move and move.specifier is not None and not self.inventory.is_declared(name)
        if not (changed or is_added) or judged.verdict != "works":
            return (
                replace(found, reason=f"{move.why} {judged.reason}") if move and changed else found
            )
        how = self.pins.reworded[changed[0]] if changed else None
        if how and (how.is_removed or (how.name and how.name != name)):
            reason = f"On line {self.line}, {how.name or 'jax'} and what it brings take its place."
            return Dependency(name, "replaced", reason, before, None, how.name or "jax")
        reason = (
            judged.reason
            if not move or (each and each.is_lines_own)
            else f"{move.why} {judged.reason}"
        )
        return replace(found, verdict="moved", reason=reason)

    def _judged(self, name: str) -> Judgement:
        evidence, line, each = self.evidence, self.line, self.inventory.packages.get(name)
        judged, version = self.plan.judged.get(name), evidence.after.get(name)
        uses_jax = tables.is_on_jax(name) or bool(judged and judged.uses_jax)
        if name in evidence.against:
            return Judgement("blocks", evidence.against[name], version)
        if judged and not judged.version and judged.verdict == "blocks" and not evidence.is_locked:
            return judged
        if each and each.is_lines_own and judged:
            return replace(judged, version=version or next(iter(tables.working(name, line)), None))
        results = measured.results(name, line) if version and not (each and each.address) else None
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
        if version and (failed := tables.failure(name, version, line)):
            return failed
        if version and not uses_jax:
            reason = f"{name} {version} resolves with the other requirements. It was not imported."
            return Judgement("works", reason, version)
        if version:
            reason = f"{name} {version} resolves, but it was neither measured nor imported."
        elif each and each.address:
            reason = "It comes from a URL, so it was not judged."
        elif not each:
            return Judgement("works", "It was not imported.")
        else:
            reason = f"{evidence.unexamined}."
        return Judgement("unknown", reason, version, uses_jax)

    def _with_its_needs(self, name: str, judged: Judgement) -> Judgement:
        for need in (parse(text, "") for text in judged.needs):
            if (version := self.evidence.after.get(need.package)) and not need.allows(version):
                reason = f"{name} {judged.version} needs {need.text}, which the others rule out."
                return replace(judged, verdict="blocks", reason=reason)
        return judged

    def _of_undeclared(self, told: Mapping[str, None]) -> Iterator[Dependency]:
        """Yield a verdict on each guest that the code imports, and that no file declares."""
        guests, inventory = measured.others_on(self.line), self.inventory
        for module, file in inventory.imports.items():
            name = well_known.package_of(module)
            if name not in guests or any(well_known.supplies(other, module) for other in told):
                continue
            start, other = (
                f"{file} imports it, and no file declares it.",
                tables.replacement(name, self.line),
            )
            version, best = self.evidence.after.get(name), guests[name].best
            if other and other.replacement in (*tables.brought(inventory), *self.evidence.after):
                reason = f"{start} {other.replacement} comes with another package, and supplies it."
                yield Dependency(name, "replaced", reason, None, other.version, other.replacement)
            elif version or best:
                judged = (
                    self._judged(name) if version else tables.passed(name, best or "", self.line)
                )
                yield Dependency(
                    name, judged.verdict, f"{start} {judged.reason}", None, judged.version
                )
            elif failed := tables.failure(name, None, self.line):
                way = (
                    f" Install {other.replacement}=={other.version} in its place." if other else ""
                )
                yield Dependency(name, "blocks", f"{start} {failed.reason}{way}")

    def _of_unnamed(self) -> Iterator[Dependency]:
        """Yield a verdict on each requirement that is a URL with no name."""
        for each in (x for x in self.inventory.stated if x.address and not x.name):
            name = named_by(each.address or "")
            if self.evidence.ran and each.role == "required":
                yield Dependency(name, "works", "The trial passed with it, from its URL.")
                continue
            yield (
                found := Dependency(name, "unknown", "It comes from a URL, so it was not judged.")
            )
            self.doubtful += [found] if tables.is_on_jax(name) and each.role == "required" else []
