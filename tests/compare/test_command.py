"""`compare`, and the endings of `migrate` and `bisect`, on tiny releases.

Their JAX computes nothing, so a stand-in for the recorder compares what the program prints.
"""

import argparse
import shutil
from pathlib import Path

import pytest
from support import many_releases, packages, product
from support.repositories import write

from jaxlock.cli.compare import size

STAND_IN = """

def _printed(trials, side):
    return trials.run(side.env, side.variables, side.contents).stdout.strip()


def compare_sides(trials, old, new, options):
    import os

    from jaxlock.compare.report import CompareReport, Difference

    assert "BROKEN" not in os.environ, "a bug"
    printed = [_printed(trials, old), _printed(trials, new)]
    found = Difference("t.py", 2, 1, "flax.layer", "initial_weights", package="flax")
    return CompareReport(
        *(side.env.versions()["jax"] for side in (old, new)),
        [found] if printed[0] != printed[1] else [],
        values=1,
        complete=options.limit > 1000,
        notes=printed,
    )


def compare_compiled(trials, side, options):
    return compare_sides(trials, side, side, options)
"""
FLAX = "import flax, jax\nprint('loss', 2.25 if flax.number >= 4 else 1.25)\n"


@pytest.fixture(scope="module")
def with_a_stand_in(product_with_recipes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparing")
    shutil.copytree(product_with_recipes / "jaxlock", folder / "jaxlock")
    with (folder / "jaxlock" / "compare" / "passes.py").open("a") as file:
        file.write(STAND_IN)
    with product.preloaded(folder) as command:
        yield command


@pytest.fixture
def jaxlock(with_a_stand_in, mirror):
    many_releases.serve(mirror)
    write(Path(), {"t.py": FLAX})
    return with_a_stand_in


def test_either_order_and_the_exit_status(jaxlock):
    report = jaxlock("compare", "--from=current", "--to=1.1.3", "--json", "t.py", status=1).json
    assert (report["same"], report["old"], report["new"]) == (False, "1.2.0", "1.1.3")
    assert report["first"].items() >= {("file", "t.py"), ("line", 2), ("kind", "initial_weights")}
    alike = "compare", "--from=v1.1.3", "--to=1.0"
    assert jaxlock(*alike, "t.py").out.startswith("The values on jax 1.1.3 and jax 1.0.0 are the")
    assert "this is no pass" in jaxlock(*alike, "--limit=1kB", "t.py", status=1)


def test_a_project_gives_the_line_and_the_dependencies_and_fixes_stay_on(jaxlock, mirror):
    mirror.add(packages.wheel("tool", "1.0"))
    code = "import flax, jax, os, tool\nprint(flax.number, os.environ.get('JAXLOCK_FIXES'))\n"
    write(Path(), {"requirements.txt": "jax==1.0.0\nflax==1.1\ntool\n", "t.py": code})
    jaxlock("init")
    report = jaxlock("compare", "--json", "t.py", status=1).json
    assert (report["old"], report["new"]) == ("1.0.0", "1.2.0")
    assert report["notes"][:2] == ["1 None", "7 None"]
    assert "in place of flax==1.1" in report["notes"][2]
    report = jaxlock("compare", "--compiled", "--json", "t.py", env={"JAXLOCK_FIXES": "0"}).json
    assert (report["new"], report["notes"]) == ("1.0.0", ["1 0", "1 0"])


@pytest.mark.parametrize(
    ("flags", "release"),
    [([], "1.2.0"), (["--from=1.0"], "1.0.0"), (["--line=1.0", "--to=1.0.0"], "1.0.0")],
)
def test_the_release_of_compiled(jaxlock, flags, release):
    verdict = f"The compiled and the eager results on jax {release} are the same."
    assert jaxlock("compare", "--compiled", *flags, "t.py").out.startswith(verdict)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from=1.0"], "there is no command"),
        (["t.py"], "--from is needed, since there is no project here"),
        (["--from=1.2", "t.py"], "both sides are jax 1.2.0"),
        (["--from=", "t.py"], "expected a release"),
        (["--from=soon", "t.py"], "there is no line 'soon'"),
        (["--line=1.0", "t.py"], "--line is for --compiled"),
        (["--compiled", "--from=1.0", "--to=1.2", "t.py"], "--compiled runs on one release"),
        (["--compiled", "--tolerance=nan", "t.py"], "--tolerance must be"),
        (["--compiled", "--limit=much", "t.py"], "expected a size"),
        (["--compiled", "--with=jaxlib==1.1.3", "t.py"], "--with cannot pin jaxlib"),
    ],
)
def test_wrong_use(jaxlock, arguments, message):
    assert message in jaxlock("compare", *arguments, status=2)


def test_sizes():
    assert [*map(size, ["7", "2G", "1.5 GiB", "500mb"])] == [7, 2 * 10**9, 3 * 2**29, 5 * 10**8]
    for text in ("", "0", "-1GB", "1e999", "inf", "2iB", "9" * 400):
        with pytest.raises(argparse.ArgumentTypeError):
            size(text)


def test_migrate_compares_the_edited_files_and_keeps_its_verdict(jaxlock):
    code = "import flax, jax\nprint('loss', flax.number + 0.25, open('requirements.txt').read())\n"
    write(Path(), {"requirements.txt": "jax==1.0.0\n", "t.py": code})
    jaxlock("init")
    check = "migrate", "--write", "--check", "python t.py"
    shown = jaxlock(*check, status=1).out
    assert "differ, first at t.py:2: other initial weights" in shown.partition("check fails:")[2]
    report = jaxlock(*check, "--json", status=1).json
    assert [each.split()[-1] for each in report["compare"]["notes"]] == ["jax==1.0.0", "jax==1.2.0"]
    broken = jaxlock(*check, "--json", env={"BROKEN": "1"}, status=1).json
    assert "was not found: AssertionError('a bug')" in broken["check"]["messages"].pop()
    assert broken == report | {"compare": None}


def test_bisect_tries_the_library_first_and_keeps_its_verdict(jaxlock):
    search = "bisect", "--good=1.1.11", "--bad=1.1.12", "--output", "--json", "t.py"
    report, broken = jaxlock(*search).json, jaxlock(*search, env={"BROKEN": "1"}).json
    for each in (report, broken):
        assert (each["package"], each["first_bad"], each["separated"]) == ("flax", "1.4", True)
    assert [each["title"] for each in report["mixes"]] == ["jax 1.1.11 with flax 1.7"]
    assert (report["compare"]["new"], report["compare"]["first"]["line"]) == ("1.1.11", 2)
    assert broken["compare"] is None
    assert "was not found: AssertionError('a bug')" in broken["notes"][0]
