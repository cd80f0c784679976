"""Progress goes to standard error: one moving line on a terminal, plain lines in a log."""

import os
import shutil
import sys
import threading
from types import TracebackType

from jaxlock.errors import redact


def say(message: str) -> None:
    print(redact(message), file=sys.stderr, flush=True)


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def coloured(text: str, good: bool) -> str:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\033[{32 if good else 31}m{text}\033[0m"


class Progress:
    """Counts towards a total, from any thread. A log gets a line for each tenth at most."""

    def __init__(self, label: str | None, total: int) -> None:
        self.label, self.total, self.done = label, max(total, 1), 0
        self._logged = 0
        self._lock = threading.Lock()
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def advance(self, amount: int, item: str) -> None:
        if not self.label:
            return
        with self._lock:
            self.done = min(self.done + amount, self.total)
            percent = 100 * self.done // self.total
            line = f"  {self.label} {percent:3d}%  {item}"
            if self._terminal:
                width = shutil.get_terminal_size().columns - 1
                print(f"\r{line[:width]:{width}}", end="", file=sys.stderr, flush=True)
            elif percent // 10 > self._logged:
                self._logged = percent // 10
                say(line)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._terminal and self.done:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
