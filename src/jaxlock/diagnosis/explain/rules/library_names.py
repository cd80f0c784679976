"""A name or a class's member that this release of Flax or the like does not have."""

import re
from collections.abc import Iterator

from jaxlock import api
from jaxlock.api import Index, release_sets
from jaxlock.diagnosis.explain import library_skew
from jaxlock.diagnosis.explain.event import Event, owner, rule
from jaxlock.diagnosis.explain.library_skew import LIBRARIES
from jaxlock.diagnosis.finding import Finding


def missing(event: Event, name: str, inner: list[str]) -> Iterator[Finding]:
    """Yield the finding for a dotted name. `inner` has the names to be imported from it."""
    library = LIBRARIES[name.partition(".")[0]]
    index, last = api.load(library.package), name.rpartition(".")[2]
    has = _may_have(index, name)
    for each in inner:
        has = has & index.name(each).has or has
    if library.only and re.match(library.only, last):
        has = index.name(f"{library.module}.{last}").has
    if has and has != index.every and owner(event.last) != library.package:
        # The error shows that the module around the name is there.
        around = index.name(name.rpartition(".")[0]).has or index.every
        finding = library_skew.explain_use(event, library, name, has, around)
        file = f"{library.module}.py"
        if any(not x.inside and x.path.endswith(f"/{file}") for x in event.frames):
            doubt = f"Your own file {file} may shadow the package: if so, rename it. Otherwise"
            finding = finding.doubted(doubt)
        yield finding
    elif has == index.every and index.name(name).importable and "attribute" in event.line:
        message = (
            f"{name} is a submodule that was never imported. That is not version skew: "
            f"add `import {name}`. If that fails, install {library.package}."
        )
        yield Finding("warning", "not_skew", message, symbol=name)


def _may_have(index: Index, name: str) -> int:
    """Return the releases with a name, and the next ones whose `__getattr__` may give it."""
    symbol = index.name(name)
    hidden = release_sets.runs(release_sets.without(index.every, symbol.has | symbol.lacks))
    kept = (x for x in hidden if release_sets.previous(x) & symbol.has and not x & index.newest)
    return symbol.has | sum(kept)


@rule(
    "has no attribute",
    r"(?:'(?:\w+\.)*(\w+)' object|type object '(\w+)'|\"(\w+)\" object) has no attribute .(\w+)",
)
def member(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    named, name = found[1] or found[2] or found[3], found[4]
    owners = [(library, named, in_sight) for library, in_sight in library_skew.suspects(event)]
    # These two answer for the user's own classes: one is their base, and one wraps their values.
    flax, through = LIBRARIES["flax"], event.frames[-1].path if event.frames else ""
    if found[3]:
        owners.append((flax, "Module", "_" in name or "flax/" in through))
    elif flax in library_skew.in_sight(event) and "_" in name:
        owners.append((flax, "Variable", "nnx/variable" in through))
    for library, kind, is_sure in owners:
        index = api.load(library.package)
        has, exists = index.member(kind, name).has, index.listed(f"class {kind}", ".").has
        if has and release_sets.without(exists, has):
            finding = library_skew.explain_use(event, library, f"{kind}.{name}", has, exists)
            is_distinctive = re.search("[a-z][A-Z]", kind)
            yield finding if is_sure or is_distinctive else finding.doubted(library_skew.UNNAMED)
            return
