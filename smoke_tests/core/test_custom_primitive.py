"""A primitive of our own, with every rule: y = scale * roll(x, shift) along the last axis."""

import dataclasses

import compat
import jax
import jax.numpy as jnp
import numpy as np
from checks import assert_close
from jax.interpreters import ad, batching


@dataclasses.dataclass(frozen=True)
class Twist:
    """The structured parameter. JAX requires parameters to be hashable."""

    scale: float
    shift: int


DEFAULT = Twist(scale=3.0, shift=1)
twist_p = compat.Primitive("twist")


def twist(x, how=DEFAULT):
    return twist_p.bind(x, how=how)


def reference(x, how=DEFAULT):
    return how.scale * np.roll(np.asarray(x), how.shift, axis=-1)


def jvp_rule(primals, tangents, *, how):
    return twist(primals[0], how), twist(tangents[0], how)


def transpose_rule(cotangent, x, *, how):
    return [twist(ad.instantiate_zeros(cotangent), Twist(how.scale, -how.shift))]


def batching_rule(args, axes, *, how):
    return twist(jnp.moveaxis(args[0], axes[0], 0), how), 0


def lowered(x, *, how):
    return how.scale * jnp.roll(x, how.shift, axis=-1)


twist_p.def_impl(lambda x, *, how: jnp.asarray(reference(x, how)))
twist_p.def_abstract_eval(lambda x, *, how: x.update(weak_type=False))
compat.register_lowering(twist_p, lowered)
ad.primitive_jvps[twist_p] = jvp_rule
ad.primitive_transposes[twist_p] = transpose_rule
batching.primitive_batchers[twist_p] = batching_rule

X = np.array([1, 2, 4, 8], np.float32)
WEIGHTS = np.array([1, 10, 100, 1000], np.float32)
GRADIENT = 3 * np.roll(WEIGHTS, -1)


def weighted(x):
    return (twist(x) * WEIGHTS).sum()


def test_evaluation():
    assert_close(twist(X), [24, 3, 6, 12])


def test_abstract_evaluation():
    result = jax.eval_shape(twist, jax.ShapeDtypeStruct((5, 7), np.float16))
    assert (result.shape, result.dtype) == ((5, 7), np.float16)


def test_lowering_under_jit():
    assert_close(jax.jit(twist)(X), [24, 3, 6, 12])


def test_structured_parameter_reaches_the_jaxpr_and_the_lowering():
    how = Twist(-1.0, 2)
    (equation,) = jax.make_jaxpr(lambda x: twist(x, how))(X).eqns
    assert equation.params == {"how": how}
    assert_close(jax.jit(twist, static_argnums=1)(X, how), [-4, -8, -1, -2])


def test_jvp():
    value, tangent = jax.jvp(twist, (X,), (WEIGHTS,))
    assert_close(value, reference(X))
    assert_close(tangent, reference(WEIGHTS))


def test_transpose():
    (transposed,) = jax.linear_transpose(twist, X)(WEIGHTS)
    assert_close(transposed, GRADIENT)


def test_grad():
    assert_close(jax.grad(weighted)(X), GRADIENT)
    assert_close(jax.jit(jax.grad(weighted))(X), GRADIENT)


def test_vmap_along_either_axis():
    batch = np.stack([X, WEIGHTS, -X])
    assert_close(jax.vmap(twist)(batch), reference(batch))
    assert_close(jax.jit(jax.vmap(twist, in_axes=1))(batch.T), reference(batch))


def test_pmap_of_vmap_of_grad(devices):
    batch = np.arange(len(devices) * 8, dtype=np.float32).reshape(-1, 2, 4)
    assert_close(jax.pmap(twist)(batch), reference(batch))
    gradients = jax.pmap(jax.vmap(jax.grad(lambda x: (twist(x) ** 2).sum())))(batch)
    assert_close(gradients, 18 * batch)
