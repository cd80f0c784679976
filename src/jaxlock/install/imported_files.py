"""Finds the files of a site-packages that importing some modules reads, without running any.

It follows the imports outside functions and classes. A miss is only compiled later, on import.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_IMPORT = re.compile(rb"\n *(?:from (\.*)([\w.]*) import (\([^)]*|.*)|import ([\w.]+))")
_NOT_RUN = re.compile(rb"\n(?:def |async |class |if [\w.]*TYPE_CHECKING).*(?:\n(?![\w@]).*)*")
_FIRST_NAMES = re.compile(rb"(?:^|[(,\n])\s*(\w+)")


def imported_files(site: Path, modules: Iterable[str]) -> Iterator[str]:
    seen, waiting = {""}, [*modules]
    listings: dict[str, set[str]] = {}
    while waiting:
        if (module := waiting.pop()) in seen:
            continue
        seen.add(module)
        package, _, name = module.rpartition(".")
        waiting.append(package)
        if package not in listings:
            place = site.joinpath(*package.split("."))
            listings[package] = {*os.listdir(place)} if place.is_dir() else set()
        stem = os.path.join(site, *module.split("."))
        if name in listings[package] and os.path.isfile(source := f"{stem}{os.sep}__init__.py"):
            package = module
        elif f"{name}.py" in listings[package]:
            source = f"{stem}.py"
        else:
            continue
        yield source
        waiting += _imports(source, package)


def _imports(source: str, package: str) -> Iterator[str]:
    """Yield the modules that a file imports. Each name after `from X import` may be one too."""
    with open(source, "rb") as file:
        text = _NOT_RUN.sub(b"", b"\n" + file.read())
    for dots, start, names, whole in _IMPORT.findall(text):
        above = package.rsplit(".", len(dots) - 1)[0] if dots else ""
        module = f"{above}.{(whole or start).decode()}".strip(".")
        yield module
        yield from (f"{module}.{name.decode()}" for name in _FIRST_NAMES.findall(names))
