"""The parts of `bisect` that install nothing: the search, like failures, and timing."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlock.bisection import timing
from jaxlock.bisection.search import Verdict, narrow
from jaxlock.trial.result import Failure


def searched(verdicts):
    asked = []
    return narrow(len(verdicts), lambda at: asked.append(at) or verdicts[at]), asked


@given(st.integers(1, 100), st.integers(1, 100))
def test_search_takes_the_fewest_steps(good, bad):
    pair, asked = searched([Verdict("good")] * good + [Verdict("bad")] * bad)
    assert pair == (good - 1, good)
    assert len(asked) <= math.ceil(math.log2(good + bad - 1))


@given(st.integers(1, 40), st.integers(1, 40), st.dictionaries(st.integers(1, 78), st.booleans()))
def test_search_ends_at_the_nearest_two_that_can_be_judged(good, bad, skipped):
    verdicts = [Verdict("good")] * good + [Verdict("bad")] * bad
    for at, ran in skipped.items():
        if at < len(verdicts) - 1:
            verdicts[at] = Verdict("skip", ran=ran)
    pair, asked = searched(verdicts)
    kinds = [each.outcome for each in verdicts]
    assert pair == (len(kinds) - 1 - kinds[::-1].index("good"), kinds.index("bad"))
    assert len(asked) == len(set(asked))


def test_long_stretch_of_another_failure_is_not_walked_through():
    other = Verdict("skip", other_failure=Failure("KeyError", "x", "t.py:1"))
    pair, asked = searched([Verdict("good")] * 15 + [other] * 40 + [Verdict("bad")] * 15)
    assert pair == (14, 55)
    assert len(asked) <= 13


def test_ratio_and_its_interval():
    # The logarithms are 0, 1 and 2 times ln 2, so their mean and deviation are both ln 2.
    ratio = timing.ratio([(1, 1), (5, 10), (2, 8)])
    assert ratio.mean == pytest.approx(2)
    assert ratio.most == pytest.approx(2 * 2 ** (4.30 / math.sqrt(3)))
    assert [ratio.reaches(factor) for factor in (1.5, 20)] == [None, False]
    assert timing.ratio([(1, 5), (2, 10.2), (3, 14.9)]).reaches(2) is True
