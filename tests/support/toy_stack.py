"""Real virtual environments, with small packages that bear JAX's names and versions."""

import io
import subprocess
import venv
import zipfile

from jaxlock import environment, hardware
from jaxlock.diagnosis import doctor, stack
from support import packages

NO_ACCELERATOR = hardware.Machine("linux-64")
JAX = """
class Array:
    def block_until_ready(self): pass
def jit(function): return lambda x: Array()
"""


class Toy:
    def __init__(self, prefix):
        venv.create(prefix, symlinks=True)
        self.prefix, self.site = prefix, next(prefix.glob("lib/python*/site-packages"))

    def add(self, name, version, code="", requires=(), **files):
        """Each keyword is a module of the package, with `__` for a slash."""
        module = name.replace("-", "_")
        more = {
            f"{module}/{path.replace('__', '/')}.py".replace("/init.py", "/__init__.py"): x
            for path, x in files.items()
        }
        built = packages.wheel(name, version, requires, code, more)
        zipfile.ZipFile(io.BytesIO(built.data)).extractall(self.site)
        return self

    def jax(self, version, code="", jaxlib=None, **files):
        return self.add("jax", version, JAX + code, **files).add("jaxlib", jaxlib or version)

    def failure(self, program):
        """Run a script, and return the path of the log of its error."""
        (script := self.prefix.parent / "main.py").write_text(program)
        ran = subprocess.run([self.prefix / "bin/python", "-B", script], capture_output=True)
        assert ran.returncode
        (log := self.prefix.parent / "error.log").write_bytes(ran.stderr)
        return log

    def examine(self, machine=NO_ACCELERATOR, timeout=60):
        return doctor.examine(
            stack.of_environment(environment.inspect(self.prefix)), machine, timeout
        )


def summary(report):
    return [(x.severity, x.kind, x.package, x.symbol) for x in report.findings]
