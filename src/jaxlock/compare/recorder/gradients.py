"""An identity whose gradient is observed, so that a changed derivative is found at its own line."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from .observer import GRADIENT
from .stack import Call, state

_core: Any = sys.modules.get("jax._src.core") or sys.modules["jax.core"]
_ad, _batching, _xla = (
    importlib.import_module(f"jax.interpreters.{name}") for name in ("ad", "batching", "xla")
)
_primitive = _core.Primitive("jaxlock_gradient")


class _Watch:
    """A primitive's parameter must be hashable, and may be shown."""

    def __init__(self, call: Call, part: str) -> None:
        self.call, self.part = call, part


def watched(call: Call, part: str, array: Any) -> Any:
    for each in call.with_callers():
        each.is_watched = True
    return _primitive.bind(array, watch=_Watch(call, f"the gradient of {part}"))


def _differentiated(primals: Any, tangents: Any, watch: _Watch) -> tuple[Any, Any]:
    return primals[0], _primitive.bind(tangents[0], watch=watch)


def _transposed(gradient: Any, _: Any, watch: _Watch) -> list[Any]:
    if type(gradient) is _ad.Zero or state.is_compiling:
        return [gradient]
    again = watch.call.count(watch.part)  # a pullback may be called more than once
    part = watch.part if again == 1 else f"{watch.part}, in backward pass {again}"
    return [state.observer.see(watch.call, part, gradient, GRADIENT)]


_primitive.def_impl(lambda array, watch: array)
_primitive.def_abstract_eval(lambda array, watch: array)
_ad.primitive_jvps[_primitive] = _differentiated
_ad.primitive_transposes[_primitive] = _transposed
_batching.defvectorized(_primitive)
if _mlir := sys.modules.get("jax.interpreters.mlir"):
    _mlir.register_lowering(_primitive, lambda _, array, watch: [array])
else:
    _xla.translations[_primitive] = lambda _, array, watch: array
