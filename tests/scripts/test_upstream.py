"""The libraries' own tests run on a tiny line, from tiny source releases that are written here."""

import io
import os
import subprocess
import sys
import tarfile
import time
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest
from support import checkout, packages, product

from jaxlock._util import files
from jaxlock.environment import isolation
from jaxlock.errors import handled
from jaxlock.install import pytest_set
from jaxlock.record import PlatformLock, Record, Request
from jaxlock.registry import sources
from scripts import derived_files
from scripts.docs import upstream_tables
from scripts.pipeline.repository import Repository
from scripts.upstream import audit, ledger, results, schedule, suites
from scripts.upstream.__main__ import main
from scripts.upstream.results import Failure, FileResult, Results

REAL_PYTEST = Path(pytest.__file__).parents[1]
VERSIONS = {"flax": "1.0", "jax": "1.2.3", "jaxlib": "1.2.3"}
SETTINGS = """\
lines = ["current"]
timeout = {timeout}
[suites.flax]
in_source = ["tests/*_test.py"]
needs = {needs}
preload = ["jax", "flax"]
"""
ROW = """\
[[failures]]
library = "flax"
tests = ["tests/a_test.py::test_bad*"]
error = "no attribute"
kind = "incompatibility"
reason = "It calls a name that JAX dropped."
lines = ["1.2.3"]
program = "import jax; jax.gone"
"""
BAD = Failure("test_bad", "AttributeError: module 'jax' has no attribute 'gone'")
#: The task in a process of its own, with what the fixture `site` changes in this one.
TASK = """
import pathlib, sys
from jaxlock.install import pytest_set
from jaxlock.registry import sources
from scripts.upstream.__main__ import main
root, pytest = sys.argv[1:]
sources.public = sources.configured
pytest_set.cached = lambda *_: pytest
main([], pathlib.Path(root))
"""

needs_isolation = pytest.mark.skipif(
    not isolation.without_network(), reason="the network cannot be taken away here"
)


@pytest.fixture
def root(tmp_path):
    """A checkout with two tiny lines, one suite and an empty ledger."""
    checkout.write(root := tmp_path / "checkout")
    for line in ("1.2.3", "1.0.0"):
        record = product.record(line=line)
        files.write_text(root / "lockfiles" / line / "cpu" / "record.json", record.dumps())
    lock = {product.HERE: PlatformLock((), (product.PYTEST.package,))}
    tool = Record("tools", "pytest", Request("3.9", ()), lock)
    files.write_text(root / "lockfiles" / "tools" / "pytest.json", tool.dumps())
    configure(root)
    files.write_text(root / ledger.FILE, "")
    return root


@pytest.fixture
def site(mirror, monkeypatch):
    """The mirror as the public index. The line borrows the pytest that runs these tests."""
    monkeypatch.setattr(sources, "public", sources.configured)
    monkeypatch.setattr(pytest_set, "cached", lambda *_: REAL_PYTEST)
    monkeypatch.setattr(derived_files, "write", lambda _: None)  # the lines have no evidence
    return mirror


def configure(root, timeout=60, needs=()):
    files.write_text(root / suites.FILE, SETTINGS.format(timeout=timeout, needs=[*needs]))


def release(site, **tests):
    """Publish a source release of flax with these test files, and a flax that must not be used."""
    contents = {f"tests/{name}_test.py": dedent(text) for name, text in tests.items()}
    contents["flax/__init__.py"] = "raise SystemExit"
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in contents.items():
            entry = tarfile.TarInfo(f"flax-1.0/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    data = buffer.getvalue()
    changes = {"filename": "flax-1.0.tar.gz", "sha256": packages.sha256(data), "size": len(data)}
    site.add(packages.Built(replace(product.WHEELS["flax"].package, **changes), data))


def task(root, *arguments):
    return handled(lambda: main(arguments, root))


def stored(root, name, line="1.2.3"):
    return results.read(root, line, "flax").files[f"tests/{name}_test.py"]


def store(root, result, line="1.2.3", versions=VERSIONS):
    found = Results(line, "flax", versions, "2026-01-02", files={"tests/a_test.py": result})
    results.write(root, found)


@needs_isolation
def test_every_kind_of_outcome_is_counted(root, site, monkeypatch, capsys):
    monkeypatch.setenv("MY_TOKEN", "secret")
    configure(root, timeout=2)
    network = os.readlink("/proc/self/ns/net")
    release(
        site,
        a=f"""
            import os, signal, time, unittest
            import jax, pytest

            def test_is_isolated():
                assert os.readlink("/proc/self/ns/net") != {network!r}
                assert os.environ["JAX_PLATFORMS"] == "cpu" and "MY_TOKEN" not in os.environ
                jax.touched = True
            def test_skips(): pytest.skip()
            @pytest.mark.xfail
            def test_is_expected_to_fail(): assert False
            def test_needs_the_optimiser(): assert "XLA_FLAGS" not in os.environ
            def test_crashes(): os.kill(os.getpid(), signal.SIGSEGV)
            def test_hangs_at_first():
                if "XLA_FLAGS" in os.environ: time.sleep(60)
            class Cases(unittest.TestCase):
                def test_bad(self): open(os.path.join(os.getcwd(), "golden.pkl"))
        """,
        b="import jax\ndef test_has_a_fresh_process(): assert not hasattr(jax, 'touched')",
        c="import tensorflow_of_the_tests",
    )
    assert task(root) == 1
    first = stored(root, "a")
    assert (first.tests, first.passed, first.skipped, first.not_reached) == (7, 3, 2, 0)
    assert first.passed_alone == ("test_needs_the_optimiser", "test_hangs_at_first")
    assert first.failed == (
        Failure("test_crashes", "Crash: the process ended with SIGSEGV"),
        Failure(
            "Cases::test_bad",
            "FileNotFoundError: [Errno 2] No such file or directory: 'golden.pkl'",
        ),
    )
    assert stored(root, "b").passed == 1
    missing = "ModuleNotFoundError: No module named 'tensorflow_of_the_tests'"
    assert stored(root, "c").load_error == missing
    assert "Failures that no row of the ledger explains: 3" in capsys.readouterr().out
    assert "golden.pkl" in (root / ".pixi/upstream/1.2.3-flax.log").read_text()


@needs_isolation
def test_a_test_that_never_ends_fails(root, site):
    configure(root, timeout=1)
    release(site, a="import time\ndef test_hangs(): time.sleep(60)")
    assert task(root) == 1
    assert stored(root, "a").failed == (Failure("test_hangs", "Timeout: no result in 1 s"),)


@needs_isolation
def test_a_killed_run_resumes_at_the_next_test(root, site, tmp_path):
    diary = tmp_path / "diary"
    release(
        site,
        a=f"""
            import pathlib, time
            diary = pathlib.Path({str(diary)!r})
            def note(word):
                with diary.open("a") as file: print(word, file=file)
            def test_first():
                note("first")
                time.sleep(1)
            def test_second():
                note("second")
                if diary.read_text().count("second") == 1: time.sleep(60)
        """,
    )
    command = [sys.executable, "-c", TASK, root, REAL_PYTEST]
    with subprocess.Popen(command, cwd=product.ROOT) as child:
        while child.poll() is None and not (
            diary.exists() and "second" in diary.read_text() and stored(root, "a").passed
        ):
            time.sleep(0.02)
        child.kill()
    assert (stored(root, "a").passed, stored(root, "a").not_reached) == (1, 1)
    assert task(root) == 0
    assert diary.read_text().split() == ["first", "second", "second"]
    assert stored(root, "a").passed == 2


@needs_isolation
def test_every_file_and_function_has_a_turn_before_any_has_a_second(root, site, tmp_path):
    diary = tmp_path / "diary"
    text = f"""
        import pytest, time
        def note(word):
            with open({str(diary)!r}, "a") as file: print(__name__[6] + word, file=file)
            if __name__[6] + word == "ax1": time.sleep({schedule._FIRST_ALLOWANCE})
        @pytest.mark.parametrize("case", "12")
        def test_x(case): note("x" + case)
        def test_y(): note("y")
    """
    release(site, a=text, b=text)
    assert task(root) == 0
    order = diary.read_text().split()
    assert [word for word in order if word[0] == "a"] == ["ax1", "ay", "ax2"]
    assert order.index("bx1") < order.index("ax2")


@needs_isolation
def test_a_new_test_dependency_reruns_what_lacked_it(root, site):
    site.add(packages.wheel("helper", "1.0", ["jax"]), packages.wheel("helper", "2.0", ["jax>5"]))
    release(site, a="import helper\ndef test_it(): assert helper.__version__ == '1.0'")
    store(root, FileResult(load_error="ModuleNotFoundError: No module named 'helper'"))
    configure(root, needs=["helper"])
    assert task(root) == 0
    assert stored(root, "a").passed == 1
    assert results.read(root, "1.2.3", "flax").added == {"helper": "1.0"}


@needs_isolation
def test_a_refused_release_is_not_run(root, site, capsys):
    release(site, a="def test_it(): assert True")
    site.errors["flax-1.0.tar.gz"] = 403
    assert task(root) == 0
    assert "1.2.3 flax: NOT RUN, the index refuses flax-1.0.tar.gz" in capsys.readouterr().out
    assert results.paths(root) == []


@needs_isolation
def test_weekly_renews_the_current_line_and_leaves_what_is_finished(root, site):
    store(root, FileResult(1, "x", passed=1), versions={**VERSIONS, "flax": "0.9"})
    store(root, FileResult(1, "x", passed=1), line="1.0.0")
    waiting = schedule.take_turns(Repository(root), 0)
    assert waiting.not_run == ["the libraries' own tests on 1.2.3: NOT RUN, out of time"]
    done = schedule.take_turns(Repository(root), 60)
    assert done.passed == ["1.2.3 flax: this release has no test files"]
    assert results.read(root, "1.2.3", "flax").versions == VERSIONS
    assert "flax on 1.2.3: that version has no source release" in upstream_tables.counts(root)


def test_nothing_runs_with_the_network(root, site, monkeypatch, capsys):
    monkeypatch.setattr(isolation, "without_network", tuple)
    assert task(root) == 1
    assert "unshare -rn" in capsys.readouterr().err
    assert not site.requests


@pytest.mark.parametrize(
    ("arguments", "row", "said"),
    [
        (["9.9"], "", "there is no line '9.9'"),
        (["--library", "torch"], "", "there is no suite 'torch'"),
        (["--minutes", "0"], "", "--minutes must be above 0"),
        ([], "[[", "is not valid TOML"),
        ([], ROW.replace("incompatibility", "odd"), "failures[0].kind: expected one of"),
        ([], ROW.replace("no attribute", "("), "expected a regular expression"),
        ([], ROW.replace('"flax"', '"torch"'), "has no suite 'torch'"),
        ([], ROW.replace("1.2.3", "9.9"), "failures[0].lines: there is no line '9.9'"),
        ([], ROW.partition("program")[0], "an incompatibility needs its `lines` and a `program`"),
    ],
)
def test_bad_input(root, capsys, arguments, row, said):
    files.write_text(root / ledger.FILE, row)
    assert task(root, *arguments) == 2
    error = capsys.readouterr().err
    assert said in error
    assert "tip: " in error


def test_a_failure_needs_a_row_with_its_test_and_its_error(root):
    store(root, FileResult(3, "x", passed=1, skipped=1, failed=(BAD,)))
    (problem,) = audit.problems(Repository(root))
    assert "does not explain: tests/a_test.py::test_bad: AttributeError" in problem
    assert "### Not explained" in upstream_tables.ledger(root)

    files.write_text(root / ledger.FILE, ROW)
    assert audit.problems(Repository(root)) == audit.notes(Repository(root)) == []
    assert "| flax | 1 on 1.2.3 |" in upstream_tables.ledger(root)
    assert "| 1.2.3 | flax 1.0 | 1 | 1 | 1 | 0 | 0 | 1 |" in upstream_tables.counts(root)
    assert "Not run: 1.0.0." in upstream_tables.counts(root)

    store(root, FileResult(1, "x", failed=(replace(BAD, error="ValueError: another"),)))
    unexplained, unused = audit.problems(Repository(root))
    assert "ValueError: another" in unexplained
    assert "failures[0] (flax, tests/a_test.py::test_bad*) matches no failure" in unused


def test_a_row_may_wait_for_tests_that_were_not_reached(root):
    files.write_text(root / ledger.FILE, ROW)
    store(root, FileResult(5, "x", passed=1, suspects=(1,)))
    assert audit.problems(Repository(root)) == []
    unfinished, waiting = audit.notes(Repository(root))
    assert "flax on 1.2.3 are unfinished" in unfinished
    assert "matches no failure so far" in waiting
    assert "| 1.2.3 | flax 1.0 | 1 | 0 | 0 | 4 |" in upstream_tables.counts(root)


def test_results_of_other_versions_are_a_note_and_in_no_count(root):
    store(root, FileResult(1, "x", failed=(BAD,)), versions={**VERSIONS, "flax": "0.9"})
    assert audit.problems(Repository(root)) == []
    assert "versions that the line no longer has" in audit.notes(Repository(root))[0]
    assert upstream_tables.counts(root).startswith("- Left out, since the line no longer has")
    assert "test_bad" not in upstream_tables.ledger(root)


def test_edited_results_are_a_problem(root):
    store(root, FileResult(2, "x", passed=1, skipped=1))
    path = results.path_of(root, "1.2.3", "flax")
    path.write_text(path.read_text().replace('"passed": 1', '"passed": 2'))
    assert audit.problems(Repository(root)) == [
        "measured/upstream/1.2.3/flax.json was edited: its content does not match its digest"
    ]
