"""How a library's public functions and classes are called, read from one release's source.

`jaxlock.api.callables` describes the facts.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxlock.api import signature
from scripts.api_index.facts import Fact
from scripts.api_index.reading import Source

Entry = dict[str, Any]

_NOT_PUBLIC = re.compile(
    r"\._|test|\.examples|^flax\.(nn|optim|deprecated|nnx\..*)\b|\.experimental"
)
#: Flax makes a dataclass of each subclass of these, and adds the given keywords.
_DATACLASSES = {"flax.linen.module.Module": ("parent", "name"), "flax.struct.PyTreeNode": ()}


def read(folder: Path) -> Iterator[Fact]:
    source = Source(folder)
    for module in sorted(source.modules):
        if module.count(".") < 3 and not _NOT_PUBLIC.search(module):
            for name, entry in source.names(module).items():
                if name[0] != "_":
                    yield from ((module, x) for x in _facts(source, name, _resolved(source, entry)))


def _resolved(source: Source, entry: Entry) -> Entry:
    """Follow an assignment such as `trace = _accumulation.trace` to what it stands for."""
    if isinstance(entry.get("node"), ast.Attribute):
        return _looked_up(source, entry["assigned_in"], entry["node"])
    return entry


def _looked_up(source: Source, module: str, node: ast.expr) -> Entry:
    if isinstance(node, ast.Name):
        return _resolved(source, source.names(module).get(node.id, {}))
    if not isinstance(node, ast.Attribute):
        return {}
    outer = _looked_up(source, module, node.value)
    place = outer["home"] if outer.get("module") else outer.get("imported")
    if place in source.modules:
        return _resolved(source, source.names(place).get(node.attr, {}))
    return {"imported": f"{place}.{node.attr}"} if place else {}


def _facts(source: Source, name: str, entry: Entry) -> Iterator[str]:
    node = entry.get("node")
    if isinstance(node, ast.FunctionDef):
        yield from _function(name, node)
    elif isinstance(node, ast.ClassDef):
        yield from _class(source, name, entry)
    elif isinstance(node, ast.Subscript | ast.BinOp) and name[0].isupper() and not name.isupper():
        yield f"{name}=typing.{'Union' if _is_plain_union(node) else 'Any'}"
    elif (other := entry.get("imported")) and name[0].isupper() and not other.endswith(f".{name}"):
        yield f"{name}={other}"


def _is_plain_union(node: ast.expr) -> bool:
    """Whether it is a union of names, which `isinstance` accepts."""
    return bool(re.fullmatch(r"(typing\.)?Union\[[\w., ]+\]|[\w.| ]+", ast.unparse(node)))


def _function(name: str, node: ast.FunctionDef, is_bound: bool = False) -> Iterator[str]:
    """Yield its signature, unless it is a property or only one of several overloads."""
    marks = " ".join(map(ast.unparse, node.decorator_list))
    if not re.search("property|setter|overload", marks):
        words = signature.spelled(node.args, _constant).split(",")
        if is_bound and "staticmethod" not in marks and not words[0].startswith("*"):
            words = words[2:] if words[1:2] == ["/"] else words[1:]
        yield f"{name}({','.join(words)})"


def _constant(node: ast.expr) -> str:
    """Return a default's source if it is a plain constant, and otherwise nothing."""
    is_plain = isinstance(getattr(node, "operand", node), ast.Constant)
    text = ast.unparse(node) if is_plain else ""
    return text if re.fullmatch(r"[\w.'+-]+", text) else ""


def _lineage(source: Source, entry: Entry) -> Iterator[Entry]:
    """Yield a class, and then the library's classes that it inherits from."""
    yield entry
    for base in entry["node"].bases:
        found = _looked_up(
            source, entry["home"], base.value if type(base) is ast.Subscript else base
        )
        if isinstance(found.get("node"), ast.ClassDef) and found["node"] is not entry["node"]:
            yield from _lineage(source, found)


def _class(source: Source, name: str, entry: Entry) -> Iterator[str]:
    yield f"{name}=class"
    lineage = {f"{x['home']}.{x['node'].name}": x["node"] for x in _lineage(source, entry)}
    added = next((_DATACLASSES[x] for x in lineage if x in _DATACLASSES), None)
    is_base = _DATACLASSES.keys() & [*lineage][:1]
    own = [
        node for x, node in lineage.items() if x not in _DATACLASSES and node.name != "ModuleBase"
    ]
    methods = {x.name: x for each in own[::-1] for x in each.body if type(x) is ast.FunctionDef}
    for method, node in methods.items():
        if method == "__call__" or method[0] != "_":
            yield from _function(f"{name}.{method}", node, is_bound=True)
    heading = " ".join(ast.unparse(x) for each in own for x in (*each.bases, *each.decorator_list))
    if "__init__" in methods:
        yield from _function(name, methods["__init__"], is_bound=True)
    elif not is_base and (added is not None or re.search("NamedTuple|dataclass", heading)):
        yield f"{name}({','.join(_fields(own[::-1], added or ()))})"


def _fields(classes: list[ast.ClassDef], added: tuple[str, ...]) -> list[str]:
    """Return the parameters of a dataclass or a NamedTuple, given its oldest base first."""
    by_position: dict[str, str] = {}
    by_name = dict.fromkeys(added, "=")
    for node in (x for each in classes for x in each.body if isinstance(x, ast.AnnAssign)):
        if "ClassVar" not in (whole := ast.unparse(node)) and "init=False" not in whole:
            is_required = not node.value or re.search(r"field\((?!.*default)", whole)
            default = "" if is_required or not node.value else f"={_constant(node.value)}"
            (by_name if "kw_only=True" in whole else by_position)[ast.unparse(node.target)] = (
                default
            )
    words = [*by_position.items(), *([("*", "")] if by_name else []), *by_name.items()]
    return ["".join(each) for each in words]
