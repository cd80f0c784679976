"""The one place that starts other programs."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from jaxlock._util import signals
from jaxlock.errors import JaxlockError, UsageError

OnLine = Callable[[str], None]


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    """Standard output and, unless that was sent elsewhere, standard error, interleaved."""
    timed_out: bool = False

    def tail(self, lines: int = 25) -> str:
        return "\n".join(self.output.strip().splitlines()[-lines:])


def run(
    command: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    check: bool = True,
    timeout: float | None = None,
    on_line: OnLine | None = None,
    abandon: threading.Event | None = None,
    keep_open: Sequence[int] = (),
    group: bool = False,
    detached: bool = False,
    stderr: IO[bytes] | None = None,
) -> Finished:
    """Run a program to its end. With `check`, a failure is an error that shows its output.

    Setting `abandon` from another thread kills the program. It is always set on return.
    With `group`, what the program started is killed with it, even if this process is killed.
    A `detached` program outlives a kill of this process and its group.
    """
    guarding = contextlib.ExitStack()
    enrol = guarding.enter_context(_killed_with_us()) if group else None
    try:
        child = subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr or subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            pass_fds=keep_open,
            start_new_session=group or detached,
            preexec_fn=enrol,
        )
    except OSError as error:
        guarding.close()
        raise UsageError(
            f"cannot run {command[0]}: {error.strerror}", "Check that it exists and is a program."
        ) from None
    over, expired = abandon or threading.Event(), threading.Event()

    def watch() -> None:
        if not over.wait(timeout):
            expired.set()
        if group and sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
        child.kill()

    lines, watcher = [], threading.Thread(target=watch, daemon=True)
    with guarding, child:
        try:
            watcher.start()
            signals.on_stop.add(over.set)
            for line in child.stdout or ():
                lines.append(line)
                if on_line:
                    on_line(line.rstrip("\n"))
            child.wait()
        finally:
            over.set()
            signals.on_stop.discard(over.set)
            watcher.join()
    finished = Finished(child.returncode, "".join(lines), expired.is_set())
    if check and finished.status:
        how = f"did not finish in {timeout} s" if finished.timed_out else "failed"
        raise JaxlockError(f"{Path(command[0]).name} {how}:\n{finished.tail()}")
    return finished


@contextlib.contextmanager
def _killed_with_us() -> Iterator[Callable[[], object] | None]:
    """Start a shell that kills a process group when its input closes, as it does when we die.

    The group's leader calls what this yields before its program starts, so no moment is unguarded.
    """
    if sys.platform == "win32":
        yield None
        return
    command = ["/bin/sh", "-c", 'read group || exit; read line; kill -s KILL -- "-$group"']
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        assert guard.stdin
        pipe = guard.stdin.fileno()
        yield lambda: os.write(pipe, b"%d\n" % os.getpid())
