"""Recognises the values whose pickles differ between releases, on every line."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import numpy as np

from .plan import CannotKeep

jax: Any = importlib.import_module("jax")
jnp: Any = importlib.import_module("jax.numpy")

#: By its tag, the name of an implementation of random keys, and what jax._src.prng called it.
KEY_IMPLEMENTATIONS = {
    "fry": ("threefry2x32", "threefry_prng_impl"),
    "rbg": ("rbg", "rbg_prng_impl"),
    "urbg": ("unsafe_rbg", "unsafe_rbg_prng_impl"),
}
_ZEROS = {"f": 0.0, "i": 0, "c": 0j}


def is_a(value: object, package: str, *names: str) -> bool:
    """Whether a value is of a class with one of these names, in whichever module of a package."""
    classes = type(value).__mro__
    return any(x.__name__ in names and str(x.__module__).startswith(package) for x in classes)


def is_key(value: object) -> bool:
    return is_a(value, "jax", "PRNGKeyArray", "PRNGKeyArrayImpl")


def key_parts(key: Any) -> tuple[str, Any]:
    """Return the tag of a typed key's implementation, and its data."""
    implementation = key._impl if hasattr(key, "_impl") else key.impl
    tag = getattr(implementation, "tag", None)
    if tag == "?":  # a pickle from before the field `name` was added has its tag in that field
        tag = getattr(implementation, "name", None)
    if tag not in KEY_IMPLEMENTATIONS:
        raise CannotKeep("is a random key with an implementation of its own")
    return tag, np.asarray(key._base_array)


def is_array(value: object) -> bool:
    return isinstance(value, jnp.ndarray) and not isinstance(value, (np.ndarray, np.generic))


def weak_zero(array: Any) -> complex | None:
    """Return the Python number from which a weakly typed array can be made again, if one can."""
    zero = _ZEROS.get(array.dtype.kind) if array.aval.weak_type else None
    return zero if zero is not None and jnp.asarray(zero).dtype == array.dtype else None


def is_extension_type(dtype: Any) -> bool:
    """Whether a dtype is one that NumPy lacks, such as bfloat16."""
    return dtype.type.__module__ != "numpy" and not issubclass(dtype.type, np.void)


def is_partition_spec(value: object) -> bool:
    return is_a(value, "jax", "PartitionSpec", "P")


def is_precision(value: object) -> bool:
    return is_a(value, "jax", "Precision", "PrecisionConfig_Precision")


def is_haiku_mapping(value: object) -> bool:
    return is_a(value, "haiku", "FlatMap", "FlatMapping")


def variable_parts(value: Any) -> tuple[type, Any, dict[str, Any]] | None:
    """Return the class, value and metadata of an entry of an NNX state, or None for anything else.

    Old releases keep a variable's hooks in its metadata even if there are none.
    """
    if is_a(value, "flax", "VariableState"):
        kind, content = value.type, value.value
    elif is_a(value, "flax.nnx", "Variable"):
        kind = type(value)
        content = value.get_raw_value() if hasattr(kind, "get_raw_value") else value.raw_value
    else:
        return None
    metadata = value.get_metadata().items()
    return kind, content, {x: y for x, y in metadata if not (x.endswith("_hooks") and y == ())}


def name_of(value: Any) -> str:
    """Return `module:name` for a class or a function."""
    module = getattr(value, "__module__", None) or "numpy"  # its ufuncs had none
    return f"{module}:{getattr(value, '__qualname__', None) or value.__name__}"


def public_name(value: Any) -> tuple[str, str] | None:
    """Return the shortest public module that exports a class or a function, and its name there."""
    package, name = name_of(value).partition(":")[0].partition(".")[0], value.__name__
    package = "jax" if package == "jaxlib" else package
    modules = (x for x in [*sys.modules] if x.partition(".")[0] == package and "._" not in x)
    having = [x for x in modules if getattr(sys.modules[x], "__dict__", {}).get(name) is value]
    return (min(having, key=lambda x: (x.count("."), len(x), x)), name) if having else None


def is_named(value: object) -> bool:
    """Whether pickle stores a value by its name."""
    return isinstance(value, type) or (callable(value) and hasattr(value, "__name__"))
