"""The weekly task on the small checkout, whose mirror gets new releases and loses old ones."""

import datetime
import os
import sys
from dataclasses import replace

import pytest
from support import packages

from jaxlock._util import files
from jaxlock.environment import isolation
from jaxlock.errors import JaxlockError
from jaxlock.evidence import Proof
from jaxlock.registry import sources
from scripts import check, prove, weekly, whole_folder
from scripts.curate import __main__ as curate_task
from scripts.pipeline.repository import Repository

pytestmark = pytest.mark.usefixtures("locked", "public_mirror")


def release_jax(mirror, version, without=None):
    for name, needs in (("jax", ["jaxlib"]), ("jaxlib", []), ("jax-cuda12-plugin", [])):
        if name != without:
            mirror.add(built := packages.wheel(name, version, needs))
            mirror.days[built.package.filename] = datetime.date.today().isoformat()


def test_quiet_week(locked, mirror):
    release_jax(mirror, "2.0.0rc1")
    before = whole_folder.contents(locked)
    assert weekly.weekly(locked) == (
        "Nothing is new, and every locked file can be downloaded.\n",
        True,
    )
    assert whole_folder.contents(locked) == before


def test_new_library_release(locked, mirror):
    mirror.add(packages.wheel("flax", "1.1"))
    assert weekly.weekly(locked) == ("## Line 1.2.3\n\n```\n~ flax 1.0 -> 1.1\n```\n", True)


def test_report_names_a_proof_that_the_new_lock_lacks(locked):
    repository = Repository(locked)
    line = repository.read_line("1.2.3")
    assert weekly.lost_proofs({"1.2.3": line}, repository) == []
    emulated = line.evidence["cpu"].platforms | {"win-64": Proof("emulated", emulator="Wine")}
    old = replace(line, evidence={"cpu": replace(line.evidence["cpu"], platforms=emulated)})
    assert weekly.lost_proofs({"1.2.3": old}, repository) == [
        "1.2.3 cpu on win-64: was emulated, and is only locked"
    ]


def test_new_jax_gets_a_line_and_ends_the_old_era(locked, mirror):
    release_jax(mirror, "1.3.0")
    report, passed = weekly.weekly(locked)
    assert passed, report
    assert "## New line 1.3.0, against 1.2.3\n\n```\n~ jax 1.2.3 -> 1.3.0" in report
    lines = Repository(locked).envs.lines
    yesterday = datetime.date.today() - datetime.timedelta(days=1)
    assert {name: line.cutoff for name, line in lines.items()} == {
        "1.3.0": None,
        "1.2.3": yesterday,
    }
    assert check.problems(Repository(locked)) == []


def test_new_jax_with_no_cuda_plugin_is_a_recipe_until_it_has_one(locked, mirror):
    release_jax(mirror, "1.3.0", without="jax-cuda12-plugin")
    catalog = Repository(locked).catalog
    report, passed = weekly.weekly(locked)
    assert passed, report
    assert "jax 1.3.0 is not yet a line" in report
    assert "It has no cuda12. PyPI has no jax-cuda12-plugin of this release." in report
    assert (catalog.lines(), [*catalog.release("1.3.0").recipe.targets]) == (["1.2.3"], ["cpu"])
    assert '\njax = "==1.2.3"' in (locked / "pixi.toml").read_text()
    assert check.problems(Repository(locked)) == []

    release_jax(mirror, "1.3.0")
    report, passed = weekly.weekly(locked)
    assert passed, report
    assert (catalog.lines(), catalog.shelf.releases()) == (["1.3.0", "1.2.3"], [])
    assert check.problems(Repository(locked)) == []


def test_curate_makes_a_lesser_line_current_only_when_told_to(locked, mirror, monkeypatch):
    release_jax(mirror, "1.3.0", without="jax-cuda12-plugin")
    monkeypatch.setattr(curate_task, "ROOT", locked)
    monkeypatch.setattr(sys, "argv", ["curate", "1.3.0"])
    with pytest.raises(JaxlockError, match="It has no cuda12"):
        curate_task.main()
    assert Repository(locked).catalog.lines() == ["1.2.3"]
    monkeypatch.setattr(sys, "argv", ["curate", "1.3.0", "--accept-losses"])
    assert (curate_task.main(), Repository(locked).catalog.lines()[0]) == (0, "1.3.0")


def test_no_minutes_names_what_waits(locked):
    files.write_text(locked / "smoke_tests/core/test_more.py", "def test_more(): pass")
    before = whole_folder.contents(locked)
    report, passed = weekly.weekly(locked, minutes=0)
    assert passed, report
    assert "had 0 minutes each" in report
    assert "NOT RUN, out of time" in report
    assert whole_folder.contents(locked) == before


def test_new_jax_that_fails_changes_nothing(locked, mirror, monkeypatch):
    def measure(*_):
        raise JaxlockError("FAILED test_rnn ``` @everyone")

    release_jax(mirror, "1.3.0")
    monkeypatch.setattr(prove, "measure", measure)
    report, passed = weekly.weekly(locked)
    assert (passed, os.listdir(locked / "envs" / "lines")) == (False, ["1.2.3.toml"])
    assert "````\nFAILED test_rnn ``` @everyone\n````" in report
    assert check.problems(Repository(locked)) == []


def test_lost_file_is_named(locked, mirror):
    mirror.remove("pytest")
    report, passed = weekly.weekly(locked)
    assert not passed
    assert "pytest-1.0-py3-none-any.whl" in report.partition("downloading every locked file")[2]


@pytest.mark.skipif(not isolation.without_network(), reason="guests run only with no network")
def test_new_release_of_a_guest_reaches_the_table_in_the_docs(locked, mirror, monkeypatch):
    monkeypatch.setattr(sources, "public", sources.configured)  # so that uv asks the mirror too
    files.write_text(locked / "envs/guests.toml", "[toy]")
    files.write_text(locked / "guest_tests/check_toy.py", "import toy\nassert toy.answer == 42")
    files.write_text(locked / "docs/guests.md", "<!-- generated: guests -->\n<!-- end -->\n")
    mirror.add(packages.wheel("toy", "1.0", code="answer = 42"))
    mirror.add(packages.wheel("toy", "2.0", code="answer = 41"))
    report, passed = weekly.weekly(locked)
    assert passed, report
    assert "| toy | 1.0 |" in (locked / "docs/guests.md").read_text()
    assert check.problems(Repository(locked)) == []
