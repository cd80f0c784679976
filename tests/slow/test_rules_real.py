"""Runs each rule's example, and the probe of each change of behaviour, on the real lines."""

import pytest
from support import examples

from jaxlock import api
from jaxlock._util.cache import scratch_dir
from jaxlock.api.edits import applied
from jaxlock.catalog import Catalog
from jaxlock.measured import changes
from jaxlock.rewrite import line_index, rules
from scripts.api_index import survey

LINES = Catalog().lines()[::-1]
CHANGES = [each for each in changes.load().values() if each.probe]
#: For the rules that draw random numbers.
SAME_STREAM = (("JAX_THREEFRY_PARTITIONABLE", "False"),)


def rule_runs(rule):
    """Yield the line, kind and program of each run that a rule needs."""
    last, by_line = examples.history(rule)
    yield last, "before", (before := examples.program(rule.before, last))
    for line, result in by_line.items():
        if not result.remaining:
            yield line, "after", applied(before, result.edits)
    yield [*by_line][-1], "unchanged", before


def probe_runs(change):
    """Yield the line and variables of each run of a probe, and whether it must pass."""
    index = api.load()
    after = [x for x in LINES if change.lies_between({}, line_index.load(x).versions)]
    if change.is_measured:
        has = change.releases()[1].has
        yield from ((line, (), bool(has & index.bit(line))) for line in LINES)
    else:
        yield from ((line, (), True) for line in [x for x in LINES if x not in after][-1:])
        yield from ((line, (), False) for line in after)
    yield from ((line, (change.variable,), True) for line in after if change.option_on(line))


def probe(change):
    return f"{survey.program(change)}'passed'"


@pytest.fixture(scope="module")
def results(jaxlock):
    """By line, program and variables, the value. Each line is installed once."""
    runs = {(line, text, SAME_STREAM) for rule in rules.RULES for line, _, text in rule_runs(rule)}
    runs |= {(line, probe(each), own) for each in CHANGES for line, own, _ in probe_runs(each)}
    found = {}
    for line in LINES:
        with scratch_dir() as folder:
            jaxlock("install", folder / "env", "--line", line, "--target", "cpu")
            for variables in {run[2] for run in runs if run[0] == line}:
                own = sorted(run for run in runs if (run[0], run[2]) == (line, variables))
                python, texts = folder / "env" / "bin" / "python", [run[1] for run in own]
                values = examples.values(python, texts, folder, **dict(variables))
                found |= zip(own, values, strict=True)
    return found


def failed(value):
    return isinstance(value, dict)


@pytest.mark.parametrize("rule", rules.RULES, ids=lambda rule: rule.symbol)
def test_rewrite_gives_the_old_value(results, rule):
    (_, expected), *after, (line, unchanged) = (
        (line, results[line, text, SAME_STREAM]) for line, _, text in rule_runs(rule)
    )
    assert not failed(expected), expected
    assert after
    assert {line: value for line, value in after if value != expected} == {}, expected
    assert failed(unchanged), f"it works on {line} with no rewrite"


@pytest.mark.parametrize("change", CHANGES, ids=lambda each: each.name)
def test_behaviour_changes_where_it_is_said_to(results, change):
    runs = [(x, results[x, probe(change), own], passes) for x, own, passes in probe_runs(change)]
    assert [(line, value) for line, value, passes in runs if (value == "passed") != passes] == []
    # JAX rewords its errors, so one line with the described error shows that the probe is sound.
    errors = [value["error"] for _, value, passes in runs if not passes]
    if change.errors:
        assert change in [found for x in errors for found, _, _ in changes.with_error(x)], errors
    else:
        assert any(each.startswith("AssertionError") for each in errors), errors
