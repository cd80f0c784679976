"""Repairs the files into which rattler writes the environment's path without quoting it."""

import json
import re
import shlex
import sys
from pathlib import Path

from jaxlock._util import files


def escape_prefix(prefix: Path) -> None:
    """Escape the name in Python's build settings and in scripts, if it has a quote or the like."""
    if sys.platform == "win32" or not re.search("['\"$`]", str(prefix)):
        return
    for listing in (prefix / "conda-meta").glob("*.json"):
        meta, changed = json.loads(files.read_text(listing)), False
        for entry in meta.get("paths_data", {}).get("paths", []):
            if re.fullmatch(r"bin/[^/]+|.*/_sysconfigdata\w[\w-]*\.py", entry["_path"]):
                path = prefix / entry["_path"]
                if not path.is_symlink() and _requote(path, str(prefix)):
                    entry["sha256_in_prefix"], changed = files.sha256(path), True
        if changed:
            files.write_text(listing, json.dumps(meta, indent=2))


def _requote(path: Path, prefix: str) -> bool:
    with path.open("rb") as file:
        if path.suffix != ".py" and file.read(10) != b"#!/bin/sh\n":
            return False
    before = path.read_bytes().decode(errors="surrogateescape")
    if path.suffix == ".py" and path.parent.name != "bin":
        after = before.replace(prefix, prefix.replace("'", r"\x27").replace('"', r"\x22"))
    else:
        launcher = rf"""(?m)(?<=^'''exec' )"({re.escape(prefix)}/[^"]*)\""""
        after = re.sub(launcher, lambda found: shlex.quote(found[1]), before)
    if after != before:
        files.write_bytes(path, after.encode(errors="surrogateescape"), path.stat().st_mode)
    return after != before
