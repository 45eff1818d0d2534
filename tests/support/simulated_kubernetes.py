"""Kubernetes in memory: an API server that serves the RayCluster CRD, a garbage collector and a kubelet."""

import random
import string
from collections import defaultdict
from datetime import UTC, datetime
from itertools import count

from raysync.spec import Key
from raysync.state.kinds import POD, RAYCLUSTER
from raysync.state.snapshot import Snapshot, item_from
from tests.support.field_managers import after_write, applied, merged

_GROUP_DEFAULTS = {"replicas": 0, "minReplicas": 0, "maxReplicas": 2**31 - 1, "numOfHosts": 1, "priority": 0}
_NOT_STARTED = {"phase": "Pending"}
_RUNNING = {"running": {}}
# The phase, the Ray container's state and the readiness that each fault leads to.
_STATES = {
    None: ("Running", _RUNNING, True),
    "not-ready": ("Running", _RUNNING, False),
    "crash": ("Running", {"waiting": {"reason": "CrashLoopBackOff"}}, False),
    "image-pull": ("Pending", {"waiting": {"reason": "ImagePullBackOff"}}, False),
}


class Conflict(Exception):
    """The object is not as the request expects: a 409, or a 404."""


class SimulatedKubernetes:
    """A stored object is never changed in place, so whoever holds one holds that version."""

    def __init__(self, on_pod_end, on_pod_doomed):
        self.now = datetime(2025, 1, 1, 0, 5, tzinfo=UTC)
        self.snapshot = Snapshot()  # What raysync's watches show. They are never behind.
        self.deleted = []  # Each pod as it was when somebody deleted it.
        self.on_pod_delete = lambda pod: None
        self.writes = 0
        self._on_pod_end, self._on_pod_doomed = on_pod_end, on_pod_doomed
        self._objects, self._managers = defaultdict(dict), {}
        # raysync relies on no object having version 1.
        self._numbers, self._chance = count(2), random.Random(0)

    # The API server.

    def get(self, kind, key):
        return self._objects[kind].get(key)

    def all(self, kind):
        return dict(self._objects[kind])

    def create(self, kind, namespace, body, manager="test"):
        name = body["metadata"].get("name") or body["metadata"]["generateName"] + self.name_suffix()
        key = Key(namespace, name)
        if self.get(kind, key):
            raise Conflict(f"{key} exists")
        self._write(kind, key, self._new(kind, key, body), manager)
        if kind == POD and (created := self.snapshot.get(POD, key)).is_head:
            assert sum(pod.is_head for pod in self.snapshot.observe(created.cluster).pods) == 1

    def patch(self, kind, key, patch, manager="test"):
        self._write(kind, key, self.patched(kind, key, patch), manager)

    def patched(self, kind, key, patch):
        """A dry run of a merge patch."""
        return _with_defaults(kind, merged(self._expect(kind, key, patch.get("metadata", {})), patch))

    def apply(self, kind, key, body, manager):
        if self.get(kind, key):
            live = self._expect(kind, key, body["metadata"])
            result = _with_defaults(kind, applied(live, body, self._managers.get(live["metadata"]["uid"], ()), manager))
        elif "uid" in body["metadata"]:
            raise Conflict(f"{key} is gone")
        else:
            result = self._new(kind, key, body)
        self._write(kind, key, result, manager, applied_body=body)

    def delete(self, kind, key, preconditions=None):
        live = self._expect(kind, key, preconditions or {})
        if kind != POD:
            self.remove(kind, key)
        elif "deletionTimestamp" not in live["metadata"]:
            pod = self.snapshot.get(kind, key)
            self.deleted.append(pod)
            self._on_pod_doomed(pod)
            self.patch(kind, key, {"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"}})
            self.on_pod_delete(pod)

    def remove(self, kind, key):
        """With no grace period."""
        del self._objects[kind][key]
        self.snapshot.remove(kind, key)
        self.writes += 1
        if kind == POD:
            self._on_pod_end(key.name)

    def name_suffix(self):
        """In no order, like the server's, but the same in every run."""
        return "".join(self._chance.choices(string.ascii_lowercase, k=5))

    def _expect(self, kind, key, preconditions):
        live = self.get(kind, key)
        if not live:
            raise Conflict(f"{key} is gone")
        for field in ("uid", "resourceVersion"):
            if preconditions.get(field) not in (None, live["metadata"][field]):
                raise Conflict(f"{key} has another {field}")
        return live

    def _new(self, kind, key, body):
        metadata = {"namespace": key.namespace, "name": key.name, "uid": f"uid-{next(self._numbers)}"}
        metadata["creationTimestamp"] = self._timestamp()
        status = _NOT_STARTED if kind == POD else None
        return _with_defaults(kind, merged(body, {"metadata": metadata, "status": status}))

    def _write(self, kind, key, new, manager, applied_body=None):
        old = self.get(kind, key) or {}
        if new == old and not applied_body:
            return
        metadata = new["metadata"] | {"resourceVersion": str(next(self._numbers))}
        managers = []
        if kind == RAYCLUSTER:
            uid, respecified = metadata["uid"], new["spec"] != old.get("spec")
            metadata["generation"] = metadata.get("generation", 0) + respecified
            managers = after_write(self._managers.get(uid, ()), old, new, manager, self._timestamp(), applied_body)
            self._managers[uid] = managers
        self._objects[kind][key] = new | {"metadata": metadata}
        watched = new | {"metadata": metadata | {"managedFields": [each.entry for each in managers]}}
        self.snapshot.put(kind, key, item_from(kind, watched))
        self.writes += 1

    def _timestamp(self):
        return f"{self.now:%Y-%m-%dT%H:%M:%SZ}"

    # The garbage collector and the kubelet.

    def collect_garbage(self):
        owners = {each["metadata"]["uid"] for each in self._objects[RAYCLUSTER].values()}
        for kind in list(self._objects):
            for key, body in self.all(kind).items():
                references = body["metadata"].get("ownerReferences", ())
                if any(each["kind"] == RAYCLUSTER.name and each["uid"] not in owners for each in references):
                    self.delete(kind, key)

    def run_pods(self, chosen):
        """Of the chosen pods, terminating ones end and new ones start. Says whether any pod could have."""
        moving = False
        for key, body in self.all(POD).items():
            pod = self.snapshot.get(POD, key)
            may_start = body["status"] == _NOT_STARTED and (pod.is_head or self._head_runs(pod.cluster))
            moving |= pod.terminating or may_start
            if pod.terminating and chosen(pod):
                self.remove(POD, key)
            elif may_start and chosen(pod):
                self.set_pod_state(key, body["metadata"].get("annotations", {}).get("sandbox.raysync.dev/fault"))
        return moving

    def set_pod_state(self, key, fault):
        phase, state, ready = _STATES[fault]
        container = {"name": self.get(POD, key)["spec"]["containers"][0]["name"], "state": state}
        conditions = [{"type": "Ready", "status": str(ready)}]
        self.patch(POD, key, {"status": {"phase": phase, "containerStatuses": [container], "conditions": conditions}})

    def evict(self, key):
        status = {"phase": "Failed", "reason": "Evicted", "containerStatuses": None, "conditions": None}
        self.patch(POD, key, {"status": status})

    def _head_runs(self, cluster):
        return any(
            pod.is_head and pod.ray_running and not pod.terminating for pod in self.snapshot.observe(cluster).pods
        )


def _with_defaults(kind, body):
    if kind != RAYCLUSTER or "workerGroupSpecs" not in body["spec"]:
        return body
    groups = [_GROUP_DEFAULTS | group for group in body["spec"]["workerGroupSpecs"]]
    return body | {"spec": body["spec"] | {"workerGroupSpecs": groups}}
