"""Ray in memory: raylets that drain as real ones were seen to, and lists that can miss what runs.

Work is given by pod name. `lost` notes each pod that was deleted while it had work, or could still be given some.
"""

import random
from collections import Counter

from raysync.state.activity import Activity, Answer, RayNode
from raysync.state.drain import DrainAnswer, DrainKind, DrainReply, Raylet, RayletState


class SimulatedRay:
    def __init__(self, pods):
        """`pods` gives the cluster's pods."""
        self.busy = set()  # They hold an actor.
        self.bundles, self.objects, self.housekeeping = set(), set(), set()
        self.tasks = {}  # The seconds that each pod's task has left.
        self.task_seconds = 0  # If set, a stream gives tasks of up to that length to every worker that takes work.
        self.miss_chance = 0.0  # How often the lists leave out a running task.
        self.jobs = []
        self.answer, self.has_exec = Answer.KNOWN, True
        self.questions, self.seconds = 0, 0
        self.cordoned, self.left, self.lost, self.requests = set(), set(), [], []
        self._pods, self._restarts, self._chance = pods, Counter(), random.Random(0)
        self._started = {}

    # What raysync asks.

    def activity(self):
        self.questions += 1
        if self.answer is not Answer.KNOWN:
            return Activity(self.answer, "simulated")
        return Activity(nodes=tuple(map(self._node, self.joined())), jobs={job: job for job in self.jobs})

    def raylet(self, pod):
        if not self.has_exec:
            return Raylet(RayletState.UNREACHABLE, reason="no exec")
        run_id, age = self._id(pod), self.seconds - self._started.get(pod.name, 0)
        if pod.name in self.left:
            return Raylet(RayletState.ABSENT, run_id=run_id, run_seconds=age)
        return Raylet(RayletState.RUNNING, self._id(pod), run_id, age)

    def drain(self, pod, node_id, kind):
        self.requests.append((pod.name, kind))
        if node_id != self._id(pod) or pod.name in self.left:
            return DrainReply(DrainAnswer.FAILED, "the pod no longer runs that node")
        if kind is DrainKind.IF_IDLE and self._blocks_drain(pod.name):
            return DrainReply(DrainAnswer.REFUSED, "not idle")
        self.cordoned.add(pod.name)
        self._let_go()
        return DrainReply(DrainAnswer.ACCEPTED)

    # What happens by itself.

    def joined(self):
        return [pod for pod in self._pods() if pod.ray_running and not pod.terminating and pod.name not in self.left]

    def tick(self):
        """A second passes."""
        self.seconds += 1
        self.tasks = {name: left - 1 for name, left in self.tasks.items() if left > 1}
        self._let_go()
        for pod in self.joined() if self.task_seconds else ():
            if not pod.is_head and pod.name not in self.cordoned:
                self.tasks.setdefault(pod.name, self._chance.randint(1, self.task_seconds))

    def restart(self, name):
        """As the liveness probe does some time after a raylet has left. The container joins as a new node."""
        self._restarts[name] += 1
        self._started[name] = self.seconds
        self.left.discard(name)
        self.cordoned.discard(name)

    def pod_deleted(self, pod):
        takes_work = self.task_seconds and pod.name not in self.cordoned and not pod.is_head
        if pod.alive and pod.ray_running and pod.name not in self.left and (self._has_work(pod.name) or takes_work):
            self.lost.append(pod.name)

    def pod_ended(self, name):
        for names in (self.busy, self.bundles, self.objects, self.housekeeping, self.cordoned, self.left):
            names.discard(name)
        self.tasks.pop(name, None)

    def _let_go(self):
        self.left |= {name for name in self.cordoned if not self._blocks_drain(name)}

    def _has_work(self, name):
        return any(name in each for each in (self.busy, self.bundles, self.objects, self.tasks))

    def _blocks_drain(self, name):
        return self._has_work(name) or name in self.housekeeping

    def _id(self, pod):
        return f"{pod.uid}-{self._restarts[pod.name]}"

    def _node(self, pod):
        name = pod.name
        residents = [
            what for what, names in (("actor Trainer", self.busy), ("a bundle", self.bundles)) if name in names
        ]
        shows_task = name in self.tasks and self._chance.random() >= self.miss_chance
        return RayNode(
            frozenset({name}),
            tuple(residents),
            ("task step",) if shows_task else (),
            self._id(pod),
            has_housekeeping=name in self.housekeeping,
            uses_resources=bool(residents) or shows_task,
            is_full=bool(residents) or shows_task,
            object_bytes=2**20 if name in self.objects else 0,
        )
