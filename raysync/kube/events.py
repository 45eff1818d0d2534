"""Kubernetes Events, written in the background. They are a courtesy: a lost one delays and fails nothing."""

import logging
import queue
import secrets
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

from raysync.document import Json
from raysync.kube.client import Client, Guard
from raysync.kube.errors import ApiError
from raysync.problems import Failure
from raysync.spec.model import Key
from raysync.state.kinds import EVENT
from raysync.state.labels import COMMIT
from raysync.text import one_line

log = logging.getLogger(__name__)

_BACKLOG = 2000


class Events:
    def __init__(self, client: Client, instance: str, guard: Guard) -> None:
        self._client, self._instance, self._guard = client, instance, guard
        # None only wakes the thread, so that it sees that it has been closed.
        self._waiting: queue.Queue[Json | None] = queue.Queue(_BACKLOG)
        self._closed = False
        self._warned = False
        threading.Thread(target=self._send_until_closed, daemon=True, name="events").start()

    def record(
        self, cluster: Key, reason: str, message: str, warning: bool = False, kind: str = "RayCluster", commit: str = ""
    ) -> None:
        """A direct cluster has no RayCluster object, but its events are found under that name all the same."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        place = {"namespace": cluster.namespace, "name": cluster.name}
        event: Json = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {**place, "name": f"{cluster.name}.{secrets.token_hex(8)}"},
            "involvedObject": {"apiVersion": "ray.io/v1", "kind": kind, **place},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": one_line(message, 1000),
            "source": {"component": "raysync"},
            "reportingComponent": "raysync",
            "reportingInstance": self._instance,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        if commit:
            event["metadata"]["annotations"] = {COMMIT: commit}
        with suppress(queue.Full):
            self._waiting.put_nowait(event)

    def flush(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._waiting.unfinished_tasks and not self._closed and time.monotonic() < deadline:
            time.sleep(0.01)

    def close(self) -> None:
        """Drops what `flush` has not sent. The thread ends at once, or when the request that it is making returns."""
        self._closed = True
        with suppress(queue.Full):
            self._waiting.put_nowait(None)

    def _send_until_closed(self) -> None:
        while (event := self._waiting.get()) and not self._closed:
            self._send(event)
            self._waiting.task_done()

    def _send(self, event: Json) -> None:
        path = EVENT.path(event["metadata"]["namespace"])
        try:
            self._client.request("POST", path, event, guard=self._guard, attempts=1)
        except Failure as error:
            if isinstance(error, ApiError) and error.denied and not self._warned:
                self._warned = True
                log.warning("Events are not recorded: %s", error)
