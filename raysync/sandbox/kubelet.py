"""One simulated kubelet for all nodes. It reports on bound pods and finishes their deletion; it runs nothing."""

import itertools
import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address

from raysync.document import Json
from raysync.kube.client import MERGE_PATCH, Client
from raysync.kube.errors import ApiError, Unreachable
from raysync.sandbox.events import pod_events
from raysync.sandbox.lifecycle import PULL_SECONDS, TERMINATION_SECONDS, Stage, is_head, next_stage, seconds
from raysync.sandbox.status import pod_status
from raysync.state.kinds import POD
from raysync.state.labels import RAY_CLUSTER

_BOUND_PODS = {"fieldSelector": "spec.nodeName!="}
# The API server dials pod and node addresses when asked to proxy, so all of them are loopback.
_FIRST_POD_IP = IPv4Address("127.64.0.1")
_OTHER_NODES_IP = "127.63.0.1"
_RETRY_SECONDS = 0.2

log = logging.getLogger(__name__)


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _cluster(pod: Json) -> tuple[str, str]:
    return pod["metadata"]["namespace"], pod["metadata"].get("labels", {}).get(RAY_CLUSTER, "")


@dataclass(slots=True)
class _Tracked:
    pod: Json
    ip: str
    bound_at: float
    cluster: tuple[str, str]
    deleted_at: float | None = None
    stage: Stage | None = None

    @property
    def path(self) -> str:
        return POD.path(self.pod["metadata"]["namespace"], self.pod["metadata"]["name"])


class Kubelet:
    def __init__(self, api: Client, node_ips: Mapping[str, str], events: bool) -> None:
        self._api = api
        self._node_ips = node_ips
        self._events = events
        self._numbers = itertools.count()
        self._stopped = threading.Event()
        self._changed = threading.Condition()
        self._pods: dict[str, _Tracked] = {}
        self._heads: dict[tuple[str, str], _Tracked] = {}
        self._members: dict[tuple[str, str], set[str]] = {}
        self._due: dict[str, float] = {}

    def start(self) -> None:
        for work in (self._follow, self._serve):
            threading.Thread(target=work, name="simulated-kubelet", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        with self._changed:
            self._changed.notify()

    def _follow(self) -> None:
        while not self._stopped.is_set():
            with suppress(ApiError, Unreachable):
                pods, version = self._api.collect(POD, "", _BOUND_PODS, lambda pod: pod)
                for uid in self._pods.keys() - {pod["metadata"]["uid"] for pod in pods}:
                    self._forget(uid)
                for pod in pods:
                    self._observe(pod)
                while not self._stopped.is_set():
                    version = self._watch_from(version)
                    self._stopped.wait(_RETRY_SECONDS)
            self._stopped.wait(_RETRY_SECONDS)

    def _watch_from(self, version: str) -> str:
        for change, pod in self._api.watch(POD, "", _BOUND_PODS, version):
            version = pod["metadata"]["resourceVersion"]
            if change == "DELETED":
                self._forget(pod["metadata"]["uid"])
            elif change != "BOOKMARK":
                self._observe(pod)
        return version

    def _observe(self, pod: Json) -> None:
        uid = pod["metadata"]["uid"]
        with self._changed:
            if uid not in self._pods:
                self._pods[uid] = _Tracked(
                    pod, str(_FIRST_POD_IP + next(self._numbers)), time.monotonic(), _cluster(pod)
                )
                self._members.setdefault(_cluster(pod), set()).add(uid)
            tracked = self._pods[uid]
            tracked.pod = pod
            self._due[uid] = 0
            if is_head(pod):
                self._heads[tracked.cluster] = tracked
                self._due |= dict.fromkeys(self._members[tracked.cluster], 0)
            self._changed.notify()

    def _forget(self, uid: str) -> None:
        with self._changed:
            self._due.pop(uid, None)
            if tracked := self._pods.pop(uid, None):
                self._members[tracked.cluster].discard(uid)
                if self._heads.get(tracked.cluster) is tracked:
                    del self._heads[tracked.cluster]

    def _serve(self) -> None:
        while not self._stopped.is_set():
            for uid, tracked in self._take_due():
                if self._stopped.is_set():
                    return
                if (delay := self._visit(tracked)) is not None:
                    with self._changed:
                        self._due.setdefault(uid, time.monotonic() + delay)

    def _take_due(self) -> list[tuple[str, _Tracked]]:
        with self._changed:
            now = time.monotonic()
            due = [uid for uid, at in self._due.items() if at <= now]
            for uid in due:
                del self._due[uid]
            if not due:
                self._changed.wait(min([1, *(at - now for at in self._due.values())]))
            return [(uid, self._pods[uid]) for uid in due if uid in self._pods]

    def _visit(self, tracked: _Tracked) -> float | None:
        """Acts on one pod, and says how soon to come back to it even if it does not change."""
        try:
            return self._terminate(tracked) if "deletionTimestamp" in tracked.pod["metadata"] else self._report(tracked)
        except Unreachable:
            return _RETRY_SECONDS
        except ApiError as error:
            if error.status in (400, 422):
                log.warning("the simulated kubelet cannot update %s: %s", tracked.path, error)
            # After a 404 or a 409, the watch brings the news.
            return None if error.status in (400, 404, 409, 422) else _RETRY_SECONDS

    def _terminate(self, tracked: _Tracked) -> float | None:
        metadata = tracked.pod["metadata"]
        if metadata.get("deletionGracePeriodSeconds") == 0:
            return None  # Only finalizers hold it now.
        tracked.deleted_at = tracked.deleted_at or time.monotonic()
        if (left := tracked.deleted_at + seconds(tracked.pod, TERMINATION_SECONDS) - time.monotonic()) > 0:
            return left
        self._api.request("DELETE", tracked.path, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}})
        return None

    def _report(self, tracked: _Tracked) -> float | None:
        if tracked.stage and tracked.stage.is_final:
            return None
        pod, head = tracked.pod, self._heads.get(tracked.cluster)
        age, now = time.monotonic() - tracked.bound_at, timestamp()
        stage = next_stage(pod, head.pod if head else None, age)
        if stage and stage is not tracked.stage:
            host_ip = self._node_ips.get(pod["spec"]["nodeName"], _OTHER_NODES_IP)
            status = pod_status(pod, stage, now, tracked.ip, host_ip)
            # The version makes this conflict with a status that someone has just set by hand.
            version = {"resourceVersion": pod["metadata"]["resourceVersion"]}
            patch = {"metadata": version, "status": status}
            self._api.request("PATCH", f"{tracked.path}/status", patch, headers={"Content-Type": MERGE_PATCH})
            before, tracked.stage = tracked.stage, stage
            for event in pod_events(pod, before, stage, now) if self._events else ():
                with suppress(ApiError, Unreachable):
                    self._api.request("POST", f"/api/v1/namespaces/{tracked.cluster[0]}/events", event)
        return seconds(pod, PULL_SECONDS) - age if stage is Stage.PULLING else None
