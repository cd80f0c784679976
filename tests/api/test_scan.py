"""The scanner, on the shipped index. jax.tree_map went in 0.6.0, and jax.tree came in 0.4.25."""

import random
import textwrap

import pytest

from jaxlock import api

OLD, MIDDLE, NEW = "0.4.23", "0.5.3", "0.10.2"


def uses(source):
    return api.scan("import jax\n" + textwrap.dedent(source), api.load(), "a.py")


def missing(source, version):
    found = (use.missing(api.load().bit(version)) for use in uses(source))
    return [symbol.name for symbol in found if symbol]


@pytest.mark.parametrize(
    ("source", "version", "symbol"),
    [
        ("jax.tree_map(f, x)", NEW, "jax.tree_map"),
        ("jax.tree.map(f, x)", OLD, "jax.tree"),
        ("from jax import linear_util as lu\nlu.wrap_init(f)", NEW, "jax.linear_util"),
        ("from jax.config import config", MIDDLE, "jax.config"),
        (
            "from jax import config as c\nc.define_bool_state()",
            MIDDLE,
            "jax.config.define_bool_state",
        ),
        ("import jax.experimental.maps", NEW, "jax.experimental.maps"),
        ("from jax._src.numpy.util import _wraps", MIDDLE, "jax._src.numpy.util._wraps"),
        ("import jaxlib.xla_extension", NEW, "jaxlib.xla_extension"),
        ("import jax.numpy as np\nnp.clip(x, a_max=1)", NEW, "jax.numpy.clip(a_max=)"),
        ("from jax.numpy import clip\nclip(x, max=1)", OLD, "jax.numpy.clip(max=)"),
        ("g = functools.partial(jax.numpy.clip, a_max=1)", NEW, "jax.numpy.clip(a_max=)"),
        ("jax.core.unmapped_aval(n, 0, aval)", OLD, "jax.core.unmapped_aval()"),
        ("jax.config.update('jax_array', True)", NEW, "jax_array"),
        ("core = jax.core\ndef f(): return core.JaxprEqn", NEW, "jax.core.JaxprEqn"),
        ("def f(key: jax.random.KeyArray): pass", NEW, "jax.random.KeyArray"),
        ("class A:\n def f(self): return [jax.tree_map(g, x) for x in y]", NEW, "jax.tree_map"),
        ("try: jax.tree_map\nexcept KeyError: pass", NEW, "jax.tree_map"),
        ("if hasattr(jax, 'no_such_name'): pass\nelse: jax.tree_map", NEW, "jax.tree_map"),
        ("if jax.__version_info__ >= (0, 4, 0): jax.tree_map", NEW, "jax.tree_map"),
        (
            "try: from jax import tree\nexcept ImportError: jax.monitoring.record_scalar",
            OLD,
            "jax.monitoring.record_scalar",
        ),
    ],
)
def test_finds(source, version, symbol):
    assert missing(source, version) == [symbol]


@pytest.mark.parametrize(
    "source",
    [
        "f = jax.tree.map if hasattr(jax, 'tree') else jax.tree_map",
        "f = getattr(jax, 'tree', None) and jax.tree.map",
        "NEW = hasattr(jax, 'tree')\nif not NEW: jax.tree_map\nelse: jax.tree.map",
        "if jax.__version_info__ < (0, 4, 25): jax.tree_map\nelse: jax.tree.map",
        "if parse(jax.__version__) >= parse('0.4.25'): jax.tree.map\nelse: jax.tree_map",
        "VERSION = tuple(int(x) for x in jax.__version__.split('.')[:2])\n"
        "if (0, 6) > VERSION: jax.tree_map",
        "if Version(metadata.version('jax')) < Version('0.6'): jax.tree_map",
        "def f():\n if hasattr(jax, 'tree'): return jax.tree.map\n return jax.tree_map",
        "try: f = jax.tree.map\nexcept AttributeError: f = jax.tree_map",
        "try: from jax.extend import linear_util as lu\n"
        "except ImportError: from jax import linear_util as lu\nlu.wrap_init",
        "try:\n from jax.experimental import maps\nexcept ImportError:\n maps = None\n"
        "def f(): maps.xmap",
        "OK = False\ntry:\n from jax import tree\n OK = True\nexcept ImportError: pass\n"
        "def f():\n if OK: jax.tree.map",
        "with contextlib.suppress(AttributeError): jax.tree_map",
        "def f(x):\n a = jax.core.ShapedArray(x)\n if hasattr(a, 'vma'): return\n jax.tree_map",
        "if TYPE_CHECKING: jax.random.KeyArray",
        "if compat.JAX_VERSION < LIMIT: jax.tree_map",
        "def f(jax): jax.tree_map",
        "from jax import core\ndef f():\n core = other()\n core.JaxprEqn",
        "from jax import core\n[core.JaxprEqn for core in cores]",
        "jax.tree_map = f\njax.tree_map(g, x)",
        "jax.no_release_has_this",
        "jax.numpy.clip(*args, **options)",
        "'jax.tree_map'  # jax.tree_map",
    ],
)
def test_a_guarded_use_is_missing_nowhere(source):
    assert [missing(source, version) for version in (OLD, MIDDLE, NEW)] == [[], [], []]


def test_probing_the_users_data_is_no_guard():
    source = "def f(x):\n y = jax.numpy.abs(x)\n if hasattr(y, 'shape'): jax.tree_map"
    assert missing(source, NEW) == ["jax.tree_map"]


def test_postponed_annotations_never_run():
    source = "from __future__ import annotations\nimport jax\ndef f(k: jax.random.KeyArray): pass"
    assert not any(use.symbol.lacks for use in api.scan(source, api.load()))


def test_reads_the_syntax_of_python_3_12():
    source = "type A[T] = jax.core.Jaxpr\nclass B[\n T: list[int]\n]:\n def f[U](x): jax.tree_map"
    assert [(x.line, x.symbol.name) for x in uses(source) if x.symbol.lacks] == [
        (6, "jax.tree_map")
    ]


def test_says_where_and_when():
    found = uses("jax.tree_map\ndef f(x=jax.tree_map):\n  jax.tree_map\nif flag: jax.tree_map")
    places = [(x.file, x.line, x.at_import) for x in found if x.symbol.name == "jax.tree_map"]
    assert places == [("a.py", 2, True), ("a.py", 3, True), ("a.py", 4, False), ("a.py", 5, False)]


@pytest.mark.parametrize("source", ["import jax\nprint 1", b"import jax\0", "jax" + "+a" * 200_000])
def test_what_cannot_be_parsed_is_a_syntax_error(source):
    with pytest.raises(SyntaxError):
        api.scan(source, api.load())


@pytest.mark.parametrize("seed", range(5))
def test_guards_agree_with_python(seed):
    """Random conditions, evaluated by the scanner and by Python with a stand-in for jax."""
    chance, index = random.Random(seed), api.load()

    def condition(depth):
        if depth and chance.random() < 0.7:
            parts = (
                condition(depth - 1),
                chance.choice(["and", "or", "and not"]),
                condition(depth - 1),
            )
            return f"({' '.join(parts)})"
        limit = chance.choice([(0, 4, 25), (0, 5), (0, 6, 0), (0, 10, 2)])
        compared = f"jax.__version_info__ {chance.choice(['<', '<=', '>', '>=', '=='])} {limit}"
        return chance.choice([compared, "hasattr(jax, 'tree')", "hasattr(jax, 'tree_map')"])

    for test in (condition(3) for _ in range(40)):
        reached = next((x.reached for x in uses(f"if {test}:\n jax.grad") if x.line == 3), 0)
        for version, names in (
            (OLD, ["tree_map"]),
            (MIDDLE, ["tree", "tree_map"]),
            (NEW, ["tree"]),
        ):
            info = tuple(map(int, version.split(".")))
            jax = type("jax", (), dict.fromkeys([*names, "__version_info__"], info))
            assert bool(reached & index.bit(version)) == eval(test, {"jax": jax}), (test, version)
