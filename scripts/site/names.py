"""The API indexes as sorted shards, so that a search loads only the part around one word."""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxlock.api import Index, Symbol, release_sets
from jaxlock.diagnosis import known_failures
from jaxlock.diagnosis.explain import rules as explain_rules
from jaxlock.diagnosis.explain.rules import calls, deprecations, library_names, members, names
from jaxlock.libraries import INDEXED
from jaxlock.measured import flag_table, xla_flags
from jaxlock.rewrite import rules
from jaxlock.rewrite.rules.by_hand import BY_HAND

SHARD_BYTES = 12_000
#: The package whose releases the flags of XLA are measured on.
FLAGS = "jaxlib"
_NOT_MODULES = ("options", "behaviours", "uses")

#: The rules of `explain` that find a name. page/errors.js has a reader for each one's groups.
RULES = {
    "attribute": names.attribute,
    "importedName": names.imported_name,
    "importedNameAlone": names.imported_name_on_old_python,
    "module": names.module,
    "member": members.member,
    "option": members.option,
    "retired": deprecations.retired,
    "keyword": calls.keyword,
    "libraryMember": library_names.member,
}


@dataclass(frozen=True)
class Entry:
    name: str
    package: str
    releases: tuple[str, ...]
    history: str
    """Runs of those releases, oldest first: `l3h2w1u1` is lacks, has, warns and unknown."""
    notes: dict[str, Any]
    """Advice, and the histories of its `keywords` and of it as a `module`, where it has any."""


def key(name: str) -> str:
    """Return what a name is filed under. `keyOf` in page/search.js must give the same."""
    return re.sub(r"[^a-z0-9]", "", name.rpartition(".")[2].lower())


def entries(indexes: Mapping[str, Path]) -> list[Entry]:
    found, raising = [], {name: row for row in _reported() for name in _names_in(row)}
    for package, path in indexes.items():
        index = Index(path)
        releases = tuple(release.version for release in index.releases)
        for symbol in _symbols(index):
            notes = {}
            if row := next(filter(None, map(raising.get, rules.starts_of(symbol.name))), None):
                symbol, notes = _ending(index, symbol, row.jax[1]), {"how": row.ways[0]}
            if not symbol.has:
                continue
            notes |= _advice(index, symbol) | _forms(index, symbol)
            found.append(Entry(symbol.name, package, releases, _history(index, symbol), notes))
    return [*found, *_flags()]


def data(every: Sequence[Entry]) -> dict[str, Any]:
    """Each row of a shard is a name, its package's number, its history and perhaps notes."""
    releases = {entry.package: entry.releases for entry in every}
    numbers = {package: number for number, package in enumerate(releases)}
    rows = [[x.name, numbers[x.package], x.history, *filter(None, [x.notes])] for x in every]
    shards = [*_shards(rows)]
    packages = [
        {
            "name": name,
            "module": INDEXED[name].module if name in INDEXED else name,
            "releases": versions,
            "bySeries": name in INDEXED and INDEXED[name].by_series,
            "only": INDEXED[name].only if name in INDEXED else "",
        }
        for name, versions in releases.items()
    ]
    in_order = sorted(RULES, key=lambda name: explain_rules.in_order().index(RULES[name]))
    found: dict[str, Any] = {f"names/{n}": shard for n, shard in enumerate(shards)}
    found["names/index"] = {
        "packages": packages,
        "starts": [key(shard[0][0]) for shard in shards],
        "rules": [[name, RULES[name].pattern] for name in in_order],
        "reported": [[row.symbol, row.cues, row.pattern] for row in _reported() if not row.near],
    }
    return found


def _reported() -> list[known_failures.Message]:
    """Return the known failures that date a removal. JAX may keep such a name, only to raise."""
    rows = (row for _, row in known_failures.load().messages())
    return [row for row in rows if row.kind == "removed_api" and row.symbol and row.jax[1]]


def _names_in(row: known_failures.Message) -> list[str]:
    """Return a row's symbol, and its neighbour that the row's example names."""
    symbol, found = row.symbol or "", re.search(row.pattern, row.example)
    return [symbol, *(f"{symbol.rpartition('.')[0]}.{x}" for x in found.groups())] if found else []


def _ending(index: Index, symbol: Symbol, last: str) -> Symbol:
    later = release_sets.without(index.every, index.up_to(last))
    return replace(symbol, has=release_sets.without(symbol.has, later), lacks=symbol.lacks | later)


def _history(index: Index, symbol: Symbol) -> str:
    return _history_of(len(index.releases), symbol.has, symbol.warns, symbol.lacks)


@functools.cache
def _history_of(count: int, has: int, warns: int, lacks: int) -> str:
    def state(release: int) -> str:
        if has & release:
            return "w" if warns & release else "h"
        return "l" if lacks & release else "u"

    return _runs(state(1 << place) for place in range(count))


def _runs(states: Iterable[str]) -> str:
    return "".join(f"{letter}{len([*run])}" for letter, run in itertools.groupby(states))


def _forms(index: Index, symbol: Symbol) -> dict[str, Any]:
    """Return how the name fares in an import statement, and the keywords that it gained or lost."""
    forms: dict[str, Any] = {}
    if symbol.places:
        forms["hasMembers"] = True
    if symbol.parent and symbol.importable and (module := index.module(symbol.name)).has:
        has, lacks = release_sets.without(module.has, symbol.lacks), module.lacks | symbol.lacks
        forms["module"] = has and _history(index, replace(module, has=has, lacks=lacks))
    if index.package == "jax" and len(symbol.signatures) > 1:
        words = sorted({word for each, _ in symbol.signatures for word in each.keywords})
        found = {word: index.keyword(symbol.name, word) for word in words}
        changed = {word: x for word, x in found.items() if (x.lacks & symbol.has) or x.warns}
        forms["keywords"] = {word: _history(index, x) for word, x in changed.items()}
    return {name: value for name, value in forms.items() if value}


def _flags() -> Iterator[Entry]:
    table = flag_table.read()
    for name in table.flags:
        having = table.history(name)
        notes = {"replacement": f"--{xla_flags.RENAMED[name]}"} if name in xla_flags.RENAMED else {}
        history = _runs("h" if jaxlib in having else "l" for jaxlib in table.jaxlibs)
        yield Entry(f"--{name}", FLAGS, table.jaxlibs, history, notes)


def _symbols(index: Index) -> Iterator[Symbol]:
    modules = [name for name in index.sections() if " " not in name and name not in _NOT_MODULES]
    inside = {module: _words(index, module) for module in modules}
    dotted = {*modules, *(f"{module}.{word}" for module in modules for word in inside[module])}
    # These may stand for a module that is elsewhere. Deeper ones are only a module's own imports.
    outer = [x for x in dotted if x in inside or x.count(".") == 1 or x.startswith("jax.lib.")]
    for name in (x for x in outer if not x.endswith(".jax")):  # as is `jax` inside any module
        for place, _ in index.name(name).places:
            dotted.update(f"{name}.{word}" for word in inside.get(place, ()))
    dotted.update(symbol.partition("(")[0] for symbol in (*rules.BY_SYMBOL, *BY_HAND))
    symbols = [
        *map(index.name, sorted(dotted)),
        *(index.listed("options", option) for option in sorted(_words(index, "options"))),
        *(_array_members(index) if "jax" in inside else ()),
        *_changed_members(index),
    ]
    return (symbol for symbol in symbols if symbol.has and key(symbol.name))


def _array_members(index: Index) -> Iterator[Symbol]:
    """The class of an array has had two names, and users know it by a third."""
    old, new = "class DeviceArray", "class ArrayImpl"
    seen = index.listed(new, "shape").has
    for word in sorted(_words(index, old) | _words(index, new)):
        has = index.listed(old, word).has | index.listed(new, word).has
        yield Symbol(f"jax.Array.{word}", has, release_sets.without(seen, has))


def _changed_members(index: Index) -> Iterator[Symbol]:
    """Yield the members that a class gained or lost, under the class's bare name."""
    for section in (name for name in index.sections() if name.startswith("class ")):
        kind = section.removeprefix("class ")
        for word in sorted(_words(index, section) - {"__bases__"}):
            if index.package == "jax":
                has, lacks = (found := index.listed(section, word)).has, found.lacks
            else:
                has = index.member(kind, word).has
                lacks = release_sets.without(index.listed(section, ".").has, has)
            if lacks and kind not in ("ArrayImpl", "DeviceArray"):
                yield Symbol(f"{kind}.{word}", has, lacks)


def _words(index: Index, section: str) -> set[str]:
    return {found[0] for fact in index.facts(section) if (found := re.match(r"\w+", fact))}


#: By function, the rules for one of its arguments or for a way to call it.
_CALLS = {
    function: [*symbols]
    for function, symbols in itertools.groupby(
        sorted(symbol for symbol in (*rules.BY_SYMBOL, *BY_HAND) if "(" in symbol),
        key=lambda symbol: symbol.partition("(")[0],
    )
}


def _advice(index: Index, symbol: Symbol) -> dict[str, Any]:
    """Return what to write in place of a name that is gone or warns, and of its old arguments."""
    advice: dict[str, Any] = {}
    if changed := _CALLS.get(symbol.name):
        advice["calls"] = {call: rules.advice(call) for call in changed}
    if not (symbol.lacks | symbol.warns) & index.newest:
        return advice
    covered = (x for x in rules.starts_of(symbol.name) if x in rules.BY_SYMBOL or x in BY_HAND)
    if subject := next(covered, None):
        how = rules.advice(subject)
        advice["how"] = how if subject == symbol.name else f"For {subject}: {how}"
    if symbol.replacement:
        advice["replacement"] = symbol.replacement
    return advice


def _shards(rows: list[list[Any]]) -> Iterator[list[list[Any]]]:
    """The names under one key stay together."""
    shard, size = list[list[Any]](), 0
    rows = sorted(rows, key=lambda row: (key(row[0]), row[0]))
    for _, group in itertools.groupby(rows, key=lambda row: key(row[0])):
        alike = [*group]
        more = len(json.dumps(alike))
        if shard and size + more > SHARD_BYTES:
            yield shard
            shard, size = [], 0
        shard, size = shard + alike, size + more
    if shard:
        yield shard
