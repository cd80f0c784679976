"""Finds the changes of behaviour that affect a use of a name in source code."""

import ast
import functools
import re

from jaxlock.measured import changes
from jaxlock.measured.changes import Behaviour
from jaxlock.rewrite.calls import Invocation

#: The changes that a scan of the code can find.
BEHAVIOURS = tuple(each for each in changes.load().values() if each.concerns)


@functools.cache
def _by_concern() -> dict[str, list[Behaviour]]:
    found: dict[str, list[Behaviour]] = {}
    for change in BEHAVIOURS:
        for name in change.concerns:
            found.setdefault(name, []).append(change)
    return found


@functools.cache
def concerning(name: str) -> list[Behaviour]:
    """Return the changes that may affect a use of this name."""
    outer = concerning(name.rpartition(".")[0]) if "." in name else []
    return [*dict.fromkeys([*outer, *_by_concern().get(name, ())])]


def affects(change: Behaviour, call: Invocation | None) -> bool:
    """Whether a change affects a use of one of its names. `call` is None if the use is no call."""
    if not (only := change.only_calls):
        return True
    if not call or len(call.args) < only.min_arguments:
        return False
    keywords = {each.arg: each.value for each in call.node.keywords}
    if only.without in keywords:
        return False
    if not only.passing:
        return True
    given = [] if only.position is None else call.args[only.position :][:1]
    given += [keywords[only.passing]] if only.passing in keywords else []
    return any(not (only.unless and re.search(only.unless, ast.unparse(x))) for x in given)
