"""Lists the public names of some modules, or runs programs, inside any release of JAX.

    python runner.py names MODULE... OUTPUT
    python runner.py run PROGRAMS OUTPUT

A program is one expression over the arrays of inputs.py and the functions of helpers.py. Each
result is written at once as a line of JSON, so the caller can tell which program crashed.
"""

import contextlib
import faulthandler
import importlib
import inspect
import json
import pkgutil
import signal
import sys
import warnings
from collections.abc import Mapping

import helpers
import inputs
import jax
import jax.numpy as jnp
import numpy as np

#: Some series never converge on NaN.
CPU_SECONDS, HUNG_SECONDS = 4, 120


def public_modules(name):
    """Yield a module and its name, if it exists. A name that ends in `.*` stands for a tree."""
    path = name.removesuffix(".*")
    try:
        module = importlib.import_module(path)
    except ModuleNotFoundError as error:
        if "." not in path or not f"{path}.".startswith(f"{error.name}."):
            raise
        # Some modules, such as flax.nnx.initializers, are only attributes of their parents.
        parent, _, last = path.rpartition(".")
        yield from ((path, getattr(x, last)) for _, x in public_modules(parent) if hasattr(x, last))
        return
    yield path, module
    for child in pkgutil.iter_modules(getattr(module, "__path__", [])) if "*" in name else ():
        if not child.name.startswith("_"):
            yield from public_modules(f"{path}.{child.name}.*")


def kind_of(value):
    if not inspect.isclass(value):
        return "function"
    return "layer" if any(base.__name__ == "Module" for base in value.__mro__[1:]) else "class"


def parameters_of(value):
    """Return the required parameters, where `name=` is only a keyword, and the optional ones."""
    if inspect.isclass(value):
        every = [*inspect.signature(value.__init__).parameters.values()][1:]
    else:
        every = [*inspect.signature(value).parameters.values()]
    named = [x for x in every if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
    required = [x.name + "=" * (x.kind == x.KEYWORD_ONLY) for x in named if x.default is x.empty]
    return required, [x.name for x in named if x.default is not x.empty]


def names(modules):
    first_names = {}
    for path, module in (each for name in modules for each in public_modules(name)):
        for short in (x for x in dir(module) if not x.startswith("_")):
            value, name = getattr(module, short, None), f"{path}.{short}"
            home = (getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]
            if not callable(value) or home in ("typing", "collections", "builtins", "numpy"):
                continue
            required, optional = [], []
            with contextlib.suppress(ValueError, TypeError):
                required, optional = parameters_of(value)
            first, _ = first_names.setdefault(id(value), (name, value))
            yield {
                "name": name,
                "kind": kind_of(value),
                "required": required or ["x1", "x2"][: getattr(value, "nin", 0)],
                "optional": optional,
                "first_name": first,
            }


def leaves(value, path=""):
    """Yield each array of a result, with the keys of the dicts that lead to it."""
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from leaves(value[key], f"{path}/{key}".lstrip("/"))
    elif isinstance(value, (list, tuple)):
        for each in value:
            yield from leaves(each, path)
    elif value is not None:
        array = np.asarray(value)
        if array.dtype.kind in "OUS":
            raise TypeError(f"the result is a {type(value).__name__}, which is no array")
        parts = [array.real, array.imag] if array.dtype.kind == "c" else [array]
        yield {
            "path": path,
            "dtype": array.dtype.name if hasattr(value, "dtype") else type(value).__name__,
            "shape": array.shape,
            "values": [float(f"{x:.10g}") for part in parts for x in part.astype(float).flat],
        }


def gradient(function, arrays):
    """Return the gradient of a sum of the results, in which no two have the same weight."""

    def total(given):
        results = [jnp.asarray(x) for x in jax.tree_util.tree_leaves(function(given))]
        inexact = [x for x in results if jnp.issubdtype(x.dtype, jnp.inexact)]
        if not (arrays and inexact):
            raise TypeError("there is nothing to differentiate")
        return sum(jnp.sum(jnp.real(x) * helpers.fixed(x.shape, 7, True)) for x in inexact)

    return list(jax.grad(total)(arrays).values())


def evaluate(program):
    code = compile(program["text"], "<program>", "eval")
    arrays = inputs.arrays(program["inputs"])
    scope = {**vars(helpers), **inputs.constants(), **arrays}
    if program["inputs"] not in inputs.DIFFERENTIATED:
        return eval(code, scope)
    used = {name: arrays[name] for name in program["words"] if name in arrays}
    return gradient(lambda given: eval(code, {**scope, **given}), used)


def out_of_time(*_):
    raise TimeoutError("the program does not end")


def result_of(program):
    module, _, name = program["function"].rpartition(".")
    try:
        if not any(hasattr(each, name) for _, each in public_modules(module)):
            return {"error": "absent"}
    except Exception:
        return {"error": "unimportable"}
    package = module.partition(".")[0]
    setattr(helpers, package, sys.modules[package])
    faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        with contextlib.nullcontext() if program["jit"] else jax.disable_jit():
            value = evaluate(program)
            container = next((x.__name__ for x in (list, tuple) if isinstance(value, x)), "")
            return {"container": container, "leaves": [*leaves(value)]}
    except Exception as error:
        message = str(error).strip().partition("\n")[0][:200]
        return {"error": f"{type(error).__name__}: {message}"}
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def run(path):
    signal.signal(signal.SIGPROF, out_of_time)
    with open(path, encoding="utf-8") as file:
        yield from map(result_of, json.load(file))


def main(action, *arguments):
    warnings.simplefilter("ignore")
    with open(arguments[-1], "w", encoding="utf-8", buffering=1) as output:
        for row in names(arguments[:-1]) if action == "names" else run(arguments[0]):
            print(json.dumps(row), file=output)


if __name__ == "__main__":
    main(*sys.argv[1:])
