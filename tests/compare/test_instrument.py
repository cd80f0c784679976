"""Instrumented code does what the plain code does, and names expressions alike on both sides."""

import textwrap
import types

import pytest

from jaxlock.compare.recorder import instrument


def run(source, original=None):
    """Return the program's globals, and each expression's identity, line, source and value."""
    seen = []

    def value(site, result):
        seen.append((site[0], site[2], site[3], result))
        return result

    def callee(site, function):
        if function in (super, locals):
            return function
        return lambda *args, **kwargs: value(site, function(*args, **kwargs))

    def operate(site, name, left, right):
        return value(site, instrument.OPERATORS[name](left, right))

    hooks = types.SimpleNamespace(value=value, callee=callee, operate=operate, is_array=bool)
    scope = {instrument.HOOKS: hooks}
    texts = [each and textwrap.dedent(each) for each in (source, original)]
    exec(compile(instrument.instrumented(texts[0], "a.py", texts[1]), "a.py", "exec"), scope)
    return scope, seen


@pytest.mark.parametrize(
    "source",
    [
        "result = [x ** 2 for x in range(4) if x % 2][-1:]",
        "class A:\n def f(self): return 1\nclass B(A):\n def f(self): return super().f() + 1\n"
        "result = B().f()",
        "def f(a):\n b = a + 1\n return sorted(locals())\nresult = f(1)",
        "a = b = [1]\na += [2]\nresult = a is b, b",
        "a = {0: 1}\na[0] += 1\ndel a[0]\nresult = a",
        "match -1:\n case -1 | 1 + 2j: result = 1",
        "width = 5\nresult = f'{max(1, 2) + 1:{width - 1}} {width=}'",
        "def f():\n x = 1 + (yield 2)\n yield x\ng = f()\nresult = next(g), g.send(3)",
        "result = (y := abs(-2)) + y, 1 < y < 3, not y, max(*[1, 2], **{})",
        "from __future__ import annotations\ndef f(x: list[int]): pass\nresult = f.__annotations__",
        "class A:\n __x = 1\n __x += 1\n y = [__x][0]\nresult = A.y",
        "def f():\n global n\n n += 1\nn = 0\nf()\nresult = n",
        "'the docstring'\nresult = __doc__, 'é' + 'ü'",
    ],
)
def test_a_program_keeps_its_meaning(source):
    plain = {}
    exec(source, plain)
    assert run(source)[0]["result"] == plain["result"]


def test_each_call_and_operator_is_seen_with_its_line_and_source():
    _, seen = run(
        """\
        x = abs(-2) * 3
        x -= 1
        y = ("é a"
             .split())
        y[0] += "!"
        """
    )
    assert [each[1:] for each in seen] == [
        (1, "abs(-2)", 2),
        (1, "abs(-2) * 3", 6),
        (2, "x -= 1", 5),
        (4, '"é a" .split()', ["é!", "a"]),
        (5, 'y[0] += "!"', "é!"),
    ]
    assert len({each[0] for each in seen}) == 5


def test_a_function_that_numba_compiles_is_left_alone():
    scope, seen = run("njit = lambda f: f\n@njit\ndef f(x): return x + 1\nf(1)")
    assert instrument.HOOKS not in scope["f"].__code__.co_names
    assert [each[2] for each in seen] == ["f(1)"]


OLD = """\
import math
def clip(x, a_min=None, a_max=None): return max(a_min, min(x, a_max))
first = abs(-3) + 1
second = {}
third = second * 2
"""


@pytest.mark.parametrize(
    ("before", "after", "paired"),
    [
        ("math.fabs(first - 9)", "abs(first - 9)", ["first - 9", "math.fabs(first - 9)"]),
        ("math.floor(first / 3)", "float(math.floor(first / 3))", ["math.floor(first / 3)"]),
        ("math.pow(first + 1, 2)", "(first + 1) ** 2", ["first + 1", "math.pow(first + 1, 2)"]),
        (
            "clip(first, a_max=first + 1, a_min=first - 1)",
            "clip(first, first - 1, first + 1)",
            ["first - 1", "first + 1"],
        ),
    ],
)
def test_an_edited_file_has_the_sites_and_lines_of_its_original(before, after, paired):
    original = OLD.format(before)
    added = "import math\nimport os\nos.getcwd()\ndef helper(x): return x + 1\nhelper(1)\n"
    edited = OLD.format(after).replace("import math\n", added)
    old, new = run(original)[1], run(edited, original)[1]
    assert all(each in old for each in new)
    assert {*paired, "second * 2", "abs(-3) + 1"} <= {each[2] for each in new}
