"""Everything that `init` reads of a repository."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock.catalog import Catalog
from jaxlock.errors import UsageError
from jaxlock.project.read import code, declared, tree, well_known
from jaxlock.project.read.declared import locks
from jaxlock.record import Record
from jaxlock.requirement import Requirement, from_command_line, parse


@dataclass(frozen=True)
class Survey:
    code: code.Code
    requirements: tuple[Requirement, ...]
    locked: dict[str, str] = field(default_factory=dict)
    """The versions in the project's own uv.lock or the like."""
    supplied: tuple[str, ...] = ()
    """The modules for which a check needed another package."""

    def floors(self) -> list[Requirement]:
        return [*self.code.hints.floors(self.requirements)]

    def with_floors(self, base: Record) -> list[Requirement]:
        """Return the requirements, and the floors that the line's own releases do not meet."""
        have = base.first.versions
        unmet = (each for each in self.floors() if not each.allows(have.get(each.package, "0")))
        return [*self.requirements, *unmet]

    def undeclared(self, resolved: Iterable[str] = ()) -> list[str]:
        """Return the modules that it imports, and that no requirement seems to supply."""
        names = {*(each.package for each in self.requirements), *resolved}
        foreign = (module for module in self.code.imports if module not in well_known.IN_A_LINE)
        return [x for x in foreign if not any(well_known.supplies(name, x) for name in names)]

    def supplying(self, module: str) -> "Survey":
        """Return it with a module's package required, or itself if none is known or it has one.

        One of the project's optional requirements is preferred.
        """
        usual, requirements = well_known.package_of(module), [*self.requirements]
        roles = {each.role for each in requirements if each.name == usual}
        if module in self.supplied or ("required" in roles and usual != "setuptools"):
            return self
        optional = [
            (each.name != usual, position)
            for position, each in enumerate(requirements)
            if each.name and each.role == "optional" and not (each.left_out or each.is_lines_own)
            if well_known.supplies(each.name, module)
        ]
        if optional and (module not in well_known.PACKAGES or "optional" in roles):
            _, position = min(optional)
            taken = replace(requirements[position], role="required")
            requirements[position] = taken.changed("It is optional, and the check needs it.")
        elif module in well_known.PACKAGES:
            requirements.append(_for_import(module, self.code))
        else:
            return self
        return replace(self, requirements=(*requirements,), supplied=(*self.supplied, module))

    def target(self, catalog: Catalog, line: str) -> tuple[str | None, str | None]:
        """Return the line's target that the requirements ask for, and a note if it is not exact."""
        asking = sorted((each for each in self.requirements if each.accelerator), key=_vagueness)
        if not asking:
            return None, None
        asked, have = asking[0].accelerator or "", catalog.targets(line)
        alike = [t for t in (asked, "cuda12", "cuda11") if t in have and t[:3] == asked[:3]]
        target = alike[0] if alike else "cpu"
        if asked == target or (asked == "cuda" and alike):
            return target, None
        return target, f"{asking[0].place} wants {asked}, and line {line} can give only {target}."


def _vagueness(each: Requirement) -> tuple[bool, ...]:
    return each.role == "optional", each.accelerator == "cuda", not each.is_lines_own


def survey(root: Path, lists: Sequence[Path], extra: Sequence[str]) -> Survey:
    """Read a repository. `lists` replace its own files of requirements, and `extra` adds some."""
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder", "Give the folder of a repository.")
    paths = [*tree.walk(root)]
    scanned, asked = code.read(root, paths), declared.read(root, paths, lists)
    if not asked and not any(path.suffix.lower() in (".py", ".ipynb") for path in paths):
        tip = "Give the folder of a repository."
        raise UsageError(f"{root} has no Python file, notebook or list of dependencies", tip)
    if not asked:  # a notebook installs only what Colab lacks, so its imports count too
        asked = declared.from_notebooks(scanned.installs)
        known = (module for module in scanned.imports if module in well_known.PACKAGES)
        rest = [x for x in known if not any(well_known.supplies(y.package, x) for y in asked)]
        asked += (_for_import(module, scanned) for module in rest)
    asked += map(from_command_line, extra)
    locked = [] if lists else locks.read(root, paths)
    # The lock's jax points to a line as a pin does, unless the requirements have moved on since.
    for each in (each for each in locked if each.name in ("jax", None)):
        if all(x.allows(each.specifier[2:]) for x in asked if each.name and x.name == "jax"):
            asked.append(replace(each, role="constraint"))
        else:
            asked.append(each.without("The requirements have moved on since that lock."))
            locked = []
    versions = {each.name: each.specifier[2:] for each in locked if each.name}
    return Survey(scanned, (*asked, *scanned.hints.caps(asked)), versions)


def _for_import(module: str, scanned: code.Code) -> Requirement:
    package = parse(well_known.PACKAGES[module], scanned.imports.get(module, "the check"))
    how = "It is imported" if module in scanned.imports else "The check needs it"
    return package.changed(f"{how}, and no file declares it.")
