import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import tomllib
import yaml
from packaging.pylock import Pylock
from support import product

from jaxlock.environment.isolation import without_network
from jaxlock.registry.sources import uv_program

FLAX = product.WHEELS["flax"].package


def address_on(mirror, wheel):
    return f"{mirror.address}/pypi/store/{wheel.sha256[:6]}/{wheel.filename}"


def test_list(jaxlock):
    newest = jaxlock("list", "--json").json["lines"][0]
    targets = {"cpu": {product.HERE: "ran"}, "cuda12": {product.HERE: "ran"}}
    assert newest == {"name": "1.2.3", "python": product.packages.PYTHON, "targets": targets}


def test_formats_with_no_address_need_no_request(jaxlock, mirror):
    assert f"--hash=sha256:{FLAX.sha256}" in jaxlock("export", "--format", "requirements")
    constraints = jaxlock("export", "--format", "constraints")
    assert constraints.endswith("flax==1.0\njax==1.2.3\njaxlib==1.2.3\n")
    components = jaxlock("export", "--format", "cyclonedx").json["components"]
    assert [each["name"] for each in components] == ["python", "flax", "jax", "jaxlib"]
    assert mirror.requests == []


def test_pylock_follows_the_mirrors_layout_and_installs(jaxlock, mirror):
    jaxlock("export", "--format", "pylock", "-o", "pylock.toml")
    lock = Pylock.from_dict(tomllib.loads(Path("pylock.toml").read_text()))
    assert lock.packages[0].wheels[0].url == address_on(mirror, FLAX)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    subprocess.run([uv_program(), "pip", "sync", "-q", "-p", "venv", "pylock.toml"], check=True)
    jaxlock("verify", "--python", "venv")


def test_conda_lock_follows_the_mirrors_layout(jaxlock, mirror):
    entries = yaml.safe_load(jaxlock("export", "--format", "conda-lock").out)["package"]
    python = f"{mirror.channel}/{product.HERE}/{product.PYTHON.package.filename}"
    assert [entry["url"] for entry in entries[:2]] == [python, address_on(mirror, FLAX)]
    assert entries[0]["hash"].keys() == {"md5", "sha256"}


def test_hosts_refuses_a_mirror_with_its_own_layout(jaxlock):
    assert "export --format conda-lock" in jaxlock("hosts", status=1)


def test_failed_export_leaves_the_old_file(jaxlock, mirror):
    Path("pylock.toml").write_text("old")
    mirror.remove("flax")
    assert FLAX.filename in jaxlock("export", "--format", "pylock", "-o", "pylock.toml", status=1)
    assert (os.listdir(), Path("pylock.toml").read_text()) == (["pylock.toml"], "old")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--format", "pixi", "-o", "."], "jaxlock did not write it"),
        (["--format", "pixi", "-o", "pixi.toml"], "is a file"),
        (["--format", "bundle", "-o", "."], "already exists"),
        (["--format", "bundle"], "-o PATH"),
        (["--format", "pylock", "-o", "."], "is a folder"),
        (["--format", "pylock", "--platform", "amiga"], "has no lock for amiga"),
    ],
)
def test_refusals_leave_the_users_files(jaxlock, args, message):
    Path("pixi.toml").write_text("mine")
    assert message in jaxlock("export", *args, status=2)
    assert (os.listdir(), Path("pixi.toml").read_text()) == (["pixi.toml"], "mine")


@pytest.mark.parametrize("name", ["bundle", "bundle.tar"])
def test_bundle_installs_with_no_network(jaxlock, mirror, tmp_path, name):
    jaxlock("export", "--format", "bundle", "--target", "cuda", "-o", name)
    mirror.requests.clear()
    # A machine with an empty cache and no certificates at all.
    elsewhere = {"JAXLOCK_CACHE_DIR": str(tmp_path / "empty"), "SSL_CERT_FILE": os.devnull}
    jaxlock("install", "env", "--from", name, wrapper=without_network(), env=elsewhere)
    assert "target cuda12" in jaxlock("verify", "--python", "env", "--files")
    assert Path("env/share/jaxlock/pytest/pytest/__init__.py").exists()
    assert mirror.requests == []


@pytest.mark.parametrize(
    ("damage", "status", "message"),
    [
        (lambda b: (b / "wheels" / FLAX.filename).write_bytes(b"x"), 1, "refused flax-1.0"),
        (lambda b: (b / "wheels" / FLAX.filename).unlink(), 1, "the bundle lacks flax-1.0"),
        (lambda b: (b / "record.json").unlink(), 2, "is not a bundle"),
        (lambda b: (b / "record.json").write_text(json.dumps({"format": 2})), 2, "Upgrade"),
    ],
)
def test_damaged_bundle(jaxlock, damage, status, message):
    jaxlock("export", "--format", "bundle", "-o", "bundle")
    damage(Path("bundle"))
    assert message in jaxlock("install", "env", "--from", "bundle", status=status)
    assert not os.path.exists("env")


def test_bundle_cut_short(jaxlock):
    jaxlock("export", "--format", "bundle", "-o", "bundle.tar")
    os.truncate("bundle.tar", os.path.getsize("bundle.tar") // 2)
    assert "not a complete tar file" in jaxlock("install", "env", "--from", "bundle.tar", status=2)


def test_bundle_cannot_write_outside_its_folder(jaxlock):
    with tarfile.open("bundle.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../outside"))
    assert "outside the bundle" in jaxlock("install", "env", "--from", "bundle.tar", status=2)
