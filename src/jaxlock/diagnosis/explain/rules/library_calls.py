"""A keyword or an argument that this release of Flax or the like does not take, or needs."""

import re
from collections.abc import Iterator

from jaxlock import api
from jaxlock.api import Index, Symbol, release_sets
from jaxlock.diagnosis.explain import library_skew
from jaxlock.diagnosis.explain.event import Event, owner, rule
from jaxlock.diagnosis.finding import Finding
from jaxlock.libraries import Library

_CALL = r"(?<![\w.])(?:[\w.<>]*\.)??(?:([A-Z]\w*)\.)?(\w+)\(\) "


@rule(
    "unexpected keyword|required keyword-only|required positional",
    rf"(?:{_CALL}|: )"
    r"(?:got an unexpected keyword argument|(missing) \d+ required \S+ arguments?:) '(\w+)",
)
def keyword(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    owners, function, is_missing, name = [found[1]], found[2], bool(found[3]), found[4]
    source = event.caller.source if event.caller else ""
    if not function:  # a signature that is bound by hand does not say whose it is
        call = re.search(rf"(\w+)\([^()]*\b{name}=", source or event.text[: event.start][-200:])
        if not call:
            return
        function = call[1]
    if not found[1]:  # before Python 3.10, the message leaves the class out
        owners = re.findall(r"\b([A-Z]\w*)[(.]", source) if function == "__init__" else [None]
    for library, in_sight in library_skew.suspects(event):
        index = api.load(library.package)
        for kind in owners:
            title, works, exists = _parameter(
                index, kind, function, name, is_missing, source or event.near
            )
            if works and release_sets.without(exists, works):
                does = (
                    f"calls {title} without {name}" if is_missing else f"passes {name}= to {title}"
                )
                symbol = f"{title}()" if is_missing else f"{title}({name}=)"
                is_special = bool(re.search("[a-z][A-Z]|[a-z]_[a-z]", title))
                sure = bool(owner(event.caller)) if is_missing else in_sight or is_special
                finding = library_skew.explain_use(event, library, symbol, works, exists, does)
                yield finding if sure else finding.doubted(library_skew.UNNAMED)
                return


def _parameter(
    index: Index, kind: str | None, function: str, name: str, is_missing: bool, source: str
) -> tuple[str, int, int]:
    """Return what is called, the releases on which the call works, and those that have it."""
    callees = [index.member(kind, function)] if kind else _functions(index, function, source)
    exists = works = 0
    for each, where in (pair for callee in callees for pair in callee.signatures):
        exists |= where
        fits = name not in each.required if is_missing else name in each.keywords
        works |= where if fits else 0
    if kind and function == "__init__":  # a dataclass takes its fields
        fields = release_sets.without(index.listed(f"class {kind}", ".").has, exists)
        having = index.member(kind, name).has
        works |= release_sets.without(fields, having) if is_missing else fields & having
        return kind, works, exists | fields
    if kind:
        return f"{kind}.{function}", works, exists
    # It is offered by the nearest package around the module that defines it.
    homes = [x.name.split(".") for x in callees if any(where & works for _, where in x.signatures)]
    paths = (".".join([*x[:end], function]) for x in homes for end in range(1, len(x)))
    return next((x for x in paths if index.name(x).has & works), function), works, exists


def _functions(index: Index, name: str, source: str) -> list[Symbol]:
    """Return a library's functions of this name. Flax has many in both NNX and Linen."""
    found = list(index.called(name))
    if written := re.search(rf"\b(nnx|nn|linen)\.{name}\(", source):
        return [x for x in found if (".nnx." in x.name) == (written[1] == "nnx")]
    return found


@rule("unexpected keyword", r"(\w+)\(\) got an unexpected keyword argument '(\w+)", role="fallback")
def unattributed(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    """The message does not name a library's function, as when a constructor passes keywords on."""
    function, name = found[1], found[2]
    is_passed_on = function == "__init__" and (
        f".{function}()" not in event.line or "super()" in event.near[-1000:]
    )
    guesses = [*_taking(name, event)] if is_passed_on and "_" in name else []
    if len(guesses) == 1:
        library, kind, works, exists = guesses[0]
        does, symbol = f"passes {name}= to {kind}", f"{kind}({name}=)"
        finding = library_skew.explain_use(event, library, symbol, works, exists, does)
        yield finding.doubted(library_skew.UNNAMED)


def _taking(keyword: str, event: Event) -> Iterator[tuple[Library, str, int, int]]:
    """Yield one class of each library that takes a keyword in only some of its releases."""
    for library, _ in library_skew.suspects(event):
        index = api.load(library.package)
        kinds = (x[6:] for x in index.sections_with(keyword) if x.startswith("class "))
        options = [_parameter(index, kind, "__init__", keyword, False, "") for kind in kinds]
        taking = sorted((x for x in options if x[1]), key=lambda x: release_sets.oldest(x[1]))
        if taking and release_sets.without(taking[0][2], taking[0][1]):
            yield library, *taking[0]
