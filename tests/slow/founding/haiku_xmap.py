"""mesh-transformer-jax transforms a Haiku model and builds it under xmap."""

import sys

import haiku as hk
import jax
import jaxlib.xla_extension
import numpy as np

if "older-jaxlib" in sys.argv:  # as on the Colab of the report, whose jaxlib cannot be had
    del jaxlib.xla_extension.PmapFunction

model = hk.transform(lambda x: hk.Linear(3, w_init=hk.initializers.Constant(1.0))(x))

from jax.experimental.maps import xmap  # noqa: E402


def forward(x):
    return model.apply(model.init(jax.random.PRNGKey(0), x), None, x)


print(xmap(forward, in_axes=["shard", ...], out_axes=["shard", ...])(np.ones((2, 4))).sum())
