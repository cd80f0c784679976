"""How the benchmark of `migrate` on public repositories judges, totals and resumes."""

import dataclasses
import hashlib
import subprocess
import sys

import pytest

from jaxlock._util import files, sealed
from jaxlock._util.process import Finished
from scripts.benchmarks import migrate_repositories as repositories
from scripts.benchmarks import migrate_trials
from scripts.benchmarks.migrate_repositories import OPEN, SET_ASIDE, Before, Case
from scripts.benchmarks.migrate_trials import Result

TRAINS = Case("owner/a", "1234567", "python driver.py", ("src/a",), ("jax",), path="src")
TESTS = Case("owner/b", "1234567", "python -m pytest", ("b",), ("jax",))
BEFORE = Before("2022", "0.3.17", "3 passed", ("b", "b.c"), "AttributeError: gone")
GOOD = Result(BEFORE, (0,), 2, 1, "3 passed", "1 agree", 2)


def test_the_four_lowest_hashes_are_set_aside():
    kept, studied = (repositories.read_cases(group) for group in (SET_ASIDE, OPEN))
    names = [case.repository for case in (kept | studied).values()]
    assert (len(kept), len(names)) == (4, 12)
    by_hash = sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())
    assert names[:4] == by_hash[:4]
    for name, case in (kept | studied).items():
        assert name == case.name
        compile(case.driver, name, "exec")


@pytest.mark.parametrize(
    ("case", "status", "output", "result"),
    [
        (TRAINS, 0, "loss 1.0", "trains"),
        (TRAINS, 1, "loss 1.0", "fails"),
        (TESTS, 0, "3 passed, 1 warning in 2s\na late warning", "3 passed"),
        (TESTS, 1, "1 failed, 2 passed in 2s", "fails"),
        (TESTS, 0, "3 skipped in 2s", "fails"),
    ],
)
def test_a_run_is_judged_by_its_status_and_its_tests(case, status, output, result):
    assert repositories.result_of(case, Finished(status, output)) == result


def test_the_baseline_is_the_last_exception_without_a_path():
    output = (
        "KeyError: 0\nE   ImportError: cannot import name 'x' from 'jax' (/env/jax.py)\n1 error"
    )
    assert repositories.last_error(output) == "ImportError: cannot import name 'x' from 'jax'"
    assert repositories.last_error("Killed") is None


def test_a_module_that_fails_or_exits_is_not_counted_as_imported(tmp_path):
    modules = {"__init__": "", "bad": "import gone", "exits": "raise SystemExit(0)", "good": ""}
    for name, text in modules.items():
        files.write_text(tmp_path / "src" / "a" / f"{name}.py", text)
    _, *arguments = repositories.importer(TRAINS, tmp_path)
    output = subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)
    assert output.split() == ["imported", "a", "imported", "a.good"]


def differing(*differences):
    compare = {"differences": [{"file": "a.py", "line": 3, "kind": x} for x in differences]}
    return {"check": {"passed": False, "numbers": 3}, "compare": compare if differences else None}


@pytest.mark.parametrize(
    ("report", "again", "cell"),
    [
        ({}, False, ""),
        ({"check": {"passed": False, "numbers": 0}}, False, ""),
        ({"check": {"passed": True, "numbers": 3}}, False, "3 agree"),
        (differing("random_draws", "rounding"), True, "random draws at `a.py:3`"),
        (differing("output"), True, "unexplained"),
        (differing(), True, "unexplained"),
    ],
)
def test_differing_numbers_need_a_cause_and_a_second_run(report, again, cell):
    assert (migrate_trials.differs(report), migrate_trials.numbers(report)) == (again, cell)


def test_the_total_counts_lost_tests_and_false_all_clears():
    results = [
        GOOD,
        dataclasses.replace(GOOD, statuses=(1, 0), numbers="unexplained"),
        dataclasses.replace(GOOD, modules=1),
        dataclasses.replace(GOOD, result="2 passed"),
        dataclasses.replace(GOOD, statuses=(1,), result="fails", numbers="", modules=None),
    ]
    assert migrate_trials.total("Open", results)[4:] == [
        "4 end with 0",
        "10, 5",
        "**3 of 5 pass**",
        "2 of 3 agree or have a cause",
        "2 fail after a status of 0",
    ]


def test_there_is_no_figure_until_all_results_come_from_one_source(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXLOCK_CACHE_DIR", str(tmp_path))
    groups = {OPEN: {"a": TRAINS}, SET_ASIDE: {"b": TESTS}}

    def store(case, version):
        files.write_text(migrate_trials.result_path(case, version), sealed.dumps(GOOD))

    store(TRAINS, "new")
    store(TESTS, "old")
    assert migrate_trials.table(groups, "new") is None
    store(TESTS, "new")
    titles = [row[0] for row in migrate_trials.table(groups, "new")]
    assert titles == ["owner/a (1234567)", "owner/b (1234567)", "**Open**", "**Set aside**"]
