"""A Debian 13 in a folder, with Wine and QEMU, and how to run a program in it without being root.

Debian 12's Wine 8 cannot load rattler, and its QEMU 7.2 crashes in XLA.
"""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxlock import platforms
from jaxlock._util import cache, files, locks, process
from jaxlock._util.console import say
from jaxlock.errors import JaxlockError
from scripts import ROOT

FOLDER = ROOT / ".pixi" / "emulators"
#: Where a program in it finds the folder that it shares with this machine.
SHARED = "/mnt"
_PACKAGES = (
    "ca-certificates iproute2 wine wine64 qemu-user "
    "libc6-arm64-cross libgcc-s1-arm64-cross libstdc++6-arm64-cross"
)
_UNSHARE = ("unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child")
# The rule for Arm's programs goes into a binfmt_misc of our own, so this machine's is unchanged.
_ENTER = f"""
set -e
root=$1 shared=$2 network=$3
shift 3
mount --bind "$shared" "$root{SHARED}"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"
mount -t binfmt_misc binfmt_misc "$root/proc/sys/fs/binfmt_misc"
if [ "$network" ]; then
    for file in /etc/resolv.conf /etc/hosts /etc/ssl/certs/ca-certificates.crt; do
        if [ -f "$file" ]; then touch "$root$file"; mount --bind "$file" "$root$file"; fi
    done
else
    chroot "$root" ip link set lo up
fi
rule=/usr/share/qemu/binfmt.d/qemu-aarch64.conf
chroot "$root" sh -c "cat $rule >/proc/sys/fs/binfmt_misc/register"
exec chroot "$root" "$@"
"""


def require() -> None:
    """Make the folder, unless it is there."""
    if platforms.current() != "linux-64":
        raise JaxlockError("the emulators run on linux-64 only", "Here, use `pixi run prove`.")
    probe = [*_UNSHARE, "mount", "-t", "binfmt_misc", "binfmt_misc", "/proc/sys/fs/binfmt_misc"]
    if (tried := process.run(probe, check=False)).status:
        tip = "It needs Linux 6.7 or later, with user namespaces allowed."
        raise JaxlockError(f"cannot make a namespace for the emulators: {tried.tail(1)}", tip)
    with locks.file_lock(FOLDER.with_suffix(".lock"), "the emulators"):
        if not FOLDER.is_dir():
            _bootstrap()


def _bootstrap() -> None:
    if not shutil.which("mmdebstrap"):
        tip = "Install the packages mmdebstrap and debian-archive-keyring."
        raise JaxlockError("the emulators come from Debian, and mmdebstrap is not on PATH", tip)
    say(f"Fetching Debian 13 with Wine and QEMU into {FOLDER} (1.6 GB)")
    files.remove_staged(FOLDER)
    with cache.scratch_dir() as scratch, files.staged(FOLDER) as temporary:
        # Through a tar file, every file becomes this user's own.
        archive = scratch / "debian.tar"
        process.run(
            ["mmdebstrap", "--variant=minbase", f"--include={_PACKAGES}", "trixie", archive]
        )
        temporary.mkdir()
        process.run(
            ["tar", "-xf", archive, "-C", temporary, "--no-same-owner", "--exclude=./dev/*"]
        )


def qemu_version() -> str:
    banner = process.run([FOLDER / "usr" / "bin" / "qemu-aarch64", "--version"]).output
    return str(re.findall(r"\d+(?:\.\d+)+", banner)[0])


def run(
    command: Sequence[str],
    shared: Path,
    variables: Mapping[str, str],
    *,
    timeout: float,
    network: bool = False,
    on_line: process.OnLine | None = None,
) -> process.Finished:
    """Run a program with these variables alone. Whatever it starts ends with it."""
    enter = ["sh", "-c", _ENTER, "sh", str(FOLDER), str(shared), "yes" if network else ""]
    return process.run(
        [*_UNSHARE, *([] if network else ["--net"]), *enter, *command],
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8", **variables},
        check=False,
        timeout=timeout,
        on_line=on_line,
        group=True,
    )
