"""Finds the changes of behaviour that affect a use of a name in source code."""

import ast
import functools
import re

from jaxlock.measured import changes
from jaxlock.measured.changes import Behaviour

#: The changes that a scan of the code can find.
BEHAVIOURS = tuple(each for each in changes.load().values() if each.concerns)


@functools.cache
def concerning(name: str) -> list[Behaviour]:
    """Return the changes that may affect a use of this name."""
    return [x for x in BEHAVIOURS if any(f"{name}.".startswith(f"{y}.") for y in x.concerns)]


def affects(change: Behaviour, call: ast.Call | None) -> bool:
    """Whether a change affects a use of one of its names. `call` is None if the use is no call."""
    if not (only := change.only_calls):
        return True
    if not call or len(call.args) < only.min_arguments:
        return False
    keywords = {each.arg: each.value for each in call.keywords}
    if only.without in keywords:
        return False
    if not only.passing:
        return True
    given = [] if only.position is None else call.args[only.position :][:1]
    given += [keywords[only.passing]] if only.passing in keywords else []
    return any(not (only.unless and re.search(only.unless, ast.unparse(x))) for x in given)
