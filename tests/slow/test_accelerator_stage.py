"""The tests that only a real GPU or TPU gets, with simulated devices in its place.

This shows that they are right and that they can fail. It shows nothing of any accelerator.
"""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from jaxlock import environment, hardware
from jaxlock.registry import sources
from jaxlock.smoke import prepare, runner, stage

# Each is a pytest plugin, so it runs after the suite has set its variables.
WRONG = """
import functools, pytest
@pytest.fixture(autouse=True)
def _break(monkeypatch):
    import jax.experimental.pallas
    def off(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: real(*a, **k) * 1.01)
    off(jax.lax, "conv_general_dilated"), off(jax.lax, "psum"), off(jax.numpy.fft, "fft")
    monkeypatch.setattr(jax.experimental.pallas, "pallas_call", lambda *a, **k: lambda x: 2 * x)
"""
ONE_GPU_OF_TWO = """
import types, pytest
@pytest.fixture(autouse=True, scope="session")
def _pretend():
    import jax, setting
    jax.local_devices = lambda: [types.SimpleNamespace(platform="gpu", device_kind="A100")]
    setting.PLATFORM, setting.ACCELERATORS = "gpu", 2
"""
JOINED = """
import pytest
@pytest.fixture(autouse=True, scope="session")
def _join():
    import compat
    compat.join_job("127.0.0.1:{port}", 2, {rank}, [0])
"""


@pytest.fixture
def results(installed, tmp_path_factory):
    def run(line, name, plugin="", only=None, cpu_devices=8):
        env, folder = environment.inspect(installed("cpu", line)), tmp_path_factory.mktemp("plugin")
        tool, machine = prepare.pytest_for(env, sources.configured), hardware.Machine(env.platform)
        options = runner.Options(only=only, cpu_devices=cpu_devices)
        launch = runner.launch(env, tool, options, "cpu", machine)
        (folder / "plugin.py").write_text(plugin)
        variables = launch.variables | {"PYTHONPATH": str(folder), "PYTEST_PLUGINS": "plugin"}
        return stage.run(name, replace(launch, variables=variables)).results

    return run


@pytest.mark.parametrize("line", ["current", "0.8.3", "0.4.38"])
@pytest.mark.parametrize(
    ("plugin", "outcome"), [("", "passed"), (WRONG, "failed")], ids=["", "wrong"]
)
def test_the_workloads_are_compared_with_numpy(results, line, plugin, outcome):
    found = results(line, "accelerator", plugin)
    assert [result.outcome for result in found] == [outcome] * 5
    assert all("Not equal to tolerance" in x.message for x in found if x.outcome == "failed")


def test_a_gpu_that_jax_leaves_out_is_a_failure(results):
    (found,) = results("current", "core", ONE_GPU_OF_TWO, "default_backend")
    assert "JAX uses 1 of the 2 GPUs" in found.message


def test_collectives_keep_to_this_hosts_devices_in_a_job(results):
    with socket.create_server(("127.0.0.1", 0)) as free:
        plugins = [JOINED.format(port=free.getsockname()[1], rank=rank) for rank in range(2)]
    with ThreadPoolExecutor() as pool:
        tasks = pool.map(lambda x: results("current", "core", x, "pmap_collectives", 2), plugins)
    assert [result.outcome for task in tasks for result in task] == ["passed"] * 2
