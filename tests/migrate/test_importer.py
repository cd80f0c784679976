"""The program that imports a project's modules, run here with this Python."""

import json
import subprocess
import sys
from dataclasses import asdict

import pytest
from support.repositories import write

from jaxlock.catalog import Catalog
from jaxlock.migrate.code import Code
from jaxlock.migrate.learning import importer, own_imports
from jaxlock.migrate.scope import Scope
from jaxlock.rewrite import line_index
from jaxlock.trial import outcome
from jaxlock.trial.result import Run


@pytest.fixture
def failures(tmp_path):
    """Import these files, and return the error of each one that fails."""

    def run(contents):
        write(root := tmp_path / "code", contents)
        entries = own_imports.entries(Code(Scope([root]), line_index.load(Catalog().lines()[0])))
        (listed := tmp_path / "listed").write_text(json.dumps([*map(asdict, entries)]))
        command = [sys.executable, importer.__file__, listed]
        ran = subprocess.run(command, cwd=root, check=True, capture_output=True, text=True)
        parts = outcome.sections(Run("", 1, ran.stdout))
        return {entries[int(at)].file: str(part.failure) for at, part in parts}

    return run


def test_a_script_has_its_imports_and_definitions_tried_and_does_not_start(failures, tmp_path):
    work = "open('started', 'w').close()\n"
    found = failures(
        {
            "fine.py": f"import os\n{work}class Later(undefined): pass\n",
            "late_import.py": f"{work}import absent\n",
            "bad_class.py": f"import typing\nclass A(typing.Union[int, str]): pass\n{work}",
            "endless.py": "while True:\n    pass\n",
            "guarded_in_the_past.py": f"import sys\nif len(sys.argv):\n    {work}",
            "package/__init__.py": "",
            "package/__main__.py": f"from . import absent\n{work}",
        }
    )
    assert sorted(found) == ["bad_class.py", "late_import.py", "package/__main__.py"]
    assert not (tmp_path / "code" / "started").exists()


def test_modules_that_clash_only_when_imported_together_both_pass(failures):
    once = "import builtins\nif hasattr(builtins, 'flag'):\n    raise KeyError\nbuiltins.flag = 1\n"
    assert failures({"one.py": once, "two.py": once}) == {}


def test_each_folder_of_scripts_has_its_own_modules(failures):
    contents = {f"{x}/utils.py": f"{x} = 1\n" for x in ("one", "two")}
    contents |= {f"{x}/run.py": f"from utils import {x}\n" for x in ("one", "two")}
    assert failures(contents) == {}


def test_a_folder_with_no_init_file_may_use_relative_imports(failures):
    assert failures({"models/a.py": "from .b import x\n", "models/b.py": "x = 1\n"}) == {}


def test_a_crash_costs_only_its_own_module(failures):
    crash = "import os, sys\nx = print('Unknown flag', file=sys.stderr, flush=True), os._exit(9)\n"
    found = failures({"a.py": "", "b.py": crash, "c.py": "x = 1 / 0\n", "d.py": ""})
    assert [*found] == ["b.py", "c.py"]
    assert "Unknown flag" in found["b.py"]


def test_an_import_inside_a_function_is_tried_unless_it_is_guarded(failures):
    guarded = "def f():\n    try:\n        import optional\n    except ImportError:\n        pass\n"
    found = failures({"a.py": "def f():\n    import absent\n", "b.py": guarded})
    assert found == {"a.py": "ModuleNotFoundError: No module named 'absent'"}
