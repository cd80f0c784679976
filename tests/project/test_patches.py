"""A project in which `tool` is patched, as every command sees it."""

import json
from pathlib import Path

import pytest
from support import packages, tools
from support.repositories import installed, own_files, write

from jaxlock.patches import diff
from jaxlock.project.store import folder

PATCH = Path("jaxlock.d/patches/tool-1.0-jax1.2.3.patch")
_OLD = b"__version__ = '1.0'\n"
TEXT = diff.between("tool/__init__.py", _OLD, _OLD + b"answer = 42\n")
ASK = "run", "python", "-c", "import tool; print(tool.answer)"


@pytest.fixture
def patched(jaxlock, project):
    """Returns the version of the patched wheel."""
    jaxlock("init", "--target", "cpu")
    write(project, {PATCH: TEXT})
    assert "is patched by" in jaxlock("init")
    return folder.read(project).patches[0].local_version


def test_a_clone_with_crlf_installs_verifies_and_repairs_it(jaxlock, project, patched, tmp_path):
    write(project, {".gitignore": "*.patch\n"})
    tools.run("git", "add", ".")
    tools.run("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "lock")
    clone, env = tmp_path / "clone", tmp_path / "env"
    tools.run("git", "clone", "-q", "-c", "core.autocrlf=true", project, clone)
    assert b"\r\n" in (clone / PATCH).read_bytes()
    assert "http" not in (clone / "jaxlock.d" / "packages.toml").read_text()
    colleague = {"cwd": clone, "env": {"JAXLOCK_CACHE_DIR": tmp_path / "other cache"}}
    jaxlock("install", env, "--locked", **colleague)
    assert f"tool-{patched}" in installed(env)
    verify = "verify", "--files", "--python", env / "bin" / "python"
    jaxlock(*verify, **colleague)
    (code := next(env.glob("lib/*/site-packages/tool/__init__.py"))).unlink()
    code.write_bytes(_OLD)
    assert "tool/__init__.py" in jaxlock(*verify, **colleague, status=1)
    jaxlock("install", env, **colleague)
    assert "42" in code.read_text()
    jaxlock("cache", "clean", **colleague)
    assert not [*(tmp_path / "other cache").rglob("*.whl")]


def test_a_bundle_carries_it_and_other_exports_refuse(jaxlock, project, patched, mirror, tmp_path):
    write(project, {"pyproject.toml": "[project]\nname = 'mine'\n"})
    before = own_files(project)
    for kind in ("requirements", "pylock", "conda-lock", "pixi", "colab"):
        refusal = jaxlock("export", "--format", kind, "-o", "out", status=2)
        assert f"patches tool, and the format {kind} cannot carry" in refusal
    assert "cannot carry" in jaxlock("init", "--uv", status=2)
    assert "--no-export" in jaxlock("init", "--export", "requirements", status=2)
    assert own_files(project) == before
    assert f"tool=={patched}" in jaxlock("export", "--format", "constraints")
    parts = jaxlock("export", "--format", "cyclonedx").json["components"]
    assert [x["pedigree"]["ancestors"][0]["version"] for x in parts if "pedigree" in x] == ["1.0"]

    jaxlock("export", "--format", "bundle", "-o", tmp_path / "bundle.tar")
    mirror.requests.clear()
    offline = {"cwd": tmp_path, "env": {"JAXLOCK_CACHE_DIR": tmp_path / "empty"}}
    jaxlock("install", tmp_path / "env", "--from", tmp_path / "bundle.tar", **offline)
    assert f"tool-{patched}" in installed(tmp_path / "env")
    assert not mirror.requests


def test_an_edit_counts_only_once_init_has_locked_it(jaxlock, project, patched):
    assert jaxlock(*ASK).out == "42\n"
    PATCH.write_text(TEXT.replace("42", "43"), "utf-16")
    for command in (ASK, ("run", "--frozen", *ASK[1:]), ("add", "other")):
        assert "`jaxlock init` locks it" in jaxlock(*command, status=2)
    assert jaxlock("check", "--json", status=1).json["findings"][0]["file"] == PATCH.as_posix()
    jaxlock("init", "--check", "python -c 'import jax, tool; assert tool.answer == 43'")
    assert jaxlock(*ASK).out == "43\n"


def test_a_lost_or_damaged_patch_never_gives_the_plain_release(jaxlock, project, patched):
    lock = project / "jaxlock.d" / "project.json"
    assert json.loads(lock.read_text())["format"] == 3  # which an older jaxlock refuses
    PATCH.write_text(TEXT.replace("__version__", "other"))
    before = own_files(project)
    assert "does not fit tool/__init__.py" in jaxlock("init", status=2)
    assert own_files(project) == before
    PATCH.unlink()
    for command in (ASK, ("init",)):
        assert f"{PATCH.as_posix()} is missing" in jaxlock(*command, status=2)
    PATCH.touch()
    assert "is dropped, since its file is empty" in jaxlock("init")
    assert not PATCH.parent.exists()
    assert json.loads(lock.read_text())["format"] == 2


def test_it_stays_as_long_as_its_release_does(jaxlock, project, patched, mirror):
    jaxlock("add", "other")
    jaxlock("remove", "other")
    write(project, {"requirements.txt": "jax==1.2.3\ntool\nviewer\n"})
    assert jaxlock(*ASK).out == "42\n"
    with (project / "jaxlock.d" / "packages.toml").open("a") as file:
        file.write("<<<<<<< ours\n=======\n>>>>>>> theirs\n")
    assert "The lock was damaged" in jaxlock("init")
    assert folder.open_project(project).patches[0].local_version == patched

    mine = PATCH.with_name("unused-1.0-jax1.2.3.patch")
    mine.write_text(f"# not locked\n{TEXT}")
    mirror.add(packages.wheel("tool", "2.0", ["helper"]))
    assert "is dropped, since the lock now has tool 2.0" in jaxlock("upgrade", "tool")
    assert [*PATCH.parent.iterdir()] == [mine]
