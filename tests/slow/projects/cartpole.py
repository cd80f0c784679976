"""Learns which way the pole will move, from steps of gymnax."""

import gymnax
import jax
import jax.numpy as jnp

env, settings = gymnax.make("CartPole-v1")


def transition(key):
    seen, state = env.reset(key, settings)
    return seen, env.step(key, state, 1, settings)[0][2]


x, y = jax.vmap(transition)(jax.random.split(jax.random.PRNGKey(0), 64))
loss = jax.jit(jax.value_and_grad(lambda p: ((20 * (x @ p["w"] - y)) ** 2).mean()))
params = {"w": jnp.zeros(4)}
for _ in range(60):
    value, gradient = loss(params)
    params = jax.tree_map(lambda p, g: p - 0.5 * g, params, gradient)
assert value < 1e-3, value
