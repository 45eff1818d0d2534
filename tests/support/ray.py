"""Stands in for Ray's dashboard and raylets behind the API server, since the sandbox's pods run nothing."""

import threading
import time

from tests.support.proxy import Exec, Reply

IF_IDLE, CORDON = "DRAIN_NODE_REASON_IDLE_TERMINATION", "DRAIN_NODE_REASON_PREEMPTION"
# In clock ticks: every container has run for an hour.
_RUN = "raysync: run 100 360100\n"
_STORE_BYTES = 2**28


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
        if path == "api/jobs/":
            jobs = [{"submission_id": job, "status": "RUNNING", "entrypoint": "python train.py"} for job in self.jobs]
            return Reply(200, jobs)
        if path == "api/cluster_status":
            report = {"usageByNode": {_name(pod): self._usage(pod) for pod in self._nodes()}}
            return Reply(200, {"result": True, "msg": "", "data": {"clusterStatus": {"loadMetricsReport": report}}})
        rows = self._rows(path.removeprefix("api/v0/"), query.get("filter_values"))
        return Reply(200, {"result": True, "msg": "", "data": {"result": {"result": rows}}})

    def _rows(self, resource, state):
        if resource == "nodes":
            return [{"node_id": _name(pod), "node_ip": pod["status"].get("podIP")} for pod in self._nodes()]
        if resource == "actors" and state == "ALIVE":
            return [{"node_id": pod, "class_name": name} for pod, name in self.actors.items()]
        if resource == "tasks":
            busy = filter(self._has_task, self._nodes())
            return [{"node_id": _name(pod), "type": "NORMAL_TASK", "name": "step"} for pod in busy]
        if resource == "placement_groups":
            group = {"placement_group_id": "01", "name": "trainers", "state": "CREATED"}
            return [group | {"bundles": [{"node_id": name, "unit_resources": {"CPU": 1}}]} for name in self.bundles]
        return []

    def _usage(self, pod):
        cpus = 1.0 if self._has_task(pod) or _name(pod) in self.bundles else 0.0
        stored = 2**20 if _name(pod) in self.objects else 0
        return {"CPU": [cpus, 1.0], "objectStoreMemory": [stored, _STORE_BYTES]}

    # The raylets.

    def _exec(self, name, request):
        pod = next((each for each in self._nodes() if _name(each) == name), None)
        if not pod and not self._kube.get("pods", name, self._namespace):
            return Reply(404)
        if not request.is_drain:
            return Exec(f"raysync: raylet {name}\n{_RUN}" if pod else _RUN)
        node_id, reason = request.command[4:6]
        if not pod or node_id != name:
            return Exec("raysync: other-node\n")
        self.drains.append((name, reason))
        if reason == IF_IDLE and self._has_work(pod):
            return Exec("raysync: exit 1\n", "Error: The drain request is not accepted: The node is no longer idle.\n")
        self._cordoned_at.setdefault(_uid(pod), time.monotonic())
        self._nodes()
        return Exec("raysync: exit 0\n")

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
        return self._has_task(pod) or any(_name(pod) in each for each in (self.actors, self.objects, self.bundles))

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
