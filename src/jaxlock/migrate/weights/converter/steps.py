"""Carries out one step of a plan, and writes its result."""

from __future__ import annotations

import json
import os
import sys
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import description, orbax_folders, pickle_files, stand_ins
from .kinds import jax
from .plan import CannotKeep, Plan, Result


def main(path: str) -> None:
    plan, result = Plan(**json.loads(Path(path).read_bytes())), Result()
    sys.path += plan.folders
    # Without this, JAX would cut 64-bit arrays to 32 bits as it loads them.
    jax.config.update("jax_enable_x64", plan.needs_x64)
    of_a_script = stand_ins.install()
    try:
        (_check if plan.step == "check" else _convert)(plan, result)
    except CannotKeep as error:
        result.error = str(error)
    except Exception as error:  # unpickling runs any code
        result.error = traceback.format_exception_only(type(error), error)[-1].strip()
    if of_a_script:
        result.notes.append(
            f"The script that saved it defines {', '.join(of_a_script)}. The copy names the same, "
            "and the script was not run."
        )
    Path(plan.result).write_text(json.dumps(asdict(result)))


def _convert(plan: Plan, result: Result) -> None:
    is_folder, writes = os.path.isdir(plan.original), plan.step == "convert"
    if is_folder and writes:
        orbax_folders.write(plan, result.notes)
    result.is_unloadable = True
    if is_folder:
        loaded = orbax_folders.load_original(plan)
    else:
        pickle_files.allow_builtin_bfloat16()
        loaded = pickle_files.load(plan.original, plan)
    result.is_unloadable = False
    Path(plan.description).write_text(json.dumps(description.describe(_as_loaded(loaded))))
    if writes and not is_folder:
        pickle_files.write(loaded, plan, result.notes)


def _check(plan: Plan, result: Result) -> None:
    is_folder = os.path.isdir(plan.copy)
    loaded = orbax_folders.load(plan.copy) if is_folder else pickle_files.load(plan.copy, plan)
    original = json.loads(Path(plan.description).read_bytes())
    gained = description.compare(original, description.describe(_as_loaded(loaded)))
    result.arrays = description.count_arrays(original)
    if gained:
        more = f" and {len(gained) - 1} more" if gained[1:] else ""
        result.notes.append(f"With jax {jax.__version__}, its classes add {gained[0]}{more}.")


def _as_loaded(loaded: dict[str, Any]) -> Any:
    """Drop the wrappers around a single object, so that paths are those that the user knows."""
    tree = loaded[""] if [*loaded] == [""] else loaded
    return tree[0] if isinstance(tree, list) and len(tree) == 1 else tree
