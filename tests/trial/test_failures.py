"""How a trial failed, and whether two failures are one."""

import pytest

from jaxlock.trial.result import ENVIRONMENT, Run


def raised(error, line=3):
    frames = f'  File "t.py", line {line}, in <module>\n    f()\n'
    frames += f'  File "{ENVIRONMENT}/lib/site-packages/jax/core.py", line {len(error)}, in f\n'
    return Run("0.6.0", 1, "", f"Traceback (most recent call last):\n{frames}{error}\n")


def exited(text, status=1):
    warning = "t.py:1: DeprecationWarning: soon"
    return Run("0.6.0", status, text, f"{warning}\n", library_lines=(warning,))


def under_srun(run):
    lines = "".join(f"{rank}: {line}\n" for line in run.output.splitlines() for rank in (0, 1))
    return Run(run.jax, 1, "", f"{lines}srun: error: n1: tasks 0-1: Exited with exit code 1\n")


def in_a_child(run):
    passed_on = "subprocess.CalledProcessError: Command 'python' returned non-zero exit status 1."
    return Run(run.jax, 1, "", run.stderr + raised(passed_on, line=20).stderr)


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
    assert (one.failure.is_like(other.failure), other.failure.is_like(one.failure)) == (
        alike,
        alike,
    )


@pytest.mark.parametrize("launched", [under_srun, in_a_child])
@pytest.mark.parametrize(
    "error", ["FileNotFoundError: no data", "Diverged: at step 3", "StopIteration"]
)
def test_launcher_does_not_hide_the_failure(launched, error):
    failure = launched(raised(error)).failure
    assert (str(failure), failure.place) == (error, "t.py:3")
    assert not failure.is_like(launched(raised(GONE)).failure)


def test_launchers_last_line_is_not_the_programs():
    one, other = (under_srun(Run("0.6.0", 1, text)).failure for text in ("no data", "diverged"))
    assert not one.is_like(other)


def test_last_of_chained_errors_is_the_failure():
    chained = raised("KeyError: 1").stderr + "\nDuring handling\n\n" + raised(SHAPES).stderr
    assert str(Run("0.6.0", 1, "", chained).failure) == SHAPES
