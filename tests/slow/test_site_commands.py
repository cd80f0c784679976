"""Commands that were copied from the page with its own button install what the page shows."""

import os
import sys
from pathlib import Path

import pytest
from support import tools
from support.product import ROOT

from jaxlock import guests
from jaxlock.registry import sources

LINE = "0.6.2"
PYTHONS = {
    "jaxlock": "env/bin/python",
    "uv": "env/bin/python",
    "pip": "env/bin/python",
    "pixi": "workspace/.pixi/envs/default/bin/python",
}


@pytest.fixture
def paste(chromium, website, room, installed):
    """Runs the page's commands for a choice, less the step that installs jaxlock itself."""

    def run(tool, choice):
        chromium.open(f"{website.url}#install?{choice}&tool={tool}")
        commands = chromium.copy_commands()[len(chromium.texts(".step.setup")) :]
        programs = [sys.executable, sources.uv_program(), tools.pixi()]
        if tool in ("uv", "pip"):  # the page says which Python they need
            programs.append(installed("cpu", LINE, "base") / "bin" / "python")
        path = [*(str(Path(program).parent) for program in programs), os.defpath]
        (folder := room / "work").mkdir()
        variables = {"PATH": os.pathsep.join(path), "UV_PYTHON_DOWNLOADS": "never"}
        tools.outside_pixi(folder, "bash", "-ec", "\n".join(commands), env=variables)
        return folder / PYTHONS[tool]

    return run


def version(python, name):
    code = f"import importlib.metadata as m; print(m.version({name!r}))"
    return tools.run(python, "-c", code).strip()


@pytest.mark.parametrize("tool", PYTHONS)
def test_line_with_a_guest(paste, tool):
    python = paste(tool, f"jax={LINE}&library=diffrax")
    expected = LINE, guests.read(LINE).guests["diffrax"].version
    assert (version(python, "jax"), version(python, "diffrax")) == expected
    tools.run(python, ROOT / "guest_tests" / "check_diffrax.py")


@pytest.mark.parametrize("tool", ["jaxlock", "uv"])
def test_line_with_another_release_of_its_own_library(paste, tool):
    python = paste(tool, f"jax={LINE}&library=flax&version=0.10.0")
    assert (version(python, "jax"), version(python, "flax")) == (LINE, "0.10.0")
    tools.run(python, "-c", "import flax.linen")
