"""Runs in each Python of a trial. It notes which JAX is imported, and what libraries log.

jaxlock copies this file into the environment, where a .pth file calls `start`. So it imports
nothing of jaxlock, and has the syntax of the oldest Python that a job may switch to.
"""

from __future__ import annotations

import json
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any

#: JAX calls the user's own functions from these files, and one of those may be a logger's.
_CALLING_BACK = ("debugging.py", "callback.py", "tree_util.py")
_ABOUT_CODE = (
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    SyntaxWarning,
    ImportWarning,
    ResourceWarning,
)


def start(notes: str, folders: Sequence[str], libraries: Sequence[str]) -> None:
    """Make the `folders` importable, and add a line of JSON to `notes` for each event."""
    if hasattr(sys, "_jaxlock_trial"):
        return
    vars(sys)["_jaxlock_trial"] = folders  # the recorder of `compare` takes the root from here
    site = os.path.dirname(__file__)
    stack = tuple(os.path.join(site, name, "") for name in libraries)

    def note(kind: str, text: str) -> None:
        with open(notes, "ab", buffering=0) as file:
            file.write(json.dumps([kind, text]).encode() + b"\n")

    class Finder:
        @staticmethod
        def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
            # A library that only asks whether JAX is installed comes here by another way.
            if name not in ("jax", "jaxlib") or sys._getframe(2).f_code.co_name == "find_spec":
                return None
            others = (x for x in sys.meta_path if x is not Finder and hasattr(x, "find_spec"))
            spec = next(filter(None, (x.find_spec(name, path, target) for x in others)), None)
            if spec and spec.origin:
                note("imported", os.path.abspath(spec.origin))
            return spec

    format_record, format_warning = logging.Handler.format, warnings.formatwarning

    def formatted_record(handler: logging.Handler, record: logging.LogRecord) -> str:
        text, source = format_record(handler, record), record.pathname
        is_warning = record.levelno >= logging.WARNING and source.startswith(site)
        is_a_librarys = is_warning or source.startswith(stack) or record.name == "py.warnings"
        if is_a_librarys and not source.endswith(_CALLING_BACK):
            note("library", text)
        return text

    def formatted_warning(message: Any, category: type[Warning], *more: Any, **named: Any) -> str:
        text = format_warning(message, category, *more, **named)
        if issubclass(category, _ABOUT_CODE) or _issuer(sys._getframe(1)).startswith(site):
            note("library", text)
        return text

    if folders:
        position = sys.path.index(site) if site in sys.path else len(sys.path)
        sys.path[position:position] = folders
        note("started", sys.executable)
    sys.meta_path.insert(0, Finder)
    logging.Handler.format = formatted_record  # type: ignore[assignment]
    warnings.formatwarning = formatted_warning


def _issuer(frame: FrameType) -> str:
    """Return the file that issued a warning. The warning's own text names that file's caller."""
    plumbing = ("warnings", "_py_warnings", "logging")
    while frame.f_back and frame.f_globals.get("__name__") in plumbing:
        frame = frame.f_back
    return frame.f_code.co_filename
