"""The table of changes of behaviour: its entries are complete, and every reader sees a new one."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support.product import ROOT

from jaxlock import api
from jaxlock.api import Index, Release
from jaxlock.diagnosis import known_failures
from jaxlock.diagnosis.explain import explain
from jaxlock.measured import changes
from jaxlock.rewrite.line_index import package_of
from scripts.api_index import behaviours, build, survey, writing

CHANGES = [*changes.written().values()]
every_change = pytest.mark.parametrize("change", CHANGES, ids=lambda each: each.name)


@every_change
def test_an_entry_is_complete(change):
    assert change.since, "run `pixi run index jax` to measure it"
    assert change.concerns or change.errors, "nothing would ever report it"
    assert all(map(package_of, change.concerns))
    assert not change.summary.endswith(".")
    if change.effect == "error":
        assert change.errors
    # Code cannot adapt to new random numbers, and the advice for NumPy 2 depends on who failed.
    if change.effect != "random" and change.name != "numpy_2":
        assert change.advice or change.option
    if change.probe:
        compile(survey.program(change), change.name, "exec")
    if change.option and change.package == "jax":
        assert api.load().listed("options", change.option.partition("=")[0]).has
    if change.array_method:
        assert change.symbol == f"jax.Array.{change.array_method}"


@every_change
def test_a_release_is_stated_only_where_the_index_cannot_measure_it(change):
    index = api.load()
    imported = [index.release(change.since), index.among(index.up_to(change.since))[-2]]
    can_measure = change.package == "jax" and change.probe and all(x.imported for x in imported)
    assert change.is_measured == bool(can_measure)


def test_the_index_has_run_every_probe_as_it_is_now():
    stale = survey.probes().keys() - api.load().facts("behaviours").keys()
    assert not stale, "run `pixi run index jax`"


@pytest.mark.parametrize(
    ("change", "error"),
    [pytest.param(change, error, id=change.name) for change in CHANGES for error in change.errors],
)
def test_explain_knows_each_error(change, error):
    does = re.sub(r" \(\\\d.*", "", error.does)
    findings = explain(error.example or f"ValueError: {error.text}")
    assert [each for each in findings if does in each.message]
    assert change.advice in " ".join(way for each in findings for way in each.ways)


def test_known_failures_that_offer_an_option_give_the_release_of_its_change():
    offers = [
        (row.says, change.since)
        for _, row in known_failures.load().messages()
        for change in CHANGES
        if change.option and change.variable[0] in " ".join(row.ways).upper()
    ]
    assert offers
    assert [says for says, since in offers if since not in says] == []


NEW_ENTRY = """
[sine_of_text]
summary = "jnp.sin no longer reads text"
effect = "error"
concerns = ["jax.numpy.sin"]
option = "jax_enable_x64=True"
advice = "Convert the text to a number first."
probe = 'jnp.sin("1")'
errors = [{ text = "sin cannot read text", does = "takes the sine of text" }]
"""
# The indexer measures it on releases in which the new probe passes up to 0.6.0.
READERS = """
import contextlib, io, json, pathlib, sys, types
from jaxlock import api, cli
from jaxlock._util.versions import release_of
from jaxlock.api.index import FOLDER, Index
from scripts.api_index import build, survey

index, probes = Index(FOLDER / "jax.txt"), survey.probes()
stored = index.facts("behaviours")
(new,) = [fact for fact, program in probes.items() if program.endswith('jnp.sin("1")\\n')]

def passing(version):
    old = [fact for fact in probes if stored.get(fact, 0) & index.bit(version)]
    return old + [new] * (release_of(version) <= release_of("0.6.0"))

build.run_probes(FOLDER / "jax.txt", (), passing)

from jaxlock.bisection.reading import known_changes
from jaxlock.diagnosis.explain import explain
from jaxlock.trial.runner import Command
from scripts.docs import migrate_tables

with contextlib.redirect_stdout(io.StringIO()) as printed:
    cli.main(["migrate", "--from", "0.5.3", "--to", "0.6.2", "--json"])
good, bad = (types.SimpleNamespace(versions={"jax": each}) for each in ("0.6.0", "0.6.1"))
command = Command("python train.py", pathlib.Path.cwd(), 1)
answers = {
    "explain": [each.plain() for each in explain("TypeError: sin cannot read text")],
    "migrate": json.loads(printed.getvalue())["behaviour"],
    "bisect": known_changes("jax", good, bad, command, False),
    "docs": migrate_tables.behaviours().splitlines()[-1],
}
json.dump(answers, sys.stdout)
"""


def test_a_new_entry_reaches_every_reader_with_no_other_edit(tmp_path):
    copy, work = tmp_path / "copy", tmp_path / "repository"
    package = shutil.copytree(ROOT / "src" / "jaxlock", copy / "src" / "jaxlock")
    shutil.copytree(ROOT / "measured" / "api", copy / "measured" / "api")
    for name in ("lockfiles", "measured/changes", "measured/compatibility", "measured/guests"):
        (copy / name).symlink_to(ROOT / name)
    with (package / changes.PATH.relative_to(ROOT / "src" / "jaxlock")).open("a") as file:
        file.write(NEW_ENTRY)
    work.mkdir()
    (work / "train.py").write_text("import jax.numpy as jnp\njnp.sin(1.0)\n")
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [copy / "src", ROOT]))}
    ran = subprocess.run(
        [sys.executable, "-c", READERS], cwd=work, env=variables, capture_output=True, text=True
    )
    assert not ran.returncode, ran.stderr
    answers = json.loads(ran.stdout)
    way_back = "Setting jax_enable_x64=True restores the old behaviour. Convert the text"

    (finding,) = answers["explain"]
    assert (finding["kind"], finding["jax"]["max"]) == ("behaviour_change", "0.6.0")
    assert "takes the sine of text" in finding["message"]
    assert way_back in finding["message"]

    (listed,) = answers["migrate"]
    assert (listed["file"], listed["line"], listed["since"]) == ("train.py", 2, "0.6.1")
    assert way_back in listed["advice"]

    (sentence,) = answers["bisect"]
    assert f"0.6.1, which may be the cause: jnp.sin no longer reads text. {way_back}" in sentence
    assert "| jax 0.6.1 | `jax_enable_x64=True` |" in answers["docs"]


@pytest.mark.parametrize(
    ("probe", "run_on", "has"), [("a=1", ["3.0"], 0b1001), ("a=2", ["1.0", "2.0", "3.0"], 0b1101)]
)
def test_an_edited_probe_is_run_on_every_release(tmp_path, monkeypatch, probe, run_on, has):
    """Otherwise it is run only on the release that was added. 1.5 cannot be imported."""
    releases = [Release(x, "2024-01-01", x != "1.5") for x in ("1.0", "1.5", "2.0", "3.0")]
    stored = {".": 0b1101, "a=1": 0b0001, "deleted=1": 0b0001, "numpy_2": 0b1100}
    (path := tmp_path / "jax.txt").write_text(writing.dumps(releases, {"behaviours": stored}))
    monkeypatch.setattr(survey, "probes", lambda: {probe: ""})
    asked = []
    build.run_probes(path, ["3.0"], lambda version: asked.append(version) or [probe])
    assert asked == run_on
    assert Index(path).facts("behaviours") == {".": 0b1101, probe: has, "numpy_2": 0b1100}


def test_a_probe_with_a_syntax_error_is_not_taken_for_a_change(tmp_path):
    (tmp_path / "jax").mkdir()
    (tmp_path / "jax" / "numpy.py").write_text("ones = abs")
    script = shutil.copy(behaviours.__file__, tmp_path)

    def status(**programs):
        (tmp_path / "probes.json").write_text(json.dumps(programs))
        command = [sys.executable, script, "probes.json"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode

    assert status(fails="1 / 0", passes="1") == 0
    assert json.loads((tmp_path / "probes.json").read_text()) == ["passes"]
    assert status(mistyped="1 +") == 1
