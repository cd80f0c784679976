"""Programs that reach an accelerator's own libraries: cuDNN, cuSOLVER, cuFFT, NCCL and Pallas.

compilers/ builds them for chips that are absent, and accelerator/ runs them on one that is here.
"""

import compat
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import setting
from jax.sharding import PartitionSpec as P

MODEL = nn.Sequential([nn.Conv(8, (3, 3)), nn.tanh, nn.Dense(4)])
LEARNING_RATE = 0.1


def training_step(params, images):
    gradients = jax.grad(lambda p: (MODEL.apply(p, images) ** 2).mean())(params)
    sgd = optax.sgd(LEARNING_RATE)
    return optax.apply_updates(params, sgd.update(gradients, sgd.init(params))[0])


def qr_and_fft(matrix):
    return jnp.fft.fft(jnp.linalg.qr(matrix)[1])


def shard_map_sum(mesh):
    return compat.shard_map(
        lambda x: jax.lax.psum(jnp.exp(x), "data"), mesh=mesh, in_specs=P("data"), out_specs=P()
    )


def pmap_sum(devices):
    return jax.pmap(lambda x: jax.lax.psum(x, "i"), axis_name="i", devices=devices)


def pallas_kernel(**options):
    """Computes 2x + 1 for an array of 8 by 128."""
    from jax.experimental import pallas

    def kernel(x, out):
        out[...] = 2 * x[...] + 1

    shape = jax.ShapeDtypeStruct((8, 128), np.float32)
    options = options or compat.pallas_options(setting.FAMILY)
    return pallas.pallas_call(kernel, out_shape=shape, **options)
