"""The smoke tests as files: where they are, and their digest."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from jaxlock.catalog import DATA

FOLDER = DATA / "smoke_tests"
#: Each runs in a process of its own, so that a crash in one leaves the others' results.
STAGES = ("packages", "libraries", "core", "faults", "numerics", "compilers", "accelerator")
#: The same workloads are compiled where the target's accelerator is absent, and run where it is.
FOR_ACCELERATORS = {"cpu": "compilers", "gpu": "accelerator", "tpu": "accelerator"}
#: These go on after a test that crashes or hangs, since the cause may be a known fault.
RESUMED = ("faults", "numerics")


def digest(folder: Path = FOLDER, stages: Sequence[str] = STAGES) -> str:
    """Return a digest of the files that decide the evidence: the stages and what they import."""
    paths = [folder / "pytest.ini", *folder.glob("*.py")]
    paths += (path for part in (*stages, "probes") for path in (folder / part).rglob("*.py"))
    found = hashlib.sha256()
    for name in sorted(path.relative_to(folder).as_posix() for path in paths):
        content = (folder / name).read_bytes().replace(b"\r\n", b"\n")
        found.update(f"{name}\0{len(content)}\0".encode() + content)
    return "sha256:" + found.hexdigest()
