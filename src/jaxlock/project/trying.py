"""Installs a candidate lock in a temporary folder, and runs things in it."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jaxlock import environment, files, process, uv
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.trial import NO_HARDWARE
from jaxlock.environment import Environment
from jaxlock.errors import JaxlockError
from jaxlock.install import install
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.registry.sources import Sources
from jaxlock.smoke import pytest_set, runner
from jaxlock.smoke.report import Report


def install_addressed(
    prefix: Path, addresses: Mapping[str, str], sources: Sources, cutoff: str | None = None
) -> None:
    """What a project takes from git or another address. Their own needs are in the record."""
    if addresses:
        command = ["pip", "install", "--no-deps", "--python", str(environment.python_in(prefix))]
        command += (f"{name} @ {address}" for name, address in addresses.items())
        finished = uv.run(command, sources)
        if finished.status and cutoff:
            finished = uv.run([*command, *uv.era_options(cutoff)], sources)
        if finished.status:
            raise JaxlockError(
                f"cannot install {', '.join(addresses)}:\n{finished.tail(8)}",
                "Check that this machine can reach that address. A login goes in ~/.netrc.",
            )


@contextlib.contextmanager
def installed(
    record: Record, addresses: Mapping[str, str], sources: Sources
) -> Iterator[Environment]:
    with files.scratch() as folder:
        install(folder / "env", record, Origin(sources))
        install_addressed(folder / "env", addresses, sources, record.request.cutoff)
        yield environment.inspect(folder / "env")


def smoke(env: Environment, record: Record, catalog: Catalog, sources: Sources) -> Report:
    pytest = pytest_set.cached(catalog.tool("pytest"), Origin(sources))
    defects = catalog.defects(record.line, record.target)
    return runner.run(env, pytest, runner.Options(defects=defects))


def _variables(env: Environment, path: Sequence[Path]) -> dict[str, str]:
    outer = {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "PYTHONHOME")}
    folders = [env.python.parent, env.prefix / "Scripts", env.prefix / "Library" / "bin"]
    return outer | {
        "PATH": os.pathsep.join([*map(str, filter(Path.is_dir, folders)), outer.get("PATH", "")]),
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "PYTHONNOUSERSITE": "1",
    }


def check(env: Environment, command: str, root: Path, timeout: float) -> process.Finished:
    """The user's own command, through their shell, with the repository's packages importable."""
    with files.scratch() as bytecode:
        variables = _variables(env, [*filter(Path.is_dir, (root, root / "src"))])
        variables |= {"PYTHONPYCACHEPREFIX": str(bytecode)}  # and so none in the repository
        variables |= NO_HARDWARE if env.target() == "cpu" else {}
        shell = [os.environ.get("COMSPEC", "cmd"), "/c"] if os.name == "nt" else ["/bin/sh", "-c"]
        return process.run(
            [*shell, command], env=variables, cwd=root, check=False, timeout=timeout, group=True
        )


def imports(env: Environment, modules: Sequence[str], beside: Sequence[Path]) -> str | None:
    """The error, if these modules do not import with the packages in `beside`."""
    program = "import importlib, sys; [importlib.import_module(m) for m in sys.argv[1:]]"
    variables = _variables(env, beside) | NO_HARDWARE
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # the next try imports the same JAX
    command = [*runner.without_network(), str(env.python), "-c", program, *modules]
    finished = process.run(command, env=variables, cwd=beside[0], check=False, timeout=300)
    if not finished.status:
        return None
    errors = [line for line in finished.output.splitlines() if "Error" in line.partition(":")[0]]
    return errors[-1] if errors else f"it ends with status {finished.status}"
