"""Finds the installed packages that a failure lies in, and those that it names."""

import re
from collections.abc import Iterable
from functools import cached_property

from jaxlock.environment import Environment
from jaxlock.requirement import is_lines_own
from jaxlock.trial.result import Run

_NAMED = re.compile(r"""(?:module|from) '([\w.]+)'|named '(\w+\.[\w.]+)'|`(np|numpy)\.\w+`""")
_MISSING = re.compile(r"No module named '([\w.]+)'")


class Blame:
    def __init__(self, run: Run, env: Environment) -> None:
        self.failure, self.installed = run.failure, env.importable()
        self.versions = {name: x.version.partition("+")[0] for name, x in self.installed.items()}
        """With no mark of a patch."""
        frames = [x for x in self.failure.frames if not (x.standard or x.path.startswith("<"))]
        own = [depth for depth, each in enumerate(frames) if not each.inside]
        below = frames[own[-1] + 1 :] if own else frames
        self.running = self._packages(each.inside or "" for each in reversed(below))
        """Whose code ran below the user's last line, innermost first. JAX is left out."""
        found = _NAMED.findall(self.failure.raised)
        modules = (re.sub("^np$", "numpy", "".join(each)).replace(".", "/") for each in found)
        explained = (each.package for each in self.failure.errors if each.package in self.installed)
        self.named = [*dict.fromkeys([*self._packages(modules), *filter(None, explained)])]
        """Those that the error or its explanation speaks of."""
        self.named = [name for name in self.named if not is_lines_own(name)]

    @property
    def missing_module(self) -> str | None:
        """The module that could not be imported, if no installed package has its top level."""
        found = _MISSING.search(self.failure.raised)
        return found[1] if found and ("." not in found[1] or not self._owner(found[1])) else None

    def _packages(self, paths: Iterable[str]) -> list[str]:
        owners = dict.fromkeys(filter(None, map(self._owner, paths)))
        return [name for name in owners if not is_lines_own(name)]

    def _owner(self, path: str) -> str | None:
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
