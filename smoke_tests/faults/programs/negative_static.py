"""A static argument that is counted from the end takes a new value at each call."""

import jax
import jax.numpy as jnp

scale = jax.jit(lambda values, factor: values * factor, static_argnums=-1)

got = [float(scale(jnp.ones(3), factor)[0]) for factor in (2, 3, 4)]
assert got == [2, 3, 4], got
