"""Programs that were written against a release keep working.

tests/stored/ has the modules of release 0.1.0, and each public name with its parameters.
"""

import importlib
import inspect
import pkgutil
import re
import sys

import pytest
from support.product import ROOT
from support.tools import run

from jaxlock import _moved

STORED = ROOT / "tests" / "stored"
NAMES = [row.split() for row in (STORED / "api-0.1.0.txt").read_text().splitlines()]
MODULES = (STORED / "modules-0.1.0.txt").read_text().split()
MOVED = _moved.Redirects(_moved._TABLE).moved


@pytest.mark.filterwarnings("error")
def test_public_names_keep_their_paths_and_parameters():
    for path, *parameters in NAMES:
        found = pkgutil.resolve_name(path)
        now = inspect.signature(found).parameters if callable(found) else {}
        assert list(now)[: len(parameters)] == parameters, path
        added = list(now.values())[len(parameters) :]
        assert all(each.default is not each.empty for each in added), path


def test_docs_list_exactly_what_the_modules_declare():
    page = (ROOT / "docs" / "python-api.md").read_text()
    rows = re.findall(r"(?m)^\| `(jaxlock[\w.]*)` \|(.*?)\|", page)
    listed = {module: set(re.findall(r"`(\w+)`", names)) for module, names in rows}
    source = ROOT / "src"
    declaring = (path for path in source.rglob("*.py") if "\n__all__ = " in path.read_text())
    names = (".".join(path.relative_to(source).with_suffix("").parts) for path in declaring)
    modules = (importlib.import_module(name.removesuffix(".__init__")) for name in names)
    assert listed == {module.__name__: set(module.__all__) for module in modules}
    for path, *_ in NAMES:
        module, _, name = path.partition(":")
        assert name.partition(".")[0] in listed[module]


def test_examples_in_the_docs_run(tmp_path):
    page = (ROOT / "docs" / "python-api.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    printed = run(sys.executable, "-W", "error", "-c", example, cwd=tmp_path)
    assert printed.splitlines() == re.findall(r"  # (.*)", example)


def test_every_old_module_imports_and_warns_if_it_moved():
    program = f"""
import importlib, warnings
for name in {MODULES!r}:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        module = importlib.import_module(name)
    if caught:
        assert importlib.import_module(module.__name__) is module
        print(name, *(f"{{each.category.__name__}}: {{each.message}}" for each in caught))
"""
    moved = [name for name in MODULES if name in MOVED]
    assert run(sys.executable, "-c", program, cwd=ROOT).splitlines() == [
        f"{name} DeprecationWarning: {name} has moved to {MOVED[name]}" for name in moved
    ]


def test_warning_points_at_the_importer_and_former_names_are_there(tmp_path):
    (tmp_path / "old.py").write_text(
        "from jaxlock import files\n"
        "from jaxlock.project.wanted import Wanted, parse\n"
        "assert isinstance(parse('jax', 'file'), Wanted) and files.cache_dir().name\n"
    )
    assert "old.py:1: DeprecationWarning: jaxlock.files" in run(sys.executable, tmp_path / "old.py")


def test_the_project_itself_uses_no_old_path():
    for path in (
        x for folder in ("src", "scripts", "tests") for x in ROOT.glob(f"{folder}/**/*.py")
    ):
        imports = re.findall(r"(?m)^ *from (jaxlock[\w.]*) import (.*)", path.read_text())
        used = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
        assert not MOVED.keys() & {*used, *(module for module, _ in imports)}, path
