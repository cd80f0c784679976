"""Pairs of integers are put in the order that Python gives tuples."""

import itertools

import jax
import numpy as np


@jax.jit
def is_in_order(first, second):
    tied = first[0] == second[0]
    return (first[0] < second[0]) | (tied & (first[1] <= second[1]))


pairs = list(itertools.product(range(3), repeat=2))
for first, second in itertools.product(pairs, repeat=2):
    result = is_in_order(np.array(first, np.int32), np.array(second, np.int32))
    assert bool(result) == (first <= second), f"{first} <= {second} gave {result}"
