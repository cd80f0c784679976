"""The uses that must change though their name stays, and the calls that fit no replacement."""

import pytest

from jaxlock import api
from jaxlock.api.edits import applied
from jaxlock.catalog import Catalog
from jaxlock.measured import changes
from jaxlock.rewrite import line_index, rules, templates
from jaxlock.rewrite.editing import Origin
from jaxlock.rewrite.rewriter import rewrite
from jaxlock.rewrite.rules.kinds import Definition

CURRENT = Catalog().lines()[0]
HEAD = """import chex, jax, optax
import flax.linen as nn
import haiku as hk
import jax.numpy as jnp
from functools import partial
from typing import NamedTuple
"""
UNDONE = frozenset(each for each in changes.load().values() if each.undo)
ATTENTION = "nn.MultiHeadDotProductAttention"


def result_of(code, origin=None, to=CURRENT):
    known = origin and Origin(line_index.load(origin).versions, undone=UNDONE)
    return rewrite(f"{HEAD}{code}\n", line_index.load(to), origin=known)


def rewritten(code, origin=None, to=CURRENT):
    """Return the edited code, which leaves nothing to do and which a second run leaves alone."""
    result = result_of(code, origin, to)
    after = applied(f"{HEAD}{code}\n", result.edits).removeprefix(HEAD)[:-1]
    again = result_of(after, origin, to)
    assert (result.remaining, again.edits, again.remaining) == ([], [], [])
    return after


def remaining(code, origin=None):
    result = result_of(code, origin)
    assert result.edits == []
    return " ".join(each.text for each in result.remaining)


def both(case):
    """Return the code before and after, from one text with «OLD|NEW» for each difference."""
    parts = case.replace("»", "«").split("«")
    return [
        "".join(x.split("|")[side] if i % 2 else x for i, x in enumerate(parts)) for side in (0, 1)
    ]


def test_a_helper_takes_what_the_old_function_took():
    after = rewritten('@jax.util.wraps(abs, docstr="{doc} of {n}", n=2)\ndef f(): ...')
    names = {}
    exec("import contextlib, functools\n" + after[after.index("def _wraps") :], names)
    assert (names["f"].__name__, names["f"].__doc__) == ("abs", f"{abs.__doc__} of 2")


@pytest.mark.parametrize(
    "rule", [x for x in rules.RULES if isinstance(x, Definition)], ids=lambda x: x.symbol
)
def test_every_helper_has_the_last_parameters_of_its_function(rule):
    ours = templates.parse(rule.whole or rule.source).signature
    for old, _ in sorted(api.load().name(rule.symbol).signatures, key=lambda x: x[1])[-1:]:
        assert ours.misfit(0, old.keywords, is_whole=False) is None
        assert ours.positional[: len(old.positional)] == old.positional


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("jnp.fix(x, out=None)", "takes no argument out="),
        ("jnp.fix(x, None, *rest)", "at most 1 by position, and is given 2"),
        ("partial(jax.lax.zeros_like_array, x=y)", "takes no argument x="),
        ("from jax.lax import zeros_like_array as z\nz(x=y)", "takes no argument x="),
        ("jax.core.Var('', aval)", "at most 1 by position"),
        ("@jax.experimental.disable_x64\ndef f(): ...", "at most 0 by position"),
        ("jax.util.unzip2(a, strict=True)", "takes no argument strict="),
        ("from jax.util import unzip2\nunzip2()", "needs xys"),
        ("jax.sharding.PositionalSharding(devices, ids=1)", "takes no argument ids="),
    ],
)
def test_a_call_that_does_not_fit_its_replacement_remains(code, why):
    assert why in remaining(code)


F = "def f(x, n): ..."


@pytest.mark.parametrize(
    "case",
    [
        f'@partial(jax.jit, static_argnames=("n",« "gone"|»))\n{F}',
        f'@partial(jax.jit, static_argnames=(«"gone", "n"|"n",»))\n{F}',
        f'@partial(jax.jit, static_argnames=[«"a", |»"n"«, "b"|»])\n{F}',
        f'@partial(jax.jit«, static_argnames="gone", donate_argnums=2|»)\n{F}',
        f"@partial(jax.jit, static_argnums=(1, -2«, -3, 2|»))\n@jax.vmap\n{F}",
        f'{F}\nf = jax.jit(f, «donate_argnames=("y",), |»static_argnums=1)',
        f"{F}\ndef g():\n    return partial(jax.jit«, static_argnums=2|»)(jax.grad(f))",
        f"{F}\njax.jit(partial(f, 1)«, static_argnums=1|»)",
        f"{F}\njax.jit(partial(f, n=1)«, static_argnums=1|», static_argnames='n')",
        f"from jax.experimental.pjit import pjit\n{F}\npjit(f«, static_argnums=4|»)",
        f"S = ('n', 'gone')\n{F}\njax.jit(f, static_argnames=«S|('n',)»)",
        "jax.jit(lambda x: x«, static_argnums=[1]|»)",
        "class A:\n    def f(self, x): ...\n    def g(self): jax.jit(self.f«, static_argnums=1|»)",
        "class A(nn.Module):\n    @partial(nn.jit«, static_argnames='a'|»)\n    def f(self): ...",
        # Each of these may take the argument.
        "@partial(jax.jit, static_argnames='a', static_argnums=3)\ndef f(*args, **kwargs): ...",
        f"@partial(jax.jit, static_argnames='a')\n@mine\n{F}",
        f"{F}\nf = mine(f)\njax.jit(f, static_argnames='a')",
        f"{F}\ndef g(f): jax.jit(f, static_argnames='a')",
        f"{F}\n[jax.jit(f, static_argnames='a') for f in others]",
        f"{F}\ng = lambda f: jax.jit(f, static_argnames='a')",
        f"if new:\n    def f(a): ...\nelse:\n    {F}\njax.jit(f, static_argnames='a')",
    ],
)
def test_stale_static_arguments(case):
    before, after = both(case)
    assert rewritten(before) == after
    assert rewritten(before, to="0.4.25") == before


def test_a_class_that_became_an_alias():
    before, after = both(
        "class S(«optax.OptState|NamedTuple»):\n    inner: optax.OptState\n"
        "class E(optax.EmptyState): ...\nisinstance(x, chex.Array)"
    )
    assert rewritten(before) == after
    assert rewritten(before, to="0.2.18") == before
    assert "no longer a class" in remaining("isinstance(x, (int, optax.OptState))")
    assert "no longer a class" in remaining("optax.OptState()")


@pytest.mark.parametrize(
    ("origin", "case"),
    [
        ("0.4.13", f"{ATTENTION}(2)(x, x, «|mask=»(m), «|deterministic=»True)"),
        ("0.4.25", f"{ATTENTION}(2)(q, k, v)"),
        ("0.4.13", f"def f():\n    a = {ATTENTION}(2)\n    a.apply(p, x, x, «|mask=»m, rngs=r)"),
        ("0.4.13", f"a = partial({ATTENTION}, num_heads=2)\na(name='a')(x, x, «|mask=»m)"),
        ("0.4.13", f"nn.remat({ATTENTION})(2)(x, x, «|mask=»m)"),
        (
            "0.4.13",
            f"class A(nn.Module):\n    def __call__(self):\n        self.a(x, x, «|mask=»m)\n"
            "        self.b(x, x, m)\n        for _, a in enumerate(self.c): a(x, x, «|mask=»m)\n"
            f"    def setup(self):\n        self.a, self.b = {ATTENTION}(2), Mine()\n"
            f"        self.c = [{ATTENTION}(2) for _ in range(3)]",
        ),
        ("0.4.13", f"a = {ATTENTION}(2)\ndef f(a): a(x, x, m)"),
        ("0.2.18", "nn.LayerNorm(1e-5, jnp.float32, «|use_bias=»False)"),
        ("0.2.18", "optax.adabelief(0.1«|, eps=1e-08»), optax.adabelief(0.1, eps=1e-3)"),
        ("0.3.17", "optax.adabelief(0.1), optax.noisy_sgd(0.1, 0.5, 0.5, 0)"),
        ("0.3.17", "hk.DepthwiseConv2D(1, 3, 1, «|padding=»'VALID')"),
        (None, "optax.huber_loss(a, b, «|delta=»2.0), hk.vmap(f«|, split_rng=False»)"),
        (None, "nn.GRUCell(«|features=None»)(h, x), nn.GRUCell(8)(h, x)"),
        (None, "nn.scan(nn.LSTMCell, variable_broadcast='params')(name='a'«|, features=None»)"),
        (None, "nn.LSTMCell(features=8).initialize_carry(key, (2, 3))"),
    ],
)
def test_parameters_that_moved(origin, case):
    before, after = both(case)
    assert rewritten(before, origin) == after


def test_the_carry_of_a_cell_that_is_in_a_variable():
    after = rewritten("cell = nn.GRUCell()\ncell.initialize_carry(key, (2,), 8)")
    assert after.endswith("cell = nn.GRUCell(features=None)\n_gru_carry(key, (2,), 8)")


@pytest.mark.parametrize(
    ("origin", "code", "why"),
    [
        (None, f"{ATTENTION}(2)(x, x, m)", "flax 0.7.4 or earlier, it would need mask=. Nothing"),
        (None, "optax.adabelief(0.1)", "it would need eps=1e-08"),
        ("0.4.13", f"{ATTENTION}(2)(*inputs)", "mask has moved"),
        ("0.2.18", "optax.adabelief(**config)", "it needs eps=1e-08, unless"),
        (None, "nn.RNN(cell, cell_size=8)", "no parameter cell_size. Give the size to the cell"),
    ],
)
def test_parameters_that_need_a_person(origin, code, why):
    assert why in remaining(code, origin)


@pytest.mark.parametrize(
    "case",
    [
        "jnp.floor(«|jnp.divide(»a // b«|, 1)»), jnp.ceil(«|jnp.divide(»x«|, 1)») + 1",
        "jax.vmap(«|(lambda x: »jnp.trunc«|(jnp.divide(x, 1)))»)",
        "jnp.floor(a / b), jnp.floor(x + 0.5), jnp.ceil(jnp.log2(n))",
        "jnp.floor(x.astype('float32')), int(jnp.ceil(n)), jnp.ceil(n).astype(int)",
        "def f(n):\n    y = n * 0.5\n    return jnp.floor(-y)",
        "y = 0.5\ny = n\njnp.floor(«|jnp.divide(»y«|, 1)»)",
        'jnp.take_along_axis(a, (i), axis=(0)«|, mode="clip"»,\n)',
        "jnp.take_along_axis(a, jnp.argsort(a), 0), jnp.take(a, i, 0, None, 'wrap')",
        "jnp.«empty|zeros»((2, 3), int), jax.vmap(jnp.«empty|zeros»_like)",
        "jnp.unique(«|jnp.ravel(»x«|)», return_inverse=True), jnp.unique(x)",
        "jnp.unique(x, False, True, False, 0), jnp.unique(x, return_inverse=True, axis=0)",
        "jax.scipy.linalg.toeplitz(«|jnp.ravel(»c«|)», r=«|jnp.ravel(»r«|)»)",
    ],
)
def test_changes_of_values_are_undone(case):
    before, after = both(case)
    assert rewritten(before, "0.2.18") == after
    assert result_of(before, "0.2.18").altered == {}
    assert rewritten(before) == before  # nothing says that it ran before the change


def test_a_use_that_no_edit_can_keep():
    result = result_of("jnp.floor(*values)", "0.2.18")
    assert (result.edits, [x.name for x in result.altered]) == ([], ["rounding_keeps_integers"])
