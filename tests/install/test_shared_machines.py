"""Installs among other users and other environments, with odd folders and with no home."""

import os
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest
from support import packages, product

from jaxlock._util import files
from jaxlock.install import quoting

CPU = ("--target", "cpu")
#: A user who owns our files, has no entry in passwd, and is not root.
ORDINARY = ["unshare", "--map-user=54321", "--map-group=54321"]
#: Where the tests run as root, that user owns / as well. $0 stays writable.
READ_ONLY_ROOT = 'mount --rbind "$0" "$0" && cd "$PWD" && mount -o remount,bind,ro / && exec "$@"'


def jax_of(prefix):
    return next(Path(prefix).glob("lib/python*/site-packages/jax/__init__.py"))


def closed_to_others(prefix):
    return [x for x in Path(prefix).rglob("*") if not x.stat().st_mode & stat.S_IROTH]


def edit_in_secret(path):
    """Change a file in place, and keep its size and time."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(b"?")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_one_environments_umask_does_not_reach_the_next(jaxlock):
    jaxlock("install", "private", *CPU, umask=0o077)
    jaxlock("install", "public", *CPU, umask=0o022)
    assert closed_to_others("public") == []
    assert stat.S_IMODE(Path("private").stat().st_mode) == 0o700


def test_a_rerun_opens_the_packages_files_and_not_the_users(jaxlock):
    jaxlock("install", "env", *CPU, umask=0o022)
    (secret := Path("env/lib/secret")).touch(0o600)
    jax_of("env").chmod(0o600)
    jaxlock("install", "env", umask=0o022)
    assert closed_to_others("env") == [secret]


@pytest.mark.parametrize("path", ["uv/archive-v*/*/jax/__init__.py", "conda/python-*/bin/python"])
def test_damage_in_the_cache_never_reaches_a_new_environment(jaxlock, env, home, path):
    edit_in_secret(next(home.glob(f".cache/jaxlock/{path}")))
    assert "Reinstalling" in jaxlock("install", "second", *CPU)
    jaxlock("verify", "--python", "second", "--files")
    jaxlock("verify", "--python", env, "--files")


def test_a_python_that_cannot_start_is_mended_before_uv_needs_it(jaxlock, env):
    (env / "bin" / "python").write_text("#!/bin/sh\nexit 1\n")
    jaxlock("install", "second", *CPU)
    assert jaxlock("install", env, "--json").json["installed"] == ["python"]


def test_a_copy_has_files_of_its_own_also_after_a_repair(jaxlock, env):
    jaxlock("install", "mine", *CPU, "--copy")
    edit_in_secret(jax_of("mine"))
    jaxlock("verify", "--python", env, "--files")
    jaxlock("install", "mine")
    assert {x.stat().st_nlink for x in Path("mine").rglob("*") if x.is_file()} == {1}


@pytest.mark.parametrize("is_of_an_earlier_release", [False, True])
def test_a_moved_environment_gets_its_new_path(jaxlock, env, is_of_an_earlier_release):
    Path("link").symlink_to(env)
    assert "or copied" not in jaxlock("install", "link")
    if is_of_an_earlier_release:
        (env / "share/jaxlock/placement.json").unlink()
    env.rename("elsewhere")
    assert "moved or copied" in jaxlock("install", "elsewhere")
    assert "or copied" not in jaxlock("install", "elsewhere")
    jaxlock("verify", "--python", "elsewhere", "--files")


def test_an_emptied_record_is_repaired(jaxlock):
    jaxlock("install", "gpu", "--target", "cuda12")
    (mine := jax_of("gpu").parent.with_name("mine.py")).touch()
    Path("gpu/share/jaxlock/record.json").write_text("")
    assert "is damaged" in jaxlock("install", "gpu", *CPU, status=2)
    assert jaxlock("install", "gpu", "--json").json["target"] == "cuda12"
    assert mine.exists()
    jaxlock("verify", "--python", "gpu")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("run:2026", "colon"), ("a\\b", "backslash"), ("d" * 320, "room for 255")],
)
def test_a_folder_that_cannot_work_is_refused(jaxlock, mirror, name, cause):
    assert cause in jaxlock("install", name, *CPU, status=2)
    assert (mirror.requests, os.listdir()) == ([], [])


@pytest.mark.parametrize("name", ["Bob's env", "a $HOME `b`", 'say "x"'])
def test_a_name_with_quotes_is_escaped_where_rattler_wrote_it(tmp_path, name):
    prefix, settings = tmp_path / name, "lib/_sysconfigdata__linux.py"
    files.write_text(prefix / settings, f"both = '{prefix}', \"{prefix}\"")
    files.write_text(prefix / "bin/pip", f"#!/bin/sh\n'''exec' \"{prefix}/python\" \"$0\" #'''\n")
    (prefix / "python").symlink_to("/bin/echo")
    paths = f'[{{"_path": "{settings}"}}, {{"_path": "bin/pip"}}]'
    files.write_text(prefix / "conda-meta/a.json", f'{{"paths_data": {{"paths": {paths}}}}}')
    quoting.escape_prefix(prefix)
    exec((prefix / settings).read_text(), found := {})
    assert found["both"] == (str(prefix), str(prefix))
    assert subprocess.check_output(["sh", "pip"], cwd=prefix / "bin") == b"pip\n"


def test_a_user_with_no_home(jaxlock, monkeypatch, tmp_path):
    monkeypatch.delenv("HOME")
    monkeypatch.delenv("PIP_CONFIG_FILE")
    monkeypatch.delenv("UV_NO_CONFIG")
    read_only_root = ["unshare", "-Urm", "sh", "-c", READ_ONLY_ROOT, tmp_path, *ORDINARY]
    output = jaxlock("install", "env", *CPU, wrapper=read_only_root, status=1)
    assert "no home folder" in output
    assert "JAXLOCK_CACHE_DIR" in output
    jaxlock("install", "env", *CPU, wrapper=ORDINARY, env={"JAXLOCK_CACHE_DIR": "cache"})
    assert sorted(os.listdir()) == ["cache", "env"]


def test_a_read_only_home(jaxlock, home):
    home.chmod(0o555)
    assert "Set JAXLOCK_CACHE_DIR" in jaxlock("install", "env", *CPU, wrapper=ORDINARY, status=1)


def test_a_tilde_in_the_caches_name(jaxlock, home):
    assert jaxlock("cache", "--json", env={"JAXLOCK_CACHE_DIR": "~/c"}).json["path"] == f"{home}/c"


def test_a_read_only_cache_serves_with_no_request(jaxlock, mirror, tmp_path):
    shared = {"JAXLOCK_CACHE_DIR": str(tmp_path / "shared")}
    jaxlock("install", "first", *CPU, env=shared)
    subprocess.run(["chmod", "-R", "a-w", tmp_path / "shared"], check=True)
    mirror.requests.clear()
    jaxlock("install", "second", *CPU, env=shared, wrapper=ORDINARY)
    assert mirror.requests == []
    jaxlock("install", "more", "--target", "cuda12", env=shared, wrapper=ORDINARY)
    jaxlock("cache", "clean", env=shared, wrapper=ORDINARY)
    jaxlock("verify", "--python", "second", "--files")
    assert list((tmp_path / "shared").glob("uv/archive-v*/*/jaxlib"))


def test_installs_at_once_download_a_wheel_once(jaxlock, mirror):
    for child in [jaxlock.start("install", f"env{n}", *CPU) for n in range(4)]:
        jaxlock.finish(child)
    name = product.WHEELS["jaxlib"].package.filename
    assert sum(path.endswith(name) for path, _ in mirror.requests) == 1


def test_an_export_removes_the_draft_of_a_killed_one(jaxlock):
    for name in (".b[1].tar.0123abcd.part", ".other.tar.0123abcd.part"):
        Path(name).touch()
    jaxlock("export", "--format", "bundle", "-o", "b[1].tar")
    assert sorted(os.listdir()) == [".other.tar.0123abcd.part", "b[1].tar"]


@pytest.mark.parametrize("kind", ["xz", "bz2"])
def test_a_damaged_compressed_bundle(jaxlock, kind):
    Path("data").write_text("".join(packages.sha256(b"%d" % n) for n in range(40_000)))
    with tarfile.open("b.tar", f"w:{kind}") as archive:
        archive.add("data")
    whole = Path("b.tar").read_bytes()
    Path("b.tar").write_bytes(whole[:-90_000] + bytes(50) + whole[-89_000:])
    assert "not a complete tar file" in jaxlock("install", "env", "--from", "b.tar", status=2)


def test_a_nul_in_a_bundles_member(jaxlock):
    with tarfile.open("b.tar", "w") as archive:
        entry = tarfile.TarInfo("a")
        entry.pax_headers = {"path": "a\0b"}
        archive.addfile(entry)
    assert "outside the bundle" in jaxlock("install", "env", "--from", "b.tar", status=2)
