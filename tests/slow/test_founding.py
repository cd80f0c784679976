"""The five failures of docs/diagnosis.md: each error on a set that has it, and its cure."""

from pathlib import Path

import pytest
from support.tools import run, uv_pip

from jaxlock.diagnosis.explain import explain
from jaxlock.environment.isolation import without_network

NO_HARDWARE = {"JAX_PLATFORMS": "cpu", "JAX_PLATFORM_NAME": "cpu", "TPU_SKIP_MDS_QUERY": "1"}


def python(env, program, *args, devices=1, fails=False):
    """The last line that a program of founding/ prints, with no network."""
    assert without_network(), "old JAX and TensorFlow need `unshare -n`"
    command = [env / "bin" / "python", Path(__file__).parent / "founding" / program, *args]
    flags = {"XLA_FLAGS": f"--xla_force_host_platform_device_count={devices}"}
    output = run(*without_network(), *command, env=NO_HARDWARE | flags, status=int(fails))
    return output if fails else output.strip().splitlines()[-1]


@pytest.mark.parametrize("line", ["0.2.18", "current"])
def test_long_range_arena_needs_its_dict_frozen(installed, line):
    env = installed("cpu", line)
    error = python(env, "static_dict.py", fails=True)
    assert "Non-hashable static arguments are not supported" in error
    assert python(env, "static_dict.py", "frozen") == "4.0"


def test_enzyme_ad_needs_line_0_6_2(installed):
    env = installed("cpu", "0.6.2")
    uv_pip(env, "install", "--no-deps", "enzyme-ad==0.0.10")
    assert python(env, "enzyme_call.py") == "13.0"
    uv_pip(env, "install", "jax==0.7.2", "jaxlib==0.7.2")
    error = python(env, "enzyme_call.py", fails=True)
    assert "parameters to jaxpr equations must have __hash__ and __eq__ methods" in error


def test_mesh_transformer_needs_line_0_2_18(installed):
    env = installed("cpu", "0.2.18")
    assert python(env, "haiku_xmap.py") == "24.0"
    uv_pip(env, "install", "--no-deps", "dm-haiku==0.0.5", "jmp==0.0.2")
    assert python(env, "haiku_xmap.py", "older-jaxlib") == "24.0"
    uv_pip(env, "install", "--no-deps", "dm-haiku==0.0.6")
    error = python(env, "haiku_xmap.py", "older-jaxlib", fails=True)
    assert "line 308, in check_not_jax_transformed" in error
    assert "module 'jaxlib.xla_extension' has no attribute 'PmapFunction'" in error


@pytest.mark.parametrize(
    ("unedited", "advice"),
    [("loops", "physical_mesh, loops"), ("out_axes", "add shard"), ("bfloat16", "float32")],
)
def test_mesh_transformer_needs_three_edits(installed, unedited, advice):
    env = installed("cpu", "0.2.18")
    assert python(env, "xmap_edits.py", devices=8) == "1.0"
    error = python(env, "xmap_edits.py", unedited, devices=8, fails=True)
    assert advice in " ".join(explain(error)[0].ways)


def test_the_same_haiku_fails_in_the_same_place_on_an_untouched_jaxlib(installed):
    env = installed("cpu", "0.4.23")
    uv_pip(env, "install", "--no-deps", "jax==0.4.18", "jaxlib==0.4.18", "dm-haiku==0.0.6")
    error = python(env, "haiku_xmap.py", fails=True)
    assert "line 308, in check_not_jax_transformed" in error
    assert error.splitlines()[-1].startswith("AttributeError: module 'jax")


def test_trax_on_several_devices_needs_line_0_2_18(installed):
    env = installed("cpu", "0.2.18")
    needs = [
        "tensorflow-cpu==2.8.4",
        "tensorflow-datasets==4.4.0",
        "protobuf<3.20",
        "numpy==1.21.1",
    ]
    uv_pip(env, "install", "--exclude-newer=2022-12-01", *needs, "gin-config", "funcsigs", "psutil")
    uv_pip(env, "install", "--no-deps", "trax==1.3.7")
    assert python(env, "trax_trainer.py", devices=8) == "8 True"
    uv_pip(env, "install", "--no-deps", "jax==0.2.21")
    assert python(env, "trax_trainer.py") == "1 True"
    error = python(env, "trax_trainer.py", devices=8, fails=True)
    assert "unmapped_aval() missing 1 required positional argument: 'aval'" in error


def test_ferminet_kfac_needs_line_0_2_18(installed):
    env = installed("cpu", "0.2.18")
    assert python(env, "kfac_interpreter.py") == "12.0"
    uv_pip(env, "install", "--no-deps", "jax==0.2.27", "typing-extensions")
    error = python(env, "kfac_interpreter.py", fails=True)
    assert "module 'jax.core' has no attribute 'extract_call_jaxpr'" in error
