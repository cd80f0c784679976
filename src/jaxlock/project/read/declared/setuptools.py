"""setup.cfg, and what can be read of setup.py without running it."""

import ast
import configparser
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from jaxlock import requirement
from jaxlock.errors import UsageError
from jaxlock.project.read import tree
from jaxlock.project.read.declared import listing
from jaxlock.requirement import Requirement, Role

_UNKNOWN = "\N{HORIZONTAL ELLIPSIS}"
_DEEPEST = 12


def read_cfg(path: Path, root: Path) -> Iterator[Requirement]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text := tree.text(path), path.name)
    except (configparser.Error, UsageError) as error:
        raise tree.unreadable(path, root, str(error).partition("\n")[0]) from None
    sections = {name.lower(): parser[name] for name in parser.sections()}
    options = {key.replace("-", "_"): v for key, v in dict(sections.get("options", {})).items()}
    values: list[tuple[str, Role]] = [(options.get("install_requires", ""), "required")]
    values += ((v, "optional") for v in dict(sections.get("options.extras_require", {})).values())
    if python := options.get("python_requires"):
        values.append((f"python{python}", "required"))
    for value, role in values:
        if value.startswith("file:"):
            value = "\n".join(f"-r {name.strip()}" for name in value[5:].split(","))
        for entry in filter(None, value.split("\n")):
            line = tree.line_of(text, entry, "python_requires")
            yield from listing.lines(entry, path, root, line, role)


def read_py(path: Path, root: Path) -> list[Requirement]:
    file = tree.shown(path, root)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(tree.source(path))
    except (SyntaxError, ValueError, RecursionError, MemoryError, UsageError) as error:
        why = f"It is not Python that can be read: {getattr(error, 'msg', error)}."
        return [Requirement(path.name, file, getattr(error, "lineno", None)).without(why)]
    return [*_Script(module, path, root).everything()]


class _Script:
    def __init__(self, module: ast.Module, path: Path, root: Path) -> None:
        self.module, self.path, self.root, self.file = module, path, root, tree.shown(path, root)
        self.assigned: dict[str, ast.expr] = {}
        self.added: dict[str, list[ast.expr]] = {}
        for node in ast.walk(module):
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    if value:
                        self.assigned.setdefault(name, value)
                case ast.AugAssign(ast.Name(name), ast.Add(), value):
                    self.added.setdefault(name, []).append(value)
                case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"), [value]):
                    self.added.setdefault(name, []).append(value)

    def everything(self) -> Iterator[Requirement]:
        for node in ast.walk(self.module):
            pairs = [(node.arg, node.value)] if isinstance(node, ast.keyword) else []
            if isinstance(node, ast.Dict):
                keys = (self.string(key) if key else None for key in node.keys)
                pairs = [*zip(keys, node.values, strict=True)]
            for key, value in pairs:
                if key == "python_requires":
                    yield requirement.parse("python" + self.string(value), self.file, value.lineno)
                elif key == "install_requires":
                    yield from self.entries(value, "required")
                elif key in ("extras_require", "tests_require"):
                    yield from self.entries(value, "optional")

    def entries(
        self, node: ast.expr, role: Role, open_names: tuple[str, ...] = ()
    ) -> Iterator[Requirement]:
        parts: list[ast.expr] | None = None
        match node:
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(_, items):
                parts = items
            case ast.Starred(value) | ast.Call(ast.Name("list" | "sorted" | "tuple"), [value]):
                parts = [value]
            case ast.Call(ast.Name("dict"), [], keywords):
                parts = [each.value for each in keywords]
            case ast.Name(name) if name in self.assigned and name not in open_names:
                parts = [self.assigned[name], *self.added.get(name, [])]
                open_names = (*open_names, name)
            case ast.BinOp(left, ast.Add(), right) if self.string(left).startswith(_UNKNOWN):
                parts = [left, right]
        if parts is not None and len(open_names) < _DEEPEST:
            for part in parts:
                yield from self.entries(part, role, open_names)
        else:
            yield from self.entry(node, role)

    def entry(self, node: ast.expr, role: Role) -> Iterator[Requirement]:
        text, written = self.string(node), ast.unparse(node)[:120]
        named = re.match(r"[\w.-]+(\[[\w, -]*\])?(?=\s*[<>=!~@;])", text)
        texts = (x.value for x in ast.walk(node) if isinstance(x, ast.Constant))
        parts = [x for x in texts if isinstance(x, str)]
        # Given whole, or in pieces to os.path.join.
        paths = (x for x in ("/".join(parts), *parts) if x.endswith(".txt"))
        listed = next((x for x in paths if os.path.isfile(self.path.parent / x)), None)
        if _UNKNOWN not in text:
            for line in text.split("\n"):
                yield from listing.lines(line, self.path, self.root, node.lineno, role)
        elif named:
            found = replace(requirement.parse(named[0], self.file, node.lineno, role), text=written)
            yield found.changed("Its version is computed by setup.py, which is never run.")
        elif listed:
            yield from listing.lines(f"-r {listed}", self.path, self.root, node.lineno, role)
        else:
            why = "It is computed by setup.py, which is never run."
            yield Requirement(written, self.file, node.lineno, role).without(why)

    def string(self, node: ast.expr, depth: int = 0) -> str:
        """Evaluate a string, with a mark in place of each part that only a run would give."""

        def inner(part: ast.expr) -> str:
            return self.string(part, depth + 1)[:1000] if depth < _DEEPEST else _UNKNOWN

        match node:
            case ast.Constant(str() | int() | float() as value):
                return str(value)
            case ast.Name(name) if name in self.assigned:
                return inner(self.assigned[name])
            case ast.FormattedValue(part):
                return inner(part)
            case ast.JoinedStr(parts):
                return "".join(map(inner, parts))
            case ast.BinOp(left, ast.Add(), right):
                return inner(left) + inner(right)
            case ast.BinOp(left, ast.Mod(), right):
                return inner(left).replace("%s", inner(right))
            case ast.Call(ast.Attribute(template, "format"), arguments):
                filling = inner(arguments[0]) if len(arguments) == 1 else _UNKNOWN
                return re.sub(r"\{\w*\}", lambda _: filling, inner(template))
        return _UNKNOWN
