"""Bytecode: making use of what came with Python, and compiling the rest."""

import contextlib
import os
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jaxlock._util import cache, process
from jaxlock.environment import python_in


def revive(stdlib: Path) -> None:
    """Give each source file the time that its bytecode expects. The sources must be unedited.

    conda's Python comes with bytecode, but its files get another time when they are installed.
    Each new environment would compile the same modules again.
    """
    for top, folders, names in os.walk(stdlib):
        folders[:] = (name for name in folders if name != "site-packages")
        for name in names if os.path.basename(top) == "__pycache__" else ():
            source = f"{os.path.dirname(top)}{os.sep}{name.partition('.')[0]}.py"
            with contextlib.suppress(OSError, struct.error), open(f"{top}/{name}", "rb", 0) as file:
                flags, time, size = struct.unpack("<4xIII", file.read(16))
                # These have the environment's path filled in.
                if not flags and size == os.stat(source).st_size and "sysconfigdata" not in name:
                    os.utime(source, (time, time))


def compile_all(
    prefix: Path, *paths: Path | str, jobs: int = 0, keep_open: Sequence[int] = ()
) -> None:
    """Compile to hash-based bytecode, which stays valid when an image resets timestamps."""
    command = [str(python_in(prefix)), "-I", "-B", "-m", "compileall", "-f", "-qq", f"-j{jobs}"]
    # Some packages ship templates and old syntax, so a failure to compile one is not ours.
    process.run(
        [*command, "--invalidation-mode=checked-hash", *paths], check=False, keep_open=keep_open
    )


def compile_files(prefix: Path, sources: Sequence[str], keep_open: Sequence[int]) -> None:
    """Compile these files with one process a core: compileall parallelises only folders."""
    by_size, count = sorted(sources, key=os.path.getsize), process.cores()
    with cache.scratch_dir() as lists, ThreadPoolExecutor(count) as pool:
        for number in range(min(count, len(sources))):
            (listing := lists / str(number)).write_bytes(
                os.fsencode("\n".join(by_size[number::count]))
            )
            pool.submit(compile_all, prefix, "-i", listing, jobs=1, keep_open=keep_open)
