"""Edits what the new line's Python refuses."""

import ast
import collections.abc
from collections.abc import Iterator

from jaxlock.api import guards
from jaxlock.migrate.lessons.spot import Editor, Lesson, Spot


def _by_a_factory(editor: Editor, field: ast.AnnAssign) -> None:
    value = field.value
    if isinstance(value, ast.Call) and guards.last_name(value.func) == "field":
        for keyword in (each for each in value.keywords if each.arg == "default"):
            start = editor.start(keyword)
            editor.replace(start, editor.text.index("=", start) + 1, "default_factory=lambda: ")
    else:
        function = editor.spell("dataclasses.field", field)
        editor.wrap(value, f"{function}(default_factory=lambda: ", ")")


def unhashable_default(spot: Spot) -> Iterator[Lesson]:
    if not (found := spot.says(r"mutable default .* for field (\w+) is not allowed")):
        return
    for each in spot.everywhere(ast.ClassDef):
        first = min([each.lineno, *(node.lineno for node in each.decorator_list)])
        fields = (x for x in each.body if isinstance(x, ast.AnnAssign) and x.value)
        named = [x for x in fields if guards.last_name(x.target) == found[1]]
        if first <= spot.line <= each.lineno and named:
            what = f"A dataclass takes no array as a default, so `{found[1]}` gets a factory."
            yield Lesson(what, spot.edited(named, _by_a_factory))


def _from_abc(editor: Editor, node: ast.Attribute | ast.ImportFrom) -> None:
    if isinstance(node, ast.Attribute):
        editor.replace(editor.dot(node), editor.dot(node), ".abc")
        return
    moved = [ast.unparse(x) for x in node.names if x.name in collections.abc.__all__]
    staying = [ast.unparse(x) for x in node.names if x.name not in collections.abc.__all__]
    both = {"collections": staying, "collections.abc": moved}
    lines = (f"from {module} import {', '.join(names)}" for module, names in both.items() if names)
    indent = editor.indent(node)
    editor.put(node, ("; " if indent is None else editor.newline + indent).join(lines))


def abstract_collections(spot: Spot) -> Iterator[Lesson]:
    if spot.says(r"module 'collections' has no attribute|from 'collections'"):
        names = {*collections.abc.__all__}
        attributes = (x for x in spot.everywhere(ast.Attribute) if x.attr in names)
        imports = (x for x in spot.everywhere(ast.ImportFrom) if x.module == "collections")
        nodes: list[ast.Attribute | ast.ImportFrom] = [
            *(x for x in attributes if ast.unparse(x.value) == "collections"),
            *(x for x in imports if any(alias.name in names for alias in x.names)),
        ]
        what = "The abstract classes of collections are now only in collections.abc."
        yield Lesson(what, spot.edited(nodes, _from_abc))


TEACHERS = unhashable_default, abstract_collections
