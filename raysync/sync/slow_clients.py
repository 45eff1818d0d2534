"""Bounds what clients that have yet to finish their request can take from the server: time, threads and memory."""

import socket
import threading
import time
from contextlib import suppress
from http.client import LineTooLong
from io import BufferedIOBase

REQUEST_SECONDS = 10.0
UNFINISHED_REQUESTS = 64
HEADER_BYTES = 32 << 10


class UnfinishedRequests:
    """With too many, the oldest is cut off. Refusing the newest would let idle connections shut out the probes."""

    def __init__(self, most: int = UNFINISHED_REQUESTS, seconds: float = REQUEST_SECONDS) -> None:
        self._most, self._seconds = most, seconds
        # Oldest first.
        self._began_at: dict[socket.socket, float] = {}
        self._lock = threading.Lock()

    def add(self, connection: socket.socket) -> None:
        with self._lock:
            if len(self._began_at) >= self._most:
                self._cut_off(next(iter(self._began_at)))
            self._began_at[connection] = time.monotonic()

    def discard(self, connection: socket.socket) -> None:
        with self._lock:
            self._began_at.pop(connection, None)

    def cut_off_overdue(self) -> None:
        """A socket's own timeout starts again with every byte."""
        with self._lock:
            for connection, began_at in list(self._began_at.items()):
                if time.monotonic() - began_at > self._seconds:
                    self._cut_off(connection)

    def _cut_off(self, connection: socket.socket) -> None:
        del self._began_at[connection]
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


class BoundedHeaders(BufferedIOBase):
    """What the headers are read through. `http.server` alone would keep 6 MB of them for each connection."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self._stream, self._bytes_left = stream, HEADER_BYTES

    def readline(self, size: int | None = -1, /) -> bytes:
        line = self._stream.readline(self._bytes_left + 1)
        self._bytes_left -= len(line)
        if self._bytes_left < 0:
            raise LineTooLong("the headers")
        return line
