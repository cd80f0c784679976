"""Writes pickles that rebuild JAX's values through public functions, which every line has."""

from __future__ import annotations

import functools
import importlib.util
import pickle
import sys
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from . import kinds
from .kinds import jax
from .plan import Plan

#: Every line's Python reads it, and it has no limit on the size of an array.
_PROTOCOL = 4


class _Expression:
    """Stands for a value that the reader of the pickle computes."""

    def __call__(self, *args: Any, **keywords: Any) -> _Call:
        if keywords:
            return _Call(_Partial(self, keywords), args)
        return _Call(self, args)


class _Name(_Expression):
    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name


class _Call(_Expression):
    def __init__(self, function: _Expression, args: tuple[Any, ...]) -> None:
        self.function, self.args = function, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.args


class _Partial(_Expression):
    def __init__(self, function: Callable[..., Any], keywords: dict[str, Any]) -> None:
        self.function, self.keywords = function, keywords

    def __reduce__(self) -> Any:
        return functools.partial(self.function, **self.keywords).__reduce__()


_getattr, _import = _Name("builtins", "getattr"), _Name("importlib", "import_module")


class Pickler(pickle._Pickler):
    """Only the pickler that is written in Python lets us choose the name of a function."""

    def __init__(self, file: IO[bytes], plan: Plan, notes: list[str]) -> None:
        super().__init__(file, _PROTOCOL)
        self._plan, self._notes, self._is_marked = plan, notes, False

    def save(self, value: Any, save_persistent_id: bool = True) -> None:
        base: Any = super()
        write = vars(self)["write"]
        if not self._is_marked:  # the reader puts it on its stack, and drops it
            self._is_marked = True
            base.save(self._plan.mark)
            write(pickle.POP)
        if kinds.is_named(value):
            value = self._renamed(value)
        if isinstance(value, _Name):
            write(pickle.GLOBAL + f"{value.module}\n{value.name}\n".encode())
        else:
            base.save(value, save_persistent_id)

    def reducer_override(self, value: Any) -> Any:
        call = self._rebuilt(value)
        return call.__reduce__() if call else NotImplemented

    def _renamed(self, value: Any) -> Any:
        """Return a name of a class or function that both lines have, or else the value itself."""
        module, _, name = kinds.name_of(value).partition(":")
        if self._plan.old_numpy and module.startswith("numpy._core."):
            return _Name(module.replace("._core", ".core"), name)
        if moved := self._plan.moved.get(f"{module}.{name}"):
            present = _Name("builtins", "filter")(importlib.util.find_spec, (module, moved))
            return _getattr(_import(_Name("builtins", "next")(present)), name)
        if module.startswith(("jax.", "jaxlib.")) or f"{module}.{name}" in self._plan.lacking:
            public = kinds.public_name(value)
            return _Name(*public) if public else value
        return value

    def _rebuilt(self, value: Any) -> _Call | None:
        """Return the call that makes a value again, if its own pickle depends on the release."""
        if kinds.is_key(value):
            return _key(*kinds.key_parts(value))
        if kinds.is_array(value):
            return self._array(value)
        if isinstance(value, np.dtype) and kinds.is_extension_type(value):
            home = "ml_dtypes" if "ml_dtypes" in sys.modules else "jax.numpy"
            return _Name("numpy", "dtype")(_Name(home, value.name))
        if kinds.is_a(value, "jax", "PyTreeDef"):
            tree = value.unflatten([0] * value.num_leaves)
            return _Name("jax.tree_util", "tree_structure")(tree)
        if kinds.is_a(value, "jax", "ShapeDtypeStruct"):
            weak = {"weak_type": True} if getattr(value, "weak_type", False) else {}
            return _Name("jax", "ShapeDtypeStruct")(value.shape, value.dtype, **weak)
        if kinds.is_partition_spec(value) and hasattr(jax, "sharding"):
            return _Name("jax.sharding", "PartitionSpec")(*value)
        if kinds.is_precision(value):
            return _getattr(_Name("jax.lax", "Precision"), value.name)
        if kinds.is_haiku_mapping(value):
            return _Name("haiku.data_structures", "to_immutable_dict")(dict(value))
        if parts := kinds.variable_parts(value):
            kind, content, metadata = parts
            made = _Call(_Partial(kind, metadata), (content,))
            is_state = kinds.is_a(value, "flax", "VariableState")
            return _getattr(made, "to_state")() if is_state else made
        return None

    def _array(self, array: Any) -> _Call:
        host, zero = np.asarray(array), kinds.weak_zero(array)
        if zero is not None:
            return _Name("jax.numpy", "full_like")(zero, host, None, host.shape)
        if array.aval.weak_type:
            self._notes.append(f"The weakly typed {host.dtype} arrays are no longer weakly typed.")
        return _Name("jax", "device_put")(host)


def _key(tag: str, data: Any) -> _Call:
    name, old_name = kinds.KEY_IMPLEMENTATIONS[tag]
    data = _Name("jax", "device_put")(data)
    # The oldest lines with typed keys have only a private way, so the reader takes the one it has.
    private = _getattr(_import("jax._src"), "prng", None)
    wrap = _getattr(_import("jax.random"), "wrap_key_data", _getattr(private, "random_wrap", None))
    return wrap(data, impl=_getattr(private, old_name, name))
