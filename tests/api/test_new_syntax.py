"""Syntax that is newer than the Python which runs jaxlock.

Each sample ends in a lazy import, so that every Python before 3.15 has to lower all of it.
"""

import ast
import sys
import sysconfig
from pathlib import Path

import pytest

from jaxlock import api
from jaxlock.api import syntax
from jaxlock.api.edits import applied
from jaxlock.api.lowering import Lowering
from jaxlock.catalog import Catalog
from jaxlock.rewrite import line_index
from jaxlock.rewrite.rewriter import rewrite

NEWEST = "\nlazy import os\n"
#: With the version of Python that brought it. `@` is where a use of JAX goes.
SAMPLES = [
    (12, 'f"{d["a"]} é {@(f, x)["b"]!r:>{@(g, y)}} {{@@}}"'),
    (12, "f'{f'{f'{@}'}'}' 'plain @@' f'{@ = }'"),
    (12, 'print(f"""{\n  @  # why }\n} {"\\n".join(@)}\n{@}""")'),
    (12, 'rf"\\{@}\\N{d["a"]}" + f"\\N{DIGIT ONE}{x:%H:%M}{@ != 1}{(y := @)}{(lambda: @)}"'),
    (12, 'def f():\n    return"a" f"{d["a"]}" if"b"in x else @'),
    (12, "@deco\nasync def f[T: @, *Ts, **P](x: T = @) -> T:\n\treturn @"),
    (12, "class A[\n    T: (int, @),  # é\n](B):\n    def f[U](self): @"),
    (12, "type A = @\nif x: type B[T: @] = list[T]; type = @"),
    (13, "class A[T = @, *Ts = *tuple[int], **P = [int]]: @"),
    (11, "try: @\nexcept* OSError as e: f(@)\nexcept *(A, B): pass"),
    (11, "x[*@(a, b), 1] = y[0][*b]\nmatch x:\n    case [a, *rest]: @"),
    (11, "def f(*args: *Ts, **more): g(*@, [*a, *b])"),
    (14, 'query = t"{@(f, x)} {d["a"]}" Rt"{@}"'),
    (14, "try: pass\nexcept OSError, errors.Other: f(@)"),
    (15, "[*@(f, x) for x in y], {**@ for d in z}, f(*x for x in @)"),
    (15, "lazy from os import path; lazy = @"),
]


def spelled(sample, name):
    text = sample.replace("@@", "\0").replace("@deco", "\1").replace("@", name)
    return "import jax\n" + text.replace("\0", "jax.tree_map").replace("\1", "@deco")


@pytest.mark.parametrize(("minor", "sample"), SAMPLES)
def test_it_is_lowered_to_the_syntax_of_3_10(minor, sample):
    lowered = Lowering(source := spelled(sample, "jax.tree_map"))
    tree = ast.parse(applied(source, lowered.edits), feature_version=(3, 10))
    assert not any(isinstance(node, ast.JoinedStr) for node in ast.walk(tree))
    assert max(each.minor for each in lowered.features) == minor


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("ending", ["", NEWEST])
@pytest.mark.parametrize("sample", [sample for _, sample in SAMPLES])
def test_every_use_is_found_and_rewritten_in_place(sample, ending, newline):
    before, after = (
        (spelled(sample, name) + ending).replace("\n", newline)
        for name in ("jax.tree_map", "jax.tree_util.tree_map")
    )
    result = rewrite(before, line_index.load(Catalog().lines()[0]))
    assert (applied(before, result.edits), result.remaining) == (after, [])
    lines = {before.count("\n", 0, each.offset) + 1 for each in result.done}
    found = {use.line for use in api.scan(before.encode(), api.load()) if use.failing}
    assert found
    assert found <= lines


def test_the_values_of_aliases_and_bounds_never_run():
    source = "import jax\ntype A[T: jax.tree_map] = jax.tree_map\ndef f[T: jax.tree_map](): pass"
    assert not any(use.failing for use in api.scan(source + NEWEST, api.load()))


@pytest.mark.parametrize(
    ("broken", "line"),
    [('t"{a}"\ndef f[T](): pass\nx = = 1', 3), ('x = 1\nf"{a"', 2), ('t"{}"', 1)],
)
def test_an_error_beside_new_syntax_has_its_own_line(broken, line):
    with pytest.raises(SyntaxError) as raised:
        syntax.parse(broken)
    assert raised.value.lineno == line


def test_a_rewrite_brings_no_syntax_that_older_pythons_lack():
    source = 'import jax\nprint(f"{jax.random.threefry2x32_key(0)}")\n'
    result = rewrite(source, line_index.load(Catalog().lines()[0]))
    assert (result.edits, len(result.remaining)) == ([], 1)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it misplaces the nodes in f-strings")
@pytest.mark.parametrize("name", ["dataclasses", "typing", "traceback", "pdb"])
def test_positions_are_those_of_pythons_own_parser(name):
    def places(tree):
        kinds = ast.Attribute, ast.stmt, ast.Subscript, ast.keyword
        nodes = (node for node in ast.walk(tree) if isinstance(node, kinds))
        return {(x.lineno, x.col_offset, x.end_lineno, x.end_col_offset) for x in nodes}

    source = Path(sysconfig.get_path("stdlib"), f"{name}.py").read_text("utf-8")
    assert places(ast.parse(source)) <= places(syntax.parse(source + NEWEST))
