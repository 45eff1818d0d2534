"""One look at a member: what takes requests. It reads Events, logs and whole pods, and asks Ray."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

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
from raysync.plan.lookups import Forbidden
from raysync.spec.model import Key, WorkloadKind
from raysync.state.activity import Answer
from raysync.state.drain import Raylet
from raysync.state.kinds import RAYCLUSTER
from raysync.state.pod import Pod
from raysync.status.collector import HealthCollector
from raysync.status.fleet.examiner import Examiner, Findings, clusters_of, is_listed, running_head

# Is given a resource, a namespace, and whether reading it there was refused.
NoteAccess = Callable[[str, str, bool], None]

# How ray/access.py tells of a refusal.
_PROXY_REFUSED = "raysync must be allowed to ask port"
# A raylet's identity lasts as long as its container, and each look at one is an exec.
_RAYLET_SECONDS = 10.0


class _NotingLookups(ApiLookups):
    def __init__(self, client: Client, answers: AnswerCache, memory: RayMemory) -> None:
        super().__init__(client, answers=answers, memory=memory)
        self.seen_raylets: dict[str, Raylet] = {}

    def raylets(self, pods: Sequence[Pod], max_age: float) -> Mapping[str, Raylet]:
        found = super().raylets(pods, max(max_age, _RAYLET_SECONDS))
        self.seen_raylets |= {uid: replace(each, run_seconds=0.0) for uid, each in found.items()}
        return found


class Look(HealthCollector):
    def __init__(
        self, client: Client, informers: Informers, answers: AnswerCache, memory: RayMemory, note_access: NoteAccess
    ) -> None:
        self._noting = _NotingLookups(client, answers, memory)
        super().__init__(client, informers, self._noting)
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

    def at_ray(self) -> dict[Key, RayFindings]:
        """For the clusters that `at_kubernetes` has examined. It takes many seconds if a Ray hangs."""
        return {key: self._ask_ray(key, health) for key, health in self._clusters.items()}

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
                self._logs[pod, container, previous] = super().log(pod, container, previous)
            except Forbidden:
                self._note_access("pods/log", pod.namespace, True)
                raise
            self._note_access("pods/log", pod.namespace, False)
        return self._logs[pod, container, previous]

    def _ask_ray(self, key: Key, without_ray: Health) -> RayFindings:
        context = recorded_context(key, self._informers.observe(key), self._noting)
        activity, seen_at = context.work.activity, datetime.now(UTC)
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
        return RayFindings(head_uid, steady, seen_at, replace(health, causes=causes), dict(self._noting.seen_raylets))
