"""The real GPU or TPU compiler builds programs for named chips. Nothing here runs on them."""

import chips
import compat
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import setting
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

pytestmark = pytest.mark.needs("cuda", "tpu")


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.chip(name)) for name in chips.NAMES])
def chip(request):
    if setting.FAMILY == "cuda" and not compat.CAN_COMPILE_FOR_ABSENT_GPU:
        pytest.skip(f"jax {jax.__version__} cannot compile without a GPU")
    return request.param


def mesh_of(chip, count=None):
    return Mesh(np.array(chips.devices(chip)[:count]), ("data",))


def array(shape, mesh, *spec):
    return jax.ShapeDtypeStruct(shape, np.float32, sharding=NamedSharding(mesh, P(*spec)))


def build(function, *args):
    """Compile, and return the optimised program as text."""
    compiled = jax.jit(function).lower(*args).compile()
    for sharding in jax.tree_util.tree_leaves(compiled.output_shardings):
        assert {device.platform for device in sharding.device_set} <= {"gpu", "tpu"}
    return compiled.as_text()


def test_data_parallel_training_step(chip):
    mesh = mesh_of(chip)
    model = nn.Sequential([nn.Conv(8, (3, 3)), nn.tanh, nn.Dense(4)])
    images = array((8, 8, 8, 4), mesh, "data")
    shapes = jax.eval_shape(model.init, jax.random.PRNGKey(0), images)

    def step(params, images):
        gradients = jax.grad(lambda p: (model.apply(p, images) ** 2).mean())(params)
        sgd = optax.sgd(0.1)
        return optax.apply_updates(params, sgd.update(gradients, sgd.init(params))[0])

    program = build(step, jax.tree_util.tree_map(lambda s: array(s.shape, mesh), shapes), images)
    assert "all-reduce" in program
    assert ("__cudnn$conv" if setting.FAMILY == "cuda" else "convolution") in program


def test_qr_and_fft(chip):
    program = build(lambda a: jnp.fft.fft(jnp.linalg.qr(a)[1]), array((16, 16), mesh_of(chip, 1)))
    assert "c64[16,16]" in program
    if setting.FAMILY == "cuda":
        assert "geqrf" in program


def test_shard_map_collective(chip):
    mesh = mesh_of(chip)
    total = compat.shard_map(
        lambda x: jax.lax.psum(jnp.exp(x), "data"), mesh=mesh, in_specs=P("data"), out_specs=P()
    )
    assert "all-reduce" in build(total, array((8, 128), mesh, "data"))


def test_pmap_collective(chip):
    mesh = mesh_of(chip)
    total = jax.pmap(lambda x: jax.lax.psum(x, "i"), axis_name="i", devices=chips.devices(chip))
    rows = jax.ShapeDtypeStruct((mesh.size, 128), np.float32)
    assert "all-reduce" in total.lower(rows).compile().as_text()


def test_pallas_kernel(chip):
    from jax.experimental import pallas

    if chip in ("P100", "V100"):
        pytest.skip("Pallas needs compute capability 8.0")

    def kernel(x, out):
        out[...] = 2 * x[...] + 1

    shape = jax.ShapeDtypeStruct((8, 128), np.float32)
    call = pallas.pallas_call(kernel, out_shape=shape, **compat.pallas_options(setting.FAMILY))
    mesh = mesh_of(chip, 1)
    with compat.lowering_for(mesh):
        program = build(call, array((8, 128), mesh))
    assert ("triton" if setting.FAMILY == "cuda" else "tpu_custom_call") in program
