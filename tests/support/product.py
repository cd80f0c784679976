"""A copy of jaxlock laid out as its wheel is, with tiny lines in place of the real ones."""

import compileall
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import files
from jaxlock.evidence import Evidence, Proof
from jaxlock.record import PlatformLock, Record, Request
from support import packages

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


def record(target="cpu", more=(), glibc="2.17", line="1.2.3"):
    wheels = tuple(built.package for built in (*WHEELS.values(), *more))
    request = Request(packages.PYTHON, ("flax", *(x.package.name for x in more)), glibc=glibc)
    return Record(line, target, request, {HERE: PlatformLock((PYTHON.package,), wheels)})


def build(folder):
    shutil.copytree(ROOT / "src" / "jaxlock", folder / "jaxlock")
    compileall.compile_dir(folder, quiet=2)
    data = folder / "jaxlock" / "data"
    shutil.copytree(ROOT / "smoke_tests", data / "smoke_tests")
    shutil.copytree(ROOT / "measured" / "api", data / "measured" / "api")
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
    """Runs jaxlock as a user does. No run may end in a traceback."""

    def __init__(self, *program, **variables):
        self.program, self.variables = program or (sys.executable, "-m", "jaxlock"), variables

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
        assert "Traceback (most recent call last)" not in err, err
        assert child.returncode == status, out + err
        return Output(out, err)

    def kill(self, when, *args, **options):
        """Kill it, with all that it started, as soon as `when()` is true."""
        child = self.start(*args, start_new_session=True, **options)
        while not when() and child.poll() is None:
            time.sleep(0.002)
        with contextlib.suppress(ProcessLookupError):  # then its status fails the test
            os.killpg(child.pid, signal.SIGKILL)
        self.finish(child, -signal.SIGKILL)

    def __call__(self, *args, status=0, **options):
        return self.finish(self.start(*args, **options), status)


@contextlib.contextmanager
def preloaded(product):
    """Yield a quicker Command, for a table with many rows. It can only be called."""
    command = [sys.executable, "-m", "support.preloaded"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(product), str(ROOT / "tests")])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=env, text=True, **pipes) as server:

        def call(*args, status=0):
            with tempfile.TemporaryDirectory() as folder:
                paths = [f"{folder}/out", f"{folder}/err"]
                request = [[*map(str, args)], dict(os.environ), os.getcwd(), paths]
                print(json.dumps(request), file=server.stdin, flush=True)
                ended = int(server.stdout.readline())
                said = Output(*(Path(each).read_text() for each in paths))
            assert "Traceback (most recent call last)" not in said, said
            assert ended == status, said
            return said

        yield call


class Output(str):
    """Both streams as one text."""

    def __new__(cls, out, err):
        self = super().__new__(cls, out + err)
        self.out = out
        return self

    @property
    def json(self):
        return json.loads(self.out)
