"""Checks every state that a namespace's pods pass through. Nothing here shares code with raysync."""

from collections import Counter
from dataclasses import dataclass

from tests.integration.faults.watch import Watch
from tests.support.kube import is_ready
from tests.support.waiting import eventually


@dataclass(frozen=True)
class Pod:
    name: str
    uid: str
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
            raw["metadata"]["uid"],
            labels["ray.io/cluster"],
            labels["ray.io/group"],
            labels["ray.io/node-type"] == "head",
            raw["spec"]["containers"][0]["resources"]["limits"]["memory"],
            is_ready(raw) and not leaving,
            leaving,
        )


class Work:
    """The pods that Ray really has work on, whatever raysync has been told."""

    def __init__(self, kube, namespace):
        self._kube, self._namespace = kube, namespace
        self._busy = {}

    def __contains__(self, pod):
        return pod.uid in self._busy

    def pods(self):
        return list(self._busy.values())

    def start(self, pod):
        self._busy[pod.uid] = pod

    def finish(self, pod):
        """Work cannot finish on a pod that is already deleted. So a watch that is late still sees the loss."""
        raw = self._kube.get("pods", pod.name, self._namespace)
        if raw and (now := Pod.of(raw)).uid == pod.uid and not now.leaving:
            self.drop(pod)

    def drop(self, pod):
        """Says whether the pod had work."""
        return self._busy.pop(pod.uid, None) is not None


class Witness:
    def __init__(self, sandbox, kube, namespace):
        self._kube, self._path = kube, f"/api/v1/namespaces/{namespace}/pods"
        self._floors, self._deletable, self._heals, self._consenting = {}, None, 0, set()
        self._violations, self._gone, self._remade, self._deleted = [], set(), set(), Counter()
        self.work = Work(kube, namespace)
        # Each is called with a pod that has appeared, changed or gone.
        self.listeners = []
        self.events = self.ended_with_consent = 0
        listed = kube.request("GET", self._path)
        self._pods = {pod.uid: pod for pod in map(Pod.of, listed["items"])}
        self._watch = Watch(sandbox, self._path, listed["metadata"]["resourceVersion"], self._take)

    def pods(self):
        return list(self._pods.values())

    def restrict(self, floors, deletable, heals=0):
        """From now on, the fewest ready pods by (cluster, group), and the most deletions by `Pod.kind`.

        raysync may make `heals` pods from a template that is being replaced, and those may go too.
        """
        self.violations()
        self._floors, self._deletable, self._heals = floors, deletable, heals

    def consent(self, cluster):
        """From now on, that cluster's pods may go with work on them."""
        self.violations()
        self._consenting.add(cluster)

    def excuse(self, pod):
        """The test itself is about to delete that pod."""
        self._gone.add(pod.uid)

    def violations(self):
        """What has gone wrong up to now. It waits for the watch to catch up."""

        def caught_up():
            assert self._watch.is_alive, "the witness lost its watch"
            listed = self._kube.request("GET", self._path)["items"]
            return self._pods == {pod.uid: pod for pod in map(Pod.of, listed)}

        eventually(caught_up, 60)
        return list(dict.fromkeys(self._violations))

    def close(self):
        self._watch.close()

    def _take(self, change, raw):
        pod = Pod.of(raw)
        pods = self._pods | {pod.uid: pod}
        if change == "DELETED":
            del pods[pod.uid]
        self._check_counts(pod, pods.values())
        if change == "ADDED" and pod.kind in (self._deletable or ()):
            self._note_remade(pod, by_operator=bool(raw["metadata"].get("ownerReferences")))
        if (pod.leaving or change == "DELETED") and pod.uid not in self._gone:
            self._gone.add(pod.uid)
            self._check_deletion(pod)
        if change == "DELETED":
            self.work.drop(pod)
        is_news, self._pods = pods != self._pods, pods
        self.events += 1
        for listener in self.listeners if is_news else ():
            listener(pod)

    def _note_remade(self, pod, by_operator):
        # An operator that is a write behind remakes a listed pod from its old template, and that one must go too.
        if by_operator:
            self._remade.add(pod.uid)
        elif self._heals:
            self._heals -= 1
            self._remade.add(pod.uid)

    def _check_counts(self, pod, pods):
        # A terminating head still runs, so it counts.
        if sum(each.is_head and each.cluster == pod.cluster for each in pods) > 1:
            self._violations.append(f"{pod.cluster} has two heads")
        place = pod.cluster, pod.group
        ready = sum(each.ready and (each.cluster, each.group) == place for each in pods)
        if ready < self._floors.get(place, 0):
            self._violations.append(f"{pod.cluster}/{pod.group} has too few ready pods: {ready}")

    def _check_deletion(self, pod):
        if self.work.drop(pod):
            if pod.cluster in self._consenting:
                self.ended_with_consent += 1
            else:
                self._violations.append(f"{pod.name} was deleted while Ray had work on it")
        if self._deletable is not None:
            self._deleted[pod.kind] += pod.uid not in self._remade
            if self._deleted[pod.kind] > self._deletable.get(pod.kind, 0):
                self._violations.append(f"{pod.name} was deleted, which the plan did not list")
