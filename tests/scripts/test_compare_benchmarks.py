"""The scoring of `jaxlock compare`, and the measuring of its cost."""

import sys

import pytest

from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError, UsageError
from scripts.benchmarks import compare_cases, compare_scoring, compare_speed
from scripts.benchmarks.compare_scoring import PROGRAMS, Case, Cause
from scripts.benchmarks.compare_speed import Cost

LINES = ("0.4.13", "0.4.38")
CAUSES = (Cause("a.py", "random_draws", line=3, visit=41), Cause("a.py", "mathematics", line=8))
DIFFERS, AGREES = Case(LINES, "python a.py", CAUSES), Case(LINES, "python a.py")
PUBLIC = Case(LINES, "python a.py", CAUSES[:1], repository="owner/name")
DRAWS, UPDATE, OTHER = (3, "random_draws", 41), (8, "mathematics", 1), (5, "rounding", 1)


def report(*found, complete=True):
    differences = [{"file": "a.py", "line": x, "kind": y, "visit": z} for x, y, z in found]
    return {"same": complete and not found, "differences": differences}


@pytest.mark.parametrize(
    ("case", "answer", "line_kind_alarm", "problem"),
    [
        (DIFFERS, report(DRAWS, UPDATE), (True, True, False), ""),
        (DIFFERS, report(), (False, False, False), "the cause at a.py:3 is not found"),
        (DIFFERS, report(DRAWS), (True, True, False), "the cause at a.py:8 is not found"),
        (DIFFERS, report(UPDATE, DRAWS), (False, False, False), "a.py:8 is not the first cause"),
        (DIFFERS, report((3, "input", 41), UPDATE), (True, False, False), "is called input"),
        (DIFFERS, report((3, "random_draws", 1), UPDATE), (True, True, False), "visit 1, not 41"),
        (DIFFERS, report(DRAWS, OTHER, UPDATE), (True, True, True), "false alarm at a.py:5"),
        (PUBLIC, report(DRAWS, OTHER), (True, True, False), ""),
        (PUBLIC, report(OTHER, DRAWS), (False, False, True), "false alarm at a.py:5"),
        (AGREES, report(), (False, False, False), ""),
        (AGREES, report(OTHER), (False, False, True), "false alarm at a.py:5"),
        (AGREES, report(complete=False), (False, False, False), "not complete"),
        (AGREES, {"error": "it crashed"}, (False, False, False), "it crashed"),
    ],
)
def test_each_way_to_be_wrong_is_scored(tmp_path, case, answer, line_kind_alarm, problem):
    score = compare_scoring.score(case, tmp_path, answer)
    assert (score.right_line, score.right_kind, score.false_alarm) == line_kind_alarm
    assert problem in "; ".join(score.problems)
    assert bool(score.problems) == bool(problem)


def test_a_mark_must_be_on_exactly_one_line(tmp_path):
    (tmp_path / "a.py").write_text("x = 1\ny = 2  # cause: one\n" + "z = 3  # cause: two\n" * 2)
    assert Cause("a.py", "rounding", "one").place(tmp_path) == "a.py:2"
    for mark in ("two", "none"):
        with pytest.raises(UsageError, match="lines that end with"):
            Cause("a.py", "rounding", mark).place(tmp_path)


def test_every_case_names_shipped_lines_and_every_mark_is_expected():
    own = compare_scoring.own_cases()
    for case in (own | compare_scoring.repository_cases()).values():
        assert len({*case.lines} & {*Catalog().lines()}) == 2
    places = {cause.place(PROGRAMS) for case in own.values() for cause in case.causes}
    assert len(places) == sum(x.read_text().count("# cause:") for x in PROGRAMS.rglob("*.py"))


def test_a_report_is_reused_until_the_code_changes_but_a_failure_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXLOCK_CACHE_DIR", str(tmp_path / "cache"))
    (source := tmp_path / "source").mkdir()
    answers = iter([{"error": "no network"}, report(), report(OTHER)])
    monkeypatch.setattr(compare_scoring, "compare", lambda *_: next(answers))
    scores = [compare_cases.scored("a", AGREES, source, version) for version in "1112"]
    assert [bool(each.problems) for each in scores] == [True, False, False, True]


def test_the_figure_counts_each_group_and_names_what_was_wrong(tmp_path):
    cases = {"quiet": AGREES, "loud": AGREES, "found": DIFFERS, "missed": PUBLIC}
    answers = {"loud": report(OTHER), "found": report(DRAWS, UPDATE)}
    scores = {
        name: compare_scoring.score(case, tmp_path, answers.get(name, report()))
        for name, case in cases.items()
    }
    assert compare_cases.summary(cases, scores) == [
        ["Our programs with a known cause", "1", "1", "1", "0", "none"],
        ["Public repositories with a known cause", "1", "0", "0", "0", "`missed`"],
        ["Our programs that agree", "2", "", "", "1", "`loud`"],
    ]


def test_the_cost_of_a_further_step_leaves_out_the_fixed_cost():
    plain = Cost(10, 1e9, 0)
    table = compare_speed.rows({1: (plain, Cost(22, 1e9, 0)), 5: (plain, Cost(30, 15e8, 2e9))})
    assert table[1][3:] == ["3.00", "2.0 s", "1.00 GB", "1.50 GB", "1.50", "2.0 GB"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_memory_of_processes_that_run_together_is_added_up(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sync", lambda: None)
    (folder := tmp_path / "program").mkdir()
    program = "import os, time; child = os.fork(); held = b'x' * 10**8; time.sleep(1.5)"
    cost, _ = compare_speed.measured([sys.executable, "-c", program], folder)
    assert cost.memory > 2e8
    with pytest.raises(JaxlockError, match="exited with 3"):
        compare_speed.measured([sys.executable, "-c", "raise SystemExit(3)"], folder)
