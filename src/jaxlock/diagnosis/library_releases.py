"""Which releases of an indexed library get on with a JAX, by their source and their metadata."""

import re
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from jaxlock import api, measured
from jaxlock._util.versions import allows
from jaxlock.api import Index, release_sets
from jaxlock.catalog import Catalog
from jaxlock.libraries import IN_LINES, INDEXED, NUMERICAL

#: A longer list of libraries that may have made a use points to none of them.
_MOST_SUSPECTS = 2


class Move(NamedTuple):
    sentence: str
    requirement: str | None = None


def index_of(package: str | None) -> Index | None:
    """Return a library's index, if it was read from the source and so has uses and demands."""
    return api.load(package) if package and package in INDEXED.keys() - NUMERICAL else None


def release_at(index: Index, version: str | None) -> int:
    """Return the release of this version or, in an index of series, the one that it belongs to."""
    return release_sets.newest(index.up_to(version)) if version else 0


def accepting(index: Index, package: str, version: str | None) -> int:
    """Return the releases, less yanked ones, whose metadata allows this version of a package."""
    return index.where(
        lambda x: not x.yanked and (not version or allows(x.requires.get(package, ""), version))
    )


def works_with(index: Index, release: int, jax: str) -> bool:
    """Whether a release allows this JAX, and uses no name that it lacks."""
    allowed = allows(index.among(release)[0].requires.get("jax", ""), jax)
    return allowed and not any(lacking(index, release, jax))


def lacking(index: Index, release: int, jax: str) -> Iterator[str]:
    """Yield the names that a release uses with no guard, and that this JAX does not have."""
    of_jax = api.load()
    used = (x for x, where in index.facts("uses").items() if where & release and "(" not in x)
    return (name for name in used if of_jax.name(name).lacks & of_jax.bit(jax))


def using(index: Index, symbol: str) -> int:
    """Return the releases whose source uses a name or a keyword of JAX with no guard."""
    # Libraries reach jaxlib's names through many aliases.
    start = r".*\." + re.escape(symbol.rpartition(".")[2]) if symbol[:7] == "jaxlib." else None
    wanted, releases = re.compile((start or re.escape(symbol)) + r"($|[.(])"), 0
    for name, where in index.facts("uses").items():
        releases |= where if wanted.match(name) else 0
    return releases


def avoiding(
    package: str, symbol: str, removed: bool, jax: str | None, stated: Mapping[str, str]
) -> Move | None:
    """Return the release that does without a symbol which JAX has `removed`, or lacks as yet."""
    index = index_of(package)
    if not index or not (uses := using(index, symbol)):
        return None
    runs, installed = release_sets.runs(uses), release_at(index, stated.get(package))
    run = runs[-1] if removed else next((x for x in runs if x & installed), runs[-1])
    beyond = release_sets.newer_than if removed else release_sets.older_than
    free = release_sets.without(beyond(accepting(index, "jax", None), run), uses)
    if not free:
        return None
    nearest = index.first_version if removed else index.last_version
    edge = nearest(free)
    sentence = (
        f"Or upgrade {package}: {edge} and newer do not use it."
        if removed
        else f"Or downgrade {package} and leave JAX alone: {edge} is the last that does not use it."
    )
    tested = jax and measured.best(package, jax)
    if tested and index.bit(tested) & free:
        # A guest's sentence comes from `measured_guests`.
        if package in IN_LINES and not Catalog().defects(jax or "", "cpu"):
            sentence += f" {package} {tested} passed the smoke tests on jax {jax}."
        return Move(sentence, f"{package}=={tested}")
    if removed and not jax:
        return Move(sentence, f"{package}>={edge}")
    held = jax or _half_a_year_before(symbol)
    fitting = free & accepting(index, "jax", held)
    # The source shows which of them would only fail on the next name.
    ordered = index.among(fitting)[:: 1 if removed else -1]
    sound = (x for x in ordered if held and not any(lacking(index, index.bit(x.version), held)))
    if not (release := next(sound, next(iter(ordered), None))):
        return Move(f"{sentence} But none of them accepts jax {held}.")
    if release.version != edge:
        bound = index.among(index.bit(edge))[0].requires.get("jax", "")
        why = (
            "uses other names that" if allows(bound, held or "") else f"requires jax{bound}, which"
        )
        yours = f"jax {jax}" if jax else "your JAX"
        unmet = f"{yours} {'does' if jax else 'may'} not {'have' if why[0] == 'u' else 'meet'}"
        sentence += f" But it {why} {unmet}. {release.version} suits jax {held}."
    return Move(sentence, f"{package}=={release.version}")


def _half_a_year_before(symbol: str) -> str | None:
    """Return a JAX that a user may well have, who lacks a name and does not give their release."""
    index = api.load()
    if not (having := index.among(index.name(symbol.partition("(")[0]).has)) or "(" in symbol:
        return None
    day = str(date.fromisoformat(having[0].date) - timedelta(days=183))
    return next((x.version for x in index.releases if x.date >= day), None)


def known_users(symbol: str, removed: bool, stated: Mapping[str, str]) -> str | None:
    """Return a sentence on the libraries that may have made a use, for an error with no frames."""
    moves = []
    for package in [x for x in INDEXED if x in stated] or IN_LINES:
        if not (index := index_of(package)) or not (uses := using(index, symbol)):
            continue
        if package in stated and not uses & release_at(index, stated[package]):
            continue
        if removed and (later := release_sets.newer_than(index.every, uses)):
            moves.append(f"upgrade {package} to {index.first_version(later)}")
        elif not removed and (earlier := release_sets.older_than(index.every, uses)):
            moves.append(f"downgrade {package} to {index.last_version(earlier)}")
    if len(moves) > _MOST_SUSPECTS:
        return (
            f"If the use is in a library, the whole traceback names it: {moves[0].split()[0]} that."
        )
    return f"If the use is in a library: {', or '.join(moves)}." if moves else None
