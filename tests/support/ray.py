"""Stands in for Ray's dashboard and raylets behind the API server, since the sandbox's pods run nothing."""

import threading
import time

from raysync.sandbox import ray_answers
from tests.support.proxy import Exec, Reply


class FakeRay:
    """Use as `proxy.intercept` or `proxy.behind`. The end-to-end tests check the same answers against a real Ray.

    Work is given by pod name, which is also the node's id. Each worker has one CPU.
    """

    def __init__(self, kube, namespace):
        self._kube, self._namespace = kube, namespace
        self.actors = {}  # Class names, by pod name.
        self.tasks, self.objects, self.bundles = set(), set(), set()
        self.jobs = []  # Submission ids.
        self.failure = None  # What the proxy does instead of answering for the dashboard.
        self.has_exec = False  # If not, an exec goes on to the sandbox, which has no kubelet to take it.
        self.drains = []  # (pod name, IF_IDLE or CORDON) for each request that reached a raylet.
        self._task_seconds = None
        # By UID, since a new pod may have an old one's name.
        self._cordoned_at, self._left, self._working, self._lost = {}, set(), {}, []
        self._lock = threading.RLock()

    def start_stream(self, task_seconds):
        """From now on every worker has a task, until that long after its cordon."""
        self._task_seconds = task_seconds
        self._nodes()

    @property
    def lost(self):
        """The pods that were deleted although they had work when Ray last looked."""
        self._nodes()
        return list(self._lost)

    def __call__(self, request):
        if request.path.endswith("/exec") and self.has_exec:
            with self._lock:
                return self._exec(request.path.split("/")[-2], request)
        _, proxied, path = request.path.partition("/proxy/")
        if not proxied:
            return None
        return self.failure or self._dashboard(path, request.query)

    # The dashboard.

    def _dashboard(self, path, query):
        nodes = [self._as_node(pod) for pod in self._nodes()]
        return Reply(
            200, ray_answers.dashboard_reply(f"/{path}", query, nodes, dict.fromkeys(self.jobs, "python train.py"))
        )

    def _as_node(self, pod):
        name = _name(pod)
        return ray_answers.SimulatedNode(
            name,
            pod["status"].get("podIP"),
            actor=self.actors.get(name, ""),
            task="step" if self._has_task(pod) else "",
            placement_group="trainers" if name in self.bundles else "",
            object_bytes=2**20 if name in self.objects else 0,
        )

    # The raylets.

    def _exec(self, name, request):
        pod = next((each for each in self._nodes() if _name(each) == name), None)
        if not pod and not self._kube.get("pods", name, self._namespace):
            return Reply(404)
        if not request.is_drain:
            return Exec(*ray_answers.raylet_look(name if pod else None))
        node_id, reason = request.command[4:6]
        if not pod or node_id != name:
            return Exec(*ray_answers.OTHER_NODE)
        self.drains.append((name, reason))
        if reason == ray_answers.IF_IDLE and self._has_work(pod):
            return Exec(*ray_answers.DRAIN_REFUSED)
        self._cordoned_at.setdefault(_uid(pod), time.monotonic())
        self._nodes()
        return Exec(*ray_answers.DRAIN_ACCEPTED)

    def _nodes(self):
        """The pods whose raylets run. Cordoned ones leave here, and deleted ones are noticed."""
        with self._lock:
            pods = self._kube.pods(self._namespace, "ray.io/cluster")
            present = set(map(_uid, pods))
            self._lost += [name for uid, name in self._working.items() if uid not in present]
            self._left |= {_uid(pod) for pod in pods if _uid(pod) in self._cordoned_at and not self._has_work(pod)}
            nodes = [pod for pod in pods if _uid(pod) not in self._left]
            self._working = {_uid(pod): _name(pod) for pod in nodes if self._has_work(pod)}
            return nodes

    def _has_work(self, pod):
        return self._as_node(pod).has_work

    def _has_task(self, pod):
        if _name(pod) in self.tasks:
            return True
        is_worker = pod["metadata"]["labels"].get("ray.io/node-type") == "worker"
        if self._task_seconds is None or not is_worker or pod["status"].get("phase") != "Running":
            return False
        return time.monotonic() < self._cordoned_at.get(_uid(pod), float("inf")) + self._task_seconds


def _name(pod):
    return pod["metadata"]["name"]


def _uid(pod):
    return pod["metadata"]["uid"]
