"""Finds the changes of behaviour that concern the code, and keeps the results that it can."""

import contextlib
import functools
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from jaxlock import api
from jaxlock._util.console import assignments
from jaxlock._util.versions import release_of
from jaxlock.api.edits import Edit
from jaxlock.errors import UsageError
from jaxlock.measured.changes import Behaviour
from jaxlock.migrate.code import Code
from jaxlock.migrate.documents import Document
from jaxlock.migrate.draws import Draws
from jaxlock.migrate.flags import LAUNCHERS
from jaxlock.migrate.report import Changed, MigrationReport, Setting, Skipped
from jaxlock.project.read import side_code, tree
from jaxlock.project.store import FOLDER
from jaxlock.rewrite import line_index
from jaxlock.rewrite.behaviours import BEHAVIOURS
from jaxlock.rewrite.editing import Origin
from jaxlock.rewrite.settings import MARK, Settings

Concerned = dict[Document, int]
"""The files that a change concerns, each with the offset of the first sign of that."""


class Keeping:
    """Fills in a report's `behaviour`, `variables` and `settings`, and edits the code for those."""

    def __init__(
        self,
        code: Code,
        report: MigrationReport,
        keep: bool | None,
        recorded: Mapping[str, str],
        relocks: bool,
    ) -> None:
        """`recorded` are the project's variables. If it is not relocked, they stay as they are."""
        self.code, self.report, self.keep = code, report, keep
        self.recorded, self.relocks = recorded, relocks
        self.draws = Draws(code, is_pinned=bool(report.origin), is_project=relocks)
        sources = {document: result.source for document, result in code.results}
        self.settings = functools.cache(lambda each: Settings(sources[each], each.cells()))
        self.lost: list[Skipped] = []
        """The results that may change, with no option or edit to keep them."""

    def apply(
        self, old: Mapping[str, str], new: Mapping[str, str], tried: Mapping[str, str] | None
    ) -> None:
        """`old` and `new` are the versions on either side.

        `tried` are those on which the check passed, if nothing says on which the code really ran.
        """
        report, to = self.report, self.code.to.line
        self._undo(old, new, tried)
        dropped = [
            x for x in BEHAVIOURS if x.option and (self.keep is False or not x.option_on(to))
        ]
        still = (x for x in BEHAVIOURS if x.variable[0] in self.recorded and x.option_on(to))
        report.variables = dict(x.variable for x in still if x not in dropped or not self.relocks)
        lines: dict[Document, list[Behaviour]] = {}
        used = {each for _, own in self.code.results for each in own.affected}
        for each in (x for x in BEHAVIOURS if x in used or not x.row):
            was_kept = each.variable[0] in self.recorded or bool(self._with_our_line(each))
            if not (each.lies_between(old, new) or (was_kept and each in dropped)):
                continue
            if not (concerned := self._concerned(each)):
                continue
            is_certain = was_kept or self._is_certain(each, new, tried)
            is_kept = self._decide(each, concerned, is_certain)
            if is_kept and self.relocks:
                report.variables.update([each.variable])
            elif is_kept and each.variable[0] not in report.variables:
                for document in concerned:
                    lines.setdefault(document, []).append(each)
        for document, own in lines.items():
            self._add(document, own)
        self._remove(dropped)
        if report.behaviour and not report.origin:
            report.notes.append(
                "Nothing says which JAX the code ran on, so this lists the changes since "
                f"{old['jax']}, the oldest that it can run on. Name its line with --from."
            )
        if self.keep is False and report.variables:
            kept = assignments(report.variables)
            report.notes.append(f"{FOLDER} lies outside the given paths, so it keeps {kept}.")

    def _is_certain(
        self, each: Behaviour, new: Mapping[str, str], tried: Mapping[str, str] | None
    ) -> bool:
        """Whether the code surely ran before a change that lies between the two sides."""
        if tried:
            return each.lies_between(tried, new)
        return bool(self.report.origin) or self._is_older_than(each)

    def _undo(
        self, old: Mapping[str, str], new: Mapping[str, str], tried: Mapping[str, str] | None
    ) -> None:
        """Give the code its origin, with the changes that edits are to undo."""
        possible = (x for x in BEHAVIOURS if x.undo and x.lies_between(old, new))
        undone = (x for x in possible if self.keep is not False and self._is_certain(x, new, tried))
        is_certain = bool(self.report.origin) and not tried
        self.code.with_origin(Origin(old, is_certain, frozenset(undone)))

    def _count(self, each: Behaviour, is_certain: bool) -> None:
        """Count a change of values among what is lost, unless edits undo it at every use."""
        altered = ((x, own.altered[each]) for x, own in self.code.results if each in own.altered)
        for document, offset in itertools.islice(altered, 1):
            (place,) = document.places([offset])
            where = f"line {place.line}" + (f" of cell {place.cell}" if place.cell else "")
            undoes = ", so that an edit can undo this" if each.undo else ""
            unknown = f"If the code ran on an earlier release, name its line with --from{undoes}."
            why = (
                f"Results may change at {where}. {each.summary} since {each.package} {each.since}. "
                f"{each.advice if is_certain else unknown} --check shows whether your numbers "
                "hold, and --no-keep-numbers accepts the change"
            )
            self.lost.append(Skipped(document.name, why))

    def _decide(self, each: Behaviour, concerned: Concerned, is_certain: bool) -> bool:
        """Report a change, and return whether its option is to be set."""
        document, offset = next(iter(concerned.items()))
        (place,), restore = document.places([offset]), each.option_on(self.code.to.line)
        by_default = self.keep is None and each.effect != "types"
        is_kept = bool(restore and (self.keep or (by_default and is_certain)))
        advice = each.way_back(self.code.to.line)
        what = f"{each.summary} since {each.package} {each.since}"
        changes_draws = each.effect == "random" and not each.only_for
        if is_kept and not self.relocks and each.option_is_variable:
            is_kept = each.variable[0] in self.report.variables
            why = (
                f"{what}. No line of code can keep the seeded results, so set "
                f"{assignments(dict([each.variable]))} wherever the code runs. "
                "--no-keep-numbers accepts the change"
            )
            self.report.unresolved += [] if is_kept else [Skipped(document.name, why)]
        elif is_kept and not self.relocks and (setter := self._setting_otherwise(each)):
            is_kept = False
            why = (
                f"It gives {each.variable[0]} another value, which a setting in the code would "
                "override, so none was added. To keep the old results in other runs, set "
                f"{assignments(dict([each.variable]))} yourself"
            )
            self.report.unresolved.append(Skipped(setter, why))
        elif restore and by_default and not is_certain:
            why = (
                f"{what}, and nothing says whether the code ran on an earlier release. Name its "
                "line with --from, so that its seeded results can be kept"
            )
            self.report.unresolved.append(Skipped(document.name, why))
        elif changes_draws and not restore and is_certain and self.keep is not False:
            last = self._last_line_that_keeps(each)
            stay = f"Line {last} is the newest that keeps them. " if last else ""
            why = (
                f"Seeded results may change, and no option keeps them on line {self.report.to}. "
                f"{what}. {stay}--no-keep-numbers accepts the change"
            )
            self.lost.append(Skipped(document.name, why))
        elif each.alters_results and not (changes_draws or restore) and self.keep is not False:
            self._count(each, is_certain)
        is_undone = bool(each.undo) and all(each not in x.altered for _, x in self.code.results)
        self.report.behaviour.append(
            Changed(
                *place,
                each.summary,
                each.package,
                each.since,
                restore,
                "The edits undo this at every use." if is_undone else advice,
                is_kept or is_undone,
                each.only_for or None,
                each.concerns[0] if each.row else None,
            )
        )
        return is_kept

    def _setting_otherwise(self, each: Behaviour) -> str | None:
        """Return a job script or the like that gives the option's variable another value."""
        name, value = each.variable
        same = "false|0" if value == "False" else "true|1"
        other = re.compile(rf"""(?m)^[^#\n]*\b{name}["']?[=: ]+(?![=: "']*(?i:{same})\b)""")
        if name in os.environ and other.match(f"{name}={os.environ[name]}"):
            return "this shell"
        for path in (x for x in self.code.scope.files if LAUNCHERS.fullmatch(x.name)):
            with contextlib.suppress(UsageError):
                if other.search(tree.text(path)):
                    return self.code.scope.name(path)
        return None

    def _last_line_that_keeps(self, each: Behaviour) -> str | None:
        """Return the newest earlier line that lacks the change, or has an option to undo it."""
        for line in self.code.lines[1:]:
            release = line_index.load(line).versions.get(each.package, "0")
            if release_of(release) < release_of(each.since) or each.option_on(line):
                return line
        return None

    def _is_older_than(self, each: Behaviour) -> bool:
        """Whether the code uses a name of JAX that was deprecated or gone before the change."""
        jax = api.load()
        failing = (x.symbol for _, own in self.code.results for x in (*own.done, *own.remaining))
        of_jax = (x for x in failing if line_index.package_of(x.name) == each.package == "jax")
        then = jax.bit(each.since)
        return any((x.lacks | x.warns) & then and x.has & jax.up_to(each.since) for x in of_jax)

    def _concerned(self, each: Behaviour) -> Concerned:
        """Return the files that it concerns, less those for which the code sets the option."""
        found = {x: own.affected[each] for x, own in self.code.results if each in own.affected}
        if each.changes_every_draw:
            found |= {x: at for x, at in self.draws.through_libraries().items() if x not in found}
        if not (found and each.option_on(self.code.to.line)):
            return found
        values = {x: self._values(x, each) for x, _ in self.code.results}
        ours = self._with_our_line(each) if self.keep is False else []
        settled = {x for x, own in values.items() if own and x not in ours}
        # A line of ours would undo the user's choice in any program that has both.
        opposed = {x for x, own in values.items() if own - {each.variable[1]}}
        settled |= self._sharing_a_program(opposed) if opposed and not self.relocks else set()
        return {x: at for x, at in found.items() if x not in settled}

    def _values(self, document: Document, each: Behaviour) -> set[str]:
        name = each.variable[0]
        by_magic = any(command.startswith(f"env {name}") for _, command in document.scripts)
        is_named = name in document.program or name.lower() in document.program
        return (
            {"unknown"} if by_magic else self.settings(document).values(each) if is_named else set()
        )

    def _sharing_a_program(self, documents: set[Document]) -> set[Document]:
        """Return these, the files that import them, and all that any of those import."""
        every = [document for document, _ in self.code.results]
        by_module: dict[str, list[Document]] = {}
        for document in every:
            module = PurePosixPath(document.name.removesuffix("/__init__.py")).stem
            by_module.setdefault(module, []).append(document)
        imports = {
            x: {
                y
                for name in side_code.imported(x.program, x.name)
                for y in by_module.get(name.rpartition(".")[2], ())
            }
            for x in every
        }
        found = {*documents}
        while importers := {x for x in every if imports[x] & found} - found:
            found |= importers
        while imported := {y for x in found for y in imports[x]} - found:
            found |= imported
        return found

    def _has_our_line(self, document: Document, each: Behaviour) -> bool:
        is_marked = each.option and MARK in document.program
        return bool(is_marked and self.settings(document).written(each))

    def _with_our_line(self, each: Behaviour) -> list[Document]:
        return [document for document, _ in self.code.results if self._has_our_line(document, each)]

    def _remove(self, behaviours: Sequence[Behaviour]) -> None:
        for document, result in self.code.results:
            own = [each for each in behaviours if self._has_our_line(document, each)]
            if own and self._can_edit(document, own):
                edits = self.settings(document).removal(
                    own, "".join(x.text for x in document.edits)
                )
                self.code.take_back(document, result, edits)
                self._edit(document, edits, own, is_added=False)

    def _add(self, document: Document, behaviours: Sequence[Behaviour]) -> None:
        if not self._can_edit(document, behaviours):
            return
        if edits := self.settings(document).addition(behaviours, self.draws.modules(document)):
            self._edit(document, edits, behaviours, is_added=True)
        else:
            self._by_hand(document, behaviours, "The file has no import to put the setting after.")

    def _can_edit(self, document: Document, behaviours: Sequence[Behaviour]) -> bool:
        if document.obstacle:
            self._by_hand(document, behaviours, document.obstacle)
        return not document.obstacle

    def _by_hand(self, document: Document, behaviours: Sequence[Behaviour], why: str) -> None:
        options = ", ".join(str(each.option) for each in behaviours)
        todo = (
            f"The setting {options} has to be edited by hand in this file. {why.removesuffix('.')}"
        )
        self.report.unresolved.append(Skipped(document.name, todo))

    def _edit(
        self, document: Document, edits: list[Edit], behaviours: Sequence[Behaviour], is_added: bool
    ) -> None:
        document.edits += edits
        # At one place, our lines come after any new import, and before any new helper.
        document.edits.sort(key=lambda edit: "def " in edit.text)
        (place,) = document.places([max(edits[0].start - is_added, 0)])
        self.report.settings += (
            Setting(place.file, place.cell, str(each.option), is_added) for each in behaviours
        )
