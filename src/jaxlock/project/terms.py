"""What a project asks of the resolver on a line, and the resolver that follows from it."""

import datetime
import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from jaxlock import compatibility
from jaxlock.project import conda as from_conda
from jaxlock.project.wanted import is_lines_own
from jaxlock.record import Dotted, PlatformLock, Record, Wheel, Word, name_in, normalise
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
    own_conda: bool = False
    """Whether NumPy and the rest may move on a line that has them from conda-forge."""


def python_packages(lock: PlatformLock) -> dict[str, str]:
    """The wheels, and those of conda's packages that an import finds."""
    return from_conda.importable(lock.conda) | {wheel.name: wheel.version for wheel in lock.wheels}


def libraries(lock: PlatformLock | None) -> dict[str, str]:
    """Those that a resolver may be told of."""
    found = python_packages(lock) if lock else {}
    return {name: version for name, version in found.items() if name not in from_conda.INSTALLERS}


#: A System works out its table of wheel tags on first use, so equal ones are one object.
_shared_system = functools.cache(System)


def system_of(record: Record, platform: str, python: str) -> System:
    return _shared_system(python, platform, record.request.glibc, record.request.macos)


def resolve(
    terms: Terms,
    base: Record,
    platform: str,
    sources: Sources,
    preferred: Mapping[str, str] | None = None,
    *,
    own_accelerator: bool = False,
    known: Collection[Wheel] = (),
) -> Resolution:
    """The line's target with the project's requirements on top.

    With `own_accelerator`, NVIDIA's wheels may move too, as torch demands. Where the line pins one
    of the `known` wheels, the index is not asked about it.
    """
    lock, request = base.on(platform), base.request
    wheels = {wheel.name: wheel.version for wheel in lock.wheels}
    conda = {name: version for name, version in libraries(lock).items() if name not in wheels}

    def stays(name: str) -> bool:
        if name.startswith("nvidia"):
            return not own_accelerator
        return is_lines_own(name) or not terms.own_libraries

    fixed = {name: version for name, version in wheels.items() if stays(name)}
    fixed |= {n: v for n, v in conda.items() if n == "jaxlib" or not terms.own_conda}
    stack = [r if stays(name_in(r)) else name_in(r) for r in request.pypi]
    table = compatibility.read(terms.line) if terms.own_libraries else None
    spans = table.libraries if table else {}
    # A library that the project does not bound stays within what was measured to work.
    bounded = {normalise(name_in(r)) for r in terms.requirements if set("<=>") & set(r)}
    working = [
        f"{name}>={span.oldest}" + f",<={span.newest}" * bool(span.after)
        for name, span in spans.items()
        if name not in bounded or name in ("numpy", "scipy")
    ]
    # The cuDNN and NCCL of two CUDAs install into the same files.
    majors = {"11", "12", "13"} - {base.target[4:]} if base.target.startswith("cuda") else ()
    clashing = [f"nvidia-{x}-cu{major}<0" for major in sorted(majors) for x in ("cudnn", "nccl")]
    exact = (normalise(name_in(r)) for r in request.pypi if "==" in r)
    addressed = (r for r in (*terms.requirements, *terms.overrides) if "://" in r)
    built = [*request.from_source, *terms.from_source]
    built += (name_in(r) for r in addressed if not re.search(r"\.whl\b", r))
    system = system_of(base, platform, terms.python)
    overridden = {normalise(name_in(r)) for r in terms.overrides}
    given = [w for w in known if fixed.get(w.name) == w.version and w.name not in overridden]
    resolver = Resolver(
        system,
        sources,
        preferred={**wheels, **conda, **(preferred or {})},
        constraints=[*pins(fixed), *working, *clashing, *terms.constraints],
        overrides=terms.overrides,
        excluded=["jaxlib"] if "jaxlib" in conda else [],
        from_source=built,
        cutoff=datetime.date.fromisoformat(terms.cutoff) if terms.cutoff else None,
        undated={*fixed, *conda, *exact, *terms.undated, "pip"},
        interpreter=from_conda.interpreter(base, system, sources) if built else None,
        given=given,
    )
    while True:
        found = resolver.resolve([*stack, *terms.requirements])
        versions = {n: v for n, v in found.versions.items() if conda.get(n) != v}
        moved = {n: v for n, v in versions.items() if n in conda}
        absent = [
            f"{n}!={v}" for n, v in moved.items() if not from_conda.has(n, v, system, sources)
        ]
        if not absent:
            return replace(found, versions=versions, addresses=_as_written(found, terms))
        resolver = replace(resolver, constraints=[*resolver.constraints, *absent])


def _as_written(found: Resolution, terms: Terms) -> dict[str, str]:
    """uv rewrites an address, and with it a variable or a login that the project put there."""
    pinned = r"\S+ @ (git\+\S*@[0-9a-f]{40}\S*|http\S+)"
    own = {name_in(r): x[1] for r in terms.requirements if (x := re.match(pinned, r))}
    return {name: own.get(name, address) for name, address in found.addresses.items()}
