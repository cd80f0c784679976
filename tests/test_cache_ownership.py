"""The cache deletes only what jaxlock can show that it made."""

import os
import shutil
import subprocess
import sys

import pytest
from support import steps, tools
from support.repositories import write
from support.steps import everything

from jaxlock._util import cache, files

ORDINARY = ["unshare", "--map-user=54321", "--map-group=54321"] if os.geteuid() == 0 else []
#: Each has a name that jaxlock, uv or rattler might give, or nearly so.
USERS = dict.fromkeys(
    [
        "conda/thesis-2024-05/chapter.tex",
        "conda/thesis-2024-05.lock",
        "files/202405011200_results.csv",
        f"files/{'0' * 32}/data.zip",
        "uv/model-v2/weights",
        "uv/archive-v0/the_results_of_may/table",
        "uv/wheels-v2/best/state.msgpack",
        "uv/unpacked/data.csv",
        f"uv/unpacked/{'0' * 32}",
        "tmp/run1/log",
        "tmp/run1.lock",
        "tmp/202405011200/log",
        "tmp/202405011200.lock",
        "tmp/2024050112000000/log",
        "tmp/2024050112000000.lock",
        "bisect/run-202405011200/log",
        f"bisect/runs-{'0' * 20}/log.json",
        "envs/exp-202405011200/log",
        "envs/script-202405011200/train.py",
        "envs/1.0-cpu-202405011200/log",
        "bytecode/notes of may 2024.zip",
        f"metadata/{'0' * 64}.json",
        "metadata/repodata/20240501.json",
        "pythons/2024050112000000/a.py",
        "pytest/2024050112000000/report.xml",
        "recipes/draft-1.0/soup.txt",
        "run/log",
    ],
    "the user's own",
)


def use_and_clean(jaxlock):
    jaxlock("run", "true")
    jaxlock("cache", "prune")
    assert jaxlock("cache", "clean", "--json").json["freed"] > 10**6
    assert jaxlock("cache", "--json").json["bytes"] == 0


def test_folder_in_use_gets_a_cache_apart(jaxlock, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXLOCK_CACHE_DIR", str(scratch := tmp_path / "scratch"))
    write(scratch, USERS)
    before = everything(scratch)
    for action in ("prune", "clean"):
        assert jaxlock("cache", action, "--json").json["freed"] == 0
    assert everything(scratch) == before
    use_and_clean(jaxlock)
    assert {x: y for x, y in everything(scratch).items() if "jaxlock-cache" not in x} == before


def test_files_that_lie_among_the_caches_own_stay(jaxlock, tmp_path, monkeypatch):
    """As in a scratch folder that an earlier release has filled."""
    monkeypatch.setenv("JAXLOCK_CACHE_DIR", str(scratch := tmp_path / "scratch"))
    for name in ("first", "second"):
        jaxlock("install", tmp_path / name)
        files.remove(tmp_path / name)
    assert jaxlock("cache", "--json").json["path"] == str(scratch)
    write(scratch, USERS)
    for name in USERS:
        os.utime((scratch / name).parent, (0, 0))
    use_and_clean(jaxlock)
    left = {name: held for name, (held, *_) in everything(scratch).items() if held is not True}
    assert {name: left.pop(name, b"").decode() for name in USERS} == USERS
    ours = (name for name, held in left.items() if held and not name.startswith("envs/stamps/"))
    assert {os.path.basename(name) for name in ours} <= {".gitignore", "CACHEDIR.TAG"}


def test_cache_apart_can_be_shared(jaxlock, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXLOCK_CACHE_DIR", str(scratch := tmp_path / "scratch"))
    write(scratch, {"files/mine": ""})
    jaxlock("install", tmp_path / "first")
    tools.run("chmod", "-R", "a-w", scratch)
    mirror.requests.clear()
    jaxlock("install", tmp_path / "second", wrapper=ORDINARY)
    assert not mirror.was_asked_for(".whl", ".tar.bz2")


def test_temporary_folder_of_a_killed_run_is_swept(home):
    def die():
        with cache.scratch_dir() as folder:
            (folder / "large").touch()
            os._exit(0)

    steps.in_a_child(die)
    assert len([*cache.cache_dir().glob("tmp/*/large")]) == 1
    with cache.scratch_dir():
        pass
    assert not [*cache.cache_dir().glob("tmp/*")]


LITTER = """
import os, sys
from jaxlock._util import cache
with cache.scratch_dir() as folder:
    (folder / "a/b").mkdir(parents=True)
    (folder / "a/b/link").symlink_to(sys.argv[1])
    os.link(sys.argv[1] + "/file", folder / "a/b/twin")
    (folder / "a/b").chmod(0)
    (folder / "a").chmod(0o500)
    folder.chmod(0o500)
with cache.scratch_dir() as folder:
    folder.rmdir()
    folder.symlink_to(sys.argv[1])
"""


def test_temporary_folder_goes_with_read_only_folders_and_no_link_is_followed(home):
    if ORDINARY and (not shutil.which("unshare") or subprocess.run([*ORDINARY, "true"]).returncode):
        pytest.skip("root may delete anything")
    write(home, {"data/file": "mine"})
    (home / "data/file").chmod(0o400)
    (home / "data").chmod(0o500)
    before = everything(home / "data"), (home / "data").stat().st_mode
    tools.run(*ORDINARY, sys.executable, "-c", LITTER, home / "data")
    assert not [*cache.cache_dir().glob("tmp/*")]
    assert (everything(home / "data"), (home / "data").stat().st_mode) == before
