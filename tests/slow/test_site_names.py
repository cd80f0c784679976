"""The site's view "Errors" finds the names that `explain` does, and keeps pastes private."""

import re

import pytest
import tomllib
from support.product import ROOT

from jaxlock.diagnosis import pasted
from jaxlock.diagnosis.explain.reader import Reader
from scripts.site import names

TRACEBACK = """Traceback (most recent call last):
  File "/home/ada/secret-project/train.py", line 88, in <module>
    main()
  File "/home/ada/secret-project/train.py", line 71, in main
    state = update(state, jax.random.split(key), batch)
  File "/home/ada/secret-project/model/optimiser.py", line 19, in update
    return jax.tree_multimap(lambda p, g: p - 0.1 * g, params, grads)
  File "/home/ada/venv/lib/python3.11/site-packages/jax/_src/deprecations.py", line 54, in getattr
    raise AttributeError(f"module {module!r} has no attribute {name!r}")
AttributeError: module 'jax' has no attribute 'tree_multimap'
"""
NAMES = ".use h3, #rest tbody th"


def look_up(page, text):
    page.visit("#names")
    page.paste("#name", text)
    return page.texts(NAMES)


def test_traceback_gives_its_name_and_the_link_holds_no_more(page):
    assert look_up(page, TRACEBACK) == ["jax.tree_multimap"]
    assert page.url.endswith("#names?q=jax.tree_multimap")
    entries = page.devtools("Page.getNavigationHistory")
    assert "ada" not in str(entries)
    assert page.script("return document.querySelector('#name').value") == TRACEBACK


@pytest.mark.parametrize(
    "text",
    [
        "AttributeError: module 'secret' has no attribute 'secret'",
        "AttributeError: module 'jax' has no attribute 'secret'",
        "secret.secret",
        "import secret\nsecret.run(jax.jit, jax.secret, secret=1)",
        "ValueError: /home/secret is empty",
    ],
)
def test_nothing_but_known_names_reaches_the_link(page, text):
    look_up(page, text)
    assert "secret" not in page.url + page.script("return document.title")


def test_link_that_holds_a_paste_is_answered_and_cleaned(page):
    page.visit("#names?q=/home/ada: module 'jax' has no attribute 'tree_map'")
    assert page.url.endswith("#names?q=jax.tree_map")


def test_module_that_became_an_attribute_is_gone(page):
    assert look_up(page, "No module named 'jax.config'") == ["import jax.config"]
    for _ in ("as pasted", "from its link"):
        assert "removed" in page.text(".use .bar")
        assert "from jax import config" in page.text(".advice")
        page.open(page.url)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("jax.tree_map", ["jax.tree_map"]),
        (" JAX.Tree_Map(f, x) ", ["jax.tree_map"]),
        ("jnp product", ["jax.numpy.product"]),
        (
            "AttributeError: jax.tree_map was removed in JAX v0.6.0: use jax.tree.map instead.",
            ["jax.tree_map"],
        ),
        (
            "t.py:3: DeprecationWarning: jax.random.KeyArray is deprecated. Use jax.Array.",
            ["jax.random.KeyArray"],
        ),
        (
            "AttributeError: `np.float_` was removed in the NumPy 2.0 release. Use `np.float64`.",
            ["numpy.float_"],
        ),
        (
            "DeprecationWarning: `np.int` is a deprecated alias for the builtin `int`.",
            ["numpy.int"],
        ),
        ("'ArrayImpl' object has no attribute 'device_buffer'", ["jax.Array.device_buffer"]),
        (
            "AttributeError: arr.device_buffers has been deprecated. Use arr.addressable_shards",
            ["jax.Array.device_buffers"],
        ),
        (
            "\x1b[31mAttributeError\x1b[0m: module \u2018jax\u2019 has no attribute\n'util'",
            ["jax.util"],
        ),
        (
            "TypeError: clip() got an unexpected keyword argument 'a_max'",
            ["jax.numpy.clip(a_max=)"],
        ),
        ("AttributeError: Unrecognized config option: jax_array", ["jax_array"]),
        ("Unknown flag in XLA_FLAGS: --xla_gpu_graph_level=0", ["--xla_gpu_graph_level"]),
        ("params = jax.tree_map(f, params)", ["jax.tree_map"]),
        ("from jax import (jit, grad)", ["jax.jit", "jax.grad"]),
        ("from jax import jit, tree_map", ["jax.tree_map", "jax.jit"]),
        (
            "from jax import (\n  random as r,  # jax.host_id\n)\ntry:\n  k: r.KeyArray\n"
            "except ValueError: print('jax.tree_map')",
            ["jax.random.KeyArray", "jax.random"],
        ),
        ("y = jnp.clip(f(x, a_max=2), a_min=0)", ["jax.numpy.clip(a_min=)", "jax.numpy.clip"]),
    ],
)
def test_finds_the_names_and_its_link_gives_them_again(page, text, expected):
    assert look_up(page, text) == expected
    page.open(page.url)
    assert page.texts(NAMES) == expected


@pytest.mark.parametrize("name", ["jax.Array.device_buffer", "jax.experimental.host_callback.call"])
def test_name_that_is_kept_only_to_raise_is_called_removed(page, name):
    page.visit(f"#names?q={name}")
    assert "removed" in page.text(".use .bar")


def test_code_that_works_today_has_no_removed_name(page):
    code = """
    import jax, jax.numpy as jnp, numpy as np, optax
    import orbax.checkpoint as ocp
    from flax import linen as nn, nnx
    from jax import config, lax
    from jax.sharding import Mesh, PartitionSpec as P
    jax.config.update("jax_enable_x64", True)
    config.update("jax_debug_nans", True)
    class Net(nn.Module):
        @nn.compact
        def __call__(self, x: jax.Array):
            return nn.Dense(4, kernel_init=nn.initializers.zeros)(jnp.clip(x, min=0))
    y = jnp.dot(np.ones(3), jnp.ones(3), precision=lax.Precision.HIGHEST).sum()
    state = optax.adam(1e-3).init(jax.tree.map(jnp.zeros_like, nnx.Rngs(0)))
    ocp.StandardCheckpointer().save(path, jax.random.normal(jax.random.key(0)))
    """
    look_up(page, code)
    assert re.fullmatch(r"(\d+) names: \1 present", page.text("#answer h2")), page.text("#answer")
    assert page.texts(".notice") == []


@pytest.mark.parametrize("filler", ["a", "a.", '"', "jax.jit(", "import a.b, ", "Error: module "])
def test_huge_paste_is_read_in_seconds(page, filler):
    page.visit("#names")
    read = """
    const [field, start] = [document.querySelector("#name"), performance.now()];
    field.hidden = true;
    field.value = arguments[0].repeat(500_000 / arguments[0].length) + "\\njax.tree_map";
    field.form.requestSubmit();
    return new Promise((done) => setTimeout(() => done(start)));
    """
    start = page.script(read, filler)
    page.wait_until("return document.querySelector('#answer h2')")
    assert page.script("return performance.now()") - start < 10_000


def test_name_shows_its_releases_and_its_replacement(page):
    page.visit("#names?q=jax.tree_map")
    assert "jax 0.1.1 to 0.5.3" in page.text(".use dd")
    assert "jax.tree_util.tree_map" in page.text(".advice")


def test_package_that_is_not_indexed_is_called_so(page):
    assert look_up(page, "diffrax.ODETerm") == []
    for _ in ("as typed", "from its link"):
        assert "The package “diffrax” is not covered" in page.text("#answer")
        page.open(page.url)


def test_misspelt_name_is_not_called_present(page):
    assert look_up(page, "jax.tree_mapp") == []
    assert page.text("#answer h2") == "No such name"
    assert "jax.tree_map" in page.texts("#similar tbody th")


@pytest.mark.parametrize(
    "error",
    [
        "XlaRuntimeError: FAILED_PRECONDITION: DNN library initialization failed.",
        "AttributeError: partially initialized module 'jax' has no attribute 'version'",
        "AttributeError: 'list' object has no attribute 'split'",
    ],
)
def test_any_other_error_gets_the_command(page, error):
    assert look_up(page, TRACEBACK.rpartition("AttributeError: ")[0] + error) == []
    assert page.text("#answer h2") == "This page cannot explain that error"
    assert "jaxlock explain error.log" in page.text("#explain pre")
    assert "jaxlock doctor --" in page.text("#explain")


def skew_by_explain(log):
    """Yield each finding that calls a release too old or too new, with the line that gave it."""
    reader = Reader(None)
    reader.read(pasted.lines([log]))
    for key, clue in reader.clues.items():
        if clue.finding.kind not in ("not_skew", "unknown"):
            yield clue.finding, reader.events[key].line


def disagreements(log, uses):
    """Yield each name that only `explain` finds, and each that only the page blames."""
    findings = [*skew_by_explain(log)]
    patterns = [rule.pattern for name, rule in names.RULES.items() if name != "keyword"]
    for finding, line in findings:
        # A row of the table of known failures has a cause, and names what its author chose.
        if finding.symbol and not finding.cause and any(re.search(x, line) for x in patterns):
            package = finding.symbol.partition(".")[0]
            yield "compared"
            if not any(use["name"] in (finding.symbol, package) for use in uses):
                yield f"the page misses {finding.symbol}"
    for name in (use["name"] for use in uses if use["blamed"]):
        word = re.findall(r"\w+", name)[-1]
        if not any(name == x.symbol or (x.cause and word in line) for x, line in findings):
            yield f"the page alone blames {name}"


def test_agrees_with_explain_on_the_known_reports(page):
    files = sorted((ROOT / "tests" / "reports" / "known").glob("*.toml"))
    reports = [x for path in files for x in tomllib.loads(path.read_text("utf-8"))["report"]]
    page.visit("#names")
    read = """
    const plain = (use) => ({
      name: use.title?.replace("import ", "") ?? use.missing ?? use.uncovered,
      blamed: /[lw]/.test(use.states ?? ""),
    });
    const read = async (log) => (await Errors.uses(Errors.cleaned(log))).map(plain);
    return Promise.all(arguments[0].map(read));
    """
    found = zip(reports, page.script(read, [report["log"] for report in reports]), strict=True)
    results = [
        (x, report["source"]) for report, uses in found for x in disagreements(report["log"], uses)
    ]
    print(f"{len(reports)} reports, {len(results)} names")
    assert [each for each in results if each[0] != "compared"] == []
    assert len(results) > 100


def test_a_disagreement_is_noticed():
    wrong = [{"name": "jax.random.split", "blamed": True}]
    assert [*disagreements(TRACEBACK, wrong)][1:] == [
        "the page misses jax.tree_multimap",
        "the page alone blames jax.random.split",
    ]
