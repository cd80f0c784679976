"""What `migrate` does about code whose names all stay, and where it puts a shared helper."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

JNP = "import jax.numpy as jnp\n"
ATTENTION = "import flax.linen as nn\nnn.MultiHeadDotProductAttention(2)(x, x, mask)\n"
ZIP = "from jax.util import safe_zip\n"
PAIRS = f"{ZIP}def pairs():\n    return safe_zip([1], [2])\n"
SCRIPT = f"{PAIRS}print(pairs())\n"


def text(name="a.py"):
    return Path(name).read_text()


def test_a_mask_is_not_taken_for_the_values(migrate):
    report = migrate({"a.py": ATTENTION, "requirements.txt": "jax==0.4.13\n"}, "--write")
    assert "(x, x, mask=mask)" in text()
    assert [(x["line"], x["replacement"]) for x in report["edits"]] == [(2, "mask=")]
    assert migrate({})["diff"] == ""


def test_the_pin_of_flax_decides_what_a_position_meant(migrate):
    files = {"a.py": ATTENTION, "requirements.txt": "jax==0.4.13\nflax==0.7.5\n"}
    assert migrate(files)["edits"] == []


def test_with_no_origin_a_position_that_moved_remains(migrate):
    report = migrate({"a.py": ATTENTION}, "--no-keep-numbers", status=1)
    (left,) = report["remaining"]
    assert "--from" in left["advice"]
    assert left["last_line"] == report["reachable"] == "0.4.13"


def test_floor_of_integers_still_gives_floats(migrate):
    code = {"a.py": f"{JNP}jnp.floor(n)\n"}
    assert migrate(code, "--from", "0.4.13", "--no-keep-numbers")["edits"] == []
    assert migrate(code, "--from", "0.4.38")["edits"] == []
    (lost,) = migrate(code, status=1)["unresolved"]
    assert "--from" in lost["reason"]
    (change,) = migrate(code, "--from", "0.4.13", "--write")["behaviour"]
    assert (change["kept"], text()) == (True, f"{JNP}jnp.floor(jnp.divide(n, 1))\n")
    assert migrate({}, "--from", "0.4.13")["behaviour"] == []


@pytest.mark.parametrize(
    ("code", "counts"),
    [
        ("optax.adabelief(0.1)", True),
        ("jnp.floor(*values)", True),
        ("jnp.sort_complex(x)", True),
        ("3 * np.float32(x)", True),
        ("f(np.float32(x), *rest)", False),
        ("jax.lax.scan(f, x, y)", False),
        ("jax.pmap(f), jnp.meshgrid(x, y), jax.tree_util.tree_map(f, x, y)", False),
    ],
)
def test_a_change_of_values_counts_until_it_is_accepted(migrate, code, counts):
    files = {"a.py": f"import jax, optax, numpy as np\n{JNP}{code}\n"}
    report = migrate(files, "--from", "0.4.13", status=int(counts))
    assert report["behaviour"]
    assert ["line 3" in x["reason"] for x in report["unresolved"]] == [True] * counts
    migrate({}, "--from", "0.4.13", "--no-keep-numbers")


def test_a_file_that_may_not_be_edited_keeps_its_change_of_values(migrate):
    migrate({"a.py": f"{JNP}jnp.floor(n)\n"}, "--from", "0.4.13")
    Path("a.py").chmod(0o444)
    assert "Results may change" in migrate({}, "--from", "0.4.13", status=1, text=True)


def test_the_advice_on_pmap_sharding_covers_a_part_of_the_array(migrate):
    code = "from jax.sharding import PmapSharding\nisinstance(x.sharding, PmapSharding)\n"
    assert "x[0]" in migrate({"a.py": code}, status=1)["remaining"][0]["advice"]


def test_clip_keeps_its_keyword(migrate):
    migrate({"a.py": f"{JNP}jnp.clip(x, a_min=0)\n"}, "--write")
    assert text() == f"{JNP}jnp.clip(x, min=0)\n"


def defining():
    return sorted(str(x) for x in Path().rglob("*.py") if "safe_zip(*args)" in x.read_text())


def prints_pairs(*command):
    ran = subprocess.run([sys.executable, "-S", *command], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("[(1, 2)]\n", "")


def test_a_package_and_its_scripts_share_one_helper(migrate):
    files = {
        "pkg/__init__.py": "",
        "pkg/a.py": PAIRS,
        "pkg/sub/__init__.py": "",
        "pkg/sub/b.py": PAIRS,
        "pkg/tool.py": SCRIPT,
        "train.py": f"import pkg.a\n{SCRIPT}",
    }
    assert "pkg/_jax_compat.py" in migrate(files, "--write")["written"]
    assert defining() == ["pkg/_jax_compat.py"]
    prints_pairs("train.py")
    prints_pairs("pkg/tool.py")
    prints_pairs("-m", "pkg.tool")
    prints_pairs("-c", "from pkg.sub.b import pairs; print(pairs())")
    assert migrate({})["diff"] == ""


def test_folders_that_cannot_import_each_other_get_one_each(migrate):
    cell = {"cell_type": "code", "source": [SCRIPT], "metadata": {}, "outputs": []}
    files = dict.fromkeys(["a.py", "x/a.py", "x/b.py", "alone/a.py"], SCRIPT)
    migrate(files | {"n.ipynb": json.dumps({"cells": [cell], "nbformat": 4})}, "--write")
    assert defining() == ["_jax_compat.py", "alone/a.py", "x/_jax_compat.py"]
    for name in files:
        prints_pairs(name)
    prints_pairs("-c", "".join(json.loads(text("n.ipynb"))["cells"][0]["source"]))


def test_a_later_run_adds_to_the_module(migrate):
    migrate({"a.py": SCRIPT, "b.py": SCRIPT}, "--write")
    split = "from jax.util import split_list\nprint([*zip(*split_list([1, 2], [1]))])\n"
    migrate({"c.py": split, "d.py": split, "e.py": SCRIPT}, "--write")
    assert defining() == ["_jax_compat.py"]
    for name in ("a.py", "c.py", "e.py"):
        prints_pairs(name)


@pytest.mark.parametrize(
    ("own", "paths"), [({"_jax_compat.py": "mine = 1\n"}, []), ({}, ["a.py", "b.py"])]
)
def test_no_module_is_written_over_a_file_or_outside_the_paths(migrate, own, paths):
    migrate({"a.py": SCRIPT, "b.py": SCRIPT, **own}, *paths, "--write")
    assert defining() == ["a.py", "b.py"]
