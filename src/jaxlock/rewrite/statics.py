"""Drops from `static_argnames` and its like what the function does not take.

JAX ignored such entries once, and now raises a ValueError for them.
"""

import ast
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from jaxlock.api import Symbol, guards, release_sets, signature
from jaxlock.api.signature import Signature
from jaxlock.rewrite import calls
from jaxlock.rewrite.editing import Editing, Outcome
from jaxlock.rewrite.source import Source
from jaxlock.rewrite.variables import FUNCTIONS, Owner

KEYWORDS = ("static_argnames", "static_argnums", "donate_argnames", "donate_argnums")
_LAST_TO_IGNORE = "0.4.26"
_JITS = ("jax.jit", "jax.experimental.pjit.pjit", "flax.linen.jit", "flax.nnx.jit")
#: What these return shows the parameters of the function that they are given.
_KEEPING = {
    *(f"jax.{x}" for x in ("vmap", "grad", "value_and_grad", "checkpoint", "remat", "named_call")),
    *("jax.jacfwd", "jax.jacrev", "flax.linen.compact", *_JITS),
}
_DEEPEST = 5

Entry = str | int
_Stale = tuple[ast.AST, Collection[Entry | None]]
"""Where an option's entries are written out, and those of them that are to go."""


def edits(editing: Editing) -> Iterator[Outcome]:
    index, finder = editing.index, editing.finder
    if "_argn" not in editing.source.text:
        return
    ignoring = index.up_to(_LAST_TO_IGNORE)
    refusing = release_sets.without(index.every, ignoring)
    for name in _JITS if refusing & index.release_bit else ():
        for given in filter(None, map(finder.invocation, finder.mentions.get(name, ()))):
            call, owner = given.node, finder.owners[given.node]
            options = [each for each in call.keywords if each.arg in KEYWORDS]
            if not (options and (taken := _Functions(editing).jitted(given, owner))):
                continue
            found = {}
            for option in options:
                listed = editing.variables.only(option.value, owner)[0] or option.value
                if stale := [each for each in entries(listed) if _is_stale(each, taken)]:
                    found[option] = listed, stale
                    symbol = Symbol(f"jax.jit({option.arg}=)", ignoring, refusing)
                    shown = " and ".join(map(repr, stale))
                    yield Outcome(option, symbol, f"the same without {shown}")
            drop(editing.source, call, found)


def _marks(node: ast.AST) -> list[ast.expr]:
    return getattr(node, "decorator_list", [])


def _entry(node: ast.AST) -> Entry | None:
    match node:
        case ast.Constant(str() | int() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() as value)):
            return -value
    return None


def entries(listed: ast.AST) -> list[Entry | None]:
    """Return the names or numbers in an option's value, with None for each that is not plain."""
    return [*map(_entry, getattr(listed, "elts", [listed]))]


def _is_stale(entry: Entry | None, taken: Signature) -> bool:
    if isinstance(entry, str):
        return entry not in taken.keywords and (entry in taken.positional or not taken.any_keyword)
    count = len(taken.positional)
    return entry is not None and not taken.any_positional and not -count <= entry < count


def drop(source: Source, call: ast.Call, found: Mapping[ast.keyword, _Stale]) -> None:
    """Take the stale entries out of a call's options, and each option that is left empty."""
    emptied = []
    for option, (listed, stale) in found.items():
        items = getattr(listed, "elts", [listed])
        kept = [each for each in items if _entry(each) not in stale]
        if not kept:
            emptied.append(option)
        elif listed is not option.value:  # another function may need all of that variable
            text = ", ".join(map(source.text_of, kept)) + "," * (len(kept) == 1)
            source.replace(source.start(option.value), source.end(option.value), f"({text})")
        else:
            is_ended = source.text[source.end(items[-1]) : source.end(listed)].strip()[:1] == ","
            if isinstance(listed, ast.Tuple) and len(kept) == 1 and not is_ended:
                source.replace(source.end(kept[0]), source.end(kept[0]), ",")
            source.remove_items(items, [x for x in items if x not in kept], bracketed=True)
    if emptied:
        source.remove_items(call.keywords, emptied, bracketed=True)


class _Functions:
    """Finds the parameters that JAX sees of a function which is defined in the same text."""

    def __init__(self, editing: Editing) -> None:
        self.finder, self.variables = editing.finder, editing.variables
        self.text = editing.source.text

    def jitted(self, given: calls.Invocation, owner: Owner) -> Signature | None:
        if "methods" in given.keywords:  # Flax then transforms others than __call__
            return None
        if given.args:
            return self.of(given.args[0], owner)
        if given.node in self.finder.decorated:
            definition = self.finder.decorated[given.node]
            marks = _marks(definition)
            return self._defined(definition, marks[marks.index(given.node) + 1 :])
        outer = self.finder.calls.get(id(given.node))
        return self.of(outer.args[0], owner) if outer and outer.args else None

    def of(self, node: ast.AST, owner: Owner, depth: int = 0) -> Signature | None:
        if isinstance(node, ast.Lambda):
            return signature.parse(signature.spelled(node.args))
        if depth > _DEEPEST:
            return None
        if isinstance(node, ast.Call):
            is_wrapper = calls.is_partial(node) or self.finder.resolved.get(node.func) in _KEEPING
            inner = self.of(node.args[0], owner, depth + 1) if is_wrapper and node.args else None
            if not inner or not calls.is_partial(node):
                return inner
            given = calls.Invocation(node, 1, True)
            return None if given.has_star else _less(inner, given.by_position, given.keywords)
        found = self.variables.given(node, owner)
        if isinstance(node, ast.Name):  # as in `f = jax.jit(f)`
            found = [x for x in found if not (isinstance(x[0], ast.Call) and node in x[0].args)]
        value, around = found[0] if len(found) == 1 else (None, owner)
        if not value or self.variables.is_hidden(node, owner):
            return None
        if not isinstance(value, (*FUNCTIONS, ast.ClassDef)):
            return self.of(value, around, depth + 1)
        taken = self._defined(value, value.decorator_list)
        if not taken or isinstance(node, ast.Name):
            return taken
        is_static = "staticmethod" in map(guards.last_name, value.decorator_list)
        is_overridden = self.text.count(f"def {value.name}(") > 1
        return None if is_overridden else taken if is_static else _less(taken, 1, ())

    def _defined(self, definition: Any, marks: list[ast.expr]) -> Signature | None:
        if not all(map(self._keeps_parameters, marks)):
            return None
        if isinstance(definition, FUNCTIONS):
            return signature.parse(signature.spelled(definition.args))
        is_module = "flax.linen.Module" in map(self.finder.resolved.get, definition.bases)
        called = [x for x in definition.body if is_module and getattr(x, "name", "") == "__call__"]
        return self._defined(called[0], _marks(called[0])) if called else None

    def _keeps_parameters(self, mark: ast.expr) -> bool:
        if isinstance(mark, ast.Call):
            mark = mark.args[0] if calls.is_partial(mark) else mark.func
        is_builtin = getattr(mark, "id", "") in ("staticmethod", "classmethod")
        return is_builtin or self.finder.resolved.get(mark) in _KEEPING


def _less(taken: Signature, count: int, keywords: Collection[str]) -> Signature:
    """Return the parameters that are left once these arguments are bound."""
    rest = taken.positional[count:]
    end = next((position for position, name in enumerate(rest) if name in keywords), None)
    names = taken.keywords.difference(taken.positional[:count])
    any_positional = taken.any_positional and end is None
    return Signature(rest[:end], names, frozenset(), frozenset(), any_positional, taken.any_keyword)
