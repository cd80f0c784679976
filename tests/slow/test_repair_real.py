"""`doctor --fix` on real packages, in environments that conda and jaxlock made."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import tools
from support.repositories import locked_versions, write

from jaxlock import environment

PROGRAM = "unshare", "-rn", "python", "-c", "import jax.scipy.linalg"


@pytest.mark.skipif(not shutil.which("micromamba"), reason="there is no micromamba")
def test_conda_makes_the_change_in_its_own_environment(jaxlock, tmp_path):
    prefix, specs = tmp_path / "env", ["python=3.11", "pip", "numpy=1.26", "scipy=1.13"]
    tools.run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *specs)
    wheels = "jax==0.4.20", "jaxlib==0.4.20", "ml-dtypes==0.3.2", "opt-einsum==3.3.0"
    tools.run(prefix / "bin" / "python", "-m", "pip", "install", "--no-deps", *wheels)
    done = jaxlock("doctor", "--json", "--fix", "--python", prefix, "--", *PROGRAM, cwd=tmp_path)
    report = done.json["repair"]
    assert report["command"].startswith("micromamba install -c conda-forge -p "), report
    assert environment.conda_packages(prefix)["scipy"]["version"].startswith("1.12")
    subprocess.run(f"{report['undo']} --yes", shell=True, check=True)
    assert environment.inspect(prefix).versions()["scipy"].startswith("1.13")


def test_a_project_moves_to_the_release_of_jax_that_its_code_needs(jaxlock, tmp_path):
    code = "import importlib\nprint(getattr(importlib.import_module('jax'), 'tree_' + 'map'))\n"
    write(tmp_path, {"requirements.txt": "jax\n", "run.py": code})
    jaxlock("init", "--line", "0.6.2", "--target", "cpu", cwd=tmp_path)
    jaxlock("install", cwd=tmp_path)
    done = jaxlock("doctor", "--json", "--fix", "--", "python", "run.py", cwd=tmp_path)
    assert done.json["repair"]["command"] == "jaxlock init --line 0.5.3"
    assert locked_versions(Path(tmp_path))["jax"] == "0.5.3"
    jaxlock("run", "--locked", "python", "run.py", cwd=tmp_path)
