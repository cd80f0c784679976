"""`jaxlock compare` on real lines, with programs whose answers are known."""

import json
import shutil

import pytest
from support import product

from jaxlock.environment.isolation import without_network
from scripts.benchmarks import compare_scoring

CASES = compare_scoring.own_cases()
FAULTS = product.ROOT / "smoke_tests" / "faults" / "programs"
#: Each program asserts the right answer, so with its fault it fails on the side that is compiled.
WRONG_ANSWERS = [
    ("row_norms.py", "0.10.2"),
    ("constant_table.py", "0.5.3"),
    ("constant_table.py", "0.7.2"),
]


@pytest.mark.parametrize("name", CASES)
def test_compare_names_every_cause_and_nothing_else(name):
    case = CASES[name]
    with compare_scoring.prepared(case, compare_scoring.PROGRAMS) as root:
        report = compare_scoring.compare(case, root)
        assert not compare_scoring.score(case, root, report).problems, json.dumps(report, indent=2)


@pytest.fixture
def compare_compiled(jaxlock, room):
    def run(program, line, fixes, status):
        shutil.copy(FAULTS / program, room)
        command = [*without_network(), "python", program]
        arguments = "compare", "--compiled", "--line", line, "--json", "--", *command
        ran = jaxlock(*arguments, cwd=room, env={"JAXLOCK_FIXES": fixes}, status=status)
        return json.loads(ran.out)

    return run


@pytest.mark.parametrize(("program", "line"), WRONG_ANSWERS)
def test_compiled_finds_a_wrong_answer_with_the_fixes_off(compare_compiled, program, line):
    first = compare_compiled(program, line, fixes="0", status=1)["first"]
    assert (first["file"], first["kind"]) == (program, "compiled")
    assert "jax.jit(" in (FAULTS / program).read_text().splitlines()[first["line"] - 1]


@pytest.mark.parametrize(("program", "line"), WRONG_ANSWERS)
def test_compiled_finds_nothing_with_the_fixes_on(compare_compiled, program, line):
    report = compare_compiled(program, line, fixes="1", status=0)
    assert report["same"]
    assert report["differences"] == []
