"""Compiles some modules of a site-packages, and all that they import there, and runs none of them.

This is a program for the environment's own Python, which may be 3.9: SITE_PACKAGES MODULE...
"""

from __future__ import annotations

import dis
import marshal
import os
import py_compile
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from importlib.util import cache_from_source, resolve_name
from types import CodeType
from typing import Any

_IMPORT_NAME = dis.opmap["IMPORT_NAME"]
_MOST_WORKERS = 8


def source_of(site: str, module: str) -> str | None:
    stem = os.path.join(site, *module.split("."))
    return next(filter(os.path.isfile, (os.path.join(stem, "__init__.py"), stem + ".py")), None)


def imports_of(code: CodeType, package: str) -> Iterator[str]:
    """Yield what a module imports at its top level. A name after `import` may be no module."""
    last = code.co_code[::2].rfind(_IMPORT_NAME) * 2
    loaded: list[Any] = [None, None]
    for step in dis.get_instructions(code):
        if step.offset > last:
            break
        if step.opcode == _IMPORT_NAME:
            level, names = loaded[-2:]
            module = resolve_name("." * (level or 0) + step.argval, package)
            yield module
            yield from (f"{module}.{name}" for name in names or ())
        elif step.opname != "EXTENDED_ARG":
            loaded.append(step.argval)


def compiled(source: str, module: str) -> list[str]:
    """Compile a module unless that is done, and return what it imports."""
    warnings.simplefilter("ignore")
    bytecode = cache_from_source(source)
    package = module if source.endswith("__init__.py") else module.rpartition(".")[0]
    try:
        if not os.path.exists(bytecode):
            mode = py_compile.PycInvalidationMode.CHECKED_HASH
            py_compile.compile(source, bytecode, doraise=True, invalidation_mode=mode)
        with open(bytecode, "rb") as file:
            return [*imports_of(marshal.loads(file.read()[16:]), package)]
    except (py_compile.PyCompileError, ImportError, ValueError, EOFError):
        return []  # Python reports it if the module is ever imported


def main(site: str, *modules: str) -> None:
    seen: set[str] = set()
    running: set[Future[list[str]]] = set()
    waiting = [*modules]
    with ProcessPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS)) as pool:
        while waiting or running:
            while waiting:
                if (module := waiting.pop()) and module not in seen:
                    seen.add(module)
                    waiting.append(module.rpartition(".")[0])
                    if source := source_of(site, module):
                        running.add(pool.submit(compiled, source, module))
            done, running = wait(running, return_when=FIRST_COMPLETED)
            waiting += (name for each in done for name in each.result())


if __name__ == "__main__":
    main(*sys.argv[1:])
