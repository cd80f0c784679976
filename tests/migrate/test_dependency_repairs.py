"""The moves of pins that a lock or a failed run leads to, on the tiny lines."""

from pathlib import Path

import pytest
from support import packages
from support.repositories import locked_versions, own_files, write

TRAIN = "import jax, tool\nprint(1.5)\n"


@pytest.fixture
def migrated(indexed_jaxlock, mirror):
    """Lock these requirements on line 1.1.0, publish more releases, and migrate."""

    def run(pins, later=(), code=TRAIN, status=0):
        write(Path(), {"requirements.txt": f"jax==1.1.0\n{pins}\n", "train.py": code})
        indexed_jaxlock("init", "--target", "cpu")
        mirror.add(*later)
        report = indexed_jaxlock("migrate", "--write", "--json", status=status).json
        if not status:
            assert "up to date" in indexed_jaxlock("init")
        return report

    return run


def declared():
    return Path("requirements.txt").read_text().split()[1:]


def test_a_pin_that_the_lock_must_move_moves_in_the_file(migrated, indexed_jaxlock, mirror):
    mirror.add(packages.wheel("tool", "1.0", ["plain"]), packages.wheel("helper", "1.0"))
    mirror.add(packages.wheel("plain", "1.0", ["jax<1.2"]))
    later = packages.wheel("plain", "2.0", ["helper>=2"]), packages.wheel("helper", "2.0")
    report = migrated("tool==1.0\nhelper==1.0", later)
    assert declared() == ["tool==1.0", "helper==2.0"]
    assert locked_versions(Path())["helper"] == "2.0"
    assert [x["verdict"] for x in report["dependencies"]] == ["moved", "works", "moved"]
    after = own_files(Path())
    assert indexed_jaxlock("migrate", "--write", "--json").json["written"] == []
    assert own_files(Path()) == after


def test_a_package_goes_back_for_the_one_that_fails_with_it(migrated, mirror):
    """As protobuf does for ray 1.4.1."""
    mirror.add(packages.wheel("tool", "1.0", ["proto"], "from proto import descriptor\n"))
    mirror.add(packages.wheel("proto", "3.0", [], "descriptor = 1\n"))
    report = migrated("tool==1.0", [packages.wheel("proto", "4.0")])
    assert declared() == ["tool==1.0", "proto<=3.0"]
    assert (locked_versions(Path())["proto"], len(report["repairs"])) == ("3.0", 1)


def test_a_package_that_fails_in_itself_moves_on(migrated, mirror):
    fails = "import importlib\ngetattr(importlib.import_module('ja' + 'x'), 'old')\n"
    mirror.add(packages.wheel("tool", "1.0", [], fails))
    migrated("tool==1.0", [packages.wheel("tool", "2.0")])
    assert declared() == ["tool==2.0"]


def test_a_repair_that_does_not_help_leaves_no_trace(migrated, mirror):
    fails = "import importlib\ngetattr(importlib.import_module('ja' + 'x'), 'old')\n"
    mirror.add(packages.wheel("tool", "1.0", [], fails))
    report = migrated("tool==1.0", [packages.wheel("tool", "2.0", [], fails)], status=1)
    assert [each["before"] for each in report["pins"]] == ["jax==1.1.0"]
    assert (report["dependencies"][1]["verdict"], report["dependencies"][1]["after"]) == (
        "blocks",
        "1.0",
    )


def test_a_module_that_only_came_with_another_package_is_declared(migrated, mirror):
    helper = packages.wheel("old-helpers", "1.0", extra_files={"aid.py": ""})
    mirror.add(packages.wheel("tool", "1.0", ["old-helpers"]), helper)
    migrated("tool", [packages.wheel("tool", "2.0")], "import aid\n" + TRAIN)
    assert declared() == ["tool", "old-helpers"]


def test_a_package_that_the_lock_leaves_out_blocks(migrated, indexed_jaxlock, mirror):
    mirror.add(
        packages.wheel("tool", "1.0", ["plain"]), packages.wheel("plain", "1.0", ["jax<1.2"])
    )
    report = migrated("tool", code="import jax\ndef run():\n    import tool\n", status=1)
    assert "The lock leaves it out" in report["dependencies"][1]["reason"]
    assert "tool (blocks)" in indexed_jaxlock("migrate", status=1)


def test_a_lock_that_fails_names_the_package_and_no_check(jaxlock, mirror):
    mirror.add(packages.wheel("tool", "1.0", ["flax<1"]), packages.wheel("flax", "0.5"))
    write(Path(), {"requirements.txt": "jax==1.2.3\ntool\n"})
    printed = jaxlock("init", "--line", "1.2.3", status=1)
    assert "the smoke tests fail (tool 1.0 needs flax<1, not 1.0)" in printed
    assert "Correct the check" not in printed
