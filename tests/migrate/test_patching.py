"""`migrate` patches `lib`, whose only release uses a name that the newest tiny line lacks."""

import shutil
from pathlib import Path

import pytest
from support import history, packages, product
from support.repositories import locked_versions, write

from jaxlock.project.store import folder

RULES = 'RULES += (value("jax.old", "None"), value("jax.older", "None"))\n'
TEST = {"lib/tests/test_it.py": "import jax\njax.old\n"}
PATCH = Path("jaxlock.d/patches/lib-1.0-jax1.2.3.patch")


@pytest.fixture(scope="module")
def with_rules(indexed_product, tmp_path_factory):
    place = tmp_path_factory.mktemp("patching")
    shutil.copytree(indexed_product / "jaxlock", place / "jaxlock")
    with (place / "jaxlock" / "rewrite/rules/jax_names.py").open("a") as file:
        file.write(RULES)
    with product.preloaded(place) as command:
        yield command


@pytest.fixture
def locked_with(with_rules, mirror):
    def lock(code, needs=("jax",), line="1.1.0", own="import jax, lib\n", declared=None):
        mirror.add(*history.OLDER_WHEELS, packages.wheel("other", "1.0"))
        mirror.add(packages.wheel("lib", "1.0", needs, f"import jax\n{code}\n", TEST))
        declared = declared or {"requirements.txt": f"jax=={line}\nlib==1.0\n"}
        write(Path(), {**declared, "train.py": own})
        with_rules("init", "--target", "cpu")
        return with_rules

    return lock


def verdict(report):
    return next(each for each in report["dependencies"] if each["name"] == "lib")


def test_code_and_bounds_are_patched_and_later_commands_keep_that(locked_with):
    jaxlock = locked_with("value = jax.old", ["jax>=1,<1.2", "other"])
    report = jaxlock("migrate", "--write", "--json").json
    assert verdict(report)["verdict"] == "patched"
    assert f"2 edits, in {PATCH.as_posix()}" in verdict(report)["reason"]
    added = [row for row in PATCH.read_text().splitlines() if row[:1] == "+" and row[:3] != "+++"]
    assert added == ["+Requires-Dist: jax>=1", "+value = None"]
    assert Path("requirements.txt").read_text() == "jax==1.2.3\nlib==1.0\n"

    write(Path(), {"requirements.txt": "jax==1.2.3\nlib==1.0\nflax\n"})
    said = jaxlock("init", "--verbose")
    assert "lib 1.0 is patched" in said
    assert "lib, whose" not in said
    assert {"lib", "other", "flax"} <= locked_versions(Path()).keys()
    jaxlock("remove", "flax")
    assert folder.open_project(Path()).patches


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.poetry.dependencies]\njax = "1.1.0"\nlib = "^1.0"\n'),
        ("pyproject.toml", '[project]\nname = "x"\ndependencies = ["jax==1.1.0", "lib>=1"]\n'),
    ],
)
def test_a_package_that_its_own_bound_left_out_is_patched_from_any_file(locked_with, name, text):
    jaxlock = locked_with("value = jax.old", ["jax>=1,<1.2"], declared={name: text})
    assert verdict(jaxlock("migrate", "--write", "--json").json)["verdict"] == "patched"


def test_a_failure_in_a_dependency_teaches_its_patch_an_edit(locked_with):
    code = """import types
x = types.SimpleNamespace(addressable_data=int)
if jax.__version__ < "1.2":
    x.device_buffer = 0
value = x.device_buffer"""
    report = locked_with(code)("migrate", "--write", "--json").json
    assert verdict(report)["verdict"] == "patched"
    assert "+value = x.addressable_data(0)\n" in PATCH.read_text()


def test_a_later_migration_makes_it_anew_and_keeps_an_edit_by_hand(locked_with):
    jaxlock = locked_with("first = jax.older\nsecond = jax.old", line="1.0.0")
    jaxlock("migrate", "--write", "--to", "1.1.0")
    earlier = PATCH.with_name("lib-1.0-jax1.1.0.patch")
    assert "second = None" not in earlier.read_text()
    earlier.write_text(earlier.read_text().replace("first = None", "first = 7"))
    jaxlock("init")
    assert verdict(jaxlock("migrate", "--write", "--json").json)["verdict"] == "patched"
    assert "+first = 7\n+second = None\n" in PATCH.read_text()
    assert not earlier.exists()


@pytest.mark.parametrize("own", ["import jax, lib\n", "import jax\n"])
def test_a_patch_that_is_not_enough_is_not_taken(locked_with, own):
    jaxlock = locked_with("value = jax.old\nassert jax.__version__ < '1.2'", own=own)
    report = jaxlock("migrate", "--write", "--json", status=1).json
    assert verdict(report)["verdict"] == "blocks"
    assert not PATCH.parent.exists()
