"""A copy of jaxlock laid out as its wheel is, with tiny lines in place of the real ones."""

import compileall
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import files
from jaxlock.evidence import Evidence, Proof
from jaxlock.record import PlatformLock, Record, Request
from support import packages
from support.preloaded import SERVERS

ROOT = Path(__file__).resolve().parents[2]
HERE = platforms.current()
# Incompressible, and longer than a block of a download, so that half of it can arrive.
BALLAST = {"jaxlib/ballast.txt": "".join(packages.sha256(b"%d" % n) for n in range(20_000))}
PYTHON = packages.python(HERE)
WHEELS = {
    "flax": packages.wheel("flax", "1.0", ["jax>=1"]),
    "jax": packages.wheel("jax", "1.2.3", ["jaxlib"]),
    "jaxlib": packages.wheel("jaxlib", "1.2.3", extra_files=BALLAST),
}
PLUGIN = packages.wheel("jax-cuda12-plugin", "1.2.3")
PYTEST = packages.wheel("pytest", "1.0")
EVERYTHING = (PYTHON, *WHEELS.values(), PLUGIN, PYTEST)
PROGRAM = (sys.executable, "-m", "jaxlock")


def record(target="cpu", more=(), glibc="2.17", line="1.2.3"):
    wheels = tuple(built.package for built in (*WHEELS.values(), *more))
    request = Request(packages.PYTHON, ("flax", *(x.package.name for x in more)), glibc=glibc)
    return Record(line, target, request, {HERE: PlatformLock((PYTHON.package,), wheels)})


def build(folder):
    shutil.copytree(ROOT / "src" / "jaxlock", folder / "jaxlock")
    compileall.compile_dir(folder, quiet=2)
    data = folder / "jaxlock" / "data"
    shutil.copytree(ROOT / "smoke_tests", data / "smoke_tests")
    for name in ("api", "changes"):
        shutil.copytree(ROOT / "measured" / name, data / "measured" / name)
    lines = [
        (record(), 10),
        (record("cuda12", [PLUGIN]), 10),
        (record(line="1.0.0", glibc="99.0"), 10),
        (record(line="1.0.1"), 10**12),
    ]
    for each, megabytes in lines:
        place = data / "lockfiles" / each.line / each.target
        evidence = Evidence(each.digest, {HERE: Proof("ran", installed_mb=megabytes)})
        files.write_text(place / "record.json", each.dumps())
        files.write_text(place / "evidence.json", evidence.dumps())
    _add_colab(data / "envs")
    lock = {HERE: PlatformLock((), (PYTEST.package,))}
    pytest = Record("tools", "pytest", Request("3.9", ()), lock)
    files.write_text(data / "lockfiles" / "tools" / "pytest.json", pytest.dumps())


def _add_colab(envs):
    """Two runtimes. Each has an older JAX, a pandas that must not move, and `helper`."""
    envs.mkdir()
    shutil.copy(ROOT / "envs" / "colab.toml", envs)
    for name, pandas in (("latest", "2.0"), ("2026.01", "1.0")):
        runtime = f'source = ""\ndate = 2026-01-01\npython = "{packages.PYTHON}"\nglibc = "2.35"\n'
        runtime += f'loaded = []\n[packages.cpu]\njaxlib = "1.0.0"\npandas = "{pandas}"\n'
        files.write_text(envs / "colab" / f"{name}.toml", runtime)
        files.write_text(envs / "colab" / "all" / f"{name}.toml", '[cpu]\nhelper = "0.5"\n')


class Command:
    """Runs jaxlock as a user does. No run may end in a traceback.

    A plain call may be a fork of a jaxlock that has done its imports, as `support.preloaded`
    decides. `finish(start(...))` always starts a new Python.
    """

    def __init__(self, *program, **variables):
        self.program, self.variables = program or PROGRAM, variables

    def start(self, *args, wrapper=(), env=None, **options):
        return subprocess.Popen(
            [*wrapper, *self.program, *map(str, args)],
            env=os.environ | self.variables | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    def finish(self, child, status=0, timeout=900):
        with child:
            try:
                out, err = child.communicate(timeout=timeout)
            finally:
                child.kill()
        return _checked(out, err, child.returncode, status)

    def kill(self, when, *args, **options):
        """Kill it, with all that it started, as soon as `when()` is true."""
        child = self.start(*args, start_new_session=True, **options)
        while not when() and child.poll() is None:
            time.sleep(0.002)
        with contextlib.suppress(ProcessLookupError):  # then its status fails the test
            os.killpg(child.pid, signal.SIGKILL)
        self.finish(child, -signal.SIGKILL)

    def __call__(self, *args, status=0, env=None, **options):
        if self.program == PROGRAM and options.keys() <= {"cwd"}:
            given = os.environ | self.variables | (env or {})
            variables = {name: os.fsdecode(value) for name, value in given.items()}
            folder = os.path.abspath(options.get("cwd") or os.curdir)
            if done := SERVERS.run([*map(str, args)], variables, folder, status):
                return _checked(done.stdout, done.stderr, done.returncode, status)
        return self.finish(self.start(*args, env=env, **options), status)


def _checked(out, err, status, expected):
    assert "Traceback (most recent call last)" not in err, err
    assert status == expected, out + err
    return Output(out, err)


@contextlib.contextmanager
def preloaded(product):
    """Yield a Command that is quick from its first test on. The product must not be edited."""
    SERVERS.unedited.add(str(product))
    yield Command(PYTHONPATH=str(product))
    SERVERS.unedited.discard(str(product))


class Output(str):
    """Both streams as one text."""

    def __new__(cls, out, err):
        self = super().__new__(cls, out + err)
        self.out = out
        return self

    @property
    def json(self):
        return json.loads(self.out)
