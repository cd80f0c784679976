"""Interpreters over make_jaxpr's output: one that evaluates, and one that rewrites."""

import compat
import jax
import jax.numpy as jnp
import numpy as np
from checks import assert_close
from jax import lax


def interpret(closed, args, rules, seen):
    """Evaluate a jaxpr, with `rules` in place of the primitives that they name."""
    values = dict(zip([*closed.jaxpr.constvars, *closed.jaxpr.invars], [*closed.consts, *args]))

    def read(atom):
        return atom.val if isinstance(atom, compat.Literal) else values[atom]

    def descend(inner, *inputs):
        return interpret(inner, inputs, rules, seen)

    for equation in closed.jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        inputs = [read(atom) for atom in equation.invars]
        seen.add(name)
        if name in rules:
            outputs = [rules[name](*inputs)]
        elif name in compat.JIT_PRIMITIVES + compat.CUSTOM_JVP_PRIMITIVES:
            outputs = descend(compat.callee(params), *inputs)
        elif name == "cond":
            outputs = descend(params["branches"][int(inputs[0])], *inputs[1:])
        elif name == "scan":
            outputs = unroll(descend, params, inputs)
        else:
            result = equation.primitive.bind(*inputs, **params)
            outputs = result if equation.primitive.multiple_results else [result]
        values.update(zip(equation.outvars, outputs))
    return [read(atom) for atom in closed.jaxpr.outvars]


def unroll(descend, params, inputs):
    consts, carried = compat.scan_layout(params)
    carry, xs, ys = inputs[consts : consts + carried], inputs[consts + carried :], []
    for step in range(params["length"]):
        outputs = descend(params["jaxpr"], *inputs[:consts], *carry, *[x[step] for x in xs])
        carry = outputs[:carried]
        ys.append(outputs[carried:])
    return [*carry, *[jnp.stack(column) for column in zip(*ys)]]


@jax.custom_jvp
def wave(x):
    return jnp.sin(x)


wave.defjvp(lambda primals, tangents: (wave(primals[0]), jnp.cos(primals[0]) * tangents[0]))


@jax.jit
def program(xs, decay):
    """The sine lies four levels down: in a custom_jvp, in a cond, in a scan, in a jit."""

    def step(total, x):
        total = decay * total + lax.cond(x > 0, wave, jax.jit(jnp.exp), x)
        return total, total

    return lax.scan(step, jnp.float32(0), xs)


def in_numpy(xs, decay, positive):
    totals = [0.0]
    for x in xs:
        totals.append(decay * totals[-1] + (positive(x) if x > 0 else np.exp(x)))
    return totals[-1], totals[1:]


ARGS = np.array([0.5, -1.0, 2.0, -0.25], np.float32), np.float32(0.9)


def test_interpreter_descends_and_matches_the_direct_call():
    seen = set()
    outputs = interpret(jax.make_jaxpr(program)(*ARGS), ARGS, {}, seen)
    for ours, direct, expected in zip(outputs, program(*ARGS), in_numpy(*ARGS, np.sin)):
        assert_close(ours, direct)
        assert_close(ours, expected)
    assert len(outputs) == 2
    assert {"scan", "cond", "sin", "exp"} <= seen
    assert seen.intersection(compat.JIT_PRIMITIVES)
    assert seen.intersection(compat.CUSTOM_JVP_PRIMITIVES)


def test_interpreter_rewrites_a_nested_primitive():
    _, totals = interpret(jax.make_jaxpr(program)(*ARGS), ARGS, {"sin": jnp.tanh}, set())
    assert_close(totals, in_numpy(*ARGS, np.tanh)[1])


def test_rewritten_program_compiles_and_differentiates():
    x = np.float32(0.5)
    closed = jax.make_jaxpr(lambda x: x * jax.jit(wave)(x))(x)

    def rewritten(x):
        return interpret(closed, [x], {"sin": jnp.exp}, set())[0]

    assert "sin" not in str(jax.make_jaxpr(rewritten)(x))
    assert_close(jax.jit(jax.grad(rewritten))(x), (1 + x) * np.exp(x))
