"""What gives other results on a later line, though the code stays the same and still runs."""

import ast
import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from jaxlock._util.versions import release_of
from jaxlock.rewrite.target import Target

_TREE_MAPS = ("jax.tree_map", "jax.tree.map", "jax.tree_util.tree_map")
#: What makes keys, or draws with the keys that it is given.
_KEYS = (
    *("jax.random", "jax.nn.initializers", "jax.example_libraries.stax", "jax.experimental.stax"),
    *("flax.linen", "flax.nnx", "flax.nn", "flax.experimental", "haiku"),
    *("optax.add_noise", "optax.noisy_sgd", "optax.dpsgd", "optax.contrib", "optax.perturbations"),
)
_GAMMA = ("gamma", "loggamma", "beta", "dirichlet", "t", "chisquare", "f", "generalized_normal")


@dataclass(frozen=True, eq=False)
class Behaviour:
    change: str
    since: str
    """The first release of its package that has it."""
    concerns: tuple[str, ...]
    """The names that show code to be affected. A module stands for all that is in it."""
    example: str | None
    """Gives another value on either side, and the old one with the option. None for speed."""
    option: str | None = None
    """The option that restores the old behaviour, with its value."""
    instead: str = ""
    """What to write, where no option restores it."""
    package: str = "jax"
    ended: str | None = None
    """The first release where its option, though still accepted, does not restore it."""
    only_calls: Callable[[ast.Call], bool] | None = None
    """Picks the calls of those names that it concerns, where it is not every use."""
    changes_draws: bool = False
    """Whether a seeded program draws other numbers."""
    only_on_request: bool = False
    """Whether its option restores a type or a layout and no number, so is not set by default."""

    @property
    def changes_every_draw(self) -> bool:
        """Whether it also concerns what any library draws for the code."""
        return self.changes_draws and "jax.random" in self.concerns

    def lies_between(self, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
        first, last = (release_of(each.get(self.package, "0")) for each in (old, new))
        return first < release_of(self.since) <= last

    def is_shown_by(self, call: ast.Call | None) -> bool:
        """Whether it concerns a use of one of its names, which may be a call."""
        return not self.only_calls or bool(call and self.only_calls(call))

    def restore_on(self, target: Target) -> str | None:
        """Return the option, if the line still has it."""
        name = (self.option or "").partition("=")[0]
        has_ended = self.ended and release_of(target.line) >= release_of(self.ended)
        return None if has_ended or target.fails(target.listed("options", name)) else self.option

    @property
    def variable(self) -> tuple[str, str]:
        """The environment variable that sets its option."""
        name, _, value = (self.option or "").partition("=")
        return name.upper(), value


def _has_no_mode(call: ast.Call) -> bool:
    return all(each.arg != "mode" for each in call.keywords)


def _may_be_narrow(call: ast.Call) -> bool:
    """Whether randint is given a dtype that is not plainly of 32 or 64 bits."""
    given = [*call.args[4:], *(each.value for each in call.keywords if each.arg == "dtype")]
    return any(not re.search(r"int(32|64|_)?\b", ast.unparse(each)) for each in given)


BEHAVIOURS = (
    Behaviour(
        "An index that is out of bounds gives NaN in jnp.take and take_along_axis",
        "0.3.8",
        ("jax.numpy.take", "jax.numpy.take_along_axis"),
        "jnp.take(x, jnp.array([5]))",
        instead='Pass mode="clip".',
        only_calls=_has_no_mode,
    ),
    Behaviour(
        "The gamma, beta, Dirichlet and t distributions draw other numbers from the same key",
        "0.4.14",
        tuple(f"jax.random.{name}" for name in _GAMMA),
        "jax.random.beta(jax.random.PRNGKey(0), 0.5, 0.5, (50,))",
        changes_draws=True,
    ),
    Behaviour(
        "Flax's init and apply return plain dicts, with no unfreeze and with dict's pop and copy",
        "0.7.1",
        ("flax.linen",),
        "type(flax.linen.Dense(1).init(jax.random.PRNGKey(0), x)).__name__",
        "flax_return_frozendict=True",
        package="flax",
        only_on_request=True,
    ),
    Behaviour(
        "The CPU runtime is new, and loops of small steps are reported 2 to 20 times slower",
        "0.4.32",
        ("jax.lax.scan", "jax.lax.while_loop", "jax.lax.fori_loop"),
        None,
        instead="XLA_FLAGS=--xla_cpu_use_thunk_runtime=false undid it at first. Today there is "
        "no way back.",
    ),
    Behaviour(
        "None is no longer a prefix of any tree, so tree_map over several trees may raise",
        "0.4.34",
        ("jax.tree_multimap", "jax.tree_util.tree_multimap", *_TREE_MAPS),
        "jax.tree_util.tree_map(lambda a, b: a, [None], [1.0])",
        instead="Where the first tree has None and another does not, pass is_leaf for None.",
        only_calls=lambda call: len(call.args) > 2,
    ),
    Behaviour(
        "Each shard of pmap's result keeps a leading axis of one",
        "0.4.34",
        ("jax.pmap",),
        "jax.pmap(abs)(jnp.ones((2, 3))).addressable_shards[0].data.shape",
        "jax_pmap_no_rank_reduction=False",
        ended="0.8.0",
        only_on_request=True,
    ),
    Behaviour(
        "Random numbers differ for the same key",
        "0.5.0",
        _KEYS,
        "jax.random.normal(jax.random.split(jax.random.PRNGKey(0))[1], (3,))",
        "jax_threefry_partitionable=False",
        changes_draws=True,
    ),
    Behaviour(
        "randint draws other numbers for types of 8 and 16 bits",
        "0.7.2",
        ("jax.random.randint",),
        "jax.random.randint(jax.random.PRNGKey(0), (9,), 0, 99, 'uint8')",
        "jax_safer_randint=False",
        only_calls=_may_be_narrow,
        changes_draws=True,
    ),
    Behaviour(
        "pmap is built on shard_map, so its results have a NamedSharding",
        "0.8.0",
        ("jax.pmap",),
        "type(jax.pmap(abs)(jnp.ones(2)).sharding).__name__",
        "jax_pmap_shmap_merge=False",
        only_on_request=True,
    ),
    Behaviour(
        "jnp.empty is no longer sure to be zeros",
        "0.11.0",
        ("jax.numpy.empty", "jax.numpy.empty_like"),
        "'empty' in str(jax.make_jaxpr(lambda: jnp.empty(2))())",
        instead="Use jnp.zeros where the zeros are read.",
    ),
    Behaviour(
        "poisson draws other numbers where the rate is 10 or more",
        "0.12.1",
        ("jax.random.poisson",),
        "jax.random.poisson(jax.random.PRNGKey(0), 20.0, (50,))",
        changes_draws=True,
    ),
    Behaviour(
        "A Python number no longer widens a NumPy scalar, so float32 results stay float32",
        "2.0.0",
        ("numpy.float32", "numpy.float16", "numpy.uint8", "numpy.int8", "numpy.int16"),
        "(np.float32(1) + 0.1).itemsize",
        instead="Convert to float64 first where the precision matters.",
        package="numpy",
        only_calls=lambda call: True,  # as a dtype, it makes no scalar
    ),
)


@functools.cache
def concerning(name: str) -> list[Behaviour]:
    """Return the changes that a use of this name may be affected by."""
    return [x for x in BEHAVIOURS if any(f"{name}.".startswith(f"{y}.") for y in x.concerns)]
