"""Differentiate through rules of the program's own, to the second order."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.custom_vjp
def clip_gradient(x):
    return x


clip_gradient.defvjp(lambda x: (x, None), lambda _, cotangent: (jnp.clip(cotangent, -0.01, 0.01),))


@jax.custom_jvp
def softplus(x):
    return jnp.log1p(jnp.exp(x))


@softplus.defjvp
def softplus_jvp(primals, tangents):
    return softplus(primals[0]), jax.nn.sigmoid(primals[0]) * tangents[0]


rng = np.random.RandomState(0)
features = rng.randn(40, 6).astype("float32")
targets = rng.rand(40).astype("float32")
weights = jnp.asarray(rng.randn(6), "float32")


def loss_of(weights, guard):
    return jnp.mean((softplus(guard(features @ weights)) - targets) ** 2)


gradient_of = jax.jit(jax.grad(lambda weights: loss_of(weights, clip_gradient)))
for _ in range(4):
    weights = weights - 0.5 * gradient_of(weights)
    print(f"loss {float(loss_of(weights, clip_gradient)):.6f}")
curvature = jax.hessian(lambda weights: loss_of(weights, lambda x: x))(weights)
print(f"trace of the Hessian {float(jnp.trace(curvature)):.6f}")
