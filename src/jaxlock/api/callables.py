"""How the public functions and classes of Flax, Optax, Haiku and Chex are called, by release.

Each library has a second index for this, in `calls/`. It has the layout of the first, with these
facts under every module that offers the name:

    Dense(features,use_bias=True,dtype=)    a function or a constructor, with its constant defaults
    Dense.__call__(inputs)                  a method, less `self`
    Dense=class                             a class
    OptState=typing.NamedTuple              another name for a type

A union of plain names is given as `typing.Union`, and any other generic type as `typing.Any`.
"""

import functools
import re
from typing import NamedTuple

from jaxlock.api import index, release_sets, signature
from jaxlock.api.index import Index
from jaxlock.api.signature import Signature
from jaxlock.libraries import INDEXED

PACKAGES = ("flax", "optax", "dm-haiku", "chex")
BY_MODULE = {INDEXED[package].module: package for package in PACKAGES}
_FACT = re.compile(r"([\w.]+)(.)(.*)")


class History(NamedTuple):
    """What one name was in each release. Both lists start with what ended first."""

    signatures: list[tuple[Signature, int]]
    kinds: list[tuple[str, int]]

    def signature(self, release: int) -> Signature | None:
        return next((each for each, where in self.signatures if where & release), None)

    def kind(self, release: int) -> str | None:
        return next((each for each, where in self.kinds if where & release), None)


def load(package: str) -> Index:
    return index.load(package, index.FOLDER / "calls")


@functools.cache
def release(package: str, version: str) -> int:
    """Return the newest indexed release that is not newer than a version."""
    return release_sets.newest(load(package).up_to(version))


@functools.cache
def _members(module: str) -> dict[str, list[tuple[str, str, int]]]:
    package, found = (
        BY_MODULE.get(module.partition(".")[0]),
        dict[str, list[tuple[str, str, int]]](),
    )
    facts = load(package).facts(module) if package else {}
    for fact, releases in sorted(facts.items(), key=lambda pair: pair[1]):
        name, mark, rest = _FACT.findall(fact)[0]
        found.setdefault(name, []).append((mark, rest, releases))
    return found


@functools.cache
def history(dotted: str) -> History:
    """Return the history of a function, a class or a method. It is empty for any other name."""
    module, _, name = dotted.rpartition(".")
    outer, _, owner = module.rpartition(".")
    facts = _members(module).get(name) or _members(outer).get(f"{owner}.{name}", [])
    return History(
        [(signature.parse(text[:-1]), where) for mark, text, where in facts if mark == "("],
        [(text, where) for mark, text, where in facts if mark == "="],
    )


@functools.cache
def methods(dotted: str) -> list[str]:
    """Return the names of all the methods that a class has had."""
    module, _, name = dotted.rpartition(".")
    return [x.partition(".")[2] for x in _members(module) if x.startswith(f"{name}.")]
