"""Loads a file of pickles with the user's usual call, and writes one of the same kind."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import pickle
import shutil
import zipfile
from typing import IO, Any

import numpy as np

from . import containers, kinds
from .plan import Plan
from .portable import Pickler


def load(path: str, plan: Plan) -> dict[str, list[Any]]:
    """Return the objects in each member of a .npz that has any, or those of the file under ""."""
    with open(path, "rb") as file:
        if plan.is_joblib:
            return {"": [importlib.import_module("joblib").load(path)]}
        return {name: _objects(stream) for name, stream in containers.streams(file)}


def allow_builtin_bfloat16() -> None:
    """Before ml_dtypes, pickle looked for bfloat16 in `builtins`, where users had to put it."""
    vars(builtins)["bfloat16"] = np.dtype(kinds.jnp.bfloat16).type


def _objects(stream: Any) -> list[Any]:
    header = containers.npy_header(stream)
    if header:
        return [pickle.load(stream)] if containers.has_objects(header) else []
    objects = []
    while containers.peek(stream):
        objects.append(pickle.load(stream))
    return objects


def write(loaded: dict[str, list[Any]], plan: Plan, notes: list[str]) -> None:
    """joblib reads plain pickles too, so its files need no form of their own."""

    def copy(name: str, source: Any, target: IO[bytes]) -> None:
        target.write(containers.npy_header(source))
        for each in loaded[name]:
            Pickler(target, plan, notes).dump(each)
        if not loaded[name]:
            shutil.copyfileobj(source, target)

    with open(plan.original, "rb") as old, open(plan.copy, "xb") as new:
        start = containers.peek(old)
        if not start.startswith(containers.ZIP):
            opener = containers.compression(start)
            with opener(new, "wb") if opener else contextlib.nullcontext(new) as target:
                copy(*next(containers.streams(old)), target)
            return
        with zipfile.ZipFile(plan.original) as archive:
            method = archive.infolist()[0].compress_type
        with zipfile.ZipFile(new, "w", method) as archive:
            for name, source in containers.streams(old):
                with archive.open(name, "w", force_zip64=True) as member:
                    copy(name, source, member)
