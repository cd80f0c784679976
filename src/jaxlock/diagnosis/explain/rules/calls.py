"""Errors about a call's arguments. They name the function without its module."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.api import Symbol, release_sets
from jaxlock.api.signature import Signature
from jaxlock.diagnosis import advice
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR

_FUNCTION = r"(?<![\w.])([\w.<>]{1,200})\(\) "
_CUSTOMARY = {"jnp": "numpy", "jr": "random", "jrandom": "random", "jsp": "scipy"}
_CUSTOMARY |= {"jtu": "tree_util", "pe": "partial_eval", "lu": "linear_util", "pl": "pallas"}


def _candidates(event: Event, qualified: str) -> tuple[list[Symbol], bool]:
    """Return the functions of JAX that may be meant, best first, and whether one surely is."""
    index, source = api.load(), event.caller.source if event.caller else ""
    *outer, name = qualified.split(".")
    if name in (
        "__init__",
        "__new__",
        "<lambda>",
    ):  # the last is a named tuple's before Python 3.10
        names = outer[-1:] or re.findall(r"\b([A-Z]\w*)\(", source)
    else:
        names = [] if outer else [name, name.lstrip("_")]
    found = [x for name in dict.fromkeys(names) for x in index.called(name)]
    if not found:
        return [], False
    name = found[0].name.rpartition(".")[2]
    if event.frames and event.frames[-1].in_jax and f"{name}(" in event.frames[-1].source:
        return [], False  # JAX made the call itself
    written = re.search(rf"(?<![\w.])(?:\w+\.)*(\w+)\.{name}\b", source)
    module = _CUSTOMARY.get(written[1], written[1].removeprefix("jax_")) if written else None
    named = [x for x in found if x.name.split(".")[-2] == module]
    ends_in_jax = bool(event.frames and event.frames[-1].in_jax)
    frames_hidden = any("JAX has removed its internal frames" in x for x in event.after[:4])
    through_jax = ends_in_jax or frames_hidden
    if written and written[0].startswith(("jax.", "jnp.")):
        certain = True
    elif written:
        certain = bool(named) and not re.match(r"(np|numpy|scipy|torch|tf|self)\.", written[0])
        if not certain and not through_jax:
            return [], False
    else:
        # A name such as `scan` or `clip` could be anybody's.
        common = "_" not in name or api.load("numpy").name(f"numpy.{name}").has
        certain = not common or ends_in_jax
        certain |= through_jax and not source.strip()
    longest_lived = sorted(named or found, key=lambda x: -len(index.among(x.has)))
    return sorted(longest_lived, key=lambda x: ("._" in x.name, x.name.count("."))), certain


def _finding(
    event: Event, symbol: Symbol, failing: int, does: str, certain: bool, stretch: int = 0
) -> Finding:
    package, opening = owner(event.caller), f"{whose(event.caller)} {does}"
    found = advice.skew(symbol, failing, package, opening, stretch, stated=event.stated)
    doubt = (
        "The error does not show that this is version skew: the function may be another "
        "library's, or the call a plain mistake. If it is skew"
    )
    return found if certain else found.doubted(doubt)


def _mistake(function: Symbol, what: str) -> Finding:
    newest = api.load().releases[-1].version
    message = (
        f"No release of {function.name} up to {newest} is known to take {what}, so this looks "
        "like a mistake in the call and not version skew."
    )
    now = (each for each, where in function.signatures if where & api.load().newest)
    ways = tuple(f"The newest takes {function.name}({each})." for each in now)
    return Finding("warning", "not_skew", message, symbol=function.name, remedy=DOCTOR, ways=ways)


@rule(
    "unexpected keyword|positional-only arg",
    _FUNCTION + r"got (?:an unexpected keyword argument|some positional-only arg[\w ]+:) '?(\w+)",
)
def keyword(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    index = api.load()
    last = event.frames[-1] if event.frames else None
    if last and last.in_jax and re.search(rf"\bnp\.{re.escape(found[1])}\(", last.source):
        message = (
            f"{whose(last)} passes {found[2]}= to numpy.{found[1]}, and this NumPy does not take "
            "it. If NumPy was changed while Python ran, as in a notebook, restart it."
        )
        name = f"numpy.{found[1]}({found[2]}=)"
        yield Finding("error", "third_party_skew", message, "jax", name, remedy=DOCTOR)
        return
    functions, certain = _candidates(event, found[1])
    symbols = [index.keyword(function.name, found[2]) for function in functions]
    for function, symbol in zip(functions, symbols, strict=True):
        if symbol.has and (failing := symbol.lacks & function.has & event.possible):
            does = f"passes {found[2]}= to {function.name}"
            yield _finding(event, symbol, failing, does, certain)
            return
    if certain and not any(symbol.has for symbol in symbols):
        yield _mistake(functions[0], f"{found[2]}=")


@rule("required positional arg", _FUNCTION + r"missing \d+ required positional arguments?: '(\w+)'")
def too_few(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    functions, certain = _candidates(event, found[1])
    tried = [
        (function, each.positional.index(found[2]), where)
        for function, each, where in _signatures(functions)
        if found[2] in each.positional and found[2] in each.required
    ]
    return _count(event, tried, certain, "so few arguments")


@rule(
    "positional argument",
    _FUNCTION + r"takes (?:from \d+ to )?(\d{1,3}) positional arguments? but (\d{1,3}) ",
)
def too_many(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    functions, certain = _candidates(event, found[1])
    own = "__" in found[1]  # Python counts `self`
    fitting = (x for x in _signatures(functions) if len(x[1].positional) == int(found[2]) - own)
    tried = [(function, int(found[3]) - own, where) for function, _, where in fitting]
    return _count(event, tried, certain, "so many arguments")


def _signatures(functions: list[Symbol]) -> list[tuple[Symbol, Signature, int]]:
    """Return each function's signatures with their releases, newest first."""
    return [(x, *each) for x in functions for each in sorted(x.signatures, key=lambda y: -y[1])]


def _count(
    event: Event, tried: list[tuple[Symbol, int, int]], certain: bool, what: str
) -> Iterator[Finding]:
    """Each attempt is a function, a number of arguments, and the releases that refuse it so."""
    index = api.load()
    # In a user's own code, a wrong count is more often a slip.
    sure, found = certain and bool(owner(event.caller)), []
    # Code is usually older than the JAX that it fails on, so look back first.
    for back, (function, count, refusing) in itertools.product((True, False), tried):
        symbol = index.call(function.name, count)
        failing = symbol.lacks & refusing & event.possible
        for run in reversed(release_sets.runs(refusing)):
            neighbour = release_sets.previous(run) if back else release_sets.following(run)
            stretch = next((x for x in index.stretches(symbol) if x & neighbour), 0)
            if stretch and failing & run:
                does = f"calls {function.name} with {count} positional arguments"
                finding = _finding(event, symbol, failing, does, sure, stretch)
                if "edit" not in finding.topics.values():  # the newest JAX has no such function
                    now = next(x for x, where in function.signatures if where & run)
                    edit = f"Edit the call: in this JAX it is {function.name}({now})."
                    finding = finding.with_ways(edit, topic="edit")
                found.append(replace(finding, symbol=function.name))
    if found:
        yield min(found, key=lambda each: not each.line)
    elif certain and tried:
        yield _mistake(tried[0][0], what)
