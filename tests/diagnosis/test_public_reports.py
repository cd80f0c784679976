"""`explain` on the known public reports, and the scoring itself. Those set aside are not tried."""

from collections import Counter
from dataclasses import replace

import pytest

from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import Finding
from scripts.benchmarks.public_reports import FOLDER, PublicReport, grade, reports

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
    assert grade(REPORT, [replace(ANSWER, **changes)]) == expected


def test_known_reports_stay_answered():
    grades = Counter(grade(each, explain(each.log)) for each in reports(FOLDER / "known"))
    assert grades["right"] >= 0.9 * grades.total()
    assert grades["confidently wrong"] <= 0.02 * grades.total()


def test_no_report_stands_twice():
    sources = Counter(x.source for part in FOLDER.iterdir() for x in reports(part))
    assert [source for source, count in sources.items() if count > 1] == []
