"""The API index as seen from one line: which names it lacks, and which rule replaces each."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from jaxlock import api
from jaxlock._util.versions import release_of
from jaxlock.api import Index, Symbol, callables, release_sets
from jaxlock.api.signature import Signature
from jaxlock.catalog import Catalog
from jaxlock.libraries import FOLLOWED
from jaxlock.rewrite import rules, templates
from jaxlock.rewrite.rules.kinds import Definition, Keyword, Rename, Rule

#: By top-level module, the package whose API index has its names.
PACKAGES = {"jax": "jax", "jaxlib": "jax"} | {x.module: x.package for x in FOLLOWED.values()}


def package_of(name: str) -> str | None:
    return PACKAGES.get(name.partition(".")[0])


@dataclass(frozen=True)
class Outdated(Symbol):
    """A way to use a library's name that works only up to some release, though the name stays."""

    last: str = "0"


class Match(NamedTuple):
    rule: Rule
    new: str
    """For a rename, the name to write."""
    rest: tuple[str, ...]
    """The attributes that follow the name which the rule is for."""


class LineIndex(Index):
    """JAX's index, which also answers for the line's libraries, so that one scan finds all.

    A library's name is in every release of JAX or in none, as the line's version has it or not.
    """

    def __init__(self, line: str, versions: Mapping[str, str]) -> None:
        vars(self).update(vars(api.load()))
        self.line, self.versions, self.release_bit = line, versions, self.bit(line)
        self._symbols: dict[str, Symbol] = {}
        self._modules: dict[str, Symbol] = {}
        self.match = functools.cache(self._match)
        self.lacks = functools.cache(self._lacks)
        self.renamed = functools.cache(self._renamed)
        self.keyword = functools.cache(self._keyword)  # type: ignore[method-assign]
        self.known = functools.cache(super().known)  # type: ignore[method-assign]
        self.signature = functools.cache(self._signature)
        self.module_of = functools.cache(self._module_of)

    def name(self, dotted: str) -> Symbol:
        if dotted not in self._symbols:
            package = package_of(dotted) or "jax"
            adapt = self._gone_with_its_module if package == "jax" else self._seen_from_here
            self._symbols[dotted] = adapt(self._without_stubs(api.load(package).name(dotted)))
        return self._symbols[dotted]

    def _without_stubs(self, symbol: Symbol) -> Symbol:
        """Mark a name as missing from the releases in which it only raises an error."""
        if not (last := rules.last_working(symbol.name)):
            return symbol
        stubs = release_sets.without(symbol.has, self.up_to(last))
        return replace(symbol, has=symbol.has ^ stubs, lacks=symbol.lacks | stubs)

    def _gone_with_its_module(self, symbol: Symbol) -> Symbol:
        """Mark a name as missing wherever its module is, even if the name was never indexed."""
        if (symbol.has | symbol.lacks) & self.release_bit or not symbol.parent:
            return symbol
        module, parent = self.module(symbol.name), self.name(symbol.parent.name)
        gone = release_sets.without(parent.lacks | (module.lacks if module.has else 0), symbol.has)
        return replace(symbol, lacks=symbol.lacks | gone, parent=parent)

    def module(self, dotted: str) -> Symbol:
        if dotted not in self._modules:
            package = package_of(dotted) or "jax"
            found = self._without_stubs(api.load(package).module(dotted))
            self._modules[dotted] = found if package == "jax" else self._seen_from_here(found)
        return self._modules[dotted]

    def _seen_from_here(self, symbol: Symbol) -> Symbol:
        """Restate a library's symbol over JAX's releases, from its version on this line."""
        package = PACKAGES[symbol.name.partition(".")[0]]
        so_far = api.load(package).up_to(self.versions.get(package, "0"))
        here = release_sets.newest(so_far)
        # Where the index cannot list a module's names, the last release that it could list counts.
        judged = release_sets.newest((symbol.has | symbol.lacks) & so_far)

        def everywhere(releases: int) -> int:
            return self.every if releases else 0

        return Symbol(
            symbol.name,
            has=everywhere(symbol.has),
            lacks=everywhere(symbol.lacks & judged),
            replacement=symbol.replacement,
            parent=symbol.parent and self.name(symbol.parent.name),
            unasked=everywhere(symbol.unasked & here),
            importable=everywhere(symbol.importable & here),
        )

    def _keyword(self, function: str, keyword: str) -> Symbol:
        function = self.renamed(function)
        rule = rules.BY_SYMBOL.get(f"{function}({keyword}=)")
        if isinstance(rule, Keyword) and rule.removed:
            version = self.versions.get(package_of(function) or "", "0")
            if release_of(version) >= release_of(rule.removed):
                return Symbol(rule.symbol, self.every, self.every, parent=self.name(function))
        return super().keyword(function, keyword)

    def call(self, function: str, count: int, keywords: Collection[str] = ()) -> Symbol:
        return super().call(self.renamed(function), count, keywords)

    def library_release(self, name: str) -> int:
        """Return the line's release, in the index of calls, of the library that a name is from."""
        package = callables.BY_MODULE.get(name.partition(".")[0])
        return callables.release(package, self.versions.get(package, "0")) if package else 0

    def _signature(self, name: str) -> Signature | None:
        """Return a function's parameters on this line, if an index has them."""
        package = package_of(name)
        if package in callables.PACKAGES:
            return callables.history(name).signature(self.library_release(name))
        if not package:
            return None
        index = api.load(package)
        here = release_sets.newest(index.up_to(self.versions.get(package, "0")))
        return next((x for x, where in index.name(name).signatures if where & here), None)

    def fails(self, symbol: Symbol) -> bool:
        return bool(symbol.lacks & self.release_bit)

    def _lacks(self, name: str) -> bool:
        return self.fails(self.known(name))

    def can_rewrite(self, symbol: str) -> bool:
        is_name = "." in symbol and "(" not in symbol
        return bool(self.match(symbol)) if is_name else symbol in rules.BY_SYMBOL

    def _renamed(self, name: str) -> str:
        """Return the name that a use will have once it is rewritten."""
        found = self.match(name) if self.lacks(name) else None
        return ".".join([found.new, *found.rest]) if found and found.new else name

    def behind(self, name: str) -> str | None:
        """Return the new name of a member whose module has moved, even if that name is gone."""
        for start in rules.starts_of(name)[2:]:
            if isinstance(rule := rules.BY_SYMBOL.get(start), Rename) and self.match(start):
                return self.renamed(rule.symbol) + name.removeprefix(start)
        return None

    def _match(self, name: str) -> Match | None:
        """Return the rule for the longest prefix of a name, if what it writes works here."""
        parts = name.split(".")
        for length in range(len(parts), 1, -1):
            rule, rest = rules.BY_SYMBOL.get(".".join(parts[:length])), tuple(parts[length:])
            if not rule or not self.lacks(rule.symbol):
                continue
            if isinstance(rule, Definition):
                needs = templates.parse(rule.source).names
                return None if any(map(self.lacks, needs)) else Match(rule, "", rest)
            if not isinstance(rule, Rename):
                return Match(rule, "", rest)
            if self.lacks(rule.to):
                return None
            whole = ".".join([rule.to, *rest])
            return self.match(whole) if self.lacks(whole) else Match(rule, rule.to, rest)
        return None

    def _module_of(self, dotted: str) -> str:
        """Return the module to import so that a name can be used."""
        *starts, top = rules.starts_of(dotted)[1:]
        return next(filter(self.needs_import, starts), top)

    def needs_import(self, module: str) -> bool:
        """Whether a submodule needs an import of its own on some line."""
        symbol = self.name(module)
        lazy = release_sets.without(symbol.importable, symbol.unasked)
        # SciPy has loaded its submodules on demand only since 1.9.
        return bool(lazy & _lines() or (symbol.importable and module.startswith("scipy.")))


@functools.cache
def _lines() -> int:
    return sum(map(api.load().bit, Catalog().lines()))


@functools.cache
def load(line: str) -> LineIndex:
    """Return the index for a line, with the library versions that the line locks."""
    return LineIndex(line, Catalog().outline(line).first.versions)


@functools.cache
def oldest() -> LineIndex:
    return load(Catalog().lines()[-1])
