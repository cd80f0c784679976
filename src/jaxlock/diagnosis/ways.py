"""Which releases have a symbol, and the ways out for code that uses it where it is not."""

import functools
import re
from collections.abc import Iterator

from jaxlock.api import Index, Symbol
from jaxlock.catalog import Catalog
from jaxlock.diagnosis.finding import Finding, Kind
from jaxlock.record import numbers


@functools.cache
def lines() -> list[str]:
    """Newest first."""
    return Catalog().lines()


def use_line(line: str | None, target: str | None = None) -> str | None:
    chosen = f" --target {target}" if target else ""
    return line and f"jaxlock install jax-{line} --line {line}{chosen}"


def suits_python(index: Index, python: str) -> int:
    """The releases that can run on this Python. Python 3.N came out in October of 2011 + N."""
    wanted, found = numbers(python)[:2], 0
    for position, release in enumerate(index.releases):
        oldest = numbers(release.requires.get("python", ""))[:2]
        out = wanted < (3, 9) or release.date >= f"{2011 + wanted[1]}-07"
        found |= (out and oldest <= wanted) << position
    return found


def nearest_line(index: Index, releases: int, from_above: bool = True) -> str | None:
    inside = [line for line in lines() if index.bit(line) & releases]
    return inside[0 if from_above else -1] if inside else None


def in_words(ends: tuple[str | None, str | None], name: str = "jax") -> str:
    first, last = ends
    if first and last:
        return f"{name} {first}" + f" to {last}" * (first != last)
    if first or last:
        return f"{name} {first} and later" if first else f"{name} up to {last}"
    return f"every {name} that was indexed"


def stretch_near(index: Index, symbol: Symbol, failing: int) -> int:
    """Of the stretches that have it, the nearest to one failing release, or else the newest."""
    found = index.stretches(symbol)
    if failing and not failing & (failing - 1):
        here = failing.bit_length()
        ends = {x: (x.bit_length(), (x & -x).bit_length()) for x in reversed(found)}
        return min(ends, key=lambda x: min(abs(end - here) for end in ends[x]), default=0)
    return found[-1] if found else 0


def skew(
    index: Index, symbol: Symbol, failing: int, package: str | None, opening: str, stretch: int = 0
) -> Finding:
    """`failing` is the releases that the user may have, and `opening` says who did what."""
    stretch = stretch or stretch_near(index, symbol, failing)
    ends = index.ends(stretch, symbol.lacks)
    newer = failing > stretch
    older = failing & ((stretch & -stretch) - 1)
    is_call = symbol.name.endswith(")")
    kind: Kind = (
        "library_too_new" if not newer else "changed_signature" if is_call else "removed_api"
    )
    message = f"{opening}, which works in {in_words(ends)}."
    if failing and not failing & (failing - 1):
        message += f" This is jax {index.among(failing)[0].version}."
    elif newer:
        message += " This JAX is newer" + (", or else older." if installable(index, older) else ".")
    else:
        message += " This JAX is older."
    others = [x for x in index.stretches(symbol) if x != stretch]
    if others:
        message += f" It also works in {in_words(index.ends(others[-1], symbol.lacks))}."
    line = nearest_line(index, stretch, newer)
    ways = [f"Line {line} has it."] if line else ["No line has it."]
    ways += releases_that_cope(index, symbol, failing, package, newer)
    if symbol.replacement and newer:
        since = index.span(index.name(symbol.replacement))[0]
        recent = since and index.bit(since) > stretch & -stretch
        ways.append(
            f"Edit the code: JAX names {symbol.replacement} as its replacement"
            + (f" (from jax {since})." if recent else ".")
        )
    elif newer and (edit := _edit(index, symbol)):
        ways.append(edit)
    return Finding(
        "error", kind, message, package, symbol.name, ends, line, use_line(line), (*ways,)
    )


def installable(index: Index, releases: int) -> bool:
    """Whether pip can still find a jaxlib for any of them."""
    return any(each.wheel_pythons for each in index.among(releases))


def _edit(index: Index, symbol: Symbol) -> str | None:
    """Where JAX names no replacement, what the newest release has is still a help."""
    newest = 1 << len(index.releases) - 1
    if symbol.name.endswith(")") and symbol.parent:
        now = next((each for each, where in symbol.parent.signatures if where & newest), None)
        return f"Edit the call: it is now {symbol.parent.name}({now})." if now else None
    last = symbol.name.rpartition(".")[2]
    homes = (f"{x}.{last}" for x in index.sections() if x.startswith(("jax.extend", "jax.example")))
    moved = [name for name in homes if index.name(name).has & newest & ~index.name(name).warns]
    return f"Edit the code: the newest JAX has {moved[0]}." if moved else None


def releases_that_cope(
    index: Index, symbol: Symbol, failing: int, package: str | None, newer: bool
) -> Iterator[str]:
    """What the compatibility table shows of this library, on a line without the symbol."""
    if not package or package in ("jax", "jaxlib"):
        return
    from jaxlock import compatibility

    beyond = symbol.lacks & (-(1 << symbol.has.bit_length()) if newer else symbol.has - 1)
    line = nearest_line(index, failing) if not failing & (failing - 1) else None
    line = line or nearest_line(index, beyond, from_above=not newer)
    table = compatibility.read(line) if line else None
    span = table.libraries.get(package) if table else None
    # The smoke tests say nothing of a use that they do not reach.
    word = r"\b" + re.split(r"\W+", symbol.name.rstrip("=()"))[-1] + r"\b"
    if span and symbol.name and any(re.search(word, x.error) for x in span.failed.values()):
        tested = f"{span.oldest} to {span.newest}" if span.oldest != span.newest else span.oldest
        yield f"Or change {package}: on jax {line}, {tested} passed where others failed on this."
    else:
        yield f"Or look for {'a newer' if newer else 'an older'} release of {package}."
