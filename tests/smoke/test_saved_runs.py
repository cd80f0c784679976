"""`smoke --evidence` proves only an exact lock, and `--report` keeps any run."""

import os
from pathlib import Path

import pytest
from support import packages, product
from support.suite import with_suite
from support.tools import uv_pip

from jaxlock._util import sealed
from jaxlock.hardware import emulator
from jaxlock.smoke.result import portable_line
from jaxlock.smoke.saved_run import SavedRun

DEVICES = """
def test_devices(fact):
    fact("devices", {"platform": "cpu", "kind": "cpu", "count": 8})
"""
FAILING = "def test_it():\n    raise OSError(f'cannot open {__file__}')\n"


@pytest.fixture
def smoke(env, tiny_product, tmp_path):
    def run(*flags, status=0, variables=None, **stages):
        command = with_suite(tiny_product, tmp_path / "product", env, core=DEVICES, **stages)
        return command("smoke", "--python", env, *flags, status=status, env=variables)

    return run


def test_proof_names_the_lock_and_what_ran(smoke, tmp_path):
    path = tmp_path / "new folder" / "run.json"
    report = smoke("--evidence", path, "--json").json
    run = sealed.read(SavedRun, path)
    assert (run.lock.line, run.lock.record) == ("1.2.3", product.record().digest)
    assert (run.target, run.platform) == ("cpu", product.HERE)
    assert (run.proof.level, run.proof.passed, run.proof.suite) == ("ran", 1, report["suite"])


def test_files_of_format_1_open_whole():
    """The first release with --evidence and --report wrote these two, from made-up results."""
    folder = Path(__file__).with_name("stored")
    paths = folder / "evidence-format-1.json", folder / "report-format-1.json"
    passed, failed = (sealed.read(SavedRun, path) for path in paths)
    assert (passed.lock.line, passed.proof.level, passed.proof.passed) == ("0.6.2", "ran", 2)
    assert passed.proof.gpu_architectures == {"jaxlib": (70, 80)}
    assert failed.failed == {"core/test_grad.py::test_grad": "AssertionError: wrong value"}
    assert [passed.dumps(), failed.dumps()] == [path.read_text() for path in paths]


def test_run_under_an_emulator_is_not_called_ran(smoke, tmp_path):
    output = smoke("--evidence", tmp_path / "run.json", variables={emulator.VARIABLE: "QEMU 10"})
    proof = sealed.read(SavedRun, tmp_path / "run.json").proof
    assert (proof.level, proof.emulator) == ("emulated", "QEMU 10")
    assert "evidence: emulated" in output


@pytest.mark.parametrize(
    ("kernel", "found"), [("x86_64", "an emulator of aarch64 on x86_64"), ("aarch64", None)]
)
def test_program_for_another_processor_is_emulated(home, monkeypatch, tmp_path, kernel, found):
    (tmp_path / "arch").write_text(kernel + "\n")
    monkeypatch.setattr(emulator, "KERNEL_ARCHITECTURE", tmp_path / "arch")
    monkeypatch.setattr(emulator.sys, "platform", "linux")
    assert emulator.detect("linux-aarch64") == found


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("edit", "flax/__init__.py"),
        ("tool==1.0", "tool 1.0"),
        ("flax==2.0", "flax"),
        ("jax==1.2.4", "jax 1.2.4 is not one of the lines"),
    ],
)
def test_environment_that_is_not_its_lock_gives_no_proof(
    smoke, env, site, mirror, tmp_path, change, cause
):
    if change == "edit":
        (site / "flax" / "__init__.py").unlink()
        (site / "flax" / "__init__.py").write_text("__version__ = '1.1'\n")
    else:
        mirror.add(packages.wheel(*change.split("==")))
        uv_pip(env, "install", "--no-deps", "--default-index", mirror.index, change)
    output = smoke("--evidence", tmp_path / "run.json", status=1)
    assert cause in output
    assert "--report FILE" in output
    assert not (tmp_path / "run.json").exists()


def test_failed_run_leaves_an_older_proof_as_it_was(smoke, tmp_path):
    (tmp_path / "run.json").write_text("older")
    assert "did not pass" in smoke("--evidence", tmp_path / "run.json", status=1, packages=FAILING)
    assert (tmp_path / "run.json").read_text() == "older"


def test_report_keeps_a_failed_run_without_this_machines_folders(smoke, tmp_path):
    smoke("--report", tmp_path / "run.json", status=1, packages=FAILING)
    run = sealed.read(SavedRun, tmp_path / "run.json")
    assert (run.lock, run.proof.level, run.versions["jax"]) == (None, "locked", "1.2.3")
    assert [*run.failed.values()] == ["OSError: cannot open test_packages.py"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--evidence", "."), "is not a file"),
        (("--evidence", ""), "is not a file"),
        (("--report", "-"), "is not a file"),
        (("--report", os.devnull + "/run.json"), "cannot write in"),
        (("--evidence", "run.json", "--only", "jit"), "Drop --only"),
        (("--report", "run.json", "--distributed"), "Drop --distributed"),
    ],
)
def test_bad_flags_are_refused_before_the_run(jaxlock, flags, cause):
    assert cause in jaxlock("smoke", *flags, status=2)


@pytest.mark.parametrize(
    "path",
    [
        "/home/ada/env/lib/python3.12/site-packages/x.py",
        r"C:\Users\Ada Byron\env\Lib\site-packages\x.py",
        r"c:\\Users\\Ada Byron\\Temp\\x.py",
        "D:/runs/ada/x.py",
    ],
)
def test_error_names_no_folder(path):
    assert portable_line(f"OSError: '{path}' at 0x00007FF6\nmore") == "OSError: 'x.py'"
