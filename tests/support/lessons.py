"""Programs that only a run can repair. Each prints the same before and after."""
# ruff: noqa: E501

from pathlib import Path
from typing import NamedTuple

from jaxlock.migrate import lessons
from jaxlock.migrate.lessons.spot import Spot
from jaxlock.rewrite import line_index
from jaxlock.trial import outcome

#: Beside each program, as shared.py.
SHARED = """import jax, numpy as np, jax.numpy as jnp
from jax.numpy import *
x = jnp.array([1.0, -2.0, 3.0, 4.0])
def twice(v, n):
    return v * n
"""


class Case(NamedTuple):
    line: str
    """An old line on which it runs."""
    before: str
    error: str
    """What the current line raises in its last statement."""
    after: str


def case(line, start, old, error, new, imported=""):
    return Case(line, f"{start}\n{old}\n", error, f"{start}\n{imported}{new}\n")


_STAR, _X = "from shared import *", "from shared import x"
_DENSE = """import flax.linen, jax
v = flax.linen.Dense(1, use_bias=False).init(jax.random.PRNGKey(0), jax.numpy.ones(1))"""

CASES = {
    "a module through a star": case(
        "0.4.13", _STAR, "print(jax.tree_map(abs, [-1]))",
        "AttributeError: module 'jax' has no attribute 'tree_map'",
        "print(jax.tree_util.tree_map(abs, [-1]))",
    ),
    "a module through another": case(
        "0.4.13", "import shared", "print(shared.jnp.product(shared.x))",
        "AttributeError: module 'jax.numpy' has no attribute 'product'",
        "print(shared.jnp.prod(shared.x))",
    ),
    "NumPy through a star": case(
        "0.4.13", _STAR, "print(np.float_(2))",
        "AttributeError: `np.float_` was removed in the NumPy 2.0 release. Use `np.float64` instead.",
        "print(np.float64(2))",
    ),
    "getattr": case(
        "0.4.13", "import shared", "print(getattr(shared.jax, 'tree_leaves')([1]))",
        "AttributeError: module 'jax' has no attribute 'tree_leaves'",
        "print(shared.jax.tree_util.tree_leaves([1]))",
    ),
    "a function through a star": case(
        "0.3.17", _STAR, "print(alltrue(x > -5))",
        "NameError: name 'alltrue' is not defined",
        "print(alltrue(x > -5))", "from jax.numpy import all as alltrue\n",
    ),
    "a function that is imported again": Case(
        "0.3.17", "from shared import x, product; print(product(x))\n",
        "ImportError: cannot import name 'product' from 'shared'",
        "from shared import x; from jax.numpy import prod as product; print(product(x))\n",
    ),
    "a keyword": case(
        "0.4.13", "from shared import clip, x", "print(clip(x, a_max=1))",
        "TypeError: clip() got an unexpected keyword argument 'a_max'",
        "print(clip(x, max=1))",
    ),
    "device": case(
        "0.4.13", _X, "print((x + 1).device().platform)",
        "TypeError: 'jaxlib._jax.Device' object is not callable",
        "print(next(iter((x + 1).devices())).platform)",
    ),
    "device_buffer": case(
        "0.4.13", _X, "print(x.device_buffer.shape)",
        "AttributeError: arr.device_buffer has been deprecated. Use arr.addressable_data(0)",
        "print(x.addressable_data(0).shape)",
    ),
    "a method that is now a function": case(
        "0.4.13", _X, "print(x.split(2)[1])",
        "AttributeError: 'jaxlib._jax.ArrayImpl' object has no attribute 'split'",
        "print(jax.numpy.split(x, 2)[1])", "import jax\n",
    ),
    "a method of NumPy": case(
        "0.4.13", "import numpy as np", "print(np.arange(3).ptp())",
        "AttributeError: 'numpy.ndarray' object has no attribute 'ptp'",
        "print(np.ptp(np.arange(3)))",
    ),
    "PmapSharding": case(
        "0.4.13", "import jax, shared\ny = jax.pmap(abs)(shared.x[None])",
        "print([isinstance(v.sharding, jax.sharding.PmapSharding) for v in (y, y[0], shared.x)])",
        "AttributeError: module 'jax.sharding' has no attribute 'PmapSharding'",
        "print([(isinstance(v.sharding, jax.sharding.NamedSharding) and any(v.sharding.spec[:1]))"
        " for v in (y, y[0], shared.x)])",
    ),
    "unfreeze": case(
        "0.4.13", _DENSE, "print([*v.unfreeze()])",
        "AttributeError: 'dict' object has no attribute 'unfreeze'",
        "print([*flax.core.unfreeze(v)])",
    ),
    "pop": case(
        "0.4.13", _DENSE, "rest, own = v.pop('params'); print(len(rest), [*own])",
        "ValueError: not enough values to unpack (expected 2, got 1)",
        "rest, own = flax.core.pop(v, 'params'); print(len(rest), [*own])",
    ),
    "a list for an array": case(
        "0.3.17", "import jax.numpy as jnp", "print(jnp.linalg.norm([3.0, 4.0]))",
        "TypeError: jnp.linalg.norm requires ndarray or scalar arguments, got <class 'list'> at "
        "position 0.",
        "print(jnp.linalg.norm(jnp.asarray([3.0, 4.0])))",
    ),
    "None in an array": case(
        "0.4.13", "import jax.numpy as jnp", "print(jnp.array([None, 1.0]))",
        "ValueError: None is not a valid value for jnp.array",
        "print(jnp.array([jnp.nan, 1.0]))",
    ),
    "None as a prefix": case(
        "0.4.13", "import jax", "print(jax.tree_util.tree_map(max, [None, 1], [5, 2]))",
        "ValueError: pytree structure error: different types at key path\n    tree_map tree[0]\n"
        "At that key path, the prefix pytree tree_map tree has a subtree of type\n"
        "    <class 'NoneType'>",
        "print(jax.tree_util.tree_map(lambda leaf, *rest: None if leaf is None else max(leaf, *rest),"
        " [None, 1], [5, 2], is_leaf=lambda x: x is None))",
    ),
    "a stale static name": case(
        "0.4.13", "import jax, shared", "print(jax.jit(shared.twice, static_argnames=('n', 'gone'))(1, n=2))",
        "ValueError: Jitted function has invalid argnames {'gone'} in static_argnames.",
        "print(jax.jit(shared.twice, static_argnames=('n',))(1, n=2))",
    ),
    "an array as a default": Case(
        "0.3.17",
        "from shared import x\nfrom flax import struct\n@struct.dataclass\nclass A:\n    a: float = x\nprint(A().a)\n",
        "ValueError: mutable default <class 'jaxlib._jax.ArrayImpl'> for field a is not allowed",
        "from shared import x\nfrom flax import struct\nimport dataclasses\n@struct.dataclass\nclass A:\n"
        "    a: float = dataclasses.field(default_factory=lambda: x)\nprint(A().a)\n",
    ),
    "collections": case(
        "0.2.18", "import collections", "print(isinstance({}, collections.Mapping))",
        "AttributeError: module 'collections' has no attribute 'Mapping'",
        "print(isinstance({}, collections.abc.Mapping))",
    ),
}  # fmt: skip


def taught(text, run, line):
    """Return the texts that are offered for a run which failed in case.py."""
    (failed,) = outcome.of_command(run).failures
    at = [int(x.line) for x in failed.failure.frames if Path(x.path).name == "case.py"][-1]
    spot = Spot(text, at, failed.failure, line_index.load(line), {"shared", "jax.numpy"})
    return [lesson.text for lesson in lessons.taught(spot)]
