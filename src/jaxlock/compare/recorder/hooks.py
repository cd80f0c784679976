"""Puts our versions of some functions into JAX and its libraries, right after each is loaded."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import functools
import inspect
import os
import sys
import threading
import types
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import arrays, calls, control_flow, eager, instrument, names
from .arrays import jax
from .comparer import DRAWS, WEIGHTS, Comparer
from .journal import Journal
from .observer import KEY, Observer, Recorder
from .plan import Plan
from .stack import Call, changed, state

_OBSERVERS = {"record": Recorder, "compare": Comparer, "compiled": Observer}
#: These take a key and draw nothing. How often a library derives keys is its own affair.
_NOT_SAMPLERS = ("split", "fold_in", "clone", "key_data", "key_impl", "key_dtype")


def attach(module: types.ModuleType, plan: Plan) -> None:
    if module is jax:
        _observe(plan)
    if not plan.inside:
        return
    own = vars(module)
    for name, eagerly in (("jit", eager.jit), ("pjit", eager.jit), ("pmap", eager.pmap)):
        if callable(own.get(name)):
            own[name] = eager.transformation(own[name], eagerly)
    if callable(own.get("shard_map")):
        own["shard_map"] = eager.compiled_only(own["shard_map"])
    if module is jax:
        _replace_in_jax()
    if "Scope" in own:
        own["Scope"].param = _flax_parameter(own["Scope"].param)


def _observe(plan: Plan) -> None:
    def begin() -> None:
        type(state).observer = _OBSERVERS[plan.task](Journal(plan))

    def close() -> None:
        type(state).observer.journal.close()

    def exit_now(status: int, plain_exit: Any = os._exit) -> None:
        close()  # a worker of multiprocessing ends in this way
        plain_exit(status)

    begin()
    atexit.register(close)
    vars(os)["_exit"] = exit_now
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=begin)
    setattr(builtins, instrument.HOOKS, calls)
    _order_threads()


def _order_threads() -> None:
    """Give the values of a thread or a task their keys by when it was started, and not run."""
    pools: Any = ThreadPoolExecutor
    threads: Any = threading.Thread
    submit, start = pools.submit, threads.start

    def as_step(step: str, function: Any) -> Any:
        call = Call(state.call, step=step)

        def run(*args: Any, **kwargs: Any) -> Any:
            with changed(call=call):
                return function(*args, **kwargs)

        return run

    def submit_step(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, as_step("task", function), *args, **kwargs)

    def start_step(thread: Any) -> None:
        if sys._getframe(1).f_globals.get("__name__") != ThreadPoolExecutor.__module__:
            thread.run = as_step("thread", thread.run)
        start(thread)

    pools.submit, threads.start = submit_step, start_step


@contextlib.contextmanager
def _unchecked() -> Iterator[None]:
    yield


def _replace_in_jax() -> None:
    jax.eval_shape = eager.abstract(jax.eval_shape)
    for name in {"transfer_guard", "checking_leaks"} & vars(jax).keys():  # we would trip both
        setattr(jax, name, lambda *_: _unchecked())
    for name in {"checkpoint", "remat"} & vars(jax).keys():
        setattr(jax, name, eager.transformation(getattr(jax, name), eager.checkpoint))
    for name in ("scan", "map", "while_loop", "fori_loop", "cond", "switch"):
        real, own = getattr(jax.lax, name), getattr(control_flow, name.replace("map", "map_"))
        run = functools.wraps(real)(eager.either(own, real))
        vars(run)["public_name"] = f"jax.lax.{name}"
        setattr(jax.lax, name, run)
    samplers = {
        id(each): _sampler(each, f"jax.random.{name}")
        for name, each in vars(jax.random).items()
        if inspect.isfunction(each) and name not in _NOT_SAMPLERS and not name.startswith("_")
        if [*inspect.signature(each).parameters][:1] == ["key"]
    }
    for name, module in [*sys.modules.items()]:
        if name.startswith(("jax.random", "jax._src.random")):
            own = vars(module)
            own.update({x: samplers[id(each)] for x, each in own.items() if id(each) in samplers})


def _sampler(real: Any, name: str) -> Any:
    """Return a sampler whose draws are seen, also when a library makes them for the user's code."""

    @functools.wraps(real)
    def draw(key: Any, *args: Any, **kwargs: Any) -> Any:
        if state.is_compiling or not state.call.site[0]:
            return real(key, *args, **kwargs)
        call = Call(state.call, step=name)
        call.callee, call.kind = draw, WEIGHTS if _is_initialising(state.call) else DRAWS

        def drawn(own_key: Any) -> Any:
            with changed(is_compiling=True):
                return real(own_key, *args, **kwargs)

        def work() -> Any:
            recorded = (
                state.observer.see(call, "its key", key, KEY) if arrays.is_array(key) else key
            )
            call.redraw = recorded is not key and functools.partial(drawn, recorded)
            return drawn(key)

        return calls.within(call, work)

    vars(draw)["public_name"] = name
    return draw


def _is_initialising(call: Call) -> bool:
    """Whether a draw is for a parameter of Flax, a library's constructor or an initialiser."""
    if any(each.kind == WEIGHTS for each in call.with_callers()):
        return True
    if isinstance(names.unwrapped(call.callee), type):
        return True
    frame: Any = sys._getframe(2)
    while frame and frame.f_code.co_filename != calls.__file__:
        if frame.f_code.co_filename.endswith("initializers.py"):
            return True
        frame = frame.f_back
    return False


def _flax_parameter(real: Any) -> Any:
    """Return a `Scope.param` whose new values are seen, however its initialiser makes them."""

    @functools.wraps(real)
    def param(scope: Any, name: str, init_fn: Any, *args: Any, **kwargs: Any) -> Any:
        def initialise(*given: Any, **named: Any) -> Any:
            if state.is_compiling or not state.call.site[0]:
                return init_fn(*given, **named)
            call = Call(state.call, step=f"parameter {scope.path[-1:]} {name}")
            call.callee, call.kind = state.call.callee, WEIGHTS
            return calls.within(call, functools.partial(init_fn, *given, **named))

        return real(scope, name, initialise, *args, **kwargs)

    return param
