"""Edits the user's requirements so that they say what a plan has decided."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxlock.api.edits import Edit
from jaxlock.errors import UsageError
from jaxlock.migrate.dependencies import accelerators, spelling, tables
from jaxlock.migrate.dependencies.inventory import Inventory
from jaxlock.migrate.dependencies.plan import Move, Plan
from jaxlock.migrate.dependencies.spelling import Rewording
from jaxlock.migrate.documents import Document
from jaxlock.migrate.report import Pin
from jaxlock.project.solve import pythons
from jaxlock.requirement import COMMAND_LINE, Requirement

#: The report's words for the missing side of a requirement that comes or goes.
_ABSENT, _REMOVED = "(none)", "(removed)"


class Pins:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory, self.code, self.line = inventory, inventory.code, inventory.line.line
        self.plan = Plan()
        self.report: list[Pin] = []
        self.reworded: dict[Requirement, Rewording] = {}
        self.unedited: list[Requirement] = []
        """Those of the reworded whose files stay as they are."""
        self.unplaced: list[str] = []
        """The new requirements that no file could take."""
        self._made: list[tuple[Document, Edit]] = []
        self._of_accelerators = accelerators.rewordings(inventory.stated, self.line, self._is_conda)

    def apply(self, plan: Plan) -> None:
        """Make the edits of this plan, in place of those of the one before."""
        self.plan, self.report, self.unedited, self.unplaced = plan, [], [], []
        wanted = ((each, self._rewording(each)) for each in self.inventory.stated)
        self.reworded = {each: how for each, how in wanted if how and _changes(each, how)}
        made = [*dict.fromkeys([*self._reword(), *self._add()])]
        for document, edit in self._made:
            if (document, edit) not in made and edit in document.edits:
                document.edits.remove(edit)
        for document, edit in made:
            if (document, edit) not in self._made:
                document.edits.append(edit)
        self._made, self.report = made, [*dict.fromkeys(self.report)]

    def _document(self, each: Requirement) -> Document | None:
        try:
            path = self.inventory.root / each.location.path
            return self.code.document(path.resolve()) if each.location.path else None
        except (UsageError, OSError):
            return None

    def _is_conda(self, each: Requirement) -> bool:
        return bool((document := self._document(each)) and spelling.is_conda(document, each))

    def _rewording(self, each: Requirement) -> Rewording | None:
        how, move = self._of_accelerators.get(each), self.plan.moves.get(each.package)
        if each.left_out or (how and (how.name or how.is_removed)):
            return how
        if each.name == "python":
            return self._of_python(each)
        how = (move and self._moved(each, move, how or Rewording())) or how
        python = (self.plan.python or "").replace(".", "")
        built = re.search(r"=([\d.]+)=\w*py(3\d+)", each.text)
        return how or (Rewording(built[1]) if built and python and built[2] != python else None)

    def _moved(self, each: Requirement, move: Move, how: Rewording) -> Rewording | None:
        if move.replacement:
            is_there = any(x.file == each.file for x in self.inventory.of(move.replacement))
            return Rewording(
                specifier=f"=={move.version}", name=move.replacement, is_removed=is_there
            )
        if move.specifier is not None:
            pinned = [x.version for x in SpecifierSet(each.specifier) if x.operator == "=="]
            is_met = pinned and "*" not in pinned[0] and pinned[0] in SpecifierSet(move.specifier)
            is_moot = is_met or not move.specifier or each.role == "optional"
            return None if is_moot else replace(how, specifier=move.specifier)
        if tables.has_old_name(each):
            return Rewording(specifier=f"=={move.version}", name=each.package)
        also = tables.working(each.package, self.line) if each.role == "optional" else []
        stays = any(map(each.allows, [move.version, *also])) and not each.address
        return None if stays else replace(how, version=move.version)

    def _of_python(self, each: Requirement) -> Rewording | None:
        """uv and Poetry lock for every Python that pyproject.toml allows, so its floor rises."""
        oldest = min(pythons.possible(self.inventory.line), key=Version)
        on_jax = (x for x in self.inventory.of("jax") if x.file == each.file)
        must_rise = each.file.endswith("pyproject.toml") and any(map(self._rewording, on_jax))
        python = self.plan.python
        if python and not pythons.suits(each, python):
            return Rewording(python, floor=oldest if must_rise else "")
        suitable = [x for x in pythons.possible(self.inventory.line) if pythons.suits(each, x)]
        return Rewording(python or suitable[0], floor=oldest) if must_rise and suitable else None

    def _reword(self) -> Iterator[tuple[Document, Edit]]:
        for each, how in self.reworded.items():
            document = self._document(each)
            edits = (
                spelling.edits(document, each, how) if document and not document.obstacle else []
            )
            is_edited = bool(edits) or (each.location.is_command_line and not how.by_hand)
            text = spelling.reworded(each, how) or _REMOVED
            self.report.append(Pin(each.file, each.line, spelling.shown(each), text, is_edited))
            self.unedited += [] if is_edited else [each]
            yield from ((document, edit) for edit in edits if document)

    def _add(self) -> Iterator[tuple[Document, Edit]]:
        for name, move in self.plan.moves.items():
            text = f"{name}{move.specifier}"
            if move.replacement:
                text = f"{move.replacement}=={move.version}"
            is_new = not any(map(self.inventory.is_declared, (name, move.replacement)))
            is_optional = move.replacement and self.inventory.of(name)
            if not move.declares or not is_new or is_optional:
                continue
            for anchor in self._anchors(may_be_conda=not move.replacement):
                document = self._document(anchor)
                if not document or document.obstacle:
                    continue
                if edit := spelling.addition(document, anchor, text):
                    self.report.append(Pin(anchor.file, anchor.line, _ABSENT, text, True))
                    yield document, edit
                    break
            else:
                self.unplaced.append(text)

    def _anchors(self, may_be_conda: bool) -> list[Requirement]:
        """Return the requirements that a new one may follow: pip's first, and from the last."""
        gone = {each for each, how in self.reworded.items() if how.is_removed}
        main = [x for x in self.inventory.main[::-1] if x.name != "python" and x not in gone]
        with_jax = {each.file for each in main if each.name == "jax"}
        usable = (each for each in main if may_be_conda or not self._is_conda(each))
        return sorted(usable, key=lambda x: (self._is_conda(x), x.file not in with_jax))

    def on_the_command_line(self, texts: tuple[str, ...]) -> tuple[str, ...]:
        """Return the requirements of `jaxlock add` as they are after the move."""
        new = {x.before: x.after for x in self.report if x.file == COMMAND_LINE and x.edited}
        return tuple(new.get(text, text) for text in texts if new.get(text) != _REMOVED)

    def versions(self) -> dict[str, str]:
        """Return the versions to which pins have moved."""
        moves = self.plan.moves.items()
        return {x.replacement or name: x.version for name, x in moves if x.version}


def _changes(each: Requirement, how: Rewording) -> bool:
    is_keyed_extra = how.extras is not None and how.extras != each.extras
    return how.by_hand or is_keyed_extra or spelling.reworded(each, how) != each.text
