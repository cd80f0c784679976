"""Recipes on the small checkout: how they are found, written and checked."""

import datetime
from dataclasses import replace

import pytest
from support import packages

from jaxlock import faults
from jaxlock._util import files
from jaxlock.any_release import ReleaseCatalog, authoring, drafting
from jaxlock.api import Release
from jaxlock.catalog.recipe import Shelf
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.evidence import Proof
from jaxlock.faults import ledger
from jaxlock.registry import sources
from scripts import check, prove, weekly
from scripts.api_index import writing
from scripts.curate import recipes
from scripts.pipeline.repository import Repository

pytestmark = pytest.mark.usefixtures("locked", "public_mirror")


def release(mirror, version, day, names=("jax", "jaxlib", "jax-cuda12-plugin")):
    for name in names:
        mirror.add(built := packages.wheel(name, version, ["jaxlib"] if name == "jax" else []))
        mirror.days[built.package.filename] = day


def curate_missing(root):
    return recipes.curate_each(Repository(root), recipes.missing(Repository(root)))


def test_each_release_gets_a_recipe_or_a_reason(locked, mirror):
    release(mirror, "1.1.0", "2020-03-01")
    release(mirror, "1.1.1", "2020-04-01", ["jax", "jaxlib"])
    release(mirror, "1.1.2", "2020-05-01")
    release(mirror, "1.1.3", "2020-05-02")
    release(mirror, "1.2.0rc1", "2020-06-01")
    mirror.yanked.add("jax-1.1.2-py3-none-any.whl")
    mirror.add(flax := packages.wheel("flax", "0.9"))
    mirror.days["flax-1.0-py3-none-any.whl"] = "2020-04-01"
    mirror.days["jax-1.2.3-py3-none-any.whl"] = "2020-07-01"
    index = writing.dumps([Release("1.1.3", "2020-05-02", imported=False)], {"jax": {".": 1}})
    files.write_text(locked / "measured/api/jax.txt", index)
    assert curate_missing(locked).finish() == 0
    catalog = ReleaseCatalog(locked / "lockfiles", sources.public)
    assert catalog.releases() == ["1.2.3", "1.1.1", "1.1.0"]
    assert catalog.shelf.unavailable()["1.1.2"] == "It was yanked."
    assert "a jaxlib of its time" in catalog.shelf.unavailable()["1.1.3"]
    recipe = catalog.release("1.1.0").recipe
    assert (recipe.request.cutoff, recipe.versions["flax"]) == ("2020-03-31", "0.9")
    assert flax.package.sha256 in {x.sha256 for x in catalog.record("1.1.0", "cuda").first.wheels}
    assert "no jax-cuda12-plugin" in catalog.release("1.1.1").recipe.absent["cuda12"]
    assert recipes.missing(Repository(locked)) == []
    assert check.problems(Repository(locked)) == []


def test_recipe_that_fails_is_not_written(locked, mirror, monkeypatch):
    def measure(*_):
        raise JaxlockError("FAILED test_rnn")

    release(mirror, "1.1.0", "2019-03-01")
    monkeypatch.setattr(prove, "measure", measure)
    assert curate_missing(locked).finish() == 1
    assert Repository(locked).catalog.releases() == ["1.2.3"]


def test_check_finds_damage_to_the_recipes(locked, mirror, monkeypatch):
    release(mirror, "1.1.0", "2020-03-01")
    curate_missing(locked)
    folder = locked / "lockfiles" / "recipes"

    def problems():
        return "\n".join(check.problems(Repository(locked)))

    (folder / "notes.txt").write_text("")
    assert "lockfiles/recipes/notes.txt is not a generated file" in problems()
    index = writing.dumps([Release("1.0.0", "2019-01-01", True)], {"jax": {".": 1}})
    files.write_text(locked / "measured/api/jax.txt", index)
    assert "jax 1.0.0 has no line, recipe or reason" in problems()
    monkeypatch.setattr(check, "_MOST_RECIPE_BYTES", 1000)
    assert "over the limit" in problems()
    (folder / "1.1.0.json").write_text((folder / "1.1.0.json").read_text().replace("1.0", "1.1"))
    assert "was edited" in problems()


def test_weekly_adds_a_recipe_for_a_release_that_gets_no_line(locked, mirror):
    today = datetime.date.today()
    release(mirror, "1.3.0", str(today - datetime.timedelta(days=3)))
    release(mirror, "1.3.1", str(today))
    report, passed = weekly.weekly(locked)
    assert passed, report
    catalog = Repository(locked).catalog
    assert (catalog.lines(), catalog.shelf.releases()) == (["1.3.1", "1.2.3"], ["1.3.0"])
    assert "## Releases between the lines\n\n```\njax 1.3.0: recipe\n" in report
    assert check.problems(Repository(locked)) == []


NVCC = "nvidia-cuda-nvcc-cu12"


@pytest.fixture
def faulty(monkeypatch):
    """Returns a function that makes the ledger say that these releases of ptxas have a fault."""

    def report(specifier):
        reported = ({NVCC: specifier},)
        entry = ledger.Entry("It is wrong.", "wrong", (), "", hold="Move.", reported=reported)
        only = ledger.Ledger({"clamp": ledger.Fault("clamp", "gpu", entry)}, ledger.Measurements())
        monkeypatch.setattr(faults, "shipped", lambda: only)

    return report


def release_with_ptxas(mirror, version="1.1.0", day="2020-03-01"):
    """Its cutoff gives ptxas 2. Releases 3 to 6 come after the cutoff, and 4 was yanked."""
    release(mirror, version, day, ["jax", "jaxlib"])
    mirror.days["jax-1.2.3-py3-none-any.whl"] = "2020-07-01"
    mirror.add(plugin := packages.wheel("jax-cuda12-plugin", version, [NVCC]))
    mirror.days[plugin.package.filename] = day
    for number in range(1, 7):
        # Release 5 cannot be installed beside this JAX.
        mirror.add(built := packages.wheel(NVCC, str(number), ["jax>9"] if number == 5 else []))
        mirror.days[built.package.filename] = day if number < 3 else "2030-01-01"
    mirror.yanked.add("nvidia_cuda_nvcc_cu12-4-py3-none-any.whl")


@pytest.mark.parametrize(("specifier", "held"), [("<3", "3"), ("<4", "6"), (">=2", "1")])
def test_new_recipe_takes_the_nearest_release_without_a_known_fault(
    locked, mirror, faulty, specifier, held
):
    release_with_ptxas(mirror)
    faulty(specifier)
    assert curate_missing(locked).passed == ["jax 1.1.0: recipe"]
    catalog = ReleaseCatalog(locked / "lockfiles", sources.public)
    assert catalog.record("1.1.0", "cuda12").first.versions[NVCC] == held
    (hold,) = catalog.release("1.1.0").recipe.holds
    assert (hold.requirement, hold.check) == (f"{NVCC}=={held}", f"{authoring.FAULT_CHECK}[clamp]")


def test_old_recipe_gets_a_hold_and_nothing_else_changes(locked, mirror, faulty, monkeypatch):
    release_with_ptxas(mirror)
    curate_missing(locked)
    old = Repository(locked).catalog.release("1.1.0").recipe
    monkeypatch.setattr(prove, "completed", lambda *_: pytest.fail("the CPU was tested again"))
    for specifier, held in [("<3", "3"), ("<4", "6")]:
        faulty(specifier)
        assert curate_missing(locked).passed == [f"jax 1.1.0's holds: {NVCC}=={held}"]
        new = Repository(locked).catalog.release("1.1.0").recipe
        before, after = old.targets["cuda12"], new.targets["cuda12"]
        assert after.versions == before.versions | {NVCC: held}
        assert after.pypi == (*before.pypi, f"{NVCC}=={held}")
        assert [hold.requirement for hold in new.holds] == [f"{NVCC}=={held}"]
        assert replace(new, holds=(), targets=new.targets | {"cuda12": before}) == old
    assert curate_missing(locked).passed == []
    assert check.problems(Repository(locked)) == []


def test_fault_that_no_release_cures_fails_the_task_and_keeps_the_recipe(
    locked, mirror, faulty, capsys
):
    release_with_ptxas(mirror)
    faulty(">=1")
    assert curate_missing(locked).finish() == 1
    assert "no other nvidia-cuda-nvcc-cu12 cures clamp" in capsys.readouterr().err
    assert (
        Repository(locked).catalog.release("1.1.0").recipe.targets["cuda12"].versions[NVCC] == "2"
    )


def test_draft_gets_the_holds_of_the_known_faults(locked, mirror, faulty, monkeypatch, tmp_path):
    release_with_ptxas(mirror, "1.3.0", "2025-01-01")
    faulty(">=2")
    monkeypatch.setattr(drafting, "_smoked", lambda *_: Proof("locked"))
    catalog, folder = Repository(locked).catalog, tmp_path / "draft"
    drafting.draft("1.3.0", catalog, sources.public(), folder, UsageError("unknown", ""))
    assert Shelf(folder).recipe("1.3.0").targets["cuda12"].versions[NVCC] == "1"
