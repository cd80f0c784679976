"""Compiled programs give the numbers that NumPy gives.

A sample runs by default, and every program with JAXLOCK_SMOKE_NUMERICS=all.
"""

import os

import jax
import pytest
import setting
from checks import require

from numerics import comparison, programs

EVERYTHING = os.environ.get("JAXLOCK_SMOKE_NUMERICS") == "all"
PROGRAMS = programs.all_programs() if EVERYTHING else programs.sample()


@pytest.fixture(autouse=True)
def _forget_compiled_programs():
    """JAX's caches would keep every program's constants and code in memory."""
    yield
    # Earlier releases lack the function, or can crash in it, as 0.4.13 does.
    if setting.JAX >= (0, 4, 30):
        jax.clear_caches()


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_matches_numpy(program):
    reason = program.skip_reason()
    if reason:
        pytest.skip(reason)
    problem = comparison.disagreement(program.values(), program.reference())
    require(problem is None, problem)
