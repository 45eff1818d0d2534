"""A simulated Ray. It answers the commands that raysync runs in pods, and reads their work from annotations."""

import base64
import json
import threading
import zlib
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlsplit

from raysync.document import Json
from raysync.kube.client import Client
from raysync.sandbox import ray_answers
from raysync.sandbox.exec_stream import Output
from raysync.sandbox.lifecycle import annotation, is_running
from raysync.sandbox.ray_answers import SimulatedNode
from raysync.state.kinds import POD
from raysync.state.labels import RAY_CLUSTER

ACTOR = "sandbox.raysync.dev/actor"
TASK = "sandbox.raysync.dev/task"
JOB = "sandbox.raysync.dev/job"

_NOTHING_RUNS = Output(stderr="This pod is simulated, so no command runs in it.\n", code=1)


class SimulatedRay:
    def __init__(self, api: Client) -> None:
        self._api = api
        self._lock = threading.Lock()
        # By UID, since a new pod may have an old one's name.
        self._drained: set[str] = set()
        self._left: set[str] = set()

    def run(self, namespace: str, name: str, command: Sequence[str]) -> Output:
        """What the command would print in that pod. Nothing is ever executed."""
        pod = json.loads(self._api.request("GET", POD.path(namespace, name)))
        match command:
            case ["python3", "-I", "-S", "-c", _script, argument]:
                return self._read_dashboard(pod, argument)
            case ["/bin/sh", "-c", _script, "raysync-look"]:
                node = self._node(pod)
                return ray_answers.raylet_look(node.id if node else None)
            case ["/bin/sh", "-c", _script, "raysync-drain", node_id, reason, *_]:
                return self._drain(pod, node_id, reason)
        return _NOTHING_RUNS

    def _read_dashboard(self, head: Json, argument: str) -> Output:
        """Takes and prints what `raysync.ray.head_script` does."""
        selector = {"labelSelector": f"{RAY_CLUSTER}={head['metadata']['labels'][RAY_CLUSTER]}"}
        pods, _ = self._api.collect(POD, head["metadata"]["namespace"], selector, lambda pod: pod)
        nodes = [node for pod in pods if (node := self._node(pod))]
        job_id, _, job_command = annotation(head, JOB).partition(": ")
        jobs = {job_id: job_command} if job_id else {}
        _hosts, _port, requests = json.loads(argument)
        urls = [urlsplit(url) for url, _seconds in requests]
        replies = [
            (200, ray_answers.dashboard_reply(url.path, dict(parse_qsl(url.query)), nodes, jobs)) for url in urls
        ]
        return Output(base64.b64encode(zlib.compress(json.dumps(replies).encode())).decode())

    def _drain(self, pod: Json, node_id: str, reason: str) -> Output:
        node = self._node(pod)
        if not node or node.id != node_id:
            return ray_answers.OTHER_NODE
        if reason == ray_answers.IF_IDLE and node.has_work:
            return ray_answers.DRAIN_REFUSED
        with self._lock:
            self._drained.add(node.id)
        return ray_answers.DRAIN_ACCEPTED

    def _node(self, pod: Json) -> SimulatedNode | None:
        """None unless the pod's raylet runs. A drained one leaves for good once it has no work."""
        uid = pod["metadata"]["uid"]
        node = SimulatedNode(uid, pod["status"].get("podIP"), annotation(pod, ACTOR), annotation(pod, TASK))
        with self._lock:
            if uid in self._drained and not node.has_work:
                self._left.add(uid)
            return node if is_running(pod) and uid not in self._left else None
