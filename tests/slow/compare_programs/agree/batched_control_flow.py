"""Solve Kepler's equation for many orbits, with while_loop and cond under vmap."""

import jax
import jax.numpy as jnp
import numpy as np


def anomaly(mean, eccentricity):
    def residual(angle):
        return angle - eccentricity * jnp.sin(angle) - mean

    def newton(state):
        angle, count = state
        return angle - residual(angle) / (1 - eccentricity * jnp.cos(angle)), count + 1

    start = jax.lax.cond(eccentricity < 0.8, lambda x: x, lambda x: jnp.full_like(x, np.pi), mean)
    return jax.lax.while_loop(lambda state: abs(residual(state[0])) > 1e-3, newton, (start, 0))


rng = np.random.RandomState(0)
means = rng.uniform(0.2, 6, 24).astype("float32")
eccentricities = rng.uniform(0, 0.95, 24).astype("float32")
angles, counts = jax.jit(jax.vmap(anomaly))(means, eccentricities)
print(f"mean anomaly {float(angles.mean()):.6f} after {int(counts.sum())} iterations")
