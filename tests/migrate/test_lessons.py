"""The edits for errors of the current line. A slow test shows that it does raise them."""

import pytest
from support.lessons import CASES, taught

from jaxlock.catalog import Catalog
from jaxlock.trial.result import Run

LINE = Catalog().lines()[0]


def offered(text, error, at=None):
    lines = text.splitlines()
    at = at or len(lines)
    frame = f'  File "/code/case.py", line {at}, in <module>\n    {lines[at - 1]}'
    return taught(
        text, Run(LINE, 1, "", f"Traceback (most recent call last):\n{frame}\n{error}\n"), LINE
    )


@pytest.mark.parametrize("name", CASES)
def test_the_first_edit_is_the_right_one(name):
    each = CASES[name]
    at = 3 if "dataclass" in each.before else None
    assert offered(each.before, each.error, at)[0] == each.after


@pytest.mark.parametrize("name", CASES)
def test_another_error_on_the_same_line_gets_no_edit(name):
    assert offered(CASES[name].before, "ZeroDivisionError: division by zero") == []


def test_each_call_that_may_be_meant_is_offered_alone_and_then_all():
    error = CASES["a method that is now a function"].error
    texts = offered("import jax.numpy as jnp\na.split(), (b\n  .split(2))\n", error, at=2)
    assert [text.partition("\n")[2] for text in texts] == [
        "jnp.split(a), (b\n  .split(2))\n",
        "a.split(), (jnp.split(b\n  , 2))\n",
        "jnp.split(a), (jnp.split(b\n  , 2))\n",
    ]


def test_a_file_with_no_import_gets_one_below_its_docstring():
    text = '"""Halves."""\r\n@decorated\r\ndef halves(x): return x.split(2)\r\n'
    (after,) = offered(text, CASES["a method that is now a function"].error)
    assert after.startswith('"""Halves."""\r\nimport jax.numpy\r\n@decorated\r\n')
