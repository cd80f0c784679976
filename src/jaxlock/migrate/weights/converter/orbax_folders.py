"""Copies an Orbax checkpoint with metadata that needs no particular devices, and restores both.

The arrays' own files stay as they are.
"""

from __future__ import annotations

import importlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

from . import kinds
from .kinds import jax
from .plan import MARK_FILE, CannotKeep, Plan


def load(path: str) -> dict[str, Any]:
    """Restore each tree of a checkpoint with no target."""
    return {name: _restore(Path(path, name)) for name in _trees(Path(path))}


def load_original(plan: Plan) -> dict[str, Any]:
    """Restore the original onto the devices that its copy gets, since its own are not here."""
    orbax = importlib.import_module("orbax.checkpoint")

    def like(leaf: Any) -> Any:
        if kinds.is_array(leaf):
            return orbax.ArrayRestoreArgs(sharding=leaf.sharding)
        return orbax.RestoreArgs()

    trees = {}
    for name in _trees(Path(plan.original)):
        folder, keywords = Path(plan.original, name), {}
        if (folder / "_sharding").exists():
            keywords["restore_args"] = jax.tree_util.tree_map(like, _restore(Path(plan.copy, name)))
        trees[name] = _restore(folder, **keywords)
    return trees


def write(plan: Plan, notes: list[str]) -> None:
    # The copies of read-only files must be writable.
    shutil.copytree(plan.original, plan.copy, copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(plan.copy):
        os.chmod(folder, os.stat(folder).st_mode | 0o700)
    Path(plan.copy, MARK_FILE).write_text(plan.mark)
    for name in _trees(Path(plan.copy)):
        tree = Path(plan.copy, name)
        if (tree / "_sharding").exists():
            _replicate(tree, notes)


def _trees(checkpoint: Path) -> list[str]:
    """Return the folders in a checkpoint that hold a tree. Other items are only copied."""
    folders = [checkpoint, *sorted(checkpoint.iterdir())]
    trees = [x for x in folders if (x / "_METADATA").is_file() or (x / "checkpoint").is_file()]
    if not trees:
        raise CannotKeep("it has no saved tree")
    return ["" if each == checkpoint else each.name for each in trees]


def _restore(tree: Path, **keywords: Any) -> Any:
    orbax = importlib.import_module("orbax.checkpoint")
    return orbax.PyTreeCheckpointer().restore(str(tree), **keywords)


def _replicate(tree: Path, notes: list[str]) -> None:
    """Have every array replicated on the devices of whoever restores it."""
    names = json.loads((tree / "_sharding").read_bytes())

    def on_devices(count: int) -> None:
        mesh = {"shape": [count], "axis_names": ["devices"], "partition_spec": []}
        sharding = json.dumps({"sharding_type": "NamedSharding", **mesh})
        (tree / "_sharding").write_text(json.dumps(dict.fromkeys(names, sharding)))

    on_devices(-1)  # Orbax reshapes the list of devices to this
    try:
        _restore(tree)
    except Exception:  # an old Orbax compares the count first. Any other error comes again.
        on_devices(1)
        notes.append(
            "The old line's Orbax needs a fixed number of devices, so the copy is for one. "
            "On several, give restore a target or restore_args."
        )
