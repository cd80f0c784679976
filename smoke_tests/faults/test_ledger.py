"""The known faults of JAX's releases do not show here.

jaxlock says in JAXLOCK_SMOKE_FAULTS what to run, since the ledger is part of it.
"""

import json
import os

import isolated
import pytest
import setting
from checks import require

PLAN = json.loads(os.environ.get("JAXLOCK_SMOKE_FAULTS", "{}"))


def pytest_generate_tests(metafunc):
    kind = "program" if "program" in metafunc.fixturenames else "hold"
    faults = PLAN.get(f"{kind}s", {})
    metafunc.parametrize(kind, [*faults.values()], ids=[*faults])


def test_program_is_right(program):
    backend = program["backend"]
    if backend not in ("cpu", setting.PLATFORM):
        pytest.skip(f"the program needs a {backend.upper()}")
    try:
        problem = isolated.problem(
            program["file"], backend == "cpu", program["error"], program["seconds"]
        )
    except isolated.Unable as error:
        if program["may_be_unable"]:
            pytest.skip(f"jax {setting.installed()['jax']} lacks something that the program needs")
        problem = f"the program could not run: {error}"
    require(not problem, problem)


@pytest.mark.needs("cuda")
def test_no_package_has_a_fault_that_a_hold_cures(hold):
    require(not hold["found"], hold["found"])
