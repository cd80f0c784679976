"""Runs in the environment under examination (Python 3.8 or later), and reports on each step.

Arguments: the seconds that a step may take, a file with the steps in JSON, and one for output.
"""

import faulthandler
import gc
import importlib
import json
import os
import sys
import traceback
import warnings


def say(**found: object) -> None:
    os.write(1, f"\njaxlock:{json.dumps(found)}\n".encode())


def compute(_: str) -> None:
    jax = importlib.import_module("jax")
    jax.jit(lambda x: x + 1)(1.0).block_until_ready()


def accelerate(_: str) -> None:
    """One call each to cuBLAS, cuSOLVER and cuDNN."""
    jax, numpy = importlib.import_module("jax"), importlib.import_module("jax.numpy")
    x = jax.device_put(numpy.eye(8), jax.devices("gpu")[0])
    x = numpy.linalg.qr(x @ x)[0][None, None]
    jax.lax.conv(x, x, (1, 1), "SAME").block_until_ready()


def absent(names: str) -> object:
    return [name for name in names.split() if not exists(name)]


def exists(name: str) -> bool:
    first, *rest = name.split(".")
    found = importlib.import_module(first)
    for part in rest:
        try:
            found = getattr(found, part)
        except AttributeError:
            try:
                found = importlib.import_module(f"{found.__name__}.{part}")
            except (ImportError, AttributeError) as error:
                return not str(getattr(error, "name", "jax")).startswith("jax")
    return True


def load(module: str) -> None:
    importlib.import_module(module)


def loaded(_: str) -> object:
    return list(sys.modules)


def main() -> None:
    # This folder's modules must not hide the environment's.
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != here]
    # A pipe would stay open for as long as any process that an import started.
    with open(sys.argv[3], "ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    gc.disable()  # imports make many objects and free few
    warnings.simplefilter("ignore", DeprecationWarning)
    actions = {each.__name__: each for each in (load, compute, accelerate, absent, loaded)}
    with open(sys.argv[2]) as file:
        steps = json.load(file)
    for action, argument in steps:
        faulthandler.dump_traceback_later(float(sys.argv[1]), exit=True)
        try:
            answer, error = actions[action](argument), ""
        except BaseException:
            answer, error = None, traceback.format_exc()
        sys.stderr.flush()
        say(answer=answer, error=error)
    os._exit(0)


if __name__ == "__main__":
    main()
