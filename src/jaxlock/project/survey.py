"""Everything that `init` reads of a repository."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxlock.catalog import Catalog
from jaxlock.errors import UsageError
from jaxlock.project import code, declared, known, tree, wanted
from jaxlock.project.wanted import Wanted
from jaxlock.record import name_in, normalise

COMMAND_LINE = "the command line"


@dataclass(frozen=True)
class Survey:
    code: code.Code
    wanted: list[Wanted]

    def undeclared(self) -> list[str]:
        """The modules that it imports, and that nothing which it declares seems to supply."""
        names = {each.name or "" for each in self.wanted}
        return [
            module
            for module in self.code.imports
            if module not in known.IN_A_LINE
            and normalise(name_in(known.PACKAGES.get(module, module))) not in names
            and not any(normalise(module) in name for name in names)
        ]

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
    asked = asked or declared.from_notebooks(found.installs)
    if not asked:
        asked = [imported(module, found) for module in found.imports if module in known.PACKAGES]
    return Survey(found, [*asked, *(given(text, COMMAND_LINE) for text in extra)])


def imported(module: str, found: code.Code) -> Wanted:
    package = wanted.parse(known.PACKAGES[module], found.imports.get(module, "the check"))
    return package.changed("It is imported, and no file declares it.")


def given(text: str, where: str) -> Wanted:
    found = wanted.parse(text, where)
    if found.left_out or not found.name or found.address or "\n" in text:
        raise UsageError(
            f"cannot add {text!r}. {found.note}".strip(),
            "Give the name of a package on the index, with a version if you like: equinox<0.12.",
        )
    return found
