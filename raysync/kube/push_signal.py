"""How a standby tells the leader of a push: it changes an object that the app's replicas watch.

The object is a second Lease, which nobody holds. Sync's role already covers Leases, and a write to the app's own
Lease would make the leader's next renewal conflict.
"""

import logging
import secrets
import threading
from collections.abc import Callable

from raysync.backoff import Backoff
from raysync.document import Json
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.kube.lease import lease_name
from raysync.problems import Failure
from raysync.state.kinds import LEASE
from raysync.state.labels import Owner

log = logging.getLogger(__name__)

# Its value is random, and only a change of it means anything.
_PUSH = "raysync.dev/push"
_REQUEST_SECONDS = 5.0
_WATCH_BACKOFF = Backoff(first=0.5, longest=30.0)


class PushSignal:
    def __init__(self, client: Client, owner: Owner) -> None:
        self._client, self._namespace = client, owner.state_namespace
        # An app's name has no dot, so this is no other app's Lease.
        self._name = f"{lease_name(owner.app)}.push"
        self._last_push: str | None = None
        self._closed = threading.Event()

    def send(self) -> None:
        options = {"timeout": _REQUEST_SECONDS, "attempts": 1}
        live = self._client.get(LEASE, self._namespace, self._name, **options)
        metadata: Json = live["metadata"] if live else {"name": self._name}
        annotations = {**(metadata.get("annotations") or {}), _PUSH: secrets.token_hex(8)}
        body = {"apiVersion": LEASE.api_version, "kind": "Lease", "metadata": {**metadata, "annotations": annotations}}
        try:
            if live:
                self._client.json("PUT", LEASE.path(self._namespace, self._name), body, **options)
            else:
                self._client.json("POST", LEASE.path(self._namespace), body, **options)
        except ApiError as error:
            # In a conflict another replica has signalled since this push arrived, which serves for both.
            if error.status != 409:
                raise

    def listen(self, signalled: Callable[[], None]) -> None:
        threading.Thread(target=self._watch, args=(signalled,), daemon=True, name="push-watch").start()

    def close(self) -> None:
        """The thread ends when its read returns, which closing the client brings about."""
        self._closed.set()

    def _watch(self, signalled: Callable[[], None]) -> None:
        query = {"fieldSelector": f"metadata.name={self._name}"}
        failures, has_warned = 0, False
        while not self._closed.is_set():
            try:
                leases, version = self._client.collect(LEASE, self._namespace, query, lambda raw: raw)
                for lease in leases:
                    self._observe(lease, signalled)
                # The pause keeps a server that ends every watch at once from being asked without rest.
                while not self._closed.wait(0.05):
                    for change, lease in self._client.watch(LEASE, self._namespace, query, version):
                        version, failures = lease["metadata"]["resourceVersion"], 0
                        if change in ("ADDED", "MODIFIED"):
                            self._observe(lease, signalled)
            except Failure as error:
                if isinstance(error, ApiError) and error.denied and not has_warned:
                    has_warned = True
                    log.warning("pushes that reach another replica are not heard of: %s", error)
                failures += 1
                self._closed.wait(_WATCH_BACKOFF.pause(failures))

    def _observe(self, lease: Json, signalled: Callable[[], None]) -> None:
        push = (lease["metadata"].get("annotations") or {}).get(_PUSH)
        if push != self._last_push:
            self._last_push = push
            signalled()
