"""Repairs the uses as a class of a library's name that has become an alias of a generic type."""

import ast
import functools
from collections.abc import Iterator

from jaxlock.api import callables
from jaxlock.rewrite.editing import Editing, Outcome
from jaxlock.rewrite.line_index import LineIndex, Outdated
from jaxlock.rewrite.source import CannotEdit

_UNION, _GENERIC, _TUPLE = "typing.Union", "typing.Any", "typing.NamedTuple"


def edits(editing: Editing) -> Iterator[Outcome]:
    finder, index = editing.finder, editing.index
    for name, nodes in finder.mentions.items():
        if not (change := _change(index, name)):
            continue
        old, new, symbol = change
        tests = (
            x for x in finder.owners if getattr(x.func, "id", "") in ("isinstance", "issubclass")
        )
        tested = {x for call in tests for y in call.args[1:] for x in getattr(y, "elts", [y])}
        for node in nodes:
            is_base = node in finder.bases
            if is_base or id(node) in finder.calls or (node in tested and new != _UNION):
                written = _written(editing, node, name, old, is_base)
                yield Outcome(node, symbol, written)


def _written(
    editing: Editing, node: ast.expr, name: str, old: str, is_base: bool
) -> str | CannotEdit:
    old = editing.index.renamed(old)
    if old == "class" or editing.index.lacks(old) or (old == _TUPLE and not is_base):
        return CannotEdit(
            "It is an alias for annotations now, and no longer a class. Name the class that you "
            "mean, such as typing.NamedTuple for a base, or tuple in a test."
        )
    editing.put(node, editing.imports.spell(old, editing.place(node, name)))
    return old


@functools.cache
def _change(index: LineIndex, name: str) -> tuple[str, str, Outdated] | None:
    """Return the class that a name stood for last and its kind now, if that is no class."""
    if not (here := index.library_release(name)) or not callables.history(name).kinds:
        return None
    if (new := _generic(index, callables.history(name).kind(here))) is None:
        return None
    library = callables.load(callables.BY_MODULE[name.partition(".")[0]])
    earlier = library.up_to(library.last_version(here))
    for kind, where in reversed(callables.history(name).kinds):
        if where & earlier and not _generic(index, kind):
            return kind, new, Outdated(name, last=library.last_version(where & earlier))
    return None


def _generic(index: LineIndex, kind: str | None) -> str | None:
    """Return `typing.Union` or `typing.Any` for what stands for no class, or else None."""
    if kind and (here := index.library_release(kind)):
        return _generic(index, callables.history(kind).kind(here))
    if kind and kind.startswith("jax.typing."):
        return _UNION
    return kind if kind in (_UNION, _GENERIC) else None
