"""JAX's calls whose arguments changed, that became an expression, or that have nothing to do."""

from jaxlock.rewrite.rules.kinds import (
    Keyword,
    Positional,
    Removal,
    Rule,
    function,
    interpolation,
    keyword,
)

_PJIT = "jax.experimental.pjit.pjit"
_IN_A_MESH = f"""with jax.sharding.Mesh(np.array(jax.devices()), ('a',)):
    y = {_PJIT}(abs, {{}}=jax.sharding.PartitionSpec('a'))(jnp.arange(-2, 2))
y"""
_CONSTRAINED = """f = lambda x: {1}
with {0}(np.array(jax.devices()), ('a',)):
    y = jax.experimental.pjit.pjit(f, None, None)(x)
y"""
_SOLVE = "jax.scipy.linalg.solve(jnp.eye(3) + 1, x, {})"
_AT = {"update": "set", "add": "add", "mul": "multiply", "min": "min", "max": "max"}
_WRAPS = """
def wraps(wrapped, namestr="{fun}", docstr="{doc}", **kwargs):
    def decorate(fun):
        name, doc = getattr(wrapped, "__name__", "<unnamed function>"), wrapped.__doc__ or ""
        # As in JAX, what cannot be copied or formatted is left as it is.
        with contextlib.suppress(Exception):
            functools.update_wrapper(fun, wrapped)
            fun.__name__ = (namestr or "{fun}").format(fun=name)
            fun.__doc__ = (docstr or "{doc}").format(fun=name, doc=doc, **kwargs)
        return fun

    return decorate
"""


_KEYWORDS = (
    keyword("jax.numpy.clip", "a", None, "jnp.clip({})", "a=x, a_min=0 -> x, min=0", position=0),
    keyword("jax.numpy.clip", "a_min", "min", "jnp.clip(x, {})", "a_min=0 -> min=0"),
    keyword("jax.numpy.clip", "a_max", "max", "jnp.clip(x, {})", "a_max=2 -> max=2"),
    keyword(
        "jax.numpy.reshape",
        "newshape",
        "shape",
        "jnp.reshape(x, {})",
        "newshape=(3, 1) -> (3, 1)",
        position=1,
        removed="0.4.36",
    ),
    keyword(
        "jax.numpy.broadcast_to",
        "arr",
        "array",
        "jnp.broadcast_to({}, shape=(2, 3))",
        "arr=x -> x",
        position=0,
    ),
    *interpolation("jax.numpy", removed="0.8.0"),
    keyword(
        "jax.scipy.linalg.solve",
        "sym_pos",
        'assume_a="pos" if {} else "gen"',
        _SOLVE,
        'sym_pos=True -> assume_a="pos"',
        values={"True": 'assume_a="pos"', "False": ""},
    ),
    *(
        keyword(
            f"jax.nn.{name}",
            "initial",
            "",
            f"jax.nn.{name}(x, where=x > 0, {{}})[0]",
            "initial=0.0 ->",
            removed="0.4.36",
        )
        for name in ("softmax", "log_softmax")
    ),
    *(
        keyword(
            f"jax.{name}",
            "concrete",
            None,
            f"jax.{name}(jnp.sin, {{}})(x)",
            "concrete=False ->",
            values={"False": ""},
            removed="0.8.2",
        )
        for name in ("checkpoint", "remat")
    ),
    *(
        keyword(
            f"jax.numpy.{name}",
            "kind",
            "",
            f"jnp.{name}(x, {{}})",
            "kind='stable' ->",
            removed="0.4.30",
        )
        for name in ("sort", "argsort")
    ),
    keyword("jax.jit", "fun", None, "jax.jit({})(x)", "fun=abs -> abs", position=0),
    keyword(
        _PJIT, "in_axis_resources", "in_shardings", _IN_A_MESH, "in_axis_resources -> in_shardings"
    ),
    keyword(
        _PJIT,
        "out_axis_resources",
        "out_shardings",
        _IN_A_MESH,
        "out_axis_resources -> out_shardings",
    ),
    Keyword(
        "jax.lax.with_sharding_constraint(axis_resources=)",
        _CONSTRAINED.format(
            "jax.experimental.maps.Mesh",
            "jax.experimental.pjit.with_sharding_constraint(x, axis_resources=None)",
        ),
        _CONSTRAINED.format(
            "jax.sharding.Mesh", "jax.lax.with_sharding_constraint(x, shardings=None)"
        ),
        "shardings",
    ),
    keyword(
        "jax.make_mesh",
        "axis_shapes",
        "axis_sizes",
        "jax.make_mesh({}, axis_names=('a',)).size",
        "axis_shapes=(2,) -> (2,)",
        position=0,
    ),
    Positional(
        "jax.jit()",
        "jax.jit(jnp.tile, None, None, 1)(x, 2)",
        "jax.jit(jnp.tile, in_shardings=None, out_shardings=None, static_argnums=1)(x, 2)",
        ("in_shardings", "out_shardings", "static_argnums", "static_argnames", "donate_argnums"),
        for_numbers="static_argnums",
    ),
)
_EXPRESSIONS = (
    # The old functions took NumPy's arrays too. Their two flags were only hints to the compiler.
    *(
        function(
            f"jax.ops.index_{old}",
            "x, idx, y, indices_are_sorted=False, unique_indices=False",
            f"jax.numpy.asarray(x).at[idx].{new}(y)",
            "{}(np.arange(3.0), jax.ops.index[1:], 1.5)",
            f"jnp.asarray(np.arange(3.0)).at[1:].{new}(1.5)",
        )
        for old, new in _AT.items()
    ),
    function(
        "jax.random.shuffle",
        "key, x, axis=0",
        "jax.random.permutation(key, x, axis, independent=True)",
        "{}(jax.random.PRNGKey(0), jnp.eye(5))",
        "jax.random.permutation(jax.random.PRNGKey(0), jnp.eye(5), 0, independent=True)",
    ),
    function(
        "jax.random.threefry2x32_key",
        "seed",
        'jax.random.PRNGKey(seed, impl="threefry2x32")',
        "{}(7)",
        'jax.random.PRNGKey(7, impl="threefry2x32")',
    ),
    function("jax.lax.tie_in", "x, y", "y", "2 * {}(x, x + 1)", "2 * (x + 1)"),
    function(
        "jax.core.raise_to_shaped",
        "aval",
        "aval",
        "{}(jax.core.ShapedArray((2,), x.dtype)).shape",
        "jax.core.ShapedArray((2,), x.dtype).shape",
        whole="""
def raise_to_shaped(aval, weak_type=None):
    return aval if weak_type is None else aval.update(weak_type=weak_type)
""",
    ),
    function("jax.numpy.msort", "a", "jax.numpy.sort(a, axis=0)", "{}(x)", "jnp.sort(x, axis=0)"),
    function(
        "jax.numpy.in1d",
        "ar1, ar2, assume_unique=False, invert=False",
        "jax.numpy.isin(ar1, ar2, invert=invert).ravel()",
        "{}(x[None], x[:1])",
        "jnp.isin(x[None], x[:1], invert=False).ravel()",
    ),
    function(
        "jax.experimental.enable_x64",
        "new_val=True",
        "jax.enable_x64(new_val)",
        "with {}():\n    y = jnp.ones(1)\ny.itemsize",
        "with jax.enable_x64(True):\n    y = jnp.ones(1)\ny.itemsize",
    ),
    function(
        "jax.experimental.disable_x64",
        "",
        "jax.enable_x64(False)",
        "with {}():\n    y = jnp.ones(1)\ny.itemsize",
        "with jax.enable_x64(False):\n    y = jnp.ones(1)\ny.itemsize",
    ),
    function(
        "jax.spmd_mode",
        "new_val=None",
        "contextlib.nullcontext()",
        "with {}('allow_all'):\n    y = x + 1\ny",
        "with contextlib.nullcontext():\n    y = x + 1\ny",
    ),
    function(
        "jax.util.cache",
        "max_size=4096, trace_context_in_key=True",
        "functools.lru_cache(max_size)",
        "{}()(abs)(-1)",
        "functools.lru_cache(4096)(abs)(-1)",
    ),
    function(
        "jax.util.wraps",
        "wrapped",
        "functools.wraps(wrapped)",
        "{}(abs)(lambda: 0).__name__",
        "functools.wraps(abs)(lambda: 0).__name__",
        whole=_WRAPS,
    ),
)
_PERMANENT = {"jax_array": True, "jax_spmd_mode": "allow_all", "jax_omnistaging": True}
_PERMANENT |= {"jax_enable_memories": True, "jax_coordination_service": True}
_PERMANENT |= {"jax_jit_pjit_api_merge": True, "jax_pmap_shmap_merge": True}
_REMOVALS = (
    Removal("jax.config.enable_omnistaging", "jax.config.enable_omnistaging()\nx", "x"),
    *(
        Removal(option, f"jax.config.update({option!r}, {value!r})\nx", "x", value)
        for option, value in _PERMANENT.items()
    ),
)

RULES: tuple[Rule, ...] = (*_KEYWORDS, *_EXPRESSIONS, *_REMOVALS)
