"""Equalise a radio channel in a scan. The sign of a complex number later became z / |z|."""

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.RandomState(0)
received = (rng.randn(50, 4) + 1j * rng.randn(50, 4)).astype("complex64")
sent = received @ np.array([1, 0.5j, -0.2, 0.1], "complex64")


def adapt(taps, sample):
    window, wanted = sample
    error = wanted - jnp.dot(taps, window)
    direction = jnp.sign(error)  # cause: sign
    return taps + 0.02 * direction * jnp.conj(window), jnp.abs(error)


@jax.jit
def equalise(received, sent):
    return jax.lax.scan(adapt, jnp.zeros(4, "complex64"), (received, sent))


taps, errors = equalise(received, sent)
print(f"error at the end {float(errors[-10:].mean()):.6f}")
