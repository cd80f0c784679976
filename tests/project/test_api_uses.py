"""What a use of JAX's API does to `init` and `add`, on tiny lines that the API index knows."""

import pytest
from support import packages

from jaxlock._util import files

IN_A_FUNCTION = "import jax\ndef f():\n    return jax.{}\n"
ON_IMPORT = "import jax\njax.{}\n"


@pytest.fixture
def root(tmp_path):
    files.write_text(tmp_path / "repository" / "requirements.txt", "jax\n")
    return tmp_path / "repository"


@pytest.fixture
def init(indexed_jaxlock, root):
    def init(requirements, *flags):
        files.write_text(root / "requirements.txt", requirements)
        return indexed_jaxlock("init", root, "--json", *flags).json

    return init


def test_add_passes_over_a_release_for_its_source(indexed_jaxlock, init, root, mirror):
    """Every release imports, so only its source shows that 3.0 cannot work."""
    mirror.add(
        packages.wheel("tool", "1.0", ["jax"]),
        packages.wheel("tool", "2.0", ["jax"], IN_A_FUNCTION.format("old")),
        packages.wheel("tool", "3.0", ["jax"], IN_A_FUNCTION.format("new")),
    )
    init("jax==1.1.0")
    (added,) = indexed_jaxlock("add", "tool", "--project", root, "--json").json["packages"]
    assert (added["version"], added["warnings"]) == ("2.0", [])
    assert added["passed_over"] == {
        "3.0": "has jax.new in tool/__init__.py:4, which this JAX lacks"
    }


def test_add_warns_when_every_release_has_a_failing_use(indexed_jaxlock, init, root, mirror):
    mirror.add(packages.wheel("tool", "1.0", ["jax"], IN_A_FUNCTION.format("old")))
    init("jax")
    printed = indexed_jaxlock("add", "tool", "--project", root)
    assert "warning: tool/__init__.py:4 of tool 1.0 uses jax.old, which this JAX lacks." in printed


def test_add_names_the_lines_on_which_a_package_would_work(indexed_jaxlock, init, root, mirror):
    mirror.add(packages.wheel("tool", "1.0", ["jax>=1.1"], ON_IMPORT.format("old")))
    init("jax")
    printed = indexed_jaxlock("add", "tool", "--project", root, status=1)
    assert "one would work on line 1.1.0." in printed


@pytest.mark.parametrize("source", [ON_IMPORT, IN_A_FUNCTION], ids=["on import", "in a function"])
def test_source_of_a_dependency_moves_the_ranking(init, mirror, source):
    mirror.add(packages.wheel("tool", "1.0", ["jax"], source.format("older")))
    assert init("tool", "--dry-run", "--no-deps")["line"] == "1.2.3"
    report = init("tool", "--dry-run")
    assert (report["line"], report["jax"]) == ("1.0.0", {"min": None, "max": "1.0.0"})
    assert [(x["symbol"], x["package"]) for x in report["reasons"]] == [("jax.older", "tool 1.0")]


def test_compatibility_table_moves_the_ranking(init, mirror):
    mirror.add(packages.wheel("flax", "0.5", ["jax"]))
    report = init("flax==0.5", "--dry-run")
    assert (report["line"], report["requirements"][0]["version"]) == ("1.1.0", "0.5")
    assert "asks for flax==0.5, which fails on 1.2.3" in report["reasons"][0]["message"]


def test_check_skips_the_lines_that_its_error_rules_out(init, root):
    """The scan cannot see this use, so the search starts on the newest line."""
    files.write_text(root / "train.py", "import jax\ngetattr(jax, 'ol' + 'der')\n")
    report = init("jax", "--check", "python train.py")
    assert [each["line"] for each in report["tried"]] == ["1.2.3", "1.0.0"]
    assert report["line"] == "1.0.0"
