"""What `sync` does with one large cluster, on a sandbox whose simulated Ray answers through pods/exec.

The roll: sync creates 1,000 workers, each of which runs a task, and a second commit changes their memory. A task ends
only after its worker has been cordoned, so every worker is drained. The figures are the CPU seconds of the sync process
from each push until all pods are ready and its rounds have ceased. It runs once.

The burst: while sync creates 2,500 workers, workers of a small cluster are deleted one after another. Only those count
whose replacement came before the burst was over.
"""

import threading
import time
from contextlib import suppress

from benchmarks.daemon import replacement_delay, syncing
from benchmarks.fleet import Bench
from benchmarks.measure import ratio_row, row, spread, until
from raysync.kube.errors import Unreachable
from raysync.sandbox import Node, Sandbox
from raysync.sandbox.ray import TASK
from raysync.state.kinds import POD
from tests.support.git import GitRepo
from tests.support.kube import is_ready
from tests.support.manifests import as_yaml, cluster, group

ROLLED, BURST = 1000, 2500
# Each in a group of its own, since sync slows down for a group that keeps losing new pods.
LOSSES = 5


def measure(_runs):
    nodes = [Node(f"node-{number}", cpu="4096", memory="32Ti", pods=4000) for number in range(4)]
    with Sandbox(nodes=nodes, ray=True) as sandbox:
        on = Bench(sandbox)
        roll(on)
        burst(on)


class Workers:
    """Follows a namespace's workers, and ends the task of each one that has been cordoned."""

    def __init__(self, on, namespace):
        self._on, self._namespace = on, namespace
        self._pods, self.drained, self.interrupted = {}, set(), set()
        threading.Thread(target=self._follow, daemon=True).start()

    def ready_with(self, memory):
        pods = (pod for pod in list(self._pods.values()) if is_ready(pod))
        return sum(pod["spec"]["containers"][0]["resources"]["limits"]["memory"] == memory for pod in pods)

    def _follow(self):
        api, query = self._on.sandbox.api, {"labelSelector": "ray.io/node-type=worker"}
        _, version = api.collect(POD, self._namespace, query, dict)
        # It ends with the sandbox.
        with suppress(Unreachable):
            while True:
                for change, pod in api.watch(POD, self._namespace, query, version):
                    version = pod["metadata"]["resourceVersion"]
                    if change != "BOOKMARK":
                        self._note(pod)

    def _note(self, pod):
        metadata = pod["metadata"]
        uid, annotations = metadata["uid"], metadata.get("annotations", {})
        if "deletionTimestamp" in metadata:
            self._pods.pop(uid, None)
            if TASK in annotations:
                self.interrupted.add(uid)
            return
        self._pods[uid] = pod
        if uid not in self.drained and "cordoned" in annotations.get("raysync.dev/drain", ""):
            self.drained.add(uid)
            self._on.kube.patch("pods", metadata["name"], self._namespace, {"metadata": {"annotations": {TASK: None}}})


def roll(on):
    namespace, repository = on.namespace(), GitRepo(on.sandbox.directory / "rolled")
    workers = Workers(on, namespace)

    def commit(replicas, memory):
        busy = group(replicas=replicas, memory=memory, annotations={TASK: "step"})
        repository.commit({"ray.yaml": as_yaml(cluster(busy))})

    def cpu_seconds_until(memory):
        commit(ROLLED, memory)
        before = sync.cpu_seconds()
        sync.report_push()
        until(lambda: workers.ready_with(memory) == ROLLED)
        sync.settled_rounds()
        return sync.cpu_seconds() - before

    commit(0, "1Gi")
    with syncing(on, repository, namespace) as sync:
        until(lambda: any(map(is_ready, on.kube.pods(namespace))))
        creating, rolling = cpu_seconds_until("1Gi"), cpu_seconds_until("2Gi")
    assert (len(workers.drained), workers.interrupted) == (ROLLED, set())
    ratio_row(f"CPU of `sync` draining and replacing {ROLLED:,} busy workers / of creating them", rolling, creating, 3)


def burst(on):
    namespace, repository = on.namespace(), GitRepo(on.sandbox.directory / "burst")
    groups = [group(f"g{number}", 1) for number in range(LOSSES)]
    repository.commit({"small.yaml": as_yaml(cluster(*groups, name="small"))})
    delays = []
    with syncing(on, repository, namespace) as sync:
        until(lambda: sum(map(is_ready, on.kube.pods(namespace))) == 1 + LOSSES)
        victims = [pod["metadata"]["name"] for pod in on.kube.pods(namespace, "ray.io/node-type=worker")]
        repository.commit({"large.yaml": as_yaml(cluster(group(replicas=BURST), name="large"))})
        sync.report_push()
        until(lambda: on.pod_count(namespace) > 100)
        for victim in victims:
            delay = replacement_delay(on, namespace, victim, f"{victim.rpartition('-')[0]}-1")
            if on.pod_count(namespace) < BURST:
                delays.append(delay)
            time.sleep(0.5)
        until(lambda: on.pod_count(namespace) >= BURST + LOSSES + 2)
    assert delays, "no worker was replaced before the burst was over"
    measured = f"{spread(delays)}, of {len(delays)}"
    row(f"a deleted worker replaced while another cluster creates {BURST:,}", measured, "1 s", max(delays) < 1)
