"""Two branches change a lock, and git merges them. `init` repairs whatever that leaves."""

import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from support import packages, product
from support.repositories import locked_versions, own_files, write, write_format_1

from jaxlock._util import files
from jaxlock.project.store import folder
from jaxlock.record import Record

REPAIR = "Run `jaxlock init`, which repairs it"


def git(*args):
    identity = "-c", "user.name=a", "-c", "user.email=a@example.org"
    return subprocess.run(["git", *identity, *args], capture_output=True, text=True, check=False)


def merge(ours, theirs):
    """Do each on a branch of its own, merge them, and return the files in conflict."""

    def commit():
        git("add", "-A")
        assert not git("commit", "-qm", "x").returncode

    commit()
    git("branch", "ours")
    theirs()
    commit()
    git("branch", "theirs")
    git("checkout", "-q", "ours")
    ours()
    commit()
    git("merge", "theirs")
    return git("diff", "--name-only", "--diff-filter=U").stdout.split()


def test_unrelated_additions_merge_with_no_conflict(jaxlock, project):
    jaxlock("init")
    assert merge(lambda: jaxlock("add", "other"), lambda: jaxlock("add", "viewer")) == []
    merged = own_files(project)
    assert not jaxlock("init", "--json").json["written"]
    assert own_files(project) == merged
    assert {"other", "viewer"} <= locked_versions(project).keys()


@pytest.fixture
def with_windows(tiny_product, mirror, tmp_path):
    """The command, with a line that is locked for Windows too."""
    shutil.copytree(tiny_product, tmp_path / "product")
    path = tmp_path / "product/jaxlock/data/lockfiles/1.2.3/cpu/record.json"
    record = Record.read(path)
    files.write_text(
        path, replace(record, platforms=record.platforms | {"win-64": record.first}).dumps()
    )
    mirror.add(packages.wheel("tool", "1.1", ["colour; sys_platform == 'win32'"]))
    mirror.add(packages.wheel("colour", "1.0"))
    return product.Command(PYTHONPATH=str(tmp_path / "product"))


@pytest.mark.parametrize("style", ["merge", "diff3", "keep both"])
def test_conflict_is_repaired_and_no_change_is_made_up(with_windows, project, mirror, style):
    jaxlock = with_windows
    mirror.add(packages.wheel("viewer2", "1.0"))
    git("config", "merge.conflictStyle", style.replace("keep both", "merge"))
    jaxlock("init")
    conflicts = merge(lambda: jaxlock("add", "viewer"), lambda: jaxlock("add", "viewer2"))
    assert conflicts == ["jaxlock.d/packages.toml"]
    if style == "keep both":
        rows = (project / conflicts[0]).read_text().splitlines(True)
        (project / conflicts[0]).write_text("".join(x for x in rows if x[0] not in "<=>"))
    assert REPAIR in jaxlock("run", "true", status=2)

    mirror.add(*(packages.wheel(x, "2.0") for x in ("colour", "tool", "viewer", "viewer2")))
    assert jaxlock("init", "--json").json["changes"] == []
    versions = folder.read(project).latest_versions()
    assert [versions[x] for x in ("colour", "viewer", "viewer2")] == ["1.0"] * 3


def test_each_platform_keeps_the_version_that_its_marker_asks_for(with_windows, project):
    split = "tool<1.1; sys_platform == 'win32'\ntool>1; sys_platform != 'win32'"
    write(project, {"requirements.txt": f"jax==1.2.3\n{split}"})
    with_windows("init")
    with_windows("add", "other")
    locks = folder.read(project).records["cpu"].platforms
    assert [locks[x].versions["tool"] for x in (product.HERE, "win-64")] == ["1.1", "1.0"]


def test_repair_keeps_a_removal_and_a_downgrade(jaxlock, project, mirror):
    def theirs():
        jaxlock("remove", "viewer")
        jaxlock("init", "--with", "tool<2")

    mirror.add(packages.wheel("viewer2", "1.0"), packages.wheel("tool", "2.0", ["helper"]))
    jaxlock("init", "--with", "viewer", "--export", "requirements")
    assert merge(lambda: jaxlock("add", "viewer2"), theirs)
    jaxlock("init")
    versions = locked_versions(project)
    assert [versions.get(x) for x in ("viewer", "viewer2", "tool")] == [None, "1.0", "1.0"]


def test_clean_merge_of_versions_that_do_not_fit_is_found(jaxlock, project, mirror):
    mirror.add(packages.wheel("zoo", "1.0", ["helper<2"]))
    jaxlock("init")
    mirror.add(packages.wheel("helper", "2.0"))
    assert merge(lambda: jaxlock("add", "zoo"), lambda: jaxlock("upgrade", "helper")) == []
    assert "zoo was edited, or was locked on another branch" in jaxlock("run", "true", status=2)
    changes = jaxlock("init", "--json").json["changes"]
    assert changes == [{"name": "helper", "before": "2.0", "after": "1.0"}]


def test_upgrades_on_both_sides_keep_the_later_release(jaxlock, project, mirror):
    def upgrade(version):
        return lambda: jaxlock("upgrade", f"tool=={version}")

    jaxlock("init")
    mirror.add(*(packages.wheel("tool", version, ["helper"]) for version in ("2.0", "3.0", "4.0")))
    assert merge(upgrade("2.0"), upgrade("3.0"))
    assert "The two branches had tool 2.0 and 3.0" in jaxlock("init")
    assert locked_versions(project)["tool"] == "3.0"


def test_package_added_on_one_line_is_solved_again_on_the_other(indexed_jaxlock, project, mirror):
    jaxlock = indexed_jaxlock
    mirror.add(packages.wheel("zoo", "1.0", ["jax<1.2"]), packages.wheel("zoo", "2.0", ["jax>1.2"]))
    write(project, {"requirements.txt": "jax\ntool"})
    jaxlock("init", "--line", "1.1.0")
    merge(lambda: jaxlock("add", "zoo"), lambda: jaxlock("init", "--line", "1.2.3"))
    assert REPAIR in jaxlock("run", "true", status=2)
    jaxlock("init")
    assert {"jax": "1.2.3", "zoo": "2.0"}.items() <= locked_versions(project).items()


def test_branch_that_still_has_format_1_is_merged(jaxlock, project, mirror):
    def add_in_format_1():
        jaxlock("add", "viewer")
        write_format_1(project, folder.read(project))

    jaxlock("init")
    write_format_1(project, folder.read(project))
    assert merge(lambda: jaxlock("add", "other"), add_in_format_1)
    mirror.add(packages.wheel("viewer", "2.0"), packages.wheel("other", "2.0"))
    assert jaxlock("init", "--json").json["changes"] == []
    assert {"other": "1.0", "viewer": "1.0"}.items() <= locked_versions(project).items()
    assert not [*project.glob("jaxlock.d/record-*")]


def conflict(path):
    first, rest = path.read_text().split("\n", 1)
    path.write_text(f"<<<<<<< HEAD\n{first}\n=======\n{first}\n>>>>>>> theirs\n{rest}")


def edit_a_hash(path):
    before, found, after = path.read_text().rpartition('sha256 = "')
    path.write_text(before + found + "0" * 64 + after[64:])


def lower_glibc(path):
    path.write_text(path.read_text().replace('"2.17"', '"2.5"'))


def drop_a_table(path):
    tables = path.read_text().split("\n[[package]]")
    path.write_text("\n[[package]]".join(x for x in tables if '\nname = "other"' not in x))


@pytest.mark.parametrize(
    ("old_format", "name", "damage"),
    [
        (False, "project.json", conflict),
        (False, "project.json", os.remove),
        (False, "project.json", lower_glibc),
        (False, "python.toml", os.remove),
        (False, "packages.toml", edit_a_hash),
        (False, "packages.toml", drop_a_table),
        (True, "record-cpu.json", conflict),
        (True, "record-cuda12.json", os.remove),
        (True, "project.json", conflict),
        (True, "project.json", os.remove),
    ],
)
def test_init_repairs_damage_and_moves_no_pin(jaxlock, project, mirror, old_format, name, damage):
    jaxlock("init", "--with", "other")
    before = locked_versions(project)
    if old_format:
        write_format_1(project, folder.read(project))
    mirror.add(packages.wheel("tool", "2.0"), packages.wheel("helper", "2.0"))
    damage(project / "jaxlock.d" / name)
    assert REPAIR in jaxlock("run", "true", status=2)
    assert "The lock was damaged" in jaxlock("init")
    assert locked_versions(project) == before
    assert not jaxlock("init", "--json").json["written"]


def test_later_format_is_neither_read_nor_repaired(jaxlock, project):
    write(project, {"jaxlock.d/project.json": '{"format": 4}'})
    assert "Upgrade jaxlock" in jaxlock("init", status=2)
    assert os.listdir(project / "jaxlock.d") == ["project.json"]
