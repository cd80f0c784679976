"""Spells a name with the imports that a file has, and edits those imports."""

import ast
import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jaxlock.api.bindings import Binding, Import, bindings
from jaxlock.rewrite.line_index import LineIndex
from jaxlock.rewrite.source import CannotEdit, Source
from jaxlock.rewrite.templates import Template


class Place(NamedTuple):
    """Where a name is to be written."""

    line: int
    origins: tuple[Import, ...]
    """The imports that the old name came through. What is added beside them is in scope here."""
    own: tuple[str, str] | None = None
    """The variable that the old name began with, and what that stands for."""


@dataclass
class _Plan:
    removed: list[ast.alias] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    definitions: list[list[str]] = field(default_factory=list)


def _line(binding: Binding) -> int:
    return binding.statement.lineno


Shared = Mapping[Template, Sequence[str]]
"""The helpers that are in a module of their own, each with the lines that import it as `{}`."""


class Imports:
    def __init__(
        self, source: Source, index: LineIndex, statements: Sequence[Import], shared: Shared
    ) -> None:
        self.source, self.index, self.shared = source, index, shared
        self.defined: list[Template] = []
        self.by_alias = {x.alias: x for each in statements for x in bindings(each)}
        #: By variable and then by what it stands for, and by package. Each is in order.
        self._by_name: dict[str, dict[str, list[Binding]]] = {}
        self._by_package: dict[str, list[Binding]] = {}
        #: By package, the first import at the top level of each variable and module.
        self._at_top: dict[str, dict[tuple[str, str], Binding]] = {}
        top = {*source.tree.body}
        for each in sorted(self.by_alias.values(), key=_line):
            package = each.path.partition(".")[0]
            self._by_name.setdefault(each.name, {}).setdefault(each.path, []).append(each)
            self._by_package.setdefault(package, []).append(each)
            if each.statement in top:
                self._at_top.setdefault(package, {}).setdefault((each.name, each.imported), each)
        self._top_lines = sorted(_line(x) for own in self._at_top.values() for x in own.values())
        self._plans = defaultdict[Import, _Plan](_Plan)
        self._helpers: dict[tuple[Template, tuple[Import, ...]], str] = {}
        self.spell = functools.cache(self._spell)
        self._unused = functools.cache(self._find_unused)
        self.emptied: list[ast.stmt] = []

    def place(self, variable: str, path: str, line: int) -> Place:
        """Return the place of a use that begins with this variable."""
        own, package = self._by_name.get(variable, {}).get(path), path.partition(".")[0]
        alike = own or self._by_package.get(package, [])
        above = self._above(package, line)
        earlier = (x for x in above if not own or (x.name, x.path) == (variable, path))
        nearest_first = (alike[n] for n in range(bisect.bisect(alike, line, key=_line))[::-1])
        around = (x for x in nearest_first if line <= self._last_line_of_block(x.statement))
        origin = next(earlier, None) or next(around, None)
        usable = (variable, path) if own and not self.index.lacks(path) else None
        # Between two imports the answers are the same, so that they can be remembered.
        position = bisect.bisect(self._top_lines, line)
        line = self._top_lines[position - 1] if position else 0
        return Place(line, tuple(x.statement for x in ([origin] if origin else alike)), usable)

    def _above(self, package: str, line: int) -> list[Binding]:
        """Return what the top level has imported of a package by this line."""
        return [each for each in self._at_top.get(package, {}).values() if _line(each) <= line]

    def _last_line_of_block(self, statement: Import) -> int:
        return self.source.block_of(statement)[-1].end_lineno or 0

    def _spell(self, dotted: str, place: Place) -> str:
        """Return the shortest text for a name here, adding an import if it needs one."""
        parts = dotted.split(".")
        if parts[0] == "builtins" and self._is_free(parts[1], ""):
            return parts[1]
        module = self.index.module_of(dotted)
        above = self._above(parts[0], place.line)
        earlier = [each for each in above if not self.index.lacks(each.imported)]
        imported = [*(each.imported for each in earlier), *(place.own or ())[1:]]
        if module == parts[0] or any(f"{x}.".startswith(f"{module}.") for x in imported):
            known = [*filter(None, [place.own]), *((each.name, each.path) for each in earlier)]
            for name, path in sorted(known, key=lambda pair: -len(pair[1])):
                if not f"{dotted}.".startswith(f"{path}."):
                    continue
                if (name, path) == place.own or self._is_free(name, path):
                    return name + dotted.removeprefix(path)
        is_free = self._is_free(parts[0], parts[0])
        name = module if is_free else self._unused(module.replace(".", "_"))
        for statement in place.origins:
            self.add(statement, f"import {module}" if is_free else f"import {module} as {name}")
        return name + dotted.removeprefix(module)

    def _find_unused(self, word: str) -> str:
        """Return a private name like this one that the file does not have."""
        name = f"_{word.lstrip('_')}"
        while name in self.source.text and re.search(rf"(?<![\w.]){name}\b", self.source.text):
            name += "_"
        return name

    def _is_free(self, name: str, path: str) -> bool:
        """Whether a variable means this everywhere in the file, or else nothing."""
        others = self._by_name.get(name, {}).keys() - {path}
        return not others and not self.source.is_assigned(name)

    def add(self, beside: Import, text: str) -> None:
        if text not in (added := self._plans[beside].added):
            added.append(text)

    def remove(self, binding: Binding) -> None:
        self._plans[binding.statement].removed.append(binding.alias)

    def rename(self, binding: Binding, new: str) -> None:
        """Import a name from its new place, under the variable that it had."""
        module, _, last = new.rpartition(".")
        if binding.alias.name == "*":
            text = f"from {module} import *"
        elif module == "builtins" and last == binding.name:
            return self.remove(binding)
        elif not module or (type(binding.statement) is ast.Import and self._is_module(new)):
            text = f"import {new} as {binding.name}"
        else:
            text = f"from {module} import {last}"
            text += f" as {binding.name}" if binding.name != last or binding.alias.asname else ""
        self.add(binding.statement, text)
        self.remove(binding)

    def _is_module(self, name: str) -> bool:
        return bool(self.index.module(name).has & self.index.release_bit)

    def define(self, template: Template, name: str, place: Place) -> None:
        """Write a definition below the imports that a use came through."""
        if any(self.source.indent(self._last_of_run(x)) is None for x in place.origins):
            raise CannotEdit(
                "Its import shares a line with other code, so no function can follow it."
            )
        first = min(self._last_of_run(each).lineno for each in place.origins)
        spell = functools.partial(self.spell, place=place._replace(line=min(place.line, first)))
        if template in self.shared:
            what = name if name == template.name else f"{template.name} as {name}"
            unit = self.source.indent_unit
            lines = [each.format(what).replace("    ", unit) for each in self.shared[template]]
        else:
            lines = template.definition(name, spell, self.source.indent_unit)
        self.defined.append(template)
        for statement in place.origins:
            self._plans[statement].definitions.append(lines)

    def helper(self, template: Template, place: Place) -> str:
        """Return the name of a helper that stands for a removed function, defining it once."""
        if (key := (template, place.origins)) not in self._helpers:
            is_plain = template in self.shared and self._is_free(template.name, "")
            name = template.name if is_plain else self._unused(template.name)
            self.define(template, name, place)
            self._helpers[key] = name
        return self._helpers[key]

    def _last_of_run(self, statement: Import) -> ast.stmt:
        """Return the last of the imports that follow one with no other code between."""
        block = self.source.block_of(statement)
        position = bisect.bisect_left(block, statement.lineno, key=lambda each: each.lineno)
        position = block.index(statement, position)
        while position + 1 < len(block) and isinstance(block[position + 1], Import):
            position += 1
        return block[position]

    def finish(self) -> None:
        """Make the edits. The statements that are to go altogether are left in `emptied`."""
        plans = sorted(self._plans.items(), key=lambda pair: self.source.start(pair[0]))
        above: set[str] = set()
        for statement, plan in plans:
            self._keep_the_package(statement, plan)
            plan.added = [text for text in plan.added if text not in above]
            if self.source.block_of(statement) is self.source.tree.body:
                above.update(text for text in plan.added if text.startswith("import "))
            self._edit(statement, plan)
        for statement, plan in plans:
            last = self._last_of_run(statement) if plan.definitions else statement
            indent = self.source.indent(last) or ""
            for lines in sorted(plan.definitions, key=lambda each: len(each) > 1):
                is_block = lines[0].startswith(("def ", "class "))
                gap = [""] * (0 if len(lines) == 1 else 2 if is_block and not indent else 1)
                self.source.insert_lines(last, [*gap, *(x.strip() and indent + x for x in lines)])

    def _keep_the_package(self, statement: Import, plan: _Plan) -> None:
        """Add `import jax` where a removed `import jax.old` was what defined the name `jax`."""
        for each in (self.by_alias[alias] for alias in plan.removed):
            if isinstance(statement, ast.Import) and not each.alias.asname:
                earlier = (x for x in self._above(each.name, _line(each)) if x.name == each.name)
                stays = any(not self.index.fails(self.index.module(x.imported)) for x in earlier)
                if not stays and not any(x.startswith(f"import {each.name}") for x in plan.added):
                    plan.added.append(f"import {each.name}")

    def _edit(self, statement: Import, plan: _Plan) -> None:
        source, indent = self.source, self.source.indent(statement)
        start, end = source.start(statement), source.end(statement)
        separator = "; " if indent is None else source.newline + indent
        added = [x for x in plan.added if not any(y.startswith(f"{x}.") for y in plan.added)]
        if len(plan.removed) < len(statement.names):
            if plan.removed:
                source.remove_items(statement.names, plan.removed, source.text[end - 1] == ")")
            if added and indent is None:
                source.replace(end, end, separator + separator.join(added))
            elif added:
                source.insert_lines(statement, [f"{indent}{text}" for text in _merged(added)])
        elif not self._moved_whole(statement, plan):
            comments = source.comments(start, end) if indent is not None else []
            if added:
                source.replace(start, end, separator.join([*comments, *_merged(added)]))
            else:
                self.emptied.append(statement)

    def _moved_whole(self, statement: Import, plan: _Plan) -> bool:
        """If all its names have gone to one module, change only the name of that."""
        modules = {text.split()[1] for text in plan.added if text.startswith("from ")}
        names = sorted(text.partition(" import ")[2] for text in plan.added)
        same = names == sorted(map(ast.unparse, statement.names))
        written = re.compile(r"from\s+([\w.]+)").match(
            self.source.text, self.source.start(statement)
        )
        if same and written and len(modules) == 1:
            self.source.replace(*written.span(1), modules.pop())
            return True
        return False


def _merged(statements: Sequence[str]) -> list[str]:
    """Return the import statements, merged into one `from` for each module."""
    by_start: dict[str, list[str]] = {}
    for text in statements:
        start, _, names = text.partition(" import ")
        by_start.setdefault(start, []).append(names)
    return [f"{x} import {', '.join(y)}" if any(y) else x for x, y in by_start.items()]
