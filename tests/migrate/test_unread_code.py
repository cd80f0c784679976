"""`init` and `migrate` read the same code, and neither passes what it could not read."""

import json
import os
from pathlib import Path

import pytest
from support.repositories import notebook, write

from jaxlock import cli
from jaxlock.project.read import tree

OLD = "import jax\njax.tree_map(f, x)\n"
FINE = {"fine.py": "import jax\n", "requirements.txt": "jax\n"}


@pytest.fixture
def init(migrate, capsys):
    """`init --dry-run --no-deps` in the folder that `migrate` works in."""

    def run(contents, status=0, text=False):
        write(Path(), contents)
        assert cli.main(["init", "--dry-run", "--no-deps", *["--json"] * (not text)]) == status
        return capsys.readouterr().out if text else json.loads(capsys.readouterr().out)

    return run


def sparse(name, megabytes):
    with open(name, "wb") as file:
        file.truncate(megabytes * 2**20)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.py", 'import jax\nprint(f"{d["a"]}", t"{jax.tree_map(f, x)}")\n'),
        ("bin/train", f"#!/usr/bin/env python3\n{OLD}"),
        ("gui.pyw", OLD),
        ("build/tool.py", OLD),
        ("a.ipynb", notebook("import jax", "%timeit -n 3 -o jax.tree_map(f, x)")),
        ("a.ipynb", notebook("import jax", "y = %time jax.tree_map(f, x)")),
        ("a.ipynb", notebook("import jax", "%time for x in y: jax.tree_map(f, x)")),
        ("a.ipynb", notebook("import jax", "%time jax.tree_map(f, \\\n    x)")),
        ("a.ipynb", notebook("import jax", "%%timeit y = jax.tree_map(f, x)\ny")),
        ("a.ipynb", notebook(f"%%px --block\n{OLD}", "%%html\n<b>jax</b>", "%%dot\na -> b")),
        ("a.ipynb", notebook(" !ls\n import jax\n if x:\n   jax.tree_map(f, x)", "pip list")),
    ],
)
def test_it_is_read(init, migrate, name, content):
    assert init({name: content, "setup.py": ""})["line"] == "0.5.3"
    assert migrate({}, "--write")["written"] == [name]
    assert Path(name).read_text() == content.replace("jax.tree_map", "jax.tree_util.tree_map")


def test_a_notebook_that_is_large_through_its_outputs_is_read(init, migrate):
    output = {"text": ["a line of a long log" * 50] * 106_000}
    content = json.dumps({"cells": [{"cell_type": "code", "outputs": [output], "source": [OLD]}]})
    assert len(content) > 100 * 2**20
    assert init({"a.ipynb": content})["line"] == "0.5.3"
    migrate({}, "--write")
    (cell,) = json.loads(Path("a.ipynb").read_bytes())["cells"]
    assert ("tree_util" in "".join(cell["source"]), cell["outputs"] == [output]) == (True, True)
    os.remove("a.ipynb")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.py", OLD + "def (", "syntax"),
        ("a.py", "import flax\nprint 'hello'", "print"),
        ("a.py", "\0\1\2", "not text"),
        ("a.py", "import jax\nx = " + "-" * 50_000 + "1", "too deeply"),
        ("a.py", lambda: sparse("a.py", 101), "larger than 100 MB"),
        ("a.ipynb", lambda: sparse("a.ipynb", 1001), "larger than 1000 MB"),
        ("a.py", lambda: os.symlink("unmounted/a.py", "a.py"), "No such file"),
        ("a.ipynb", "version https://git-lfs.github.com/spec/v1", "not a notebook"),
        ("a.ipynb", notebook("import jax as j", "j.tree_map(f,"), "does not parse"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_is_unresolved(init, migrate, name, content, cause):
    content() if callable(content) else write(Path(), {name: content})
    for report in (init(FINE, status=1), migrate({}, "--write", status=1)):
        (unresolved,) = report["unresolved"]
        assert unresolved["file"] == name
        assert cause in unresolved["reason"]
    for text in (init({}, status=1, text=True), migrate({}, status=1, text=True)):
        assert all(word in text for word in (name, cause, ".jaxlockignore"))
        assert not any(claim in text for claim in ("Nothing in the", "nothing to rewrite"))

    for report in (init({".jaxlockignore": f"# why\n/{name}\n"}), migrate({})):
        assert f".jaxlockignore leaves out {name}." in report["notes"]


def test_text_that_does_not_name_jax_does_not_block(init, migrate):
    other = {"two.py": "print 'ajax'", "new.py": "class {{ name }}: ...", "empty.ipynb": ""}
    assert init(FINE | other | {"r.ipynb": notebook("x <- c(1; 2)")})["unresolved"] == []
    assert {x["file"] for x in migrate({})["skipped"]} == {"two.py", "new.py", "r.ipynb"}


def test_a_folder_that_cannot_be_listed_is_unresolved(init, migrate, monkeypatch):
    def scandir(path=".", real=os.scandir):  # root may read any folder, so its mode would not do
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    write(Path(), {"src/private/a.py": OLD, **FINE})
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        (unresolved,) = migrate({}, "src", status=1)["unresolved"]
        assert unresolved == {"file": "src/private/", "reason": "Permission denied"}
        assert init({".jaxlockignore": "private/"})["unresolved"] == []


def test_a_hidden_folder_is_read_and_edited_only_by_name(init, migrate):
    of_tools = {".ipynb_checkpoints/a.py": OLD, ".other/.git": "", ".other/a.py": OLD}
    reasons = init(FINE | of_tools | {".ci/a.py": OLD})["reasons"]
    assert [x["file"] for x in reasons if x["effect"] == "warning"] == [".ci/a.py"]
    report = migrate({}, "--write", status=1)
    assert ([x["file"] for x in report["remaining"]], report["written"]) == ([".ci/a.py"], [])
    assert migrate({}, ".", ".ci", "--write")["written"] == [".ci/a.py"]


def test_a_link_is_searched_for_code_up_to_a_stated_limit(init, tmp_path, monkeypatch):
    write(tmp_path / "far", {f"{number}/image.png": "" for number in range(150)})
    os.symlink(tmp_path / "far", "data")
    assert init(FINE)["unresolved"] == []
    write(tmp_path / "far", {"149/a/b/model.py": OLD})
    assert init({})["line"] == "0.5.3"
    monkeypatch.setattr(tree, "_MOST_ENTRIES_BEHIND_A_LINK", 100)
    assert "first 100 entries" in init({}, status=1)["unresolved"][0]["reason"]


def test_guarded_uses_in_many_files_do_not_hide_a_plain_one(init):
    guarded = "import numpy as np\ntry:\n    np.float\nexcept AttributeError:\n    pass\n"
    files = {f"a{number}.py": guarded for number in range(8)}
    report = init(FINE | files | {"z.py": "import os, numpy as np\nnp.float"})
    assert "numpy<1.24.0" in [each["text"] for each in report["requirements"]]
