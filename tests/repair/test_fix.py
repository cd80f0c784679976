"""`doctor --fix` changes the environment or the lock, and leaves neither half changed."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.repositories import locked_versions, write
from uv import find_uv_bin


def shell(world, command):
    variables = {"UV_DEFAULT_INDEX": world.mirror.index}
    variables["PATH"] = f"{os.environ['PATH']}:{os.path.dirname(find_uv_bin())}"
    subprocess.run(command, shell=True, check=True, env=os.environ | variables)


@pytest.mark.parametrize("tool", ["uv pip install", "python -m pip install"])
def test_the_users_own_installer_makes_the_change_and_takes_it_back(clash, tool):
    clash.install("app==1.0", "solver==8.0", with_pip="-m" in tool)
    report = clash.doctor("import app", "--fix", status=0)
    assert report["result"] == "fixed"
    assert tool in report["command"]
    assert clash.versions()["solver"] == "4.0"
    assert not [*clash.prefix.glob(".jaxlock*")]
    shell(clash, report["undo"])
    assert clash.versions()["solver"] == "8.0"


def test_a_change_that_fails_in_the_environment_itself_is_taken_back(clash):
    clash.install("app==1.0", "solver==8.0")
    before = clash.contents()
    code = "import app, solver, os\nassert 'my env' not in os.path.realpath(solver.__file__)"
    report = clash.doctor(code, "--fix")
    assert report["result"] == "undone"
    assert clash.contents() == before


def test_after_a_kill_the_next_doctor_puts_the_environment_back(clash):
    clash.install("app==1.0", "solver==8.0", with_pip=True)
    before = clash.contents()
    Path("run.py").write_text("import app")
    words = "doctor", "--fix", "--python", clash.prefix, "--", "python", "run.py"
    new = "lib/*/site-packages/solver-4.0.dist-info"
    stashed = "lib/*/site-packages/~*"  # this lasts only a moment, and may be missed
    for moments in ([".jaxlock-repair/kept"], [stashed, new], [f"{new}/RECORD"]):
        clash.jaxlock.kill(lambda x=moments: any(any(clash.prefix.glob(y)) for y in x), *words)
        clash.jaxlock("doctor", "--python", clash.prefix, status=2)  # it has no jax
        assert clash.contents() == before


def test_without_its_conda_an_environment_gets_the_command_that_was_run(clash, monkeypatch):
    clash.install("app==1.0", "solver==8.0")
    files = ["lib/python3/site-packages/solver-8.0.dist-info/METADATA"]
    record = {"name": "solver", "version": "8.0", "build": "py_0", "files": files}
    write(clash.prefix, {"conda-meta/solver.json": json.dumps(record)})
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    report = clash.doctor("import app")
    assert "pip install" in report["command"]
    assert "no conda, mamba or micromamba is on PATH" in report["notes"][0]

    write(clash.prefix, {"conda-meta/solver.json": json.dumps(record | {"build": "cuda126_0"})})
    assert clash.doctor("import app")["command"] is None


@pytest.mark.parametrize("pin", ["solver", "solver==8.0"])
def test_in_a_project_it_edits_the_lock(clash, pin):
    write(Path(), {"requirements.txt": f"jax==1.2.3\napp\n{pin}\n", "run.py": "import app"})
    jaxlock = clash.jaxlock
    jaxlock("init", "--target", "cpu", "--no-deps")
    jaxlock("install")
    report = jaxlock("doctor", "--json", "--", "python", "run.py", status=1).json["repair"]
    assert report["command"] == "jaxlock init --with solver==4.0"
    assert any("requirements.txt:3" in each for each in report["notes"]) == ("==" in pin)
    assert locked_versions(Path())["solver"] == "8.0"
    report = jaxlock("doctor", "--json", "--fix", "--", "python", "run.py").json["repair"]
    assert locked_versions(Path())["solver"] == "4.0"
    jaxlock("run", "--locked", "python", "run.py")
    jaxlock(*report["undo"].split()[1:])
    assert locked_versions(Path())["solver"] == "8.0"
