"""The cures, in real environments and with their bare Python."""

import json
import shutil

import pytest
from support import product
from support.tools import outside_pixi, pixi, run

from jaxlock import faults
from jaxlock.catalog import Catalog
from jaxlock.environment.isolation import NO_HARDWARE, without_network

PROGRAMS = product.ROOT / "smoke_tests" / "faults" / "programs"
CATALOG = Catalog()
DEVICES = "--xla_force_host_platform_device_count=8"


def cured_on(release):
    return [case.fault for case in faults.in_versions({"jax": release}) if case.fix]


def releases_to_try():
    """Every cured line, and for a fault that no line has, the newest release with its fix."""
    chosen = [line for line in CATALOG.lines() if cured_on(line)]
    for release in CATALOG.releases():
        if {x.name for x in cured_on(release)} - {x.name for r in chosen for x in cured_on(r)}:
            chosen.append(release)
    return chosen


def python(env, *arguments, status=0, **variables):
    command = *without_network(), env / "bin" / "python", *arguments
    return run(*command, env={**NO_HARDWARE, "XLA_FLAGS": DEVICES, **variables}, status=status)


@pytest.mark.parametrize("release", releases_to_try())
def test_each_cure_works_and_its_program_fails_with_the_fixes_off(installed, release):
    env = installed("cpu", release)
    for fault in cured_on(release):
        python(env, PROGRAMS / fault.program)
        python(env, PROGRAMS / fault.program, status=None, JAXLOCK_FIXES=0)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = tmp_path_factory.mktemp("a folder with spaces")
    shutil.copytree(product.ROOT / "lockfiles", root / "lockfiles", ignore=lambda *_: [".pixi"])
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(product.ROOT / name, root)
    yield root
    shutil.rmtree(root)


@pytest.mark.parametrize("line", [line for line in CATALOG.lines() if cured_on(line)])
def test_pixi_brings_the_cures(checkout, line):
    folder = checkout / "lockfiles" / line
    outside_pixi(folder, product.ROOT / "scripts" / "pixiw", "install", "-e", "cpu")
    for fault in cured_on(line):
        python(folder / ".pixi" / "envs" / "cpu", PROGRAMS / fault.program)
    shutil.rmtree(folder / ".pixi")


def test_exported_pixi_workspace_brings_the_cures(jaxlock, room):
    jaxlock("export", "--format", "pixi", "--line", "0.7.2", "-o", room / "workspace")
    outside_pixi(room / "workspace", pixi(), "install", "--locked")
    env = room / "workspace" / ".pixi" / "envs" / "default"
    python(env, PROGRAMS / "constant_table.py")
    assert "has the packages of line 0.7.2" in jaxlock("verify", "--python", env)


OWN_FLAGS = """
import os, runpy, sys
import jax
own = "--xla_force_host_platform_device_count=3 --xla_disable_hlo_passes=cse"
os.environ["XLA_FLAGS"] = own
runpy.run_path(sys.argv[1])
assert (jax.device_count(), os.environ["XLA_FLAGS"]) == (3, own)
if hasattr(twice := jax.jit(lambda x: jax.lax.sin(x) * jax.lax.sin(x)), "lower"):
    assert twice.lower(1.0).compile().as_text().count(" sine(") == 2
"""


@pytest.mark.parametrize(
    ("line", "program"),
    [("0.10.2", "row_norms.py"), ("0.5.3", "constant_table.py"), ("0.2.18", "rolled_row.py")],
)
def test_cure_survives_a_program_that_assigns_its_own_flags(installed, line, program):
    python(installed("cpu", line), "-c", OWN_FLAGS, PROGRAMS / program)


def test_wrong_program_in_the_compilation_cache_is_not_reused(installed, room):
    env, program = installed("cpu", "0.7.2"), PROGRAMS / "constant_table.py"
    cache = {"JAX_COMPILATION_CACHE_DIR": room / "cache", "JAX_ENABLE_COMPILATION_CACHE": "true"}
    cache["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = 0
    python(env, program, status=1, JAXLOCK_FIXES=0, **cache)
    assert [*(room / "cache").iterdir()]
    python(env, program, **cache)


def test_smoke_fails_with_the_fixes_off(jaxlock, installed):
    command = "smoke", "--python", installed("cpu", "0.10.2"), "--only", "test_program_is_right"
    jaxlock(*command)
    output = jaxlock(*command, env={"JAXLOCK_FIXES": "0"}, status=1)
    assert "This is the known fault row-norms. JAXLOCK_FIXES turns its fix off." in output


def test_bisect_names_the_fault_that_it_lands_on(jaxlock, room):
    flags = "--json", "--good", "0.10.0", "--bad", "0.10.2"
    report = jaxlock("bisect", *flags, "--", "python", PROGRAMS / "row_norms.py", cwd=room).json
    assert report["first_bad"] == "0.10.2"
    assert "row-norms" in report["known_faults"]


FOR_AN_ABSENT_GPU = """
import json, os, runpy, sys
sys.path.insert(0, sys.argv[1])
import setting
setting.prepare(os.environ)
import chips, jax, jax.numpy as jnp

grow = runpy.run_path(sys.argv[1] + "/faults/programs/search_in_scan.py")["grow"]

def outcome(chip):
    where = jax.sharding.SingleDeviceSharding(chips.devices(chip)[0])
    try:
        grow.lower(jax.ShapeDtypeStruct((4,), jnp.float32, sharding=where)).compile()
    except RuntimeError as error:
        return str(error)
    return "compiled"

print(json.dumps({chip: outcome(chip) for chip in sys.argv[2:]}))
"""


def test_real_cuda_compiler_gets_the_fix_and_a_b200_is_refused(installed):
    """It compiles for GPUs that are not here. Nothing runs on one."""
    env = installed("cuda12", "0.12.1")

    def outcomes(*chips, **variables):
        suite = product.ROOT / "smoke_tests"
        output = python(env, "-c", FOR_AN_ABSENT_GPU, suite, *chips, **variables)
        return json.loads(output.strip().splitlines()[-1])

    usual = outcomes("A100", "B200")
    assert usual["A100"] == "compiled"
    assert "does not support this GPU" in usual["B200"]
    assert "Failed to evaluate instruction" in outcomes("A100", JAXLOCK_FIXES=0)["A100"]
    assert outcomes("B200", JAXLOCK_ALLOW_FAULTY_GPU=1)["B200"] == "compiled"


DAMAGED_RESULTS = """
import os, sys
sys.path.insert(0, sys.argv[1])
import setting
setting.prepare(os.environ)
from numerics import comparison, programs

assert len({program.name for program in programs.all_programs()}) >= 500
for program in programs.sample():
    values, reference = program.values().copy(), program.reference()
    assert comparison.disagreement(values, reference) is None, program.name
    assert "shape" in comparison.disagreement(values[None], reference)
    last = values.flat[-1]
    values.flat[-1] = ~last if values.dtype.kind in "biu" else last + 1 + abs(values).max()
    assert comparison.disagreement(values, reference).startswith("1 of "), program.name
"""


def test_numerical_programs_notice_one_wrong_element(installed):
    python(installed("cpu"), "-c", DAMAGED_RESULTS, product.ROOT / "smoke_tests")


def test_numerical_programs_find_a_real_fault_with_the_fixes_off(jaxlock, installed):
    command = "smoke", "--python", installed("cpu", "0.12.1"), "--numerics", "--only", "layer_norm"
    jaxlock(*command)
    assert "elements are wrong" in jaxlock(*command, env={"JAXLOCK_FIXES": "0"}, status=1)
