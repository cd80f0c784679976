"""`doctor` on environments that really fail. tests/slow/test_doctor_real.py has the real JAX."""

import os
import shlex
import sys

import pytest
from support.product import Command
from support.toy_stack import Toy, summary

from jaxlock.hardware import Gpu, Machine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the toy environments are Linux's")

CUDA_WHEELS = ["nvidia-cudnn-cu12<10,>=9.1; extra == 'with-cuda'"]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    return Toy(tmp_path / "my env")


def test_a_library_that_fails_on_import(toy):
    toy.jax("0.6.0").add("unheard-of", "1.0", "import jax\nmap = jax.tree_map", ["jax"])
    toy.add("user-of-it", "1.0", "import jax, unheard_of", ["jax"])
    before = sorted(toy.prefix.rglob("*"))
    output = Command()("doctor", "--python", toy.prefix, "--json", status=1)
    (found,) = output.json["findings"]
    assert (found["severity"], found["package"], found["symbol"]) == (
        "error",
        "unheard-of",
        "jax.tree_map",
    )
    assert found["jax"]["max"] == "0.5.3"
    assert shlex.split(found["fix"])[-2:] == ["jax==0.5.3", "jaxlib==0.5.3"]
    assert os.path.expandvars(shlex.split(found["fix"])[4]) == str(toy.prefix / "bin" / "python")
    assert sorted(toy.prefix.rglob("*")) == before


def test_a_use_that_may_never_run_is_a_warning_with_its_place_and_no_fix(toy):
    toy.jax("0.6.0").add("lib", "1.0", step="import jax\n\ndef step(): return jax.tree_map")
    output = Command()("doctor", "--python", toy.prefix)
    assert "warning: lib 1.0 (lib/step.py:3) uses jax.tree_map" in output
    assert not any(x in output for x in ("  fix:", "first warning", "pip install", "Downgrade"))


def test_guards_tests_and_dead_code_are_not_reported(toy):
    toy.jax("0.6.0").add(
        "lib",
        "1.0",
        "import jax\nif hasattr(jax, 'tree_map'): jax.tree_map\n",
        ["jax>=0.5"],
        step_test="import jax\njax.tree_map",
        dead="import jax\ndef f(): jax.linear_util",
    )
    assert summary(toy.examine()) == []


def test_a_subpackage_that_fails_is_an_error(toy):
    toy.jax("0.6.0").add("lib", "1.0", nn__init="from . import a", nn__a="from jax import tree_map")
    assert summary(toy.examine()) == [("error", "removed_api", "lib", "jax.tree_map")]


def test_a_missing_package_matters_only_if_it_is_declared(toy):
    toy.jax("0.6.0").add("optional", "1.0", "import jax, absent", ["jax"])
    report = toy.add("needy", "1.0", "import jax, absent", ["jax", "absent"]).examine()
    assert summary(report) == [("error", "broken_install", "needy", None)]
    assert report.fix.endswith("bin/python absent")


def test_the_fix_suits_the_other_packages(toy):
    toy.jax("0.4.26").add("numpy", "2.0.0").add("scipy", "1.14.0")
    toy.add("lib", "1.0", "from jax import linear_util", ["jax"]).add(
        "needy", "1.0", requires=["numpy>=2"]
    )
    fix = shlex.split(toy.examine().fix)
    if sys.version_info < (3, 13):
        assert fix[5:] == ["jax==0.4.23", "jaxlib==0.4.23", "numpy<2", "scipy<1.13", "needy"]
    else:  # pip has no such jaxlib for this Python
        assert fix[:2] == ["jaxlock", "install"]


def test_an_editable_install_is_read(toy, tmp_path):
    (source := tmp_path / "checkout" / "mine").mkdir(parents=True)
    (source / "__init__.py").write_text("import jax\njax.tree_map")
    (info := toy.site / "mine-1.0.dist-info").mkdir()
    (info / "RECORD").write_text("mine.pth,,\n")
    (toy.site / "mine.pth").write_text(str(source.parent))
    assert summary(toy.jax("0.6.0").examine()) == [("error", "removed_api", "mine", "jax.tree_map")]


def test_a_jax_that_is_newer_than_the_index(toy):
    toy.jax("99.0.0").add("lib", "1.0", "import jax\ndef f(): return jax.jit, jax.grad")
    report = toy.examine()
    assert summary(report) == [("warning", "removed_api", "lib", "jax.grad")]
    assert "does not know jax 99.0.0" in report.unchecked[0]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import ctypes; ctypes.string_at(0)", "crashes (Segmentation fault)"),
        ("import time; time.sleep(60)", "hangs"),
        ("import os; os.system('sleep 5')", "hangs"),
        ("raise OSError('disk')", "fails with OSError: disk"),
    ],
)
def test_a_jax_that_does_not_start(toy, code, words):
    (found,) = toy.jax("0.6.0", code).examine(timeout=1 if "sleep" in code else 60).findings
    assert found.severity == "error"
    assert f"`import jax` {words}" in found.message


def test_a_library_that_crashes_does_not_hide_the_next(toy):
    toy.jax("0.6.0").add("a", "1", "import jax, os; os.abort()", ["jax"]).add(
        "b", "1", "from jax import tree_map"
    )
    assert [(x.severity, x.package) for x in toy.examine().findings] == [
        ("error", "a"),
        ("error", "b"),
    ]


@pytest.mark.parametrize(("code", "severity"), [("raise RuntimeError", "error"), ("", "warning")])
def test_a_bad_pair_is_an_error_only_if_it_fails(toy, code, severity):
    report = toy.jax("0.4.34", code, jaxlib="0.4.38").examine()
    assert summary(report) == [(severity, "jax_jaxlib_mismatch", "jax", None)]
    assert report.fix.endswith("jaxlib==0.4.34")


def test_two_installs_in_one_folder(toy):
    assert summary(toy.jax("0.6.0").add("jaxlib", "0.6.2").examine()) == [
        ("warning", "broken_install", "jaxlib", None)
    ]


def test_a_scipy_that_is_too_new(toy):
    toy.add("lib", "1.0", "import jax.scipy.linalg", ["jax"])
    toy.jax("0.4.20", scipy__init="", scipy__linalg="import scipy.linalg; scipy.linalg.tril").add(
        "scipy", "1.13.0", linalg=""
    )
    report = toy.examine()
    assert summary(report) == [("error", "third_party_skew", "jax", "scipy.linalg.tril")]
    assert report.fix.endswith('"scipy<1.13"')


@pytest.mark.parametrize(
    ("library", "name", "fix"),
    [("ml-dtypes", "float8_x", "ml-dtypes==0."), ("numpy", "float_", "numpy<2")],
)
def test_a_name_that_only_the_run_shows_to_be_missing(toy, library, name, fix):
    module = library.replace("-", "_")
    report = toy.jax("0.4.30", f"import {module}; {module}.{name}").add(library, "9.0").examine()
    assert summary(report) == [("error", "third_party_skew", "jax", f"{module}.{name}")]
    assert fix in report.fix.partition("bin/python")[2]


def with_cuda(toy, plugin="0.6.2", cudnn="91002"):
    versions = f"""
def cuda_driver_get_version(): return 0
def cudnn_build_version(): return 90800
def cudnn_get_version(): return {cudnn}
def __getattr__(name):
    if name.startswith('_'): raise AttributeError(name)
    return lambda: 12000
"""
    toy.jax("0.6.2", "def devices(kind): pass", _src__init="", _src__lib="cuda_path = None")
    toy.add("jax-cuda12-pjrt", plugin)
    return toy.add("jax-cuda12-plugin", plugin, requires=CUDA_WHEELS, _versions=versions)


def test_a_plugin_of_another_version(toy):
    report = with_cuda(toy, "0.7.2").examine()
    assert summary(report) == [("error", "plugin_mismatch", "jaxlib", None)]
    assert report.fix.endswith("jax-cuda12-plugin==0.6.2 jax-cuda12-pjrt==0.6.2")


@pytest.mark.parametrize(("cudnn", "severity"), [("8.9.2.26", "error"), ("9.10.2", "warning")])
def test_torch_pins_another_cudnn(toy, cudnn, severity):
    with_cuda(toy).add("nvidia-cudnn-cu12", cudnn)
    (found,) = (
        toy.add("torch", "2.1.1", requires=["nvidia-cudnn-cu12==8.9.2.26"]).examine().findings
    )
    assert (found.severity, found.kind) == (severity, "cuda_environment")
    assert "torch 2.1.1 pins" in found.message


def test_a_library_on_the_loader_path_hides_the_wheel(toy, tmp_path, monkeypatch):
    with_cuda(toy, cudnn="90100 if __import__('os').getenv('LD_LIBRARY_PATH') else 91002")
    for folder in (toy.site / "nvidia" / "cudnn" / "lib", tmp_path / "cuda"):
        folder.mkdir(parents=True)
        (folder / "libcudnn.so.9").touch()
    assert summary(toy.examine()) == []
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "cuda"))
    (found,) = toy.examine().findings
    assert (found.severity, found.fix) == ("error", "unset LD_LIBRARY_PATH")
    assert "hides the environment's libcudnn.so.9" in found.message
    (driver := tmp_path / "the driver").mkdir()
    (driver / "libcuda.so.1").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path / 'cuda'}:{driver}")
    assert toy.examine().fix == f"export LD_LIBRARY_PATH='{driver}'"


def test_the_machine(toy):
    """These machines are descriptions, and not hardware."""
    gpu = Machine("linux-64", driver="535.1", gpus=(Gpu("A100", 80),))
    toy.jax("0.7.2")
    assert "jax[cuda12]==0.7.2" in toy.examine(gpu).fix
    assert "jax[tpu]==0.7.2" in toy.examine(Machine("linux-64", tpus=("v5e",))).fix
    toy.add("jax-cuda13-plugin", "0.7.2").add("jax-cuda13-pjrt", "0.7.2")
    (found,) = toy.examine(gpu).findings
    assert (found.severity, "needs driver 580" in found.message) == ("error", True)


def test_a_gpu_that_does_not_compute(toy):
    failure = "raise RuntimeError('FAILED_PRECONDITION: DNN library initialization failed')"
    (with_cuda(toy).site / "jax" / "numpy.py").write_text(failure)
    (found,) = toy.examine(Machine("linux-64", driver="580.1", gpus=(Gpu("A100", 80),))).findings
    assert (found.severity, "cuDNN did not start" in found.message) == ("error", True)


def test_the_report_does_not_say_who_the_user_is(tmp_path):
    toy = Toy(tmp_path / "grace" / "env")
    toy.jax("0.6.0").add("lib", "1.0", "import jax\njax.tree_map", ["jax"])
    toy.add(
        "leak",
        "1.0",
        "import jax\nraise OSError(__file__ + ' https://me:hunter2@example.org')",
        ["jax"],
    )
    for variables in ({"HOME": str(tmp_path / "grace")}, {"USER": "grace", "LOGNAME": "grace"}):
        output = Command()("doctor", "--python", toy.prefix, status=1, env=variables)
        assert "leak/__init__.py" in output
        assert not any(word in output for word in ("grace", "hunter2"))


def test_wrong_use(toy):
    assert "has no jax" in Command()("doctor", "--python", toy.prefix, status=2)
    assert "not both" in Command()("doctor", "list.txt", "--python", toy.prefix, status=2)
