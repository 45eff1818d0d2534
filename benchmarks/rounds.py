"""How the cost of one round grows with a cluster's size, in the middle of a roll of busy workers.

Every worker runs a task, every tenth holds an actor too, and the first batch has been cordoned. A round decodes the
dashboard's JSON, works out what each node holds, and plans. Kubernetes and the raylets are in memory and the replies
are encoded beforehand, so the figures are CPU seconds of raysync alone, without the network.
"""

import gc
import time
from functools import cache, partial

from benchmarks.measure import in_turn, ratio_row
from raysync import json_codec
from raysync.ray.dashboard import DashboardNotes, ask_ray
from raysync.ray.queries import Answers
from raysync.sandbox.ray_answers import SimulatedNode, dashboard_reply
from tests.support.manifests import cluster, group
from tests.support.simulator import Simulator

LARGE, SMALL = 5000, 500


def measure(runs):
    usual = gc.get_threshold()
    # As raysync.cli sets it for every command.
    gc.set_threshold(100_000, 20, 20)
    try:
        times = in_turn(runs, {workers: Rolling(workers).round_seconds for workers in (LARGE, SMALL)})
    finally:
        gc.set_threshold(*usual)
    ratio_row(f"CPU of one round with Ray answering, {LARGE:,} workers / {SMALL}", times[LARGE], times[SMALL], 12)


class Dashboard:
    def __init__(self, ray):
        self._nodes = [
            SimulatedNode(
                ray.raylet(pod).node_id,
                pod.ip,
                actor="Trainer" if pod.name in ray.busy else "",
                task="step" if pod.name in ray.tasks else "",
            )
            for pod in ray.joined()
        ]
        self._reply = cache(self._encode)

    def read(self, queries, _seconds):
        return Answers({query: json_codec.decode(self._reply(query)) for query in queries})

    def _encode(self, query):
        jobs = {"train": "python train.py"}
        return json_codec.encode(dashboard_reply(query.path, dict(query.parameters), self._nodes, jobs))


class Rolling(Simulator):
    def __init__(self, workers):
        super().__init__()
        self._workers = workers
        self.commit(cluster(group(replicas=workers))).round()
        for name in self.names():
            self.set_state(name, None)
        self.round()
        names = self.names("workers")
        self.ray.tasks, self.ray.busy = dict.fromkeys(names, 3600), set(names[::10])
        self._notes = DashboardNotes(Dashboard(self.ray))
        self.commit(cluster(group(replicas=workers, memory="2Gi"))).round()
        assert len(self.ray.cordoned) == workers // 4

    def activity(self, head, spec):
        return self.memory.look(head.uid, partial(ask_ray, None, head, spec, self._notes))

    def round_seconds(self):
        # Or the small cluster would pay for the large one's garbage.
        gc.collect()
        started = time.process_time()
        plan = self.plan()
        seconds = time.process_time() - started
        _head, workers = plan.groups
        assert (len(workers.held), len(workers.draining)) == (self._workers * 0.1, self._workers * 0.9)
        return seconds
