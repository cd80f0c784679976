"""pmap, device_put and sharding, on however many devices there are."""

import compat
import jax
import numpy as np
import pytest
from checks import assert_close
from jax import lax


@pytest.fixture
def rows(devices):
    return np.arange(len(devices) * 4, dtype=np.float32).reshape(-1, 4)


@pytest.fixture
def mesh(devices):
    return compat.mesh(devices)


def assert_placed(array, devices, expected):
    """Device i holds expected[i], and no other device holds anything."""
    held = compat.shards(array)
    assert set(held) == set(devices)
    for device, part in zip(devices, expected):
        assert_close(np.ravel(held[device]), np.ravel(part))


def test_pmap_collectives(devices, rows):
    n = len(devices)

    def collectives(x):
        ring = [(i, (i + 1) % n) for i in range(n)]
        return (
            lax.psum(x, "i"),
            lax.pmean(x, "i"),
            lax.pmax(x, "i"),
            lax.all_gather(x, "i"),
            lax.ppermute(x, "i", ring),
            lax.axis_index("i"),
        )

    # Without `devices`, the collectives would span every process of a job.
    mapped = jax.pmap(collectives, axis_name="i", devices=devices)
    total, mean, top, gathered, shifted, index = mapped(rows)
    assert_placed(total, devices, [rows.sum(0)] * n)
    assert_close(mean, [rows.mean(0)] * n)
    assert_close(top, [rows.max(0)] * n)
    assert_close(gathered, [rows] * n)
    assert_close(shifted, np.roll(rows, 1, axis=0))
    assert_close(index, np.arange(n))


def test_pytree_replicated_onto_every_device(devices, rows):
    tree = {"w": np.eye(4, dtype=np.float32) * 2, "b": (np.float32(1),)}
    copies = compat.put_replicated(tree, devices)
    assert_placed(copies["w"], devices, [tree["w"]] * len(devices))
    assert_placed(copies["b"][0], devices, [1] * len(devices))
    assert_close(jax.pmap(lambda p, x: x @ p["w"] + p["b"][0])(copies, rows), rows * 2 + 1)


def test_pytree_sharded_onto_every_device(devices, rows):
    shards = compat.put_sharded([{"x": row, "y": [-row]} for row in rows], devices)
    assert_placed(shards["x"], devices, rows)
    assert_placed(shards["y"][0], devices, -rows)
    assert_close(jax.pmap(lambda tree: tree["x"] - tree["y"][0])(shards), rows * 2)


def test_move_between_two_devices(devices, rows):
    # With a single accelerator, the host is the second device.
    source, *others = dict.fromkeys([*devices, *jax.local_devices(backend="cpu")])
    if not others:
        pytest.skip("there is only one device")
    there = jax.device_put(rows, source)
    moved = jax.device_put(there, others[0])
    assert_placed(there, [source], [rows])
    assert_placed(moved + 1, [others[0]], [rows + 1])


def test_named_sharding(devices, mesh, rows):
    split = jax.device_put(rows, compat.sharding(mesh, "data"))
    whole = jax.device_put(np.eye(4, dtype=np.float32) * 3, compat.sharding(mesh))
    assert_placed(split, devices, rows)
    assert_placed(whole, devices, [np.eye(4) * 3] * len(devices))
    assert_placed(jax.jit(lambda x, w: x @ w)(split, whole), devices, rows * 3)
    assert_close(jax.jit(lambda x: x.sum(0))(split), rows.sum(0))


def test_shard_map(mesh, rows):
    def centre(block):
        return block - lax.pmean(block, "data")

    spec = jax.sharding.PartitionSpec("data")
    centred = compat.shard_map(centre, mesh=mesh, in_specs=spec, out_specs=spec)
    assert_close(jax.jit(centred)(rows), rows - rows.mean(0))
    gradient = jax.jit(jax.grad(lambda x: (centred(x) ** 2).sum()))(rows)
    assert_close(gradient, 2 * (rows - rows.mean(0)))
