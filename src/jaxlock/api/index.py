"""Looks up symbols in an API index. A symbol that it does not know is never called missing."""

import bisect
import functools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from jaxlock._util.versions import release_of
from jaxlock.api import layout, release_sets, signature
from jaxlock.api.layout import Release
from jaxlock.api.signature import Signature
from jaxlock.catalog import DATA

FOLDER = DATA / "measured" / "api"

_FACT = re.compile(r"(\w+|[.*])(.?)(.*)")


@dataclass(frozen=True)
class Symbol:
    """A module, name, parameter or call, with the sets of releases that have it and lack it."""

    name: str
    has: int = 0
    lacks: int = 0
    """The releases that are known not to have it. It is empty for a name that none ever had."""
    warns: int = 0
    replacement: str | None = None
    parent: "Symbol | None" = None
    unasked: int = 0
    """Where it is an attribute of its parent, with no import of its own."""
    importable: int = 0
    places: tuple[tuple[str, int], ...] = ()
    """The modules that it stands for."""
    signatures: tuple[tuple[Signature, int], ...] = ()

    @property
    def is_unknown(self) -> bool:
        """Whether no release is known to have it, or to lack it."""
        return not (self.has or self.lacks)

    def missing(self, release: int) -> "Symbol | None":
        """Return the first part of the name that a release lacks: `jax.tree` of `jax.tree.map`."""
        if not self.lacks & release:
            return None
        return (self.parent and self.parent.missing(release)) or self


@dataclass(slots=True)
class _Entry:
    has: int = 0
    warns: int = 0
    replacement: str | None = None
    aliases: list[tuple[str, int]] = field(default_factory=list)
    signatures: list[tuple[str, int]] = field(default_factory=list)


_ABSENT = _Entry()


class Index:
    """The API of every release of one package."""

    def __init__(self, path: Path) -> None:
        releases, self._texts = layout.read(path)
        self.package = path.stem
        self.releases = tuple(releases)
        """Oldest first."""
        self.every = (1 << len(releases)) - 1
        self.newest = 1 << len(releases) >> 1
        self.imported = sum(release.imported << i for i, release in enumerate(releases))
        self._position = {release.version: i for i, release in enumerate(releases)}
        self._sections: dict[str, tuple[dict[str, _Entry], int]] = {}
        self._names: dict[str, Symbol] = {}
        self._modules: dict[str, Symbol] = {}
        self._calls: dict[tuple[object, ...], Symbol] = {}

    def bit(self, version: str) -> int:
        """Return the set of this one release, which is empty if the index does not have it."""
        position = self._position.get(version.partition("+")[0])
        return 0 if position is None else 1 << position

    def versions_of(self, package: str) -> list[str]:
        """Return the version of a package, or of its module, in each release, if that is known."""
        is_own = package == self.package or package in self._texts
        return [each.version for each in self.releases] if is_own and "." not in package else []

    def any_version(self, package: str) -> int:
        """Return the releases beside which a package, or its module, may have any version."""
        return 0

    def release(self, version: str) -> Release | None:
        return next(iter(self.among(self.bit(version))), None)

    def not_knowing(self, jax: str) -> list[str]:
        """Return a note if this release is not indexed, so that finding no fault proves nothing."""
        if self.bit(jax):
            return []
        return [
            f"The API index does not know jax {jax}, so the names that the code uses were not "
            f"checked. The index ends at {self.releases[-1].version}."
        ]

    def among(self, releases: int) -> list[Release]:
        return [release for i, release in enumerate(self.releases) if releases >> i & 1]

    def first_version(self, releases: int) -> str:
        """Return the version of the oldest of these releases."""
        return self.among(releases)[0].version

    def last_version(self, releases: int) -> str:
        """Return the version of the newest of these releases."""
        return self.among(releases)[-1].version

    def up_to(self, version: str) -> int:
        """Return the releases that are not newer than a version, which need not be indexed."""
        try:
            limit = Version(version.partition("+")[0])
        except InvalidVersion:
            limit = release_of(version)
        return (1 << bisect.bisect(self._versions, limit)) - 1

    def where(self, condition: Callable[[Release], object]) -> int:
        """Return the releases that meet a condition."""
        return sum(1 << i for i, release in enumerate(self.releases) if condition(release))

    def meeting(self, specifier: str) -> int:
        """Return the releases that a specifier allows."""
        allowed = {*SpecifierSet(specifier).filter(self._versions, prereleases=True)}
        return sum(1 << i for i, version in enumerate(self._versions) if version in allowed)

    @functools.cached_property
    def _versions(self) -> list[Version]:
        return [Version(each.version) for each in self.releases]

    def stretches(self, symbol: Symbol) -> list[int]:
        """Return the releases that have a symbol, split wherever one lacks it, oldest first."""
        between = release_sets.runs(self.every & ~symbol.lacks)
        return [symbol.has & run for run in between if symbol.has & run]

    def span(self, symbol: Symbol) -> tuple[str | None, str | None]:
        """Return the first and last release of a symbol's last stretch, None for an open end."""
        return self.ends(next(reversed(self.stretches(symbol)), 0), symbol.lacks)

    def ends(self, stretch: int, lacks: int) -> tuple[str | None, str | None]:
        if not stretch:
            return None, None
        found, first = self.among(stretch), stretch & -stretch
        begins = first == 1 or lacks & (first - 1)
        return found[0].version if begins else None, found[-1].version if lacks > stretch else None

    def name(self, dotted: str) -> Symbol:
        """Return the symbol for `a.b.c`, once every module on the way has been imported."""
        if dotted not in self._names:
            outer, _, last = dotted.rpartition(".")
            if outer:
                self._names[dotted] = self._member(self.name(outer), last)
            else:
                has = self.every if dotted in self._texts else 0
                self._names[dotted] = Symbol(dotted, has, importable=has, places=((dotted, has),))
        return self._names[dotted]

    def known(self, name: str) -> Symbol:
        """Return the longest prefix of a dotted name that the index knows."""
        symbol = self.name(name)
        while not symbol.has and symbol.parent:
            symbol = symbol.parent
        return symbol

    def module(self, dotted: str) -> Symbol:
        """Return the symbol for `import a.b.c`, which needs a module and not an attribute."""
        if dotted not in self._modules:
            self._modules[dotted] = self._module(dotted)
        return self._modules[dotted]

    def _module(self, dotted: str) -> Symbol:
        found = self.name(dotted)
        if not found.parent:
            return found
        parent = self.module(found.parent.name)
        has = self._section(dotted)[0].get(".", _ABSENT).has
        seen = parent.has if dotted.startswith("jax.") else self._section(parent.name)[1]
        lacks = parent.lacks | (seen & ~has if has else 0)
        return replace(found, has=has, lacks=lacks, parent=parent)

    def keyword(self, function: str, keyword: str) -> Symbol:
        found = self.name(function)
        has = takes = seen = warns = 0
        for each, releases in found.signatures or self._where_defined(found):
            seen |= releases
            has |= releases * (keyword in each.keywords)
            takes |= releases * (keyword in each.keywords or each.any_keyword)
            warns |= releases * (keyword in each.deprecated)
        lacks = found.lacks | (seen & ~takes if has else 0)
        return Symbol(f"{function}({keyword}=)", has, lacks, warns, parent=found)

    def _where_defined(self, symbol: Symbol) -> list[tuple[Signature, int]]:
        """Return the signatures that a library's function may have, if its module only exports it.

        A library's index has them where they are defined: `optax._src.alias` for `optax.adam`.
        """
        if self.package == "jax" or not symbol.has:
            return []
        module, _, name = symbol.name.rpartition(".")
        below = (each for each in self.called(name) if each.name.startswith(f"{module}."))
        return [(x, releases & symbol.has) for each in below for x, releases in each.signatures]

    def call(self, function: str, count: int, keywords: Collection[str] = ()) -> Symbol:
        """Return the symbol for a call with this many positional arguments."""
        if (key := (function, count, *keywords)) not in self._calls:
            self._calls[key] = self._call(function, count, keywords)
        return self._calls[key]

    def _call(self, function: str, count: int, keywords: Collection[str]) -> Symbol:
        found = self.name(function)
        has = lacks = 0
        for each, releases in found.signatures:
            if each.fits(count, keywords):
                has |= releases
            elif each.any_keyword or each.keywords.issuperset(keywords):
                lacks |= releases
        lacks = found.lacks | (lacks if has else 0)
        return Symbol(f"{function}()", has, lacks, parent=found, signatures=found.signatures)

    def listed(self, section: str, name: str) -> Symbol:
        """Return an entry of the section `options`, `behaviours`, `uses` or `class NAME`."""
        if section == "uses":
            has = self.facts(section).get(name, 0)
            return Symbol(name, has, self.every & ~has if has else 0)
        entries, seen = self._section(section)
        has = entries.get(name, _ABSENT).has
        return Symbol(name, has, seen & ~has if has else 0)

    def member(self, kind: str, name: str, depth: int = 6) -> Symbol:
        """Return a member of a library's class, its own or inherited, with its signatures."""
        entries = self._section(f"class {kind}")[0]
        entry = entries.get(name, _ABSENT)
        has, signatures = entry.has, [(signature.parse(x), r) for x, r in entry.signatures]
        for base, where in entries.get("__bases__", _ABSENT).aliases if depth else ():
            inherited, where = self.member(base, name, depth - 1), where & ~entry.has
            has |= inherited.has & where
            signatures += [(x, r & where) for x, r in inherited.signatures if r & where]
        return Symbol(f"{kind}.{name}", has, signatures=tuple(signatures))

    def mentions(self, section: str, name: str) -> bool:
        """Whether a section may have a name. That is far quicker to tell than whether it does."""
        return f"\n{name}" in self._texts.get(section, "")

    def sections_with(self, word: str) -> list[str]:
        """Return the sections that have a word anywhere, as a name or as a parameter."""
        return [name for name, text in self._texts.items() if word in text]

    def called(self, name: str) -> Iterator[Symbol]:
        """Yield every function and class of this name, in any module."""
        wanted = f"\n{name}("
        return (self.name(f"{x}.{name}") for x, text in self._texts.items() if wanted in text)

    def sections(self) -> list[str]:
        return list(self._texts)

    def facts(self, section: str) -> layout.Facts:
        return layout.facts(self._texts.get(section, ""), self._position)

    def _section(self, name: str) -> tuple[dict[str, _Entry], int]:
        """Return a section's entries, and the releases in which all of them were seen."""
        if name not in self._sections:
            entries: dict[str, _Entry] = {}
            alive = 0
            for fact, releases in self.facts(name).items():
                key, mark, rest = _FACT.findall(fact)[0]
                entry = entries.get(key) or entries.setdefault(key, _Entry())
                if mark == ">":
                    entry.replacement = rest
                    continue
                entry.has |= releases
                alive |= releases
                if mark == "!":
                    entry.warns |= releases
                elif mark == "=":
                    entry.aliases.append((rest, releases))
                elif mark == "(":
                    entry.signatures.append((rest[:-1], releases))
            self._sections[name] = entries, alive & ~entries.get("*", _ABSENT).has
        return self._sections[name]

    def _member(self, parent: Symbol, name: str) -> Symbol:
        unasked = importable = seen = warns = 0
        replacement = None
        places: list[tuple[str, int]] = []
        signatures: list[tuple[Signature, int]] = []
        for place, where in parent.places:
            entries, complete = self._section(place)
            entry, inner = entries.get(name, _ABSENT), f"{place}.{name}"
            module = self._section(inner)[0].get(".", _ABSENT)
            unasked |= entry.has & where
            importable |= module.has & where
            seen |= complete & where
            warns |= (entry.warns | module.warns) & where
            replacement = entry.replacement or module.replacement or replacement
            signatures += [
                (signature.parse(x), r & where) for x, r in entry.signatures if r & where
            ]
            for other, releases in entry.aliases:
                places.append((other, releases & where))
                where &= ~releases
            if inner in self._texts:
                places.append((inner, (entry.has | module.has) & where))
        has = unasked | importable
        return Symbol(
            f"{parent.name}.{name}",
            has,
            parent.lacks | (seen & ~has if has else 0),
            warns | parent.warns & has,
            replacement,
            parent,
            unasked,
            importable,
            tuple(place for place in places if place[1]),
            tuple(signatures),
        )


@functools.cache
def load(package: str = "jax", folder: Path = FOLDER) -> Index:
    """Return the index of `jax` (with jaxlib), or of a package in `libraries.INDEXED`."""
    return Index(folder / f"{package}.txt")
