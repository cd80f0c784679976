"""Installs one release with the packages of its day, and runs the probe in it."""

import asyncio
import datetime
import functools
import json
import os
from pathlib import Path
from typing import Any

import rattler
from packaging.version import Version

from jaxlock import environment
from jaxlock._util import files, process
from jaxlock._util.cache import scratch_dir
from jaxlock._util.console import say
from jaxlock._util.versions import release_of
from jaxlock.errors import JaxlockError
from jaxlock.isolation import run_python, without_network
from jaxlock.record import name_in, normalise, numbers
from jaxlock.resolve.resolver import pins
from scripts.api_index import releases
from scripts.api_index.releases import Published, workshop
from scripts.pipeline import uv

Survey = dict[str, Any]

_PROBE = Path(__file__).with_name("probe.py")
# Earlier releases were written for a jaxlib far older than any that is left.
_OLDEST_IMPORTED = Version("0.2.16")


def surveyed(name: str, release: Published) -> Survey | None:
    """None for a release that cannot be imported. Answers are kept, so a run can resume."""
    path = workshop() / "surveys" / f"{name}-{release.version}.json"
    if not path.exists():
        found = _jax(release) if name == "jax" else _library(name, release)
        files.write_text(path, json.dumps(found))
    survey: Survey | None = json.loads(path.read_bytes())
    return survey


def _library(name: str, release: Published) -> Survey | None:
    if not release.python:
        return None
    prefix = _wheels(release.python, [f"{name}=={release.version}"], release.date)
    return _probe(prefix, None, name)


def _jax(release: Published) -> Survey | None:
    if release_of(release.version) < _OLDEST_IMPORTED:
        return None
    folder = releases.source(release)
    oldest, newest = release_of(releases.oldest_jaxlib(folder) or "0"), release_of(release.version)
    declared = releases.requirements(folder)[1]
    needs = [x for x in declared if "extra" not in x and name_in(x) != "jaxlib"]
    if "scipy" not in map(name_in, needs):
        needs.append("scipy")  # or all that imports it, as jax.scipy does, would seem to be gone
    wheels = [x for x in releases.published("jaxlib").values() if x.python]
    if fits := [x for x in wheels if oldest <= release_of(x.version) <= newest]:
        needs.append(f"jaxlib=={fits[-1].version}")
        prefix = _wheels(fits[-1].python or "", needs, release.date)
        uv.run("cache", "clean", "jaxlib", check=False)
    elif builds := [x for x in _conda_builds() if oldest <= release_of(x) <= newest]:
        prefix = _conda(builds[-1], [f"jaxlib =={builds[-1]}", "numpy <1.24", "scipy <1.11"])
        others = [x for x in needs if name_in(x) not in ("numpy", "scipy")]
        uv.run("pip", "install", "--python", prefix, *_cutoff(release.date), *others)
    else:
        return None
    survey = _probe(prefix, folder, "jax", "jaxlib")
    if survey and _loads_under_numpy_2(prefix, survey["beside"]):
        survey["behaviours"].append("numpy_2")
    return survey


def _cutoff(date: str) -> list[str]:
    """Old jaxlib wheels have been uploaded again, so their dates say nothing."""
    day = datetime.date.fromisoformat(date) + datetime.timedelta(days=1)
    return [f"--exclude-newer={day}", f"--exclude-newer-package=jaxlib={datetime.date.today()}"]


def _wheels(python: str, needs: list[str], date: str) -> Path:
    """One environment serves each Python, so that what releases share is compiled once."""
    prefix = workshop() / f"python-{python}"
    if not prefix.exists():
        # Not the machine's own, since it may have no such Python.
        base = _conda(f"python-{python}", [f"python {python}.*"])
        uv.run("venv", "--python", environment.python_in(base), prefix)
    solved = uv.linux_resolver(python, "2.31", {}).resolve(needs, *_cutoff(date)).versions
    uv.run("pip", "install", "--python", prefix, "--exact", "--no-deps", *pins(solved))
    return prefix


@functools.cache
def _conda_builds() -> list[str]:
    query = rattler.Gateway().query(["conda-forge"], ["linux-64"], ["jaxlib"], recursive=False)
    return sorted({str(x.version) for each in asyncio.run(query) for x in each}, key=numbers)


def _conda(name: str, specs: list[str]) -> Path:
    prefix = workshop() / f"conda-{name}"

    async def create() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            platforms=["linux-64", "noarch"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, workshop() / "conda", show_progress=False)

    if not (prefix / "whole").exists():
        asyncio.run(create())
        (prefix / "whole").touch()
    return prefix


def _python(prefix: Path, path: Path | None, *arguments: str | Path) -> process.Finished:
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "JAX_"))}
    if not without_network():
        raise JaxlockError("old JAX is only run under `unshare -n`", "Allow user namespaces.")
    python, own = environment.python_in(prefix), {"PYTHONPATH": str(path)} if path else {}
    return run_python(python, *arguments, timeout=600, environ=variables, overrides=own)


def _probe(prefix: Path, source: Path | None, *packages: str) -> Survey | None:
    with scratch_dir() as folder:
        finished = _python(prefix, source, _PROBE, folder / "survey.json", *packages)
        if finished.timed_out or finished.status < 0:
            raise JaxlockError(f"the probe did not finish:\n{finished.tail()}", "Run it again.")
        if finished.status:
            say(f"  does not import: {finished.tail(1)}")
            return None
        survey: Survey = json.loads((folder / "survey.json").read_bytes())
    env = environment.inspect(prefix)
    installed = env.versions()
    conda = {
        normalise(n): meta["version"] for n, meta in environment.conda_packages(prefix).items()
    }
    return survey | {"beside": installed | conda | {"python": env.python_version}}


def _loads_under_numpy_2(prefix: Path, beside: dict[str, str]) -> bool:
    if Version(beside["numpy"]).major >= 2 or Version(beside["python"]) < Version("3.9"):
        return Version(beside["numpy"]).major >= 2
    folder = workshop() / "numpy-2-for-{}.{}".format(*numbers(beside["python"]))
    if not folder.exists():
        uv.run("pip", "install", "--python", prefix, "--target", folder, "numpy==2.0.*")
    # It is the extension that matters: the modules around it also import SciPy and ml_dtypes.
    finished = _python(prefix, folder, "-c", "import jaxlib.xla_extension")
    return not finished.status and "_ARRAY_API" not in finished.output
