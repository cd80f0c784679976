"""Text for the terminal, all of which is redacted here. Only reports go to standard output."""

import contextlib
import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from io import StringIO
from typing import Any

from jaxlock.errors import redact

#: The seconds with no progress after which we say so.
_SILENCE = 10
#: When each wait was last reported. Several threads often wait for one server.
_reported: dict[str, float] = {}


class Redacted(str):
    """Text that has no secret left in it, and that `redact` could damage: a diff or a lock."""


def redacted(data: Any) -> Any:
    """Return a text, or data of the kinds that JSON has, with every string redacted."""
    if isinstance(data, dict):
        return {redacted(key): redacted(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [*map(redacted, data)]
    return redact(data) if isinstance(data, str) and not isinstance(data, Redacted) else data


def say(message: str) -> None:
    print(redact(message), file=sys.stderr, flush=True)


def show(text: str, end: str = "\n") -> None:
    print(redacted(text), end=end, flush=True)


def show_json(data: object) -> None:
    print(json.dumps(redacted(data), indent=2), flush=True)


def printable(text: str) -> str:
    """Return the text with a space for each control character."""
    return "".join(each if each.isprintable() else " " for each in text)


def short(text: str, most: int = 160) -> str:
    """Return the text as one line of at most this many characters.

    It is redacted first, since half of a secret cannot be recognised.
    """
    text = " ".join(redact(text).split())
    return text if len(text) <= most else text[: most - 3] + "..."


def assignments(variables: Mapping[str, str]) -> str:
    """Return environment variables as one would type them before a command."""
    return " ".join(f"{name}={value}" for name, value in variables.items())


def fenced(text: str) -> str:
    """Return it as a Markdown code block that no run of backticks in it can close."""
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}\n{text}\n{fence}"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def coloured(text: str, good: bool) -> str:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\033[{32 if good else 31}m{text}\033[0m"


def _watch_silence(
    since: Callable[[], float], after: float, over: threading.Event, report: Callable[[float], None]
) -> None:
    """Start a thread that reports a silence of `after` seconds, and again each time it doubles.

    `since` returns the time of the last progress. The thread ends when `over` is set.
    """

    def watch() -> None:
        due = after
        while not over.wait(min(after, 1)):
            if (silent := time.monotonic() - since()) < after:
                due = after
            elif silent >= due:
                report(silent)
                due *= 2

    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def waiting(what: str, after: float = 5) -> Iterator[None]:
    """Say what a block is waiting for, once it has lasted some seconds."""
    start, over = time.monotonic(), threading.Event()

    def report(seconds: float) -> None:
        now = time.monotonic()
        if what not in _reported or now - _reported[what] > after / 2:
            _reported[what] = now
            say(f"  still waiting for {what} after {seconds:.0f} s")

    _watch_silence(lambda: start, after, over, report)
    try:
        yield
    finally:
        over.set()


class Progress:
    """Shows bytes done, from any thread: a bar on a terminal, or a line for each tenth in a log."""

    def __init__(self, label: str | None, total: int) -> None:
        self._label, self._total, self._lock = label, max(total, 1), threading.RLock()
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._bar: Any = None
        self._advanced, self._over = time.monotonic(), threading.Event()

    def advance(self, amount: int, item: str) -> None:
        if not self._label:  # the caller wants nothing shown
            return
        with self._lock:
            self._advanced = time.monotonic()
            if self._bar is None:  # tqdm is slow to import, and a cached install never gets here
                self._bar = self._new_bar()
            self._bar.set_postfix_str(item, refresh=False)
            if self._bar.update(min(amount, self._total - self._bar.n)) and not self._terminal:
                say(str(self._bar))

    def _new_bar(self) -> object:
        from tqdm import tqdm

        # The monitor would make a slow download log every block, and `os._exit` would leak the
        # semaphore that tqdm locks with.
        bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
        bar.set_lock(self._lock)
        if self._terminal:
            return bar(desc=self._label, total=self._total, unit="B", unit_scale=True, leave=False)
        row, total = f"  {self._label} {{percentage:3.0f}}%{{postfix}}", self._total
        return bar(total=total, file=StringIO(), bar_format=row, miniters=total / 10, mininterval=0)

    def _report_silence(self, seconds: float) -> None:
        say(f"  {self._label}: still waiting after {seconds:.0f} s")

    def __enter__(self) -> "Progress":
        if self._label:
            _watch_silence(lambda: self._advanced, _SILENCE, self._over, self._report_silence)
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if self._bar is not None:
            self._bar.close()
