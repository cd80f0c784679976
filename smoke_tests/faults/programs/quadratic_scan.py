"""A scan that keeps every step's value should cost about as much as one that keeps the last."""

import time

import jax
import numpy as np

inputs = np.ones(40_000, "float32")


def seconds(keep):
    def step(level, value):
        level = 0.5 * level + value
        return level, level if keep else None

    run = jax.jit(lambda inputs: jax.lax.scan(step, inputs[0], inputs))
    run(inputs)[0].block_until_ready()
    start = time.process_time()
    run(inputs)[0].block_until_ready()
    return time.process_time() - start


last, every = seconds(keep=False), seconds(keep=True)
assert every < 30 * last + 0.05, (every, last)
