"""Run the probes of JAX's behaviour, and write down those that pass.

Its argument is a JSON file with the programs by name, which it replaces with a list of names. It
runs in the release's own Python (3.7 or later).
"""

import contextlib
import importlib
import json
import sys
from pathlib import Path


def main() -> None:
    # Neither a broken installation nor a syntax error in a probe may count as a change.
    importlib.import_module("jax.numpy").ones(1)
    path, passed = Path(sys.argv[1]), []
    for name, program in json.loads(path.read_bytes()).items():
        code = compile(program, name, "exec")
        with contextlib.suppress(Exception):
            exec(code, {})
            passed.append(name)
    path.write_text(json.dumps(passed))


if __name__ == "__main__":
    main()
