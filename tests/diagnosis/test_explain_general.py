"""`explain` on errors that no table has: deliberate ones, faults of the machine, fatal signals."""

import subprocess
import sys

import pytest
from support import logs
from support.logs import plain

from jaxlock.diagnosis.explain import explain

STEPS = "The maximum number of solver steps was reached. Try increasing max_steps"
NO_CUDNN = (
    "E0101 cuda_dnn.cc:1] Could not create cudnn handle: CUDNN_STATUS_NOT_INITIALIZED\n"
    "E0101 cuda_dnn.cc:2] Memory usage: {} bytes free, 25430786048 bytes total.\n"
    "XlaRuntimeError: FAILED_PRECONDITION: DNN library initialization failed.\n"
).format


def own(error, source):
    return f'  File "a.py", line 3, in f\n    {source}\n{error}\n'


def first(text):
    found = explain(text)[0]
    return found, " ".join(found.text().split())


@pytest.mark.parametrize(
    "log",
    [
        f"EquinoxRuntimeError: {STEPS}.",
        f"equinox._errors._EquinoxRuntimeError: {STEPS}.\n\n-------\nMore on debugging.",
        f"XlaRuntimeError: INTERNAL: CpuCallback error: EqxRuntimeError: {STEPS}.",
    ],
)
def test_an_error_of_a_librarys_own_class_is_quoted(log):
    found, text = first(log)
    assert (found.severity, found.kind, found.fix) == ("warning", "not_skew", None)
    assert f'{STEPS}". That is probably not version skew' in text


@pytest.mark.parametrize("form", logs.FORMS)
@pytest.mark.parametrize("kind", ["NotImplementedError", "TypeError"])
def test_a_raise_in_a_library_is_quoted_with_its_distribution(form, kind):
    error = f"{kind}: (PLANE, CYLINDER) has no collision function"
    found, text = first(form(error, ("mujoco/mjx/_src/io.py", "f", f"raise {kind}(message)")))
    assert found.kind == "not_skew"
    assert found.message.startswith("mujoco-mjx")
    assert f'on purpose: "{error}' in text


@pytest.mark.parametrize(
    ("error", "source", "kind"),
    [
        ("TypeError: no such thing", "raise error.with_traceback(frames)", "unknown"),
        (
            "RuntimeError: It needs a newer version.",
            "raise RuntimeError(",
            "third_party_skew",
        ),
        ("ValueError: Unknown option 'fast'.", "raise ValueError(", "third_party_skew"),
        ("ValueError: Cannot restore this tree.", "raise ValueError(", "third_party_skew"),
        ("ImportError: Please install foo to plot.", "raise ImportError(", "broken_install"),
    ],
)
def test_a_raise_that_may_be_about_versions_is_not_acquitted(error, source, kind):
    assert first(plain(error, ("library/a.py", "f", source)))[0].kind == kind


def test_a_message_that_begins_later_and_its_cause_are_quoted():
    error = "ValueError: Exception encountered when calling Dense.call().\n\nThe rank is 3."
    _, text = first(logs.chained(error, ("keras/a.py", "f", "raise ValueError(")))
    assert "The rank is 3" in text
    assert "It followed from \"KeyError: 'x'\"" in text


@pytest.mark.parametrize(
    ("log", "advice"),
    [
        (plain("MemoryError: Unable to allocate 9 GiB for an array"), "batch size"),
        (plain("OSError: [Errno 28] No space left on device"), "Free some space"),
        (plain("requests.exceptions.ConnectionError: no route"), "network"),
        (plain("JaxRuntimeError: DEADLINE_EXCEEDED: Barrier timed out."), "other hosts"),
        (plain("zipfile.BadZipFile: File is not a zip file"), "Download"),
        (own("ValueError: all inputs need the same shape", "stack(x)"), "shapes"),
        (own("NameError: name 'model' is not defined", "model()"), "earlier cells"),
        ("/e/site-packages/lib/a.py:3: UserWarning: Chains run in turn.", "lib only warns"),
        ("step 5\nKilled\n", "SIGKILL"),
        ("slurmstepd: error: Detected 1 oom_kill event", "ran out of memory"),
        ("terminate called after throwing\n  what():  std::bad_alloc\nAborted\n", "memory"),
    ],
)
def test_what_is_not_versions_has_its_own_advice(log, advice):
    found, text = first(log)
    assert (found.kind, found.fix) == ("not_skew", None)
    assert advice in text


def test_a_full_gpu_is_told_by_its_free_memory():
    (found,) = explain(NO_CUDNN(7995392))
    assert found.kind == "not_skew"
    assert "The GPU is full: only 8 MB of 25.4 GB" in found.message


def test_ample_memory_puts_that_cause_last():
    (found,) = explain(NO_CUDNN(6 * 10**9))
    assert found.kind == "cuda_environment"
    assert "6.0 GB was free" in found.message
    assert "memory" in found.ways[-1]


@pytest.mark.parametrize(("size", "is_absurd"), [(10**10, False), (10**13, True)])
def test_the_size_of_a_refused_allocation_is_read(size, is_absurd):
    error = f"XlaRuntimeError: Out of memory while trying to allocate {size} bytes."
    _, text = first(error)
    assert f"{size / 10**9:,.1f} GB at once" in text
    assert ("broadcast by mistake" in text) == is_absurd


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("Segmentation fault (core dumped)", "SIGSEGV"),
        ("Process finished with exit code 135", "SIGBUS"),
        ("F0101 12:00:00.1 7 shape.cc:1] Check failed: a == b\n", '"Check failed: a == b"'),
        ("CalledProcessError: Command 'x' died with <Signals.SIGSEGV: 11>.", "SIGSEGV"),
        ("Fatal Python error: Aborted\nworker 2 was stopped with SIGKILL", "SIGABRT"),
        ("The Kernel crashed while executing code", "kernel crashed"),
    ],
)
def test_a_fatal_signal_is_an_error(log, words):
    found, text = first(log)
    assert (found.severity, found.kind) == ("error", "unknown")
    assert words in text


@pytest.mark.parametrize("log", ["Killed 3 idle workers", "exit code 11", "signal 90 of 100"])
def test_words_that_resemble_a_signal_are_none(log):
    assert "no error" in first(log)[1]


def test_a_crash_on_import_names_the_package(tmp_path):
    (site := tmp_path / "site-packages").mkdir()
    (site / "sklearn.py").write_text("import faulthandler\nfaulthandler._sigsegv()")
    command = [sys.executable, "-X", "faulthandler", "-c", "import sklearn"]
    ran = subprocess.run(command, env={"PYTHONPATH": str(site)}, capture_output=True, text=True)
    (found,) = explain(ran.stderr)
    assert (found.severity, found.kind, found.package) == (
        "error",
        "broken_install",
        "scikit-learn",
    )


@pytest.mark.parametrize(
    ("log", "kind", "advice"),
    [
        (
            plain(
                "RuntimeError: UNIMPLEMENTED: AllReduce for computation '%add' is not supported",
                ("jax/interpreters/xla.py", "backend_compile", "return backend.compile(built_c)"),
            ),
            "not_skew",
            "float32 or complex64 there, in place of bfloat16",
        ),
        (
            plain(
                "TypeError: One of xmap results has an out_axes specification of ['batch', ...], "
                "but is actually mapped along more axes defined by this xmap call: shard"
            ),
            "behaviour_change",
            "add shard to the out_axes",
        ),
        (
            own(
                "TypeError: <lambda>() missing 1 required positional argument: 'loops'",
                "env = maps.ResourceEnv(mesh)",
            ),
            "changed_signature",
            "ResourceEnv(physical_mesh, loops)",
        ),
    ],
)
def test_the_three_errors_of_mesh_transformer_jax(log, kind, advice):
    found, text = first(log)
    assert (found.kind, found.fix) == (kind, None)
    assert advice in text
