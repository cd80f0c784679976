"""Runs each rule's example, and each change of behaviour, on the real lines."""

import pytest
from support import examples

from jaxlock._util.cache import scratch_dir
from jaxlock.api.edits import applied
from jaxlock.catalog import Catalog
from jaxlock.rewrite import rules, target
from jaxlock.rewrite.behaviours import BEHAVIOURS

LINES = Catalog().lines()[::-1]
CHANGES = [each for each in BEHAVIOURS if each.example]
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


def sides(behaviour):
    """Return the last line before a change, and those after it."""
    oldest = target.of_line(LINES[0]).versions
    after = [x for x in LINES if behaviour.lies_between(oldest, target.of_line(x).versions)]
    return LINES[LINES.index(after[0]) - 1], after


@pytest.fixture(scope="module")
def results(jaxlock):
    """By line, program and variables, the value. Each line is installed once."""
    runs = {(line, text, SAME_STREAM) for rule in rules.RULES for line, _, text in rule_runs(rule)}
    for each in CHANGES:
        before, after = sides(each)
        for line in (before, *after):
            runs.add((line, text := examples.program(each.example, line), ()))
            if each.restore_on(target.of_line(line)):
                runs.add((line, text, (each.variable,)))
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


@pytest.mark.parametrize("behaviour", CHANGES, ids=lambda each: each.change[:30])
def test_behaviour_changes_where_it_is_said_to(results, behaviour):
    def value(line, *variables):
        return results[line, examples.program(behaviour.example, line), variables]

    before, after = sides(behaviour)
    assert not failed(value(before)), value(before)
    for line in after:
        assert value(line) != value(before), line
        if behaviour.restore_on(target.of_line(line)):
            assert value(line, behaviour.variable) == value(before), line
