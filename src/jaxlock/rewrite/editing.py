"""What every kind of edit needs of the source text that is being rewritten."""

import ast
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from jaxlock.api import Symbol, guards
from jaxlock.measured.changes import Behaviour
from jaxlock.rewrite import line_index
from jaxlock.rewrite.finder import Finder
from jaxlock.rewrite.imports import Imports, Place, Shared
from jaxlock.rewrite.source import CannotEdit, Source
from jaxlock.rewrite.variables import Variables


@dataclass(frozen=True)
class Origin:
    """What the code was written for."""

    versions: Mapping[str, str]
    is_certain: bool = True
    """If False, these are the oldest versions that it may have run on."""
    undone: frozenset[Behaviour] = frozenset()
    """The changes of behaviour that edits are to undo."""

    @classmethod
    def unknown(cls) -> "Origin":
        """Return the origin of code that may have been written for any line."""
        return cls(line_index.oldest().versions, is_certain=False)


class Outcome(NamedTuple):
    node: ast.AST
    symbol: Symbol
    written: str | CannotEdit


class Editing:
    def __init__(self, source: Source, finder: Finder, origin: Origin | None, shared: Shared):
        self.source, self.finder, self.index = source, finder, finder.index
        self.origin, self.shared = origin, shared
        self.variables = Variables(source)
        self.has_readings = False
        """Whether a call means different things in different releases of its library."""
        self.has_imports = False

    @functools.cached_property
    def imports(self) -> Imports:
        self.has_imports = True
        return Imports(self.source, self.index, self.finder.import_statements, self.shared)

    def place(self, node: ast.expr, name: str) -> Place:
        """Return the place of a use, given the name that it stands for."""
        chain = guards.chain(node)
        return self.imports.place(chain[-1].id, name.rsplit(".", len(chain) - 1)[0], node.lineno)

    def put(self, node: ast.expr, text: str) -> None:
        self.source.replace(self.source.start(node), self.source.end(node), text)

    def follows(self, node: ast.AST, pattern: re.Pattern[str]) -> bool:
        """Whether the text right after a node matches."""
        return bool(pattern.match(self.source.text, self.source.end(node)))
