"""Puts `probe` into a trial's environment, and reads from its notes which JAX the command used."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jaxlock import libraries
from jaxlock._util import files
from jaxlock.environment import Environment
from jaxlock.trial.view import is_within

_MODULE = "_jaxlock_trial"
_BYTECODE = re.compile(r"__pycache__/([^./]+)\.[^/]+\.pyc$")


@dataclass
class Observed:
    started: bool = False
    """Whether the environment's Python ran."""
    imported: list[str] = field(default_factory=list)
    """The first file of each JAX and jaxlib that was imported."""
    library_lines: set[str] = field(default_factory=set)
    """The lines of the warnings and logs that installed libraries wrote."""


@contextlib.contextmanager
def observing(env: Environment, folder: Path, importable: Sequence[Path]) -> Iterator[Observed]:
    """Yield what was observed, which is filled in when the block ends.

    The `folder` gets the notes, and a sitecustomize that puts the probe into other Pythons.
    """
    notes, source = folder / "notes", files.read_text(Path(__file__).with_name("probe.py"))
    stack = ["jax", "jaxlib", *(each.module for each in libraries.IN_LINES.values())]

    def call(folders: Sequence[Path]) -> str:
        return f"start({str(notes)!a}, {[*map(str, folders)]!a}, {stack!a})\n"

    at_start = f"import {_MODULE}; {_MODULE}.{call(importable)}"
    own = {f"{_MODULE}.py": source, f"{_MODULE}.pth": at_start}
    files.write_text(folder / "sitecustomize.py", f"{source}\n{call(())}")
    files.write_text(notes, "")
    try:
        for name, text in own.items():
            files.write_text(env.site_packages / name, text)
        yield (observed := Observed())
    finally:
        for name in own:
            (env.site_packages / name).unlink(missing_ok=True)
    with notes.open("rb") as lines:
        for line in lines:
            with contextlib.suppress(ValueError):  # a process was killed while it wrote
                kind, text = json.loads(line)
                observed.started |= kind == "started"
                observed.imported += [text] if kind == "imported" else []
                observed.library_lines.update(text.splitlines() if kind == "library" else ())


def source_of(path: str) -> str:
    """Return the resolved path of a file or, for Python's bytecode, of its source."""
    return os.path.realpath(_BYTECODE.sub(r"\1.py", path))


def other_jax(env: Environment, imported: Iterable[str], opened: Iterable[str]) -> str | None:
    """Return the folder of a JAX outside the environment that the command used.

    The files that it opened show this for a Python that has no probe.
    """
    candidates = (source_of(path) for path in opened if "/jax/" in path and "__init__." in path)
    used = [*map(os.path.realpath, imported), *filter(_is_a_jax, candidates)]
    # In a copy of the user's environment, the packages are links.
    own = [
        *map(
            os.path.realpath, (env.prefix, env.site_packages / "jax", env.site_packages / "jaxlib")
        )
    ]
    others = (path for path in used if not any(is_within(path, folder) for folder in own))
    return next(map(os.path.dirname, others), None)


def _is_a_jax(path: str) -> bool:
    """Keras, TensorFlow Probability and others have a subpackage of that name."""
    package = Path(path).parent
    if package.name != "jax" or (package.parent / "__init__.py").exists():
        return False
    return package.parent.name.endswith("-packages") or (package / "version.py").exists()
