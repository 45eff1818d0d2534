"""One look at a member: what takes requests. It reads Events, logs and whole pods, and asks Ray."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, TypeVar

from raysync.document import Json
from raysync.engine.answer_cache import AnswerCache
from raysync.engine.informers import Informers
from raysync.engine.lookups import ApiLookups
from raysync.engine.ray_memory import RayMemory
from raysync.health.assess import assess_in, recorded_context
from raysync.health.findings import RayFindings, WorkloadFindings, basis_of
from raysync.health.fleet import Ref
from raysync.health.model import Health
from raysync.kube.client import Client
from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Forbidden
from raysync.ray.through_proxy import ProxyReader
from raysync.spec.model import Cluster, Key, WorkloadKind
from raysync.state.activity import Activity, Answer
from raysync.state.drain import Raylet, RayletState
from raysync.state.kinds import RAYCLUSTER
from raysync.state.pod import Pod
from raysync.status.collector import HealthCollector
from raysync.status.fleet.examiner import Examiner, Findings, clusters_of, is_listed, running_head
from raysync.status.fleet.pace import DENIED_SECONDS, KeptAnswers
from raysync.values import replace

# Is given a resource, a namespace, and whether reading it there was refused.
NoteAccess = Callable[[str, str, bool], None]

# How ray/access.py tells of a refusal.
_PROXY_REFUSED = "raysync must be allowed to ask port"
# Each look at a raylet is an exec, as is each look at a dashboard that the API server's proxy cannot reach.
_EXEC_SECONDS = 15.0
_MOST_RAYLETS = 8
_IDENTITY_SECONDS = 100.0
_NOT_ASKED = Raylet(RayletState.FAILED, reason="it has yet to be asked")

T = TypeVar("T")


class _HeadAnswer(NamedTuple):
    activity: Activity
    seen_at: datetime
    ready_uids: frozenset[str]


class LookMemory:
    """What looks leave for later ones."""

    def __init__(self) -> None:
        self.ray = RayMemory()
        # By the head's UID.
        self.heads: KeptAnswers[_HeadAnswer] = KeptAnswers()
        self._denied: KeptAnswers[bool] = KeptAnswers()

    def unless_denied(self, question: Hashable, ask: Callable[[], T]) -> T:
        """Raises Forbidden without asking if the question was denied lately."""
        if self._denied.get(question):
            raise Forbidden
        try:
            return ask()
        except Forbidden:
            self._denied.keep(question, True, DENIED_SECONDS)
            raise


class _SparingLookups(ApiLookups):
    """Repeats nothing that was denied, and runs only a few commands in pods."""

    def __init__(self, client: Client, answers: AnswerCache, memory: LookMemory) -> None:
        super().__init__(client, answers=answers, memory=memory.ray)
        self._earlier, self._execs_left = memory, _MOST_RAYLETS
        # By pod UID: those of an earlier look whose nodes Ray still lists, and those that this look has used.
        self.identified: dict[str, Raylet] = {}
        self.seen_raylets: dict[str, Raylet] = {}

    def activity(self, head: Pod, cluster: Cluster | None) -> Activity:
        kept = self._earlier.heads.get(head.uid)
        return kept.activity if kept else super().activity(head, cluster)

    def raylets(self, pods: Sequence[Pod], max_age: float) -> Mapping[str, Raylet]:
        # A caller that accepts an old answer wants only the node's id, which lasts as long as the node.
        identified, max_age = (self.identified, _IDENTITY_SECONDS) if max_age else ({}, _EXEC_SECONDS)
        known = {pod.uid: identified.get(pod.uid) or self._memory.raylet(pod.uid, max_age) for pod in pods}
        asked = [pod for pod in pods if not known[pod.uid]][: self._execs_left]
        self._execs_left -= len(asked)
        found = {uid: each or _NOT_ASKED for uid, each in known.items()} | dict(super().raylets(asked, max_age))
        self.seen_raylets |= {uid: replace(each, run_seconds=0.0) for uid, each in found.items()}
        return found

    def _shared(self, question: Hashable, ask: Callable[[], T]) -> T:
        return self._earlier.unless_denied(question, partial(super()._shared, question, ask))


class Look(HealthCollector):
    def __init__(
        self, client: Client, informers: Informers, answers: AnswerCache, memory: LookMemory, note_access: NoteAccess
    ) -> None:
        self._sparing, self._memory = _SparingLookups(client, answers, memory), memory
        super().__init__(client, informers, self._sparing)
        self._note_access = note_access
        # Both halves of a look go by the same pods and logs.
        self._pods: dict[Key, list[Json]] = {}
        self._logs: dict[tuple[Key, str, bool], str] = {}
        self._clusters: dict[Key, Health] = {}

    def at_kubernetes(self, ref: Ref, *, timeline: bool) -> Findings:
        self._clusters = {key: self.examine(key, timeline=timeline) for key in clusters_of(self._informers, ref)}
        findings = Findings(self._clusters)
        if ref.kind == RAYCLUSTER.name:
            return findings
        basis = basis_of(Examiner(self._client, self._informers, findings).workload(ref))
        health = self.examine_workload((WorkloadKind(ref.kind), ref.key), is_listed=is_listed(self._informers, ref))
        return replace(findings, workload=WorkloadFindings(basis, health))

    def at_ray(self, earlier: Mapping[Key, RayFindings]) -> dict[Key, RayFindings]:
        """For the clusters that `at_kubernetes` has examined. It takes many seconds if a Ray hangs."""
        return {key: self._ask_ray(key, health, earlier.get(key)) for key, health in self._clusters.items()}

    def examine_child(self, cluster: Key, *, ask_ray: bool, timeline: bool) -> Health | None:
        return self._clusters.get(cluster)

    def pods(self, cluster: Key) -> list[Json]:
        if cluster not in self._pods:
            self._pods[cluster] = super().pods(cluster)
        return self._pods[cluster]

    def events(self, namespace: str) -> list[Json]:
        try:
            events = super().events(namespace)
        except Forbidden:
            self._note_access("events", namespace, True)
            raise
        self._note_access("events", namespace, False)
        return events

    def log(self, pod: Key, container: str, previous: bool) -> str:
        if (pod, container, previous) not in self._logs:
            try:
                read = partial(super().log, pod, container, previous)
                self._logs[pod, container, previous] = self._memory.unless_denied(("log", pod.namespace), read)
            except Forbidden:
                self._note_access("pods/log", pod.namespace, True)
                raise
            self._note_access("pods/log", pod.namespace, False)
        return self._logs[pod, container, previous]

    def _ask_ray(self, key: Key, without_ray: Health, earlier: RayFindings | None) -> RayFindings:
        context = recorded_context(key, self._informers.observe(key), self._sparing)
        activity, seen_at, ready_uids = self._answer_of_head(context)
        raylets = earlier.raylets if earlier else {}
        self._sparing.identified = {uid: each for uid, each in raylets.items() if each.node_id in activity.by_id}
        for pod in context.pods:
            context.work.of(pod)  # One that Ray knows by another address is identified by its raylet.
        health = assess_in(context, self, ask_ray=True)
        if head_uid := running_head(context):
            is_refused = activity.answer is not Answer.KNOWN and _PROXY_REFUSED in activity.reason
            self._note_access("pods/proxy", key.namespace, is_refused)
        known = {(each.code, each.pods) for each in without_ray.causes}
        causes = tuple(each for each in health.causes if (each.code, each.pods) not in known)
        # What changes at every look would count as news.
        steady = replace(activity, nodes=tuple(replace(node, quiet_seconds=0.0) for node in activity.nodes))
        raylets = dict(self._sparing.seen_raylets)
        return RayFindings(head_uid, steady, seen_at, replace(health, causes=causes), raylets, ready_uids)

    def _answer_of_head(self, context: ClusterContext) -> _HeadAnswer:
        head_uid = running_head(context)
        if kept := self._memory.heads.get(head_uid):
            return kept
        ready_uids = frozenset(pod.uid for pod in context.pods if pod.ready)
        answer = _HeadAnswer(context.work.activity, datetime.now(UTC), ready_uids)
        # A head that is still starting may answer in a moment.
        if head_uid in ready_uids:
            if answer.activity.answer is Answer.UNREACHABLE:
                self._memory.heads.keep(head_uid, answer, DENIED_SECONDS)
            elif not isinstance(self._memory.ray.dashboard_notes(head_uid).reader, ProxyReader):
                self._memory.heads.keep(head_uid, answer, _EXEC_SECONDS)
        return answer
