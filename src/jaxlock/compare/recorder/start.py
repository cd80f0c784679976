"""Makes Python instrument the user's files as it loads them, and takes over when JAX is loaded."""

from __future__ import annotations

import ast
import builtins
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
import types
from typing import Any

from . import instrument
from .plan import Plan

#: These are changed right after they are loaded, before another module can copy their names.
_HOOKED = ("jax", "jax.experimental.pjit", "jax.experimental.shard_map", "flax.core.scope")
_INLINE = "<string>"


def start(path: str) -> None:
    if hasattr(builtins, instrument.HOOKS):
        return
    with open(path, encoding="utf-8") as file:
        plan = Plan(**json.load(file))
    # No value is JAX's until JAX is imported.
    idle = types.SimpleNamespace(callee=lambda _, function: function, value=lambda _, value: value)
    idle.operate = lambda _, name, left, right: instrument.OPERATORS[name](left, right)
    idle.is_array = lambda _: False
    setattr(builtins, instrument.HOOKS, idle)
    sys.setrecursionlimit(3 * sys.getrecursionlimit())  # each call of the user's gains two frames
    _instrument_modules(plan)
    _instrument_main(plan)


def is_users(path: str) -> bool:
    """Whether a file belongs to the user, and not to the environment."""
    installed = os.path.join(os.path.realpath(sys.prefix), "")
    return path.endswith(".py") and not os.path.realpath(path).startswith(installed)


def _instrumented(source: str | bytes, path: str, plan: Plan) -> ast.Module:
    text = source if isinstance(source, str) else importlib.util.decode_source(source)
    name = path
    if path != _INLINE:
        root, *_ = vars(sys)["_jaxlock_trial"]
        name = os.path.relpath(os.path.realpath(path), os.path.realpath(root)).replace(os.sep, "/")
    return instrument.instrumented(text, name, plan.originals.get(name))


def _instrument_modules(plan: Plan) -> None:
    loader: Any = importlib.machinery.SourceFileLoader
    plain_compile, get_code, exec_module = compile, loader.get_code, loader.exec_module

    def instrumenting(
        source: Any,
        filename: Any,
        mode: str,
        flags: int = 0,
        dont_inherit: bool = False,
        *more: Any,
        **named: Any,
    ) -> Any:
        if not dont_inherit:  # from the caller, and not from this module
            flags |= sys._getframe(1).f_code.co_flags & annotations.compiler_flag
        result = plain_compile(source, filename, mode, flags, True, *more, **named)
        is_file = mode == "exec" and isinstance(source, (str, bytes)) and isinstance(filename, str)
        if not (is_file and is_users(filename) and hasattr(sys, "_jaxlock_trial")):
            return result
        if isinstance(result, types.CodeType):
            tree = _instrumented(source, filename, plan)
            return plain_compile(tree, filename, mode, flags, True, *more, **named)
        # pytest parses a test file, rewrites its assertions and compiles the tree.
        is_pytests = sys._getframe(1).f_back and sys._getframe(2).f_code.co_name == "_rewrite_test"
        return _instrumented(source, filename, plan) if is_pytests else result

    def without_bytecode(self: Any, name: str) -> Any:
        if is_users(self.path):
            return self.source_to_code(self.get_data(self.path), self.path)
        return get_code(self, name)

    def with_hooks(self: Any, module: types.ModuleType) -> None:
        exec_module(self, module)
        if module.__name__ in _HOOKED and not is_users(self.path):
            importlib.import_module(".hooks", __package__).attach(module, plan)

    vars(builtins)["compile"] = instrumenting
    loader.get_code, loader.exec_module = without_bytecode, with_hooks


def _instrument_main(plan: Plan) -> None:
    """Python compiles a script in C. So run it from the event that comes just before, and exit."""

    def run_instead(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("cpython.run_file", "cpython.run_command"):
            return
        scope, (source,), path = vars(sys.modules["__main__"]), arguments, _INLINE
        if event == "cpython.run_file":
            path = os.path.abspath(source)
            if path.endswith(".pyc") or not os.path.isfile(path):
                return
            with open(path, "rb") as file:
                source = file.read()
            loader = importlib.machinery.SourceFileLoader("__main__", path)
            scope.update(__file__=path, __cached__=None, __loader__=loader)
        try:
            tree = _instrumented(source, path, plan)
        except (SyntaxError, ValueError):
            return  # Python reports it in its usual way
        exec(compile(tree, path, "exec", dont_inherit=True), scope)
        raise SystemExit(0)

    sys.addaudithook(run_instead)
