"""A training state goes through Orbax and comes back equal, on the devices that held it."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def test_sharded_state_restores_equal(devices, tmp_path):
    sharding = NamedSharding(Mesh(np.array(devices), ("data",)), PartitionSpec("data"))
    weights = np.random.default_rng(0).normal(size=(2 * len(devices), 3)).astype(np.float32)
    params = {"w": jax.device_put(weights, sharding), "b": jnp.ones(3, jnp.bfloat16)}
    adam = optax.adam(0.1)
    state = {"params": params, "optimizer": adam.update(params, adam.init(params))[1]}

    checkpointer = ocp.Checkpointer(ocp.StandardCheckpointHandler())
    checkpointer.save(tmp_path / "step", args=ocp.args.StandardSave(state))
    blank = jax.tree_util.tree_map(lambda leaf: leaf * 0, state)
    restored = checkpointer.restore(tmp_path / "step", args=ocp.args.StandardRestore(blank))

    assert jax.tree_util.tree_structure(restored) == jax.tree_util.tree_structure(state)
    for after, before in zip(*map(jax.tree_util.tree_leaves, (restored, state))):
        assert after.dtype == before.dtype
        assert np.asarray(after).tobytes() == np.asarray(before).tobytes()
    np.testing.assert_array_equal(restored["params"]["w"], weights)
    assert restored["params"]["w"].sharding.is_equivalent_to(sharding, 2)
