"""`jaxlock cache`."""

import os
import subprocess
import time

import pytest

from jaxlock._util import cache, files
from jaxlock._util.usage import RUNNING


def held(jaxlock):
    return {part["name"]: part["bytes"] for part in jaxlock("cache", "--json").json["parts"]}


def test_empty_cache_is_not_made(jaxlock):
    for action in ([], ["prune"], ["clean"]):
        assert jaxlock("cache", *action, "--json").json["bytes"] == 0
    assert not cache.cache_dir().exists()


def test_clean_leaves_environments_and_the_users_own_files(jaxlock, env):
    own = [cache.cache_dir() / name for name in ("notes.txt", "files/thesis.tex", "envs/mine/a")]
    for path in own:
        files.write_text(path, "mine")
    assert held(jaxlock)["uv"] > 10**6
    jaxlock("cache", "clean")
    assert not any(held(jaxlock).values())
    assert all(path.exists() for path in own)
    assert "file by file" in jaxlock("verify", "--python", env, "--files")


def test_prune_takes_only_what_no_environment_uses(jaxlock, env, mirror, tmp_path):
    jaxlock("cache", "prune")
    mirror.requests.clear()
    jaxlock("install", tmp_path / "second")
    assert not mirror.was_asked_for(".whl", ".tar.bz2")

    for each in (env, tmp_path / "second"):
        files.remove(each)
    assert jaxlock("cache", "prune", "--json").json["freed"] > 10**6
    jaxlock("install", env)
    assert "file by file" in jaxlock("verify", "--python", env, "--files")


def test_prune_takes_an_idle_environment_of_run(jaxlock):
    jaxlock("run", "true")
    (name,) = jaxlock("cache", "prune", "--json").json["environments"]
    os.utime(cache.cache_dir() / "envs" / name / RUNNING, (0, time.time() - 31 * 86400))
    assert jaxlock("cache", "prune", "--json").json["environments"] == []
    assert "Installing" in jaxlock("run", "python", "-c", "import jax")


def test_environment_in_use_stays(jaxlock):
    reading, writing = os.pipe()
    code = "print(flush=True); input(); import jax"
    child = jaxlock.start("run", "python", "-c", code, stdin=reading)
    child.stdout.readline()
    assert "which is in use" in jaxlock("cache", "clean")
    os.write(writing, b"\n")
    jaxlock.finish(child)
    assert jaxlock("cache", "clean", "--json").json["environments"] == []
    os.close(reading), os.close(writing)


@pytest.mark.parametrize("action", ["prune", "clean"])
def test_it_waits_for_a_running_install(jaxlock, mirror, tmp_path, action):
    mirror.flowing.clear()
    install = jaxlock.start("install", tmp_path / "env")
    while not mirror.requests and install.poll() is None:
        time.sleep(0.01)
    cleaning = jaxlock.start("cache", action)
    assert "Waiting for another run" in cleaning.stderr.readline()
    mirror.flowing.set()
    jaxlock.finish(install)
    jaxlock.finish(cleaning)
    assert "file by file" in jaxlock("verify", "--python", tmp_path / "env", "--files")


def test_a_script_keeps_its_environment_while_it_runs(jaxlock):
    script = "# /// script\n# dependencies = []\n# ///\nprint(flush=True); input(); import jax\n"
    files.write_text(cache.cache_dir().parent / "job.py", script)
    child = jaxlock.start("run", cache.cache_dir().parent / "job.py", stdin=subprocess.PIPE)
    with child:
        child.stdout.readline()
        assert jaxlock("cache", "clean", "--json").json["in_use"]
        child.communicate("\n")
    assert child.returncode == 0
    assert jaxlock("cache", "clean", "--json").json["environments"] == []
