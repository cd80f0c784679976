import os
import sys
from pathlib import Path

import pytest
from support import packages, tools
from uv import find_uv_bin

from jaxlock import environment


class World:
    """An index of small packages, and a venv that jaxlock did not make."""

    def __init__(self, jaxlock, mirror, folder):
        self.jaxlock, self.mirror, self.prefix = jaxlock, mirror, folder
        self.python = folder / "bin" / "python"

    def publish(self, name, version, day, code="", requires=(), files=None):
        built = packages.wheel(name, version, requires, code, files)
        self.mirror.add(built)
        self.mirror.days[built.package.filename] = day

    def series(self, name, count, code_of, requires_of=lambda _: ()):
        """Publish 1.0, 2.0 and so on, on the first of January of 2011, 2012 and so on."""
        for n in range(1, count + 1):
            self.publish(name, f"{n}.0", f"{2010 + n}-01-01", code_of(n), requires_of(n))

    def install(self, *pins, with_pip=False):
        if not self.prefix.exists():
            tools.run(
                sys.executable, "-m", "venv", *["--without-pip"] * (not with_pip), self.prefix
            )
        words = [self.python, "-m", "pip", "install"]
        if not (self.prefix / "bin" / "pip").exists():
            words = [find_uv_bin(), "pip", "install", "--python", self.python]
        tools.run(*words, "--no-deps", "--index-url", self.mirror.index, *pins)

    def doctor(self, code, *flags, status=1):
        Path("run.py").write_text(code)
        words = "doctor", "--json", "--python", self.prefix, *flags, "--", "python", "run.py"
        return self.jaxlock(*words, status=status).json["repair"]

    def versions(self):
        return environment.inspect(self.prefix).versions()

    def contents(self):
        every = (Path(top, x) for top, _, names in os.walk(self.prefix) for x in names)
        return {x: x.read_bytes() for x in every if x.suffix != ".pyc" and not x.is_symlink()}


@pytest.fixture
def world(jaxlock, mirror):
    return World(jaxlock, mirror, Path.cwd() / "my env")


@pytest.fixture
def clash(world):
    """`solver` lost the name that `app` uses in 5.0, and 8.0 is installed."""
    world.series("solver", 8, lambda n: "def solve(): ..." if n < 5 else "def run(): ...")
    world.publish("app", "1.0", "2012-06-01", "import solver\nsolver.solve()", ["solver"])
    return world
