"""Installs a lock in a temporary folder, and tries an import there."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jaxlock import environment
from jaxlock._util import activation, cache
from jaxlock.environment import Environment, isolation
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.install.urls import install_urls
from jaxlock.record import Record
from jaxlock.registry.sources import Sources


@contextlib.contextmanager
def installed(
    record: Record, addresses: Mapping[str, str], sources: Sources
) -> Iterator[Environment]:
    """Yield a new environment with a record, and the packages at these URLs."""
    with cache.scratch_dir() as folder:
        install(folder / "env", record, Origin(sources))
        install_urls(folder / "env", addresses, sources, record.request.cutoff)
        yield environment.inspect(folder / "env")


def variables_beside(env: Environment, beside: Sequence[Path]) -> dict[str, str]:
    """Return the variables for one of jaxlock's own programs, with these folders on its path."""
    variables = activation.variables(str(env.prefix))
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # the next try imports the same JAX
    return variables | {"PYTHONPATH": os.pathsep.join(map(str, beside))}


def import_error(env: Environment, modules: Sequence[str], beside: Sequence[Path]) -> str | None:
    """Return the error, if these modules do not import with the folders `beside` on the path."""
    program = "import importlib, sys; [importlib.import_module(m) for m in sys.argv[1:]]"
    variables = variables_beside(env, beside)
    ran = isolation.run_python(env.python, "-c", program, *modules, timeout=300, environ=variables)
    if not ran.status:
        return None
    errors = [line for line in ran.output.splitlines() if "Error" in line.partition(":")[0]]
    return errors[-1] if errors else f"the import exits with status {ran.status}"
