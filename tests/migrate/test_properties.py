"""What holds for any program, on programs that are put together from a seed."""

import ast
import difflib
import json
import random
import re

import pytest
from support import examples

from jaxlock import api
from jaxlock.catalog import Catalog
from jaxlock.migrate import documents
from jaxlock.rewrite import line_index, rules
from jaxlock.rewrite.rewriter import rewrite

LINES = Catalog().lines()
#: Each has the word KEEP, and must come through byte for byte.
BYSTANDERS = (
    "# KEEP jax.tree_map(f, x) é",
    "s = 'KEEP jnp.clip(x, a_min=0) ü'",
    'd = """KEEP from jax import tree_map"""  ',
    "keep = lambda jax: jax.tree_map  # KEEP",
    "y  =  [ 1,2 ] ;  z=3 #KEEP",
    "hasattr(jax, 'tree_map') and jax.tree_map  # KEEP",
)
IMPORTS = (
    "from jax import jit, tree_map as tm, vmap\ntm(f, x)",
    "from jax import (\n    tree_leaves,  # leaves\n    grad,\n    linear_util as lu\n)",
    "from jax.ops import index, index_update; index_update(x, index[0], 1)",
    "from jax.experimental import stax, \\\n    optimizers",
    "from jax.util import safe_map as map\nmap(f, x)",
    "from jax.lib import xla_bridge\nxla_bridge.get_backend()",
    "from jax.experimental.maps import Mesh, xmap\nxmap(Mesh)",
    "import jax.config",
    "print('ñ', f'{jax.tree_leaves(x)}', jax.ops.index_add(x, 0, jnp.clip(x, a_max=jnp.NINF)))",
    "jnp.clip(\n    x,\n    a_min=0,  # low\n    a_max=1,\n)",
)
BLOCKS = ("", "", "def f():", "if x:", "class A:", "for _ in x:", "with x:")


def statements(chance):
    """Return groups of lines, each of which is a whole statement."""
    groups = [[*examples.program("", LINES[0]).splitlines(), "import flax, optax, chex, scipy"]]
    unit = chance.choice(["  ", "    ", "\t"])
    for _ in range(chance.randint(3, 12)):
        pool = chance.choice([[rule.before for rule in rules.RULES], IMPORTS])
        lines = [*chance.choice(pool).split("\n"), chance.choice(BYSTANDERS)]
        for head in filter(None, chance.choices(BLOCKS, k=2)):
            lines = [head, *(unit + line for line in lines)]
        groups.append(lines)
    return groups


def as_module(chance):
    end = chance.choice(["\n", "\r\n", "\r"])
    encoding = chance.choice(["utf-8", "utf-8-sig", "latin-1"])
    lines = ["# coding: latin-1"] * (encoding == "latin-1")
    lines += (line for group in statements(chance) for line in group)
    return (end.join(lines) + chance.choice(["", end])).encode(encoding)


def as_notebook(chance):
    cells = []
    for group in statements(chance):
        text = "\n".join([*chance.choice([[], ["!ls  # KEEP"], ["%%time"]]), *group])
        source = chance.choice([text, text.splitlines(keepends=True)])
        cells.append({"cell_type": "code", "outputs": ["jax.tree_map \u00e9"], "source": source})
        cells.append({"cell_type": "markdown", "source": ["jax.tree_map(f, x)"]})
    style = {"indent": chance.choice([None, 1, 2]), "ensure_ascii": chance.random() < 0.5}
    return json.dumps({"cells": cells, "nbformat": 4}, **style).encode()


def migrated(path, content, line):
    path.write_bytes(content)
    document = documents.load(path, path.name)
    result = rewrite(document.program, line_index.load(line))
    document.edits += result.edits
    return document.content() if result.edits else content, result


def kept(lines):
    return [line.rstrip(b"\r\n") for line in lines if b"KEEP" in line]


@pytest.mark.parametrize("seed", range(200))
def test_module(tmp_path, seed):
    chance = random.Random(seed)
    before, line = as_module(chance), chance.choice([LINES[0], chance.choice(LINES)])
    after, result = migrated(tmp_path / "a.py", before, line)
    assert not any("syntax" in each.text for each in result.remaining)
    ast.parse(after)
    again, second = migrated(tmp_path / "a.py", after, line)
    assert again == after

    index, listed = api.load(), {each.symbol.name for each in result.remaining}
    failing = {x.symbol.name for x in api.scan(after, index) if x.failing & index.bit(line)}
    assert failing <= {each.symbol.name for each in second.remaining} <= listed

    assert kept(after.splitlines()) == kept(before.splitlines())
    assert {*re.findall(rb"\r\n|\r|\n", after)} == {*re.findall(rb"\r\n|\r|\n", before)}
    assert after.endswith((b"\n", b"\r")) == before.endswith((b"\n", b"\r"))
    assert after.startswith(before[:12])
    # Every line that changed had a use on it, or was part of a statement that had one.
    tree, old = ast.parse(before), before.splitlines()
    rows = {x.line for x in documents.load(write(tmp_path, before), "").places(offsets(result))}
    simple = (x for x in ast.walk(tree) if isinstance(x, ast.stmt) and not hasattr(x, "body"))
    spans = ({*range(x.lineno, x.end_lineno + 1)} for x in simple)
    allowed = rows.union(*(span for span in spans if span & rows))
    changes = difflib.SequenceMatcher(None, old, after.splitlines(), autojunk=False).get_opcodes()
    changed = (old[row] for kind, a, b, *_ in changes if kind != "equal" for row in range(a, b))
    assert {*changed} - {*after.splitlines()} <= {old[row - 1] for row in allowed}


def write(folder, content):
    (folder / "b.py").write_bytes(content)
    return folder / "b.py"


def offsets(result):
    return [each.offset for each in result.done]


@pytest.mark.parametrize("seed", range(50))
def test_notebook(tmp_path, seed):
    before, path = as_notebook(random.Random(seed)), tmp_path / "a.ipynb"
    after, result = migrated(path, before, LINES[0])
    assert result.edits
    assert migrated(path, after, LINES[0])[0] == after
    assert documents.load(path, "").unread_cells == []

    def outside_sources(content):
        return re.sub(rb'"source": (\[\s*)?("(\\.|[^"\\])*"(,\s*(?="))?)+', b"", content)

    def source_lines(content):
        cells = json.loads(content)["cells"]
        return "\n".join("".join(cell["source"]) for cell in cells).encode().splitlines()

    assert outside_sources(after) == outside_sources(before)
    assert kept(source_lines(after)) == kept(source_lines(before))
