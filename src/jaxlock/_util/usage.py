"""Detects whether a job is using an environment.

Each job holds a shared lock on a file in the environment. `jaxlock run` imports this at every
start, so it must stay quick to import.
"""

import contextlib
import os
import sys
import time

#: In an environment. Each command that runs there locks it, and `jaxlock run` sets its time.
RUNNING = ".jaxlock-running"
#: In an environment. It has an empty file for each machine on which `jaxlock run` has used it.
HOSTS = ".jaxlock-hosts"
#: The longest that a job on another machine is assumed to run, since its lock may be invisible.
LONGEST_JOB_DAYS = 30
_LOCAL_FILE_SYSTEMS = "ext2 ext3 ext4 xfs btrfs zfs f2fs bcachefs tmpfs overlay ecryptfs"


def hold(prefix: str) -> int | None:
    """Take a shared lock on the environment, and return a descriptor that children inherit."""
    marker, descriptor = os.path.join(prefix, RUNNING), None
    with contextlib.suppress(OSError):  # the folder is gone, or its disk has no locks
        descriptor = os.open(marker, os.O_RDONLY | os.O_CREAT, 0o666)
        if sys.platform != "win32":  # there, a file that is open cannot be renamed
            import fcntl

            os.set_inheritable(descriptor, True)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
    with contextlib.suppress(OSError):  # the folder is read-only
        os.utime(marker)
        os.makedirs(os.path.join(prefix, HOSTS), exist_ok=True)
        os.close(os.open(os.path.join(prefix, HOSTS, _host()), os.O_RDONLY | os.O_CREAT, 0o666))
    return descriptor


def _host() -> str:
    return os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename


def is_locked(prefix: str | os.PathLike[str]) -> bool:
    """Whether a job has its lock on the environment, as far as this machine can see."""
    marker = os.path.join(prefix, RUNNING)
    try:
        if sys.platform == "win32":
            os.rename(marker, marker)
            return False
        import fcntl

        # A file server sees the locks of its NFS clients as the second kind.
        for take in (fcntl.flock, fcntl.lockf):
            with open(marker, "r+b" if os.access(marker, os.W_OK) else "rb") as file:
                take(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return True
    except OSError:  # no job has run here, or the disk has no locks
        pass
    return False


def is_shared(prefix: str | os.PathLike[str]) -> bool:
    """Whether other machines may use the environment. Their locks do not always show here."""
    with contextlib.suppress(OSError):
        if set(os.listdir(os.path.join(prefix, HOSTS))) - {_host()}:
            return True
    if sys.platform != "linux":
        return False
    with contextlib.suppress(OSError), open("/proc/self/mountinfo", errors="replace") as mounts:
        device = os.stat(prefix).st_dev
        for fields in map(str.split, mounts):
            if fields[2] == f"{os.major(device)}:{os.minor(device)}":
                return fields[fields.index("-") + 1] not in _LOCAL_FILE_SYSTEMS.split()
    return False


def is_abandoned(prefix: str | os.PathLike[str]) -> bool:
    """Whether no job, on any machine, can still be using an environment that was replaced."""
    if is_locked(prefix):
        return False
    try:
        last_start = os.stat(os.path.join(prefix, RUNNING)).st_mtime
    except OSError:
        return True
    return time.time() - last_start > LONGEST_JOB_DAYS * 86400 or not is_shared(prefix)
