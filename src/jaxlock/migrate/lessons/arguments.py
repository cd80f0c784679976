"""Edits the arguments that JAX once accepted and now refuses."""

import ast
import functools
import re
from collections.abc import Iterator

from jaxlock.api import guards
from jaxlock.migrate.lessons.spot import Editor, Lesson, Spot
from jaxlock.rewrite import statics

_SEQUENCE, _ARRAY = r"'(?:list|tuple|range)'", r"'[\w.]*(?:ArrayImpl|Array|Tracer)'"


def _as_array(editor: Editor, node: ast.expr) -> None:
    editor.wrap(node, f"{editor.spell('jax.numpy.asarray', node)}(", ")")


def sequence_for_an_array(spot: Spot) -> Iterator[Lesson]:
    found = spot.says(
        rf"(\w+) requires ndarray or scalar arguments, got (?:<class )?(?:{_SEQUENCE}|list|tuple)"
        r"\W* at position (\d+)"
    )
    if not found:
        return
    calls, position = spot.here(ast.Call), int(found[2])
    named = [each for each in calls if guards.last_name(each.func) == found[1]]
    # A function may report the name of another that it calls, and so another position.
    nodes = [x for call in named for x in call.args[position:][:1]] or [
        x for call in calls for x in (*call.args, *(each.value for each in call.keywords))
    ]
    nodes = [x for x in nodes if not isinstance(x, ast.Constant | ast.Starred | ast.Lambda)]
    nodes.sort(key=lambda node: not isinstance(node, ast.List | ast.ListComp))
    what = f"{found[1]} no longer takes a list or a tuple, so that becomes an array."
    yield from spot.one_by_one(what, nodes[:4], _as_array)


def sequence_as_an_operand(spot: Spot) -> Iterator[Lesson]:
    found = spot.says(
        rf"unsupported operand.*: (?:({_SEQUENCE}) and {_ARRAY}|{_ARRAY} and {_SEQUENCE})"
    )
    if found:
        nodes = [x.left if found[1] else x.right for x in spot.here(ast.BinOp)]
        nodes += (x.value for x in spot.here(ast.AugAssign) if not found[1])
        nodes.sort(key=lambda node: not isinstance(node, ast.List | ast.ListComp | ast.Tuple))
        what = "An array's operators no longer take a list or a tuple, so that becomes an array."
        yield from spot.one_by_one(what, nodes[:4], _as_array)


def _as_floats(editor: Editor, node: ast.expr) -> None:
    if isinstance(node, ast.Constant):
        editor.put(node, editor.spell("jax.numpy.nan", node))
    else:
        editor.wrap(node, f"{editor.spell('numpy.array', node)}(", ", dtype=float)")


def none_in_an_array(spot: Spot) -> Iterator[Lesson]:
    if spot.says(r"None is not a valid value for jnp\.array"):
        calls = (x for x in spot.here(ast.Call) if guards.last_name(x.func) in ("array", "asarray"))
        given = [each for call in calls for each in call.args[:1]]
        constants = (x for each in given for x in ast.walk(each) if isinstance(x, ast.Constant))
        nones: list[ast.expr] = [each for each in constants if each.value is None]
        what = "An array no longer reads None as NaN, so that is written out."
        yield Lesson(what, spot.edited(nones or given, _as_floats))


def _keeping_none(editor: Editor, call: ast.Call) -> None:
    """Make `tree_map` pass over each None of its first tree, as it once did by itself."""
    opening, closing = "()" if isinstance(call.args[0], ast.Lambda | ast.IfExp) else ("", "")
    before = f"lambda leaf, *rest: None if leaf is None else {opening}"
    editor.wrap(call.args[0], before, f"{closing}(leaf, *rest)")
    end = editor.end(call) - 1
    last = editor.text[:end].rstrip()
    editor.replace(
        len(last), len(last), f"{'' if last[-1] == ',' else ','} is_leaf=lambda x: x is None"
    )


def none_as_a_prefix(spot: Spot) -> Iterator[Lesson]:
    is_none = re.search(r"prefix pytree .* of type\s+<class 'NoneType'>", spot.failure.details)
    if is_none or spot.says("Expected None, got"):
        calls = (x for x in spot.here(ast.Call) if guards.last_name(x.func) in ("tree_map", "map"))
        nodes = [x for x in calls if x.args[1:] and not x.keywords]
        what = "None is no longer a prefix of any tree, so tree_map is told to pass over it."
        yield from spot.one_by_one(what, nodes, _keeping_none)


def _written_out(spot: Spot, node: ast.expr) -> ast.expr:
    """Return the only value that the file assigns to a variable, or else the node itself."""
    name = [getattr(node, "id", None)]
    values = [
        x.value for x in spot.everywhere(ast.Assign) if [*map(ast.unparse, x.targets)] == name
    ]
    return values[0] if len(values) == 1 else node


def stale_static_arguments(spot: Spot) -> Iterator[Lesson]:
    names = spot.says(r"invalid argnames \{(.*)\} in (\w+)")
    numbers = spot.says(r"has (\w+_argnums)=.*only accepts (\d+) positional")
    if not (option := names[2] if names else numbers and numbers[1]):
        return
    # Before Python 3.11, the traceback gives the line of a `def` in place of its decorator's.
    decorators = [x for each in spot.here(ast.FunctionDef) for x in each.decorator_list]
    calls = [*spot.here(ast.Call), *(x for x in decorators if isinstance(x, ast.Call))]
    for call, keyword in ((x, y) for x in calls for y in x.keywords if y.arg == option):
        items = statics.entries(listed := _written_out(spot, keyword.value))
        if names:
            stale = [x for x in items if x in re.findall(r"'(\w+)'", names[1])]
        else:
            count = int(numbers[2]) if numbers else 0
            stale = [x for x in items if isinstance(x, int) and not -count <= x < count]
        if stale:
            edit = functools.partial(statics.drop, found={keyword: (listed, stale)})
            what = f"{option} loses {', '.join(map(str, stale))}, which the function does not take."
            yield Lesson(what, spot.edited([call], edit))


TEACHERS = (
    sequence_for_an_array,
    sequence_as_an_operand,
    none_in_an_array,
    none_as_a_prefix,
    stale_static_arguments,
)
