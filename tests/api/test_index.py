"""The shipped index, its format, and the steps that build it."""

import json
import os
import random
import subprocess
import sys

import pytest

from jaxlock import api
from jaxlock.api import Index, Release, index
from jaxlock.catalog import Catalog
from jaxlock.errors import UsageError
from scripts.api_index import facts, probe
from scripts.api_index.build import add


@pytest.mark.parametrize(
    ("name", "last", "replacement"),
    [
        ("jax.tree_map", "0.5.3", "jax.tree.map"),
        ("jax.linear_util", "0.4.23", "jax.extend.linear_util"),
        ("jax.core.DropVar", "0.10.2", "jax.extend.core.DropVar"),
        ("jax.core.extract_call_jaxpr", "0.2.26", None),
        ("jax.config.define_bool_state", "0.4.24", None),
    ],
)
def test_removed_names(name, last, replacement):
    symbol = api.load().name(name)
    assert (api.load().span(symbol)[1], symbol.replacement) == (last, replacement)


def test_keywords_and_warnings():
    found = api.load()
    old, new = (found.keyword("jax.numpy.clip", name) for name in ("a_max", "max"))
    assert (found.span(old)[1], found.span(new)) == ("0.9.2", ("0.4.27", None))
    assert found.among(old.warns)[0].version == "0.4.27"
    assert found.among(found.name("jax.tree_map").warns)[0].version == "0.4.26"


def test_demands_and_how_each_release_was_seen():
    found = api.load()
    assert found.release("0.4.26").requires["jaxlib"] == ">=0.4.20,<=0.4.26"
    assert found.release("0.4.37").beside["jaxlib"] == "0.4.36"
    assert not found.release("0.2.12").imported
    assert found.name("jax.pmap").has & found.bit("0.2.12")
    unseen = found.name("jaxlib.xla_extension.PmapFunction")
    assert not (unseen.has | unseen.lacks) & found.bit("0.2.12")


def test_every_line_was_imported_and_the_index_is_small():
    assert all(api.load().release(line).imported for line in Catalog().lines())
    sizes = {path.stem: path.stat().st_size for path in index.FOLDER.iterdir()}
    assert sizes.pop("jax") < 2_500_000
    assert sum(sizes.values()) < 1_200_000


def release(version, found):
    return {version: (Release(version, "2020-01-01", True), found)}


@pytest.mark.parametrize("seed", range(5))
def test_any_order_of_adding_gives_the_same_file(tmp_path, seed):
    chance = random.Random(seed)
    every = [(module, fact) for module in ("jax", "jax.a") for fact in (".", "x", "f(a,b=)", "y!")]
    made = {f"0.{n}.0": chance.sample(every, chance.randint(1, 8)) for n in range(12)}
    for name in ("one", "other"):
        for version in chance.sample(list(made), len(made)):
            add(tmp_path / name, release(version, made[version]))
    assert (tmp_path / "one").read_text() == (tmp_path / "other").read_text()
    found = Index(tmp_path / "one")
    for version, wanted in made.items():
        held = [x for x in every if found.facts(x[0]).get(x[1], 0) & found.bit(version)]
        assert sorted(held) == sorted(wanted)


def test_a_release_that_changes_nothing_adds_one_line(tmp_path):
    path, same = tmp_path / "jax.txt", [("jax", "."), ("jax", "grad(fun)")]
    add(path, release("1.0.0", same))
    before = path.read_text().splitlines()[1:]
    add(path, release("1.1.0", same))
    assert [x for x in path.read_text().splitlines()[1:] if "1.1.0" not in x] == before


def test_an_edited_index_is_refused(tmp_path):
    add(path := tmp_path / "jax.txt", release("1.0.0", [("jax", "grad")]))
    path.write_text(path.read_text().replace("grad", "vmap"))
    with pytest.raises(UsageError, match="was edited"):
        Index(path)


PACKAGE = """
import functools, warnings
from {0}.eager import *
def hook(table):
    @functools.cache
    def getattr(name):
        if name not in table or table[name][1] is None:
            raise AttributeError(table.get(name, [name])[0])
        warnings.warn(table[name][0], DeprecationWarning)
        return table[name][1]
    return getattr
_deprecations = dict()
_deprecations = {{"going": ("Use jax.new instead.", 1), "gone": ("Removed: use jnp.other.", None)}}
__getattr__ = hook(_deprecations)
"""


def test_importing_and_reading_agree(tmp_path):
    for name in ("jax", "jaxlib"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text(PACKAGE.format(name))
        (tmp_path / name / "eager.py").write_text("def clip(x, /, low=0, *, out=None): pass")
        (tmp_path / name / "lazy.py").write_text(
            "import absent_package\nimport numpy as np\nA = np.float"
        )
    command = [sys.executable, probe.__file__, tmp_path / "out.json", "jaxlib"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    survey = json.loads((tmp_path / "out.json").read_text())
    imported = {fact for module, fact in facts.read_library(survey) if module == "jaxlib"}
    read = set(facts.read_jax(None, tmp_path))
    wanted = {"clip(x,/,low=,*,out=)", "going!", "going>jax.new", "gone>jax.numpy.other"}
    for found in (imported, {fact for module, fact in read if module == "jax"}):
        assert wanted <= found
        assert not {"gone", "lazy"} & found
    assert {("jax.lazy", "A"), ("uses", "numpy.float")} <= read


@pytest.mark.parametrize(
    ("version", "newest"),
    [
        ("0.5.0", "0.5.0"),
        ("0.5.0+cuda12", "0.5.0"),
        ("0.5.0rc1", "0.4.38"),
        ("0.5.0.dev20250101", "0.4.38"),
        ("0.5.0-my build", "0.5.0"),
    ],
)
def test_a_prerelease_comes_before_its_release(version, newest):
    assert api.load().among(api.load().up_to(version))[-1].version == newest
