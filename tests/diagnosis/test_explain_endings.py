"""`explain` finds the failure that ended a program, among noise and its consequences."""

import subprocess
import sys

import pytest
from support.logs import START_UP_NOISE, plain

from jaxlock.diagnosis.explain import explain, reader

REMOVED = plain("AttributeError: module 'jax' has no attribute 'tree_map'", ("a/b.py", "f", ""))
OLD_DRIVER = "E0101 cuda_dnn.cc:1] CUDA driver version is insufficient for CUDA runtime version\n"
CONSEQUENCES = (
    "E0101 cuda_dnn.cc:2] Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR\n"
    "XlaRuntimeError: FAILED_PRECONDITION: DNN library initialization failed.\n"
)


def errors(text):
    return [each for each in explain(text) if each.severity == "error"]


@pytest.mark.parametrize("line", [*START_UP_NOISE.splitlines(), START_UP_NOISE])
def test_start_up_noise_is_no_error(line):
    assert errors(f"{line}\nstep 1, loss 0.5\ndone\n") == []


@pytest.mark.parametrize(
    ("reason", "count"),
    [("operation cuInit(0) failed: Unknown CUDA error 303", 0), ("Unable to load cuSOLVER.", 1)],
)
def test_a_cuda_plugin_that_finds_no_driver_is_no_error(reason, count):
    start = "Jax plugin configuration error: Exception when calling jax_plugins.xla_cuda12.init()\n"
    assert len(errors(start + plain(f"RuntimeError: {reason}") + "[CpuDevice(id=0)]\n")) == count


def test_noise_does_not_hide_skew():
    assert [each.symbol for each in errors(START_UP_NOISE + REMOVED)] == ["jax.tree_map"]
    assert explain(START_UP_NOISE + REMOVED)[0].symbol == "jax.tree_map"


def test_noise_does_not_stand_in_for_an_unknown_error():
    first, *_ = found = explain(START_UP_NOISE + plain("KeyError: 'label'"))
    assert first.kind == "unknown"
    assert "KeyError: 'label'" in first.message
    assert {each.severity for each in found} == {"warning"}


def test_the_ending_is_read_after_more_errors_than_are_examined(monkeypatch):
    monkeypatch.setattr(reader, "_MOST_READINGS", 3)
    earlier = "".join(
        plain(f"AttributeError: module 'jax' has no attribute 'x{n}'") for n in range(9)
    )
    assert explain(earlier + REMOVED)[0].symbol == "jax.tree_map"


def test_a_cause_hides_its_consequences():
    assert "memory" in explain(CONSEQUENCES)[0].text()
    (found,) = explain(OLD_DRIVER + CONSEQUENCES)
    assert "driver is too old" in found.message


def test_an_error_that_was_survived_is_only_a_warning():
    ending, earlier = explain(REMOVED + "retrying\nstep 5\n" + plain("ZeroDivisionError: division"))
    assert (ending.kind, earlier.severity) == ("unknown", "warning")
    assert earlier.message.startswith("Earlier in the log")


@pytest.mark.parametrize(
    "after",
    [
        "\nThe above exception was the direct cause of the following exception:\n\n"
        + plain("RuntimeError: the model did not load"),
        plain("subprocess.CalledProcessError: Command 'train' returned non-zero exit status 1."),
    ],
)
def test_an_ending_that_passes_an_error_on(after):
    assert [each.symbol for each in errors(REMOVED + after)] == ["jax.tree_map"]


@pytest.mark.parametrize("name", ["GpuAllocatorConfig", "get_tpu_client"])
def test_a_name_that_depends_on_the_build_is_not_dated(name):
    (found,) = explain(f"AttributeError: module 'jaxlib.xla_extension' has no attribute '{name}'")
    assert (found.severity, found.jax, found.line) == ("warning", (None, None), None)


def test_a_file_of_the_user_shadows_jax():
    text = (
        'Traceback (most recent call last):\n  File "/work/jax.py", line 1, in <module>\n'
        "ModuleNotFoundError: No module named 'jax.numpy'; 'jax' is not a package\n"
    )
    (found,) = explain(text)
    assert (found.kind, found.ways) == ("not_skew", ("Rename that file.",))


def test_a_crash_beside_a_plugin_of_another_version():
    versions = "jaxlib==0.4.38\njax-cuda12-plugin=={}\nSegmentation fault (core dumped)\n".format
    assert explain(versions("0.4.38"))[0].kind == "unknown"
    assert explain(versions("0.5.0"))[0].fix.endswith("jax-cuda12-pjrt==0.4.38")


@pytest.mark.parametrize("mode", ["r", "w"])
@pytest.mark.parametrize("path", ["absent/data.npz", "."])
def test_a_file_that_the_users_own_code_cannot_open_is_not_skew(tmp_path, path, mode):
    (tmp_path / "main.py").write_text(f"open({path!r}, {mode!r})")
    ran = subprocess.run([sys.executable, "main.py"], cwd=tmp_path, capture_output=True, text=True)
    assert [each.kind for each in explain(ran.stderr)] == ["not_skew"]
    of_a_package = ran.stderr.replace(repr(path), "'/env/site-packages/flax/py.typed'")
    assert [each.kind for each in explain(of_a_package)] == ["broken_install"]
