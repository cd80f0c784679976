"""Describes a tree in terms that are the same on every line, and compares two descriptions."""

from __future__ import annotations

import enum
import hashlib
import importlib
import struct
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from . import kinds
from .plan import CannotKeep
from .stand_ins import StandIn

_PLAIN = (type(None), bool, int, float, complex, str, bytes, bytearray, range, slice)

#: By the path of each node: the `module:name` of its class if that counts, and all else about it.
Description = dict[str, list[str]]
_Children = Iterable[tuple[str, Any]]


def describe(tree: Any) -> Description:
    return dict(_rows(tree, "", {}))


def count_arrays(description: Description) -> int:
    return sum(" array of " in text for _, text in description.values())


def compare(original: Description, copy: Description) -> list[str]:
    """Raise if the copy differs. Returns the fields that its classes have gained on this line."""
    for path, (kind, text) in original.items():
        if path not in copy:
            raise CannotKeep(f"{path} is missing")
        if text != copy[path][1] or not _is_same_name(kind, copy[path][0]):
            found, wanted = (" ".join(each[path]).strip() for each in (copy, original))
            raise CannotKeep(f"{path or 'the top'} is {found}, and not {wanted}")
    return [path for path in copy if path not in original]


def _is_same_name(one: str, other: str) -> bool:
    """A class may have moved within its package, or have become an alias of another."""
    (module, _, name), (other_module, _, other_name) = one.partition(":"), other.partition(":")
    if name == other_name and module.partition(".")[0] == other_module.partition(".")[0]:
        return True
    try:
        return kinds.name_of(getattr(importlib.import_module(module), name)) == other
    except (ImportError, AttributeError, ValueError):
        return False


def _rows(value: Any, path: str, above: dict[int, str]) -> Iterator[tuple[str, list[str]]]:
    if id(value) in above:
        yield path, ["", f"the same as {above[id(value)] or 'the top'}"]
        return
    try:
        kind, text, children = _node(value)
    except CannotKeep as error:
        raise CannotKeep(f"{path or 'the top'} {error}") from None
    yield path, [kind, text]
    above[id(value)] = path
    for step, child in children:
        yield from _rows(child, path + step, above)
    del above[id(value)]


def _node(value: Any) -> tuple[str, str, _Children]:
    if type(value) in _PLAIN:
        return "", _plain(value), ()
    if kinds.is_named(value):
        if "<" in (name := kinds.name_of(value)):
            raise CannotKeep(f"is {name}, whose bytecode suits only the Python that saved it")
        if not isinstance(value, types.MethodType):
            return name, "", ()
        return "", f"the method {value.__name__}", [(".__self__", value.__self__)]
    if found := _of_jax(value):
        return "", *found
    if parts := kinds.variable_parts(value):
        kind, content, metadata = parts
        return kinds.name_of(kind), "", [(".value", content), *_attributes(metadata)]
    return kinds.name_of(type(value)), *_of_python(value)


def _of_jax(value: Any) -> tuple[str, _Children] | None:
    """Describe a value of JAX's or NumPy's, whose class depends on the release."""
    if kinds.is_key(value):
        tag, data = kinds.key_parts(value)
        return f"a {tag} key {_bits(data)}", ()
    if kinds.is_array(value):
        weak = "" if kinds.weak_zero(value) is None else "weakly typed "
        return f"a {weak}JAX {_bits(np.asarray(value))}", ()
    if type(value) is np.ndarray and value.dtype.hasobject:
        elements = enumerate(value.ravel().tolist())
        return f"{value.shape} objects", [(f"[{i}]", x) for i, x in elements]
    if type(value) is np.ndarray or isinstance(value, np.generic):
        if kinds.is_extension_type(value.dtype) and hasattr(kinds.jnp, value.dtype.name):
            kinds.jnp.asarray(np.zeros(1, value.dtype))  # it may load, and yet be refused
        return f"a NumPy {'scalar ' * isinstance(value, np.generic)}{_bits(np.asarray(value))}", ()
    if isinstance(value, np.dtype):
        return f"the dtype {value}", ()
    if kinds.is_a(value, "jax", "PyTreeDef"):
        return "a treedef", [(".unflatten()", value.unflatten([0] * value.num_leaves))]
    if kinds.is_a(value, "jax", "ShapeDtypeStruct"):
        if getattr(value, "sharding", None) is not None:
            raise CannotKeep("is a ShapeDtypeStruct with a sharding")
        return f"the shape {value.shape} of {value.dtype} {getattr(value, 'weak_type', False)}", ()
    if kinds.is_partition_spec(value):
        axes = [sorted(getattr(value, name, None) or ()) for name in ("unreduced", "reduced")]
        return f"a PartitionSpec {axes}", [("[:]", tuple(value))]
    if kinds.is_precision(value):
        return f"the precision {value.name}", ()
    if kinds.is_haiku_mapping(value):
        return f"a Haiku mapping of {len(value)}", _entries(value)
    return None


def _of_python(value: Any) -> tuple[str, _Children]:
    if isinstance(value, StandIn):
        return "", _attributes(vars(value))
    if isinstance(value, enum.Enum):
        return value.name, ()
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return "", _attributes({name: value[i] for i, name in enumerate(value._fields)})
    if isinstance(value, Mapping):
        return f"of {len(value)}", _entries(value)
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=_key)
    if isinstance(value, (list, tuple)):
        if len(value) > 100 and all(type(each) in _PLAIN for each in value):
            return f"of {len(value)} {_digest(ascii([*map(_plain, value)]).encode())}", ()
        return f"of {len(value)}", [(f"[{i}]", x) for i, x in enumerate(value)]
    if isinstance(value, PurePath):
        return str(value), ()
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return reduced, ()
    _, args, state, elements, items = (*reduced, None, None, None)[:5]
    parts: dict[str, Any] = {"[:]": [*(elements or ())], ".items()": [*(items or ())]}
    # With a state, the arguments only say how this release makes an empty object.
    parts.update({".__reduce__()": args} if state is None else {})
    own = _attributes(state) if isinstance(state, dict) else [(".__getstate__()", state)]
    return "", [*own, *((step, part) for step, part in parts.items() if part)]


def _attributes(values: Mapping[str, Any]) -> _Children:
    return [(f".{name}", value) for name, value in values.items()]


def _entries(mapping: Mapping[Any, Any]) -> _Children:
    return [(f"[{_key(key)}]", value) for key, value in mapping.items()]


def _key(key: Any) -> str:
    """Name a key of a mapping. The repr of an object may hold its address."""
    return repr(key) if type(key) in _PLAIN else _digest(ascii([*_texts(key)]).encode())


def _texts(value: Any) -> Iterator[tuple[str, str, str]]:
    rows = describe(value).items()
    return ((path, kind.partition(":")[2], text) for path, (kind, text) in rows)


def _plain(value: Any) -> str:
    if isinstance(value, float) and value != value:
        return f"nan {struct.pack('>d', value).hex()}"
    text = hex(value) if type(value) is int and abs(value) > 2**64 else ascii(value)
    return text if len(text) < 80 else f"a long {type(value).__name__} {_digest(text.encode())}"


def _bits(array: Any) -> str:
    flat = np.ascontiguousarray(array).reshape(-1)
    data = flat.view(np.uint8) if flat.nbytes else b""
    return f"array of {array.dtype}{list(array.shape)} with the bits {_digest(data)}"


def _digest(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
