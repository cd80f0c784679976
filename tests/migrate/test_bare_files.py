"""`jaxlock migrate` outside a project, with the real lines' data and no network."""

import os
from pathlib import Path

import pytest
from support import product, tools
from support.repositories import notebook

from jaxlock import compatibility
from jaxlock.catalog import Catalog

CURRENT = Catalog().lines()[0]
OLD = "import jax\njax.tree_map(f, x)\n"
NEW = "import jax\njax.tree_util.tree_map(f, x)\n"
RANDOM = "import jax\njax.random.PRNGKey(0)\n"


def test_prints_a_diff_that_git_applies(migrate):
    many = OLD + "pass\n" * 9 + "jax.util.safe_zip(a)\r\njax.tree_leaves(x)"
    report = migrate({"a.py": OLD, "sub/b.py": many})
    assert Path("a.py").read_text() == OLD
    edit = {"file": "a.py", "line": 2, "cell": None, "symbol": "jax.tree_map"}
    assert report["edits"][0] == edit | {"replacement": "jax.tree_util.tree_map"}
    assert (report["to"], report["remaining"], report["written"]) == (CURRENT, [], [])
    assert report["diff"] in migrate({}, text=True)
    Path("patch").write_bytes(report["diff"].encode())
    tools.run("git", "apply", "patch")
    patched = Path("sub/b.py").read_bytes()
    migrate({"sub/b.py": many}, "--write")
    assert (Path("a.py").read_text(), Path("sub/b.py").read_bytes()) == (NEW, patched)


def test_write_keeps_the_mode_and_leaves_other_files_untouched(migrate):
    migrate({"a.py": OLD, "fine.py": NEW})
    os.chmod("a.py", 0o751)
    before = os.stat("fine.py")
    assert migrate({}, "--write")["written"] == ["a.py"]
    assert os.stat("a.py").st_mode & 0o777 == 0o751
    assert os.stat("fine.py").st_mtime_ns == before.st_mtime_ns
    assert sorted(os.listdir()) == ["a.py", "fine.py"]
    assert migrate({}, "--write")["edits"] == []


def test_lists_what_remains_at_its_line_after_the_write(migrate):
    code = "from jax import jit, tree_map\nimport jax\njax.experimental.maps.xmap(f)\n"
    (before,) = migrate({"a.py": code}, status=1)["remaining"]
    report = migrate({}, "--write", status=1)
    (after,) = report["remaining"]
    assert (before["line"], after["line"], report["reachable"]) == (3, 4, "0.4.30")
    assert "shard_map" in after["advice"]
    assert "--to 0.4.30" in migrate({}, status=1, text=True)
    assert migrate({}, "--to", "0.4.30")["remaining"] == []


@pytest.mark.parametrize("line", ["0.4.38", "0.7.2", "current"])
def test_a_name_that_stays_only_to_raise_is_rewritten(migrate, line):
    code = "from jax.experimental import host_callback\nhost_callback.id_tap(print, 1)\n"
    assert migrate({"a.py": code}, "--to", "0.4.25")["edits"] == []
    assert migrate({}, "--write", "--to", line)["remaining"] == []
    assert "host_callback" not in Path("a.py").read_text()


def test_a_notebook_shares_its_imports_between_cells(migrate):
    shell = "#@title set-up\n%%bash\npip install jax==0.4.13\nif true; then :; fi"
    cells = shell, "import jax as j", "!ls\n%time j.tree_leaves(x)", "not python ("
    report = migrate({"a.ipynb": notebook(*cells)}, "--write", status=1)
    assert [(each["cell"], each["line"]) for each in report["edits"]] == [(3, 2)]
    assert report["skipped"] == [{"file": "a.ipynb", "reason": "cell 4 does not parse"}]
    expected = notebook(*cells).replace("j.tree", "j.tree_util.tree").replace("0.4.13", CURRENT)
    assert Path("a.ipynb").read_text() == expected


def test_what_does_not_parse_is_reported_and_left_as_it_is(migrate):
    broken = {"bad.py": OLD + "def (", "bad.ipynb": "{", "binary.py": OLD + "\0"}
    report = migrate({"a.py": OLD, **broken}, "--write", status=1)
    assert {each["file"] for each in report["skipped"]} == {*broken}
    assert {name: Path(name).read_text() for name in broken} == broken
    assert Path("a.py").read_text() == NEW


def test_nothing_outside_the_paths_is_written(migrate):
    outside = {"other/a.py": OLD, "other/b.py": OLD, "requirements.txt": "jax==0.4.13\n"}
    migrate({"src/own.py": OLD, **outside})
    os.symlink("../other/a.py", "src/link.py")
    os.symlink("../other", "src/folder")
    os.link("other/b.py", "src/hard.py")
    report = migrate({}, "src", "src/link.py", "--write", status=1)
    assert {name: Path(name).read_text() for name in outside} == outside
    assert Path("src/own.py").read_text() == Path("src/hard.py").read_text() == NEW
    assert Path("src/link.py").is_symlink()
    assert {x["file"] for x in report["skipped"]} == {"src/link.py", "src/folder/b.py"}
    assert {x["file"] for x in report["remaining"]} == {"src/link.py", "src/folder/b.py"}
    assert [each["edited"] for each in report["pins"]] == [False]


def test_a_read_only_file_stays(migrate):
    migrate({"a.py": OLD})
    os.chmod("a.py", 0o444)
    assert "read-only" in migrate({}, "--write", status=1)["remaining"][0]["advice"]
    assert Path("a.py").read_text() == OLD


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["absent.py"], "is not a file or folder"),
        (["notes.txt"], "no Python file or notebook"),
        (["--to", "9.9"], "9.9"),
        (["--from", "0.6.2", "--to", "0.4.30"], "only moves forward"),
        (["--check", " "], "--check is empty"),
    ],
)
def test_bad_input(migrate, flags, message):
    assert message in migrate({"a.py": OLD, "notes.txt": ""}, *flags, status=2, text=True)


def test_names_only_the_changes_between_the_two_lines(migrate):
    (change,) = migrate({"a.py": RANDOM, "requirements.txt": "jax==0.4.30"})["behaviour"]
    assert (change["since"], change["restore"]) == ("0.5.0", "jax_threefry_partitionable=False")
    assert migrate({}, "--to", "0.4.38")["behaviour"] == []
    assert migrate({}, "--from", "0.5.3")["behaviour"] == []


def test_says_where_there_is_no_way_back(migrate):
    code = {"a.py": "import jax\njax.pmap(f)\n"}
    (near,) = migrate(code, "--from", "0.7.2", "--to", "0.8.3")["behaviour"]
    (far,) = migrate(code, "--from", "0.7.2", "--keep-numbers")["behaviour"]
    assert (near["restore"], far["restore"]) == ("jax_pmap_shmap_merge=False", None)
    assert "no way back" in far["advice"]


POETRY = "[tool.poetry.dependencies]\n"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("requirements.txt", "jax == 0.4.20  # why\r\nsix==1\r\n", "jax == @  # why\r\nsix==1\r\n"),
        ("requirements.txt", "jax>=0.4,<0.5\n# jax>=0.4,<0.5", "jax>=0.4,<=@\n# jax>=0.4,<0.5"),
        ("requirements.txt", "# pins\rjax==0.4.7\r", None),
        ("requirements.txt", "jax>=0.4\njaxlib", "jax>=0.4\njaxlib"),
        ("requirements.txt", "jax[cuda11_pip]==0.4.7 -f https://x", "jax[cuda12]==@ -f https://x"),
        (
            "requirements.txt",
            "jax==0.4.7; python_version<'3.9'",
            "jax==0.4.7; python_version<'3.9'",
        ),
        (
            "setup.py",
            "setup(install_requires=['jax~=0.4.1'])",
            "setup(install_requires=['jax~=@'])",
        ),
        ("pyproject.toml", '[project]\ndependencies = ["jax == 0.4.7"]', None),
        ("pyproject.toml", POETRY + 'jax = "^0.4.7"', None),
        ("pyproject.toml", POETRY + "jax = {extras = ['cpu'], version = '0.4.7'}", None),
        ("pixi.toml", '[dependencies]\njax = "==0.4.7"', None),
        ("Pipfile", '[packages]\njax = "==0.4.7"', None),
        ("environment.yml", "dependencies:\n- jax=0.4.7\n- pip:\n  - jaxlib==0.4.7\n", None),
        ("old.py", '# /// script\n# dependencies = ["jax==0.4.7"]\n# ///\n', None),
    ],
)
def test_pins_on_jax_move(migrate, name, before, after):
    report = migrate({"a.py": OLD, name: before}, "--write")
    expected = (after or before.replace("0.4.7", "@")).replace("@", CURRENT)
    assert Path(name).read_bytes().decode() == expected
    assert all(each["edited"] for each in report["pins"])
    assert migrate({})["pins"] == []


def test_a_pin_with_a_hash_is_left_for_a_person(migrate):
    pin = "jax==0.4.7 \\\n    --hash=sha256:" + "0" * 64
    report = migrate({"a.py": OLD, "requirements.txt": pin}, "--write", status=1)
    assert [(x["after"], x["edited"]) for x in report["pins"]] == [(f"jax=={CURRENT}", False)]
    assert f"change it to `jax=={CURRENT}`" in report["unresolved"][0]["reason"]
    assert Path("requirements.txt").read_text() == pin


def test_a_library_moves_to_its_nearest_working_release(migrate):
    working = {name: x.installable for name, x in compatibility.read(CURRENT).libraries.items()}
    fine = f"optax=={working['optax'][-1]}\n"
    migrate({"a.py": OLD, "requirements.txt": f"flax==0.6.3\n{fine}"}, "--write")
    assert Path("requirements.txt").read_text() == f"flax=={working['flax'][0]}\n{fine}"


def test_explain_advises_what_the_rules_do(tmp_path):
    (log := tmp_path / "log").write_text("AttributeError: module 'jax' has no attribute 'tree_map'")
    printed = product.Command()("explain", log, status=1)
    assert "Write jax.tree_util.tree_map in its place. `jaxlock migrate`" in printed


def test_pins_are_read_only_in_the_given_code_and_the_lists(migrate):
    header = '#!/usr/bin/env python\n# /// script\n# dependencies = ["jax==0.4.13"]\n# ///\n'
    contents = {"job.v2": header, "other.py": header, "requirements.txt": "jax==0.4.13\n"}
    pins = migrate(contents, "job.v2")["pins"]
    assert [(x["file"], x["edited"]) for x in pins] == [
        ("requirements.txt", False),
        ("job.v2", True),
    ]
