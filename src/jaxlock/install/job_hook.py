"""Tells jaxlock that this Python is using its environment, so that no install changes it.

jaxlock copies this file into site-packages, where a .pth file imports it at each start. It runs on
the Python of every line, and imports nothing of jaxlock.
"""

import os
import sys

#: Stays open until the process ends.
descriptor = None


def start(depth: int) -> None:
    """Lock the environment whose folder is `depth` levels above this file."""
    global descriptor
    prefix = __file__
    for _ in range(depth):
        prefix = os.path.dirname(prefix)
    if descriptor is not None:  # a venv reads its .pth files twice
        return
    try:
        if os.path.basename(os.path.dirname(os.path.realpath(prefix))) == "generations":
            prefix = _stay_in_generation(prefix)
        descriptor = os.open(os.path.join(prefix, ".jaxlock-running"), os.O_RDONLY)
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_SH)
    except (OSError, ImportError):  # the disk has no locks, or the install is not finished
        pass


def _stay_in_generation(link: str) -> str:
    """Stop importing through a link such as .jaxlock/cpu, which moves on with the lock."""
    real = os.path.realpath(link)

    def resolved(path: str) -> str:
        return real + path[len(link) :] if (path + os.sep).startswith(link + os.sep) else path

    sys.path[:] = map(resolved, sys.path)
    for name in ("prefix", "exec_prefix", "base_prefix", "base_exec_prefix", "executable"):
        setattr(sys, name, resolved(getattr(sys, name)))
    if "PATH" in os.environ:
        os.environ["PATH"] = os.pathsep.join(map(resolved, os.environ["PATH"].split(os.pathsep)))
    return real
