"""`explain` on the known public reports, and the scoring itself. Those set aside are not tried."""

from collections import Counter
from dataclasses import replace

import pytest

from jaxlock._util import files
from jaxlock.diagnosis.explain import explain
from jaxlock.diagnosis.finding import Finding
from scripts.benchmarks import public_reports
from scripts.benchmarks.public_reports import (
    FOLDER,
    ProjectReport,
    PublicReport,
    as_answer,
    baseline_rows,
    grade,
    read_project_reports,
    read_reports,
    score_rows,
)
from scripts.docs import figures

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


@pytest.mark.parametrize(
    ("verdict", "severity", "kind", "message", "expected"),
    [
        ("skew", "error", "third_party_skew", "Spam 2 is too new for jax.", "right"),
        ("skew", "warning", "a_later_kind", "jax may not fit spam.", "right"),
        ("skew", "error", "removed_api", "spam lacks it. Run jaxlock.", "partly right"),
        ("skew", "error", "removed_api", "jax lacks it.", "confidently wrong"),
        ("skew", "warning", "removed_api", "jax may lack it.", "unknown"),
        ("skew", "error", "unknown", "spam and jax are in the log.", "unknown"),
        ("skew", "warning", "not_skew", "spam raised it under jax.", "confidently wrong"),
        ("skew", "error", "removed_api", "spam needs jax 1, not version 2.", "right"),
        ("not_skew", "warning", "not_skew", "eggs raised it on purpose.", "right"),
        ("not_skew", "error", "a_later_kind", "This is probably not a version problem.", "right"),
        ("not_skew", "error", "a_later_kind", "spam took all of the memory of jax.", "right"),
        ("not_skew", "error", "third_party_skew", "spam is too new for jax.", "confidently wrong"),
        ("not_skew", "error", "cuda_environment", "The driver is old.", "confidently wrong"),
        ("setup", "error", "not_skew", "eggs raised it on purpose.", "unknown"),
        ("setup", "error", "not_skew", "spam hides jax.", "right"),
    ],
)
def test_the_grades_of_a_report_found_by_project(verdict, severity, kind, message, expected):
    report = ProjectReport("", "", verdict, "", (("spam", "ham"), ("jax",)), "")
    answer = [{"severity": severity, "kind": kind, "message": message, "fix": None}]
    assert grade(report, answer) == expected


def test_the_reports_found_by_project_get_rows_of_their_own(tmp_path, monkeypatch):
    words = 'cause_words = ["spam"]\ncure = ""\ncure_words = ["eggs"]'
    names = 'date = "2026-01-01"\nnames = [["tree_map"]]'
    labels = {"known": words, "set_aside": words, "by_project": names, "known_by_project": names}
    for part, label in labels.items():
        entry = f'[[report]]\nsource = ""\nverdict = "skew"\ncause = ""\nlog = ""\n{label}\n'
        files.write_text(tmp_path / part / "made_up.toml", entry * 2)
    monkeypatch.setattr(public_reports, "FOLDER", tmp_path)
    monkeypatch.setattr(public_reports, "ROOT", tmp_path)
    monkeypatch.setattr(public_reports, "explain", lambda log: [ANSWER])
    public_reports.write_figures("reports", None)
    rows = figures.rows(tmp_path, "diagnosis-reports")
    assert ("Found by project", "2", "2 (100%)", "0 (0%)", "0 (0%)", "0 (0%)") in rows
    assert "Of 2 logs that were found by project" in figures.reports_summary(tmp_path)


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
    for part in ("by_project", "known_by_project"):
        sources.update(each.source for each in read_project_reports(FOLDER / part))
    assert [source for source, count in sources.items() if count > 1] == []
