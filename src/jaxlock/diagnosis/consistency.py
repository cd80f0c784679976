"""Checks a fix against the known requirements of the releases that it brings or leaves."""

import re
from collections.abc import Iterator, Mapping, Sequence

from jaxlock import api
from jaxlock._util.versions import allows, release_of
from jaxlock.libraries import INDEXED, NUMERICAL
from jaxlock.record import name_in

_WITH_REQUIREMENTS = {"jax", *INDEXED} - NUMERICAL.keys()


def conflict(requirements: Sequence[str], versions: Mapping[str, str]) -> str | None:
    """Return a clause on why these cannot be installed beside the other versions."""
    wanted = {name_in(x): re.sub(r"^[\w.-]+(\[.*\])?", "", x) for x in requirements}
    staying = {name: f"=={version}" for name, version in versions.items() if name not in wanted}
    after = staying | wanted
    for name, bound in after.items():
        is_indexed_pin = name in _WITH_REQUIREMENTS and bound.startswith("==")
        release = api.load(name).release(bound[2:]) if is_indexed_pin else None
        for other, needed in release.requires.items() if release else ():
            # An installer moves a dependency if it must, but that is no fix if it is JAX or Python.
            matters = other in wanted or (
                name in wanted and other in ("jax", "python") and name != "jax"
            )
            if matters and other in after and not _overlap(needed, after[other]):
                return f"{name} {bound[2:]} requires {other}{needed}"
    return None


def _overlap(one: str, other: str) -> bool:
    return any(allows(one, x) and allows(other, x) for x in _near_the_bounds(f"{one},{other}"))


def _near_the_bounds(specifier: str) -> Iterator[str]:
    """Yield each version that is named and one just above it. Any range has one of these, or 0."""
    yield "0"
    for version in map(release_of, specifier.split(",")):
        yield from (str(version), f"{version}.0.0.1")
