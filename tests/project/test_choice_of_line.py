"""Which uses of JAX hold a project back, and what `init` says of the line that results."""

import pytest
from support.repositories import listed, notebook

from jaxlock.catalog import Catalog

LIBRARY = {"lib/model.py": "import jax\njax.tree_map"}
OLD = "from flax import optim"


def effects(report):
    return {(each["file"], each["effect"]) for each in report["reasons"] if each["file"]}


@pytest.mark.parametrize(
    "file", ["examples/old.py", "demo/a/old.py", "lib/experimental/old.py", "notebooks/old.py"]
)
def test_side_code_only_warns(init, file):
    report = init(LIBRARY | {file: OLD})
    assert report["line"] == "0.5.3"
    assert effects(report) == {("lib/model.py", "blocks_newer"), (file, "warning")}


@pytest.mark.parametrize("use", ["from .experimental import old", "import lib.experimental.old"])
def test_side_code_that_the_rest_imports_counts(init, use):
    assert init({"lib/main.py": use, "lib/experimental/old.py": OLD})["line"] == "0.3.17"


def test_repository_of_examples_alone_is_judged_by_them(init):
    assert init({"examples/a.py": "import jax\njax.tree_map"})["line"] == "0.5.3"


def test_old_notebook_beside_a_floor_gets_a_line_and_a_warning(init):
    contents = listed("jax>=0.5.0") | {"a.ipynb": notebook("import jax.experimental.stax")}
    report = init(contents)
    assert report["line"] == Catalog().line("current")
    assert "a.ipynb, cell 1:1 uses jax.experimental.stax" in init(contents, text=True)


def test_what_the_line_lacks_is_given_with_the_uses_in_the_way(init):
    contents = LIBRARY | {"lib/train.py": OLD}
    printed = init(contents, "--verbose", text=True)
    assert "Line 0.3.17 has no lock for" in printed
    assert "lib/train.py:1" in printed
    lacks = init(contents)["lacks"]
    assert {"cuda", "tpu", "osx-arm64"} <= {x for gap in lacks for x in gap["missing"]}
    assert init(listed("jax"))["lacks"] == []


def test_uses_that_fail_on_a_named_line_are_told_from_harmless_ones(init):
    code = "import jax, jax.numpy as jnp\njax.tree_map(lambda x: jnp.clip(x, a_min=0.), w)\n"
    contents = {"a.py": code + "jax.tree.leaves(w)"}
    reasons = init(contents, "--line", "current")["reasons"]
    failing = [each["symbol"] for each in reasons if each["effect"] == "fails"]
    assert sorted(each.partition("(")[0] for each in failing) == ["jax.numpy.clip", "jax.tree_map"]
    assert init(contents, "--line", "current", text=True).count("fails on this line: ") == 2


def test_call_whose_arguments_suit_no_line_is_a_warning(init):
    """mesh-transformer-jax leaves out an argument that jax 0.2.14 added."""
    program = "from jax.experimental import maps\nmaps.mesh\nmaps.ResourceEnv(None)"
    report = init(listed("jax~=0.2.12") | {"serve.py": program})
    assert report["line"] == "0.2.18"
    (warning,) = (x["message"] for x in report["reasons"] if x["effect"] == "warning")
    assert "ResourceEnv with that many positional arguments" in warning
    assert "0.2.13" in warning
