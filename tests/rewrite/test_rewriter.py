"""What the rewriter writes for the current line, and what it leaves."""

import time

import pytest

from jaxlock.api.edits import Edit, applied
from jaxlock.catalog import Catalog
from jaxlock.rewrite import line_index
from jaxlock.rewrite.rewriter import rewrite
from jaxlock.rewrite.source import Source

CURRENT = Catalog().lines()[0]
JAX, JNP = "import jax\n", "import jax.numpy as jnp\n"


def rewritten(text, line=CURRENT, **options):
    result = rewrite(text, line_index.load(line), **options)
    return applied(text, result.edits), [each.symbol.name for each in result.remaining]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import jax as j\nj.tree_map(f, x)\n", "import jax as j\nj.tree_util.tree_map(f, x)\n"),
        (JAX + "'é', jax.tree_leaves(x)  # é", JAX + "'é', jax.tree_util.tree_leaves(x)  # é"),
        (JAX + 'f"{jax.tree_leaves(x)!r}"', JAX + 'f"{jax.tree_util.tree_leaves(x)!r}"'),
        (
            "from jax import tree_map, jit, tree_leaves as leaves\r\n",
            "from jax import jit\r\nfrom jax.tree_util import tree_map, tree_leaves as leaves\r\n",
        ),
        (
            "from jax import (\n    jit,  # fast\n    tree_map,\n)\n",
            "from jax import (\n    jit,  # fast\n)\nfrom jax.tree_util import tree_map\n",
        ),
        ("from jax.config import config; go()", "from jax import config; go()"),
        ("import jax.config\njax.config.x\n", JAX + "jax.config.x\n"),
        (
            "def f():\n\tfrom jax.experimental import stax, pjit\n",
            "def f():\n\tfrom jax.experimental import pjit\n"
            "\tfrom jax.example_libraries import stax\n",
        ),
        (
            "from jax.lib import xla_bridge\nxla_bridge.get_backend()\n",
            "import jax.extend\njax.extend.backend.get_backend()\n",
        ),
        (JNP + "x: jnp.DeviceArray\n", JNP + JAX + "x: jax.Array\n"),
        (
            JNP + "def f(jax: jnp.DeviceArray): ...\n",
            JNP + "import jax as _jax\ndef f(jax: _jax.Array): ...\n",
        ),
        (
            "from mine import math\nimport numpy as np\nnp.math.pi\n",
            "from mine import math\nimport numpy as np\nimport math as _math\n_math.pi\n",
        ),
        (JNP + "jnp.clip(x, a_max=1)", JNP + "jnp.clip(x, max=1)"),
        (JNP + "jnp.clip(x, a_max=b, a_min=a)", JNP + "jnp.clip(x, max=b, min=a)"),
        (JNP + "partial(jnp.clip, a_min=0)", JNP + "partial(jnp.clip, min=0)"),
        (JNP + "jnp.NINF ** 2", JNP + "(-jnp.inf) ** 2"),
        (JAX + "jax.jit(f, (0, 1))", JAX + "jax.jit(f, static_argnums=(0, 1))"),
        (
            JNP + "from jax.ops import index, index_add\nindex_add(a + b, index[1:, 2], 3)\n",
            JNP + "jnp.asarray(a + b).at[1:, 2].add(3)\n",
        ),
        (
            JAX + "if a:\n    jax.config.update('jax_array', True)\n",
            JAX + "if a:\n    pass\n",
        ),
        (
            JAX + "try:\n    train(jax.tree_leaves(x))\nexcept Exception:\n    log()\n",
            JAX + "try:\n    train(jax.tree_util.tree_leaves(x))\nexcept Exception:\n    log()\n",
        ),
    ],
)
def test_rewrites(before, after):
    assert rewritten(before) == (after, [])
    assert rewritten(after) == (after, [])


@pytest.mark.parametrize(
    "text",
    [
        JAX + "'jax.tree_map'  # jax.tree_map",
        JAX + "def f(jax):\n    return jax.tree_map(g, x)",
        JAX + "[jax.tree_map for jax in others]",
        "from mine import jax\njax.tree_map(f, x)",
        "from . import jax\njax.tree_map(f, x)",
        "try:\n    from jax import tree_map\nexcept ImportError:\n    tree_map = None",
        JAX + "if hasattr(jax, 'tree_map'):\n    jax.tree_map(f, x)",
        JAX + "if jax.__version_info__ < (0, 4):\n    jax.tree_map(f, x)",
        JAX + "jax.tree_map = jax.tree_util.tree_map\njax.tree_map(f, x)",
        "import numpy as np\nnp.clip(x, a_min=0, a_max=1)",
    ],
)
def test_leaves_alone(text):
    assert rewritten(text) == (text, [])


@pytest.mark.parametrize(
    ("text", "remaining"),
    [
        ("from flax import optim\noptim.Adam()", ["flax.optim", "flax.optim.Adam"]),
        (JAX + "jax.experimental.maps.xmap(f)", ["jax.experimental.maps.xmap"]),
        (JAX + "jax.tools.colab_tpu.setup_tpu()", ["jax.tools.colab_tpu.setup_tpu"]),
        (JAX + "jax.jit(f)(x).device()", ["jax.Array.device()"]),
        (JAX + "jax.config.update('jax_array', False)", ["jax_array"]),
        (JAX + "jax.checkpoint(f, concrete=True)", ["jax.checkpoint(concrete=)"]),
    ],
)
def test_lists_what_needs_a_person(text, remaining):
    assert rewritten(text) == (text, remaining)


def test_a_missing_member_of_a_moved_module_is_listed_under_its_new_name():
    text, remaining = rewritten("from jax.config import config\nconfig.FLAGS.jax_x\n")
    assert remaining == rewritten(text)[1] == ["jax.config.FLAGS"]


def test_rewrites_only_what_the_target_lacks():
    text = JAX + "jax.tree_map(f, x), jax.tree_multimap(f, x, y)"
    assert rewritten(text, "0.4.30")[0] == text.replace("tree_multimap", "tree_util.tree_map")


def test_a_helper_is_written_once_and_takes_no_name_of_the_files():
    uses = "jax.util.safe_zip(a, b)\n" * 2
    text, _ = rewritten(JAX + "_safe_zip = 1\n" + uses)
    assert (text.count("def _safe_zip_("), text.count("\n_safe_zip_(a, b)")) == (1, 2)


def test_time_grows_linearly_in_a_file_of_many_imports():
    def seconds(count):
        use = "from jax import jit, tree_map\ndef f():\n    import jax\n    jax.util.safe_zip(a)\n"
        start = time.process_time()
        assert len(rewrite(use * count, line_index.load(CURRENT)).done) == 2 * count
        return time.process_time() - start

    assert min(seconds(2000), seconds(2000)) < 30 * max(seconds(250), seconds(250))


def test_an_edit_that_would_break_the_syntax_is_noticed():
    source = Source("a = 1\n@b\ndef f():\n    pass\nc = 2\n")
    source.require_valid([Edit(4, 5, "(2)"), Edit(27, 27, "    more()\n")])
    with pytest.raises(SyntaxError):
        source.require_valid([Edit(4, 5, "(2)"), Edit(27, 27, "  more()\n")])


def test_arguments_keep_their_order_of_evaluation():
    text, _ = rewritten(JAX + "jax.ops.index_update(y=first(), x=second(), idx=0)")
    assert text.endswith("_index_update(y=first(), x=second(), idx=0)")


def test_a_package_goes_on_offering_its_names():
    text, _ = rewritten("from jax.ops import index_add\nindex_add(a, 0, 1)\n", is_package=True)
    assert "def index_add(" in text


@pytest.mark.parametrize(
    ("use", "since"),
    [
        ("jax.random.PRNGKey(0)", {"0.5.0"}),
        ("jax.random.randint(k, (), 0, 9, dtype=jnp.int32)", {"0.5.0"}),
        ("jax.random.randint(k, (), 0, 9, jnp.uint8)", {"0.5.0", "0.7.2"}),
        ("jnp.take(x, i)", {"0.3.8"}),
        ("jnp.take(x, i, mode='clip')", set()),
        ("jax.tree_map(f, x)", set()),
        ("jax.tree_map(f, x, y)", {"0.4.34"}),
        ("np.zeros(1, np.float32)", set()),
        ("np.float32(1)", {"2.0.0"}),
    ],
)
def test_changes_of_behaviour_that_concern_a_use(use, since):
    result = rewrite(f"{JAX}{JNP}import numpy as np\n{use}", line_index.load(CURRENT))
    assert {each.since for each in result.affected} == since
