"""The page on the Python API lists what the modules offer, and its example runs."""

import importlib
import re
import sys

from support.product import ROOT
from support.tools import run


def test_docs_list_exactly_what_the_modules_declare():
    page = (ROOT / "docs" / "python-api.md").read_text()
    rows = re.findall(r"(?m)^\| `(jaxlock[\w.]*)` \|(.*?)\|", page)
    listed = {module: set(re.findall(r"`(\w+)`", names)) for module, names in rows}
    source = ROOT / "src"
    declaring = (path for path in source.rglob("*.py") if "\n__all__ = " in path.read_text())
    names = (".".join(path.relative_to(source).with_suffix("").parts) for path in declaring)
    modules = (importlib.import_module(name.removesuffix(".__init__")) for name in names)
    assert listed == {module.__name__: set(module.__all__) for module in modules}


def test_examples_in_the_docs_run(tmp_path):
    page = (ROOT / "docs" / "python-api.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    printed = run(sys.executable, "-W", "error", "-c", example, cwd=tmp_path)
    assert printed.splitlines() == re.findall(r"  # (.*)", example)
