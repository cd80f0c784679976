"""The facts of a library's release, read from its source: what it offers, and what it uses."""

import ast
import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from jaxlock import api
from jaxlock.api import Release
from jaxlock.api.paths import is_test_or_example
from jaxlock.libraries import INDEXED, Library
from jaxlock.record import normalise
from scripts.api_index import reading, releases
from scripts.api_index.facts import STANDARD, Fact
from scripts.api_index.reading import Source
from scripts.api_index.releases import Published

_DEMANDED = {"jax", "jaxlib", *INDEXED}


def described(release: Published, folder: Path) -> Release:
    """Return the release with what it always demands of Python, JAX and the indexed packages."""
    python, declared = releases.requirements(folder)
    requires = {"python": python} if python else {}
    for text in (each for each in declared if "extra" not in each):
        with contextlib.suppress(InvalidRequirement):
            needed = Requirement(text)
            if needed.specifier and normalise(needed.name) in _DEMANDED:
                # Where the bound depends on the Python, the first is the lowest.
                requires.setdefault(normalise(needed.name), str(needed.specifier))
    basic = Release(release.version, release.date, False, release.yanked)
    return dataclasses.replace(basic, requires=requires)


def read_source(folder: Path, library: Library) -> Iterator[Fact]:
    source = Source(folder)
    modules = [x for x in source.modules if not re.search(r"test(?!_utils$)|\.examples", x)]
    if library.only:
        defined = (x for module in modules for x in source.names(module))
        names = (name for name in defined if re.match(library.only, name))
        yield from ((library.module, fact) for fact in (".", *names))
    else:
        for module in modules:
            yield from ((module, fact) for fact in _names(source, module))
    for module, path in source.files.items():
        if not is_test_or_example(module.replace(".", "/") + ".py"):
            text = path.read_text("utf-8", "replace")
            yield from () if library.only else _classes(text)
            yield from (("uses", name) for name in _uses_of_jax(text))


def _names(source: Source, module: str) -> Iterator[str]:
    """Yield a module's public names. A deep or private module lists only the library's own."""
    names, root = source.names(module), module.partition(".")[0]
    inner = "._" in module or module.count(".") > 2
    yield from (".", "*") if inner or "__getattr__" in names else "."
    for name, entry in names.items():
        home = entry.get("home", "")
        is_borrowed = name in STANDARD and home.partition(".")[0] != root  # nnx.List is Flax's own
        if name[0] == "_" or is_borrowed or "gone" in entry:
            continue
        if inner and (entry.get("module") or home.partition(".")[0] not in (root, "")):
            continue
        is_alias = entry.get("module") and home in source.modules and home != f"{module}.{name}"
        if is_alias and "._" not in home:
            yield f"{name}={home}"
        elif home == module and "parameters" in entry:
            yield f"{name}({entry['parameters']})"
        else:
            yield name


@functools.lru_cache(4096)
def _classes(text: str) -> tuple[Fact, ...]:
    """Return each public class's own members and its bases, under its name with no module."""
    try:
        body = reading.parsed(text).body
    except SyntaxError:
        return ()
    classes = (x for x in body if isinstance(x, ast.ClassDef) and x.name[0] != "_")
    return tuple((f"class {each.name}", fact) for each in classes for fact in _members(each))


def _members(definition: ast.ClassDef) -> Iterator[str]:
    yield "."
    for base in definition.bases:
        name = ast.unparse(base).partition("[")[0].rpartition(".")[2]
        if name.isidentifier():
            yield f"__bases__={name}"
    for node in definition.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if node.name[0] != "_" or node.name in ("__init__", "__call__"):
                yield f"{node.name}({reading.parameters(node)})"
            yield from _set_on_self(node)
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from (x.id for x in targets if isinstance(x, ast.Name) and x.id[0] != "_")


def _set_on_self(method: ast.AST) -> Iterator[str]:
    for node in ast.walk(method):
        stored = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if isinstance(node, ast.Attribute) and stored and getattr(node.value, "id", "") == "self":
            yield from [node.attr] * (node.attr[0] != "_")


@functools.lru_cache(8192)
def _uses_of_jax(text: str) -> frozenset[str]:
    """Return the names and keywords of JAX that a file uses, less those that a guard protects."""
    index = api.load()
    try:
        uses = api.scan(text, index)
    except SyntaxError:
        return frozenset()
    exposed = (x for x in uses if x.failing & index.imported or x.reached == index.every)
    return frozenset(x.symbol.name for x in exposed if not x.symbol.name.endswith("()"))
