"""The README's route: pixi, in a copy of the checkout."""

import shutil

import pytest
from support import product
from support.tools import outside_pixi, pixi, run

from jaxlock.catalog import Catalog, environment_name
from jaxlock.environment.isolation import without_network

CATALOG = Catalog()
ROUTES = [(".", CATALOG.line("current"), t) for t in CATALOG.targets(CATALOG.line("current"))]
ROUTES += [("lockfiles/0.4.25", "0.4.25", target) for target in ("cpu", "cuda11")]
ROUTES += [(f"lockfiles/{line}", line, "cpu") for line in ("0.4.13", "0.2.18")]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    root = tmp_path_factory.mktemp("a folder with spaces") / "jaxlock"
    run("git", "clone", "-q", product.ROOT, root)
    yield root
    assert run("git", "status", "--porcelain", cwd=root) == ""
    shutil.rmtree(root)


def in_folder(folder, *arguments, **options):
    return outside_pixi(folder, pixi(), *arguments, **options)


@pytest.mark.parametrize(("folder", "line", "target"), ROUTES)
def test_install_then_smoke_reaches_the_committed_level(clone, served, folder, line, target):
    served(target, line)
    name, level = (
        environment_name(target),
        CATALOG.evidence(line, target).platforms[product.HERE].level,
    )
    in_folder(clone / folder, "install", "-e", name)
    output = in_folder(
        clone / folder, "run", "-e", name, "smoke", *["--isolate"] * bool(without_network())
    )
    assert f"has the packages of line {line}, target {target}" in output
    assert f"evidence: {level} (" in output
    if target != "cpu":
        refusal = in_folder(
            clone / folder, "run", "-e", name, "smoke", "--require-device", status=1
        )
        assert "has no device to run on" in refusal
        in_folder(clone / folder, "clean", "-e", name)


def test_users_own_script(clone):
    script = product.ROOT / "tests" / "support" / "train.py"
    assert "both trained" in in_folder(clone, "run", "-e", "cpu", "python", script)


def test_lock_with_nothing_changed_leaves_no_diff(clone):
    assert "no package changed" in in_folder(clone, "run", "lock")
    assert run("git", "status", "--porcelain", cwd=clone) == ""
