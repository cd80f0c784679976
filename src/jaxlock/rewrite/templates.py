"""The Python source of a rule, ready to be written with a file's own names."""

import ast
import builtins
import functools
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jaxlock.api import signature
from jaxlock.api.edits import Edit, applied
from jaxlock.api.signature import Signature
from jaxlock.rewrite.source import Source

Spell = Callable[[str], str]
"""Gives the text for a full dotted name, at some place in a file."""

_MODULES = {"jax", "flax", "numpy", "scipy", *sys.stdlib_module_names}
#: These need no brackets, whatever comes before or after them.
ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.Dict)


class Slot(NamedTuple):
    """A place where a function's one expression has a parameter."""

    name: str
    start: int
    end: int
    within: str
    """`call` or `subscript` if it fills a place between such brackets, and otherwise empty."""


class Template:
    """An expression, a function or a class. A function that only returns can be written inline."""

    def __init__(self, text: str) -> None:
        self.source = Source(text)
        (self.top,) = self.source.tree.body
        self.references = [*self._references()]
        self.names = [each.text for each in self.references]
        self.expression: ast.expr | None = None
        match self.top:
            case ast.Expr(value) | ast.FunctionDef(body=[ast.Return(value)]):
                self.expression = value

    @property
    def is_value(self) -> bool:
        return isinstance(self.top, ast.Expr)

    @property
    def name(self) -> str:
        """The name of the function or class."""
        return getattr(self.top, "name", "")

    @functools.cached_property
    def signature(self) -> Signature | None:
        """The parameters of the function, or of the class's constructor."""
        if isinstance(self.top, ast.FunctionDef):
            return signature.parse(signature.spelled(self.top.args))
        methods = (x for x in getattr(self.top, "body", ()) if getattr(x, "name", "") == "__init__")
        spelled = (signature.spelled(each.args).partition(",")[2] for each in methods)
        return next(map(signature.parse, spelled), None)

    def _references(self) -> Iterator[Edit]:
        """Yield the span and full name of each module's member and each builtin that it uses."""
        nodes, inner = [*ast.walk(self.top)], set[int]()
        own = {x.arg for x in nodes if isinstance(x, ast.arg)}
        own |= {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
        for node in (x for x in nodes if isinstance(x, ast.Attribute | ast.Name)):
            text = self.source.text_of(node)
            root, is_dotted = text.partition(".")[0], text.replace(".", "").isidentifier()
            if id(node) not in inner and is_dotted and root not in own:
                if root in _MODULES and "." in text:
                    yield Edit(self.source.start(node), self.source.end(node), text)
                elif hasattr(builtins, text):
                    yield Edit(self.source.start(node), self.source.end(node), f"builtins.{text}")
            if is_dotted and isinstance(node, ast.Attribute):
                inner.add(id(node.value))

    def text(self, spell: Spell, start: int, end: int) -> str:
        inside = (x for x in sorted(self.references) if start <= x.start < end)
        edits = [Edit(x.start - start, x.end - start, spell(x.text)) for x in inside]
        return applied(self.source.text[start:end], edits)

    def definition(self, name: str, spell: Spell, indent_unit: str) -> list[str]:
        """Return the lines that define it under this name."""
        text = self.text(spell, 0, len(self.source.text))
        if self.is_value:
            return [f"{name} = {text}"]
        lines = text.replace(f" {self.name}(", f" {name}(", 1).splitlines()
        return [indent_unit * ((len(x) - len(x.lstrip())) // 4) + x.lstrip() for x in lines]

    @functools.cached_property
    def slots(self) -> list[Slot]:
        assert self.expression
        found, source = [], self.source
        for parent in ast.walk(ast.Expr(self.expression)):
            for node in ast.iter_child_nodes(parent):
                if isinstance(node, ast.Name) and node.id in (self.parameters or ()):
                    is_argument = node in getattr(parent, "args", ()) or type(parent) is ast.keyword
                    is_index = node is getattr(parent, "slice", None)
                    within = "call" if is_argument else "subscript" if is_index else ""
                    found.append(Slot(node.id, source.start(node), source.end(node), within))
        return sorted(found, key=lambda slot: slot.start)

    @functools.cached_property
    def parameters(self) -> dict[str, str | None] | None:
        """By name, the text of each parameter's default. None if there is a starred one."""
        given = self.top.args if isinstance(self.top, ast.FunctionDef) else None
        if not given or given.vararg or given.kwarg:
            return None
        defaults = [None] * (len(given.args) - len(given.defaults))
        texts = [*defaults, *map(self.source.text_of, given.defaults)]
        return {each.arg: text for each, text in zip(given.args, texts, strict=True)}


@functools.cache
def parse(text: str) -> Template:
    return Template(text)
