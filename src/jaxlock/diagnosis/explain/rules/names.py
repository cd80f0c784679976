"""Errors about a name that is not there: a module, or an attribute of one."""

import re
from collections.abc import Iterator
from dataclasses import replace

from jaxlock import api
from jaxlock.api import Symbol, release_sets
from jaxlock.diagnosis import advice, library_releases
from jaxlock.diagnosis.explain import library_skew
from jaxlock.diagnosis.explain.event import Event, owner, rule, whose
from jaxlock.diagnosis.explain.rules import library_names, numerical
from jaxlock.diagnosis.finding import Finding
from jaxlock.diagnosis.fix import DOCTOR
from jaxlock.libraries import NUMERICAL

NAME = r"[\w.]{1,200}"
_OF_A_BUILD = re.compile(r"(?i)gpu|tpu|cuda|rocm|nccl|cusolver|cusparse|cublas|hip[a-z]{4}")


@rule(
    "has no attribute",
    rf"(partially initialized )?(?:module |^(?='\w+\.))'?({NAME})'?"
    r"(?: from '.*?')? has no attribute '?(\w+)",
)
def attribute(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    return _name(event, found[2], found[3], "attribute", bool(found[1]))


@rule(
    "cannot import name",
    rf"cannot import name '?(\w+)'? from (partially initialized module )?'?({NAME})",
)
def imported_name(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    return _name(event, found[3], found[1], "from", bool(found[2]))


@rule("cannot import name", r"cannot import name '?(\w+)'?$")
def imported_name_on_old_python(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    """Before Python 3.7, the message leaves the module out."""
    source = event.last.source if event.last else ""
    if statement := re.search(rf"from ({NAME}) import .*\b{found[1]}\b", source):
        yield from _name(event, statement[1], found[1], "from", False)


@rule("No module named", rf"No module named '?({NAME}\w)")
def module(event: Event, found: re.Match[str]) -> Iterator[Finding]:
    if "." in found[1]:
        outer, _, name = found[1].rpartition(".")
        yield from _name(event, outer, name, "import", False)


def _name(event: Event, outer: str, name: str, how: str, half_imported: bool) -> Iterator[Finding]:
    index, full, root = api.load(), f"{outer}.{name}", outer.partition(".")[0]
    if half_imported or re.search(r"\(unknown location\)|is not a package", event.line):
        return
    inner = _imported_from(event, full) if how == "import" else []
    if root in NUMERICAL:
        yield from numerical.missing(event, full)
    elif root in library_skew.LIBRARIES:
        yield from library_names.missing(event, full, inner)
    if root not in ("jax", "jaxlib"):
        return
    symbol = index.module(full) if how == "import" else index.name(full)
    if _depends_on_the_build(symbol):
        message = (
            f"Whether {outer} has {name} depends on how jaxlib was built, and not on its release. "
            "This build has no support for that device."
        )
        way = "Install jax with its CUDA or tpu extra, or set JAX_PLATFORMS=cpu."
        yield Finding("warning", "unknown", message, None, full, remedy=DOCTOR, ways=(way,))
        return
    if how == "import" and _is_unpickled(event, symbol):
        yield _old_pickle(event, symbol)
        return
    if event.last and re.fullmatch(r"jax-\w+-(pjrt|plugin)", event.last.package or ""):
        yield _within_a_plugin(event, symbol)
        return
    if (last := event.last) and last.in_jax and not any("pickle" in x.path for x in event.frames):
        yield _within_jax(event, symbol)
        return
    # The error shows that the module around the name is there.
    possible = event.possible
    if not symbol.importable & possible:  # a stated version that has the name must be wrong
        possible |= event.failing(symbol.lacks)
    possible = (
        release_sets.without(possible, symbol.parent.lacks if symbol.parent else 0) or possible
    )
    # Where it is a submodule that needs its own import. Only a release that was run shows that.
    lazy = release_sets.without(possible & index.imported & symbol.importable, symbol.unasked)
    lazy = lazy if how == "attribute" else 0
    later = release_sets.ends_later
    if lazy and later(symbol.unasked, lazy) and release_sets.older_than(symbol.unasked, lazy):
        # Releases before and after need no import for it, so these deleted it on purpose.
        has = release_sets.without(symbol.has, lazy)
        symbol = replace(symbol, has=has, lacks=symbol.lacks | lazy)
    elif later(lazy, possible & symbol.lacks):
        yield _never_imported(symbol, possible)
        return
    absent, purpose = symbol.lacks, ""
    for each in map(index.name, inner):
        # The line must have what is imported from the module, too.
        if has := symbol.has & each.has:
            symbol = replace(symbol, has=has, lacks=symbol.lacks | each.lacks)
            purpose = f" for {each.name}"
    hint = f"Where it exists, it may first need `import {full}`."
    also = [hint] if later(lazy, symbol.unasked) else []
    for finding in missing(event, symbol, possible & absent or possible, purpose):
        yield finding.with_ways(*also)


def _imported_from(event: Event, module: str) -> list[str]:
    """Return the full names that the failing statement asks of a module, or of one inside it."""
    source = event.last.source if event.last else event.text[: event.start][-300:]
    statement = re.search(rf"from ({re.escape(module)}[\w.]*) import \(?([\w, ]+)", source)
    if not statement:
        return re.findall(rf"import ({re.escape(module)}(?:\.\w+)+)", source)
    return [f"{statement[1]}.{x.split()[0]}" for x in statement[2].split(",") if x.strip()]


def _depends_on_the_build(symbol: Symbol) -> bool:
    """The index has CPU builds only, so it cannot date what a GPU or TPU build adds."""
    return symbol.name.startswith("jaxlib.") and bool(_OF_A_BUILD.search(symbol.name))


def _is_unpickled(event: Event, symbol: Symbol) -> bool:
    """Whether a file, and no import statement, asked for a module that has been removed."""
    source = event.last.source if event.last else event.text[: event.start][-200:]
    loading = re.search(r"pickle|dill|joblib|\bloads?\(|find_class", source) or any(
        re.search("pickle|dill|joblib|npyio|lib/format", x.path) for x in event.frames[-2:]
    )
    gone = symbol.has and symbol.lacks & api.load().newest
    return bool(gone and (loading or ("._src" in symbol.name and not event.frames)))


def _old_pickle(event: Event, symbol: Symbol) -> Finding:
    later = release_sets.newer_than(symbol.lacks, symbol.has)
    opening = f"A pickle that an old JAX saved, or else the code, names {symbol.name}"
    finding = advice.skew(symbol, event.failing(later) or later, None, opening)
    way = "Load the file on that older JAX, and save its arrays again as NumPy's."
    return finding.without_ways("edit").with_ways(way)


def missing(event: Event, symbol: Symbol, possible: int, purpose: str = "") -> Iterator[Finding]:
    index, frame = api.load(), event.caller
    package, opening = owner(frame), f"{whose(frame)} uses {symbol.name}{purpose}"
    if failing := symbol.lacks & possible:
        found = advice.skew(symbol, failing, package, opening, stated=event.stated)
        yield found if package else found.with_ways(*_if_not_own_code(event, found))
    elif not symbol.has:
        if symbol.parent and not symbol.parent.has:
            reason = f"jaxlock knows nothing of {symbol.parent.name}, so it cannot tell why."
        else:
            reason = (
                f"No release up to {index.releases[-1].version} is known to have it, so it is a "
                "mistake in the name, or belongs to a JAX that jaxlock does not know."
            )
        yield Finding(
            "warning", "unknown", f"{opening}. {reason}", None, symbol.name, remedy=DOCTOR
        )
    elif older := symbol.name.startswith("jaxlib") and release_sets.older_than(
        possible, symbol.has
    ):
        # Every jaxlib with that module that can still be installed has it.
        dated = replace(symbol, lacks=symbol.lacks | older)
        found = advice.skew(dated, older, package, opening, stated=event.stated)
        oldest = index.among(symbol.has)[0].beside["jaxlib"]
        note = (
            f"The fault is in jaxlib, which must be from before {oldest}, the oldest still on PyPI."
        )
        yield replace(found, message=f"{found.message} {note}", jax=(None, found.jax[1]))
    else:
        message = (
            f"{opening}, which is in {advice.in_words(index.span(symbol))}. Either this JAX is "
            f"newer than {index.releases[-1].version}, or its files come from two releases."
        )
        yield Finding("warning", "unknown", message, None, symbol.name, remedy=DOCTOR)


def _if_not_own_code(event: Event, found: Finding) -> Iterator[str]:
    """Yield what else may have made a use, where the frames do not show the line that did."""
    name = found.symbol or ""
    if event.caller and name.rpartition(".")[2] in event.caller.source:
        return
    is_removed = found.kind != "library_too_new"
    if users := library_releases.known_users(name, is_removed, event.stated):
        yield users
    if "._src." in name and not event.frames:
        yield (
            "If JAX's own code asked for it, its files come from two releases: reinstall jax and "
            "jaxlib, and restart Python."
        )


def _never_imported(symbol: Symbol, possible: int) -> Finding:
    index = api.load()
    message = (
        f"{symbol.name} is a submodule that was never imported. That is not version skew: "
        f"add `import {symbol.name}`."
    )
    if symbol.lacks & possible and advice.installable(index, symbol.lacks & possible):
        message += f" If that fails too, it is in {advice.in_words(index.span(symbol))} only."
    return Finding("warning", "not_skew", message, symbol=symbol.name)


def _within_a_plugin(event: Event, symbol: Symbol) -> Finding:
    message = (
        f"{whose(event.last)} did not find {symbol.name}, so the plugin and jaxlib do not match: "
        "one is newer than the other."
    )
    way = "Install jaxlib and both parts of the plugin at the same version, as jax's extra does."
    return Finding(
        "error", "plugin_mismatch", message, "jaxlib", symbol.name, remedy=DOCTOR, ways=(way,)
    )


def _within_jax(event: Event, symbol: Symbol) -> Finding:
    opening = f"JAX itself ({event.last}) did not find {symbol.name}"
    if symbol.name.startswith("jaxlib"):
        message = f"{opening}: jax and jaxlib are from different releases."
        found = Finding("error", "jax_jaxlib_mismatch", message, "jax", symbol.name, remedy=DOCTOR)
        return found.with_ways("Install the same version of both, and restart Python.")
    message = (
        f"{opening}, so its files come from two releases. If JAX was upgraded while Python ran, "
        "as in a notebook, restart it. Otherwise uninstall jax and jaxlib, and reinstall them."
    )
    return Finding("error", "broken_install", message, "jax", symbol.name, remedy=DOCTOR)
