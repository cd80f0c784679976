"""Which library an error is about, and the ways out where its release lacks what the code uses."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api, measured
from jaxlock.api import Index, release_sets
from jaxlock.diagnosis import advice, library_releases
from jaxlock.diagnosis.explain.event import Event, owner, whose
from jaxlock.diagnosis.finding import Finding, Kind
from jaxlock.diagnosis.fix import REPAIR, use_line
from jaxlock.libraries import INDEXED, NUMERICAL, Library
from jaxlock.rewrite import rules

LIBRARIES = {x.module: x for x in INDEXED.values() if x.package not in NUMERICAL}
#: The names by which code usually imports them.
_CUSTOMARY = {"nn": "flax", "nnx": "flax", "linen": "flax", "hk": "haiku", "ocp": "orbax"}
_CUSTOMARY |= {"eqx": "equinox"}
UNNAMED = "The error names no library, so this may be a plain mistake. If it is skew"


def explain_use(
    event: Event, library: Library, symbol: str, has: int, around: int, does: str = ""
) -> Finding:
    """Return the finding for a symbol. The releases `has` have it, and `around` its module."""
    package, index = library.package, api.load(library.package)
    lacking = release_sets.without(index.every, has)
    stated = library_releases.release_at(index, event.stated.get(package))
    on_this_python = library_releases.accepting(index, "python", event.python)
    failing = stated & lacking or lacking & around & on_this_python or lacking & around or lacking
    runs = release_sets.runs(has)
    run = release_sets.nearest_run(runs, failing)
    is_removed = release_sets.ends_later(failing, run)
    frame, user = event.caller, owner(event.caller)
    if user == package:  # it only passed the call on
        outside = (x for x in reversed(event.frames) if x.package != package and not x.in_jax)
        frame = next(outside, None)
        user = owner(frame)
    spans = [advice.in_words(index.ends(each, lacking), package) for each in (run, *runs)]
    message = f"{whose(frame)} {does or f'uses {symbol}'}, which works in {spans[0]}."
    if stated & has:
        named = f"{package} {event.stated[package]}"
        message += f" The text names {named}, so Python may be importing another copy."
    else:
        version = event.stated[package] if stated else None
        first = index.first_version(run) if release_sets.older_than(failing, run) else None
        message += f" {advice.verdict(package, is_removed, version, first)}"
    if others := [each for each in spans[1:] if each != spans[0]]:
        message += f" It also works in {others[-1]}."
    kind: Kind = "library_too_new"
    if library.only or not index.facts("uses"):
        kind = "third_party_skew"  # it is not built on JAX
    elif is_removed:
        kind = "changed_signature" if symbol.endswith(")") else "removed_api"
    finding = Finding("warning" if stated & has else "error", kind, message, user, symbol)
    if package == "ml-dtypes" and not is_removed:
        way = "An older TensorFlow holds ml_dtypes back, so upgrade that too."
        finding = finding.with_ways(way)
    elif package == "ml-dtypes" and not user:
        finding = finding.with_ways("If the failing code is JAX's own, upgrade jax and jaxlib.")
    finding = (_removed if is_removed else _not_yet)(finding, event, library, run)
    return replace(finding, package=user or package) if library.only else finding


def _removed(finding: Finding, event: Event, library: Library, run: int) -> Finding:
    package, index, user = library.package, api.load(library.package), finding.package
    gone, last = index.first_version(release_sets.following(run)), release_sets.newest(run)
    cap = package + "<" + re.sub(r"(\.0)+$", "", gone)
    jax = event.stated.get("jax", advice.lines()[0])
    line = _line_with(package, index, run, newest=True)
    finding = finding.with_ways(f"{package} {gone} removed it. Downgrade to {cap}.")
    if not line or library_releases.works_with(index, last, jax):
        finding = finding.fixed_by(cap)
    else:
        both = f"That release needs an older JAX. Line {line} has both."
        finding = finding.on_line(line).with_ways(both, topic="line")
    finding = finding.with_ways(user and advice.another_release(user, newer=True))
    if how := rules.advice(finding.symbol or ""):
        finding = finding.with_ways(f"Edit the code. {how}", topic="edit")
    elif moved := _elsewhere(index, finding.symbol or ""):
        edit = f"Edit the code: the newest {package} has {moved}."
        finding = finding.with_ways(edit, topic="edit")
    if package in event.stated or run & release_sets.oldest(index.every):
        return finding
    first = index.first_version(run)
    return finding.with_ways(f"If yours is older than {first}, upgrade {package} to that instead.")


def _not_yet(finding: Finding, event: Event, library: Library, run: int) -> Finding:
    package, index, user = library.package, api.load(library.package), finding.package
    first, jax = index.first_version(run), event.stated.get("jax")
    needs = index.among(run)[0].requires
    floors = " and ".join(f"{x}{needs[x]}" for x in ("jax", "python") if x in needs)
    ways = [
        f"Upgrade {package} to {first} or newer." + (f" That needs {floors}." if floors else "")
    ]
    ways += [f"Or downgrade {user} to a release that is as old as your {package}."] if user else []
    line, requirement = _line_with(package, index, run, newest=False), f"{package}>={first}"
    finding = finding.with_ways(*ways).with_ways(line and f"Line {line} has it.", topic="line")
    finding = replace(finding, line=line, remedy=use_line(line) or REPAIR)
    if jax and not library_releases.accepting(index, "jax", jax) & run:
        return finding  # no release that has it runs on this JAX
    if not line:
        return finding.fixed_by(requirement)
    tested = jax and measured.best(package, jax)
    is_tested = tested and index.bit(tested) & run
    return replace(finding, library_fix=f"{package}=={tested}" if is_tested else requirement)


def _line_with(package: str, index: Index, releases: int, newest: bool) -> str | None:
    for line in advice.lines() if newest else reversed(advice.lines()):
        results = measured.locked(package, line)
        if results and index.bit(results.best or "") & releases:
            return line
    return None


def _elsewhere(index: Index, symbol: str) -> str | None:
    """Return the shortest other path by which the newest release offers the same name."""
    name = symbol.rpartition(".")[2]
    modules = (x for x in index.sections() if " " not in x and index.mentions(x, name))
    offered = (f"{x}.{name}" for x in modules if index.name(f"{x}.{name}").has & index.newest)
    return min(offered, key=lambda x: ("._" in x, x.count(".")), default=None)


def in_sight(event: Event) -> list[Library]:
    """Return the libraries that the failing call, its frames or the stated versions name."""
    source = " ".join(x.source for x in event.frames[-2:]) or event.text[: event.start][-200:]
    words = re.findall(r"(?<![\w.])(\w+)\.", f"{source} {event.line}")
    modules = [_CUSTOMARY.get(word, word) for word in words]
    packages = [*(x.package for x in reversed(event.frames)), *event.stated]
    modules += (INDEXED[x].module for x in packages if x in INDEXED)
    return [
        LIBRARIES[x] for x in dict.fromkeys(modules) if x in LIBRARIES and not LIBRARIES[x].only
    ]


def suspects(event: Event) -> Iterator[tuple[Library, bool]]:
    """Yield each library that may own a class or function, and whether the log points to it."""
    seen = in_sight(event)
    yield from ((each, True) for each in seen)
    yield from ((x, False) for x in LIBRARIES.values() if x not in seen and not x.only)
