"""What can differ between two releases of JAX: results, names, arguments, options and flags."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jaxlock import api
from jaxlock.catalog import Catalog
from jaxlock.libraries import IN_LINES
from jaxlock.measured import changes, flag_table
from jaxlock.measured.changes import Behaviour
from jaxlock.rewrite import rules
from jaxlock.rewrite.rules.by_hand import BY_HAND
from scripts.site.names import FLAGS, Entry

#: A history in which a name is lost or begins to warn.
_ENDS = re.compile(r"[hw].*l|w")
#: The options, and the names of the modules that ordinary programs use.
_EVERYDAY = re.compile(
    r"(jax(\.(Array|debug|export|image|lax|nn|numpy|ops|random|sharding|tree|tree_util))?"
    r"(\.(fft|initializers|linalg))?\.|jax\.scipy(\.\w+)?\.)?\w+"
)
_ADVISED = {*rules.BY_SYMBOL, *BY_HAND}


def data(catalog: Catalog, entries: Sequence[Entry]) -> dict[str, Any]:
    """The names that programs seldom use are most of the bytes, so they load on demand."""
    index, packages = api.load(), {change.package for change in changes.load().values()}
    beside = {}
    for release in catalog.releases():
        locked = catalog.outline(release).first.python_packages
        beside[release] = {x: locked[x] for x in IN_LINES if x in packages and x in locked}
    common, others = list[tuple[str, str]](), list[tuple[str, str]]()
    for entry in _public(entries):
        is_everyday = bool(_EVERYDAY.fullmatch(entry.name))
        has_advice = entry.name in _ADVISED or "replacement" in entry.notes
        (common if is_everyday or has_advice else others).append((entry.name, entry.history))
        for call in _arguments(entry):
            (common if is_everyday or call[0] in _ADVISED else others).append(call)
    return {
        "changes/main": {
            "releases": [each.version for each in index.releases],
            "jaxlibs": [each.beside.get("jaxlib") for each in index.releases],
            "measuredJaxlibs": flag_table.read().jaxlibs,
            "beside": beside,
            "results": _results(),
            "names": _by_history(common),
            "flags": _by_history((x.name, x.history) for x in entries if x.package == FLAGS),
        },
        "changes/others": _by_history(others),
    }


def _by_history(names: Iterable[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for name, history in names:
        if _ENDS.search(history):
            found.setdefault(history, []).append(name)
    return {history: " ".join(alike) for history, alike in found.items()}


def _public(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Yield JAX's public names and options.

    A name that has no rule of its own is left out if it went with its module, or if that module is
    only another one's alias.
    """
    own, modules = {x.name: x for x in entries if x.package == "jax"}, {*api.load().sections()}
    for name, entry in own.items():
        outer = name.rpartition(".")[0]
        went_with_it = outer in own and _ending(own[outer].history) == _ending(entry.history) != ""
        is_own = outer in modules or outer in ("", "jax.Array")
        is_listed = name in _ADVISED or (is_own and not went_with_it)
        if re.match(r"jax[._]", name) and "._" not in name and is_listed:
            yield entry


def _ending(history: str) -> str:
    return found[0] if (found := re.search(r"l\d+$", history)) else ""


def _arguments(entry: Entry) -> Iterator[tuple[str, str]]:
    for keyword, history in entry.notes.get("keywords", {}).items():
        if _ending(history) != _ending(entry.history):
            yield f"{entry.name}({keyword}=)", history


def _results() -> list[dict[str, Any]]:
    """Return the changes of behaviour. The functions of one measured row stay together."""
    found: dict[object, dict[str, Any]] = {}
    for change in changes.load().values():
        if change.since:
            shown = found.setdefault(id(change.row or change), _result(change))
            shown["names"] += change.concerns[: 1 if change.row else None]
    return [*found.values()]


def _result(change: Behaviour) -> dict[str, Any]:
    row = change.row
    shown: dict[str, Any] = {
        "package": change.package,
        "since": change.since,
        "effect": change.effect,
        "alters": change.alters_results,
    }
    if row:
        shown["summary"] = " ".join(filter(None, [row.now, row.only_for]))
        shown |= {"lastOld": row.last_old, "undoes": row.undoes, "undoneIn": row.undone_in}
        # A row has one example, which may be of a function that a written entry explains.
        explained = (x for x in row.functions if changes.explanation(row, x))
        shown["example"] = not any(f"{x}(" in row.example for x in explained) and row.example
    else:
        having = [x.version for x in api.load().releases if change.option_on(x.version)]
        shown |= {"summary": change.summary, "advice": change.advice, "setting": change.setting}
        shown["settingUpTo"] = having[-1] if having else None
    return {key: value for key, value in shown.items() if value} | {"names": []}
