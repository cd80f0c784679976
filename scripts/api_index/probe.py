"""Import every module of some packages, and write down each name that `getattr` finds.

Arguments: the file to write, then the packages. It runs in the release's own Python (3.7 or later).
"""

from __future__ import annotations

import gc
import importlib
import inspect
import json
import os
import pkgutil
import re
import sys
import traceback
import types
import warnings
from collections.abc import Iterator
from typing import Any

OURS = ("jax", "jaxlib")
# Programs, tests, and the thousands of generated MLIR operations.
UNOPENED = re.compile(
    r"\.(tests?|__main__|setup|conftest|examples|tools|collect_profile|internal_test_util)\b|_test$"
    r"|^jaxlib\.(?!mlir\.ir$|xla_extension|_jax)\w+\."
    r"|^jax\.experimental\.pallas\.ops\.\w+\."
    r"|^(numpy|scipy)\.(.*\b_|distutils|f2py|\w+\.)"
)


def home(value: object) -> str:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return name if isinstance(name, str) else ""


def parameters(value: Any) -> str | None:
    """Such as `x,/,axis=,*,out=!`: `=` marks a default, and `!` a deprecated parameter."""

    def explicit(function: Any) -> bool:
        code = getattr(function, "__code__", None)
        return isinstance(function, types.FunctionType) and not (code and code.co_flags & 8)

    try:
        inner = value if inspect.isclass(value) else inspect.unwrap(value, stop=explicit)
        found = list(inspect.signature(inner, follow_wrapped=False).parameters.values())
    except Exception:
        return None
    words = []
    for index, each in enumerate(found):
        before = found[index - 1].kind if index else None
        if each.kind == each.KEYWORD_ONLY and before not in (each.kind, each.VAR_POSITIONAL):
            words.append("*")
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            words.append("*_" if each.kind == each.VAR_POSITIONAL else "**")
            continue
        deprecated = "Deprecated" in type(each.default).__name__
        words.append(each.name + "=" * (each.default is not each.empty) + "!" * deprecated)
        after = found[index + 1].kind if index + 1 < len(found) else None
        if each.kind == each.POSITIONAL_ONLY and after != each.kind:
            words.append("/")
    return ",".join(words)


def describe(owner: object, name: str) -> dict[str, Any]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = getattr(owner, name)
        except Exception as error:
            return {"gone": str(error)}
    entry: dict[str, Any] = {"home": home(value)}
    if caught:
        entry["warns"] = str(caught[0].message)
    if inspect.ismodule(value):
        entry["module"] = True
    elif callable(value) and entry["home"].partition(".")[0] in OURS:
        entry["parameters"] = parameters(value)
        if inspect.isclass(value):
            entry["class"] = value.__name__
    return entry


def members(module: types.ModuleType) -> dict[str, Any]:
    names = {*vars(module), *dir(module), *vars(module).get("__deprecated_attrs__", ())}
    hook: Any = vars(module).get("__getattr__")
    # Names on their way out are served by a hook, from a table that it closes over.
    cells = [
        cell.cell_contents for cell in getattr(inspect.unwrap(hook), "__closure__", None) or ()
    ]
    tables = [cell for cell in cells if isinstance(cell, dict)]
    names.update(name for table in tables for name in table if isinstance(name, str))
    found = {
        name: describe(module, name)
        for name in names
        if name.isidentifier() and (name[:2] != "__" or name.startswith("__version"))
    }
    if hook and not tables:
        found["*"] = {}
    return found


def submodules(name: str, folders: list[str]) -> Iterator[tuple[str, bool]]:
    """Each with whether it is Python source. No package is imported to find them."""
    for folder in folders:
        listed = {each.name for each in pkgutil.iter_modules([folder])}
        for child in sorted(listed | set(os.listdir(folder))):
            path = os.path.join(folder, child)
            if not child.isidentifier() or child == "__pycache__":
                continue
            if os.path.isdir(path):
                inner = list(submodules(f"{name}.{child}", [path]))
                if inner or child in listed:
                    yield f"{name}.{child}", True
                    yield from inner
            elif child in listed:
                yield f"{name}.{child}", os.path.exists(path + ".py")


def opened(name: str) -> dict[str, Any]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            module = importlib.import_module(name)
        except (Exception, SystemExit) as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            raised = (last.line or "").startswith("raise") and last.name == "<module>"
            deliberate = raised and not error.__context__ and name in str(error)
            return {"gone" if deliberate else "failed": str(error)}
    said = [str(each.message) for each in caught if name in str(each.message)]
    return {"names": members(module), **({"warns": said[0]} if said else {})}


def survey(packages: list[str]) -> dict[str, Any]:
    for package in packages:
        importlib.import_module(package)
    # Before anything else is imported, so that these show which submodules come unasked.
    loaded = [name for name in sorted(sys.modules) if name.partition(".")[0] in packages]
    modules = {name: opened(name) for name in loaded if not UNOPENED.search(name)}
    for package in packages:
        for name, is_source in submodules(package, list(sys.modules[package].__path__)):
            if name not in modules:
                safe = (is_source or name in sys.modules) and not UNOPENED.search(name)
                modules[name] = opened(name) if safe else {"names": {"*": {}}}
    return modules


def classes(modules: dict[str, Any]) -> dict[str, list[str]]:
    """Errors name a class without its module, so classes of one name are taken together."""
    found: dict[str, set[str]] = {}
    for module, entry in modules.items():
        if "._" in module and not re.search(r"\._(jax|src\.(array|core|device_array))$", module):
            continue
        for name, member in entry.get("names", {}).items():
            if "class" in member and not module.startswith("jaxlib.mlir"):
                public = (x for x in dir(getattr(sys.modules[module], name)) if x[0] != "_")
                found.setdefault(member["class"], set()).update(public)
    return {name: sorted(attributes) for name, attributes in found.items()}


def main() -> None:
    warnings.simplefilter("ignore")
    gc.disable()
    packages = sys.argv[2:]
    # Importing the module jax.config would replace the object of that name.
    config: Any = getattr(importlib.import_module(packages[0]), "config", None)
    report: dict[str, Any] = {"modules": survey(packages)}
    if "jax" in packages:
        # For a while it also served functions of its module, through `__getattr__`.
        offered = {*dir(config), *vars(sys.modules[type(config).__module__])}
        names = {x for x in offered if x[:2] != "__" and hasattr(config, x)}
        report["config"] = {name: describe(config, name) for name in names}
        report["options"] = sorted(config.values)
        report["classes"] = classes(report["modules"])
    with open(sys.argv[1], "w") as file:
        json.dump(report, file)
    os._exit(0)


if __name__ == "__main__":
    main()
