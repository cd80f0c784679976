"""A release between two lines, through the commands that take --line."""

import json
import shutil

import pytest
from support import many_releases, packages, product, tools

from jaxlock import choose
from jaxlock.any_release import ReleaseCatalog
from jaxlock.catalog import Catalog, NoSuchLine
from jaxlock.catalog.recipe import CondaSets, digest_of
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.hardware import Gpu, Machine

VERSIONS = "import jax, flax; print(jax.__version__, flax.__version__)"
ONLY_THE_CPU = f"Only the CPU on {product.HERE} is proven."


@pytest.fixture
def catalog(product_with_recipes):
    return Catalog(product_with_recipes / "jaxlock" / "data" / "lockfiles")


def release(mirror, version, day):
    mirror.add(*(built := many_releases.jax(version, 30)))
    mirror.days |= {each.package.filename: day for each in built}


def test_install_takes_the_recipes_versions_and_says_what_is_proven(any_jaxlock, tmp_path):
    done = any_jaxlock("install", tmp_path / "env", "--line", "1.1.3", "--target=cpu", "--json")
    assert done.json["line"] == "1.1.3"
    assert ONLY_THE_CPU in done.json["notes"][0]
    assert f"note: jax 1.1.3 is not a line, so it is locked here. {ONLY_THE_CPU}" in done
    # The index has flax 1.8, from before the cutoff, which a resolver would take.
    assert tools.run(tmp_path / "env/bin/python", "-c", VERSIONS).split() == ["1.1.3", "1.1"]
    assert any_jaxlock("verify", "--python", tmp_path / "env", "--line", "1.1.3", "--files")
    assert "moved    jax" in any_jaxlock(
        "verify", "--python", tmp_path / "env", "--line=1.1.4", status=1
    )


def test_same_recipe_gives_the_same_record_whatever_the_index_gains(any_jaxlock, mirror, tmp_path):
    def exported():
        return any_jaxlock("export", "--format=requirements", "--line=1.1.3", "--target=cuda").out

    first = exported()
    assert f"--hash=sha256:{many_releases.PLUGINS['1.1.3'].package.sha256}" in first
    mirror.add(packages.wheel("helper", "3.0"))
    mirror.yanked.add(many_releases.FLAX[1].package.filename)
    any_jaxlock("cache", "clean")
    mirror.requests.clear()
    assert exported() == first
    assert mirror.requests


def test_record_that_was_made_once_needs_no_network(any_jaxlock, mirror):
    any_jaxlock("export", "--format=requirements", "--line=1.1.3")
    mirror.close()
    assert "jax==1.1.3" in any_jaxlock("export", "--format=constraints", "--line=1.1.3").out


def test_run_and_a_release_whose_name_starts_another(any_jaxlock, tmp_path):
    assert any_jaxlock("run", "--line=1.1.1", "python", "-c", VERSIONS).out == "1.1.1 1.1\n"
    assert any_jaxlock("run", "--line=1.1.12", "python", "-c", VERSIONS).out == "1.1.12 1.7\n"
    assert "there is no line '1.1'" in any_jaxlock("run", "--line=1.1", "python", status=2)


def test_other_files_than_were_tested_are_named_and_not_kept_for_another_index(any_jaxlock, mirror):
    command = ("export", "--format=requirements", "--line=1.1.3")
    tested = many_releases.OTHERS["helper", 1]
    mirror.remove("helper")
    mirror.add(packages.wheel("helper", "1.0", code="swapped = True"))
    for _ in range(2):
        assert "your index has other files for line 1.1.3" in any_jaxlock(*command)
    mirror.remove("helper")
    mirror.add(tested)
    again = any_jaxlock(*command, "--index-url", mirror.index + "/")
    assert "other files" not in again
    assert tested.package.sha256 in again.out


def test_lost_file_is_named_and_nothing_is_written(any_jaxlock, mirror, tmp_path):
    mirror.remove("helper")
    mirror.add(many_releases.OTHERS["helper", 2])
    done = any_jaxlock("install", tmp_path / "env", "--line=1.1.3", "--target=cpu", status=1)
    assert "the index cannot supply jax 1.1.3, target cpu" in done
    assert "helper" in done
    assert not (tmp_path / "env").exists()


def test_target_that_was_left_to_the_cutoff(any_jaxlock, mirror):
    command = ("export", "--format=constraints", "--line=1.1.3", "--target=tpu")
    mirror.add(packages.wheel("libtpu", "0.1"), late := packages.wheel("libtpu", "0.2"))
    mirror.days[late.package.filename] = "2024-01-02"
    mirror.errors["libtpu"] = 403
    assert "the index refuses libtpu" in any_jaxlock(*command, status=1)
    mirror.errors.clear()
    done = any_jaxlock(*command)
    assert "libtpu==0.1" in done.out
    assert "Test tpu with `jaxlock smoke`." in done


def test_target_that_was_left_to_the_cutoff_on_an_index_with_no_dates(any_jaxlock, mirror):
    command = ("export", "--format=constraints", "--line=1.1.3", "--target=tpu")
    mirror.add(packages.wheel("libtpu", "0.1"), late := packages.wheel("libtpu", "0.2"))
    mirror.days[late.package.filename], mirror.gives_dates = "2024-01-02", False
    assert "no upload date for libtpu 0.2, which may be later" in any_jaxlock(*command)
    mirror.gives_dates = True
    assert "libtpu==0.1" in any_jaxlock(*command).out


def test_refusal_is_told_as_one_beside_other_indexes(any_jaxlock, mirror, tmp_path):
    mirror.errors["libtpu"] = 403
    for name in ("extra", "links"):
        (tmp_path / name).mkdir()
    more = {
        "PIP_EXTRA_INDEX_URL": (tmp_path / "extra").as_uri(),
        "PIP_FIND_LINKS": str(tmp_path / "links"),
    }
    command = ("export", "--format=constraints", "--line=1.1.3", "--target=tpu")
    assert "the index refuses libtpu" in any_jaxlock(*command, env=more, status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--line=1.1.5"],
            "jax 1.1.5 cannot be installed. It was yanked.\ntip: Take 1.1.4 or 1.1.6.",
        ),
        (["--line=1.1.77"], "there is no line '1.1.77'"),
        (["--line=../tools/pytest"], "there is no line"),
        (["--line=conda"], "there is no line"),
        (["--line=1.1.4", "--target=cuda"], "it has cpu. It has no plugin."),
    ],
)
def test_what_cannot_be_had(any_jaxlock, arguments, message):
    assert message in any_jaxlock("export", "--format=requirements", *arguments, status=2)


def test_list_of_releases(any_jaxlock, mirror):
    rows = {x["version"]: x for x in any_jaxlock("list", "--releases", "--json").json["releases"]}
    assert [*rows] == [*many_releases.NUMBERS][::-1]
    kinds = [rows[version]["kind"] for version in ("1.2.0", "1.1.6", "1.1.5")]
    assert kinds == ["line", "recipe", "unavailable"]
    assert (rows["1.1.5"]["available"], rows["1.1.5"]["reason"]) == (False, "It was yanked.")
    text = any_jaxlock("list", "--releases")
    assert "ran; fails test_saves" in text
    assert "1.1.5  It was yanked." in text
    assert [line["name"] for line in any_jaxlock("list", "--json").json["lines"]] == [
        "1.2.0",
        "1.0.0",
    ]
    assert not mirror.requests


def test_defect_is_told_and_known_to_smoke(any_jaxlock, catalog):
    done = any_jaxlock("export", "--format=constraints", "--line", many_releases.DEFECTIVE)
    assert "this smoke test fails: libraries/test_it.py::test_saves: no luck" in done
    assert [*catalog.defects(many_releases.DEFECTIVE, "cpu").values()] == ["no luck"]


def test_gpu_is_judged_by_the_nearest_line(catalog):
    def machine(architecture):
        return Machine(product.HERE, gpus=(Gpu("G", architecture),), driver="580")

    assert choose.choose(machine(80), "1.1.3", catalog).target == "cuda12"
    with pytest.raises(JaxlockError, match=r"capability 10\.0, judging by line 1\.2\.0"):
        choose.choose(machine(100), "1.1.3", catalog)


def test_edited_recipe_is_refused(product_with_recipes, tmp_path):
    shutil.copytree(product_with_recipes / "jaxlock/data/lockfiles", tmp_path / "locks")
    path = tmp_path / "locks" / "recipes" / "1.1.3.json"
    path.write_text(path.read_text().replace('"flax": "1.1"', '"flax": "1.2"'))
    with pytest.raises(UsageError, match="was edited"):
        Catalog(tmp_path / "locks").outline("1.1.3")


def test_conda_packages_are_stored_once_and_checked():
    python, other = product.PYTHON.package, packages.conda("zlib", "1", {"a": ""}).package
    sets = CondaSets.collect([(python,), (python, other), (python,)])
    assert (len(sets.sets), len(sets.packages)) == (2, 2)
    assert sets.named(digest_of([python, other])) == (python, other)
    with pytest.raises(UsageError, match="lacks the set"):
        CondaSets(sets.sets, (python,)).named(digest_of([python, other]))


def test_newer_release_is_drafted_once_and_smoke_tested(any_jaxlock, mirror, tmp_path):
    release(mirror, "1.3.0", "2025-01-01")
    release(mirror, "1.3.1", "2025-02-01")
    mirror.add(late := packages.wheel("flax", "2.0"))
    mirror.days[late.package.filename] = "2025-02-01"
    first = any_jaxlock("run", "--line=1.3.0", "python", "-c", VERSIONS)
    assert first.out == "1.3.0 1.8\n"
    assert "Running the smoke tests" in first
    assert "jax 1.3.0 is newer than this jaxlock, and is not curated" in first
    # The tiny pytest runs nothing, so every stage fails.
    assert "With jax 1.3.0, this smoke test fails" in first
    second = any_jaxlock("install", tmp_path / "env", "--line=1.3.0", "--target=cpu", "--json")
    assert "Running the smoke tests" not in second
    assert "not curated" in second.json["notes"][0]
    for command in (["doctor"], ["add", "helper"]):
        out, _ = any_jaxlock.start(*command, "--json", "--python", tmp_path / "env").communicate()
        assert "The API index does not know jax 1.3.0" in json.loads(out)["notes"][0]


def test_newer_release_that_was_yanked_or_does_not_solve(any_jaxlock, mirror):
    release(mirror, "1.3.0", "2025-01-01")
    mirror.yanked.add("jax-1.3.0-py3-none-any.whl")
    mirror.add(packages.wheel("jax", "1.4.0", ["jaxlib==1.4.0"]))
    command = ("export", "--format=constraints", "--line")
    assert "It was yanked." in any_jaxlock(*command, "1.3.0", status=2)
    assert "jax 1.4.0 cannot be resolved" in any_jaxlock(*command, "1.4.0", status=1)


def test_looking_up_a_newer_release_drafts_nothing():
    catalog = ReleaseCatalog(sources=lambda: pytest.fail("the index was asked"))
    assert catalog.find("99.0.0") is None
    for lookup in (catalog.line, catalog.outline, lambda name: catalog.record(name, "cpu")):
        with pytest.raises(NoSuchLine):
            lookup("99.0.0")
