"""Every state that a namespace's pods pass through, from a watch that shares no code with raysync."""

import http.client
import json
import socket
import ssl
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.support.kube import is_ready
from tests.support.waiting import eventually


@dataclass(frozen=True)
class Pod:
    name: str
    cluster: str
    group: str
    is_head: bool
    memory: str  # The tests tell templates apart by it.
    ready: bool
    leaving: bool

    @property
    def kind(self):
        return self.cluster, self.group, self.memory

    @classmethod
    def of(cls, raw):
        labels, leaving = raw["metadata"]["labels"], "deletionTimestamp" in raw["metadata"]
        return cls(
            raw["metadata"]["name"],
            labels["ray.io/cluster"],
            labels["ray.io/group"],
            labels["ray.io/node-type"] == "head",
            raw["spec"]["containers"][0]["resources"]["limits"]["memory"],
            is_ready(raw) and not leaving,
            leaving,
        )


class Witness:
    def __init__(self, sandbox, kube, namespace):
        self._sandbox, self._kube, self._path = sandbox, kube, f"/api/v1/namespaces/{namespace}/pods"
        self._floors, self._deletable = {}, None
        self._violations, self._gone, self._remade, self._deleted = [], set(), set(), Counter()
        listed = kube.request("GET", self._path)
        self._pods = {raw["metadata"]["uid"]: Pod.of(raw) for raw in listed["items"]}
        self._version = listed["metadata"]["resourceVersion"]
        self._socket, self._closed = None, False
        self.events = 0
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def restrict(self, floors, deletable):
        """From now on, the fewest ready pods by (cluster, group), and the most deletions by `Pod.kind`."""
        self.violations()
        self._floors, self._deletable = floors, deletable

    def violations(self):
        """What has gone wrong up to now. It waits for the watch to catch up."""

        def caught_up():
            assert self._thread.is_alive(), "the witness lost its watch"
            return self._pods == {
                raw["metadata"]["uid"]: Pod.of(raw) for raw in self._kube.request("GET", self._path)["items"]
            }

        eventually(caught_up)
        return list(dict.fromkeys(self._violations))

    def close(self):
        self._closed = True
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def _follow(self):
        tls = ssl.create_default_context(cafile=self._sandbox.ca_file)
        while not self._closed:
            connection = http.client.HTTPSConnection(urlsplit(self._sandbox.url).netloc, context=tls)
            with suppress(OSError, http.client.HTTPException):
                path = f"{self._path}?watch=1&resourceVersion={self._version}"
                connection.request("GET", path, headers={"Authorization": f"Bearer {self._sandbox.token}"})
                self._socket = connection.sock
                for line in () if self._closed else connection.getresponse():
                    if line.endswith(b"\n"):
                        event = json.loads(line)
                        self._take(event["type"], event["object"])
            connection.close()

    def _take(self, change, raw):
        uid, pod = raw["metadata"]["uid"], Pod.of(raw)
        pods, place = self._pods | {uid: pod}, (pod.cluster, pod.group)
        if change == "DELETED":
            del pods[uid]
        # A terminating head still runs, so it counts.
        if sum(each.is_head and each.cluster == pod.cluster for each in pods.values()) > 1:
            self._violations.append(f"{pod.cluster} has two heads")
        ready = sum(each.ready and (each.cluster, each.group) == place for each in pods.values())
        if ready < self._floors.get(place, 0):
            self._violations.append(f"{pod.cluster}/{pod.group} has too few ready pods: {ready}")
        # An operator that is a write behind remakes a listed pod from its old template, and that one must go too.
        if change == "ADDED" and raw["metadata"].get("ownerReferences") and pod.kind in (self._deletable or ()):
            self._remade.add(uid)
        if (pod.leaving or change == "DELETED") and uid not in self._gone and self._deletable is not None:
            self._gone.add(uid)
            self._deleted[pod.kind] += uid not in self._remade
            if self._deleted[pod.kind] > self._deletable.get(pod.kind, 0):
                self._violations.append(f"{pod.name} was deleted, which the plan did not list")
        self._pods, self._version = pods, raw["metadata"]["resourceVersion"]
        self.events += 1
