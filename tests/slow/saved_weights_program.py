"""Makes sample weights inside any line, and loads them as a user does.

It takes the name of a function below and its arguments, and prints the result as JSON.
"""

import builtins
import collections
import gzip
import json
import pickle
import sys
from pathlib import Path

import flax
import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training import train_state

tree_map = jax.tree_util.tree_map
W = {"w": np.arange(8, dtype=np.float32) / 3}


def on_host(tree):
    return tree_map(np.array, tree)


def sharded():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("x",))
    return jax.device_put(W["w"], jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("x")))


def haiku_parameters():
    return hk.transform(lambda x: hk.Linear(2)(x)).init(jax.random.PRNGKey(0), jnp.ones((1, 2)))


def nnx_state():
    from flax import nnx

    return nnx.state(nnx.Linear(2, 2, rngs=nnx.Rngs(0)))


def packed():
    try:
        from jax.example_libraries import optimizers
    except ImportError:
        from jax.experimental import optimizers
    return optimizers, optimizers.adam(0.1)[0](W)


SAMPLES = {
    "numpy": lambda: [W, np.float32(2), np.random.RandomState(0)],
    "array": lambda: jnp.asarray(W["w"]),
    "weak": lambda: jnp.asarray(2.0),
    "bfloat16": lambda: jnp.asarray(W["w"], jnp.bfloat16),
    "bfloat16_host": lambda: np.array(jnp.asarray(W["w"], jnp.bfloat16)),
    "bfloat16_scalar": lambda: np.array(jnp.asarray(W["w"], jnp.bfloat16))[1],
    "float8": lambda: jnp.asarray(W["w"], jnp.float8_e4m3fn),
    "dtype": lambda: jnp.float32,
    "dtype_bfloat16": lambda: jnp.bfloat16,
    "raw_key": lambda: jax.random.PRNGKey(1),
    "key": lambda: jax.random.key(1),
    "rbg_key": lambda: jax.random.split(jax.random.key(1, impl="rbg")),
    "treedef": lambda: jax.tree_util.tree_structure({"a": (1, None), "b": [2]}),
    "pmap": lambda: jax.pmap(lambda x: x)(jnp.ones((jax.device_count(), 2))),
    "sharded": sharded,
    "shape": lambda: jax.ShapeDtypeStruct((2,), np.dtype("float32")),
    "spec": lambda: jax.sharding.PartitionSpec("x", None),
    "precision": lambda: jax.lax.Precision.HIGHEST,
    "activation": lambda: jnp.tanh,
    "relu": lambda: jax.nn.relu,
    "frozen": lambda: flax.core.freeze({"a": W}),
    "partitioned": lambda: flax.linen.Partitioned(W["w"], ("x",)),
    "module": lambda: flax.linen.Dropout(0.1),
    "train_state": lambda: train_state.TrainState(0, None, W, None, ()),
    "flax_optim": lambda: on_host(flax.optim.Adam(0.1).create(W)),
    "nnx": lambda: on_host(nnx_state()),
    "haiku": lambda: on_host(haiku_parameters()),
    "haiku_mapping": lambda: hk.data_structures.to_immutable_dict({"a": W}),
    "stax": lambda: on_host(packed()[1]),
    "stax_unpacked": lambda: packed()[0].unpack_optimizer_state(on_host(packed()[1])),
    "adam_device": lambda: optax.adam(0.1).init(tree_map(jnp.asarray, W)),
    "inject": lambda: on_host(optax.inject_hyperparams(optax.adam)(0.1).init(W)),
    "multi_steps": lambda: on_host(optax.MultiSteps(optax.sgd(0.1), 2).init(W)),
    "finite": lambda: on_host(optax.apply_if_finite(optax.sgd(0.1), 2).init(W)),
    "masked": lambda: on_host(optax.masked(optax.adam(0.1), {"w": False}).init(W)),
    "multi": lambda: on_host(optax.multi_transform({"a": optax.sgd(0.1)}, {"w": "a"}).init(W)),
    "plateau": lambda: on_host(optax.contrib.reduce_on_plateau(0.1, 1, 0.1, 0).init(W)),
    "linesearch": lambda: on_host(optax.scale_by_backtracking_linesearch(1).init(W)),
    "clip": lambda: on_host(optax.chain(optax.clip(1), optax.clip_by_global_norm(1)).init(W)),
    "schedule": lambda: on_host(optax.adamw(lambda step: 0.1).init(W)),
    **{
        name: lambda name=name: on_host(getattr(optax, name)(0.1).init(W))
        for name in ("adam", "adamw", "adafactor", "adagrad", "adabelief", "lamb", "rmsprop", "sgd")
    },
}


def write(folder):
    """Write each sample that this line has and can pickle."""
    import cloudpickle

    for name, make in SAMPLES.items():
        try:
            data = pickle.dumps(make(), 4)
        except Exception:
            continue
        Path(folder, name + ".pkl").write_bytes(data)
    if sys.version_info < (3, 11):
        Path(folder, "lambda.pkl").write_bytes(cloudpickle.dumps([jnp.float32, lambda x: x]))
        allow_bfloat16()
        Path(folder, "old_bfloat16.pkl").write_bytes(pickle.dumps(SAMPLES["bfloat16_host"]()))


def allow_bfloat16():
    """Do what it took to pickle bfloat16 before ml_dtypes."""
    builtins.bfloat16 = np.dtype(jnp.bfloat16).type


def errors(*paths):
    """Return for each pickle why it does not load, or why JAX refuses an array in it."""
    found = dict.fromkeys(paths)
    for path in paths:
        try:
            for leaf in jax.tree_util.tree_leaves(pickle.loads(Path(path).read_bytes())):
                if isinstance(leaf, (np.ndarray, np.generic)):
                    jnp.asarray(leaf)
        except Exception as error:
            found[path] = repr(error)
    return found


Run = collections.namedtuple("Run", "step loss")


def write_training_state(folder):
    """Write what a training script saves, and return the facts about it."""
    sys.path.insert(0, folder)
    from model import Config

    allow_bfloat16()
    jax.config.update("jax_enable_x64", True)
    parameters = flax.core.freeze({"w": jnp.asarray(W["w"], jnp.bfloat16)})
    optimizer = optax.adam(0.1)
    state = {
        "train": train_state.TrainState(3, None, parameters, None, None),
        "optimizer": optimizer.update(parameters, optimizer.init(parameters))[1],
        "haiku": hk.data_structures.to_immutable_dict({"a": {"w": jnp.asarray(W["w"])}}),
        "precise": jnp.asarray([1 / 3], jnp.float64),
        "weak": jnp.asarray(2.0),
        "host": SAMPLES["bfloat16_host"](),
        "run": Run(3, jnp.float32(0.5)),
    }
    if hasattr(jax.random, "key"):
        state["key"] = jax.random.key(1)
    if hasattr(jax.random, "wrap_key_data"):
        state["rbg_key"] = SAMPLES["rbg_key"]()
    Path(folder, "state.pkl").write_bytes(pickle.dumps([state, Config(jnp.ones(2))]))
    return facts(state)


def read_training_state(folder):
    sys.path.insert(0, folder)
    jax.config.update("jax_enable_x64", True)
    state, config = pickle.loads(Path(folder, "state.converted.pkl").read_bytes())
    assert type(config).__module__ == "model"
    assert isinstance(state["train"].params, flax.core.FrozenDict)
    assert isinstance(state["optimizer"][0], optax.ScaleByAdamState)
    assert isinstance(state["run"], Run)
    optax.adam(0.1).update(state["train"].params, state["optimizer"])
    return facts(state)


def facts(tree):
    """Return what must not change about each leaf, found without the converter's own code."""

    def about(leaf):
        if "key" in str(getattr(leaf, "dtype", "")):
            return [str(leaf.dtype), about(jax.random.key_data(leaf))]
        host, is_jax = np.asarray(leaf), hasattr(leaf, "aval")
        is_weak = is_jax and leaf.aval.weak_type
        return [is_jax, is_weak, str(jnp.asarray(leaf).dtype), host.shape, host.tobytes().hex()]

    return [about(leaf) for leaf in jax.tree_util.tree_leaves(tree)]


def write_containers(folder):
    import joblib

    tree = {"host": W["w"], "w": SAMPLES["bfloat16"]()}
    Path(folder, "a.pkl.gz").write_bytes(gzip.compress(pickle.dumps(tree) * 2))
    joblib.dump(tree, Path(folder, "a.joblib"), compress=3)
    np.save(Path(folder, "a.npy"), tree)
    np.savez(Path(folder, "a.npz"), plain=W["w"], tree=tree)
    return [facts(tree)] * 5


def read_containers(folder):
    import joblib

    with gzip.open(Path(folder, "a.converted.pkl.gz")) as file:
        trees = [pickle.load(file), pickle.load(file)]
    trees.append(joblib.load(Path(folder, "a.converted.joblib")))
    trees.append(np.load(Path(folder, "a.converted.npy"), allow_pickle=True).item())
    archive = np.load(Path(folder, "a.converted.npz"), allow_pickle=True)
    assert (archive["plain"] == W["w"]).all()
    return [facts(each) for each in (*trees, archive["tree"].item())]


def write_checkpoint(path):
    import orbax.checkpoint

    assert jax.device_count() == 4
    tree = {"w": sharded(), "b": sharded().astype(jnp.bfloat16), "host": W["w"], "step": 3}
    orbax.checkpoint.PyTreeCheckpointer().save(path, tree)
    return facts(tree)


def read_checkpoint(path):
    import orbax.checkpoint

    assert jax.device_count() == 1
    try:
        return facts(orbax.checkpoint.PyTreeCheckpointer().restore(path))
    except ValueError as error:
        return str(error)


if __name__ == "__main__":
    print("\nresult:", json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)
