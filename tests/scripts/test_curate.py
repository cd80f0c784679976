"""Curation and the compatibility table, with real solves, installs and runs of tiny packages."""

import datetime
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import packages, product

from jaxlock import compatibility
from jaxlock._util import files
from jaxlock._util.cache import cache_dir
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.install import pytest_set
from jaxlock.registry import sources
from jaxlock.registry.refusal import Refused
from jaxlock.smoke import stage, suite
from scripts import check, curate, derived_files, lock, prove, weekly
from scripts.compatibility import measure
from scripts.curate import draft
from scripts.pipeline import confirmation, edge_search, line_file, workbench
from scripts.pipeline.envs import Hold
from scripts.pipeline.repository import Repository
from scripts.prove import measure as really_prove

BROKEN = "def train():\n    raise AttributeError('jax has no Jaxpr')\n"
WORKING = "def train():\n    return 1\n"
DEVICES = 'def test_it(fact):\n    fact("devices", {"platform": "cpu", "kind": "", "count": 8})\n'
TEST = "libraries/test_flax.py::test_flax"
TRAINS = "def test_flax():\n    import flax\n    assert flax.train() == 1\n"


@pytest.fixture
def checkout(root, mirror, monkeypatch):
    """Its suite really runs, and passes only with a flax that trains."""
    folder = root / "smoke_tests"
    for name in ("conftest.py", "setting.py", "pytest.ini"):
        shutil.copy(suite.FOLDER / name, folder)
    files.write_text(folder / "core" / "test_it.py", DEVICES)
    files.write_text(folder / "libraries" / "test_flax.py", TRAINS)
    for name in suite.STAGES:
        (folder / name).mkdir(exist_ok=True)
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


def release(mirror, name, version, code, needs=()):
    mirror.add(built := packages.wheel(name, version, needs, code))
    mirror.days[built.package.filename] = "2024-01-01" if version == "1.0" else "2024-02-01"


def table_of(root):
    repository = Repository(root)
    measure(repository, "1.2.3")
    derived_files.write(repository)
    assert check.problems(repository) == []
    return compatibility.read("1.2.3", repository.compatibility)


@pytest.fixture
def two_libraries(checkout, mirror):
    """A test of `core`, which is neither library's own, fails where their weights pass 1."""
    stack = checkout / "envs/stack.toml"
    stack.write_text(stack.read_text().replace('"flax"', '"flax", "optax"', 1) + 'optax = "optax"')
    files.write_text(checkout / "smoke_tests/libraries/test_optax.py", "def test_optax(): pass")
    both = "def test_both():\n    import flax, optax\n    assert flax.weight + optax.weight <= 1\n"
    files.write_text(checkout / "smoke_tests/core/test_both.py", both)

    def lock_with(**weights):
        for name, each in weights.items():
            for minor, weight in enumerate(each):
                release(mirror, name, f"1.{minor}", f"{WORKING}weight = {weight}")
        curated(checkout, 2)

    return lock_with


def test_end_moves_inwards_until_the_whole_suite_passes(checkout, two_libraries):
    two_libraries(flax=[0, 0, 0, 2, 2], optax=[0, 0])
    table = table_of(checkout)
    flax = table.libraries["flax"]
    assert (flax.newest, flax.after, flax.passed) == ("1.2", "1.3", ("1.0", "1.2"))
    assert flax.failed["1.3"].check == "core/test_both.py::test_both"
    assert [each.changes for each in table.confirmations] == [{"flax": "1.2", "optax": "1.1"}]


def test_ends_that_fail_only_together_are_confirmed_apart(checkout, two_libraries):
    two_libraries(flax=[0, 1], optax=[0, 1])
    changes = [each.changes for each in table_of(checkout).confirmations]
    assert changes == [{"flax": "1.1"}, {"optax": "1.1"}]


def test_newer_library_does_not_hide_that_numpy_fails(checkout, two_libraries, monkeypatch):
    monkeypatch.setattr(confirmation, "BELOW_JAX", ("optax",))
    two_libraries(flax=[0, -2], optax=[0, 2])
    assert table_of(checkout).libraries["optax"].newest == "1.0"


def test_trial_does_not_suffer_from_files_that_the_last_one_shared(checkout, mirror):
    release_flax(mirror, 1)
    curated(checkout, 1)
    mirror.add(packages.wheel("usurper", "1.0", extra_files={"flax/__init__.py": BROKEN}))
    repository = Repository(checkout)
    with workbench.opened(repository.catalog.record("1.2.3", "cpu"), repository) as bench:
        assert bench.run_now(workbench.Selection(TEST), {"usurper": "1.0"}).failure
        assert not bench.run_now(workbench.Selection(TEST), {}).failure


def test_failure_of_the_line_itself_is_blamed_on_no_library(checkout, mirror):
    release_flax(mirror, 1, 1)
    curated(checkout, 1)
    files.write_text(checkout / "smoke_tests/core/test_jit.py", "def test_jit():\n    assert 0\n")
    with pytest.raises(JaxlockError, match=r"itself fails core/test_jit\.py"):
        measure(Repository(checkout), "1.2.3")


def test_table_is_reused_until_there_is_a_new_release_or_suite(checkout, mirror, monkeypatch):
    release_flax(mirror, 1, 1)
    curated(checkout, 1)
    first = table_of(checkout)
    files.remove(cache_dir() / "trials")
    runs = count_runs(monkeypatch)
    assert (table_of(checkout), runs) == (first, [])

    files.write_text(checkout / "smoke_tests/extra/test_new.py", "def test_new(): pass")
    monkeypatch.setattr(suite, "STAGES", (*suite.STAGES, "extra"))
    files.write_text(checkout / "smoke_tests/libraries/test_flax.py", TRAINS + "# Edited.\n")
    assert check.problems(Repository(checkout)) == []
    assert "an earlier suite confirmed" in "".join(check.notes(Repository(checkout)))
    assert table_of(checkout).confirmations[0].suite == Repository(checkout).suite
    assert "extra" in [name for name, *_ in runs]

    release(mirror, "flax", "1.2", WORKING)
    assert table_of(checkout).libraries["flax"].newest == "1.2"


def test_check_fails_on_an_unconfirmed_end_or_a_crossed_hold(checkout, mirror):
    release_flax(mirror, 1, 1, 1)
    line = curated(checkout, 1)
    table, path = table_of(checkout), checkout / "measured/compatibility/1.2.3.json"
    path.write_text(replace(table, confirmations=()).dumps())
    assert "did not confirm (flax 1.2)" in "".join(check.problems(Repository(checkout)))

    path.write_text(table.dumps())
    held = replace(line, holds=(Hold("flax<1.2", "Why.", "libraries/test_flax.py::test_flax"),))
    files.write_text(checkout / "envs/lines/1.2.3.toml", line_file.dumps(held))
    lock.lock_line(Repository(checkout), "1.2.3", None)
    assert "crosses the hold flax<1.2 with flax 1.2" in "".join(
        check.problems(Repository(checkout))
    )
    flax = table_of(checkout).libraries["flax"]
    assert (flax.newest, flax.failed["1.2"].check) == ("1.1", "hold")


def test_proven_record_is_not_tested_again(checkout, mirror, monkeypatch):
    release_flax(mirror, 1)
    curated(checkout, 1)
    for folder in ("trials", "proofs"):
        files.remove(cache_dir() / folder)
    runs = count_runs(monkeypatch)
    assert (curated(checkout, 1).holds, runs) == ((), [])


def test_new_jax_waits_as_a_recipe_until_flax_works_on_it(checkout, mirror, monkeypatch):
    code = "import importlib.metadata as m\ndef train():\n    return m.version('jax') < '1.3'\n"
    release(mirror, "flax", "1.0", code, ["jax"])
    curated(checkout, 1)
    release(mirror, "jax", "1.3.0", "", ["jaxlib"])
    release(mirror, "jaxlib", "1.3.0", "")
    waiting = {}
    weekly.add_line(checkout, waiting)
    catalog = Repository(checkout).catalog
    assert (catalog.lines(), [*catalog.release("1.3.0").recipe.defects]) == (["1.2.3"], [TEST])
    assert waiting["1.3.0"][0].startswith(f"{TEST} fails: ")

    for folder in ("trials", "proofs"):
        files.remove(cache_dir() / folder)
    runs, again = count_runs(monkeypatch), {}
    weekly.add_line(checkout, again)
    assert (again, runs) == (waiting, [])

    release(mirror, "flax", "1.1", WORKING, ["jax"])
    weekly.add_line(checkout, waiting := {})
    assert (waiting, catalog.lines(), catalog.shelf.releases()) == ({}, ["1.3.0", "1.2.3"], [])


def test_new_line_asks_for_scipy_where_jax_does_not(checkout, mirror):
    release_flax(mirror, 1)
    with (checkout / "envs/stack.toml").open("a") as stack:
        stack.write('numpy = "numerics"\nscipy = "numerics"\n')
    release(mirror, "jax", "1.3.0", "", ["jaxlib", "numpy", 'scipy; extra == "all"'])
    release(mirror, "jaxlib", "1.3.0", "")
    repository = Repository(checkout)
    line = draft.draft(repository.envs, "1.3.0", None)
    assert line.besides == ("scipy",)
    assert "scipy" in repository.with_line("1.3.0", line).envs.requirements("1.3.0", "cpu")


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
