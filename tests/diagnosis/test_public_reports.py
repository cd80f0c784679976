"""`explain` on the known public reports, and the scoring itself. Those set aside are not tried."""

from collections import Counter
from dataclasses import replace

import pytest

from jaxlock._util import files
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import Finding
from scripts.benchmarks.public_reports import (
    FOLDER,
    PublicReport,
    as_answer,
    baseline_rows,
    grade,
    read_reports,
    score_rows,
)

REPORT = PublicReport("", "skew", "", "", ("tree_map",), ("jax<",), "", "removed")
ANSWER = Finding("error", "removed_api", "tree_map is gone.", ways=("Pin jax<0.6.",))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "right"),
        ({"ways": ()}, "partly right"),
        ({"kind": "unknown"}, "unknown"),
        ({"kind": "library_too_new"}, "confidently wrong"),
        ({"kind": "not_skew", "severity": "warning"}, "confidently wrong"),
        ({"message": "cuDNN is old.", "ways": ()}, "confidently wrong"),
        ({"message": "cuDNN may be old.", "ways": (), "severity": "warning"}, "unknown"),
    ],
)
def test_the_grades(changes, expected):
    assert grade(REPORT, as_answer([replace(ANSWER, **changes)])) == expected


def test_the_scores_and_their_baselines():
    memory = PublicReport("", "not_skew", "", "", ("memory",), ("batch",), "")
    answers = [as_answer([ANSWER]), as_answer([replace(ANSWER, kind="unknown")])]
    assert [*score_rows("Known", [REPORT, memory], answers)] == [
        ["Known", "2", "1 (50%)", "0 (0%)", "1 (50%)", "0 (0%)"],
        ["Known, about versions", "1", "1 (100%)", "0 (0%)", "0 (0%)", "0 (0%)"],
    ]
    others, vague = baseline_rows([REPORT, memory], answers)
    assert others[1:] == ["2", "0%", "0%", "50%", "50%"]
    assert vague[1:] == ["2", "0%", "0%", "0%", "100%"]


def test_the_misses_on_the_known_reports_are_the_listed_ones():
    """If an answer has become right, delete its line from expected_misses.toml."""
    reports = read_reports(FOLDER / "known")
    grades = {each.source: grade(each, as_answer(explain(each.log))) for each in reports}
    misses = {source: result for source, result in grades.items() if result != "right"}
    listed = files.read_toml(FOLDER / "expected_misses.toml")
    assert misses == {
        source: result for group in listed.values() for source, result in group.items()
    }


def test_no_report_stands_twice():
    parts = (FOLDER / "known", FOLDER / "set_aside")
    sources = Counter(each.source for part in parts for each in read_reports(part))
    assert [source for source, count in sources.items() if count > 1] == []
