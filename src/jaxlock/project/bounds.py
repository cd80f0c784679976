"""What a repository's use of Flax, NumPy and the like shows of the releases that it needs."""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from jaxlock import api
from jaxlock.project import wanted
from jaxlock.project.wanted import Wanted

_PACKAGES = {"haiku": "dm-haiku"} | {x: x for x in ("flax", "optax", "chex", "numpy", "scipy")}
_ROOTS = "|".join(_PACKAGES)
_PLAIN = re.compile(rf"import ((?:{_ROOTS})\b[\w.]*)(?: as (\w+))?")
_FROM = re.compile(rf"from ((?:{_ROOTS})\b[\w.]*) import (\([^)]*|.*)")

Span = tuple[int, int]
"""The position of the first release that has a name, and of the one that removed it."""
_NEVER = 10**6
#: A name that was guarded, or in a comment, in so many files is taken to be so in the rest.
_MOST_SCANS = 5


@dataclass
class Bounds:
    latest: dict[str, tuple[int, api.Use]] = field(default_factory=dict)
    """By package, the use of the name that came last."""
    earliest: dict[str, tuple[int, api.Use]] = field(default_factory=dict)
    """By package, the use of the name that went first."""
    suspected: Counter[str] = field(default_factory=Counter)

    def read(
        self, source: str, file: str, placed: Callable[[api.Use], api.Use] | None = None
    ) -> None:
        """Only a file whose text may tighten a bound is scanned, which spares nearly all."""
        names = [name for name in _spelled(source) if any(self._tightens(name))]
        self.suspected.update(names)
        roots = {name.partition(".")[0] for name in names if self.suspected[name] <= _MOST_SCANS}
        for root in sorted(roots):
            with contextlib.suppress(SyntaxError):
                for use in api.scan(source, api.load(_PACKAGES[root]), file, roots=[root]):
                    self._note(placed(use) if placed else use)

    def _tightens(self, name: str) -> tuple[bool, bool]:
        package, (first, gone) = _package(name), _span(name)
        return (
            first > self.latest.get(package, [0])[0],
            gone < self.earliest.get(package, [_NEVER])[0],
        )

    def _note(self, use: api.Use) -> None:
        name = use.symbol.name
        if "(" not in name and use.reached & use.symbol.lacks:
            for bound, at, tighter in zip(
                (self.latest, self.earliest), _span(name), self._tightens(name), strict=True
            ):
                if tighter:
                    bound[_package(name)] = at, use

    def caps(self, declared: Collection[Wanted]) -> Iterator[Wanted]:
        for package, (at, use) in sorted(self.earliest.items()):
            index = api.load(package)
            if _open(package, declared, index.releases[at - 1].version):
                version, gone = index.releases[at].version, use.missing(1 << at) or use.symbol
                cap = wanted.parse(f"{package}<{version}", use.file, use.line)
                yield cap.changed(f"The code uses {gone.name}, which {package} {version} removed.")

    def floors(self, declared: Collection[Wanted]) -> Iterator[Wanted]:
        """With the caps among `declared`, a floor that is above one gives way."""
        for package, (at, use) in sorted(self.latest.items()):
            version = api.load(package).releases[at].version
            if _open(package, declared, version):
                floor = wanted.parse(f"{package}>={version}", use.file, use.line)
                yield floor.changed(f"The code uses {use.symbol.name}, which is new in {version}.")


def _open(package: str, declared: Collection[Wanted], version: str) -> bool:
    """Whether the project's own requirements leave the choice to the code."""
    own = (each for each in declared if each.name == package and each.role != "optional")
    return all(not w.address and "==" not in w.specifier and w.allows(version) for w in own)


def _package(name: str) -> str:
    return _PACKAGES[name.partition(".")[0]]


@functools.cache
def _span(name: str) -> Span:
    index = api.load(_package(name))
    symbol = index.name(name)
    while not symbol.has and symbol.parent:
        symbol = symbol.parent
    first = max((symbol.has & -symbol.has).bit_length() - 1, 0)
    came = first if symbol.lacks & ((1 << first) - 1) else 0
    return came, symbol.has.bit_length() if symbol.lacks & index.newest else _NEVER


def _spelled(source: str) -> set[str]:
    plain = _PLAIN.findall(source)
    bound = {alias: module for module, alias in plain if alias}
    bound |= {root: root for module, alias in plain if not alias for root in module.split(".")[:1]}
    for module, listed in _FROM.findall(source):
        for name, alias in re.findall(r"(\w+)(?: as (\w+))?", listed):
            bound[alias or name] = f"{module}.{name}"
    found = {*bound.values(), *(module for module, _ in plain)}
    for alias, full in bound.items():
        found.update(full + rest for rest in re.findall(rf"{alias}((?:\.\w+){{1,6}})", source))
    return found
