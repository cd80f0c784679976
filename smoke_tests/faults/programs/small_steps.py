"""A long scan with a cheap step should cost little more than the same scan, unrolled."""

import time

import jax
import numpy as np

inputs = np.random.RandomState(0).uniform(1, 2, 300_000).astype("float32")


def step(level, value):
    return value + 1 / level, None


def seconds(unroll):
    run = jax.jit(lambda inputs: jax.lax.scan(step, inputs[0], inputs, unroll=unroll)[0])
    run(inputs).block_until_ready()
    start = time.process_time()
    for _ in range(30):
        run(inputs).block_until_ready()
    return time.process_time() - start


plain, unrolled = seconds(unroll=1), seconds(unroll=32)
assert plain < 4 * unrolled, (plain, unrolled)
