"""Finds the saved weights that will not load on the new line, and converts them.

Finding executes nothing: `search` lists the files, `pickles` judges what `opcodes` reads from them,
and `checkpoints` judges Orbax's metadata. `conversion` runs the `converter` on both lines.
"""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from jaxlock._util import shell
from jaxlock._util.console import short
from jaxlock.migrate.report import SavedWeights
from jaxlock.migrate.scope import Scope
from jaxlock.migrate.weights import checkpoints, copies, pickles
from jaxlock.migrate.weights.search import MOST_ENTRIES, Search

#: The seconds for listing the folders, for reading one file, and for all of it.
_TO_LIST, _FOR_ONE, _FOR_ALL = 3, 2, 10


def unloadable(
    scope: Scope, new: Mapping[str, str], notes: list[str] | None = None
) -> list[SavedWeights]:
    """Return the pickles and checkpoints in a scope that will not load with these versions.

    What could not be judged is added to `notes`.
    """
    start = time.monotonic()
    search = Search(scope.root, scope.paths, start + _TO_LIST)
    found, unjudged = list[SavedWeights](), list[str]()
    for path in (*search.checkpoints, *search.candidates):
        deadline = min(time.monotonic() + _FOR_ONE, start + _FOR_ALL)
        faults = _faults(path, new, deadline) if time.monotonic() < deadline else None
        if faults is None:
            unjudged.append(scope.name(path))
        elif faults:
            found.append(_entry(scope, path, faults, new))
    if notes is not None and search.stopped_at:
        notes.append(
            f"The search for saved weights stopped in {scope.name(search.stopped_at)}, at its "
            f"limit of {MOST_ENTRIES:,} entries or {_TO_LIST} seconds."
        )
    if notes is not None and unjudged:
        notes.append(
            "These may be saved weights that were not judged, since they are unreadable, hold "
            f"Python's bytecode, or take too long to read: {short(', '.join(unjudged), 300)}."
        )
    return sorted(found, key=lambda each: each.file)


def _faults(path: Path, versions: Mapping[str, str], deadline: float) -> list[str] | None:
    """Return why saved weights will not load, or None if that could not be judged."""
    try:
        if path.is_dir():
            return [*checkpoints.faults(path)]
        contents = pickles.read(path, deadline)
    except OSError:
        return None
    faults = [*dict.fromkeys(pickles.faults(contents, versions))]
    # Bytecode loads in any Python that takes its fields, and crashes another one when it runs.
    has_bytecode = contents.has_bytecode and pickles.has_jax(contents)
    return None if not faults and (contents.is_cut_short or has_bytecode) else faults


def _entry(scope: Scope, path: Path, faults: list[str], new: Mapping[str, str]) -> SavedWeights:
    copy, deadline = copies.beside(path, scope.root), time.monotonic() + _FOR_ONE
    name, why = scope.name(path), f"It has {short(', and '.join(faults), 400)}."
    if copies.is_current(copy, path, deadline) and not _faults(copy, new, deadline):
        advice = f"Point your code at its converted copy, {scope.name(copy)}."
        return SavedWeights(name, f"{why} {advice}", scope.name(copy))
    if os.path.lexists(copy):
        why += f" {scope.name(copy)} is not a current copy of it, so move that away."
    typed = os.path.relpath(path)
    typed = os.path.join(os.curdir, typed) if typed.startswith("-") else typed
    return SavedWeights(name, f"{why} Run `jaxlock migrate --convert {shell.quote(typed)}`.")
