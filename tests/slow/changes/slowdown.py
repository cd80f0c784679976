"""A loop of tiny steps is far slower on the CPU from jax 0.4.32, as jax-ml/jax#25190 reports."""

import jax
import jax.numpy as jnp

STEPS = 20_000_000


@jax.jit
def checksum(table):
    def step(state):
        count, total = state
        return count + 1, total ^ table[count % table.size]

    return jax.lax.while_loop(lambda state: state[0] < STEPS, step, (0, 0))[1]


print(checksum(jnp.arange(1000)))
