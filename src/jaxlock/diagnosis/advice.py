"""Which releases have a symbol, and the ways out for code that uses it where it is not."""

import functools
import re
from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from jaxlock import api, measured
from jaxlock._util.versions import series_of
from jaxlock.api import Index, Release, Symbol, release_sets
from jaxlock.catalog import Catalog, is_release
from jaxlock.diagnosis import library_releases
from jaxlock.diagnosis.finding import Finding, Kind
from jaxlock.faults import preference

_FIRST_PLUGIN = Version("0.4.22")


@functools.cache
def lines() -> list[str]:
    """Return the names of the lines, newest first."""
    return Catalog().lines()


def is_cpu_only(line: str) -> bool:
    return Catalog().targets(line) == ["cpu"]


def line_near(version: str) -> str | None:
    """Return the first line at or after a release, since each line ends a series of releases."""
    return Catalog().line_after(version) or next(iter(lines()), None)


def is_published(requirement: str) -> bool:
    """Whether the index can have what a pin names. A user's own build or a deleted one fails."""
    name, _, version = requirement.partition("==")
    if re.search(r"\+|dev", version):
        return False
    of_jax = re.fullmatch(r"jax(\[.*\]|lib|-cuda(\d+)-(?:plugin|pjrt))?", name)
    if not of_jax or not version:
        return True
    index = api.load()
    if is_release(version) and Version(version) > Version(index.releases[-1].version):
        return True
    if of_jax[1] is None:
        return bool(index.bit(version))
    if of_jax[1][0] == "[":
        release = index.release(version)
        return bool(release and release.wheel_pythons)
    having = (x for x in index.releases if x.wheel_pythons and x.beside["jaxlib"] == version)
    cudnn = f"nvidia-cudnn-cu{of_jax[2]}"
    return any(not of_jax[2] or cudnn in x.requires for x in having) and (
        not of_jax[2] or Version(version) >= _FIRST_PLUGIN
    )


def suits_python(index: Index, python: str) -> int:
    """Return the releases that can run on this minor version of Python."""
    minor = Version(python).minor

    def suits(release: Release) -> bool:
        existed = minor < 9 or release.date >= f"{2011 + minor}-07"  # 3.N came out late in 2011 + N
        return existed and series_of(release.requires.get("python", "")) <= (3, minor)

    return index.where(suits)


def nearest_line(index: Index, releases: int, from_above: bool = True) -> str | None:
    """Return the newest line among these releases or, if not `from_above`, the oldest.

    An older line that avoids an uncured fault is preferred. A newer one is not, since it may have
    removed a name that the user's code needs.
    """
    if not (inside := [line for line in lines() if index.bit(line) & releases]):
        return None
    return preference.sounder_first(inside, Catalog())[0] if from_above else inside[-1]


def in_words(ends: tuple[str | None, str | None], name: str = "jax") -> str:
    first, last = ends
    if first and last:
        return f"{name} {first}" if first == last else f"{name} {first} to {last}"
    if first or last:
        return f"{name} {first} and later" if first else f"{name} up to {last}"
    return f"every {name} that was indexed"


def releases_for(finding: Finding) -> int:
    """Return the releases of JAX in a finding's range."""
    index, (first, last) = api.load(), finding.jax
    releases = index.up_to(last) if last else index.every
    if oldest := index.bit(first or ""):
        return release_sets.without(releases, release_sets.older_than(releases, oldest))
    return releases


def skew(
    symbol: Symbol,
    failing: int,
    package: str | None,
    opening: str,
    stretch: int = 0,
    *,
    verb: str = "has",
    situation: str = "",
    stated: Mapping[str, str] | None = None,
) -> Finding:
    """Return the finding for a use of a symbol that the user's JAX, one of `failing`, lacks.

    `opening` says who did what, and `stretch` is the run of releases to recommend. `verb` says what
    a line does with the symbol. `situation` replaces the sentence about the user's JAX, and
    `stated` has the versions that the user gave.
    """
    index = api.load()
    stretch = stretch or release_sets.nearest_run(index.stretches(symbol), failing)
    ends, newer = index.ends(stretch, symbol.lacks), release_sets.ends_later(failing, stretch)
    kind: Kind = "library_too_new"
    if newer:
        kind = "changed_signature" if symbol.name.endswith(")") else "removed_api"
    jax = index.first_version(failing) if release_sets.is_single(failing) else None
    may_be_older = installable(index, release_sets.older_than(failing, stretch))
    situation = situation or verdict("JAX", newer, jax, ends[0] if may_be_older else None)
    message = f"{opening}, which works in {in_words(ends)}. {situation}"
    others = [run for run in index.stretches(symbol) if run != stretch]
    # Where a name went and came back, both the stretch before and the one after are ways out.
    around = [x for x in others if x < stretch][-1:] + [x for x in others if x > stretch][-1:]
    if around:
        also = " and in ".join(in_words(index.ends(run, symbol.lacks)) for run in around)
        message += f" It also works in {also}."
    line = nearest_line(index, stretch, newer)
    use = ""
    if newer and ends[1]:
        after = index.first_version(release_sets.following(stretch))
        use = f"Downgrade to an older JAX, jax<{after}. "
    elif not newer and ends[0]:
        use = f"Upgrade to a newer JAX, jax>={ends[0]}. "
    found = Finding("error", kind, message, package, symbol.name, ends).on_line(line)
    offers = [use + (f"Line {line} {verb} it." if line else f"No line {verb} it.")]
    for other in filter(None, (nearest_line(index, run, run < stretch) for run in around)):
        offers.append(f"So does line {other}." if line else f"But line {other} does.")
    found = found.with_ways(*offers, topic="line")
    if package and package not in ("jax", "jaxlib"):
        if move := library_releases.avoiding(package, symbol.name, newer, jax, stated or {}):
            found = replace(found, library_fix=move.requirement).with_ways(move.sentence)
        if tested := _tested_releases(index, symbol, failing, package, newer):
            found = found.with_ways(tested)
        elif not move:
            found = found.with_ways(another_release(package, newer), topic="untested_release")
    return found.with_ways(_edit(index, symbol, stretch) if newer else None, topic="edit")


def another_release(package: str, newer: bool) -> str:
    """Return the advice to try another release of a package, where none is known to help."""
    if newer:
        return f"Or upgrade {package}, if a newer release of it no longer uses this name."
    return f"Or downgrade {package}, if an older release of it does not use this name."


def verdict(name: str, is_too_new: bool, version: str | None, first: str | None) -> str:
    """Return the sentence that calls the user's release of a package too new or too old.

    `first` is the release that added the name, if the user's may be from before it.
    """
    sentence = f"{name} is too {'new' if is_too_new else 'old'} for it"
    if version:
        return f"This {sentence}: this is {name.lower()} {version}."
    if is_too_new and first:
        return f"This {sentence}, unless yours is from before {first}."
    return f"This {sentence}."


def installable(index: Index, releases: int) -> bool:
    """Whether pip can still find a jaxlib for any of them."""
    return any(each.wheel_pythons for each in index.among(releases))


def _edit(index: Index, symbol: Symbol, stretch: int) -> str | None:
    """Return what `migrate` would do, JAX's own replacement, or what the newest release has."""
    from jaxlock.rewrite import rules

    how = rules.advice(symbol.name)
    if how and (not symbol.replacement or symbol.replacement in how):
        return f"Edit the code. {how}"
    if symbol.replacement:
        since = index.span(index.name(symbol.replacement))[0]
        recent = release_sets.newer_than(index.bit(since or ""), release_sets.oldest(stretch))
        when = f" (from jax {since})" if recent else ""
        named = f"JAX names {symbol.replacement} as its replacement{when}."
        return f"Edit the code. {how} {named}" if how else f"Edit the code: {named}"
    if inner := next((x for x in rules.BY_SYMBOL if x.startswith(f"{symbol.name}.")), None):
        return f"Edit the code. Where it uses {inner}: {rules.advice(inner)}"
    if symbol.name.endswith(")") and symbol.parent:
        now = next((each for each, where in symbol.parent.signatures if where & index.newest), None)
        return f"Edit the call: it is now {symbol.parent.name}({now})." if now else None
    last = symbol.name.rpartition(".")[2]
    if symbol.name.startswith("jax.Array.") and index.name(f"jax.numpy.{last}").has & index.newest:
        return f"Edit the code: call the function jnp.{last} on the array."
    modules = (x for x in index.sections() if x.startswith(("jax.extend", "jax.example")))
    for moved in (index.name(f"{module}.{last}") for module in modules):
        if release_sets.without(moved.has, moved.warns) & index.newest:
            return f"Edit the code: the newest JAX has {moved.name}."
    return None


def _tested_releases(index: Index, symbol: Symbol, failing: int, package: str, newer: bool) -> str:
    """Return what the compatibility table shows of this library, on a line without the symbol."""
    side = release_sets.newer_than if newer else release_sets.older_than
    # What was measured on a JAX that the user cannot have would only confuse.
    among = failing if release_sets.is_single(failing) else side(failing, symbol.has)
    line = nearest_line(index, among, from_above=not newer)
    results = measured.locked(package, line or "")
    if results and results.failed_on(symbol.name):
        tested = " and ".join(map(str, dict.fromkeys([results.oldest, results.newest])))
        outcome = f"{tested} passed our tests, and other releases failed on this name"
        return f"Or, if your JAX is {line}, change {package}: {outcome}."
    return ""
