import subprocess
import sys

import pytest

from jaxlock.trial import outcome
from jaxlock.trial.result import Run

TESTS = """import unittest
def inner():
    raise KeyError("one")
class Tests(unittest.TestCase):
    def test_a(self):
        print("ValueError: only printed")
        inner()
    def test_b(self):
        pass
    def test_c(self):
        1 / 0
"""


def ran(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    return outcome.of_command(Run("", done.returncode, done.stdout, done.stderr))


@pytest.mark.parametrize("runner", ["unittest", "pytest", "pytest -q --tb=short"])
def test_each_failed_test_is_a_failure_with_its_own_line(tmp_path, runner):
    (tmp_path / "test_it.py").write_text(TESTS)
    failures = (each.failure for each in ran(tmp_path, "-m", *runner.split()).failures)
    found = [(each.kind, each.frames[-1].line) for each in failures]
    assert found == [("KeyError", "3"), ("ZeroDivisionError", "11")]


def test_a_run_that_stops_sooner_is_behind(tmp_path):
    late = ran(tmp_path, "-c", "print('step 1'); 1 / 0")
    assert ran(tmp_path, "-c", "1 / 0").is_behind(late)
    assert ran(tmp_path, "-c", "print('step 1'); import absent").is_behind(late)
    assert not ran(tmp_path, "-c", "print('step 1'); [][0]").is_behind(late)
