"""What a project asks of the resolver on a line, and the resolver that follows from it."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, replace

from jaxlock import compatibility
from jaxlock.project.wanted import is_lines_own
from jaxlock.record import Dotted, PlatformLock, Record, Word, name_in, normalise
from jaxlock.registry.releases import System
from jaxlock.registry.sources import Sources
from jaxlock.resolver import Resolution, Resolver, pins


@dataclass(frozen=True)
class Terms:
    line: Word
    python: Dotted
    cutoff: str | None = None
    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    from_source: tuple[Word, ...] = ()
    undated: tuple[Word, ...] = ()
    """The packages that may be later than the cutoff."""
    own_libraries: bool = False
    """Whether the line's libraries may move. JAX itself never does."""


def python_packages(lock: PlatformLock) -> dict[str, str]:
    """The wheels, and those of conda's packages that an import finds."""
    conda = (p for p in lock.conda if "python" in map(name_in, p.depends))
    return PlatformLock(tuple(conda), lock.wheels).versions


def system_of(record: Record, platform: str, python: str) -> System:
    return System(python, platform, record.request.glibc, record.request.macos)


def resolve(
    terms: Terms,
    base: Record,
    platform: str,
    sources: Sources,
    preferred: Mapping[str, str] | None = None,
    *,
    own_accelerator: bool = False,
) -> Resolution:
    """The line's target with the project's requirements on top.

    With `own_accelerator`, NVIDIA's wheels may move too, as torch demands.
    """
    lock, request = base.on(platform), base.request
    wheels = {wheel.name: wheel.version for wheel in lock.wheels}
    conda = {n: v for n, v in python_packages(lock).items() if n not in wheels}
    # conda's installer tools follow the project, and not the other way round.
    conda = {n: v for n, v in conda.items() if n not in ("pip", "setuptools", "wheel")}

    def stays(name: str) -> bool:
        if name.startswith("nvidia"):
            return not own_accelerator
        return is_lines_own(name) or not terms.own_libraries

    fixed = {name: version for name, version in wheels.items() if stays(name)} | conda
    stack = [r if stays(name_in(r)) else name_in(r) for r in request.pypi]
    table = compatibility.read(terms.line)
    spans = table.libraries if table and terms.own_libraries else {}
    # A library that the project does not bound stays within what was measured to work.
    bounded = {normalise(name_in(r)) for r in terms.requirements if set("<=>") & set(r)}
    working = [
        f"{name}>={span.oldest}" + f",<={span.newest}" * bool(span.after)
        for name, span in spans.items()
        if name not in bounded or name in ("numpy", "scipy")
    ]
    exact = (normalise(name_in(r)) for r in request.pypi if "==" in r)
    resolver = Resolver(
        system_of(base, platform, terms.python),
        sources,
        preferred={**wheels, **(preferred or {})},
        constraints=[*pins(fixed), *working, *terms.constraints],
        overrides=terms.overrides,
        excluded=["jaxlib"] if "jaxlib" in conda else [],
        from_source=[*request.from_source, *terms.from_source],
        cutoff=datetime.date.fromisoformat(terms.cutoff) if terms.cutoff else None,
        undated={*fixed, *exact, *terms.undated, "pip"},
    )
    found = resolver.resolve([*stack, *terms.requirements])
    return replace(found, versions={n: v for n, v in found.versions.items() if n not in conda})
