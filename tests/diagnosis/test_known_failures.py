"""The table of known failures: each row answers its own example, and has its source."""

import re
import time
from collections import Counter
from dataclasses import replace

import pytest
from support.known_failures import MESSAGES, PROGRAMS, TABLE

from jaxlock import api
from jaxlock.diagnosis import advice, gpus, known_failures
from jaxlock.diagnosis.explain import explain
from scripts.benchmarks.public_reports import FOLDER, PublicReport, read_reports, unsupported_rows

ROWS = [*MESSAGES, *TABLE.python, *TABLE.gpu]


def names(row):
    return row.name


@pytest.mark.parametrize("row", MESSAGES, ids=names)
def test_a_message_is_answered_by_its_own_row(row):
    first = explain(row.example)[0]
    assert (first.cause, first.kind) == (row.name, row.kind)
    assert not re.search(r"\{\d\}", first.text())


@pytest.mark.parametrize("row", TABLE.python, ids=names)
def test_a_change_in_python_names_the_python_to_use(row):
    assert f"Use Python {row.first or row.last}" in explain(row.example)[0].text()


@pytest.mark.parametrize("row", TABLE.gpu, ids=names)
def test_a_gpu_is_told_what_its_family_needs(row):
    assert row.needs in explain(row.example)[0].message
    assert gpus.family_of(row.capabilities[0]) == row


@pytest.mark.parametrize("row", ROWS, ids=names)
def test_an_answer_gives_its_source_unless_it_was_reproduced(row):
    first = explain(row.example)[0]
    is_unreproduced = row.evidence == "read"
    assert ("We have not reproduced this" in first.text()) == is_unreproduced
    assert (row.source in first.text()) == is_unreproduced
    added = {key: value for key, value in first.plain().items() if key in ("reproduced", "source")}
    assert added == ({"reproduced": False, "source": row.source} if is_unreproduced else {})


@pytest.mark.parametrize("backend", ["tpu", "rocm"])
def test_no_cue_makes_an_error_of_a_routine_probe(backend):
    for row in TABLE.device:
        found = explain(f"INFO:absl:Unable to initialize backend '{backend}': {row.cues[0]}")
        assert {each.severity for each in found} == {"warning"}, row.name


def test_every_row_has_its_own_name_and_a_source():
    assert [name for name, count in Counter(map(names, ROWS)).items() if count > 1] == []
    assert [row.name for row in ROWS if not row.source.startswith("https://")] == []


def test_every_file_has_its_place_in_the_order():
    names = [path.stem for path in known_failures.FOLDER.glob("*.toml")]
    assert sorted(names) == sorted(known_failures.SUBJECTS)


def test_no_row_was_learnt_from_a_report_that_is_set_aside():
    aside = {each.source for each in read_reports(FOLDER / "set_aside")}
    assert [row.name for row in ROWS if {row.source, row.second_source} & aside] == []


def test_the_rows_that_say_reproduced_are_those_with_a_program():
    assert {row.name for row in ROWS if row.evidence == "reproduced"} == PROGRAMS.keys()


def test_every_row_has_a_reproduction_or_a_second_report():
    assert unsupported_rows(read_reports(FOLDER / "known")) == []
    assert [row.name for row in ROWS if row.second_source == row.source] == []


def test_a_row_is_not_supported_by_its_own_source_or_by_a_wrong_answer():
    row = next(x for x in MESSAGES if x.name == "ptxas-missing")
    report = PublicReport(row.source, "setup", "", "", ("ptxas",), ("nvcc",), row.example)
    another = replace(report, source="https://example.org/2")
    assert row.name in unsupported_rows([report])
    assert row.name in unsupported_rows([replace(another, verdict="not_skew")])
    assert row.name not in unsupported_rows([another])


def test_the_versions_that_rows_name_exist():
    assert [x for row in MESSAGES for x in row.install if not advice.is_published(x)] == []
    assert [x for row in MESSAGES for x in row.jax if x and not api.load().bit(x)] == []


def test_no_pattern_is_slow_on_text_that_repeats_its_cue():
    for row in MESSAGES:
        text = f"{row.cues[0]} {row.example[:60]} " * 300
        started = time.process_time()
        for pattern, size in ((row.pattern, 2_000), (row.near, 64_000), (row.unless, 64_000)):
            re.search(pattern, text[:size])
        assert time.process_time() - started < 0.5, row.name
