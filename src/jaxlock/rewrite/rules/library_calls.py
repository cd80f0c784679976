"""The calls of Flax, Optax, Haiku and Chex that need more than their signatures can tell.

`parameters` finds in the API index which arguments moved and which defaults changed.
"""

from jaxlock.rewrite.rules.kinds import Rule, helper, keyword

_ATTENTION = "flax.linen.MultiHeadDotProductAttention"
_CELLS = [f"flax.linen.{name}" for name in ("GRUCell", "LSTMCell", "OptimizedLSTMCell")]

#: By old parameter, the one that has its position and its meaning now, where both names remain.
SUCCESSORS = {
    f"{_ATTENTION}.__call__(inputs_kv=)": "inputs_k",
    **{f"optax.{name}(seed=)": "key" for name in ("add_noise", "noisy_sgd")},
    **{f"optax.contrib.{x}(seed=)": "key" for x in ("dpsgd", "differentially_private_aggregate")},
}
#: What to pass for a parameter that is new and has no default.
NEWLY_REQUIRED = {
    # A cell takes its size from the carry that it is called with. Only initialize_carry reads this.
    **{f"{cell}(features=)": "None" for cell in _CELLS},
    "haiku.vmap(split_rng=)": "False",
}
#: What to add to the report where a call of this name cannot be rewritten.
HINTS = {"flax.linen.RNN": "Give the size to the cell, as in RNN(LSTMCell(size))."}


_GRU_CARRY = """
def gru_carry(rng, batch_dims, size, init_fn=jax.nn.initializers.zeros):
    shape = (*batch_dims, size)
    return init_fn(rng, shape)
"""
_LSTM_CARRY = """
def lstm_carry(rng, batch_dims, size, init_fn=jax.nn.initializers.zeros):
    first, second = jax.random.split(rng)
    return init_fn(first, (*batch_dims, size)), init_fn(second, (*batch_dims, size))
"""
_CARRY = "{}(jax.random.PRNGKey(0), (2,), 3, jax.random.normal)"
_MULTI_STEPS = "optax.MultiSteps(optax.sgd(0.1), 1)"

RULES: tuple[Rule, ...] = (
    *(
        helper(f"{cell}.initialize_carry", _CARRY, _GRU_CARRY if "GRU" in cell else _LSTM_CARRY)
        for cell in _CELLS
    ),
    keyword(
        "optax.MultiSteps.update",
        "grads",
        "updates",
        f"t = {_MULTI_STEPS}\nt.update({{}}, state=t.init(x))[0]",
        "grads=x -> x",
        position=0,
    ),
    keyword(
        "haiku.switch",
        "operand",
        None,
        "haiku.transform(lambda: haiku.switch(0, [abs], {})).apply(dict(), None)",
        "operand=x -> x",
        position=2,
    ),
    *(
        keyword(
            f"optax.projections.projection_{name}",
            "pytree",
            "tree",
            f"optax.projections.projection_{name}({{}}{rest})",
            "pytree=x -> x",
            position=0,
        )
        for name, rest in (("box", ", lower=0, upper=1"), ("non_negative", ""), ("simplex", ""))
    ),
    *(
        keyword(
            f"chex.assert_trees_all_equal_{name}",
            "ignore_nones",
            "",
            f"chex.assert_trees_all_equal_{name}([x, None], [x, None], {{}})",
            "ignore_nones=True ->",
        )
        for name in ("shapes", "dtypes")
    ),
)
