"""Reads and replaces the numbers of a JAX array, also under grad and vmap, and walks pytrees."""

from __future__ import annotations

import copy
import dataclasses
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

jax: Any = sys.modules["jax"]
Tracer = jax.core.Tracer

#: Each of these holds a `primal`, which is the value itself, and a `tangent`.
_DIFFERENTIATING = ("JVPTracer", "LinearizeTracer")
_BATCHING = "BatchTracer"
_PLAIN = frozenset([int, float, bool, complex, str, bytes, type(None), type, slice])
_DEEPEST = 40


class Numbers(NamedTuple):
    data: Any
    """A NumPy array. It has an axis in front for each vmap, and a key's data stands for the key."""
    batches: int
    """How many of its axes are vmap's."""
    owner: Any = None
    """The array of JAX's that holds exactly this data, if there is one."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the user's code sees."""
        return tuple(self.data.shape[self.batches :])


def module_of_type(kind: type) -> str:
    """The types that an old jaxlib defines in C++ have no module."""
    return str(getattr(kind, "__module__", "jaxlib"))


@functools.cache
def is_array_type(kind: type) -> bool:
    """Whether it is an array or a tracer of JAX's. Releases have no base class in common."""
    is_jaxs = module_of_type(kind).partition(".")[0] in ("jax", "jaxlib")
    names = "ArrayImpl", "DeviceArray", "Buffer", "PRNGKeyArray", "PRNGKeyArrayImpl"
    return issubclass(kind, Tracer) or (is_jaxs and kind.__name__.endswith(names))


def is_array(value: Any) -> bool:
    kind: type = type(value)
    return is_array_type(kind)


def is_numpy(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "biufc"


def is_any_array(value: Any) -> bool:
    return is_array(value) or is_numpy(value)


def is_key(array: Any) -> bool:
    return hasattr(array, "_base_array") or str(getattr(array, "dtype", "")).startswith("key<")


def is_differentiated(value: Any) -> bool:
    while type(value).__name__ == _BATCHING:
        value = value.val
    return type(value).__name__ in _DIFFERENTIATING


def is_staging() -> bool:
    """Whether JAX is building a program to compile, so that no operation has a value."""
    return numbers(jax.lax.iota("int32", 1)) is None


def numbers(array: Any) -> Numbers | None:
    """Return an array's numbers, or None if it has none that this process can read."""
    kind = type(array).__name__
    if kind in _DIFFERENTIATING:
        return numbers(array.primal)
    if kind == _BATCHING:
        inner = numbers(array.val)
        if inner is None or array.batch_dim is None:
            return inner
        if not isinstance(array.batch_dim, int):
            return None
        moved = np.moveaxis(inner.data, inner.batches + array.batch_dim, inner.batches)
        return Numbers(moved, inner.batches + 1)
    if isinstance(array, Tracer):
        return None
    try:
        data = np.asarray(getattr(array, "_base_array", array))
    except (RuntimeError, TypeError, ValueError):  # it was donated, or lies on another host
        return None
    if data.dtype.hasobject or data.dtype.names is not None:
        return None
    return Numbers(data, 0, array if is_array(array) else None)


def with_numbers(array: Any, data: Any) -> Any:
    """Return an array that has this data, and the tangents, batching and devices of another."""
    kind = type(array).__name__
    if kind in _DIFFERENTIATING:
        return type(array)(array._trace, with_numbers(array.primal, data), array.tangent)
    if kind == _BATCHING:
        if array.batch_dim is not None and (inner := numbers(array.val)):
            data = np.moveaxis(data, inner.batches, inner.batches + array.batch_dim)
        return type(array)(array._trace, with_numbers(array.val, data), array.batch_dim)
    if not is_array(array):
        return data
    if is_key(array):
        base = with_numbers(array._base_array, data)
        return jax.random.wrap_key_data(base, impl=jax.random.key_impl(array))
    is_placed = getattr(array, "_committed", False) and array.shape == data.shape
    result = jax.device_put(data, array.sharding) if is_placed else jax.device_put(data)
    if array.aval.weak_type and array.dtype == data.dtype:
        convert = sys.modules["jax._src.lax.lax"]._convert_element_type
        return convert(result, result.dtype, weak_type=True)
    return result


def mapped(
    tree: Any,
    wanted: Callable[[Any], bool],
    change: Callable[[str, Any], Any],
    path: str = "",
    depth: int = 0,
) -> Any:
    """Return a pytree with each wanted leaf changed. A node with no changed leaf is not copied.

    `change` also gets the leaf's path, which does not depend on the classes of the containers,
    since libraries change those.
    """
    if type(tree) in _PLAIN:
        return tree
    if wanted(tree):
        return change(path, tree)
    if depth > _DEEPEST or not (node := _opened(tree)):
        return tree
    labels, children, rebuild = node
    results = [mapped(x, wanted, change, path + y, depth + 1) for x, y in zip(children, labels)]
    return tree if all(x is y for x, y in zip(children, results)) else rebuild(results)


def leaves(tree: Any, wanted: Callable[[Any], bool] = is_array) -> dict[str, Any]:
    found: dict[str, Any] = {}
    mapped(tree, wanted, found.setdefault)
    return found


def all_numbers(tree: Any) -> list[Numbers]:
    """Return the numbers of every array in a pytree, NumPy's included."""
    return [each for each in map(numbers, leaves(tree, is_any_array).values()) if each]


def _opened(tree: Any) -> tuple[Sequence[str], Sequence[Any], Callable[..., Any]] | None:
    """Return the labels and children of a node, and a function that rebuilds it from others."""
    module = module_of_type(type(tree))
    if type(tree) in (tuple, list):
        return [f"[{index}]" for index in range(len(tree))], tree, type(tree)
    if module == "jax._src.checkify":  # its codes of errors mean nothing in another process
        return None
    try:
        children, structure = jax.tree_util.tree_flatten(tree, is_leaf=lambda x: x is not tree)
    except Exception:  # a library's own flattening may refuse an object that is half built
        return None
    if len(children) == 1 and children[0] is tree:
        return None
    if isinstance(tree, Mapping) and not dataclasses.is_dataclass(tree):
        return [f"[{key!r}]" for key in tree], [*tree.values()], functools.partial(_refilled, tree)
    if isinstance(tree, tuple) and module.startswith("jax."):  # older releases return plain ones
        return [f"[{index}]" for index in range(len(tree))], children, structure.unflatten
    return _labels(tree, children), children, structure.unflatten


def _refilled(mapping: Any, values: Sequence[Any]) -> Any:
    items = dict(zip(mapping, values))
    if not isinstance(mapping, dict):
        return type(mapping)(items)
    (result := copy.copy(mapping)).update(items)
    return result


def _labels(node: Any, children: Sequence[Any]) -> list[str]:
    if hasattr(type(node), "_fields"):
        return [f".{name}" for name in node._fields]
    if dataclasses.is_dataclass(node):
        fields = {x.name: getattr(node, x.name, None) for x in dataclasses.fields(node)}
    elif len(children) == 1:
        return [""]  # a box around one value, such as a variable of NNX
    else:
        fields = {**getattr(node, "__dict__", {})}
    labels = []
    for index, child in enumerate(children):
        name = next((name for name, value in fields.items() if value is child), None)
        fields.pop(name or "", None)
        labels.append(f".{name}" if name else f"[{index}]")
    return labels
