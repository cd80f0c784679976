"""What `migrate` writes into code with no project, so that seeded results stay the same."""

import json
from pathlib import Path

import pytest
from support.repositories import notebook

MARK = "  # jaxlock: old results"
SET = 'config.update("jax_threefry_partitionable", False)'
LINE, IMPORT = f"jax.{SET}{MARK}\n", f"import jax{MARK}\n"
DRAW = "jax.random.normal(jax.random.PRNGKey(0))\n"
SEEDED = f"import jax\n{DRAW}"
OLD = "--from", "0.4.30"


def cells(name):
    return ["".join(each["source"]) for each in json.loads(Path(name).read_text())["cells"]]


@pytest.mark.parametrize(
    "after",
    [
        f'"""Trains."""\nimport jax\nimport os\n{LINE}\n{DRAW}',
        f"import jax.numpy\r\n{LINE[:-1]}\r\n{DRAW[:-1]}",
        f"from jax import random\n{IMPORT}{LINE}random.key(0)\n",
        f"from jax.random import *\n{IMPORT}{LINE}key(0)\n",
        f"import haiku as hk\n{IMPORT}{LINE}hk.transform(f).init(key)\n",
        f"from flax import linen as nn\n{IMPORT}{LINE}nn.Dense(1).init(key, x)\n",
        f"import numpyro\n{IMPORT}{LINE}numpyro.handlers.seed(model, 0)\n",
        f"import jax, sampler\n{LINE}sampler.run(0)\n",
        f"import sampler, os\nos.environ['A'] = '1'\n{IMPORT}{LINE}sampler.run(seed=0)\n",
        f"import os\nos.environ['JAX_ENABLE_X64'] = '1'\nimport jax\n{LINE}{DRAW}",
        f"def f():\n    import jax\n    {LINE}    {DRAW}def g():\n    import jax\n    {LINE}",
        f'def f():\n\timport brax\n\t__import__("jax").{SET}{MARK}\n\treturn 1\n',
        f"try:\n    import jax\n    {LINE}except ImportError:\n    pass\n{DRAW}",
        f"if TYPE_CHECKING:\n    import flax\nimport jax\n{LINE}{DRAW}",
        f"from os import *\n{IMPORT}{LINE}PRNGKey(0)\n",
        f"import jax\n{LINE}# jax_threefry_partitionable is new\n{DRAW}",
    ],
)
def test_the_line_is_written_once_and_can_be_taken_out(migrate, after):
    before = "".join(line for line in after.splitlines(True) if MARK not in line)
    assert f"{SET}{MARK}" in migrate({"a.py": before}, *OLD)["diff"]
    report = migrate({}, *OLD, "--write")
    assert Path("a.py").read_bytes().decode() == after
    assert [(x["file"], x["added"]) for x in report["settings"]] == [("a.py", True)]
    assert report["variables"] == {}
    assert migrate({}, *OLD, "--write")["written"] == []
    migrate({}, "--write", "--no-keep-numbers")
    assert Path("a.py").read_bytes().decode() == before


def test_an_import_that_shares_its_line(migrate):
    migrate({"a.py": f"import jax; {DRAW}"}, *OLD, "--write")
    assert Path("a.py").read_text() == f"import jax; jax.{SET}; {DRAW[:-1]}{MARK}\n"
    assert migrate({}, *OLD, "--write")["written"] == []
    migrate({}, "--write", "--no-keep-numbers")
    assert SET not in Path("a.py").read_text()


def test_it_goes_beside_the_rewritten_imports(migrate):
    code = "from jax.util import safe_zip\nimport jax.config\njax.random.key(safe_zip(a))\n"
    migrate({"a.py": code}, "--from", "0.4.13", "--write")
    assert Path("a.py").read_text().startswith(f"import jax\n{LINE}\n\ndef safe_zip(")


def test_every_notebook_and_every_file_that_one_writes_gets_it(migrate):
    script = "%%writefile job.py\n"
    before = "!pip list", "import jax", "import flax", DRAW, script + SEEDED
    migrate(
        {"a.ipynb": notebook(*before), "b.ipynb": notebook(f" import jax\n {DRAW}")},
        *OLD,
        "--write",
    )
    first, last = f"import jax\n{LINE[:-1]}", f"{script}import jax\n{LINE}{DRAW}"
    assert cells("a.ipynb") == ["!pip list", first, "import flax", DRAW, last]
    assert cells("b.ipynb") == [f" import jax\n {LINE} {DRAW}"]
    assert migrate({}, *OLD, "--write")["written"] == []


def test_code_that_draws_nothing_stays(migrate):
    code = {"a.py": "import jax, optax, yaml, b\njax.numpy.ones(1)\n", "b.py": "import tool\n"}
    assert migrate(code, *OLD, "--write")["written"] == []


def test_the_users_own_choice_holds_in_its_programs_only(migrate):
    own = "import jax, model\njax.config.update('jax_threefry_partitionable', True)\n"
    code = {"main.py": own + DRAW, "model.py": SEEDED, "other.py": SEEDED}
    assert migrate(code, *OLD, "--write")["written"] == ["other.py"]


def test_a_job_script_that_chooses_otherwise_is_not_overridden(migrate):
    code = {"a.py": SEEDED, "job.sh": "export JAX_THREEFRY_PARTITIONABLE=1\n"}
    report = migrate(code, *OLD, "--write", status=1)
    assert (report["unresolved"][0]["file"], report["written"]) == ("job.sh", [])
    same = {"job.sh": 'export JAX_THREEFRY_PARTITIONABLE="false"\n'}
    assert migrate(same, *OLD, "--write")["written"] == ["a.py"]


def test_code_of_unknown_age_needs_its_line_named(migrate):
    report = migrate({"a.py": SEEDED}, "--write", status=1)
    assert ("--from" in report["unresolved"][0]["reason"], report["written"]) == (True, [])
    assert migrate({}, "--from", "0.6.2", "--write")["written"] == []
    migrate({"a.py": SEEDED + "jax.tree_map(f, x)\n"}, "--write")  # deprecated before the change
    assert LINE in Path("a.py").read_text()


def test_an_option_that_restores_no_number_is_set_only_on_request(migrate):
    code, move = {"a.py": "import jax\njax.pmap(f)\n"}, ("--from", "0.7.2", "--to", "0.8.3")
    assert "--keep-numbers sets jax_pmap_shmap_merge=False" in migrate(code, *move, text=True)
    assert migrate({}, *move, "--write")["written"] == []
    assert migrate({}, *move, "--write", "--keep-numbers")["written"] == ["a.py"]
    migrate({}, "--from", "0.8.3", "--write")
    assert Path("a.py").read_text() == code["a.py"]


def test_a_line_whose_option_has_ended_goes_and_the_loss_is_said(migrate):
    code = "import jax\njax.random.randint(key, (9,), 0, 99, 'uint8')\n"
    migrate({"a.py": code}, "--from", "0.6.2", "--to", "0.8.3", "--write")
    assert '"jax_safer_randint", False' in Path("a.py").read_text()
    report = migrate({}, "--from", "0.8.3", "--write", status=1)
    assert (Path("a.py").read_text(), report["remaining"]) == (code, [])
    assert "Line 0.8.3 is the newest" in report["unresolved"][0]["reason"]


def test_draws_that_change_with_no_way_back_must_be_accepted(migrate):
    code, old = {"a.py": "import jax\njax.random.poisson(key, 20)\n"}, ("--from", "0.6.2")
    assert "Seeded results may change" in migrate(code, *old, status=1, text=True)
    assert "There is no way back" in migrate({}, *old, "--no-keep-numbers", text=True)


def test_a_file_that_cannot_take_the_line_is_unresolved(migrate):
    migrate({"a.py": SEEDED}, *OLD)
    Path("a.py").chmod(0o444)
    assert "read-only" in migrate({}, *OLD, "--write", status=1)["unresolved"][0]["reason"]
