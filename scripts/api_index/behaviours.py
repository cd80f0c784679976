"""What JAX once did and no longer does, though no name changed. Each trial raises where it fails.

The probe runs these in every release that it imports (so Python 3.7 syntax).
"""

import sys
from typing import Any


def none_as_prefix(jax: Any) -> None:
    jax.tree_util.tree_map(lambda a, b: a, {"x": None}, {"x": 1.0})


def unhashable_parameters(jax: Any) -> None:
    core = sys.modules.get("jax._src.core") or jax.core
    primitive = core.Primitive("trial")
    primitive.def_abstract_eval(lambda x, table: x)
    jax.make_jaxpr(lambda x: primitive.bind(x, table=bytearray()))(1.0)


def pickled_named_shape(jax: Any) -> None:
    rebuild, arguments = jax.device_put(1.0).__reduce__()[:2]
    rebuild(*arguments[:-1], {**arguments[-1], "named_shape": {}})


def first_random_numbers(jax: Any) -> None:
    if abs(float(jax.random.uniform(jax.random.PRNGKey(0))) - 0.41845703) > 1e-6:
        raise ValueError


def hashable_tracers(jax: Any) -> None:
    jax.make_jaxpr(lambda x: x + 0 * (hash(x) % 2))(1.0)


def device_method(jax: Any) -> None:
    jax.device_put(1.0).device()


def array_of_none(jax: Any) -> None:
    jax.numpy.array([None], dtype="float32")


TRIALS = {
    trial.__name__: trial
    for trial in (
        none_as_prefix,
        unhashable_parameters,
        pickled_named_shape,
        first_random_numbers,
        hashable_tracers,
        device_method,
        array_of_none,
    )
}
