"""Connections between rank 0 and every other task, which carry JSON and notice a dead peer.

JAX's own service cannot do this job: it needs a working, matching jaxlib on every task, and it
answers a lost peer by aborting. Rank 0 stops listening once all have connected, to free the port.
"""

import contextlib
import json
import queue
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

from jaxlock.cluster.layout import Layout
from jaxlock.errors import JaxlockError

Message = dict[str, Any]
_LONGEST = 1 << 26


class Link:
    """One connection. Its messages go to `inbox`; the last is of kind "lost"."""

    def __init__(self, connection: socket.socket, inbox: "Inbox", patience: float) -> None:
        self._socket, self._inbox, self._patience = connection, inbox, patience
        self._sending, self._closed = threading.Lock(), threading.Event()
        self.ended = threading.Event()
        connection.settimeout(patience)
        for work in (self._read, self._heartbeat):
            threading.Thread(target=work, daemon=True).start()

    def send(self, kind: str, **content: object) -> None:
        self._write(json.dumps({"kind": kind, **content}).encode())

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _write(self, line: bytes) -> None:
        with self._sending, contextlib.suppress(OSError):  # the reader reports the loss
            self._socket.sendall(line + b"\n")

    def _heartbeat(self) -> None:
        while not self._closed.wait(min(self._patience / 4, 5)):
            self._write(b"")

    def _read(self) -> None:
        why = "its process ended or its connection broke"
        try:
            with self._socket.makefile("rb") as lines:
                while line := lines.readline(_LONGEST):
                    if line.strip():
                        message = json.loads(line)
                        self._inbox.put((self, {**message, "kind": message["kind"]}))
        except TimeoutError:
            why = f"it has been silent for {self._patience:.0f} s"
        except (OSError, ValueError, KeyError, TypeError):
            pass
        self.ended.set()
        self._inbox.put((self, {"kind": "lost", "why": why}))


#: None stands for this task itself.
Inbox = queue.Queue[tuple[Link | None, Message]]


@contextlib.contextmanager
def listening(layout: Layout, inbox: Inbox, patience: float) -> Iterator[list[Link]]:
    """Accept connections while the block runs, and yield a list that grows as they arrive."""
    # A node's own name may resolve to loopback on that node alone, so only a literal binds there.
    local = layout.host.startswith("127.") or layout.host in ("localhost", "::1")
    both = not local and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in layout.host else socket.AF_INET
    try:
        server = socket.create_server(
            (layout.host if local else "", layout.port),
            family=family,
            backlog=layout.size,
            dualstack_ipv6=both,
        )
    except OSError as error:
        raise JaxlockError(
            f"rank 0 cannot listen on port {layout.port}: {error.strerror}",
            "Give every task another port with --coordinator HOST:PORT.",
        ) from None
    links: list[Link] = []
    over = threading.Event()

    def accept() -> None:
        server.settimeout(0.05)
        while not over.is_set():
            with contextlib.suppress(OSError):
                links.append(Link(server.accept()[0], inbox, patience))

    thread = threading.Thread(target=accept)
    with server:
        thread.start()
        try:
            yield links
        finally:
            over.set()
            thread.join()


def close_all(links: list[Link]) -> None:
    """Close the links, after the peers do: unread heartbeats could drop our last message."""
    deadline = time.monotonic() + 2
    for link in links:
        link.ended.wait(deadline - time.monotonic())
        link.close()


def connect(layout: Layout, inbox: Inbox, patience: float) -> Link:
    """Connect to rank 0, with retries, since it may start late or its name may resolve late."""
    deadline = time.monotonic() + patience
    while True:
        try:
            connection = socket.create_connection((layout.host, layout.port), min(patience, 5))
            # On one host, the kernel can hand out the very port that is being called.
            if connection.getsockname() != connection.getpeername():
                return Link(connection, inbox, patience)
            connection.close()
        except (OSError, UnicodeError) as error:
            if time.monotonic() > deadline:
                raise JaxlockError(
                    f"rank {layout.rank} on {socket.gethostname()} could not reach rank 0 at "
                    f"{layout.coordinator} within {patience:.0f} s: {error}",
                    "Check that rank 0 started there and that the port is open, "
                    "or raise --peer-timeout.",
                ) from None
        time.sleep(0.2)
