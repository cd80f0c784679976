"""Import the modules named as arguments, then pass an array from NumPy through jaxlib and back."""

import importlib
import json
import sys
import traceback


def say(**found: object) -> None:
    print(json.dumps(found), flush=True)


def roundtrip() -> object:
    import jax
    import numpy as np

    return np.asarray(jax.jit(lambda x: x * 2)(np.arange(3, dtype=np.float32))).tolist()


def describe(error: Exception) -> str:
    return traceback.format_exception_only(type(error), error)[-1].strip()


def main() -> None:
    for module in sys.argv[1:]:
        say(step=f"import {module}")
        try:
            importlib.import_module(module)
            say(**{module: "imported"})
        except Exception as error:
            say(**{module: describe(error)})
    say(step="passing a NumPy array through jaxlib")
    try:
        say(roundtrip=roundtrip())
    except Exception as error:
        say(roundtrip=describe(error))


if __name__ == "__main__":
    main()
