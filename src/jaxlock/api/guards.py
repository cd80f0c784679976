"""Works out, for every release at once, how a condition about JAX comes out."""

import ast
import functools
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jaxlock.api.index import Index
from jaxlock.record import numbers


@dataclass(frozen=True)
class Truth:
    """Where a condition can hold, and where it can fail. A guard we cannot follow has neither."""

    yes: int
    no: int


@dataclass(frozen=True)
class Version:
    """JAX's version, or its first few parts."""

    parts: int | None = None


@dataclass(frozen=True)
class Returned:
    """What a function of JAX gave. Its type is fixed, so to probe it is to test the version."""


Paths = tuple[tuple[str, int], ...]
"""The dotted names that an expression stands for, each in some releases."""
Scope = dict[str, Paths | Truth | Version | Returned]

_OPAQUE = Truth(0, 0)
_VERSION = re.compile(r"jax(lib)?(\.version|\.lib|\._src\.lib)?\.(_+version(_info)?_*|version)")
_GUARD_LIKE = re.compile(
    r"(?i)jax.*ver|ver.*jax|(^|_)(has|new|old|legacy)_.*jax|jax_?(\d|[gl][et])"
)
#: These give back whatever kind of tree or array they were given.
_GIVES_DATA = re.compile(r"jax\.(tree|numpy|lax|device_get|device_put|block_until_ready)")
_PROBES = ("hasattr", "find_spec", "signature", "getfullargspec", "dir")
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def last_name(node: ast.AST | None) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def text(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def chain(node: ast.AST) -> list[Any]:
    """Return the nodes `a.b.c`, `a.b` and `a` of a dotted name."""
    nodes = [node]
    while isinstance(nodes[-1], ast.Attribute):
        nodes.append(nodes[-1].value)
    return nodes


def paths(node: ast.AST, scope: Scope) -> Paths:
    suffix = ""
    while type(node) is ast.Attribute:
        suffix = f".{node.attr}{suffix}"
        node = node.value
    bound = scope.get(node.id) if type(node) is ast.Name else None
    return tuple((name + suffix, where) for name, where in bound) if type(bound) is tuple else ()


def is_returned(node: ast.AST, scope: Scope) -> bool:
    """Whether it is an abstract value, a program or the like from JAX, and not the user's data."""
    node = chain(node)[-1]
    if isinstance(node, ast.Call):
        return any(not _GIVES_DATA.match(name) for name, _ in paths(node.func, scope))
    return isinstance(node, ast.Name) and isinstance(scope.get(node.id), Returned)


def version(node: ast.AST, scope: Scope) -> Version | None:
    """Return JAX's version if a node computes it, as `jax.__version__.split(".")[:2]` does."""
    if isinstance(node, ast.Name) and isinstance(bound := scope.get(node.id), Version):
        return bound
    if any(_VERSION.fullmatch(name) for name, _ in paths(node, scope)):
        return Version()
    inner: list[ast.expr] = []
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
        upper = getattr(node.slice.upper, "value", None)
        if not node.slice.lower and isinstance(upper, int) and version(node.value, scope):
            return Version(upper)
    elif isinstance(node, ast.Call):
        name = last_name(node.func)
        if name in ("version", "get_distribution") and node.args:
            return Version() if text(node.args[0]) in ("jax", "jaxlib") else None
        if name == "split" and isinstance(node.func, ast.Attribute):
            inner = [node.func.value]
        elif re.search(r"(?i)parse|version|tuple|^(map|list)$", name):
            inner = node.args[-1:]
    elif isinstance(node, ast.Attribute) and node.attr in ("release", "version", "base_version"):
        inner = [node.value]
    elif isinstance(node, ast.GeneratorExp | ast.ListComp):
        inner = [node.generators[0].iter]
    return version(inner[0], scope) if inner else None


def _literal(node: ast.AST) -> tuple[int, ...] | None:
    if isinstance(node, ast.Call) and len(node.args) == 1:
        node = node.args[0]
    if isinstance(node, ast.Tuple | ast.List):
        parts = [getattr(each, "value", None) for each in node.elts]
        whole = tuple(part for part in parts if isinstance(part, int))
        return whole if len(whole) == len(parts) else None
    found = re.match(r"\d{1,9}(\.\d{1,9})+", text(node) or "")
    return (*numbers(found[0]), 0)[: max(3, len(numbers(found[0])))] if found else None


def truth(node: ast.expr, scope: Scope, index: Index) -> Truth:
    either = Truth(index.every, index.every)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        inner = truth(node.operand, scope, index)
        return Truth(inner.no, inner.yes)
    if isinstance(node, ast.BoolOp):
        going, stopped, both = index.every, 0, isinstance(node.op, ast.And)
        for each in (truth(value, scope, index) for value in node.values):
            stopped |= going & (each.no if both else each.yes)
            going &= each.yes if both else each.no
        return Truth(going, stopped) if both else Truth(stopped, going)
    if last_name(node) == "TYPE_CHECKING":
        return Truth(0, index.every)
    if isinstance(node, ast.Constant):
        return Truth(index.every, 0) if node.value else Truth(0, index.every)
    if isinstance(node, ast.Name) and isinstance(bound := scope.get(node.id), Truth):
        return bound
    if isinstance(node, ast.Call) and last_name(node.func) in ("hasattr", "getattr"):
        asked = text(node.args[1]) if len(node.args) > 1 else None
        if asked and (owners := paths(node.args[0], scope)):
            return _exists([(f"{name}.{asked}", where) for name, where in owners], index)
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        left, test, right = node.left, type(node.ops[0]), node.comparators[0]
        if test in (ast.Is, ast.IsNot) and getattr(right, "value", 0) is None:
            inner = truth(left, scope, index)
            return inner if test is ast.IsNot else Truth(inner.no, inner.yes)
        if test in _COMPARISONS and (found := _compare(left, test, right, scope, index)):
            return found
    return _OPAQUE if _concerns_jax(node, scope) else either


def _exists(names: list[tuple[str, int]], index: Index) -> Truth:
    yes = no = 0
    for name, where in names:
        symbol = index.name(name)
        yes |= symbol.unasked & where
        # What no release ever had is in none, wherever its module was seen.
        never = symbol.parent.importable if symbol.parent and not symbol.has else 0
        no |= (symbol.lacks | never) & where
    return Truth(yes, no)


def _compare(left: ast.AST, test: type, right: ast.AST, scope: Scope, index: Index) -> Truth | None:
    for ours, other, order in ((left, right, 1), (right, left, -1)):
        if (found := version(ours, scope)) and (limit := _literal(other)):
            yes = 0
            for position, release in enumerate(index.releases):
                pair = (numbers(release.version)[: found.parts], limit)
                yes |= _COMPARISONS[test](*pair[::order]) << position
            return Truth(yes, index.every & ~yes)
    return None


@functools.lru_cache(4096)
def _guard_like(name: str) -> bool:
    return "jax" in name.lower() and bool(_GUARD_LIKE.search(name))


def _concerns_jax(node: ast.expr, scope: Scope) -> bool:
    """Whether a condition that we cannot work out looks like a test of JAX's version."""
    for each in ast.walk(node):
        name = last_name(each)
        if name and (_guard_like(name) or isinstance(scope.get(name), Version | Truth)):
            return True
        if "version" in name and paths(each, scope):
            return True
        if isinstance(each, ast.Call) and last_name(each.func) in _PROBES and each.args:
            first = each.args[0]
            if paths(first, scope) or (text(first) or "").startswith("jax"):
                return True
            if is_returned(first, scope):
                return True
    return False
