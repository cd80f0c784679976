"""Simulate queues as demand rises. jax 0.12.1 draws other Poisson numbers from a rate of 10 on."""

import jax
import jax.numpy as jnp


@jax.jit
def minute(waiting, key, number):
    rate = 2.0 + 3 * (number // 1100) + 12 * (number >= 3200)
    arrivals = jax.random.poisson(jax.random.fold_in(key, number), rate, (64,))  # cause: arrivals
    return jnp.maximum(waiting + arrivals - 9, 0)


waiting, key = jnp.zeros(64, "int32"), jax.random.PRNGKey(0)
for number in range(3300):
    waiting = minute(waiting, key, number)
    if number % 400 == 399 or number == 3200:
        print(f"minute {number + 1} waiting {int(waiting.sum())}")
