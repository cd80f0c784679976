"""Packs a lock into one Apptainer image, with no container engine and no privileges."""

import os
from collections.abc import Mapping
from pathlib import Path

from jaxlock import hardware, platforms
from jaxlock._util import cache, files, process
from jaxlock._util.console import say
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError, UsageError
from jaxlock.export.sif import contents, header, startup, system, wrappers
from jaxlock.install import preflight
from jaxlock.install.origin import Origin
from jaxlock.record import Record
from jaxlock.registry.sources import Sources

# No owner, time or umask of the builder's gets in, so that two builds are the same bytes.
_PACKING = ("-all-root", "-mkfs-time", "0", "-all-time", "0", "-no-xattrs", "-no-hardlinks")
_PACKING_MODES = ("-action", "chmod(u+w,go-w,a+rX,ug-s)@true", "-root-mode", "755")
# Every kernel reads gzip, and a low level keeps a CUDA image quick to pack.
_COMPRESSION = ("-comp", "gzip", "-Xcompression-level", "4")


def write(path: Path, record: Record, sources: Sources, variables: Mapping[str, str] = {}) -> Path:
    """Write the image, and return the folder of its wrappers. Both appear only when whole."""
    programs, origin = wrappers.folder_for(path), Origin(sources)
    _require_possible(path, programs, record)
    if not contents.has_jaxlock(record):
        say(f"note: Python {record.request.python} is too old for jaxlock, so the image omits it")
    tools = Catalog().tool("sif").on(contents.PLATFORM)
    with cache.folder_lock(path), cache.scratch_dir() as scratch:
        root, packer = scratch.resolve() / "root", scratch / "packer"
        say(f"Installing {record.title} for the image")
        names = contents.build(root, record, origin, variables)
        system.build(root, scratch / "sysroot", tools, origin)
        startup.write(root, contents.PREFIX)
        system.link(packer, ["squashfs-tools"], tools, origin)
        say("Packing the image, which can take some minutes")
        for each in (path, programs):
            files.remove_staged(each)
        with files.staged(path) as image, files.staged(programs) as folder:
            _pack(packer / "bin" / "mksquashfs", root, image, record)
            wrappers.write(folder, path.name, record.title, names, "cuda" in record.target)
            files.remove(programs)  # those of a run that was killed before its image appeared
    return programs


def _require_possible(path: Path, programs: Path, record: Record) -> None:
    if platforms.current() != contents.PLATFORM:
        tip = "Build it on such a machine, or convert a container image: see docs/cluster.md."
        raise JaxlockError(f"an Apptainer image is built on and for {contents.PLATFORM} only", tip)
    for each in (path, programs):
        if os.path.lexists(each) and not (each == programs and wrappers.title_in(each)):
            raise UsageError(f"{each} already exists", "Delete it, or choose another path.")
    preflight.require_system(record, hardware.detect())


def _pack(mksquashfs: Path, root: Path, image: Path, record: Record) -> None:
    options = [*_PACKING, *_PACKING_MODES, *_COMPRESSION, "-noappend", "-quiet", "-no-progress"]
    variables = {k: v for k, v in os.environ.items() if k != "SOURCE_DATE_EPOCH"}
    process.run(
        [mksquashfs, root, image, *options, "-offset", str(header.DATA_OFFSET)], env=variables
    )
    identity = bytes.fromhex(record.digest.removeprefix("sha256:"))[:16]
    with image.open("r+b") as file:
        file.write(header.packed(image.stat().st_size - header.DATA_OFFSET, identity))
