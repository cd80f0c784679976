"""What `smoke` makes of a failure that the ledger knows, and of one that it does not."""

import pytest
from support.suite import with_suite

DEVICES = """
def test_devices(fact):
    fact("devices", {"platform": "cpu", "kind": "cpu", "count": 8})
"""
NUMERICS = """
import os, pytest

@pytest.mark.parametrize("name", ["sign-small", "sum-small", "product-small"])
def test_matches_numpy(name):
    if name == {failing!r}:
        {how}
"""


@pytest.fixture
def smoke(faulty, faulty_product, env, tmp_path):
    def run(failing, how="assert False", status=0, has_fixes=True, **variables):
        if has_fixes:
            faulty("install", env)
        numerics = NUMERICS.format(failing=failing, how=how)
        command = with_suite(faulty_product, tmp_path / "p", env, core=DEVICES, numerics=numerics)
        report = command("smoke", "--python", env, "--json", status=status, env=variables).json
        tests = {x["test"].partition("[")[2][:-1]: x for x in report["tests"]}
        return report, tests

    return run


@pytest.mark.parametrize("how", ["assert False", "os.abort()"])
def test_fault_with_no_cure_is_named_and_the_rest_still_runs(smoke, how):
    report, tests = smoke("sign-small", how)
    assert (report["level"], report["known_faults"]) == ("ran", ["bad-signs"])
    outcomes = [tests[f"{name}-small"]["outcome"] for name in ("sign", "sum", "product")]
    assert outcomes == ["fault", "passed", "passed"]


@pytest.mark.parametrize("failing", ["product-small", "sum-small"])
def test_unknown_fault_or_a_fix_that_does_not_work_is_a_failure(smoke, failing):
    report, tests = smoke(failing, status=1)
    assert (report["level"], tests[failing]["outcome"]) == (None, "failed")


def test_missing_fix_is_a_failure_with_the_setting(smoke):
    _, tests = smoke("sum-small", status=1, has_fixes=False)
    assert "known fault bad-sums" in tests["sum-small"]["message"]
    assert "XLA_FLAGS=--xla_disable_hlo_passes=folding" in tests["sum-small"]["message"]


def test_fixes_that_are_off_give_no_pass(smoke):
    _, tests = smoke("sum-small", status=1, JAXLOCK_FIXES="0")
    assert "JAXLOCK_FIXES turns its fix off" in tests["sum-small"]["message"]
