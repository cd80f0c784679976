"""Whatever a stage does, the report says so, and claims no more than ran."""

import os

import pytest
from support import driver
from support.suite import lend_pytest, with_suite

from jaxlock.environment.isolation import without_network

DEVICES = """
def test_devices(fact):
    fact("devices", {"platform": "cpu", "kind": "cpu", "count": 8})
"""
CHIP = "import pytest\n@pytest.mark.chip('A100')\ndef test_builds():\n    {}\n"


@pytest.fixture
def smoke(jaxlock, tiny_product, tmp_path):
    def run(*flags, target="cpu", status=0, machine=None, **stages):
        env = tmp_path / "env"
        jaxlock("install", env, "--target", target)
        command = with_suite(tiny_product, tmp_path / "product", env, core=DEVICES, **stages)
        machine = machine or {"CUDA_VISIBLE_DEVICES": ""}
        return command("smoke", "--python", env, *flags, status=status, env=machine)

    return run


def test_summary(smoke):
    output = smoke()
    for line in ("jax 1.2.3", "8 simulated on the CPU", "1 passed, 0 failed", "evidence: ran"):
        assert line in output


@pytest.mark.parametrize(
    ("body", "level"), [("pass", "compiled"), ("pytest.skip('old')", "loaded")]
)
def test_level_with_no_gpu(smoke, body, level):
    output = smoke(target="cuda", compilers=CHIP.format(body))
    assert f"evidence: {level} (no GPU here" in output


@pytest.mark.parametrize("has_gpu", [True, False])
def test_the_workloads_are_run_on_a_gpu_and_compiled_without_one(smoke, tmp_path, has_gpu):
    machine = driver.variables(tmp_path, "580.65.06", "NVIDIA A100", 80) if has_gpu else None
    stages = dict.fromkeys(("compilers", "accelerator"), CHIP.format("pass"))
    tests = smoke("--json", target="cuda", machine=machine, **stages).json["tests"]
    ran = {each["test"].partition("/")[0] for each in tests}
    assert ran == {"core", "accelerator" if has_gpu else "compilers"}


def test_require_device(smoke):
    assert "has no device to run on" in smoke("--require-device", target="cuda", status=1)


def test_part_of_the_suite_proves_no_level(smoke):
    assert smoke("--only", "devices", "--json").json["level"] is None


def test_only_that_matches_nothing(smoke):
    assert "no test matches" in smoke("--only", "absent", status=2)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("assert 1 == 2", "assert 1 == 2"),
        ("os.write(2, b'NCCL gave up'); os.abort()", "crashed with SIGABRT\nNCCL gave up"),
        ("os._exit(0)", "2 tests did not finish"),
        ("time.sleep(60)", "hung: stopped after 3 s"),
    ],
)
def test_failure_is_named_and_other_stages_still_run(smoke, body, cause):
    source = f"import os, time\ndef test_first():\n    {body}\ndef test_second():\n    pass\n"
    report = smoke("--json", "--timeout", "3", packages=source, status=1).json
    outcomes = {test["test"].rpartition("::")[2]: test for test in report["tests"]}
    assert cause in outcomes["test_first"]["message"]
    assert (report["level"], outcomes["test_devices"]["outcome"]) == (None, "passed")


def test_crash_at_exit_is_a_failure(smoke):
    source = "import atexit, os\natexit.register(os.abort)\ndef test_fine():\n    pass\n"
    assert "SIGABRT" in smoke(packages=source, status=1)


@pytest.mark.skipif(not without_network(), reason="cannot make a network namespace")
def test_isolated_tests_have_no_network_and_libtpu_is_told(smoke):
    source = """
import os
def test_alone():
    assert os.readlink("/proc/self/ns/net") != os.environ["OUTSIDE"]
    assert (os.environ["TPU_SKIP_MDS_QUERY"], os.environ["JAX_PLATFORMS"]) == ("1", "cpu")
"""
    source = source.replace('os.environ["OUTSIDE"]', repr(os.readlink("/proc/self/ns/net")))
    assert "2 passed" in smoke("--isolate", packages=source)


def test_real_suite_fails_on_a_jax_that_is_not_one(jaxlock, env):
    lend_pytest(env)
    output = jaxlock("smoke", "--python", env, status=1)
    assert "jax 1.2.3, jaxlib 1.2.3, numpy (not installed) do not work together" in output
    assert "evidence: none" in output
