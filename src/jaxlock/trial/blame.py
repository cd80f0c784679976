"""Finds the installed packages that a failure lies in, and those that it names."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from jaxlock.environment import Distribution
from jaxlock.requirement import is_lines_own
from jaxlock.trial.result import Run

if TYPE_CHECKING:
    from jaxlock.diagnosis.explain.frames import Frame

_NAMED = re.compile(r"""(?:module|from) '([\w.]+)'|named '(\w+\.[\w.]+)'|`(np|numpy)\.\w+`""")
_MISSING = re.compile(r"No module named '([\w.]+)'")

_CHAINED = re.compile(rf"{_MISSING.pattern}\s+(?:The above exception|During handling of)")


class Blame:
    def __init__(self, run: Run, installed: Mapping[str, Distribution]) -> None:
        self.failure, self.installed, self._output = run.failure, installed, run.output
        self.versions = {name: x.version.partition("+")[0] for name, x in self.installed.items()}
        """With no mark of a patch."""
        self.frames = [*self._owned_frames()][::-1]
        """Each frame with its package, or with None if it is the user's own. Innermost first."""
        below = [name for name, _ in self.frames]
        self.running = _besides_jax(below[: below.index(None)] if None in below else below)
        """Whose code ran below the user's last line, innermost first. JAX is left out."""
        explained = (each.package for each in self.failure.errors if each.package in self.installed)
        self.named = _besides_jax([*map(self.owner, self.named_modules), *explained])
        """Those that the error or its explanation speaks of."""

    @property
    def named_modules(self) -> list[str]:
        found = _NAMED.findall(self.failure.raised)
        return [re.sub("^np$", "numpy", "".join(each)) for each in found]

    @property
    def missing_module(self) -> str | None:
        """The module that could not be imported, if no installed package has its top level."""
        # A library may catch that error, and raise an ImportError in its own words.
        is_reworded = self.failure.kind in ("ImportError", "ModuleNotFoundError")
        found = _MISSING.findall(self.failure.raised) or _CHAINED.findall(
            self._output * is_reworded
        )
        module: str = found[-1] if found else ""
        return module if module and ("." not in module or not self.owner(module)) else None

    def _owned_frames(self) -> Iterator[tuple[str | None, "Frame"]]:
        caller = None
        for frame in self.failure.frames:
            if frame.standard or frame.path.startswith("<"):
                continue
            if frame.inside:
                if caller := self.owner(frame.inside):
                    yield caller, frame
                continue
            # Cython and mypyc give a path within the source that was compiled, and no source line.
            is_compiled = caller and not frame.source and not frame.path.startswith("/")
            caller = self.owner(frame.path.removeprefix("src/")) if is_compiled else None
            yield caller, frame

    def owner(self, path: str) -> str | None:
        """Return the package that has a file or module, or else the nearest module above it."""
        parts = path.removesuffix(".py").replace(".", "/").split("/")
        above = ("/".join(parts[:count]) for count in range(len(parts), 0, -1))
        return next(filter(None, map(self._owners.get, above)), None)

    @cached_property
    def _owners(self) -> dict[str, str]:
        """By module, as a path with no suffix. A namespace has no `__init__.py`, and no owner."""
        return {
            path.partition(".")[0].removesuffix("/__init__"): name
            for name, dist in self.installed.items()
            for path in dist.files()
            if path.endswith((".py", ".so", ".pyd"))
        }


def _besides_jax(names: Iterable[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name and not is_lines_own(name)]
