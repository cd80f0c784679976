"""What JAX removed with no replacement. Each is written into the file that uses it."""

from jaxlock.rewrite.rules.kinds import Rule, helper

# Each device gets its own part, so that no single one has to hold them all.
_STACK = """
    mesh = jax.sharding.Mesh(devices, ("device",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("device"))

    def stack(*leaves):
        parts = [jax.device_put(leaf, device)[None] for leaf, device in zip(leaves, devices)]
        shape = (len(devices), *parts[0].shape[1:])
        return jax.make_array_from_single_device_arrays(shape, sharding, parts)
"""
_SAME_LENGTH = """
    lists = [list(each) for each in args]
    if len({len(each) for each in lists}) > 1:
        raise ValueError("the arguments differ in length")"""

RULES: tuple[Rule, ...] = (
    helper(
        "jax.device_put_replicated",
        "y = {}(dict(a=x, b=2), jax.devices())\n"
        "jax.pmap(lambda y: jax.lax.psum(y, 'i'), 'i')(y), len(y['a'].devices())",
        f"""
def device_put_replicated(x, devices):{_STACK}
    return jax.tree_util.tree_map(stack, *[x] * len(devices))
""",
    ),
    helper(
        "jax.device_put_sharded",
        "y = {}([(x, 1), (np.ones(3, 'f'), 2)], jax.devices())\n"
        "jax.pmap(lambda y: y[0] * y[1])(y), len(y[0].devices())",
        f"""
def device_put_sharded(shards, devices):
    if len(shards) != len(devices):
        raise ValueError("there must be one shard for each device"){_STACK}
    return jax.tree_util.tree_map(stack, *shards)
""",
    ),
    helper(
        "jax.sharding.PositionalSharding",
        "s = {}(jax.devices()).reshape(2, 1)\n"
        "y = [jax.device_put(jnp.eye(2), z) for z in (s, s.T, s.replicate(), s.replicate(1))]\n"
        "[z.addressable_shards[1].data for z in (*y, jax.jit(jnp.dot, out_shardings=s)(*y[:2]))]",
        """
class PositionalSharding(jax.sharding.NamedSharding):
    # Splits each axis of an array over the same axis of an array of devices.
    def __init__(self, devices, memory_kind=None):
        names = tuple(f"axis{axis}" for axis in range(numpy.ndim(devices)))
        mesh = jax.sharding.Mesh(numpy.array(devices), names)
        super().__init__(mesh, jax.sharding.PartitionSpec(*names), memory_kind=memory_kind)

    shape = property(lambda self: self.mesh.devices.shape)
    T = property(lambda self: type(self)(self.mesh.devices.T))

    def reshape(self, *shape):
        return type(self)(self.mesh.devices.reshape(*shape))

    def replicate(self, axis=None, keepdims=True):
        names = self.mesh.axis_names
        whole = names if axis is None else numpy.take(names, numpy.ravel(axis))
        split = [None if name in whole else name for name in names if keepdims or name not in whole]
        spec = jax.sharding.PartitionSpec(*(split if any(split) else ()))
        return jax.sharding.NamedSharding(self.mesh, spec)
""",
    ),
    helper(
        "jax.util.safe_zip",
        "{}([1, 2], iter('ab'))",
        f"def safe_zip(*args):{_SAME_LENGTH}\n    return list(zip(*lists))",
    ),
    helper(
        "jax.util.safe_map",
        "{}(max, [1, 4], (3, 2))",
        f"def safe_map(f, *args):{_SAME_LENGTH}\n    return list(map(f, *lists))",
    ),
    helper(
        "jax.util.unzip2",
        "{}(iter([(1, 2), (3, 4)])), {}([])",
        """
def unzip2(xys):
    pairs = list(xys)
    return tuple(x for x, _ in pairs), tuple(y for _, y in pairs)
""",
    ),
    helper(
        "jax.util.split_list",
        "{}(range(6), [1, 2])",
        """
def split_list(args, ns):
    items, ends = list(args), list(itertools.accumulate(ns))
    return [items[start:end] for start, end in zip([0, *ends], [*ends, None])]
""",
    ),
)
