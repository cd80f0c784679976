"""The index of XLA's flags, and what is built on it, against real releases."""

import pytest

from jaxlock import environment
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.explain import explain
from jaxlock.environment.isolation import run_python
from jaxlock.measured import flag_table
from scripts.api_index import flags

PROGRAM = """import os
FAST = "--xla_gpu_enable_async_collectives=true --xla_gpu_enable_triton_softmax_fusion=true"
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " " + FAST
import jax
print(jax.numpy.ones(2).sum())
"""


@pytest.mark.parametrize("line", ["0.3.17", "0.4.25", "current"])
def test_the_index_has_what_a_line_accepts(installed, line):
    jaxlib = Catalog().record(Catalog().line(line), "cpu").first.versions["jaxlib"]
    assert flags.accepted_by(installed("cpu", line)) == flag_table.read().by_release()[jaxlib]


def test_a_real_abort_is_explained_and_repaired(jaxlock, installed, tmp_path):
    prefix = installed("cpu")
    (program := tmp_path / "train.py").write_text(PROGRAM)
    failed = run_python(environment.python_in(prefix), program)
    assert failed.status
    assert [each.fix for each in explain(failed.output)] == ["jaxlock migrate"] * 2

    jaxlock("migrate", program, "--write")
    passed = run_python(environment.python_in(prefix), program)
    assert (passed.status, passed.output.splitlines()[-1]) == (0, "2.0")

    variables = {"XLA_FLAGS": "--xla_gpu_graph_level=0"}
    output = jaxlock("doctor", "--python", prefix, env=variables, status=1)
    fix = "export XLA_FLAGS=--xla_gpu_enable_command_buffer="
    assert output.splitlines()[-1] == f"Smallest fix: {fix}"
