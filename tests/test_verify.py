import shutil
import subprocess
import sys

import pytest
from support import packages, product

from jaxlock.formats import pixi_lock
from jaxlock.record import PlatformLock
from jaxlock.registry.sources import uv_program


def uv_pip(python, *args):
    subprocess.run([uv_program(), "pip", *args, "-q", "--python", python], check=True)


def differences(jaxlock, env, *flags, **options):
    report = jaxlock("verify", "--python", env, "--json", *flags, status=1, **options).json
    return sorted((d["kind"], d["package"], d["found"]) for d in report["differences"])


def test_names_what_was_added_removed_and_moved(jaxlock, mirror, env):
    mirror.add(packages.wheel("flax", "2.0"), packages.wheel("rlax", "0.1"))
    uv_pip(env, "install", "--index-url", mirror.index, "flax==2.0", "rlax")
    uv_pip(env, "uninstall", "jaxlib")
    assert differences(jaxlock, env) == [
        ("added", "rlax", "0.1"),
        ("moved", "flax", "2.0"),
        ("removed", "jaxlib", None),
    ]
    assert "moved    flax 1.0 -> 2.0" in jaxlock("verify", "--python", env, status=1)


def test_files_names_each_damaged_file(jaxlock, env, site):
    (site / "jax" / "__init__.py").write_text("__version__ = '6.6.6'\n")
    (site / "flax" / "__init__.py").unlink()
    (site / "README.txt").write_text("x")
    jaxlock("verify", "--python", env)
    assert differences(jaxlock, env, "--files") == [
        ("damaged", "flax", "missing"),
        ("damaged", "jax", "changed"),
        ("damaged", "python", "changed"),
    ]


def test_truncated_list_of_files(jaxlock, env, site):
    (site / "jax-1.2.3.dist-info" / "RECORD").write_text("jax/__init__.py,sha")
    assert differences(jaxlock, env) == [("damaged", "jax", "incomplete")]


def test_copy_on_pythonpath_shadows_the_locked_one(jaxlock, env, tmp_path, tiny_product):
    (tmp_path / "other" / "flax-0.5.dist-info").mkdir(parents=True)
    path = {"PYTHONPATH": f"{tiny_product}:{tmp_path / 'other'}"}
    report = jaxlock("verify", "--python", env, status=1, env=path)
    assert "shadowed flax 1.0 -> 0.5" in report


def test_venv_from_the_requirements_file(jaxlock, mirror):
    jaxlock("export", "--format", "requirements", "-o", "requirements.txt")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    uv_pip("venv", "install", "--index-url", mirror.index, "-r", "requirements.txt")
    said = jaxlock("verify", "--python", "venv/bin/python", "--files")
    assert "has the wheels of line 1.2.3, target cpu, file by file" in said
    assert "exactly" not in said


def test_wheel_that_pixi_swapped(jaxlock, env, tmp_path):
    prefix = tmp_path / "project" / ".pixi" / "envs" / "cpu"
    shutil.copytree(env, prefix)
    (prefix / "conda-meta" / "pixi").write_text('{"environment_name": "cpu", "manifest_path": "x"}')
    lock = PlatformLock((), (packages.wheel("flax", "1.0", code="stolen = 1").package,))
    text = pixi_lock.dumps({"cpu": {product.HERE: lock}}, lambda p: p.filename, "channel", "index")
    (tmp_path / "project" / "pixi.lock").write_text(text)
    assert [found[:2] for found in differences(jaxlock, prefix)] == [("moved", "flax")]


@pytest.mark.parametrize(
    ("python", "message"),
    [
        ("nowhere", "there is no Python at"),
        ("/bin/true", "is not a working Python"),
        ("/etc/passwd", "cannot run"),
        (sys.executable, "it has no JAX that jaxlock locks"),
    ],
)
def test_not_an_environment(jaxlock, python, message):
    assert message in jaxlock("verify", "--python", python, status=2)
