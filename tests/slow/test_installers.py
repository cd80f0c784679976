"""Every real installer gets exactly the lock from its format."""

import os
import random
import shutil
import signal
import sys
import time

import pytest
from support import product
from support.tools import pixi, run, uv_pip

from jaxlock._util import files
from jaxlock.catalog import Catalog
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.registry import sources
from scripts.image.context import build_wheel

#: jax 0.4.13 is built from source, and the jaxlib of 0.2.18 is conda's.
PIP_LINES = ["current", "0.4.25", "0.4.13"]
LINES = [*PIP_LINES, "0.2.18"]
CPU = ("--target", "cpu")


def assert_is_the_lock(jaxlock, prefix, line):
    record = Catalog().record(line, "cpu")
    built = [("unchecked", name) for name in record.request.from_source]
    status = 1 if built else 0
    report = jaxlock("verify", "--python", prefix, "--files", "--json", status=status).json
    assert [(each["kind"], each["package"]) for each in report["differences"]] == built
    assert report["record"] == record.digest


@pytest.mark.parametrize("line", PIP_LINES)
@pytest.mark.parametrize(
    ("installer", "kind"),
    [("pip", "requirements"), ("pip", "pylock"), ("uv", "requirements"), ("uv", "pylock")],
)
def test_pip_and_uv(jaxlock, installed, room, line, installer, kind):
    path = room / {"requirements": "requirements.txt", "pylock": "pylock.toml"}[kind]
    jaxlock("export", "--format", kind, "--line", line, "-o", path)
    python = installed("cpu", line) / "bin" / "python"
    run(python, "-m", "venv", "--without-pip", room / "venv")
    if installer == "uv":
        uv_pip(room / "venv", "install", "-r", path)
    else:
        run(python, "-m", "pip", "--python", room / "venv", "install", "--no-compile", "-r", path)
    assert_is_the_lock(jaxlock, room / "venv", line)


def test_constraints_keep_jax(jaxlock, installed, room):
    env = installed("cpu", "0.4.25")
    jaxlock("export", "--format", "constraints", "--line", "0.4.25", "-o", room / "c.txt")
    run(env / "bin" / "pip", "install", "-c", room / "c.txt", "--upgrade", "optax")
    assert_is_the_lock(jaxlock, env, "0.4.25")


@pytest.mark.parametrize("line", LINES)
def test_pixi(jaxlock, room, line):
    jaxlock("export", "--format", "pixi", "--line", line, "-o", room)
    run(pixi(), "install", "--locked", "--manifest-path", room)
    assert_is_the_lock(jaxlock, room / ".pixi" / "envs" / "default", line)


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize(
    "command",
    [
        "conda-lock install --conda micromamba -p ./env conda-lock.yml",
        "micromamba create -y -p ./env -f conda-lock.yml",
        "committed",
    ],
)
def test_conda_lock_and_micromamba(jaxlock, installers, room, line, command):
    if command == "committed":
        shutil.copy(Catalog().folder / Catalog().line(line) / "cpu" / "conda-lock.yml", room)
        header = (room / "conda-lock.yml").read_text().splitlines()[2]
        command = header.removeprefix("# ").replace("ENV", "./env")
    else:
        jaxlock("export", "--format", "conda-lock", "--line", line, "-o", room / "conda-lock.yml")
    path = f"{os.path.dirname(sys.executable)}:{installers}:{os.environ['PATH']}"
    variables = {"PATH": path, "MAMBA_ROOT_PREFIX": room / "mamba"}
    variables["MAMBA_SSL_VERIFY"] = sources.public().for_conda.cert or "true"
    run("sh", "-c", command, cwd=room, env=variables)
    assert_is_the_lock(jaxlock, room / "env", line)


def test_cyclonedx_is_valid(jaxlock, installers, room):
    jaxlock("export", "--format", "cyclonedx", "--target", "cuda", "-o", room / "sbom.json")
    check = (
        "from cyclonedx.validation.json import JsonStrictValidator as V\n"
        "from cyclonedx.schema import SchemaVersion as S\n"
        "print(V(S.V1_6).validate_str(open('sbom.json').read()))"
    )
    assert run(installers / "python", "-c", check, cwd=room).strip() == "None"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_package_needs_no_checkout(room, source):
    """On the oldest Python that it supports."""
    install(room / "python", Catalog().tool("image"), Origin(sources.configured()))
    run(room / "python" / "bin" / "python", "-m", "venv", room / "venv")
    where = build_wheel(room) if source == "wheel" else f"git+{product.ROOT.as_uri()}"
    run(room / "venv" / "bin" / "pip", "install", where)
    script = "jaxlock install env && jaxlock smoke --python env/bin/python"
    path = {"PATH": f"{room}/venv/bin:/usr/bin:/bin", "JAXLOCK_CACHE_DIR": room / "cache"}
    assert "evidence: ran" in run("sh", "-c", script, cwd=room, env=path)


def test_bundle_installs_and_smokes_with_no_network(jaxlock, room):
    jaxlock("export", "--format", "bundle", "-o", room / "bundle.tar")
    alone = {"wrapper": ["unshare", "-rn"], "env": {"JAXLOCK_CACHE_DIR": str(room / "cache")}}
    jaxlock("install", room / "env", "--from", room / "bundle.tar", **alone)
    assert "evidence: ran" in jaxlock("smoke", "--python", room / "env", **alone)
    assert_is_the_lock(jaxlock, room / "env", "current")


def test_bundle_for_another_platform(jaxlock, room):
    jaxlock("export", "--format", "bundle", "--platform", "osx-arm64", "-o", room / "mac")
    assert list(room.glob("mac/wheels/jaxlib-*macosx*arm64.whl"))
    assert "--platform" in jaxlock("install", room / "env", "--from", room / "mac", status=1)


def test_twenty_kills(jaxlock, room):
    moments, seconds, killed = random.Random(0), {}, 0
    cache = {"JAXLOCK_CACHE_DIR": str(room / "cache")}
    for state in ("cold", "warm"):
        started = time.monotonic()
        jaxlock("install", room / state, *CPU, env=cache)
        seconds[state] = time.monotonic() - started
    while killed < 20:
        state, whole_group = ("cold", "warm")[killed % 2], killed % 4 < 2
        for path in [room / "env", *[room / "cache"] * (state == "cold")]:
            files.remove(path)
        with jaxlock.start(
            "install", room / "env", *CPU, env=cache, start_new_session=True
        ) as child:
            time.sleep(moments.uniform(0.1, 1) * seconds[state])
            (os.killpg if whole_group else os.kill)(child.pid, signal.SIGKILL)
        killed += child.returncode == -signal.SIGKILL
        jaxlock("install", room / "env", *CPU, env=cache)
        assert_is_the_lock(jaxlock, room / "env", "current")


@pytest.mark.parametrize("full", ["env", "cache"])
def test_disk_that_fills_up(jaxlock, room, full):
    """It has room when the install starts, and someone else takes that."""
    script = """
        mount -t tmpfs -o size=2g disk "$1"
        jaxlock() { "$PYTHON" -m jaxlock "$@"; }
        jaxlock install env/e --target cpu & sleep 1.5
        cat /dev/zero > "$1/filler" 2>/dev/null || true
        if wait $!; then exit 9; fi
        rm "$1/filler"
        jaxlock install env/e --target cpu
        jaxlock verify --python env/e --files
    """
    (room / full).mkdir()
    variables = {"PYTHON": sys.executable, "JAXLOCK_CACHE_DIR": room / "cache"}
    output = run("unshare", "-rm", "bash", "-ec", script, "bash", full, cwd=room, env=variables)
    assert "No space left" in output
    assert "Traceback" not in output
