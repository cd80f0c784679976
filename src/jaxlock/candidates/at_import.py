"""Finds what a release needs in order to be imported, which its metadata may not say."""

import ast
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from jaxlock.api import syntax
from jaxlock.candidates.faults import python_files

#: Stands among the needs of code that protoc generated before 3.19, which protobuf 4 refuses.
OLD_PROTOBUF = "google.protobuf<4"
_MAY_NOT_RUN = (
    *(ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.With),
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda),
)


def names(source: str | bytes, package: str = "") -> Iterator[str]:
    """Yield the dotted names that a file imports, or takes from a module, under no condition."""
    try:
        waiting: list[ast.AST] = [*syntax.parse(source).body]
    except SyntaxError:
        return
    modules: dict[str, str] = {}
    for node in waiting:
        if isinstance(node, ast.Import):
            modules |= {each.asname or each.name: each.name for each in node.names}
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            above = package.rsplit(".", node.level - 1)[0] if node.level else None
            module = ".".join(filter(None, (above, node.module)))
            yield from (f"{module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            yield from [f"{modules[node.value.id]}.{node.attr}"] if node.value.id in modules else ()
        elif not isinstance(node, _MAY_NOT_RUN):
            waiting += [node.value] if isinstance(node, ast.AnnAssign) and node.value else []
            waiting += [] if isinstance(node, ast.AnnAssign) else ast.iter_child_nodes(node)


def needs(archive: Path, modules: Collection[str]) -> dict[str, str]:
    """Return the dotted names of others that an import of these modules reaches, with a file."""
    try:
        files = {path.removeprefix("src/"): source for path, source in python_files(archive)}
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError):
        return {}
    found, reached = dict[str, str](), dict.fromkeys(modules, "")
    for module in (waiting := [*modules]):
        stem = module.replace(".", "/")
        if not (path := next((x for x in (f"{stem}/__init__.py", f"{stem}.py") if x in files), "")):
            found |= {module: reached[module]} if module.partition(".")[0] not in modules else {}
            continue
        is_generated = path.endswith("_pb2.py") and b"_descriptor.FieldDescriptor(" in files[path]
        if is_generated and b"AddSerializedFile" not in files[path]:
            found.setdefault(OLD_PROTOBUF, path)
        for name in names(files[path], posixpath.dirname(path).replace("/", ".")):
            for parent in (name.rsplit(".", cut)[0] for cut in range(name.count(".") + 1)):
                if parent not in reached:
                    reached[parent] = path
                    waiting.append(parent)
    return found
