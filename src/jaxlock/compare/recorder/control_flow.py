"""Versions of lax's loops and branches that run in Python, also under vmap and grad."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import arrays, calls, names
from .arrays import jax
from .eager import COMPILATION, Function, as_arrays, real_jit
from .stack import Call, changed, state

_switch, _map = jax.lax.switch, jax.tree_util.tree_map
#: One turn of a loop takes about as long as it takes to see so many values.
_TURN = 3
_STACKED_AT_ONCE = 32


@real_jit  # type: ignore[untyped-decorator]
def _row(rows: Any, index: Any) -> Any:
    return _map(lambda each: jax.lax.dynamic_index_in_dim(each, index, keepdims=False), rows)


class _Loop:
    """Runs the turns of one loop. Those of the user's own function may run compiled."""

    def __init__(self, body: Function, is_users: bool) -> None:
        self.body, self.is_users, self.compiled = (
            body,
            is_users,
            real_jit(lambda *args: body(*args)),
        )
        self.step = f"loop {state.call.count('loop')}"

    def __call__(self, *args: Any) -> Any:
        call, observer = Call(state.call, step=self.step), state.observer
        observer.spend(call, _TURN)
        if not (self.is_users and call.site[0]):  # a library's carry differs by its release
            return calls.within(call, lambda: as_arrays(self.body(*args)), lambda _, x: x)
        call.is_eager = observer.runs_eagerly(call)
        return calls.within(call, functools.partial(self._turn, call, args))

    def _turn(self, call: Call, args: Sequence[Any]) -> Any:
        if call.is_eager:
            return as_arrays(self.body(*args))
        with changed(is_compiling=True):
            return self.compiled(*args)


def _is_users(function: Function) -> bool:
    return names.owner(function) == names.USER or names.is_transformed(function)


def scan(
    f: Function,
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
    *_: Any,
    **__: Any,
) -> Any:
    return _scan(_Loop(f, _is_users(f)), init, xs, length, reverse)


def _scan(turn: _Loop, init: Any, xs: Any, length: Any, reverse: bool) -> Any:
    carry, xs, outputs = as_arrays(init), as_arrays(xs), []
    leaves = jax.tree_util.tree_leaves(xs)
    length = len(leaves[0]) if length is None else int(length)
    if not length:
        shapes = jax.eval_shape(lambda: turn.body(carry, _map(lambda x: x.sum(0, x.dtype), xs)))[1]
        return carry, _map(lambda each: jax.numpy.zeros((0, *each.shape), each.dtype), shapes)
    for index in reversed(range(length)) if reverse else range(length):
        carry, output = turn(carry, _row(xs, index) if leaves else xs)
        outputs.append(output)
    return carry, _map(_stacked, *(reversed(outputs) if reverse else outputs))


def _stacked(*rows: Any) -> Any:
    """JAX would compile one operation with all the rows as its operands."""
    if not any(isinstance(each, arrays.Tracer) or arrays.is_key(each) for each in rows):
        return jax.numpy.asarray(np.stack([np.asarray(each, rows[-1].dtype) for each in rows]))
    parts = [each[None] for each in rows]
    while len(parts) > 1:
        starts = range(0, len(parts), _STACKED_AT_ONCE)
        parts = [jax.numpy.concatenate(parts[x : x + _STACKED_AT_ONCE]) for x in starts]
    return parts[0]


def map_(f: Function, xs: Any, **_: Any) -> Any:
    return _scan(_Loop(lambda _, x: ((), f(x)), _is_users(f)), (), xs, None, False)[1]


def _decided(choice: Any) -> Any:
    """Return a predicate or an index as a NumPy array, which has an axis for each vmap."""
    if not (numbers := arrays.numbers(choice)):
        raise TypeError("its condition has no value")
    return numbers.data


def _selected(choice: Any, one: Any, other: Any) -> Any:
    return _map(lambda x, y: jax.numpy.where(choice, x, y), one, other)


def while_loop(cond_fun: Function, body_fun: Function, init_val: Any) -> Any:
    return _while(cond_fun, _Loop(body_fun, _is_users(body_fun)), init_val)


def _while(condition: Function, turn: _Loop, value: Any) -> Any:
    value = as_arrays(value)
    while (decided := _decided(goes_on := condition(value))).any():
        value = turn(value) if decided.all() else _selected(goes_on, turn(value), value)
    return value


def fori_loop(lower: Any, upper: Any, body_fun: Function, init_val: Any, **_: Any) -> Any:
    turn = _Loop(lambda x: (x[0] + 1, body_fun(*x)), _is_users(body_fun))
    return _while(lambda x: x[0] < upper, turn, (lower, init_val))[1]


def switch(index: Any, branches: Sequence[Function], *operands: Any, **named: Any) -> Any:
    """Under vmap, each branch that any element takes runs on all of them, as JAX has it."""
    operands = as_arrays((*operands, *named.values()))
    taken = np.unique(np.clip(_decided(index), 0, len(branches) - 1)).tolist()
    if len(taken) == 1:
        return as_arrays(branches[taken[0]](*operands))
    index, results = jax.numpy.clip(index, 0, len(branches) - 1), None
    for number in taken:
        own = as_arrays(branches[number](*operands))
        results = own if number == taken[0] else _selected(index == number, own, results)
    if not any(map(arrays.is_differentiated, jax.tree_util.tree_leaves(results))):
        return results
    # A branch that is not taken may have a NaN gradient, which only JAX can keep from a closure.
    state.observer.spend(state.call, COMPILATION)
    with changed(is_compiling=True):
        return _switch(index, [lambda x, each=each: each(*x) for each in branches], operands)


def cond(pred: Any, true_fun: Any, false_fun: Any, *operands: Any, **named: Any) -> Any:
    if not (callable(true_fun) and callable(false_fun)):  # each branch has an operand of its own
        (true_operand, true_branch), (false_operand, false_branch) = (true_fun, false_fun), operands
        return cond(pred, lambda: true_branch(true_operand), lambda: false_branch(false_operand))
    index = pred.astype(bool).astype("int32") if arrays.is_array(pred) else int(bool(pred))
    return switch(index, [false_fun, true_fun], *operands, **named)
