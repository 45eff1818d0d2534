"""Answers for Ray's dashboard and raylets, from the work that the witness knows of.

Work ends only while raysync is asking, and only after raysync has been told of it. So however slow the machine is, a
raysync that deletes a pod without waiting for Ray is caught.
"""

import threading
import time

from raysync.sandbox import ray_answers
from tests.integration.faults.witness import Pod
from tests.support.proxy import Exec, Reply

_SECONDS_AFTER_CORDON = 0.3


class BusyRay:
    """Use as `proxy.behind`. A head's work is a job, and a worker's is a task."""

    def __init__(self, kube, namespace, work):
        self._kube, self._namespace, self._work = kube, namespace, work
        self.allows_exec = True
        self.cordons = self.releases = 0
        self._lock = threading.Lock()
        # By UID, which is also the node's id.
        self._lasts, self._ends_at, self._draining = {}, {}, set()

    def give_work(self, pod, seconds=None):
        """It lasts for that long after Ray first tells of it, and otherwise until the pod is cordoned."""
        with self._lock:
            if pod.uid not in self._draining and pod not in self._work:
                self._lasts[pod.uid] = seconds
                self._ends_at.pop(pod.uid, None)
                self._work.start(pod)

    def __call__(self, request):
        _, is_for_dashboard, path = request.path.partition("/proxy/")
        if not is_for_dashboard and not request.path.endswith("/exec"):
            return None
        self._finish_what_is_due()
        name = request.path.split("/pods/")[1].split("/")[0].split(":")[0]
        if is_for_dashboard:
            return self._dashboard(name, f"/{path}", request.query)
        if not self.allows_exec:
            return Reply(403)
        raw = self._kube.get("pods", name, self._namespace)
        with self._lock:
            return self._raylet(Pod.of(raw), request) if raw else Reply(404)

    def _finish_what_is_due(self):
        for pod in self._work.pods():
            if self._ends_at.get(pod.uid, float("inf")) <= time.monotonic():
                self._work.finish(pod)

    def _tell_of(self, pod):
        seconds = _SECONDS_AFTER_CORDON if pod.uid in self._draining else self._lasts.get(pod.uid)
        if seconds is not None:
            self._ends_at[pod.uid] = min(self._ends_at.get(pod.uid, float("inf")), time.monotonic() + seconds)

    def _has_left(self, pod):
        return pod.uid in self._draining and pod not in self._work

    def _dashboard(self, head, path, query):
        # The clusters' names are one word, and begin their pods' names.
        cluster = head.partition("-")[0]
        busy = [pod for pod in self._work.pods() if pod.cluster.partition("-")[0] == cluster]
        for pod in busy:
            self._tell_of(pod)
        nodes = [ray_answers.SimulatedNode(pod.uid, None, task="step") for pod in busy if not pod.is_head]
        if path.endswith("/nodes"):
            pods = self._kube.pods(self._namespace, f"ray.io/cluster={cluster}")
            addresses = {Pod.of(raw): raw["status"].get("podIP") for raw in pods}
            nodes = [ray_answers.SimulatedNode(pod.uid, ip) for pod, ip in addresses.items() if not self._has_left(pod)]
        jobs = {f"job-{pod.uid[:8]}": "python train.py" for pod in busy if pod.is_head}
        # raysync asks this instead for the jobs once their list has been slow, as on a busy machine.
        if path == "/api/component_activities":
            return Reply(200, {"driver": {"is_active": "ACTIVE" if jobs else "INACTIVE"}})
        return Reply(200, ray_answers.dashboard_reply(path, query, nodes, jobs))

    def _raylet(self, pod, request):
        node_id = None if pod.leaving or self._has_left(pod) else pod.uid
        if pod in self._work:
            self._tell_of(pod)
        if not request.is_drain:
            return Exec(*ray_answers.raylet_look(node_id))
        asked_of, reason = request.command[4:6]
        if asked_of != node_id:
            return Exec(*ray_answers.OTHER_NODE)
        if reason == ray_answers.IF_IDLE and pod in self._work:
            return Exec(*ray_answers.DRAIN_REFUSED)
        if pod.uid not in self._draining:
            self._draining.add(pod.uid)
            self.cordons += reason == ray_answers.CORDON
            self.releases += reason == ray_answers.IF_IDLE
        return Exec(*ray_answers.DRAIN_ACCEPTED)
