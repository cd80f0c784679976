"""Imports a project's files one after another, and prints the traceback of each that fails.

It runs inside the environment, in the repository's root, so it imports nothing of jaxlock. Its
argument is a JSON file of entries, which `own_imports.Entry` describes. A worker process does the
imports, so that a crash or a hang costs only one of them.
"""

from __future__ import annotations

import ast
import faulthandler
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import traceback
from typing import Any

#: The seconds that one import may take.
LIMIT = 120
#: The status of a worker that asks for a new process to take its entry again.
_AGAIN = 75
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SET_UP = re.compile(r"sys\.path|os\.environ|config\.update|matplotlib\.use|filterwarnings")


def _is_import(node: ast.stmt) -> bool:
    if isinstance(node, ast.Try):
        return all(map(_is_import, node.body))
    return isinstance(node, (ast.Import, ast.ImportFrom))


def _is_set_up(node: ast.stmt) -> bool:
    return isinstance(node, (ast.Expr, ast.Assign)) and bool(_SET_UP.search(ast.unparse(node)))


def _calls(node: ast.stmt) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


def _is_work(node: ast.stmt) -> bool:
    if isinstance(node, (ast.If, ast.Try)):
        return any(map(_is_work, (*node.body, *node.orelse)))
    if isinstance(node, ast.Expr):
        return _calls(node) and not _is_set_up(node)
    return isinstance(node, (ast.For, ast.While, ast.With))


def _is_script(tree: ast.Module) -> bool:
    """Whether importing the file would start its work, which nothing guards."""
    if any(isinstance(x, ast.If) and "__main__" in ast.unparse(x.test) for x in tree.body):
        return False
    return any(map(_is_work, tree.body))


def _without_work(tree: ast.Module) -> ast.Module:
    """Return a script's imports, and the definitions that come before its work starts."""
    kept, has_started = [], False
    for node in tree.body:
        if _is_import(node) or (_is_set_up(node) and not has_started):
            kept.append(node)
        elif has_started or _is_work(node) or (_calls(node) and not isinstance(node, _DEFINITIONS)):
            has_started = True
        else:
            kept.append(node)
    return ast.Module(kept, [])


def _load(entry: dict[str, Any], root: str) -> None:
    if entry["statement"]:
        return exec(entry["statement"], {})
    path, name = os.path.join(root, *entry["file"].split("/")), entry["module"]
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    is_main = name.endswith("__main__")
    if not is_main and (entry["is_imported"] or not _is_script(tree)):
        importlib.import_module(name)
        return None
    module = type(sys)(name)
    module.__file__, module.__package__ = path, name.rpartition(".")[0]
    sys.modules[name] = module  # a dataclass looks its module up
    return exec(compile(_without_work(tree), path, "exec", dont_inherit=True), vars(module))


def _forget(folder: str) -> None:
    """Drop the modules of a folder of scripts, since the next folder may use the same names."""
    for name, module in [*sys.modules.items()]:
        top = os.path.join(folder, name.partition(".")[0])
        if str(vars(module or sys).get("__file__")).startswith((top + ".py", top + os.sep)):
            del sys.modules[name]


def _work(entries: list[dict[str, Any]], notes: str) -> int:
    """Import the entries. Add to `notes` a line for each, with its traceback or null."""
    root, usual, folder = os.getcwd(), sys.path[:], None
    for position, entry in enumerate(entries):
        own = os.path.normpath(os.path.join(root, entry["folder"]))
        if folder and own != folder:
            _forget(folder)
        folder, sys.path[:], sys.argv[:] = own, [own, *usual], [entry["file"]]
        os.chdir(root)
        faulthandler.dump_traceback_later(LIMIT, exit=True, file=sys.__stderr__ or 2)
        try:
            _load(entry, root)
            result = None
        except BaseException as error:
            # Two modules that no program imports together may clash, as by defining one flag.
            if position and not isinstance(error, (ImportError, AttributeError)):
                return _AGAIN
            result = traceback.format_exc()
        with open(notes, "a") as file:
            print(json.dumps(result), file=file)
    return 0


def _results(listed: str, count: int, folder: str) -> list[str | None]:
    results: list[str | None] = []
    while len(results) < count:
        notes = os.path.join(folder, str(len(results)))
        open(notes, "w").close()
        command = [sys.executable, __file__, listed, str(len(results)), notes]
        ran = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        with open(notes) as file:
            done = [*map(json.loads, file)]
        results += done
        if not done:
            said = ran.stderr.decode(errors="replace")[-4000:]
            results.append(said or f"The import ended Python with status {ran.returncode}.")
    return results


def main(listed: str, start: str = "", notes: str = "") -> int:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = (each for each in sys.path if os.path.realpath(each) != here)
    with open(listed) as file:
        entries = json.load(file)
    if notes:
        os._exit(_work(entries[int(start) :], notes))  # a module may have started threads
    with tempfile.TemporaryDirectory() as folder:
        results = _results(listed, len(entries), folder)
    for position, result in enumerate(results):
        if result is not None:
            sys.stdout.buffer.write(f"___ {position} ___\n{result}\n".encode(errors="replace"))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
