"""Turns requests into exact files, with pixi as the solver."""

import contextlib
import datetime
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

from jaxlock import platforms
from jaxlock._util import process
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.formats import pixi_lock, pixi_manifest
from jaxlock.record import CondaPackage, Package, PlatformLock, Request, Wheel, name_in, normalise
from jaxlock.registry import refusal, sources
from jaxlock.registry.fetch import in_parallel
from jaxlock.registry.http import Client
from jaxlock.resolve import messages
from scripts.pipeline import sdist, solved_lock

#: The packages of each named environment, by platform.
Solution = dict[str, dict[str, PlatformLock]]


_NO_CUTOFF = "9000-01-01T00:00:00Z"


class Unsolvable(JaxlockError):
    def __init__(self, name: str, conflict: str) -> None:
        super().__init__(
            f"cannot solve {name}:\n{conflict}", "Change one of the requirements that it names."
        )
        self.name, self.conflict = name, conflict


class JobRefused(refusal.Refused):
    """One environment cannot be solved, because the index refuses a package that it needs."""

    def __init__(self, job: str, names: Iterable[str]) -> None:
        super().__init__(names)
        self.job = job


@contextlib.contextmanager
def _refusal_of(job: str) -> Iterator[None]:
    try:
        yield
    except refusal.Refused as refused:
        raise JobRefused(job, refused.names) from None


@dataclass(frozen=True)
class Job:
    request: Request
    platforms: tuple[str, ...]


def solve(
    jobs: Mapping[str, Job], previous: Solution | None = None, upgrade: Collection[str] = ()
) -> Solution:
    """Solve environments that share every common version.

    Versions of `previous` are kept wherever the requests allow, except those named in `upgrade`.
    """
    caps: dict[str, Version] = {}
    built = {
        name: sdist.build(name, version, sources.public())
        for name, version in {pin for job in jobs.values() for pin in _source_pins(job.request)}
    }
    while True:
        solution, addresses = _solve_once(jobs, caps, _without(previous or {}, upgrade), built)
        disputed = _disagreements(solution)
        if not disputed:
            break
        caps |= disputed
    if any(job.request.cutoff for job in jobs.values()):
        pinned = {name: _undated(job, solution[name]) for name, job in jobs.items()}
        solution, addresses = _solve_once(pinned, {}, solution, built)
    return _with_sizes(solution, addresses, previous or {})


def _exact(request: Request) -> dict[str, str]:
    """The versions that are asked for with ==, on every platform."""
    wanted = (r for r in map(Requirement, request.pypi) if not r.marker)
    return {normalise(r.name): s.version for r in wanted for s in r.specifier if s.operator == "=="}


def _source_pins(request: Request) -> list[tuple[str, str]]:
    return [(name, _exact(request)[name]) for name in request.from_source]


def _undated(job: Job, locks: Mapping[str, PlatformLock]) -> Job:
    """The same versions with no cutoff. A release can gain a better wheel long after its date, and
    that is the one that an installer takes from a pin."""
    pins = (
        f"{wheel.name}=={wheel.version} ; {platforms.marker(platform)}"
        for platform, lock in locks.items()
        for wheel in lock.wheels
    )
    return replace(job, request=replace(job.request, cutoff=None, pypi=(*job.request.pypi, *pins)))


def _without(solution: Solution, names: Collection[str]) -> Solution:
    freed = set(map(normalise, names))
    return {
        name: {
            platform: PlatformLock(
                tuple(p for p in lock.conda if normalise(p.name) not in freed),
                tuple(w for w in lock.wheels if w.name not in freed),
            )
            for platform, lock in locks.items()
        }
        for name, locks in solution.items()
    }


def _disagreements(solution: Solution) -> dict[str, Version]:
    """The lowest version of each wheel on which two environments differ."""
    versions: dict[tuple[str, str], set[Version]] = defaultdict(set)
    for locks in solution.values():
        for platform, lock in locks.items():
            for wheel in lock.wheels:
                versions[platform, wheel.name].add(Version(wheel.version))
    return {name: min(found) for (_, name), found in versions.items() if len(found) > 1}


def _solve_once(
    jobs: Mapping[str, Job],
    caps: Mapping[str, Version],
    seed: Solution,
    built: Mapping[str, sdist.Built],
) -> tuple[Solution, dict[str, str]]:
    pixi = os.environ.get("PIXI_EXE") or shutil.which("pixi")
    if not pixi:
        raise UsageError("solving needs pixi", "Run it as `scripts/pixiw run lock`.")
    solution: Solution = {}
    addresses: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="jaxlock-solve-") as temporary:
        for name, job in jobs.items():
            folder = Path(temporary, name)
            folder.mkdir()
            (folder / "pixi.toml").write_text(pixi_manifest.dumps(_manifest(job, caps, built)))
            # A new target starts from the versions that the others have.
            if known := seed.get(name) or next(iter(seed.values()), None):
                (folder / "pixi.lock").write_text(_seed(known, job.platforms))
            command = [pixi, "lock", "--color", "never", "--manifest-path", str(folder)]
            finished = process.run(command, env=sources.without_uv_settings(), check=False)
            if finished.status:
                with _refusal_of(name):
                    messages.raise_if_refused(finished.output, sources.public())
                conflict = finished.output[max(finished.output.find("Error:"), 0) :].rstrip()
                raise Unsolvable(name, conflict.removeprefix("Error:").lstrip("\n"))
            lock = pixi_lock.PixiLock.read(folder / "pixi.lock")
            addresses |= solved_lock.wheel_urls(lock)
            solution[name] = {
                platform: _closed(
                    _published(solved_lock.packages(lock, platform), built), job.request, platform
                )
                for platform in job.platforms
            }
    return solution, addresses


def _published(lock: PlatformLock, built: Mapping[str, sdist.Built]) -> PlatformLock:
    """With the source release in place of each wheel that we built from one."""
    wheels = (
        replace(built[w.name].source, requires=w.requires) if w.name in built else w
        for w in lock.wheels
    )
    return replace(lock, wheels=tuple(wheels))


def _manifest(
    job: Job, caps: Mapping[str, Version], built: Mapping[str, sdist.Built]
) -> dict[str, Any]:
    request = job.request
    conda = {"python": f"{request.python}.*"}
    for spec in (*request.conda, *request.from_conda):
        conda[name_in(spec)] = spec.removeprefix(name_in(spec)).strip() or "*"
    floors = {"libc": request.glibc, "macos": request.macos}
    # A newer pixi warns of the empty mapping and of the floors, and still obeys both. The conda
    # packages are not known yet, and the floors choose among wheels.
    document: dict[str, Any] = {
        "workspace": pixi_manifest.workspace("solve", job.platforms) | {"conda-pypi-map": {}},
        "system-requirements": {name: floor for name, floor in floors.items() if floor},
        "dependencies": conda,
        "pypi-options": {"no-build": True},
        "target": {},
    }
    if request.cutoff:
        day = datetime.date.fromisoformat(request.cutoff) + datetime.timedelta(days=1)
        end = f"{day}T00:00:00Z"
        # Python's patch release, OpenSSL and certificates are today's.
        channels = [{"channel": "conda-forge", "exclude-newer": _NO_CUTOFF}]
        document["workspace"] |= {"exclude-newer": end, "channels": channels}
        # An exact pin is taken whatever its date: some old releases were uploaded again later.
        dated = (name_in(spec) for spec in request.from_conda if "==" not in spec)
        document["exclude-newer"] = dict.fromkeys(dated, end)
        document["pypi-exclude-newer"] = dict.fromkeys(_exact(request), _NO_CUTOFF)
    for platform in job.platforms:
        wanted: dict[str, Requirement] = {}
        capped = (f"{name}<={version}" for name, version in caps.items())
        for new in _applicable([*request.pypi, *capped], platform, request.python, {""}):
            merged = wanted.setdefault(normalise(new.name), new)
            merged.specifier &= new.specifier
            merged.extras |= new.extras
        pypi = {
            name: {"extras": sorted(r.extras)}
            | ({"path": str(built[name].wheel)} if name in built else {"version": _range(r)})
            for name, r in wanted.items()
        }
        document["target"][platform] = {"pypi-dependencies": pypi}
    return document


def _range(requirement: Requirement) -> str:
    return str(requirement.specifier) or "*"


def _seed(locks: Mapping[str, PlatformLock], wanted: Collection[str]) -> str:
    """A pixi.lock whose versions pixi prefers.

    Its wheels need nothing, and one is a stray, so pixi solves again instead of taking it whole.
    """
    channel, index = sources.default_channel(), sources.default_index()

    def address(package: Package) -> str:
        if isinstance(package, CondaPackage):
            return f"{channel}{package.subdir}/{package.filename}"
        return f"{index}/{package.name}/{package.filename}"

    stray = Wheel("jaxlock-seed", "0", "jaxlock_seed-0-py3-none-any.whl", "0" * 64, 0)
    bare = {}
    for platform in (platform for platform in locks if platform in wanted):
        wheels = (replace(w, requires=()) for w in locks[platform].wheels if not w.is_source)
        bare[platform] = replace(locks[platform], wheels=(*wheels, stray))
    return pixi_lock.dumps({"default": bare}, address, channel, index)


def _applicable(
    requirements: Iterable[str], platform: str, python: str, extras: Collection[str]
) -> list[Requirement]:
    values = platforms.marker_values(platform, python)
    return [
        requirement
        for requirement in map(Requirement, requirements)
        if not requirement.marker
        or any(requirement.marker.evaluate(values | {"extra": extra}) for extra in extras)
    ]


def _closed(lock: PlatformLock, request: Request, platform: str) -> PlatformLock:
    """Keep the wheels that the request leads to, each with the requirements that apply to it.

    pip and uv get the wheels alone, so a need that only a conda package meets is an error,
    unless the request is one that they cannot install anyway.
    """
    python = next(package.version for package in lock.conda if package.name == "python")
    wheels = {wheel.name: wheel for wheel in lock.wheels}
    extras: dict[str, set[str]] = {}
    needs: dict[str, list[Requirement]] = {}
    queue = _applicable(request.pypi, platform, python, {""})
    while queue:
        requirement = queue.pop()
        name, asked = normalise(requirement.name), {"", *requirement.extras}
        if asked <= extras.setdefault(name, set()):
            continue
        if name not in wheels:
            if request.from_conda or name in (normalise(name_in(s)) for s in request.conda):
                continue
            raise JaxlockError(
                f"{name} is needed on {platform}, but a conda package stands in for its wheel",
                f"List {name} among the conda packages if that is what you want.",
            )
        extras[name] |= asked
        needs[name] = _applicable(wheels[name].requires, platform, python, extras[name])
        queue += needs[name]

    def pruned(name: str) -> Wheel:
        specs = {f"{normalise(r.name)}{r.specifier}" for r in needs[name]}
        return replace(wheels[name], requires=tuple(sorted(s for s in specs if name_in(s) != name)))

    return replace(lock, wheels=tuple(map(pruned, sorted(needs))))


def _with_sizes(solution: Solution, addresses: Mapping[str, str], previous: Solution) -> Solution:
    def wheels(of: Solution) -> list[Wheel]:
        return [w for locks in of.values() for lock in locks.values() for w in lock.wheels]

    sizes = {w.sha256: w.size for w in (*wheels(previous), *wheels(solution)) if w.size}
    public = sources.public()
    with contextlib.closing(Client(public.for_wheels)) as client:

        def size(wheel: Wheel) -> tuple[str, int]:
            with refusal.noticed(wheel.filename, public):
                return wheel.sha256, client.size(addresses[wheel.sha256])

        for name, locks in solution.items():
            unknown = {w.sha256: w for w in wheels({name: locks}) if w.sha256 not in sizes}
            with _refusal_of(name):
                sizes |= in_parallel(size, [*unknown.values()])
    return {
        name: {
            platform: replace(
                lock, wheels=tuple(replace(w, size=sizes[w.sha256]) for w in lock.wheels)
            )
            for platform, lock in locks.items()
        }
        for name, locks in solution.items()
    }
