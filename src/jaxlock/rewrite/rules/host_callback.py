"""The functions of `host_callback`, written with the callbacks that took their place."""

from jaxlock.rewrite.rules.kinds import Rule, helper, rename

_MODULE = "jax.experimental.host_callback"
#: The last release in which a module worked, if later ones keep its names only to raise an error.
LAST_WORKING = {_MODULE: "0.4.34"}

RULES: tuple[Rule, ...] = (
    helper(
        f"{_MODULE}.id_tap",
        "seen = []\n"
        "tap = lambda x, n: {}(lambda a, _: seen.append([n, a.sum()]), x, result=2 * x)\n"
        "y = jax.jit(lambda x: [tap(x, n) for n in range(5)][0])(x)\n"
        "y.block_until_ready(), jax.effects_barrier(), sorted(seen)",
        """
def id_tap(tap_func, arg, *, result=None):
    def tap(value):
        tap_func(jax.tree_util.tree_map(numpy.asarray, value), ())

    # Taps ran in the order of the program, which JAX now offers only on one device.
    jax.debug.callback(tap, arg, ordered=jax.device_count() == 1)
    return arg if result is None else result
""",
    ),
    helper(
        f"{_MODULE}.id_print",
        "jax.jit(lambda x: {}(x, what='x') + 1)(x)",
        """
def id_print(arg, *, result=None, **labels):
    def show(value):
        print(*(f"{k}: {v}" for k, v in labels.items()), value)

    jax.debug.callback(show, arg, ordered=jax.device_count() == 1)
    return arg if result is None else result
""",
    ),
    helper(
        f"{_MODULE}.call",
        "jax.jit(lambda x: {}(np.sort, x, result_shape=x))(x)",
        """
def call(callback_func, arg, *, result_shape=None):
    def on_the_host(value):
        return callback_func(jax.tree_util.tree_map(numpy.asarray, value))

    shapes = jax.eval_shape(lambda tree: tree, result_shape)
    return jax.experimental.io_callback(on_the_host, shapes, arg, ordered=jax.device_count() == 1)
""",
    ),
    rename(f"{_MODULE}.barrier_wait", "jax.effects_barrier", "{}()"),
)
