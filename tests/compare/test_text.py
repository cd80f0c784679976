"""The text and the JSON of a comparison."""

import json
import math
import typing
from dataclasses import replace

import pytest

from jaxlock.cli import compare_report, screen
from jaxlock.compare.report import CompareReport, Difference, Kind, Value
from jaxlock.compare.text import SAME_MATHEMATICS

CLEAN = CompareReport("0.4.38", "0.5.3", values=12, elements=34567, lines=5)
WEIGHTS = Difference(
    "model.py",
    9,
    2,
    "flax.linen.Dense",
    "initial_weights",
    source="nn.Dense(4)(x)",
    part="the parameter kernel",
    names=("jax.random.truncated_normal", "flax.linen.Dense"),
    package="flax",
    old=Value("float32", (3, 4), "0.25"),
    new=Value("bfloat16", (3, 4), "-0.5"),
    index=(2, 1),
    differing=11,
    size=12,
    distance=1.5,
    times=3,
    called_from=("train.py:20",),
    known=("Keys changed. Set A=0.",),
)


def rows(*differences, compiled=False, verbose=False, **fields):
    report = replace(CLEAN, differences=[*differences], **fields)
    return compare_report.text(report, compiled, verbose).splitlines()


def test_the_first_difference_is_told_in_full():
    assert rows(WEIGHTS, same_mathematics=True) == [
        "The values on jax 0.4.38 and jax 0.5.3 differ, first at model.py:9: "
        "other initial weights.",
        "  model.py:9, visit 2: nn.Dense(4)(x)",
        "  The call is flax.linen.Dense, with jax.random.truncated_normal. "
        "What differs is the parameter kernel. The values part in flax.",
        "  jax 0.4.38: float32[3,4], 0.25 at [2, 1]",
        "   jax 0.5.3: bfloat16[3,4], -0.5 at [2, 1]",
        "  11 of 12 elements differ, the worst by 1.5 of the larger value. "
        "That happens at 3 visits.",
        "  It was called from train.py:20.",
        "  Keys changed. Set A=0.",
        SAME_MATHEMATICS,
        "Compared 12 arrays with 34,567 elements, from 5 lines of your code.",
    ]


def test_a_clean_answer_names_all_that_was_left_out():
    left_out = [f"Thing {number} was left out." for number in range(30)]
    shown = rows(not_compared=left_out)
    assert shown[0] == "The values on jax 0.4.38 and jax 0.5.3 are the same."
    assert shown[1].startswith("Compared 12 arrays")
    assert [row.strip() for row in shown[3:]] == left_out


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("fields", [{"complete": False}, {"values": 0}])
def test_an_incomplete_comparison_is_no_pass(compiled, fields):
    shown = rows(compiled=compiled, same_mathematics=True, **fields)
    assert "this is no pass" in shown[0]
    assert "the same" not in " ".join(shown)


def test_the_mathematics_is_not_called_the_same_if_the_end_was_not_reached():
    shown = rows(WEIGHTS, same_mathematics=True, complete=False)
    assert SAME_MATHEMATICS not in shown
    assert "so more may differ" in shown[-2]


@pytest.mark.parametrize(
    ("kind", "verdict"),
    [
        ("unseeded", "The program is not seeded: two runs on jax 0.4.38 differ at model.py:9."),
        ("error", "The command fails on jax 0.5.3 at model.py:9"),
        ("compiled", "The compiled and the eager results on jax 0.5.3 differ, first at model.py"),
    ],
)
def test_verdicts(kind, verdict):
    assert rows(replace(WEIGHTS, kind=kind), compiled=kind == "compiled")[0].startswith(verdict)


@pytest.mark.parametrize("kind", typing.get_args(Kind))
def test_every_kind_is_worded_without_a_place_or_values(kind):
    bare = Difference("", 0, 0, "", kind, detail="It is so.")
    shown = rows(bare, bare)
    assert shown[1] == "  It is so."
    assert not [row for row in shown if ":0" in row or "None" in row]


def test_later_differences_are_grouped_by_kind_and_cause():
    alike = [replace(WEIGHTS, line=line) for line in range(10, 15)]
    floor = Difference("a.py", 3, 1, "jax.numpy.floor", "type_or_shape", known=("Floor changed.",))
    shown = rows(WEIGHTS, alike[0], floor, *alike[1:])
    assert shown[8:12] == [
        "Going on from the jax 0.4.38 values, 6 more differences:",
        "  model.py:10, model.py:11, model.py:12 and 2 more: other initial weights, "
        "in flax.linen.Dense. Its known cause is named above.",
        "  a.py:3: another type or shape, in jax.numpy.floor.",
        "    Floor changed.",
    ]


def test_a_long_report_fits_a_screen_and_verbose_has_it_all():
    many = [replace(WEIGHTS, line=line, known=(f"Change {line}.",)) for line in range(100, 150)]
    shown, whole = rows(*many), "\n".join(rows(*many, verbose=True))
    assert len(shown) <= screen.HEIGHT + 1
    assert shown[-1] == screen.MORE
    assert all(f"model.py:{x.line}, visit 2" in whole and x.known[0] in whole for x in many)
    assert screen.MORE not in whole


def test_the_users_source_stays_text():
    odd = replace(WEIGHTS, file="a\x1b[2J\nb.py", source="f(\n'\x1b]0;x\x07'" + ", x" * 500 + ")")
    for verbose in (False, True):
        shown = rows(odd, odd, verbose=verbose)
        assert all(row.isprintable() and len(row) < 500 for row in shown)
        assert not [row for row in shown if row.startswith("b.py")]


@pytest.mark.parametrize("distance", [math.inf, math.nan])
def test_json_is_strict(distance):
    report = replace(CLEAN, differences=[replace(WEIGHTS, distance=distance), WEIGHTS])
    data = json.loads(json.dumps(compare_report.fields(report), allow_nan=False))
    assert [*data][:3] == ["same", "first", "differences"]
    assert (data["same"], data["first"]) == (False, data["differences"][0])
    assert [each["distance"] for each in data["differences"]] == [None, 1.5]
    assert compare_report.fields(CLEAN).items() >= {("same", True), ("first", None)}
