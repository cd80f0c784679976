"""Curation and the compatibility table, with real solves, installs and runs of tiny packages."""

import datetime
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import packages, product

from jaxlock import compatibility
from jaxlock._util import files
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.install import pytest_set
from jaxlock.registry import sources
from jaxlock.registry.refusal import Refused
from jaxlock.smoke import stage, suite
from scripts import check, curate, derived_files, lock, prove
from scripts.compatibility import measure
from scripts.curate import draft
from scripts.pipeline import edge_search
from scripts.pipeline.repository import Repository
from scripts.prove import measure as really_prove

BROKEN = "def train():\n    raise AttributeError('jax has no Jaxpr')\n"
WORKING = "def train():\n    return 1\n"
DEVICES = 'def test_it(fact):\n    fact("devices", {"platform": "cpu", "kind": "", "count": 8})\n'
TRAINS = "def test_flax():\n    import flax\n    assert flax.train() == 1\n"


@pytest.fixture
def checkout(root, mirror, monkeypatch):
    """Its suite really runs, and passes only with a flax that trains."""
    folder = root / "smoke_tests"
    for name in ("conftest.py", "setting.py", "pytest.ini"):
        shutil.copy(suite.FOLDER / name, folder)
    files.write_text(folder / "core" / "test_it.py", DEVICES)
    files.write_text(folder / "libraries" / "test_flax.py", TRAINS)
    (folder / "packages").mkdir()
    with (root / "envs" / "stack.toml").open("a") as stack:
        stack.write('[tests]\nflax = "flax"\n')
    files.write_text(root / "envs/targets.toml", f'[cpu]\nplatforms = ["{product.HERE}"]\n')
    line = root / "envs/lines/1.2.3.toml"
    line.write_text("# Kept.\n" + line.read_text().replace(', "cuda12"', ""))
    monkeypatch.setattr(suite, "FOLDER", folder)
    monkeypatch.setattr(suite, "digest", lambda *_, real=suite.digest: real(folder))
    monkeypatch.setattr(prove, "measure", really_prove)
    monkeypatch.setattr(pytest_set, "cached", lambda *_: Path(pytest.__file__).parents[1])
    ours = sources.Sources((mirror.index,), channel=mirror.channel)
    monkeypatch.setattr(sources, "public", lambda: ours)
    mirror.remove("flax")
    lock.lock_tools(Repository(root), None)
    return root


def release_flax(mirror, *works):
    """1.0, 1.1 and so on, on the first days of 2024."""
    for minor, good in enumerate(works):
        built = packages.wheel("flax", f"1.{minor}", ["jax"], WORKING if good else BROKEN)
        mirror.add(built)
        mirror.days[built.package.filename] = f"2024-01-{minor + 1:02}"


def curated(root, day):
    repository = Repository(root)
    first = draft.draft(repository.envs, "1.2.3", datetime.date(2024, 1, day))
    curate.publish(repository, "1.2.3", *curate.curated(repository, "1.2.3", first, afresh=True))
    return Repository(root).envs.lines["1.2.3"]


def count_runs(monkeypatch):
    runs = []
    monkeypatch.setattr(stage, "run", lambda *a, real=stage.run: runs.append(a) or real(*a))
    return runs


@pytest.mark.parametrize(
    ("works", "day", "requirement"),
    [((1, 1, 0, 0, 0), 5, "flax<=1.1"), ((1, 0, 0, 0, 1), 4, "flax==1.4")],
)
def test_hold_is_the_nearest_release_that_passes(
    checkout, mirror, monkeypatch, works, day, requirement
):
    release_flax(mirror, *works)
    (hold,) = curated(checkout, day).holds
    assert (hold.requirement, hold.check, hold.error) == (
        requirement,
        "libraries/test_flax.py::test_flax",
        "AttributeError: jax has no Jaxpr",
    )
    assert (checkout / "envs/lines/1.2.3.toml").read_text().startswith("# Kept.\n")

    runs = count_runs(monkeypatch)
    assert (curated(checkout, day).holds, runs) == ((hold,), [])


def test_failure_that_no_release_avoids_is_listed_and_still_runs(checkout, mirror):
    release_flax(mirror, 0, 0)
    line = curated(checkout, 2)
    proof = Repository(checkout).catalog.evidence("1.2.3", "cpu").measured(product.HERE)
    listed = {"libraries/test_flax.py::test_flax": "AttributeError: jax has no Jaxpr"}
    assert (line.holds, line.defects_on("cpu"), proof.defects) == ((), listed, listed)
    assert not proof.left_out

    record = Repository(checkout).catalog.record("1.2.3", "cpu")
    with pytest.raises(prove.SmokeFailed, match="jax has no Jaxpr"):
        prove.measure(record, Repository(checkout).catalog, False, dict.fromkeys(listed, "other"))


def test_failure_of_a_core_area_makes_no_line(checkout, mirror):
    release_flax(mirror, 1)
    files.write_text(checkout / "smoke_tests/core/test_jit.py", "def test_jit():\n    assert 0\n")
    before = (checkout / "envs/lines/1.2.3.toml").read_text()
    with pytest.raises(JaxlockError, match="test_jit with every release that was tried"):
        curated(checkout, 2)
    assert (checkout / "envs/lines/1.2.3.toml").read_text() == before
    assert Repository(checkout).catalog.lines() == []


def test_refusal_during_the_search_does_not_excuse_the_failure(checkout, mirror):
    release_flax(mirror, 1, 0)
    mirror.errors["flax-1.0-py3-none-any.whl"] = 403
    with pytest.raises(JaxlockError, match="test_flax, and no hold can be sought") as caught:
        curated(checkout, 2)
    assert not isinstance(caught.value, Refused)


def test_unknown_release(checkout):
    with pytest.raises(UsageError, match=r"there is no jax 9\.9\.9"):
        draft.draft(Repository(checkout).envs, "9.9.9", None)


def test_table_has_the_edges_and_tells_tested_from_inferred(checkout, mirror):
    release_flax(mirror, 0, *[1] * 8, 0, 0)
    mirror.add(packages.wheel("flax", "2.0", ["jax>=2"], BROKEN))
    curated(checkout, 2)
    assert "1.2.3.json is stale" in "".join(check.problems(Repository(checkout)))

    repository = Repository(checkout)
    measure(repository, "1.2.3")
    derived_files.write(repository)
    assert check.problems(repository) == []
    span = compatibility.read("1.2.3", repository.compatibility).libraries["flax"]
    assert (span.before, span.oldest, span.newest, span.after) == ("1.0", "1.1", "1.8", "1.9")
    assert span.failed["1.9"].error == "AttributeError: jax has no Jaxpr"
    assert sorted([*span.passed, *span.inferred]) == [f"1.{minor}" for minor in range(1, 9)]
    assert (span.declared[-1], span.verdict("2.0")) == ("1.10", "outside")
    assert span.verdict(span.inferred[0]) == "inferred"
    chart = ElementTree.parse(checkout / "docs/figures/compatibility.svg")
    assert len(chart.findall(".//*[@class='failed']")) == len(span.failed) + 1  # and the legend's


@settings(derandomize=True, database=None)
@given(st.integers(0, 40), st.integers(0, 40), st.none() | st.integers(-1, 90))
def test_search_finds_the_edge_and_asks_on_both_sides_of_it(good, bad, hint):
    row, asked = [*map(str, range(good + bad))], []
    assert (
        edge_search.run_length(row, lambda v: asked.append(int(v)) or int(v) < good, hint) == good
    )
    assert {good - 1, good} & {*range(len(row))} <= {*asked}
    assert len(asked) == len({*asked}) <= 2 * len(row).bit_length()


@pytest.mark.parametrize(
    ("minors", "day", "python"),
    [
        (range(9, 13), "2024-02-05", "3.11"),
        ([9], "2021-08-12", "3.9"),
        (range(11, 15), "2026-04-15", "3.12"),
    ],
)
def test_python_of_an_era(minors, day, python):
    assert draft.era_python(minors, datetime.date.fromisoformat(day)) == python
