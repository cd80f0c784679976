"""The hooks that instrumented code calls, which show each value to the observer."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from . import arrays, eager, gradients, names, verification
from .instrument import OPERATORS, Site
from .observer import INPUT, RESULT
from .stack import Call, state

is_array = arrays.is_array
_EFFECTS = ("new_ref", "array_ref", "mutable_array", "io_callback")


def callee(site: Site, function: Any) -> Any:
    owner = names.owner(function)
    if state.is_compiling:
        if owner == names.LIBRARY:
            _note_traced(site)
        return function
    if owner == names.OTHER:  # it may look at its caller's frame, as `super` and loggers do
        return function
    if owner == names.NUMPY:
        return functools.partial(_call_numpy, site, function)
    # migrate may replace a library's function by a helper in the user's file.
    is_librarys = owner == names.LIBRARY or site[4]
    return functools.partial(_call_library if is_librarys else _call_user, site, function)


def value(site: Site, result: Any) -> Any:
    if not arrays.is_array(result):
        return result
    if state.is_compiling:
        _note_traced(site)
        return result
    call = Call(state.call, site)
    call.results = result
    result = state.observer.see(call, "", result, RESULT)
    state.observer.finish(call)
    return result


def operate(site: Site, name: str, left: Any, right: Any) -> Any:
    """Treat an operator as a call if it takes data from NumPy, or has a gradient worth watching."""
    if (is_array(left) or is_array(right)) and not state.is_compiling:
        is_a_call = name in ("Pow", "MatMult") or arrays.is_numpy(left) or arrays.is_numpy(right)
        if is_a_call:
            return _call_library(site, OPERATORS[name], left, right)
    return value(site, OPERATORS[name](left, right))


def _note_traced(site: Site) -> None:
    if not state.is_abstract:
        state.observer.summary.traced[f"{site[1]}:{site[2]}"] = 1


def within(
    call: Call, work: Callable[[], Any], seen: Callable[[Call, Any], Any] | None = None
) -> Any:
    """Do some work as this call, and return its results after the observer has seen them."""
    before, state.call = state.call, call
    try:
        call.results = work()
        return (seen or _seen)(call, call.results)
    finally:
        state.call = before
        state.observer.finish(call)
        if call.is_watched:  # it must hold no array, not even through a closure
            call.arguments = call.results = ()
            call.callee = call.callee and names.stand_in(call.callee, call.site[0], call.site[3])


def _seen(call: Call, results: Any, prefix: str = "") -> Any:
    see = state.observer.see
    return arrays.mapped(results, arrays.is_array, lambda x, y: see(call, x, y, RESULT), prefix)


def _seen_if_immutable(call: Call, results: Any) -> Any:
    """A container that the user's function returns may be shared, so it must not be copied."""
    is_flat = type(results) is tuple and all(map(arrays.is_array, results))
    return _seen(call, results) if is_flat or arrays.is_array(results) else results


def _call_user(site: Site, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = Call(state.call, site)
    call.callee, call.arguments = function, (args, kwargs)
    return within(call, functools.partial(function, *args, **kwargs), _seen_if_immutable)


def _call_numpy(site: Site, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """See the arrays that leave JAX. NumPy's own results may be times, or other noise."""
    if any(map(arrays.is_array, args)):
        call, given = Call(state.call, site), [*args]
        call.package, call.results = "jax", args
        for index, each in enumerate(args):
            if arrays.is_array(each):
                given[index] = state.observer.see(call, f"argument {index + 1}", each, RESULT)
        state.observer.finish(call)
        args = (*given,)
    return function(*args, **kwargs)


def _call_library(site: Site, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = Call(state.call, site)
    call.callee, module = function, names.module_of(function)
    call.is_a_librarys = not module.startswith(__package__)
    if isinstance(function, types.FunctionType) and function.__name__ in _EFFECTS:
        state.observer.has_effects = True

    def work() -> Any:
        run, given = function, [_argument(call, f"argument {i}", x) for i, x in enumerate(args, 1)]
        named = {name: _argument(call, f"argument {name}", x) for name, x in kwargs.items()}
        if isinstance(function, types.MethodType) and _is_watched(function.__self__):
            run = types.MethodType(
                function.__func__, _argument(call, "its array", function.__self__)
            )
        if getattr(function, "__module__", "") == "jax._src.export._export":  # it needs a real jit
            given = [x.real if isinstance(x, eager.Transformed) else x for x in given]
        call.arguments = given, named
        if verification.is_due(call) and names.is_transformed(function):
            return verification.verified(call, run, given, named)
        results = run(*given, **named)
        if module.startswith("flax.nnx.transforms"):
            _see_changed_modules(call, given)
        return _with_steps_seen(results, function)

    return within(call, work)


def _is_watched(array: Any) -> bool:
    return state.observer.plan.inside and arrays.is_differentiated(array)


def _argument(call: Call, part: str, given: Any) -> Any:
    if arrays.is_array(given):
        return gradients.watched(call, part, given) if _is_watched(given) else given
    see = state.observer.see
    return arrays.mapped(given, arrays.is_numpy, lambda x, y: see(call, x, y, INPUT), part)


def _see_changed_modules(call: Call, args: list[Any]) -> None:
    """A transformation of NNX returns its results by changing the objects that it is given."""
    nnx: Any = sys.modules["flax.nnx"]
    for index, each in enumerate(args, 1):
        if isinstance(each, (nnx.Module, nnx.Optimizer)):
            call.results = before = nnx.state(each)
            if (after := _seen(call, before, f"argument {index}")) is not before:
                nnx.update(each, after)


def _with_steps_seen(results: Any, maker: Any) -> Any:
    """Make an optimiser or a schedule of Optax show its results, whichever library calls it."""
    is_optimiser = getattr(type(results), "_fields", None) == ("init", "update")
    if not (is_optimiser or isinstance(results, types.FunctionType)):
        return results
    if names.package_of(maker) != "optax" or not (name := names.public_name(maker)):
        return results
    if is_optimiser:
        return type(results)(*(as_step(each, name) for each in results))
    return as_step(results, name)


def as_step(function: Any, name: str) -> Any:
    """Return a library's function as a step of the user's call that leads to it."""

    @functools.wraps(function)
    def step(*args: Any, **kwargs: Any) -> Any:
        if state.is_compiling or not state.call.site[0]:
            return _with_steps_seen(function(*args, **kwargs), step)
        call = Call(state.call, step=f"{name} {len(args)}")
        call.callee, call.arguments = step, (args, kwargs)
        return within(call, lambda: _with_steps_seen(function(*args, **kwargs), step))

    vars(step)["public_name"] = name
    return step
