"""The parts of `bisect` that install nothing: the search, like failures, and timing."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlock.bisection import timing
from jaxlock.bisection.failures import Failure, failures_of
from jaxlock.bisection.runs import ENVIRONMENT, Ran
from jaxlock.bisection.search import Verdict, narrow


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


def raised(error, line=3):
    frames = f'  File "t.py", line {line}, in <module>\n    f()\n'
    frames += f'  File "{ENVIRONMENT}/lib/site-packages/jax/core.py", line {len(error)}, in f\n'
    return Ran(1, "", f"Traceback (most recent call last):\n{frames}{error}\n", 1)


def exited(text, status=1):
    return Ran(status, text, "t.py:1: DeprecationWarning: soon\n", 1)


GONE = "AttributeError: module 'jax' has no attribute 'tree_map'"
SHAPES = "TypeError: dot_general requires contracting dimensions to agree, got (3,) and (4,)."


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        (
            raised(GONE),
            raised("AttributeError: jax.tree_map was removed in JAX v0.6.0: use x"),
            True,
        ),
        (raised(GONE), raised(GONE.replace("tree_map", "tree_leaves")), False),
        (raised("KeyError: 'loss'"), raised("KeyError: 'params'"), False),
        (raised(SHAPES), raised(SHAPES.replace("agree", "have the same shape")), True),
        (
            raised(SHAPES),
            raised(SHAPES + " See the page on shapes, for more of what that means."),
            True,
        ),
        (raised(SHAPES), raised("TypeError: unhashable type"), False),
        (raised(SHAPES), raised(SHAPES, line=9), False),
        (raised("AssertionError"), raised("AssertionError"), True),
        (raised("AssertionError"), raised("ValueError"), False),
        (
            raised("a.XlaRuntimeError: INTERNAL: x at 0x1f"),
            raised("JaxRuntimeError: INTERNAL: x"),
            True,
        ),
        (exited("loss 3.2 is too high"), exited("loss 7.15 is too high"), True),
        (exited("loss 3.2 is too high"), exited("the data is missing"), False),
        (exited("", 1), exited("", 2), False),
        (exited("", -11), exited("", -6), False),
        (exited("FAILED t.py::a - KeyError: 1"), exited("FAILED t.py::a - KeyError: 2"), True),
        (exited("FAILED t.py::a - KeyError: 1"), exited("FAILED t.py::b - KeyError: 1"), False),
    ],
)
def test_like_failures(one, other, alike):
    (first,), (second,) = failures_of(one, "0.6.0"), failures_of(other, "0.7.2")
    assert (first.is_like(second), second.is_like(first)) == (alike, alike)


def test_last_of_chained_errors_is_the_failure():
    chained = raised("KeyError: 1").stderr + "\nDuring handling\n\n" + raised(SHAPES).stderr
    (failure,) = failures_of(Ran(1, "", chained + "-----\nFor simplicity, JAX\n", 1), "0.6.0")
    assert (failure.kind, failure.place) == ("TypeError", "t.py:3")


def test_ratio_and_its_interval():
    # The logarithms are 0, 1 and 2 times ln 2, so their mean and deviation are both ln 2.
    ratio = timing.ratio([(1, 1), (5, 10), (2, 8)])
    assert ratio.mean == pytest.approx(2)
    assert ratio.most == pytest.approx(2 * 2 ** (4.30 / math.sqrt(3)))
    assert [ratio.reaches(factor) for factor in (1.5, 20)] == [None, False]
    assert timing.ratio([(1, 5), (2, 10.2), (3, 14.9)]).reaches(2) is True
