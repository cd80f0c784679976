"""Versions of jit, pmap and their like that run the user's function eagerly, where they can.

`jax.disable_jit` would also slow down JAX's own functions, would leave arguments as they are given,
and cannot be decided call by call.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from . import arrays, verification
from .arrays import jax
from .stack import changed, state

Function = Callable[..., Any]
#: `hooks` replaces these after it has imported this module.
real_jit, _real_pmap = jax.jit, jax.pmap
#: To compile one small function takes about as long as to see so many values.
COMPILATION = 1000


def either(eager: Function, compiled: Function) -> Function:
    """Return a function that runs one of the two, as the observer decides for the user's call."""

    def run(*args: Any, **kwargs: Any) -> Any:
        if state.is_compiling or arrays.is_staging():
            return compiled(*args, **kwargs)
        call, observer = state.call, state.observer
        if verification.is_due(call):
            return verification.verified(call, run, args, kwargs)
        if call.site[0] and call.is_eager is None:
            call.is_eager = observer.runs_eagerly(call)
        if call.is_eager is not False and call.place not in observer.summary.not_eager:
            try:
                results = eager(*args, **kwargs)
            except Exception as error:
                failure = f"{type(error).__name__}: {error}".splitlines()[0][:200]
            else:
                for each in call.with_callers():
                    each.was_eager = True
                return results
            with changed(is_compiling=True):
                results = compiled(*args, **kwargs)  # if the fault is the program's, this raises
            observer.summary.not_eager[call.place] = failure
            return results
        with changed(is_compiling=True):
            return compiled(*args, **kwargs)

    return run


class Transformed:
    """Stands for a transformed function, whose other attributes it has, such as `lower`."""

    def __init__(self, function: Function, eager: Function, real: Function) -> None:
        functools.update_wrapper(self, function, updated=())
        self.real, self._run = real, either(eager, real)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(*args, **kwargs)

    def __get__(self, instance: Any, _: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "real"), name)

    def __deepcopy__(self, _: Any) -> Transformed:
        return self


def transformation(
    real: Function, eagerly: Callable[[Function, Mapping[str, Any]], Function]
) -> Function:
    """Return a version of jit or its like. `eagerly` takes the function and the options by name."""

    @functools.wraps(real)
    def transform(*args: Any, **kwargs: Any) -> Any:
        options = {**dict(zip(inspect.signature(real).parameters, args)), **kwargs}
        function = args[0] if args else kwargs.get("fun", kwargs.get("f"))
        if not callable(function):  # it is used as a decorator with options
            return functools.partial(transform, *args, **kwargs)
        # An eager result may share its memory with an argument, and a verified call runs twice.
        kept = {name: x for name, x in kwargs.items() if not name.startswith("donate_arg")}
        compiled = real(*args, **kept)
        if str(getattr(function, "__module__", "")).startswith("jax."):
            return compiled
        return Transformed(function, eagerly(function, options), compiled)

    return transform


def as_arrays(tree: Any) -> Any:
    """Return a copy of a pytree with JAX's arrays for its numbers, as a compiled function has."""

    def converted(leaf: Any) -> Any:
        is_number = isinstance(leaf, (np.ndarray, np.generic, int, float, complex))
        has_no_values = getattr(leaf, "dtype", None) == jax.dtypes.float0 if is_number else True
        return leaf if has_no_values else jax.numpy.asarray(leaf)

    return jax.tree_util.tree_map(converted, tree)


def _same(tree: Any) -> Any:
    return tree


def _listed(option: Any) -> list[Any]:
    return [] if option is None else [option] if isinstance(option, (int, str)) else [*option]


def _positions(option: Any, count: int) -> Collection[int]:
    return {each + count if each < 0 else each for each in _listed(option)}


def jit(function: Function, options: Mapping[str, Any]) -> Function:
    numbers, names = _listed(options.get("static_argnums")), _listed(options.get("static_argnames"))
    with contextlib.suppress(TypeError, ValueError):  # not every callable has a signature
        for index, name in enumerate(
            inspect.signature(function).parameters if numbers or names else ()
        ):
            if index in numbers or name in names:
                numbers, names = [*numbers, index], [*names, name]

    def run(*args: Any, **kwargs: Any) -> Any:
        static = _positions(numbers, len(args))
        given = [x if index in static else as_arrays(x) for index, x in enumerate(args)]
        named = {name: x if name in names else as_arrays(x) for name, x in kwargs.items()}
        results = as_arrays(function(*given, **named))
        if (shardings := options.get("out_shardings")) is None:
            return results
        return real_jit(_same, out_shardings=shardings)(results)

    return run


def pmap(function: Function, options: Mapping[str, Any]) -> Function:
    """vmap has the same values as pmap, and knows the same collectives."""

    def on_one_device(_: str, array: Any) -> Any:
        numbers = None if isinstance(array, arrays.Tracer) else arrays.numbers(array)
        if numbers and arrays.is_key(array):
            return jax.random.wrap_key_data(numbers.data, impl=jax.random.key_impl(array))
        return numbers.data if numbers else array

    def run(*args: Any, **kwargs: Any) -> Any:
        static = _positions(options.get("static_broadcasted_argnums"), len(args))
        axes = options.get("in_axes", 0)
        axes = axes if isinstance(axes, tuple) else (axes,) * len(args)
        mapped = [index for index in range(len(args)) if index not in static]

        def body(given: tuple[Any, ...], named: dict[str, Any]) -> Any:
            own = dict(zip(mapped, given))
            return as_arrays(function(*(own.get(i, x) for i, x in enumerate(args)), **named))

        name = options.get("axis_name")
        batched = jax.vmap(
            body,
            (tuple(axes[index] for index in mapped), 0),
            options.get("out_axes", 0),
            **({} if name is None else {"axis_name": name}),
        )
        given = tuple(args[index] for index in mapped), kwargs
        results = batched(*as_arrays(arrays.mapped(given, arrays.is_array, on_one_device)))
        traced = [isinstance(each, arrays.Tracer) for each in jax.tree_util.tree_leaves(results)]
        if not traced or any(traced) or options.get("out_axes", 0) != 0:
            return results
        return _real_pmap(_same, devices=options.get("devices"))(results)

    return run


def checkpoint(function: Function, options: Mapping[str, Any]) -> Function:
    """It saves memory, and changes no value."""
    return function


def compiled_only(real: Function) -> Function:
    """Return a shard_map that is always compiled, since an eager one compiles each operation."""

    @functools.wraps(real)
    def transform(*args: Any, **kwargs: Any) -> Any:
        if not (args or "f" in kwargs):
            return functools.partial(transform, **kwargs)
        mapped = real(*args, **kwargs)
        compiled = real_jit(mapped)

        @functools.wraps(mapped)
        def run(*given: Any) -> Any:
            if state.is_compiling or arrays.is_staging():
                return mapped(*given)
            state.observer.spend(state.call, COMPILATION)
            with changed(is_compiling=True):
                return compiled(*given)

        return run

    return transform


def abstract(real: Function) -> Function:
    """Return an eval_shape within which no line counts as unseen, since none is computed."""

    @functools.wraps(real)
    def run(*args: Any, **kwargs: Any) -> Any:
        with changed(is_compiling=True, is_abstract=True):
            return real(*args, **kwargs)

    return run
