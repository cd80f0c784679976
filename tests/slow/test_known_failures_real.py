"""`explain` on what real programs print: known failures with their cures, and healthy runs."""

import functools
import subprocess

import pytest
from support.known_failures import PROGRAMS, ROWS, is_answered_by
from support.tools import uv_pip

from jaxlock._util.cache import scratch_dir
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.explain import explain
from jaxlock.environment.isolation import without_network

IMPORTS = "import jax, jax.numpy as jnp, numpy as np\n"
HEALTHY = """
import logging, os, warnings
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"
logging.basicConfig(level=logging.DEBUG)
warnings.simplefilter("always")
import jax, jax.numpy as jnp, chex, flax.linen as nn, haiku, optax
model, x = nn.Dense(1), jnp.ones((4, 2))
params = model.init(jax.random.PRNGKey(0), x)
optimizer = optax.sgd(0.1)
state = optimizer.init(params)
for step in range(3):
    loss, grads = jax.jit(jax.value_and_grad(lambda p: (model.apply(p, x) ** 2).mean()))(params)
    updates, state = optimizer.update(grads, state)
    params = optax.apply_updates(params, updates)
    print("step", step, "loss", loss, jax.devices())
"""


@pytest.fixture(scope="module")
def environment(jaxlock):
    """Return a function that makes a line with requirements over it, once for each."""
    with scratch_dir() as folder:

        @functools.cache
        def make(description):
            line, *requirements = description.split()
            prefix = folder / str(make.cache_info().currsize)
            jaxlock("install", prefix, "--line", line, "--target", "cpu")
            if requirements:
                uv_pip(prefix, "install", *requirements, f"jax=={line}")
            return prefix

        yield make


def run(prefix, program, folder):
    folder.mkdir()
    (folder / "train.py").write_text(program)
    command = [*without_network(), prefix / "bin/python", "train.py"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=folder, text=True, **streams)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_row_answers_the_real_error_and_its_cure_works(name, environment, tmp_path):
    case = PROGRAMS[name]
    failed = run(environment(case["fails"]), IMPORTS + case["program"], tmp_path / "before")
    assert failed.returncode
    assert is_answered_by(ROWS[name], failed.stdout), failed.stdout
    program = IMPORTS + case["program"].replace(*case.get("edit", ("", "")))
    cured = run(environment(case.get("passes", case["fails"])), program, tmp_path / "after")
    assert cured.returncode == 0, cured.stdout


@pytest.mark.parametrize(
    ("fails", "program", "fix"),
    [
        ("0.6.2 transformers==5.0.0", "from transformers import FlaxAutoModel", "transformers<5"),
        ("0.4.25 dm-haiku==0.0.9", "import haiku", "dm-haiku>=0.0.11"),
        ("0.3.17", "from flax import optim", None),
    ],
)
def test_the_fix_for_a_library_works(fails, program, fix, environment, tmp_path):
    found = explain(run(environment(fails), program, tmp_path / "before").stdout)[0]
    assert fix in (None, *found.requirements, found.library_fix)
    cure = f"{fails.split()[0]} {fix}" if fix else found.line
    assert run(environment(cure), program, tmp_path / "after").returncode == 0


@pytest.mark.parametrize("line", Catalog().lines())
def test_a_healthy_run_gives_no_error(line, environment, tmp_path):
    finished = run(environment(line), HEALTHY, tmp_path / "run")
    assert finished.returncode == 0, finished.stdout
    assert "DEBUG" in finished.stdout
    assert [x.text() for x in explain(finished.stdout) if x.severity == "error"] == []


def test_a_cuda_line_on_a_machine_with_no_gpu_gives_no_error(installed, tmp_path):
    finished = run(installed("cuda"), HEALTHY, tmp_path / "run")
    assert finished.returncode == 0, finished.stdout
    assert [x.text() for x in explain(finished.stdout) if x.severity == "error"] == []
