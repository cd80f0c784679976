"""Says whose code a callable is, and what its public name is."""

from __future__ import annotations

import functools
import re
import sys
import types
from typing import Any

from .arrays import is_array, module_of_type
from .instrument import OPERATORS
from .start import is_users

USER, LIBRARY, NUMPY, OTHER = "user", "library", "numpy", "other"
#: The first compute through an array's operators, and the others take numbers out of JAX.
_BUILTINS = {id(each): USER for each in (abs, sum, round, pow, max, min, divmod, functools.reduce)}
_BUILTINS |= {id(each): NUMPY for each in (print, float, int)}
_BUILTINS |= {id(each): LIBRARY for each in OPERATORS.values()}
_STAND_INS: dict[object, Any] = {}


def unwrapped(callee: Any) -> Any:
    while isinstance(callee, functools.partial):
        callee = callee.func
    return callee


def module_of(callee: Any) -> str:
    """Return the module whose code runs first, which for a wrapper is not its `__module__`."""
    callee = unwrapped(callee)
    if isinstance(callee, type):
        return module_of_type(callee)
    if isinstance(callee, types.BuiltinFunctionType):
        return "jax" if is_array(callee.__self__) else callee.__module__ or "builtins"
    function = (
        getattr(callee, "__func__", callee) if isinstance(callee, types.MethodType) else callee
    )
    if not isinstance(function, types.FunctionType):
        method = getattr(type(function), "__call__", None)  # noqa: B004
        if not isinstance(method, types.FunctionType):
            return module_of_type(type(function))
        function = method
    return str(function.__globals__.get("__name__"))


def owner(callee: Any) -> str:
    """Return USER, LIBRARY for JAX and what is built on it, NUMPY or OTHER."""
    return _BUILTINS.get(id(callee)) or _owner_of_module(module_of(callee))


@functools.cache
def _owner_of_module(name: str) -> str:
    top = name.partition(".")[0]
    if top in ("numpy", "scipy"):
        return NUMPY
    if name == "__main__" or is_users(getattr(sys.modules.get(name), "__file__", None) or ""):
        return USER
    if top in ("jax", "jaxlib", __package__):
        return LIBRARY
    own = [x for other, x in [*sys.modules.items()] if other.partition(".")[0] == top]
    values = (value for each in own for value in [*getattr(each, "__dict__", {}).values()])
    modules = (each for each in values if type(each) is types.ModuleType)
    return LIBRARY if any(each.__name__ in ("jax", "jax.numpy") for each in modules) else OTHER


def package_of(callee: Any) -> str:
    """Return the top module of a library's callable, or "" for another."""
    if own_name := _given_name(callee):
        return own_name.partition(".")[0]
    if owner(callee) != LIBRARY:
        return ""
    top = module_of(callee).partition(".")[0]
    return "jax" if top in ("jaxlib", "_operator", __package__) else top


def is_transformed(callee: Any) -> bool:
    """Whether it is a function of the user's that JAX has transformed, as with grad or jit."""
    claimed = (getattr(unwrapped(callee), "__module__", None) or "jax").partition(".")[0]
    is_jaxs_own = claimed in ("jax", "jaxlib", "numpy", "scipy", "_operator")
    return not is_jaxs_own and package_of(callee) == "jax"


def _given_name(callee: Any) -> str:
    callee = unwrapped(callee)
    is_ours = isinstance(callee, types.FunctionType) and module_of(callee).startswith(__package__)
    return str(vars(callee).get("public_name", "")) if is_ours else ""


def public_name(callee: Any, source: str = "") -> str:
    """Return a name such as `flax.linen.Dense`, or "". Of two aliases, `source` has the one."""
    if own_name := _given_name(callee):
        return own_name
    callee, package = unwrapped(callee), package_of(callee)
    if not package:
        return ""
    if (instance := getattr(callee, "__self__", None)) is not None:
        method = getattr(callee, "__name__", "").lstrip("_")
        if is_array(instance):
            return f"jax.numpy.{method}" if hasattr(sys.modules["jax.numpy"], method) else ""
        kinds = (instance if isinstance(instance, type) else type(instance)).__mro__
        found = next(filter(None, (_exported(each, package, source) for each in kinds)), "")
        return found and f"{found}.{method}"
    name = _exported(callee, package, source)
    return name or ("" if package == "jax" else _exported(type(callee), package, source))


def stand_in(callee: Any, site: str, source: str) -> Any:
    """Return a function that has a callee's public name and nothing else of it, or None."""
    key = site, type(callee), str(getattr(callee, "__name__", ""))
    if key not in _STAND_INS:

        def named() -> None: ...

        vars(named)["public_name"] = name = public_name(callee, source)
        _STAND_INS[key] = named if name else None
    return _STAND_INS[key]


def _exported(value: Any, package: str, source: str) -> str:
    found = [
        f"{module}.{name}"
        for module, each in [*sys.modules.items()]
        if module.partition(".")[0] == package and "._" not in module
        for name, member in [*getattr(each, "__dict__", {}).items()]
        if member is value and not name.startswith("_")
    ]
    words = set(re.findall(r"\w+", source))

    def rank(name: str) -> tuple[bool, bool, int, str]:
        return name.rpartition(".")[2] not in words, ".numpy." not in name, name.count("."), name

    return min(found, key=rank, default="")
