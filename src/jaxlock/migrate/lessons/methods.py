"""Replaces the methods and attributes that arrays and Flax's variables no longer have."""

import ast
import functools
from collections.abc import Iterator

from jaxlock.api import guards
from jaxlock.migrate.lessons.spot import Editor, Lesson, Spot

_OF_AN_ARRAY = (
    r"'[\w.]*(?:Array\w*|Tracer)' object has no attribute|(?:Array|Tracer) has no attribute"
)
#: What takes the place of an attribute, or of a call with no arguments. {} is the object.
_EXPRESSIONS = {
    "device()": "next(iter({}.devices()))",
    "device_buffer": "{}.addressable_data(0)",
    "device_buffers": "[shard.data for shard in {}.addressable_shards]",
    "block_host_until_ready()": "{}.block_until_ready()",
    "tostring()": "{}.tobytes()",
}
#: The functions that take the place of a method, where they do not have its name.
_FUNCTIONS = {"to_py": "numpy.asarray", "unsafe_raw_array": "jax.random.key_data"}
#: By method of a FrozenDict, what a plain dict says when it is called. Flax has a function each.
_OF_A_DICT = {
    "unfreeze": r"'dict' object has no attribute 'unfreeze'",
    "pretty_repr": r"'dict' object has no attribute 'pretty_repr'",
    "copy": r"copy\(\) takes no (keyword )?arguments",
    "pop": r"(too many|not enough) values to unpack",
}


def _calls(calls: list[ast.Call], method: str) -> list[ast.Call]:
    return [x for x in calls if isinstance(x.func, ast.Attribute) and x.func.attr == method]


def _as_function(function: str, editor: Editor, call: ast.Call) -> None:
    """Turn `x.method(a)` into `function(x, a)`."""
    assert isinstance(call.func, ast.Attribute)
    start, opening = editor.start(call), editor.text.index("(", editor.end(call.func)) + 1
    editor.replace(start, start, f"{editor.spell(function, call)}(")
    between = ", " if call.args or call.keywords else ""
    is_last_on_its_line = editor.text[opening] in "\r\n"
    editor.replace(
        editor.dot(call.func), opening, between.strip() if is_last_on_its_line else between
    )
    if [*map(type, call.args)] == [ast.GeneratorExp]:  # it shared the call's brackets
        editor.replace(opening, opening, "(")
        editor.replace(editor.end(call), editor.end(call), ")")


def _as_expression(template: str, editor: Editor, node: ast.expr) -> None:
    attribute = node.func if isinstance(node, ast.Call) else node
    assert isinstance(attribute, ast.Attribute)
    before, _, after = template.partition("{}")
    editor.replace(editor.start(node), editor.start(node), before)
    editor.replace(editor.dot(attribute), editor.end(node), after)


def removed_attribute(spot: Spot) -> Iterator[Lesson]:
    for old, template in _EXPRESSIONS.items():
        name = old.removesuffix("()")
        said = r"Device' object is not callable" if name == "device" else rf"\b{name}\b"
        if not spot.says(said):
            continue
        nodes: list[ast.expr] = [x for x in spot.here(ast.Attribute) if x.attr == name]
        if name != old:
            nodes = [x for x in _calls(spot.here(ast.Call), name) if not (x.args or x.keywords)]
        what = f"An array's `{old}` becomes `{template.format('x')}`."
        yield from spot.one_by_one(what, nodes, functools.partial(_as_expression, template))


def method_of_an_array(spot: Spot) -> Iterator[Lesson]:
    """Call the function of the same name, as for `split`, `tile` and NumPy's `ptp`."""
    of_numpy = spot.says(r"removed from the ndarray class|'numpy\.ndarray' object has no attribute")
    found = spot.says(r"has no attribute '?(\w+)|`(\w+)` was removed")
    if not found or not (of_numpy or spot.says(_OF_AN_ARRAY)):
        return
    name = found[1] or found[2]
    alike = (f"{module}.{name}" for module in (["numpy"] if of_numpy else ["jax.numpy", "jax.lax"]))
    there = (x for x in alike if spot.index.name(x).has and not spot.index.lacks(x))
    if function := _FUNCTIONS.get(name) or next(there, None):
        what = f"An array's method `{name}` becomes {function}."
        calls = _calls(spot.here(ast.Call), name)
        yield from spot.one_by_one(what, calls, functools.partial(_as_function, function))


def method_of_a_frozen_dict(spot: Spot) -> Iterator[Lesson]:
    for name in (name for name, said in _OF_A_DICT.items() if spot.says(said)):
        function = f"flax.core.{name}"
        what = f"Flax now returns plain dicts, so their method `{name}` becomes {function}."
        edit, calls = functools.partial(_as_function, function), _calls(spot.here(ast.Call), name)
        if calls and name == "unfreeze":  # only a FrozenDict had it, and the function takes both
            yield Lesson(what, spot.edited(_calls(spot.everywhere(ast.Call), name), edit))
        yield from spot.one_by_one(what, calls, edit)


def _as_split_test(editor: Editor, call: ast.Call) -> None:
    sharding = editor.text_of(call.args[0])
    named = editor.spell("jax.sharding.NamedSharding", call)
    editor.put(call, f"(isinstance({sharding}, {named}) and any({sharding}.spec[:1]))")


def asking_for_pmaps_sharding(spot: Spot) -> Iterator[Lesson]:
    """No rule does this, since the new test is also true of an array that `jit` has split so."""
    if spot.says(r"\bPmapSharding\b"):
        tests = (x for x in spot.everywhere(ast.Call) if guards.last_name(x.func) == "isinstance")
        calls = [x for x in tests if [*map(guards.last_name, x.args[1:])] == ["PmapSharding"]]
        what = (
            "A test for PmapSharding becomes one for an array that is split along its first axis."
        )
        yield Lesson(what, spot.edited(calls, _as_split_test))


TEACHERS = removed_attribute, method_of_an_array, method_of_a_frozen_dict, asking_for_pmaps_sharding
