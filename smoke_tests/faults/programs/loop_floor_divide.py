"""An integer floor-divided by a negative number in a loop, against Python."""

import jax
import jax.numpy as jnp

divisors = jnp.array([3, 2, -4])

got = jax.lax.fori_loop(0, 3, lambda step, value: value // divisors[step], jnp.int32(13))
assert int(got) == 13 // 3 // 2 // -4, got
