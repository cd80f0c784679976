"""A jaxlock whose smoke tests are written by the test, around the real suite's reporting."""

import shutil
from pathlib import Path

import pytest

from jaxlock.smoke.suite import STAGES
from support import product


def with_suite(tiny_product, folder, env, **stages):
    shutil.copytree(tiny_product, folder)
    suite = folder / "jaxlock" / "data" / "smoke_tests"
    for stage in (*STAGES, "distributed"):
        shutil.rmtree(suite / stage)
        (suite / stage).mkdir()
        if stage in stages:
            (suite / stage / f"test_{stage}.py").write_text(stages[stage])
    lend_pytest(env)
    return product.Command(PYTHONPATH=str(folder))


def lend_pytest(env):
    (env / "share" / "jaxlock" / "pytest").symlink_to(Path(pytest.__file__).parents[1])
