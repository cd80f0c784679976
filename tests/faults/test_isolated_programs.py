"""The smoke tests' runner of the ledger's programs, on programs that really go wrong."""

import json
import sys

from support import product
from support.tools import run

from jaxlock._util import files

JAX = "from types import SimpleNamespace\nconfig = SimpleNamespace(update=max, values={})\n"
PROGRAMS = {
    "right": "",
    "wrong": "assert 1 == 2, 'one is not two'",
    "crash": "import os; os.write(2, b'check failed'); os.abort()",
    "hang": "import time; time.sleep(600)",
    "listed error": "raise RuntimeError('internal  error')",
    "other error": "import jax; jax.absent",
}
RUNNER = """
import isolated, json, sys

def outcome(path):
    try:
        return isolated.problem(path, True, "internal error", 1 if "hang" in path else 60)
    except isolated.Unable:
        return "unable"

print(json.dumps([outcome(path) for path in sys.argv[1:]]))
"""


def test_outcomes(tmp_path):
    files.write_text(tmp_path / "jax.py", JAX)
    for name, source in PROGRAMS.items():
        files.write_text(tmp_path / name, source)
    path = f"{tmp_path}:{product.ROOT / 'smoke_tests' / 'faults'}"
    programs = (tmp_path / name for name in PROGRAMS)
    output = run(sys.executable, "-B", "-c", RUNNER, *programs, env={"PYTHONPATH": path})
    assert json.loads(output) == [
        "",
        "AssertionError: one is not two",
        "crashed with SIGABRT\ncheck failed",
        "hung: stopped after 1 s",
        "RuntimeError: internal error",
        "unable",
    ]
