"""Whether an environment's programs run under an emulator, which proves less than hardware does."""

import contextlib
import os
import sys
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import process

#: Names the emulator, also one that cannot be seen from inside, such as a whole emulated machine.
VARIABLE = "JAXLOCK_EMULATOR"
#: qemu-user and Rosetta change what `uname` says, and leave this file as the kernel wrote it.
KERNEL_ARCHITECTURE = Path("/proc/sys/kernel/arch")


def detect(platform: str) -> str | None:
    """Return the emulator that runs this platform's programs here, if there is one."""
    if named := os.environ.get(VARIABLE):
        return named
    if sys.platform == "win32":
        return _wine()
    _, machine = platforms.SYSTEMS.get(platform, (None, None))
    real = _real_architecture()
    return f"an emulator of {machine} on {real}" if machine and real and machine != real else None


def _real_architecture() -> str | None:
    if sys.platform == "darwin":
        is_arm = process.run(["/usr/sbin/sysctl", "-n", "hw.optional.arm64"], check=False)
        return "arm64" if is_arm.output.strip() == "1" else None
    with contextlib.suppress(OSError):  # before Linux 6.1
        return KERNEL_ARCHITECTURE.read_text().strip()
    return None


def _wine() -> str | None:
    import ctypes

    version = getattr(ctypes.CDLL("ntdll"), "wine_get_version", None)
    if not version:
        return None
    version.restype = ctypes.c_char_p
    return f"Wine {version().decode()}"
