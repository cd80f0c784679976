"""An emulated Windows or Arm machine that has a Python with this checkout's wheel installed."""

import contextlib
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath

from jaxlock._util import cache, process
from jaxlock.catalog import Catalog
from jaxlock.errors import JaxlockError
from jaxlock.hardware import emulator
from jaxlock.install import conda, tool_set
from jaxlock.install.origin import Origin
from jaxlock.record import PlatformLock, Wheel, name_in, normalise
from jaxlock.registry import sources
from scripts.emulate import debian
from scripts.image.context import build_wheel
from scripts.pipeline.repository import Repository

PLATFORMS = ("win-64", "linux-aarch64")
_WINE = {
    "WINEPREFIX": f"{debian.SHARED}/wine",
    "WINEDEBUG": "-all",
    # Wine would offer to download Mono and Gecko, and wait in its debugger after a crash.
    # Its own C runtime lacks functions that NumPy calls, so conda's is used.
    # Its mount manager, which each look at a file would ask, makes an install three times slower.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,mountmgr.sys=;ucrtbase=n,b",
    "XDG_RUNTIME_DIR": "/tmp",  # or each program prints an error of Wayland's
}
# QEMU's default processor has every extension of Arm's, which is far slower to emulate.
_QEMU = {"QEMU_CPU": "neoverse-n1", "QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu"}


@dataclass(frozen=True)
class Machine:
    platform: str
    shared: Path
    """The folder of this machine that holds all its files."""

    @property
    def is_windows(self) -> bool:
        return self.platform == "win-64"

    @property
    def disk(self) -> Path:
        return self.shared / "wine" / "drive_c" if self.is_windows else self.shared

    @property
    def python(self) -> Path:
        return self.disk / "python" / ("python.exe" if self.is_windows else "bin/python")

    def inside(self, path: Path) -> str:
        """Return the name that its programs have for a file on `disk`."""
        top = PureWindowsPath("C:/") if self.is_windows else PurePosixPath(debian.SHARED)
        return str(top / path.relative_to(self.disk))

    def run(
        self,
        *command: str | Path,
        cwd: Path | None = None,
        variables: Mapping[str, str] = {},
        timeout: float = 600,
        network: bool = False,
        on_line: process.OnLine | None = None,
    ) -> process.Finished:
        """Run one of its programs. Each Path is a file on `disk`."""
        words = [self.inside(word) if isinstance(word, Path) else word for word in command]
        folder = PurePosixPath(debian.SHARED, (cwd or self.disk).relative_to(self.shared))
        own = {"HOME": debian.SHARED, "JAXLOCK_CACHE_DIR": self.inside(self.disk / "cache")}
        if self.is_windows:
            own |= _WINE
        else:
            own |= _QEMU | {emulator.VARIABLE: f"QEMU {debian.qemu_version()}"}
        return debian.run(
            ["env", f"--chdir={folder}", *(["wine"] if self.is_windows else []), *words],
            self.shared,
            own | dict(variables),
            timeout=timeout,
            network=network,
            on_line=on_line,
        )


@contextlib.contextmanager
def started(platform: str, repository: Repository) -> Iterator[Machine]:
    debian.require()
    with cache.scratch_dir() as shared:
        machine = Machine(platform, shared)
        if machine.is_windows:
            # The registry reaches the disk when Wine's server ends.
            boot = ["sh", "-c", "wine wineboot --init && wineserver --wait"]
            booted = debian.run(boot, shared, {"HOME": debian.SHARED, **_WINE}, timeout=600)
            if booted.status:
                tip = f"Delete {debian.FOLDER}, and run it again."
                raise JaxlockError(f"Wine does not start:\n{booted.tail()}", tip)
        _install_jaxlock(machine, repository.catalog, repository.envs.own_dependencies)
        yield machine


def _install_jaxlock(machine: Machine, catalog: Catalog, dependencies: tuple[str, ...]) -> None:
    """The lock of `dev` has a Python and jaxlock's dependencies for every platform."""
    record, origin = catalog.tool("dev"), Origin(sources.public())
    lock, prefix = record.on(machine.platform), machine.disk / "python"
    used_at = Path(machine.inside(prefix))
    conda.link(prefix, lock.conda, origin, used_at=used_at, platform=machine.platform)
    library = "Lib" if machine.is_windows else f"lib/python{record.request.python}"
    site = prefix / library / "site-packages"
    tool_set.unpack(_needed_by(dependencies, lock), origin, site)
    with zipfile.ZipFile(build_wheel(machine.shared)) as wheel:
        wheel.extractall(site)


def _needed_by(requirements: tuple[str, ...], lock: PlatformLock) -> list[Wheel]:
    unused, needed = {wheel.name: wheel for wheel in lock.wheels}, []
    waiting = [*requirements]
    while waiting:
        if wheel := unused.pop(normalise(name_in(waiting.pop())), None):
            needed.append(wheel)
            waiting += wheel.requires
    return needed
