"""Carries objects whose classes a script defines, without running that script.

Such a pickle names `__main__.Config`. A stand-in takes what the pickle gives the class, and gives
the same to the copy.
"""

from __future__ import annotations

import copyreg
import sys
import types
from typing import Any


class StandIn:
    def __new__(cls, *args: Any) -> StandIn:
        self = super().__new__(cls)
        self.args, self.is_called, self.state, self.elements, self.items = args, False, None, [], []
        return self

    args: tuple[Any, ...]
    is_called: bool
    state: Any
    elements: list[Any]
    items: list[tuple[Any, Any]]

    def __init__(self, *args: Any) -> None:
        self.is_called = True

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def append(self, element: Any) -> None:
        self.elements.append(element)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items.append((key, value))

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        new = vars(copyreg)["__newobj__"], (type(self), *self.args)
        start = (type(self), self.args) if self.is_called else new
        return *start, self.state, iter(self.elements), iter(self.items)


def install() -> list[str]:
    """Have every name in `__main__` be a stand-in. Returns the list of those that get asked for."""
    script, asked = types.ModuleType("__main__"), []

    def make(name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        asked.append(name)
        setattr(script, name, type(name, (StandIn,), {"__module__": "__main__"}))
        return vars(script)[name]  # type: ignore[no-any-return]

    vars(script)["__getattr__"] = make
    sys.modules["__main__"] = script
    return asked
