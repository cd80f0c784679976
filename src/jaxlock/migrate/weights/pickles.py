"""Reads a file of pickles, and judges whether it loads with some versions."""

import contextlib
import functools
import math
import mmap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO

from jaxlock import api
from jaxlock._util import files
from jaxlock._util.versions import release_of
from jaxlock.api import release_sets
from jaxlock.libraries import INDEXED
from jaxlock.migrate.weights.converter import containers
from jaxlock.migrate.weights.opcodes import Contents, OutOfTime, Reader

#: A pickle of protocol 0 or 1 has no signature, so it is read only under one of these names.
SUFFIXES = {".pkl", ".pickle", ".pck", ".pcl", ".p", ".pk", ".dill", ".joblib", ".ckpt"}
_SIGNATURES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_MODULES = ("jax", "jaxlib", "flax", "optax", "haiku", "chex", "equinox", "ml_dtypes")
#: By top-level module, the packages whose names in a pickle make it our business.
PACKAGES = {"jax": "jax", "jaxlib": "jax"} | {
    each.module: each.package for each in INDEXED.values() if each.module in _MODULES
}
_OLD_BFLOAT16 = "builtins.bfloat16"
_LARGEST_SEARCHED = 2**28


@dataclass(frozen=True)
class Breakage:
    """A use of a name that some releases cannot load, although they have the name."""

    name: str
    """A dotted name, or a pattern of them."""
    trait: str
    """One of `Contents.traits`, or a pattern of them."""
    package: str
    what: str
    """What the pickle holds, to follow "It has"."""
    since: str = "0"
    before: str | None = None

    def concerns(self, contents: Contents, versions: Mapping[str, str]) -> bool:
        version = release_of(versions.get(self.package, "0"))
        if version < release_of(self.since) or (self.before and version >= release_of(self.before)):
            return False
        traits = (trait for name, trait in contents.traits if fnmatchcase(name, self.name))
        return any(fnmatchcase(each, self.trait) for each in traits)


@functools.cache
def breakages() -> list[Breakage]:
    rows = files.read_toml(Path(__file__).with_name("breakages.toml"))["breakage"]
    return [Breakage(**row) for row in rows]


def read(path: Path, deadline: float = math.inf, is_named: bool = False) -> Contents:
    """Return what the pickles in a file name. Of a damaged file, that is what precedes the damage.

    With `is_named`, all of the file is read, whatever its name and even if it has no JAX.
    Raises OSError if it cannot be opened.
    """
    contents = Contents()
    with path.open("rb") as file:
        mentions_jax = functools.cache(lambda: _mentions_jax(file))
        reader = Reader(contents, deadline, lambda: is_named or has_jax(contents) or mentions_jax())
        # Bytes that are no pickle can make the opcodes, or a decompressor, raise any error.
        with contextlib.suppress(Exception):
            try:
                _read_all(file, reader, is_named or bool(SUFFIXES & {*path.suffixes}))
            except OutOfTime:
                contents.is_cut_short = True
    return contents


def _read_all(file: IO[bytes], reader: Reader, has_pickle_name: bool) -> None:
    for member, stream in containers.streams(file):
        header = containers.npy_header(stream)
        if member and not header:  # a zip file of another kind
            return
        if header:
            if containers.has_objects(header):
                reader.read(stream, stream is file)
        elif has_pickle_name or containers.peek(stream).startswith(_SIGNATURES):
            while containers.peek(stream) and reader.read(stream, stream is file):
                pass


def _mentions_jax(file: IO[bytes]) -> bool:
    """Whether the bytes of a file may name a library. That is far quicker to tell than opcodes."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        is_packed = containers.compression(data[:8]) or data[:4] == containers.ZIP
        if is_packed or len(data) > _LARGEST_SEARCHED:
            return True
        return any(data.find(word.encode(), 0) >= 0 for word in _MODULES if word != "jaxlib")


def has_jax(contents: Contents) -> bool:
    modules = (module.partition(".")[0] for module in contents.names.values())
    return _OLD_BFLOAT16 in contents.names or any(each in PACKAGES for each in modules)


def lacking(contents: Contents, versions: Mapping[str, str]) -> dict[str, str]:
    """Return the names in a pickle that these versions lack, each with the release that does."""
    found = {}
    for name, module in contents.names.items():
        package = PACKAGES.get(module.partition(".")[0])
        if package and package in versions and _lacks(package, versions[package], module, name):
            found[name] = f"{package} {versions[package]}"
    return found


def _lacks(package: str, version: str, module: str, name: str) -> bool:
    index = api.load(package)
    release = release_sets.newest(index.up_to(version))
    symbol, home = index.name(name), index.module(module)
    if symbol.has & release:
        return False
    if (symbol.lacks | home.lacks) & release or (home.has and not home.has & release):
        return True
    # The index may not list what a module imports, so a class must be gone from all of them.
    anywhere = index.facts(f"class {name.rpartition('.')[2]}").get(".", 0)
    return bool(symbol.has and anywhere and not anywhere & release)


def faults(contents: Contents, versions: Mapping[str, str]) -> Iterator[str]:
    """Yield what keeps a pickle from loading with these versions, each to follow "It has"."""
    by_release: dict[str, str] = {}
    for name, release in lacking(contents, versions).items():
        by_release.setdefault(release, name)
    yield from (f"{name}, which {release} lacks" for release, name in by_release.items())
    for each in breakages() if has_jax(contents) else ():
        if each.concerns(contents, versions):
            yield f"{each.what}, which {each.package} {versions.get(each.package, '')} cannot use"
