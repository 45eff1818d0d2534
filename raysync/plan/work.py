"""What Ray's lists show on a pod or a cluster. Ray is asked only if a decision depends on it."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from raysync.lazy import lazy
from raysync.plan.lookups import Lookups
from raysync.problems import Problem, warning
from raysync.spec.model import Cluster
from raysync.state.activity import Activity, Answer, RayNode
from raysync.state.drain import Raylet
from raysync.state.pod import Pod
from raysync.text import count, size, some

# A node's id lasts as long as its container, so a pod that cannot be matched by address is not entered every round.
_IDENTITY_SECONDS = 60.0
_NOT_LISTED = "whatever may be running (it is not among this Ray's nodes)"


class Load(IntEnum):
    """The most binding thing on a pod, in the order in which workers are chosen to go."""

    NOTHING = auto()
    HOUSEKEEPING = auto()
    TASKS = auto()
    UNKNOWN = auto()
    OBJECTS = auto()
    RESIDENTS = auto()


class PodWork(NamedTuple):
    load: Load
    # Empty if the pod counts as idle.
    described: tuple[str, ...] = ()
    quiet_seconds: float = 0.0


_NO_WORK = PodWork(Load.NOTHING, (), float("inf"))


class Work:
    """One round's view of what runs on a cluster. What Ray should have told and did not counts as running."""

    def __init__(
        self,
        lookups: Lookups,
        running: Cluster | None,
        head: Pod | None,
        pods: Sequence[Pod],
        holds_unknown: bool,
        find_rayjobs: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        """`running` is the spec that the head was made from, as far as that is known.

        With `holds_unknown`, a Ray that cannot be asked at all counts as busy too. `find_rayjobs` gives the unfinished
        RayJobs that select this cluster.
        """
        self._lookups, self._running, self._head, self._holds_unknown = lookups, running, head, holds_unknown
        self._find_rayjobs = find_rayjobs
        self._ray_pods = [pod for pod in pods if pod.alive and pod.ray_running]
        self._head_runs = bool(head and head.alive and head.ray_running)
        self._node_ids: dict[str, str] = {}
        self._known: dict[str, PodWork] = {}

    @lazy
    def activity(self) -> Activity:
        if self._head and self._head_runs:
            return self._lookups.activity(self._head, self._running)
        if self._ray_pods and not self._running:
            return Activity(Answer.FAILED, "it has no head and no record, so its pods may belong to another cluster")
        if self._ray_pods and self._running and self._running.fault_tolerant:
            return Activity(Answer.FAILED, "the head is down, and with GCS fault tolerance work goes on without it")
        # Without Redis, all work ended with the head.
        return Activity()

    def of(self, pod: Pod) -> PodWork:
        if pod.uid not in self._known:
            self._known[pod.uid] = self._work_on(pod)
        return self._known[pod.uid]

    def on(self, pod: Pod) -> tuple[str, ...]:
        return self.of(pod).described

    def raylets(self, pods: Sequence[Pod], max_age: float = 0.0) -> Mapping[str, Raylet]:
        """By pod UID. From here on these pods are matched with Ray's nodes by id, and not by address."""
        found = self._lookups.raylets(pods, max_age) if pods else {}
        for uid, raylet in found.items():
            if raylet.node_id and self._node_ids.get(uid) != raylet.node_id:
                self._node_ids[uid] = raylet.node_id
                self._known.pop(uid, None)
        return found

    def is_listed(self, pod: Pod) -> bool:
        return self.confirmed and bool(self._nodes_of(pod))

    def has_joined(self, pod: Pod) -> bool:
        """Where Ray's lists cannot tell, being ready has to do."""
        return pod.ready and (not self.confirmed or self.is_listed(pod) or bool(self._strangers))

    def can_take_work(self, pod: Pod) -> bool:
        """One that is full of tasks will have room when they end. One that is full of actors may never."""
        nodes = self._nodes_of(pod) if pod.ready and self.confirmed else []
        return any(not (node.residents and node.is_full) for node in nodes)

    @lazy
    def jobs(self) -> Mapping[str, str]:
        """Those in Ray, and those that a RayJob has yet to submit."""
        return {**self._find_rayjobs(), **self.jobs_in_ray}

    @property
    def jobs_in_ray(self) -> Mapping[str, str]:
        """Silence from a running Ray counts as a job."""
        return {"unknown": self._unknown} if self._silence_is_work else self.activity.jobs

    @property
    def confirmed(self) -> bool:
        return self.activity.answer is Answer.KNOWN

    def summary(self) -> str:
        """All that runs, as the object of "ends"; "" if nothing is known to."""
        return self._summary(self.jobs)

    def summary_in_ray(self) -> str:
        """For workers. A job that is yet to be submitted uses none, and may be waiting for them to change."""
        return self._summary(self.jobs_in_ray)

    def _summary(self, titles: Mapping[str, str]) -> str:
        if self._silence_is_work:
            return self._unknown
        if jobs := list(titles.values()):
            return f"{count(len(jobs), 'running job')} ({some(jobs)})"
        return some([work for node in self.activity.nodes for work in (*node.residents, *node.tasks)])

    def warnings(self) -> list[Problem]:
        if "activity" not in vars(self) or self.activity.answer is not Answer.UNREACHABLE or self._holds_unknown:
            return []
        if self._node_ids:
            cause = "Ray's lists cannot be read, so a busy worker is waited for and not cordoned, and no job is seen"
            return [warning(f"{cause}: {self.activity.reason}")]
        return [warning(f"Ray cannot be asked what is running, so pods count as idle: {self.activity.reason}")]

    def _work_on(self, pod: Pod) -> PodWork:
        if not pod.alive or not pod.ray_running:
            return _NO_WORK
        if not self.confirmed:
            return PodWork(Load.UNKNOWN, (self._unknown,) if self._silence_is_work else ())
        if nodes := self._nodes_of(pod):
            return _work_of(nodes)
        if self._strangers and pod.uid not in self._node_ids:
            # On a second network, any of the nodes that match no pod may be this one.
            theirs = self._work_of_strangers
            return theirs._replace(load=Load.UNKNOWN)
        # One that is neither ready nor known to run a raylet has yet to join.
        runs_elsewhere = pod.uid in self._node_ids or (pod.ready and self._head_runs)
        return PodWork(Load.UNKNOWN, (_NOT_LISTED,)) if runs_elsewhere else _NO_WORK

    def _nodes_of(self, pod: Pod) -> list[RayNode]:
        if pod.uid not in self._node_ids and (by_address := self.activity.nodes_of(pod)):
            return by_address
        node = self.activity.by_id.get(self._node_ids.get(pod.uid) or self._ids_of_unmatched.get(pod.uid, ""))
        return [node] if node and node.id else []

    @lazy
    def _ids_of_unmatched(self) -> dict[str, str]:
        matched = {id(node) for pod in self._ray_pods for node in self.activity.nodes_of(pod)}
        if len(matched) == len(self.activity.nodes):
            return {}
        unmatched = [pod for pod in self._ray_pods if not self.activity.nodes_of(pod)]
        return {uid: each.node_id for uid, each in self.raylets(unmatched, _IDENTITY_SECONDS).items() if each.node_id}

    @lazy
    def _strangers(self) -> list[RayNode]:
        """Ray's nodes that are not known to be any pod's."""
        matched = {id(node) for pod in self._ray_pods for node in self._nodes_of(pod)}
        return [node for node in self.activity.nodes if id(node) not in matched]

    @lazy
    def _work_of_strangers(self) -> PodWork:
        return _work_of(self._strangers)

    @property
    def _silence_is_work(self) -> bool:
        answer = self.activity.answer
        return answer is Answer.FAILED or (answer is Answer.UNREACHABLE and self._holds_unknown)

    @property
    def _unknown(self) -> str:
        return f"whatever may be running (Ray did not answer: {self.activity.reason})"


def _work_of(nodes: Sequence[RayNode]) -> PodWork:
    residents = tuple(each for node in nodes for each in node.residents)
    tasks = tuple(each for node in nodes for each in node.tasks)
    if residents:
        return PodWork(Load.RESIDENTS, (*residents, *tasks))
    if tasks or any(node.uses_resources for node in nodes):
        return PodWork(Load.TASKS, tasks or ("tasks that Ray does not list",))
    if stored := sum(node.object_bytes for node in nodes):
        return PodWork(Load.OBJECTS, (f"{size(stored)} of objects",))
    load = Load.HOUSEKEEPING if any(node.has_housekeeping for node in nodes) else Load.NOTHING
    return PodWork(load, (), min(node.quiet_seconds for node in nodes))
