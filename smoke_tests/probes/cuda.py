"""Load the CUDA libraries as JAX does, and print what was loaded and from where.

Arguments: the CUDA major version, then the paths of the libraries that must open.
"""

import ctypes
import importlib
import json
import os
import sys

COMPONENTS = ("cuda_runtime", "cudnn", "cublas", "cufft", "cusolver", "cusparse", "cupti")


def say(**found: object) -> None:
    print(json.dumps(found), flush=True)


def component_versions(major: str) -> dict[str, object]:
    versions = importlib.import_module(f"jax_cuda{major}_plugin._versions")
    say(driver=versions.cuda_driver_get_version())
    found: dict[str, object] = {}
    for name in COMPONENTS:
        built = getattr(versions, f"{name}_build_version")()
        try:
            found[name] = {"built": built, "loaded": getattr(versions, f"{name}_get_version")()}
        except (RuntimeError, SystemError) as error:
            found[name] = {"built": built, "error": str(error)}
    return found


def open_all(paths: list[str]) -> dict[str, str]:
    errors = {}
    for path in paths:
        try:
            ctypes.CDLL(path)
        except OSError as error:
            errors[os.path.basename(path)] = str(error)
    return errors


def main() -> None:
    major, paths = sys.argv[1], sys.argv[2:]
    # JAX goes first: once a library is open, every later search for its soname finds that copy.
    try:
        say(step="starting JAX with the CUDA plugin")
        import jax

        say(toolkit=importlib.import_module("jax._src.lib").cuda_path)
        jax.devices("cpu")
        say(step="asking the CUDA libraries for their versions")
        say(versions=component_versions(major))
    finally:
        say(open_errors=open_all(paths))
        with open("/proc/self/maps") as maps:
            say(mapped=sorted({line[line.index("/") :].strip() for line in maps if "/" in line}))


if __name__ == "__main__":
    main()
