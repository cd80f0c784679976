"""Everything that `init` reads of a repository."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxlock.catalog import Catalog
from jaxlock.errors import UsageError
from jaxlock.project import code, declared, known, tree, wanted
from jaxlock.project.declared import locks
from jaxlock.project.wanted import Wanted
from jaxlock.record import Record

COMMAND_LINE = "the command line"


@dataclass(frozen=True)
class Survey:
    code: code.Code
    wanted: list[Wanted]
    locked: dict[str, str] = field(default_factory=dict)
    """The versions in the project's own uv.lock or the like."""
    supplied: list[str] = field(default_factory=list)
    """The modules for which a check needed a package more."""

    def floors(self) -> list[Wanted]:
        return [*self.code.bounds.floors(self.wanted)]

    def with_floors(self, base: Record) -> list[Wanted]:
        """Also the floors that the code sets, where the line's own release is below them."""
        have = base.first.versions
        return [
            *self.wanted,
            *(w for w in self.floors() if not w.allows(have.get(w.name or "", "0"))),
        ]

    def undeclared(self, resolved: Iterable[str] = ()) -> list[str]:
        """The modules that it imports, and that no requirement seems to supply."""
        names = {*(each.name or "" for each in self.wanted), *resolved}
        return [
            module
            for module in self.code.imports
            if module not in known.IN_A_LINE and not any(known.supplies(x, module) for x in names)
        ]

    def supply(self, module: str) -> int | None:
        """Require a module's package, the project's optional one first. Returns its position."""
        usual = known.package_of(module)
        roles = {each.role for each in self.wanted if each.name == usual}
        if module in self.supplied or ("required" in roles and usual != "setuptools"):
            return None
        optional = [
            (each.name != usual, number)
            for number, each in enumerate(self.wanted)
            if each.name and each.role == "optional" and not (each.left_out or each.is_lines_own)
            if known.supplies(each.name, module)
        ]
        if optional and (module not in known.PACKAGES or "optional" in roles):
            _, number = min(optional)
            taken = replace(self.wanted[number], role="required")
            self.wanted[number] = taken.changed("It is optional, and the check needs it.")
        elif module in known.PACKAGES:
            number = len(self.wanted)
            self.wanted.append(imported(module, self.code))
        else:
            return None
        self.supplied.append(module)
        return number

    def target(self, catalog: Catalog, line: str) -> tuple[str | None, str | None]:
        """The line's target that its requirements ask for, and a note if that is not exact."""
        asking = sorted((w for w in self.wanted if w.accelerator), key=_strength)
        if not asking:
            return None, None
        asked, have = asking[0].accelerator or "", catalog.targets(line)
        alike = [t for t in (asked, "cuda12", "cuda11") if t in have and t[:3] == asked[:3]]
        target = alike[0] if alike else "cpu"
        if asked == target or (asked == "cuda" and alike):
            return target, None
        return target, f"{asking[0].place} wants {asked}, and line {line} can give only {target}."


def _strength(each: Wanted) -> tuple[bool, ...]:
    return each.role == "optional", each.accelerator == "cuda", not each.is_lines_own


def survey(root: Path, lists: Sequence[Path], extra: Sequence[str]) -> Survey:
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder", "Give the folder of a repository.")
    paths = [*tree.walk(root)]
    found, asked = code.read(root, paths), declared.read(root, paths, lists)
    if not asked and not any(path.suffix.lower() in (".py", ".ipynb") for path in paths):
        raise UsageError(
            f"{root} has no Python file, notebook or list of dependencies",
            "Give the folder of a repository.",
        )
    if not asked:  # a notebook installs only what Colab lacks, so its imports count too
        asked = declared.from_notebooks(found.installs)
        rest = (x for x in found.imports if not any(known.supplies(w.name or "", x) for w in asked))
        asked += [imported(module, found) for module in rest if module in known.PACKAGES]
    asked += (given(text, COMMAND_LINE) for text in extra)
    locked = [] if lists else locks.read(root, paths)
    # Its jax points to a line as a pin does, unless the requirements have moved on since.
    for each in (each for each in locked if each.name in ("jax", None)):
        if all(w.allows(each.specifier[2:]) for w in asked if each.name and w.name == "jax"):
            asked.append(replace(each, role="constraint"))
        else:
            asked.append(each.without("The requirements have moved on since that lock."))
            locked = []
    versions = {each.name: each.specifier[2:] for each in locked if each.name}
    return Survey(found, [*asked, *found.bounds.caps(asked)], versions)


def imported(module: str, found: code.Code) -> Wanted:
    package = wanted.parse(known.PACKAGES[module], found.imports.get(module, "the check"))
    how = "It is imported" if module in found.imports else "The check needs it"
    return package.changed(f"{how}, and no file declares it.")


def given(text: str, where: str) -> Wanted:
    found = wanted.parse(text, where)
    if found.left_out or not found.name or found.address or "\n" in text:
        raise UsageError(
            f"cannot add {text!r}. {found.note}".strip(),
            "Give the name of a package on the index, with a version if you like: equinox<0.12.",
        )
    return found
