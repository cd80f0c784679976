"""Commands that were copied from the page with its own button install what the page shows."""

import os
import sys
from pathlib import Path

import pytest
from support import tools
from support.product import ROOT

from jaxlock._util.cache import cache_dir
from jaxlock.registry import sources

LINE = "0.6.2"
PYTHONS = {
    "jaxlock": "env/bin/python",
    "uv": "env/bin/python",
    "pip": "env/bin/python",
    "pixi": "workspace/.pixi/envs/default/bin/python",
}


@pytest.fixture
def paste(page, room, installed):
    """Runs the page's command for a choice, and checks every version that the page shows."""

    def run(tool, choice, python=None):
        page.visit(f"#install?{choice}&tool={tool}")
        (command,) = page.copy_commands()
        shown = dict(row.split()[:2] for row in page.texts("#versions tbody tr"))
        if tool in ("uv", "pip"):  # the page says which Python they need
            programs = [sources.uv_program(), installed("cpu", LINE, "base") / "bin" / "python"]
        else:  # a Python that has pip and no jaxlock
            tools.run(sys.executable, "-m", "venv", room / "own")
            programs = [room / "own" / "bin" / "pip", tools.pixi()]
        path = [*(str(Path(program).parent) for program in programs), os.defpath]
        (folder := room / "work").mkdir()
        variables = {"PATH": os.pathsep.join(path), "PYTHONPATH": ""}
        variables |= {"UV_PYTHON_DOWNLOADS": "never", "UV_CACHE_DIR": cache_dir() / "uv"}
        tools.outside_pixi(folder, "bash", "-c", command, env=variables)
        python = folder / (python or PYTHONS[tool])
        found = tools.run(python, "-c", _VERSIONS).split()
        found = dict(zip(found[::2], found[1::2], strict=True))
        return python, shown, found

    return run


_VERSIONS = """
from importlib.metadata import distributions
for each in distributions():
    print(each.name.lower().replace("_", "-"), each.version)
"""


@pytest.mark.parametrize("tool", PYTHONS)
def test_line_with_two_guests(paste, tool):
    python, shown, found = paste(tool, f"jax={LINE}&library=diffrax,numpyro")
    assert {"jax", "diffrax", "numpyro"} <= shown.keys()
    assert shown.items() <= found.items()
    assert "jaxlock-fixes" in found
    tools.run(python, ROOT / "guest_tests" / "check_diffrax.py")


@pytest.mark.parametrize("tool", ["jaxlock", "uv", "pixi"])
def test_line_with_another_release_of_its_own_library(paste, tool):
    place = "jaxlock.d/.pixi/envs/cpu/bin/python" if tool == "pixi" else None
    python, shown, found = paste(tool, f"jax={LINE}&keep=flax&version=0.10.0", place)
    assert (shown["jax"], shown["flax"]) == (LINE, "0.10.0")
    assert shown.items() <= found.items()
    tools.run(python, "-c", "import flax.linen")


@pytest.mark.parametrize("tool", ["jaxlock", "uv", "pip"])
def test_release_between_the_lines_with_a_guest(paste, tool):
    python, shown, found = paste(tool, "jax=0.4.35&library=equinox")
    assert shown.items() <= found.items()
    tools.run(python, ROOT / "guest_tests" / "check_equinox.py")
