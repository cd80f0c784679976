"""The lines in one source text that set an option of JAX or Flax: the user's, and our own."""

import ast
import bisect
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from jaxlock.api import guards
from jaxlock.api.bindings import Import, bindings
from jaxlock.api.edits import Edit
from jaxlock.measured.changes import Behaviour
from jaxlock.rewrite.source import Source

#: Ends each line that we write, so that a later run can tell it from the user's.
MARK = "# jaxlock: old results"
_READERS = ("get", "getenv")


class Cell(NamedTuple):
    """A part of the text that runs by itself. A plain file has one."""

    start: int
    is_apart: bool = False
    """Whether a cell magic may run it in another process, or write it to a file."""


class Settings:
    def __init__(self, text: str | Source, cells: Sequence[Cell] = (Cell(0),)) -> None:
        """Parse the text unless it is parsed already, or raise SyntaxError."""
        self.source, self.cells = Source(text) if isinstance(text, str) else text, cells
        self.statements = sorted(self.source.statements(), key=lambda x: (x.lineno, x.col_offset))

    def written(self, behaviour: Behaviour) -> list[ast.stmt]:
        """Return the statements that we wrote for its option."""
        calls = (x for x in self.statements if isinstance(x, ast.Expr) and self._is_marked(x))
        return [each for each in calls if _value_set_by(each.value, behaviour) is not None]

    def values(self, behaviour: Behaviour) -> set[str]:
        """Return what the text sets its option to, in any way: `True`, `False` or `unknown`."""
        every = (_value_set_by(node, behaviour) for node in ast.walk(self.source.tree))
        return {each for each in every if each is not None}

    def _is_marked(self, statement: Any) -> bool:
        end = self.source.line_start(statement.end_lineno + 1)
        return MARK in self.source.text[self.source.end(statement) : end]

    def removal(self, behaviours: Collection[Behaviour], new_text: str) -> list[Edit]:
        """Return the edits that take out our lines for these options.

        Our imports go too, unless the rest needs them, or the `new_text` that is to be written.
        """
        gone = [statement for each in behaviours for statement in self.written(each)]
        for each in (x for x in self.statements if isinstance(x, ast.Import)):
            name = each.names[0].name
            is_ours = self._is_marked(each) and self.source.indent(each) is not None
            if is_ours and f"{name}." not in new_text and not self._is_used(name, gone):
                gone.append(each)
        return [self._without(each, gone) for each in gone]

    def _is_used(self, name: str, gone: Collection[ast.stmt]) -> bool:
        passed = {node for statement in gone for node in ast.walk(statement)}
        names = (x for x in ast.walk(self.source.tree) if isinstance(x, ast.Name))
        return any(each.id == name and each not in passed for each in names)

    def _without(self, statement: Any, gone: Collection[ast.stmt]) -> Edit:
        source, block = self.source, self.source.block_of(statement)
        if source.indent(statement) is None or all(each in gone for each in block):
            return Edit(source.start(statement), source.end(statement), "pass")
        start, end = map(source.line_start, (statement.lineno, statement.end_lineno + 1))
        return Edit(start, end, "")

    def _cell(self, statement: ast.stmt) -> int:
        return bisect.bisect(self.cells, self.source.start(statement), key=lambda x: x.start) - 1

    def addition(
        self, behaviours: Sequence[Behaviour], after: Sequence[Collection[str]]
    ) -> list[Edit]:
        """Return the edits that set these options, or none if the text has no place for that.

        They go below the imports of the first set of modules of which it imports any. JAX is
        then loaded no earlier than before, which matters to code that sets its variables.
        """
        tests = (x for x in self.source.tree.body if isinstance(x, ast.If))
        for_types = {
            y for x in tests if guards.last_name(x.test) == "TYPE_CHECKING" for y in x.body
        }
        imports = [x for x in self.statements if isinstance(x, Import) and x not in for_types]
        for modules in after:
            if own := [each for each in imports if {*_brought_by(each)} & {*modules}]:
                return [edit for x in self._firsts(own) for edit in self._below(x, behaviours)]
        return []

    def _firsts(self, imports: Sequence[Import]) -> Iterator[Import]:
        """Yield the imports that may run when none of the others has."""
        covered: dict[int | None, int] = {}
        for each in imports:
            cell = self._cell(each)
            program = cell if self.cells[cell].is_apart else None
            if each.lineno > covered.get(program, 0):
                covered[program] = self.source.block_of(each)[-1].end_lineno or 0
                yield each

    def _below(self, first: Import, behaviours: Sequence[Behaviour]) -> list[Edit]:
        source, block = self.source, self.source.block_of(first)
        position = block.index(first)
        for following in block[position + 1 :]:
            if self._cell(following) != self._cell(first) or not _is_preamble(following):
                break
            position += 1
        last, indent = block[position], source.indent(block[position])
        lines: list[str] = []
        for each in behaviours:
            name, _, value = str(each.option).partition("=")
            module = each.package
            if not self._has(module, block[: position + 1]):
                if indent is None or block is not source.tree.body or not self._is_free(module):
                    module = f'__import__("{module}")'
                elif f"import {module}" not in lines:
                    lines.append(f"import {module}")
            lines.append(f'{module}.config.update("{name}", {value})')
        if indent is not None:
            return [source.lines_below(last, [f"{indent}{line}  {MARK}" for line in lines])]
        end = line_end = source.end(last)
        for following in block[position + 1 :]:
            if ";" in source.text[line_end : source.start(following)].partition("#")[0]:
                line_end = source.end(following)
            else:
                break
        inline = Edit(end, end, "".join(f"; {line}" for line in lines))
        return [inline, Edit(line_end, line_end, f"  {MARK}")]

    def _has(self, module: str, before: Sequence[ast.stmt]) -> bool:
        """Whether these statements, which run first, bind a package's own name to it."""
        cell = self._cell(before[-1])
        plain = (x for x in before if isinstance(x, ast.Import) and self._cell(x) == cell)
        names = (alias.name for each in plain for alias in each.names if not alias.asname)
        return self._is_free(module) and any(name.partition(".")[0] == module for name in names)

    def _is_free(self, module: str) -> bool:
        """Whether nothing in the text gives a package's name another meaning."""
        bound = (x for each in self.statements if isinstance(each, Import) for x in bindings(each))
        is_taken = any(x.name == module and x.path != module for x in bound)
        return not is_taken and not self.source.is_assigned(module)


def _brought_by(statement: Import) -> Iterator[str]:
    """Yield the packages that it imports, and with a dot before them the names that it takes."""
    if isinstance(statement, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in statement.names)
    else:
        yield "" if statement.level else (statement.module or "").partition(".")[0]
        yield from (f".{alias.name}" for alias in statement.names)


def _is_preamble(statement: ast.stmt) -> bool:
    """Whether it is an import or sets an environment variable, and so draws nothing."""
    is_simple = isinstance(statement, ast.Assign | ast.Expr)
    return isinstance(statement, Import) or bool(
        is_simple and re.match(r"(os\.)?environ\b", ast.unparse(statement))
    )


def _value_set_by(node: ast.AST, behaviour: Behaviour) -> str | None:
    """Return the value that a node gives the option or its variable, or None if it gives none."""
    match node:
        case ast.Call(function, [key, value]) if guards.last_name(function) not in _READERS:
            name = guards.text(key)
        case ast.Assign([ast.Subscript(_, key)], value):
            name = guards.text(key)
        case ast.Assign([ast.Attribute(_, name)], value):
            pass
        case _:
            return None
    if (name or "").upper() != behaviour.variable[0]:
        return None
    word = str(value.value).lower() if isinstance(value, ast.Constant) else ""
    return "True" if word in ("true", "1") else "False" if word in ("false", "0") else "unknown"
