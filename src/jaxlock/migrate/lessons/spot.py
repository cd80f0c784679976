"""The line at which a run failed, and the means to edit its file."""

import ast
import functools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from jaxlock.api import syntax
from jaxlock.api.bindings import Import
from jaxlock.api.edits import applied
from jaxlock.rewrite.imports import Imports, Place
from jaxlock.rewrite.line_index import LineIndex
from jaxlock.rewrite.source import Source
from jaxlock.trial.result import Failure

Node = TypeVar("Node", bound=ast.AST)


class Lesson(NamedTuple):
    what: str
    """What was done, as a sentence."""
    text: str
    """All of the file afterwards."""


@dataclass(frozen=True)
class Spot:
    text: str
    line: int
    failure: Failure
    index: LineIndex
    stars: Collection[str] = ()
    """The modules from which any of the user's files imports `*`."""

    @functools.cached_property
    def source(self) -> Source:
        return Source(self.text)

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.failure.raised)

    def everywhere(self, kind: type[Node]) -> list[Node]:
        """Return the file's nodes of a kind, each before those that it contains."""
        return [node for node in ast.walk(self.source.tree) if isinstance(node, kind)]

    def here(self, kind: type[Node]) -> list[Node]:
        """Return those of them that the failing line is part of."""
        every: list[Any] = self.everywhere(kind)
        return [node for node in every if node.lineno <= self.line <= node.end_lineno]

    def edited(self, nodes: Sequence[Node], edit: Callable[["Editor", Node], None]) -> str:
        editor = Editor(self.text, self.index)
        for node in nodes:
            edit(editor, node)
        return editor.finish()

    def one_by_one(
        self, what: str, nodes: Sequence[Node], edit: Callable[["Editor", Node], None]
    ) -> Iterator[Lesson]:
        """Yield the edit of each node alone, and then of all, since any of them may be meant."""
        for chosen in (*([each] for each in nodes), nodes):
            yield Lesson(what, self.edited(chosen, edit))


class Editor(Source):
    def __init__(self, text: str, index: LineIndex) -> None:
        super().__init__(text)
        self._top = [each for each in self.tree.body if isinstance(each, Import)]
        self._imports = Imports(self, index, self._top, {})
        self._unimported: set[str] = set()

    def spell(self, dotted: str, at: Any) -> str:
        """Return how to write a name at a node, and import it if that is needed."""
        above = [each for each in self._top if each.lineno < at.lineno]
        if not above:
            self._unimported.add(dotted.rpartition(".")[0])
            return dotted
        return self._imports.spell(dotted, Place(at.lineno, (above[-1],)))

    def put(self, node: Any, text: str) -> None:
        self.replace(self.start(node), self.end(node), text)

    def wrap(self, node: Any, before: str, after: str) -> None:
        self.replace(self.start(node), self.start(node), before)
        self.replace(self.end(node), self.end(node), after)

    def dot(self, node: ast.Attribute) -> int:
        """Return the offset of the dot before an attribute's name."""
        return self.text.rindex(".", 0, self.end(node))

    def finish(self) -> str:
        self._imports.finish()
        start = first_line_of_code(self)
        for module in sorted(self._unimported):
            self.replace(start, start, f"import {module}{self.newline}")
        syntax.parse(text := applied(self.text, self.edits()))
        return text


def first_line_of_code(source: Source) -> int:
    """Return the offset before which only a docstring, comments and future imports stand."""
    body = source.tree.body[ast.get_docstring(source.tree) is not None :]
    first = next(x for x in body if getattr(x, "module", None) != "__future__")
    return source.line_start(min(x.lineno for x in (first, *getattr(first, "decorator_list", ()))))
