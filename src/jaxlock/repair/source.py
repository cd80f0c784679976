"""Finds in the releases' own source the nearest one that has a name, or that no longer uses it."""

import bisect
import contextlib
import re
from collections.abc import Callable, Iterator, Sequence

from jaxlock._util import files
from jaxlock.environment import Distribution
from jaxlock.registry.releases import Release
from jaxlock.repair.packages import Packages, Unavailable

#: Reading several releases of a larger package would take longer than trying them.
_LARGEST = 45 * 2**20

Test = Callable[[Distribution], bool]


def text_in(dist: Distribution, path: str) -> str:
    with contextlib.suppress(OSError):
        return files.decoded((dist.info.parent / path).read_bytes(), "replace")
    return ""


def mentions(dist: Distribution, pattern: str) -> bool:
    """Whether any module of a package, other than its tests, matches a regular expression."""
    word, found = max(re.findall(r"(?<!\\)\w+", pattern), key=len), re.compile(pattern).search
    paths = (x for x in dist.files() if x.endswith((".py", ".pyi")) and "test" not in x)
    return any(word in text and found(text) for text in (text_in(dist, x) for x in paths))


def tests_for_having(name: str, module: str, function: str) -> Iterator[Test]:
    """Yield the ways to see that a release has a name, the most exact first.

    Many packages keep a removed name in a table, to say what became of it. So a test is of
    use only if the installed release fails it.
    """
    path, word = module.replace(".", "/"), rf"\b{name}\b"

    def is_in_the_module(dist: Distribution) -> bool:
        own = (text_in(dist, each) for each in (f"{path}.py", f"{path}/__init__.py"))
        inner = (f"{path}/{name}.", f"{path}/{name}/")
        is_module = any(each.startswith(inner) for each in dist.files())
        return is_module or any(re.search(word, text) for text in own)

    if function:
        yield lambda dist: mentions(dist, rf"def {function}\((?:[^()]|\([^()]*\))*?{word}")
    elif module:
        yield is_in_the_module
    if not function:
        defined = rf"(?m)(?:def|class) {name}\b|^\s*(?:self\.)?{name}\s*(?::.*)?=[^=]"
        yield lambda dist: mentions(dist, defined)
    yield lambda dist: mentions(dist, word)


def nearest(packages: Packages, name: str, path: Sequence[Release], test: Test) -> Release | None:
    """Return the first of these releases that passes a test, if the last one does."""

    def passes(release: Release) -> bool:
        with contextlib.suppress(Unavailable):
            return test(packages.distribution(name, release.version))
        return False

    wheels = ((x, x.wheel_for(packages.system)) for x in path)
    small = [release for release, wheel in wheels if wheel and (wheel.size or 0) <= _LARGEST]
    if not small or not passes(small[-1]):
        return None
    return small[bisect.bisect_left(small, True, hi=len(small) - 1, key=passes)]
