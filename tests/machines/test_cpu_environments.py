"""An environment for the CPU meets a GPU. The driver is a stand-in, and the line is tiny."""

import pytest
from support import driver
from support.repositories import write
from support.suite import with_suite

PASSES = 'def test_it(fact):\n    fact("devices", {"platform": "cpu", "kind": "cpu", "count": 8})\n'
PYPROJECT = '[project]\nname = "mine"\nversion = "1"\ndependencies = ["{}==1.2.3"]\n'
REFUSAL = "JAX would run on the CPU"


@pytest.fixture
def a100(driver_library):
    found = {"LD_LIBRARY_PATH": str(driver_library)}
    return found | driver.description("580.65.06", [driver.Card("NVIDIA A100", 80)])


def test_one_that_auto_made_on_a_login_node(jaxlock, tiny_product, tmp_path, a100):
    jaxlock("install", env := tmp_path / "env")
    refused = jaxlock("install", env, env=a100, status=1)
    assert REFUSAL in refused
    assert "--target cuda12" in refused
    smoke = with_suite(tiny_product, tmp_path / "product", env, core=PASSES)
    only = "smoke", "--python", env, "--only", "it"
    assert REFUSAL in smoke(*only, env=a100, status=1)
    # The user asks for the CPU once, and that is remembered.
    jaxlock("install", env, "--target", "cpu", env=a100)
    jaxlock("install", env, env=a100)
    smoke(*only, env=a100)
    assert REFUSAL in jaxlock("install", env, "--target", "auto", env=a100, status=1)
    assert "has no CUDA plugin" in smoke(*only, "--require-device", status=1)


def test_one_of_a_project(jaxlock, project, a100):
    jaxlock("init")
    jaxlock("install", "env")
    assert "Change it with --target cuda12" in jaxlock("install", "env", env=a100, status=1)
    jaxlock("install", "env", "--target", "cuda12", env=a100)
    assert jaxlock("install", "env", "--json", env=a100).json["target"] == "cuda12"


def test_a_project_that_was_locked_for_the_cpu_alone(jaxlock, project, a100):
    jaxlock("init", "--target", "cpu")
    assert jaxlock("install", "env", "--json", env=a100).json["target"] == "cpu"


def test_a_bundle(jaxlock, a100):
    jaxlock("export", "--format", "bundle", "-o", "bundle")
    assert REFUSAL in jaxlock("install", "env", "--from", "bundle", env=a100, status=1)
    jaxlock("install", "env", "--from", "bundle", "--target", "cpu", env=a100)


def test_run_does_not_reuse_the_choice_of_a_job_that_hid_the_gpu(jaxlock, a100):
    prefix = "run", "--line", "1.2.3", "sh", "-c", "echo $CONDA_PREFIX"
    assert "-cpu-" in jaxlock(*prefix, env=a100 | {"CUDA_VISIBLE_DEVICES": ""}).out
    assert "-cuda12-" in jaxlock(*prefix, env=a100).out
    assert "hides every GPU" in jaxlock(*prefix, env=a100 | {"CUDA_VISIBLE_DEVICES": "1"}, status=1)


def test_uv_gets_a_plugin_only_from_a_requirement(jaxlock, project, a100):
    (project / "requirements.txt").unlink()
    write(project, {"pyproject.toml": (plain := PYPROJECT.format("jax"))})
    for flags in ([], ["--target", "cuda"]):
        refused = jaxlock("init", "--uv", *flags, env=a100, status=1)
        assert "uv add --frozen 'jax[cuda12]'" in refused
    assert (project / "pyproject.toml").read_text() == plain
    jaxlock("init", "--uv", "--target", "cpu", "--dry-run", env=a100)
    write(project, {"pyproject.toml": PYPROJECT.format("jax[cuda12]")})
    jaxlock("init", "--uv", env=a100)
    assert "jax-cuda12-plugin==1.2.3" in (project / "pyproject.toml").read_text()


def test_a_check_says_that_it_leaves_the_gpu_idle(jaxlock, project, a100):
    output = jaxlock("init", "--check", "python -c 'import jax'", env=a100)
    assert "the command runs on the CPU, and not on the NVIDIA A100" in output
    hidden = a100 | {"CUDA_VISIBLE_DEVICES": "1"}
    flags = "--check", "python -c 'import jax'", "--target", "cuda"
    assert f"error: {REFUSAL}" in jaxlock("init", *flags, env=hidden, status=1)
