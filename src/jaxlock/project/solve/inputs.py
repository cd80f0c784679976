"""Combines a line and a project's terms into the resolver's inputs, and resolves them."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from jaxlock import measured
from jaxlock.candidates.package_index import PackageIndex
from jaxlock.libraries import NUMERICAL
from jaxlock.project.solve import conda, from_cache, line_packages
from jaxlock.project.store.state import Terms
from jaxlock.record import INSTALLERS, PlatformLock, Record, Wheel, name_in, normalise
from jaxlock.registry.releases import System
from jaxlock.requirement import is_lines_own, parse
from jaxlock.resolve.resolver import Resolution, Resolver, pins


def libraries(lock: PlatformLock | None) -> dict[str, str]:
    """Return the versions of a lock's Python packages, apart from pip and the build tools."""
    packages = lock.python_packages if lock else {}
    return {name: version for name, version in packages.items() if name not in INSTALLERS}


def resolve(
    terms: Terms,
    base: Record,
    platform: str,
    index: PackageIndex,
    preferred: Mapping[str, str] | None = None,
    *,
    own_accelerator: bool = False,
    known: Collection[Wheel] = (),
) -> Resolution:
    """Resolve the line's JAX for a target with the project's requirements, at the line's versions.

    With `own_accelerator`, NVIDIA's wheels may move too, as torch demands. Where the line pins one
    of the `known` wheels, the index is not asked about it.
    """
    lock, request, sources = base.on(platform), base.request, index.sources
    wheels = lock.wheel_versions
    from_conda = {name: version for name, version in libraries(lock).items() if name not in wheels}

    def stays(name: str) -> bool:
        if name.startswith("nvidia"):
            return not own_accelerator
        return is_lines_own(name) or not terms.own_libraries

    fixed = {name: version for name, version in wheels.items() if stays(name)}
    fixed |= {n: v for n, v in from_conda.items() if n == "jaxlib" or not terms.own_conda}
    needed = request.pypi if terms.whole_line else line_packages.for_jax(request.pypi)
    stack = [r if stays(name_in(r)) else name_in(r) for r in needed]
    stack += [] if "jax" in map(name_in, stack) else ["jax"]
    exact = (normalise(name_in(r)) for r in request.pypi if "==" in r)
    at_urls = (r for r in (*terms.requirements, *terms.overrides) if "://" in r)
    built = [*request.from_source, *terms.from_source]
    built += (name_in(r) for r in at_urls if not re.search(r"\.whl\b", r))
    system = System.oldest(base, platform, terms.python)
    overridden = {normalise(name_in(r)) for r in terms.overrides}
    given = (w for w in known if fixed.get(w.name) == w.version and w.name not in overridden)
    resolver = Resolver(
        system,
        sources,
        preferred={**wheels, **from_conda, **(preferred or {})},
        constraints=[*pins(fixed), *_measured(terms), *_other_cudas(base), *terms.constraints],
        overrides=terms.overrides,
        excluded=["jaxlib"] if "jaxlib" in from_conda else [],
        from_source=built,
        cutoff=terms.cutoff_day,
        undated={*fixed, *from_conda, *exact, *terms.undated, "pip"},
        interpreter=conda.interpreter(base, system, sources) if built else None,
        given=[*given, *_as_patched(terms)],
        index=index,
    )
    as_line = {n: v for n, v in (wheels | from_conda).items() if resolver.preferred[n] == v} | fixed
    while True:
        asked = [*stack, *terms.requirements]
        resolution = from_cache.resolve(resolver, asked, as_line, index) or resolver.resolve(asked)
        versions = {n: v for n, v in resolution.versions.items() if from_conda.get(n) != v}
        moved = {n: v for n, v in versions.items() if n in from_conda}
        absent = [f"{n}!={v}" for n, v in moved.items() if not conda.has(n, v, system, sources)]
        if not absent:
            return replace(resolution, versions=versions, addresses=_as_written(resolution, terms))
        resolver = replace(resolver, constraints=[*resolver.constraints, *absent])


def _as_patched(terms: Terms) -> Iterator[Wheel]:
    """Yield each release whose metadata is patched, unless the terms ask for another release."""
    for each in terms.patched:
        every = (*terms.requirements, *terms.constraints, *terms.overrides)
        own = (parse(text, "") for text in every if normalise(name_in(text)) == each.name)
        if all(x.allows(each.version) and not x.address for x in own):
            yield Wheel(each.name, each.version, "", "", 0, requires=each.requires)


def _measured(terms: Terms) -> list[str]:
    """Return constraints that keep each library the project does not bound to what works."""
    locked = measured.locked_on(terms.line) if terms.own_libraries else {}
    bounded = {normalise(name_in(r)) for r in terms.requirements if set("<=>") & set(r)}
    return [
        f"{name}>={x.oldest}" if name in bounded and x.ends_in_a_corner else f"{name}{x.bounds}"
        for name, x in locked.items()
        if name not in bounded or name in NUMERICAL
    ]


def _other_cudas(base: Record) -> list[str]:
    """Return constraints against another CUDA's cuDNN and NCCL, which install the same files."""
    majors = {"11", "12", "13"} - {base.target[4:]} if base.target.startswith("cuda") else ()
    return [f"nvidia-{x}-cu{major}<0" for major in sorted(majors) for x in ("cudnn", "nccl")]


def _as_written(resolution: Resolution, terms: Terms) -> dict[str, str]:
    """Return the URLs as the project has them: uv expands a variable and drops a login."""
    pinned = r"\S+ @ (git\+\S*@[0-9a-f]{40}\S*|http\S+)"
    own = {name_in(r): x[1] for r in terms.requirements if (x := re.match(pinned, r))}
    return {name: own.get(name, url) for name, url in resolution.addresses.items()}
