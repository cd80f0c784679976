"""Asks the installed jaxlib which flags it accepts in XLA_FLAGS, and writes them as JSON.

It runs in that jaxlib's Python, which may be 3.7. The candidates are the names in the binary.
XLA reads the variable once in a process and aborts on a flag that it does not know, so each
question is asked in a fork.
"""

from __future__ import annotations

import importlib
import json
import mmap
import os
import re
import resource
import sys
from pathlib import Path
from typing import Any

#: It ends every question, so a list of unknown flags that ends with it is whole.
LAST = "--jaxlock_last"
#: XLA's logger cuts a message at 15,000 bytes.
BATCH = 150

# The binary holds the descriptor of xla.proto, which names the values of each enumeration.
_FIELD = re.compile(rb"\n.([a-z]\w+)\x18[\x80-\xff]?. .\((?:\x0e2(.))?", re.DOTALL)
_VALUE = rb"\x12.\n.([A-Z][A-Z0-9_]*)\x10[\x80-\xff]*."


def candidates(binary: Path) -> dict[str, list[str]]:
    """Return each name that may be a flag, with the enumerated values that it may take."""
    with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        names = set(re.findall(rb"xla_[a-zA-Z0-9_]+(?=\0)", data))
        start = data.find(b"\n\x0cDebugOptions\x12")
        descriptor = data[start : start + 100_000] if start >= 0 else b""
    # A linker stores a string that ends another one only once.
    tails = {name[at.start() :] for name in names for at in re.finditer(b"xla_", name)}
    found: dict[str, list[str]] = {name.decode(): [] for name in tails if len(name) < 90}
    for field in _FIELD.finditer(descriptor):
        type_name = descriptor[field.end() : field.end() + ord(field[2] or b"\0")]
        found[field[1].decode()] = _values(descriptor, type_name.rpartition(b".")[2])
    return found


def _values(descriptor: bytes, enumeration: bytes) -> list[str]:
    if not enumeration:
        return []
    heading = re.escape(b"\n" + bytes([len(enumeration)]) + enumeration)
    listed = re.search(heading + b"(?:" + _VALUE + rb"(?:\x1a\x02..)?)+", descriptor, re.DOTALL)
    return [x.decode() for x in re.findall(_VALUE, listed[0], re.DOTALL)] if listed else []


def _start(client: Any, *flags: str) -> tuple[bool, str]:
    """Return whether XLA starts with these flags, and what it prints."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.dup2(writing, 2)
            os.environ["XLA_FLAGS"] = " ".join(flags)
            client.CompileOptions()
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, errors="replace") as pipe:
        output = pipe.read()
    return not os.waitpid(child, 0)[1], output


def ask(client: Any, flags: list[str]) -> tuple[set[str], set[str]]:
    """Return the flags that XLA accepts as written, and those whose value it refuses."""
    accepted: set[str] = set()
    refused: set[str] = set()
    waiting = [flags[start : start + BATCH] for start in range(0, len(flags), BATCH)]
    while waiting:
        batch = waiting.pop()
        output = _start(client, *batch, LAST)[1]
        # Older releases go on after the unknown flags, with what is left in their argv.
        unknown = re.search(f"Unknown flags? in XLA_FLAGS: (.*?){LAST}", output)
        misread = set(re.findall(r"Couldn't interpret value \S+ for flag (\w+)\.", output))
        named = {flag for flag in batch if "=" in flag and flag[2:].partition("=")[0] in misread}
        if unknown:
            accepted |= set(batch) - set(unknown[1].split())
        elif named or len(batch) == 1:
            refused |= named or set(batch)
            waiting += filter(None, [[flag for flag in batch if flag not in refused]])
        else:
            waiting += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    return accepted, refused


def ask_singly(client: Any, flags: list[str]) -> tuple[set[str], set[str]]:
    """Like `ask`, for a build that crashes on an unknown flag before it can name it.

    Such a release does not look for unknown flags once it has refused a value.
    """
    known = {flag for flag in flags if _start(client, flag)[0]}
    refused = {flag for flag in known if _start(client, flag, LAST)[0]}
    return known - refused, refused


def measure(client: Any, names: dict[str, list[str]]) -> dict[str, str]:
    """Return what each flag takes: `bool`, `int`, `float`, `text`, or values with `|` between."""
    starts, output = _start(client, LAST)
    if starts or not _start(client)[0]:
        raise SystemExit("this jaxlib's start does not depend on XLA_FLAGS")
    asking = ask if LAST in output else ask_singly

    def taking(among: set[str], value: str) -> tuple[set[str], set[str]]:
        answer = asking(client, [f"--{name}{value}" for name in sorted(among)])
        accepted, refused = ({flag[2:].partition("=")[0] for flag in each} for each in answer)
        return accepted, refused

    # Old releases take any name that begins like a boolean flag for that flag with a bad value.
    booleans, refused = taking(set(names), "")
    mistaken = {x for x in refused if any(x != y and x.startswith(y) for y in booleans | refused)}
    booleans |= refused - mistaken  # such as one for a library that this build lacks
    integers, others = taking(set(names) - booleans - mistaken, "=1")
    floats = taking(integers, "=0.5")[0]
    texts = taking(floats, "=jaxlock")[0] | others
    kinds = {"bool": booleans, "int": integers, "float": floats, "text": texts}
    found = {name: kind for kind, among in kinds.items() for name in among}
    for name in others:
        if names[name]:
            tried = [f"--{name}={value}" for value in [*names[name], "true", "false", "0"]]
            values = [flag.partition("=")[2] for flag in tried if asking(client, [flag])[0]]
            if len(values) > 1:
                found[name] = "|".join(sorted(values))
    return found


def main() -> None:
    xla_client = importlib.import_module("jaxlib.xla_client")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    binary = max(Path(str(xla_client.__file__)).parent.glob("*.so"), key=os.path.getsize)
    Path(sys.argv[1]).write_text(json.dumps(measure(xla_client, candidates(binary))))


if __name__ == "__main__":
    main()
