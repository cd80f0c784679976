"""Installs one release with the packages of its day, and runs the probe in it."""

import asyncio
import datetime
import functools
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rattler
from packaging.version import Version

from jaxlock import environment
from jaxlock._util import files, process
from jaxlock._util.cache import scratch_dir
from jaxlock._util.console import say
from jaxlock._util.versions import release_of
from jaxlock.environment.isolation import run_python, without_network
from jaxlock.errors import JaxlockError
from jaxlock.measured import changes
from jaxlock.record import name_in, normalise, numbers
from jaxlock.resolve.resolver import pins
from scripts.api_index import releases
from scripts.api_index.releases import Published, workshop
from scripts.pipeline import uv

Survey = dict[str, Any]

_PROBE = Path(__file__).with_name("probe.py")
_BEHAVIOURS = Path(__file__).with_name("behaviours.py")
# Earlier releases were written for a jaxlib far older than any that is left.
_OLDEST_IMPORTED = Version("0.2.16")


def program(change: changes.Behaviour) -> str:
    """Return a change's probe, after the imports that it is given."""
    return f"import jax\nimport jax.numpy as jnp\nimport numpy as np\n{change.probe}\n"


def probes() -> dict[str, str]:
    """Return the probes that the index records, each by the fact that says that it passed.

    The fact holds a digest of the probe, so an edit to a probe shows that it must be run again.
    """
    measured = (each for each in changes.written().values() if each.is_measured)
    return {f"{each.name}={_digest(program(each))}": program(each) for each in measured}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def _cached(key: str, find: Callable[[], Any]) -> Any:
    """Return the stored answer, or find and store it, so that an interrupted run can resume."""
    path = workshop() / "surveys" / f"{key}.json"
    if not path.exists():
        files.write_text(path, json.dumps(find()))
    return json.loads(path.read_bytes())


def surveyed(name: str, release: Published) -> Survey | None:
    """Return the names that a release has, or None if it cannot be imported."""
    found: Survey | None = _cached(
        f"{name}-{release.version}",
        lambda: _jax(release) if name == "jax" else _library(name, release),
    )
    return found


def passing_probes(release: Published) -> list[str]:
    """Return the keys of the `probes` that pass on a release of JAX."""
    key = f"behaviours-{release.version}-{_digest(probes())}"
    return list(_cached(key, lambda: _run_probes(release)))


def _run_probes(release: Published) -> Any:
    if not (prefix := _jax_environment(release)):
        raise JaxlockError(f"no jaxlib can be installed for jax {release.version} any more")
    with scratch_dir() as folder:
        files.write_text(path := folder / "probes.json", json.dumps(probes()))
        finished = run_in(prefix, releases.source(release), _BEHAVIOURS, path)
        if finished.status:
            raise JaxlockError(f"the probes did not finish:\n{finished.tail()}", "Run it again.")
        return json.loads(path.read_bytes())


def _library(name: str, release: Published) -> Survey | None:
    if not release.python:
        return None
    prefix = _wheels(release.python, [f"{name}=={release.version}"], release.date)
    return _probe(prefix, None, name)


def _jax(release: Published) -> Survey | None:
    if not (prefix := _jax_environment(release)):
        return None
    if survey := _probe(prefix, releases.source(release), "jax", "jaxlib"):
        survey["behaviours"] = ["numpy_2"] * _loads_under_numpy_2(prefix, survey["beside"])
    return survey


def _jax_environment(release: Published) -> Path | None:
    """Install what a release of JAX needs. Return the environment, or None if no jaxlib fits."""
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
        prefix = _conda_jaxlib(builds[-1])
        others = [x for x in needs if name_in(x) not in ("numpy", "scipy")]
        uv.run("pip", "install", "--python", prefix, *_cutoff(release.date), *others)
    else:
        return None
    return prefix


def jaxlib_environment(version: str) -> Path:
    """Install a jaxlib without JAX: its wheel, or conda-forge's build if PyPI has none left."""
    wheel = releases.published("jaxlib").get(version)
    if not (wheel and wheel.python):
        return _conda_jaxlib(version)
    date = releases.published("jax").get(version, wheel).date
    prefix = _wheels(wheel.python, [f"jaxlib=={version}"], date)
    uv.run("cache", "clean", "jaxlib", check=False)
    return prefix


def _conda_jaxlib(version: str) -> Path:
    return _conda(version, [f"jaxlib =={version}", "numpy <1.24", "scipy <1.11"])


def _cutoff(date: str) -> list[str]:
    """Return uv's flags for a cutoff date. jaxlib is exempt: old wheels were re-uploaded."""
    day = datetime.date.fromisoformat(date) + datetime.timedelta(days=1)
    return [f"--exclude-newer={day}", f"--exclude-newer-package=jaxlib={datetime.date.today()}"]


def _wheels(python: str, needs: list[str], date: str) -> Path:
    """Install requirements as of a date, in an environment that releases of one Python share."""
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


def run_in(prefix: Path, path: Path | None, *arguments: str | Path) -> process.Finished:
    """Run an environment's Python with no network, and with `path` as its PYTHONPATH."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "JAX_"))}
    if not without_network():
        raise JaxlockError("old JAX is only run under `unshare -n`", "Allow user namespaces.")
    python, own = environment.python_in(prefix), {"PYTHONPATH": str(path)} if path else {}
    return run_python(python, *arguments, timeout=600, environ=variables, overrides=own)


def _probe(prefix: Path, source: Path | None, *packages: str) -> Survey | None:
    with scratch_dir() as folder:
        finished = run_in(prefix, source, _PROBE, folder / "survey.json", *packages)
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
    finished = run_in(prefix, folder, "-c", "import jaxlib.xla_extension")
    return not finished.status and "_ARRAY_API" not in finished.output
