"""Finds bytecode that Python would load in place of a source file, and that is not that source."""

import json
import os
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jaxlock._util import process
from jaxlock.errors import JaxlockError

_FILES_A_JOB = 200
# It runs in the environment's Python, since bytecode belongs to one version.
_PROGRAM = """\
import importlib.util, json, marshal, os, re, struct, sys, warnings

def is_foreign(path):
    folder, name = os.path.split(path)
    named = re.fullmatch(r"(.*)\\.%s(?:\\.opt-([12]))?\\.pyc" % sys.implementation.cache_tag, name)
    if not named:
        return False
    source = os.path.join(os.path.dirname(folder), named[1] + ".py")
    with open(path, "rb") as compiled, open(source, "rb") as file:
        head, body, text = compiled.read(16), compiled.read(), file.read()
    if len(head) < 16 or head[:4] != importlib.util.MAGIC_NUMBER:
        return False
    stamp = struct.pack("<II", int(os.stat(source).st_mtime) & 0xFFFFFFFF, len(text))
    if head[4] != 1 and head[8:] != (importlib.util.source_hash(text) if head[4] & 1 else stamp):
        return False  # Python sees that it is stale
    try:
        code = compile(text, source, "exec", dont_inherit=True, optimize=int(named[2] or 0))
        # Code that holds a NaN is not equal to itself.
        return marshal.loads(body) != code and marshal.loads(marshal.dumps(code)) == code
    except (EOFError, SyntaxError, TypeError, ValueError):
        return True

def foreign(paths):
    for path in paths:
        try:
            if is_foreign(path):
                yield path
        except OSError:  # with no source, Python does not look at it
            pass

warnings.simplefilter("ignore")
print(json.dumps(list(foreign(json.load(sys.stdin)))))
"""


def foreign(python: Path, paths: Sequence[str]) -> list[str]:
    """Return those of these .pyc files that hold other code than their source compiles to."""
    # With this prefix, the program loads none of the bytecode that it is to judge.
    options = ["-I", "-S", "-B", "-X", f"pycache_prefix={os.devnull}"]

    def judge(share: Sequence[str]) -> list[str]:
        command = [str(python), *options, "-c", _PROGRAM]
        done = subprocess.run(command, input=json.dumps(share).encode(), capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            tip = "Install the lock again, into a new environment."
            raise JaxlockError(f"{python} cannot check its bytecode: {cause}", tip)
        return list(json.loads(done.stdout))

    count = min(process.cores(), -(-len(paths) // _FILES_A_JOB))
    with ThreadPoolExecutor(count or 1) as pool:
        found = pool.map(judge, (paths[number::count] for number in range(count)))
        return sorted(path for share in found for path in share)
