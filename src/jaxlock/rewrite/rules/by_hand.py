"""How to port what no rule can rewrite. The entry for a module covers all that is in it."""

from jaxlock.measured import changes

BY_HAND = {
    "flax.optim": (
        "Port it to Optax: tx = optax.adam(rate) and state = tx.init(params) replace the "
        "optimizer, and tx.update with optax.apply_updates replaces apply_gradient. "
        "flax.training.train_state.TrainState holds both. Its checkpoints have another layout."
    ),
    "flax.nn": (
        "Port it to flax.linen: arguments of apply become the module's fields, apply becomes a "
        "__call__ under @nn.compact, and the parameters are passed to module.apply."
    ),
    "jax.experimental.maps": (
        "Port xmap to jax.shard_map for the axes that are spread over devices, and to jax.vmap "
        "with axis_name for the others. Under shard_map, each shard keeps its axis."
    ),
    "jax.soft_pmap": "Reshape the batch to (devices, -1, ...), and use jax.pmap(jax.vmap(f)).",
    "jax.experimental.host_callback": (
        "Use jax.debug.callback, or jax.experimental.io_callback where the host returns a result. "
        "Their callbacks get no `device` or `transforms` argument."
    ),
    "jax.experimental.optix": "It became the package optax, which has most of the same names.",
    "jax.core.axis_frame": (
        "Use jax.lax.axis_size, which also raises NameError for an unbound axis."
    ),
    "jax.experimental.loops": (
        "Use jax.lax.fori_loop, scan or while_loop, and pass the loop's state as their carry."
    ),
    "jax.experimental.global_device_array": (
        "Use jax.Array, made by jax.make_array_from_callback with a NamedSharding."
    ),
    "jax.experimental.pjit.FROM_GDA": (
        "Leave out in_shardings, since each array now has its own sharding."
    ),
    "jax.experimental.sharded_jit": "Use jax.jit with in_shardings and out_shardings.",
    "jax.experimental.export": "Use jax.export.export, and pass it a function wrapped in jax.jit.",
    "jax.interpreters.pxla.ShardedDeviceArray": (
        "Every array is a jax.Array now. To detect a sharded one, test len(x.devices()) > 1."
    ),
    "jax.sharding.PmapSharding": (
        "pmap's results have a NamedSharding now, and so do their parts: x[0] is replicated on the "
        "same devices, where it used to be on one. So a test for NamedSharding is also true of "
        "x[0]. To tell whether x is split along its first axis, test `isinstance(x.sharding, "
        "NamedSharding) and any(x.sharding.spec[:1])`. To make such a sharding, give NamedSharding "
        "a mesh with one axis and a PartitionSpec that names it."
    ),
    "jax.sharding.GSPMDSharding": (
        "Use a NamedSharding. To replicate an array, give it an empty PartitionSpec."
    ),
    "jax.xla_computation": (
        "Use jax.jit(f).lower(*args), and call as_text() or compiler_ir() on the result."
    ),
    "jax.dlpack.to_dlpack": "Pass the array itself to the other library's from_dlpack.",
    "jax.tools.colab_tpu": (
        "Delete the import and the call of setup_tpu(). Current TPUs need no such set-up."
    ),
    "jax.config.FLAGS": "Read an option as jax.config.NAME, and set it with jax.config.update.",
    "jax.core.NamedShape": "Use a plain tuple. Shapes have no named axes now.",
    "jax.core.ConcreteArray": (
        "To test whether x is concrete, write `not isinstance(x, jax.core.Tracer)`."
    ),
    "jax.tree_util.register_keypaths": "Use jax.tree_util.register_pytree_with_keys.",
    "jax.scipy.special.sph_harm": (
        "Use sph_harm_y, and swap the arguments m and n, and also the two angles."
    ),
    "scipy.misc": (
        "Its sample images are now in scipy.datasets. In place of derivative, use jax.grad."
    ),
    "haiku.jit": "Apply jax.jit to the function that hk.transform returns.",
}
# No rule can rewrite the call of a method, because the source does not show what it is called on.
BY_HAND |= {f"{each.symbol}()": each.advice for each in changes.array_methods().values()}
