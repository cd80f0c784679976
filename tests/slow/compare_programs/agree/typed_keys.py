"""Sample by Metropolis with typed keys, and keep the old random streams across jax 0.5.0."""

import jax
import jax.numpy as jnp

jax.config.update("jax_threefry_partitionable", False)


def log_density(x):
    return -0.5 * jnp.sum((x - 1) ** 2)


def move(carry, _):
    position, key = carry
    key, proposal_key, accept_key = jax.random.split(key, 3)
    proposal = position + 0.8 * jax.random.normal(proposal_key, (3,))
    gain = log_density(proposal) - log_density(position)
    position = jnp.where(jnp.log(jax.random.uniform(accept_key)) < gain, proposal, position)
    return (position, key), position


def chain(key):
    return jax.lax.scan(move, (jnp.zeros(3), key), None, length=40)[1]


samples = jax.jit(jax.vmap(chain))(jax.random.split(jax.random.key(5), 4))
print(f"mean {float(samples.mean()):.6f} variance {float(samples.var()):.6f}")
