"""`jaxlock bisect` on twenty-one tiny releases, which support/many_releases.py describes."""

import importlib.util
import math
import os
import py_compile
from pathlib import Path

import pytest
from support import many_releases, packages
from support.repositories import write

from jaxlock._util import files
from scripts import whole_folder

ALL = ("--good", "1.0.0", "--bad", "1.2.0")


@pytest.fixture
def bisect(any_jaxlock, tmp_path):
    """Runs a script, which also logs the JAX of each run."""

    def start(code, *flags):
        log = f"open({str(tmp_path / 'runs')!r}, 'a').write(jax.__version__ + '\\n')"
        text = f"import sys, time, jax, flax, helper, core\n{log}\n{code}\n"
        if not Path("t.py").exists() or Path("t.py").read_text() != text:
            files.write_text(Path("t.py"), text)
        ends = () if "--good" in flags else ALL
        return "bisect", *ends, "--allow-write", tmp_path / "runs", *flags, "--", "python", "t.py"

    def run(code, *flags, status=0):
        return any_jaxlock(*start(code, "--json", *flags), status=status)

    run.start, run.runs = start, lambda: (tmp_path / "runs").read_text().split()
    return run


def found(done):
    return tuple(done.json[key] for key in ("package", "last_good", "first_bad"))


def outcomes(done):
    return {each["version"]: each["outcome"] for each in done.json["tried"]}


def test_removed_name(bisect):
    done = bisect("jax.old")
    assert found(done) == ("jax", "1.1.7", "1.1.8")
    assert [*outcomes(done).items()][:2] == [("1.0.0", "good"), ("1.2.0", "bad")]
    assert len(bisect.runs()) == len(outcomes(done)) <= math.log2(21) + 4
    assert "uses jax.old, which works in jax 1.0.0 to 1.1.7" in done.json["explanation"][0]
    assert done.json["separated"]


def test_bad_end_may_be_the_older(bisect):
    done = bisect("assert jax.number > 2", "--good", "current", "--bad", "1.0")
    assert found(done) == ("jax", "1.1.3", "1.1.2")


def test_yanked_release_between_the_two_is_named(bisect, any_jaxlock):
    text = any_jaxlock(*bisect.start("assert jax.number < 5")).out
    assert "jax: 1.1.4 is good, and 1.1.6 is bad.\n  1.1.5 was not judged. It was yanked." in text


def test_skipped_and_uninstallable_releases_are_stepped_round(bisect, mirror):
    mirror.built.remove(many_releases.JAX["1.1.10"][1])
    mirror.errors["jaxlib-1.1.9-py3-none-any.whl"] = 403
    done = bisect("sys.exit(125 if jax.number == 8 else jax.number >= 9)")
    assert found(done) == ("jax", "1.1.7", "1.1.11")
    between = {x["version"]: x["reason"] for x in done.json["steps"][0]["between"]}
    assert "exits with 125" in between["1.1.8"]
    assert "cannot be installed" in between["1.1.9"]
    assert "cannot be installed" in between["1.1.10"]
    assert {outcomes(done)[version] for version in between} == {"skip"}


def test_another_failure_does_not_count_as_the_bad_ends(bisect):
    done = bisect("jax.legacy\njax.old")
    assert found(done) == ("jax", "1.1.7", "1.1.14")
    assert outcomes(done)["1.1.8"] == outcomes(done)["1.1.13"] == "skip"
    assert "no attribute 'legacy'" in done.json["change"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("assert flax.number < 4", ("flax", "1.3", "1.4")),
        ("assert helper.number < 2", ("helper", "1.0", "2.0")),
        ("assert core.number < 2", ("core", "1.0", "2.0")),
        ("assert jax.number < 12", ("jax", "1.1.11", "1.1.12")),
        ("assert jax.number < 16", ("jax", "1.1.15", "1.1.16")),
    ],
)
def test_causes_are_separated(bisect, code, expected):
    """flax and helper only move beside JAX, while JAX itself demands the new core."""
    done = bisect(code, "--good", "1.1.10", "--bad", "1.1.17")
    assert (found(done), done.json["separated"]) == (expected, True)
    assert done.json["mixes"]


def test_library_with_jax_fixed(bisect):
    done = bisect(
        "assert flax.number < 6", "--package=Flax", "--line=1.1.3", "--good", "1.0", "--bad", "1.8"
    )
    assert found(done) == ("flax", "1.5", "1.6")
    assert set(bisect.runs()) == {"1.1.3"}


def test_output_within_a_tolerance(bisect):
    code = """
loss = 1 + 1e-6 * jax.number + (jax.number >= 9) + (jax.number >= 15)
print(f"jax {jax.__version__}: loss {loss:.8f}, took {time.time() % 1} s")"""
    done = bisect(code, "--output")
    assert found(done) == ("jax", "1.1.8", "1.1.9")
    assert "prints something else again" in done.json["change"]
    assert len(bisect.runs()) <= math.log2(21) + 4
    assert found(bisect(code, "--output", "--tolerance=0.6"))[2] == "1.1.15"


def test_output_that_differs_in_words(bisect):
    done = bisect(
        "print('dict' if jax.number > 0 else 'FrozenDict')",
        "--output",
        "--good",
        "1.0",
        "--bad",
        "1.1.2",
    )
    assert found(done) == ("jax", "1.1.0", "1.1.1")


def test_slowdown_is_timed_in_turns_with_the_good_end(bisect):
    code = "time.sleep(1.5 if jax.number >= 2 else 0.05)"
    done = bisect(code, "--slower=2", "--good", "1.1.0", "--bad", "1.1.2")
    assert found(done) == ("jax", "1.1.1", "1.1.2")
    assert bisect.runs()[:6] == ["1.1.0", "1.1.2", "1.1.0", "1.1.2", "1.1.2", "1.1.0"]


def test_noise_that_is_too_large(bisect, tmp_path):
    """The bad end's runs are in turn much quicker and much slower than the good end's."""
    count = f"open({str(tmp_path / 'runs')!r}).read().count('1.2.0')"
    code = f"time.sleep(0.15 if jax.number < 0 else 0.9 * ({count} % 2))"
    assert "The noise is too large to tell" in bisect(code, "--slower=1.3", status=1)


@pytest.mark.parametrize(
    ("code", "flags", "message"),
    [
        ("jax.nothing", [], "fails on the good end, jax 1.0.0. AttributeError"),
        ("", [], "passes on the bad end, jax 1.2.0"),
        ("sys.exit(125 * (jax.number > 0))", [], "exits with 125, which means skip, on the bad"),
        ("print(1)", ["--output"], "prints the same on the bad end"),
        ("", ["--output"], "prints nothing"),
        ("print('x' * 2**22)", ["--output"], "prints over 4 MB"),
        ("import random; print(random.random())", ["--output"], "two runs on the good end"),
        ("print(1); jax.old", ["--output"], "Leave --output out"),
        ("jax.old", ["--slower=2"], "Leave --slower out"),
    ],
)
def test_ends_are_confirmed_first(bisect, code, flags, message):
    assert message in bisect(code, *flags, status=1)
    assert set(bisect.runs()) <= {"1.0.0", "1.2.0"}


def test_hang_is_a_failure(bisect):
    done = bisect(
        "time.sleep(99 * (jax.number > 0))", "--timeout=3", "--good", "1.1.0", "--bad", "1.1.1"
    )
    assert "did not finish in time" in done.json["change"]


def test_killed_search_resumes_unless_the_code_changed(bisect, any_jaxlock, tmp_path, home):
    def kill_at(count):
        log = tmp_path / "runs"
        log.unlink(missing_ok=True)
        any_jaxlock.kill(
            lambda: log.exists() and len(bisect.runs()) >= count, *bisect.start("jax.old")
        )

    kill_at(4)
    done = bisect("jax.old")
    assert "Resuming" in done
    assert found(done) == ("jax", "1.1.7", "1.1.8")
    assert len(bisect.runs()) <= len(outcomes(done)) + 1
    assert not [*home.glob(".cache/jaxlock/bisect/runs-*")]
    assert not [*home.glob(".cache/jaxlock/tmp/*/env")]
    kill_at(3)
    assert "Resuming" not in bisect("jax.legacy")


@pytest.mark.parametrize("changed", ["cfg.yaml", ".hidden/unread", "linked/a", "../outside", "LR"])
def test_any_change_voids_a_killed_search(bisect, any_jaxlock, tmp_path, monkeypatch, changed):
    names = "work/cfg.yaml", "work/.hidden/unread", "elsewhere/a", "outside"
    write(tmp_path, dict.fromkeys(names, "1"))
    Path("linked").symlink_to(tmp_path / "elsewhere")
    code, log = "open('../outside'); print('token=hunter2'); jax.old", tmp_path / "runs"
    any_jaxlock.kill(lambda: log.exists() and len(bisect.runs()) >= 2, *bisect.start(code))
    (kept,) = tmp_path.glob("home/.cache/jaxlock/**/runs-*/*.json")
    assert "hunter2" not in kept.read_text()
    if changed == "LR":
        monkeypatch.setenv("LR", "0.1")
    else:
        Path(changed).write_text("2")
    child = any_jaxlock.start(*bisect.start(code))
    with child:
        assert "the search starts again" in child.stderr.readline()
        child.terminate()


@pytest.mark.parametrize(("edits", "said"), [(False, "Resuming"), (True, "starts again")])
def test_a_module_counts_by_its_source_and_not_its_bytecode(
    bisect, any_jaxlock, tmp_path, edits, said
):
    source, log = tmp_path / "library" / "mine.py", tmp_path / "runs"
    files.write_text(source, "rate = 1")
    py_compile.compile(source, importlib.util.cache_from_source(source))
    code = f"sys.path.append({str(source.parent)!r}); import mine; jax.old"
    any_jaxlock.kill(lambda: log.exists() and len(bisect.runs()) >= 2, *bisect.start(code))
    if edits:
        source.write_text("rate = 10")
    else:
        py_compile.compile(source, importlib.util.cache_from_source(source))
    with any_jaxlock.start(*bisect.start(code)) as child:
        assert said in child.stderr.readline()
        child.terminate()


def test_dead_index_stops_the_search_and_is_no_skip(bisect, mirror):
    mirror.errors["helper"] = 500
    done = bisect("jax.old", "--good", "1.1.1", "--bad", "1.1.9", status=1)
    assert "cannot be installed" not in done


@pytest.mark.parametrize("locked", [False, True])
def test_dependencies_go_along_and_the_project_is_unchanged(bisect, any_jaxlock, mirror, locked):
    mirror.add(packages.wheel("tool", "1.0", ["jax"]), packages.wheel("tool", "2.0", ["jax"]))
    files.write_text(Path("requirements.txt"), "jax==1.0.0\nflax==1.1\ntool==1.0\n")
    files.write_text(Path("src/own.py"), "")
    code = "import own, tool; assert tool.__version__ == '1.0'\nassert flax.number < 7"
    bisect.start(code)
    if locked:
        any_jaxlock("init")
    before = whole_folder.contents(Path.cwd()), sorted(Path.cwd().rglob("*"))
    done = bisect(code)
    assert found(done) == ("flax", "1.6", "1.7")
    assert "in place of flax==1.1" in done.json["notes"][0]
    assert (whole_folder.contents(Path.cwd()), sorted(Path.cwd().rglob("*"))) == before


def test_dependency_that_cannot_be_had(bisect, any_jaxlock):
    files.write_text(Path("requirements.txt"), "jax\nno-such-thing\n")
    assert "no-such-thing cannot be installed with it" in bisect("jax.old", status=1)
    any_jaxlock("init")
    assert found(bisect("jax.old", "--good", "1.1.7", "--bad", "1.1.8"))[2] == "1.1.8"


def test_header_of_a_script(any_jaxlock, mirror):
    mirror.add(tool := packages.wheel("tool", "1.0"))
    mirror.days[tool.package.filename] = None
    header = '# /// script\n# dependencies = ["jax==1.0.0", "tool"]\n# ///\n'
    files.write_text(Path("t.py"), f"{header}import tool, jax\njax.old\n")
    done = any_jaxlock("bisect", "--good=1.1.7", "--bad=1.1.8", "--json", "t.py")
    assert found(done) == ("jax", "1.1.7", "1.1.8")
    assert "no upload date for tool 1.0, which may be later than the cutoff" in done


def test_cache_behind_a_link(bisect, tmp_path, monkeypatch):
    """Python may name its files by their real path, and those are still not the user's code."""
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.setenv("JAXLOCK_CACHE_DIR", str(tmp_path / "link"))
    code = (
        "import os; exec(compile('assert jax.number < 1', os.path.realpath(jax.__file__), 'exec'))"
    )
    assert found(bisect(code, "--good", "1.1.0", "--bad", "1.1.3"))[2] == "1.1.1"


def test_with_holds_a_library(bisect):
    assert "passes on the bad end" in bisect("assert flax.number < 4", "--with=flax==1.2", status=1)
    assert "cannot be installed" in bisect("", "--with=core<2", status=1)


def test_few_environments_at_a_time(bisect, home):
    count = f"len([*__import__('pathlib').Path({str(home)!r}).glob('.cache/jaxlock/tmp/*/env')])"
    assert found(bisect(f"assert {count} == 1\njax.old"))[2] == "1.1.8"


def test_report_is_safe_to_paste(any_jaxlock, home):
    message = f"token=abc123 in {home}/data/x.npy and https://me:pw@example.org/a ```"
    files.write_text(Path("t.py"), f"import jax\nassert jax.number < 0, {message!r}\n")
    command = ("--", "t.py", "--key", "hunter2", os.getcwd())
    done = any_jaxlock("bisect", "--good=1.0.0", "--bad=1.1.0", "--json", *command)
    report = done.json["upstream"]
    assert "````\n$ python t.py\nAssertionError: token=***" in report
    assert "| jax | 1.0.0 | 1.1.0 |" in report
    assert not [x for x in ("abc123", "hunter2", "pw@", str(home), os.getcwd()) if x in report]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "there is no command"),
        (["--tolerance=1e-3", "--", "true"], "--tolerance is for --output"),
        (["--output", "--tolerance=nan", "--", "true"], "--tolerance must be"),
        (["--slower=0.5", "--", "true"], "--slower must be more than 1"),
        (["--slower=2", "--output", "--", "true"], "not allowed with"),
        (["--bad=1.0", "--", "true"], "both jax 1.0.0"),
        (["--bad=1.1.5", "--", "true"], "It was yanked."),
        (["--bad=soon", "--", "true"], "there is no line 'soon'"),
        (["--line=1.0", "--", "true"], "--line is for --package"),
        (["--package=jaxlib", "--", "true"], "is fixed by the JAX release"),
        (["--package=flax", "--bad=9", "--", "true"], "the index has no flax '9'"),
        (["--package=nothing", "--", "true"], "no package 'nothing'"),
        (["--with=jax==1.1.3", "--", "true"], "--with cannot pin jax"),
        (["--target=gpu", "--", "true"], "there is no target 'gpu'"),
        (["--group=dev", "--", "true"], "are for a project"),
    ],
)
def test_wrong_use(any_jaxlock, arguments, message):
    assert message in any_jaxlock("bisect", *ALL, *arguments, status=2)


def test_command_that_does_not_exist(any_jaxlock):
    done = any_jaxlock("bisect", *ALL, "--", "python t.py", status=127)
    assert "Do not put quotes around the whole command" in done
