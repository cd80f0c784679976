"""Cluster points, and print what differs in every run or release: times, versions and reprs."""

import datetime
import os
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

print(f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S} process {os.getpid()}")
print(f"jax {jax.__version__}, numpy {np.__version__}, Python {sys.version.split()[0]}")
rng = np.random.RandomState(0)
points = jnp.asarray(rng.randn(300, 2) + 6 * rng.randint(0, 3, (300, 1)), "float32")


@jax.jit
def lloyd(centres):
    distances = jnp.sum((points[:, None] - centres) ** 2, axis=-1)
    members = jax.nn.one_hot(jnp.argmin(distances, axis=1), 3)
    return members.T @ points / members.sum(axis=0)[:, None], distances.min(axis=1).mean()


centres = jnp.array([[1.0, 1.0], [5.0, 5.0], [10.0, 10.0]])
for number in range(4):
    started = time.perf_counter()
    centres, inertia = lloyd(centres)
    inertia.block_until_ready()
    seconds = time.perf_counter() - started
    print(f"step {number} inertia {float(inertia):.5f} took {1000 * seconds:.3f} ms")
    print(f"{300 / seconds:.0f} points/s", file=sys.stderr)
print(repr(jnp.round(centres[:, 0], 2)))
