"""Move particles from whole pixels. The floor of integers was float32, and later stayed int32."""

import jax.numpy as jnp
import numpy as np

rng = np.random.RandomState(0)
pixels = jnp.asarray(rng.randint(0, 64, (30, 2)))
velocities = jnp.asarray(rng.rand(30, 2).astype("float32"))

inside = jnp.minimum(pixels, 60)
corners = jnp.floor(inside)  # cause: floor
moved = corners + velocities.astype(corners.dtype)
print(f"centre {float(moved.mean()):.5f}")
