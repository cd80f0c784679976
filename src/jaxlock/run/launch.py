"""Starts a command in an environment. It takes this process's place, so signals reach it."""

import contextlib
import os
import signal
import sys
from collections.abc import Sequence

from jaxlock._util import activation
from jaxlock.run.request import RUNNING


def hold(prefix: str) -> bool:
    """Keep `jaxlock cache` off an environment until the command ends. False if it is gone.

    The command inherits a shared lock. Windows has none, and moves no folder that is in use.
    """
    marker = os.path.join(prefix, RUNNING)
    if sys.platform != "win32":
        import fcntl

        with contextlib.suppress(OSError):  # the folder is read-only, or its disk has no locks
            descriptor = os.open(marker, os.O_RDONLY | os.O_CREAT, 0o666)
            os.set_inheritable(descriptor, True)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            os.utime(marker)
    return os.path.isdir(prefix)


def start(prefix: str, command: Sequence[str], defaults: dict[str, str]) -> int:
    """Return only on Windows, which cannot replace a process, with the command's status."""
    env, name = defaults | activation.variables(prefix), command[0]
    program = activation.program_for(name, prefix, env)
    sys.stdout.flush()
    sys.stderr.flush()
    try:
        if sys.platform == "win32":
            import subprocess

            signal.signal(signal.SIGINT, lambda *_: None)  # the console tells the command too
            return subprocess.call([program, *command[1:]], env=env)
        # Python ignores these, and the command would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(program, [program, *command[1:]], env)
    except OSError as error:
        raise activation.cannot_start(name, error) from None
