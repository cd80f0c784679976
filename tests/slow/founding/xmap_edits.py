"""The three things that mesh-transformer-jax does and line 0.2.18 refuses, each with its edit."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import maps

mesh, unedited = maps.Mesh(np.array(jax.devices()), ("mp",)), sys.argv[1:]
if "loops" in unedited:
    maps.ResourceEnv(mesh)
maps.thread_resources.env = maps.ResourceEnv(mesh, ())

dtype = jnp.bfloat16 if "bfloat16" in unedited else jnp.float32
out_axes = [...] if "out_axes" in unedited else ["shard", ...]


def share(x):
    return x / jax.lax.psum(x.astype(dtype) * 2, "shard")


shares = maps.xmap(share, in_axes=["shard", ...], out_axes=out_axes, axis_resources={"shard": "mp"})
print(shares(np.ones((8, 2), np.float32)).sum())
