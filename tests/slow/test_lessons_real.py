"""Each program that only a run can repair fails on the current line, and is right afterwards."""

import contextlib
import functools
import os

import pytest
from support.lessons import CASES, SHARED, taught

from jaxlock.catalog import Catalog
from jaxlock.environment import isolation
from jaxlock.install import temporary
from jaxlock.registry import sources
from jaxlock.trial.result import Run

CURRENT = Catalog().lines()[0]


@pytest.fixture(scope="module")
def python():
    with contextlib.ExitStack() as stack:

        @functools.cache
        def of_line(line):
            record = Catalog().record(line, "cpu")
            return stack.enter_context(temporary.installed(record, {}, sources.configured())).python

        yield of_line


@pytest.mark.parametrize("name", CASES)
def test_it_prints_the_same_once_it_is_repaired(python, tmp_path, name):
    def run(line, text):
        (tmp_path / "case.py").write_text(text)
        quiet = {**os.environ, "PYTHONWARNINGS": "ignore"}
        return isolation.run_python(python(line), tmp_path / "case.py", environ=quiet)

    each = CASES[name]
    (tmp_path / "shared.py").write_text(SHARED)
    old, failed = run(each.line, each.before), run(CURRENT, each.before)
    assert (old.status, failed.status) == (0, 1), old.output
    assert each.error in failed.output
    assert taught(each.before, Run(CURRENT, 1, "", failed.output), CURRENT)[0] == each.after
    assert run(CURRENT, each.after).tail(1) == old.tail(1)
