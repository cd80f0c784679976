"""What a release's source says, for the releases and modules that cannot be imported."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jaxlock.api import signature, syntax

Names = dict[str, dict[str, Any]]
"""In the form that the probe gives them, and with the `node` that defines each, if one does."""

_PROSE = re.compile(r'(?s)""".*?"""|\'\'\'.*?\'\'\'|"[^"\n]*"|\'[^\'\n]*\'|#[^\n]*')
_DYNAMIC = re.compile(r"globals\(\)|(?<!\w)exec\(|sys\.modules\[__name__\]")


#: Most files are the same from one release to the next.
parsed = functools.lru_cache(1024)(syntax.parse)


class Source:
    def __init__(self, folder: Path) -> None:
        self.files: dict[str, Path] = {}
        for path in sorted(folder.rglob("*.py")):
            parts = path.relative_to(folder).with_suffix("").parts
            self.files[".".join(parts).removesuffix(".__init__")] = path
        self.modules = {name.rsplit(".", up)[0] for name in self.files for up in range(9)}
        self._names: dict[str, Names] = {}

    def names(self, module: str) -> Names:
        if module not in self._names:
            found = self._names[module] = {}
            if module in self.files:
                text = self.files[module].read_text("utf-8", "replace")
                try:
                    self._block(parsed(text).body, module, found)
                except SyntaxError:
                    found["*"] = {}
                if _DYNAMIC.search(text):
                    found["*"] = {}
        return self._names[module]

    def _block(self, body: Iterable[ast.stmt], module: str, found: Names) -> None:
        for node in body:
            if isinstance(node, ast.FunctionDef):
                found[node.name] = {"home": module, "parameters": parameters(node), "node": node}
            elif isinstance(node, ast.ClassDef):
                found[node.name] = {"home": module, "constructor": _constructor(node), "node": node}
            elif isinstance(node, ast.AsyncFunctionDef):
                found[node.name] = {"home": module, "node": node}
            elif isinstance(node, ast.Import | ast.ImportFrom):
                found.update(self._imported(node, module))
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                for name in (x for each in targets for x in ast.walk(each)):
                    if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                        own = {"home": "", "node": node.value, "assigned_in": module}
                        found[name.id] = found.get(getattr(node.value, "id", ""), own)
                        if name.id == "_deprecations":
                            found.update(_deprecated(node.value))
            elif isinstance(node, ast.Delete):
                for target in node.targets:
                    found.pop(getattr(target, "id", ""), None)
            elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
                self._block(node.orelse, module, found)
            else:
                for part in (node, *getattr(node, "handlers", ())):
                    self._block(getattr(part, "orelse", ()), module, found)
                    self._block(getattr(part, "body", ()), module, found)

    def _imported(
        self, node: ast.Import | ast.ImportFrom, module: str
    ) -> Iterator[tuple[str, Any]]:
        if isinstance(node, ast.Import):
            for alias in node.names:
                target = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.asname or target, {"home": target, "module": True}
            return
        package = module + ".__init__" * (self.files[module].name == "__init__.py")
        base = package.rsplit(".", node.level)[0] if node.level else ""
        origin = ".".join(filter(None, (base, node.module)))
        for alias in node.names:
            name, full = alias.asname or alias.name, f"{origin}.{alias.name}"
            if alias.name == "*":
                offered = self.names(origin) if origin in self.modules else {"*": {}}
                yield from ((x, entry) for x, entry in list(offered.items()) if x[0] != "_")
            elif origin != module and (entry := self.names(origin).get(alias.name)):
                yield name, entry
            elif full in self.modules or origin == "jaxlib":
                yield name, {"home": full, "module": True}
            else:
                yield name, {"home": origin, "imported": full}

    def numerical_names(self) -> set[str]:
        """The names of NumPy and SciPy that unindented lines use, so on import and unguarded."""
        found: set[str] = set()
        for path in self.files.values():
            code = _PROSE.sub("", path.read_text("utf-8", "replace"))
            imports = re.findall(r"(?m)^import ((?:numpy|scipy)[\w.]*)(?: as (\w+))?", code)
            code = "\n".join(
                re.findall(r"(?m)^(?!import |def |if ).*", re.sub(r"(?m)^ .*", "", code))
            )
            code = re.sub(r".*\b(lambda|if|hasattr|getattr)\b.*", "", code)
            for full, alias in imports:
                root = full if alias else full.partition(".")[0]
                chains = re.findall(rf"(?<![\w.]){alias or root}((?:\.\w+)+)", code)
                found.update(root + chain for chain in chains)
        return found


def _deprecated(table: ast.expr) -> Iterator[tuple[str, Any]]:
    for key, value in zip(getattr(table, "keys", ()), getattr(table, "values", ()), strict=True):
        if isinstance(value, ast.Tuple) and isinstance(key, ast.Constant):
            said, target = (getattr(each, "value", "") for each in value.elts[:2])
            yield str(key.value), {"gone" if target is None else "warns": str(said), "home": ""}


def _constructor(node: ast.ClassDef) -> str | None:
    """Return the parameters of a named tuple, or of a plain class that has its own `__init__`."""
    bases = [ast.unparse(each) for each in node.bases]
    methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
    if node.decorator_list or node.keywords or "__new__" in methods:
        return None
    if bases == ["NamedTuple"]:
        fields = (each for each in node.body if isinstance(each, ast.AnnAssign))
        return ",".join(ast.unparse(each.target) + "=" * bool(each.value) for each in fields)
    init = methods.get("__init__")
    is_plain = bases in ([], ["object"]) and init and init.args.args and not init.args.posonlyargs
    return parameters(init).partition(",")[2] if init and is_plain else None


def parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    return signature.spelled(function.args)
