"""From a project's versions to its exact files, on each target and platform of its line."""

import asyncio
import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace

from jaxlock.errors import JaxlockError
from jaxlock.project import terms as project_terms
from jaxlock.project.library import Registry
from jaxlock.project.terms import Terms
from jaxlock.record import CondaPackage, PlatformLock, Record, Wheel, beside_pip, numbers
from jaxlock.registry import releases
from jaxlock.registry.fetch import in_parallel
from jaxlock.resolver import Conflict, Resolution, pins

#: Later releases have no pkg_resources, which code of earlier years imports.
_LAST_OLD_SETUPTOOLS = 80


def on_platform(
    terms: Terms, base: Record, platform: str, found: Resolution, registry: Registry
) -> PlatformLock:
    lock, system = base.on(platform), project_terms.system_of(base, platform, terms.python)
    same_python = terms.python == base.request.python
    own = {(wheel.name, wheel.version): wheel for wheel in lock.wheels if same_python}

    def file(name: str) -> Wheel:
        version = found.versions[name]
        if (name, version) in own:
            return own[name, version]
        release = registry.every(name)[version]
        if not (link := release.wheel_for(system) or release.source):
            raise Conflict(f"{name} {version} has no wheel for {platform}")
        wheel = releases.locked(name, version, link, registry.sources)
        return replace(wheel, requires=tuple(found.needs.get(name, ())))

    conda, specs = lock.conda, [f"python {terms.python}.*", "pip", *beside_pip(terms.python)]
    have, needed = lock.versions.get("setuptools"), found.versions.get("setuptools")
    too_new = have and needed and numbers(needed)[0] <= _LAST_OLD_SETUPTOOLS < numbers(have)[0]
    if too_new:
        specs.append(f"setuptools <{_LAST_OLD_SETUPTOOLS + 1}")
        specs += (
            f"{p.name} =={p.version}" for p in conda if p.name in ("jaxlib", "numpy", "scipy")
        )
    if not same_python or too_new:
        conda = _conda(tuple(specs), system, registry.sources.channel_address())
    supplied = {package.name for package in conda}
    names = sorted(found.versions.keys() - (supplied & {"pip", "setuptools", "wheel"}))
    return PlatformLock(conda, tuple(in_parallel(file, names)))


def record(terms: Terms, base: Record, locks: Mapping[str, PlatformLock]) -> Record:
    built = {wheel.name for lock in locks.values() for wheel in lock.wheels if wheel.is_source}
    request = replace(
        base.request,
        python=terms.python,
        pypi=(*base.request.pypi, *(r for r in terms.requirements if "://" not in r)),
        cutoff=terms.cutoff,
        from_source=tuple(sorted(built)),
    )
    return replace(base, request=request, platforms=dict(locks))


def everywhere(
    terms: Terms,
    bases: Iterable[Record],
    settled: Mapping[str, str],
    registry: Registry,
    previous: Mapping[str, Record],
) -> tuple[dict[str, Record], list[str]]:
    """The records that can have the settled versions, and a note on each that cannot."""
    same = replace(terms, constraints=(*terms.constraints, *pins(_portable(settled))))
    notes: list[str] = []

    def lock(job: tuple[Record, str]) -> PlatformLock | str:
        base, platform = job
        old = previous.get(base.target)
        before = old.platforms[platform].versions if old and platform in old.platforms else {}
        for own in (False, True) if base.target.startswith("cuda") else (False,):
            try:
                found = project_terms.resolve(
                    same,
                    base,
                    platform,
                    registry.sources,
                    {**before, **settled},
                    own_accelerator=own,
                )
                return on_platform(terms, base, platform, found, registry)
            except Conflict as conflict:
                problem = str(conflict).partition(", we can conclude")[0][:200]
        return problem

    jobs = [(base, platform) for base in bases for platform in base.platforms]
    found: dict[str, dict[str, PlatformLock]] = {}
    for (base, platform), outcome in zip(jobs, in_parallel(lock, jobs), strict=True):
        if isinstance(outcome, str):
            notes.append(f"No lock for {base.target} on {platform}: {outcome.rstrip('.')}.")
        elif platform in found.get("cpu", {}) or base.target == "cpu":
            found.setdefault(base.target, {})[platform] = outcome
    by_target = {base.target: base for base, _ in jobs}
    return {t: record(terms, by_target[t], locks) for t, locks in found.items()}, notes


def moved(before: Mapping[str, Record], after: Mapping[str, Record]) -> dict[str, list[str]]:
    """By target, the wheels that both have at different versions."""
    found: dict[str, list[str]] = {}
    for target in before.keys() & after.keys():
        locks = (
            (x, after[target].platforms.get(p, x)) for p, x in before[target].platforms.items()
        )
        changes = {
            f"{wheel.name} {new.versions[wheel.name]}"
            for old, new in locks
            for wheel in old.wheels
            if new.versions.get(wheel.name, wheel.version) != wheel.version
        }
        found |= {target: sorted(changes)} if changes else {}
    return dict(sorted(found.items()))


def _portable(versions: Mapping[str, str]) -> dict[str, str]:
    """torch's NVIDIA wheels follow torch, and on a CUDA target they must suit JAX too."""
    return {name: version for name, version in versions.items() if not name.startswith("nvidia")}


@functools.cache
def _conda(
    specs: tuple[str, ...], system: releases.System, channel: str
) -> tuple[CondaPackage, ...]:
    import rattler
    import rattler.exceptions

    kernel = system.platform.partition("-")[0]
    floors = {
        "linux": {"__unix": "0", "__linux": "4.18", "__glibc": system.glibc or "2.28"},
        "osx": {"__unix": "0", "__osx": system.macos or "13.0"},
        "win": {"__win": "10"},
    }[kernel]
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in floors.items()
    ]
    where = [rattler.Subdir(name) for name in (system.platform, "noarch")]
    try:
        found = asyncio.run(
            rattler.solve([channel], specs, platforms=where, virtual_packages=virtual)
        )
    except rattler.exceptions.SolverError:
        raise Conflict(f"conda-forge has no {specs[0]} for {system.platform}") from None
    except rattler.exceptions.GatewayError as error:
        raise JaxlockError(f"cannot read the channel: {error}", "Check --channel.") from None
    return tuple(
        CondaPackage(
            p.name.normalized,
            str(p.version),
            str(p.build),
            p.build_number,
            p.subdir,
            p.file_name,
            (p.sha256 or b"").hex(),
            (p.md5 or b"").hex(),
            p.size or 0,
            tuple(p.depends),
            p.python_site_packages_path,
            p.license,
        )
        for p in sorted(found, key=lambda p: p.name.normalized)
    )
