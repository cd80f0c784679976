"""`init --uv`, and what the real uv then does."""

import os
import sys
from pathlib import Path

import pytest
from support import packages
from support.repositories import write
from support.tools import run

from jaxlock._util import files
from jaxlock.registry.sources import uv_program

START = """# Ours
[project]
name = "mine"
version = "1"
requires-python = ">=3.9"
dependencies = ["jax<1.2"]

[tool.uv]
constraint-dependencies = ["other<9"]
"""


@pytest.fixture
def pyproject(project):
    (project / "requirements.txt").unlink()
    write(project, {"pyproject.toml": START})
    return project / "pyproject.toml"


@pytest.fixture
def uv(mirror, monkeypatch):
    monkeypatch.delenv("UV_NO_CONFIG")
    settings = {"UV_DEFAULT_INDEX": mirror.index, "UV_PYTHON_DOWNLOADS": "never"}
    python = "--python", sys.executable
    return lambda verb, *words, status=0: run(
        uv_program(), verb, *python, *words, env=settings, status=status
    )


def test_uv_cannot_move_jax_afterwards(indexed_jaxlock, pyproject, mirror, uv):
    mirror.add(packages.wheel("tool", "2.0", ["jax>=1.2"]), packages.wheel("jax", "1.1.5"))
    assert "now holds the line" in indexed_jaxlock("init", "--uv", "--cutoff", "2021-01-01")
    assert sorted(os.listdir()) == [".git", "pyproject.toml"]
    assert pyproject.read_text().startswith(START.partition("constraint")[0])
    settings = files.read_toml(pyproject)["tool"]["uv"]
    pins = ["other<9", "flax==1.0", "jax==1.1.0", "jaxlib==1.1.0"]
    assert (settings["constraint-dependencies"], settings["exclude-newer"][:10]) == (
        pins,
        "2021-01-02",
    )
    assert settings["environments"] == [f"python_version == '{packages.PYTHON}'"]

    uv("add", "tool")
    show = "import jax, tool; print(jax.__version__, tool.__version__)"
    assert uv("run", "-q", "--upgrade", "python", "-c", show) == "1.1.0 1.0\n"
    assert "jax==1.1.0" in uv("add", "tool>=2", status=1)


def test_it_can_be_run_again(indexed_jaxlock, pyproject):
    indexed_jaxlock("init", "--uv")
    first = pyproject.read_text()
    assert "already holds the line" in indexed_jaxlock("init", "--uv")
    indexed_jaxlock("init", "--uv", "--line", "1.0.0", "--dry-run")
    assert pyproject.read_text() == first
    indexed_jaxlock("init", "--uv", "--line", "1.0.0")
    indexed_jaxlock("init", "--uv")
    cutoff = 'exclude-newer = "2021-01-02T00:00:00Z" # jaxlock\n'
    assert pyproject.read_text() == first.replace("1.1.0", "1.0.0") + cutoff
    indexed_jaxlock("init", "--uv", "--line", "1.1.0")
    assert pyproject.read_text() == first


def test_pin_between_lines_is_overridden_and_reported(indexed_jaxlock, pyproject, uv):
    pyproject.write_text(START.replace("jax<1.2", "jax==1.1.1"))
    assert "jax==1.1.1 (pyproject.toml:6) is overridden with 1.1.0" in indexed_jaxlock(
        "init", "--uv"
    )
    assert "jax==1.1.0" in uv("sync")


def test_folder_that_is_no_uv_project(jaxlock, project):
    assert "uv init --bare" in jaxlock("init", "--uv", status=2)
    write(project, {"pyproject.toml": START, "uv.toml": ""})
    assert "uv.toml would override" in jaxlock("init", "--uv", status=2)


def test_no_cutoff_is_set_for_an_index_with_no_dates(indexed_jaxlock, mirror):
    mirror.gives_dates = False
    path = Path("pyproject.toml")
    path.write_text('[project]\nname = "a"\nversion = "1"\ndependencies = ["jax==1.0.0"]\n')
    assert "no upload dates" in indexed_jaxlock("init", "--uv")
    assert "exclude-newer" not in path.read_text()
