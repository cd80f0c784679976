"""What happens when jaxlock is told to stop."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator

_STOPPING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
#: How long the clean-up may take. A thread that is downloading would hold it up.
_GRACE_SECONDS = 5

#: Each ends a program that jaxlock has started, from any thread.
on_stop: set[Callable[[], None]] = set()


class _Stopped(BaseException):
    """Unwinds the stack, as Ctrl-C does."""


@contextlib.contextmanager
def cleaning_up() -> Iterator[None]:
    """On SIGTERM or SIGHUP, end our programs, leave the block, and then die of that signal."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        deadline = threading.Timer(_GRACE_SECONDS, os.kill, (os.getpid(), number))
        deadline.daemon = True
        deadline.start()
        for end in [*on_stop]:
            end()
        raise _Stopped(number)

    for number in _STOPPING:
        if signal.getsignal(number) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(number, stop)
    try:
        yield
    except _Stopped as stopped:
        signal.raise_signal(stopped.args[0])


@contextlib.contextmanager
def postponed() -> Iterator[list[int]]:
    """Delay Ctrl-C, SIGTERM and SIGHUP until a short block ends, and yield those received."""
    came: list[int] = []
    may_handle = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, *_STOPPING] if may_handle else []
    numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {n: signal.signal(n, lambda number, _: came.append(number)) for n in numbers}
    try:
        yield came
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if came:
            signal.raise_signal(came[0])
