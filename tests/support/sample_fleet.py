"""A fleet in every state that a page can show, built by hand."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from raysync.document import Revision
from raysync.health import model
from raysync.health.app import AppHealth, SyncPresence
from raysync.health.dashboard import Dashboard
from raysync.health.fleet import (
    AppHistory,
    ClusterMap,
    Detail,
    Fleet,
    GroupMap,
    Member,
    PodMark,
    PodView,
    Ref,
    Roll,
    Size,
    Stakes,
)
from raysync.health.model import Cause, Code, Health, State
from raysync.spec.model import HEAD, Key, WorkloadKind
from raysync.state.app_state import AppState, CommitState, Phase, Verdict, WorkloadState
from raysync.state.history import Commit, Entry
from raysync.state.labels import Owner
from raysync.state.rayjob import Outcome
from raysync.state.record import Driver, Request
from raysync.state.target import Target
from raysync.values import replace

OWNER = Owner("prod", "ray-system")
THEN = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=12)


@dataclass
class SampleSource:
    """A FleetSource."""

    shown: Fleet
    details: dict = field(default_factory=dict)

    def version(self):
        return hash((self.shown.is_loading, self.shown.problem, self.shown.members))

    def fleet(self):
        return self.shown

    def detail(self, ref):
        member = next((each for each in self.shown.members if each.ref == ref), None)
        return member and self.details.get(ref, Detail(member))

    def note_viewed(self, ref):
        """There is no Ray to ask."""


def member(name, state=State.READY, phase=Phase.LIVE, namespace="ml", **facts):
    key = Key(namespace, name)
    health = Health(key, Driver.DIRECT, state, OWNER, **{"revision": Revision("c0729770", "Add it"), **facts})
    standing = WorkloadState("RayCluster", namespace, name, phase, THEN)
    return Member(Ref("RayCluster", key), health, Size(7, 7, 26, 2), standing)


def sample_source(text="Give the GPU workers more memory"):
    """`text` stands wherever a page shows what somebody else wrote."""
    commit = Commit("9f3c2ab1", text, text)
    entries = (
        Entry("commit", text, ("raycluster/ml/training",), details=(text,), commit=commit, outcome="blocked"),
        Entry("pause", f"paused: {text}", ("raycluster/ml/gone",), by=text, time="2026-01-01T00:00:00Z"),
    )
    details = [replace(each, history=entries) for each in (_rolling(text), _broken(text), _service(text), _job(text))]
    others = (member("notebooks"), member("old", State.SUSPENDED), member("new", State.PROGRESSING, Phase.ROLLING))
    members = (*others, member("frozen", phase=Phase.BLOCKED, paused=True), *(each.member for each in details))
    state = AppState(
        seen=CommitState(commit.id, text, Verdict.BLOCKED, THEN, text),
        live=CommitState("c0729770", "Add it", Verdict.LIVE, THEN),
        workloads=tuple(each.standing for each in members),
    )
    fleet = Fleet(
        Target("prod", "https://k8s.example.com"),
        ("ml",),
        apps=(AppHealth(OWNER, state, SyncPresence.RUNNING),),
        members=members,
        histories=(AppHistory(OWNER, entries),),
    )
    return SampleSource(fleet, {each.member.ref: each for each in details})


def _map(name, text):
    marks = [*PodMark, *[PodMark.READY] * 30]
    gpu = (
        PodView(f"{name}-gpu-14fef0b5-0", PodMark.BUSY, True, True, "node-1", (f"actor {text}",)),
        PodView(f"{name}-gpu-14fef0b5-1", PodMark.DRAINING, True, False, "node-2", ("2 tasks step",)),
        PodView(f"{name}-gpu-7be01c44-2", PodMark.STARTING, reason=text),
    )
    cpu = tuple(PodView(f"{name}-cpu-5d1e22aa-{index}", mark) for index, mark in enumerate(marks))
    groups = (
        GroupMap(HEAD, Size(1, 1, 2), (PodView(f"{name}-head", PodMark.READY, node="node-0"),)),
        GroupMap("gpu", Size(2, 3, 24, 3), gpu, Roll(1, f"Waiting for actor {text} to end")),
        GroupMap("cpu", Size(34, 37, 18.5), cpu),
    )
    return ClusterMap(Key("ml", name), groups, (text,), THEN)


def _rolling(text):
    changes = ("group gpu: containers[ray-worker].resources.limits.memory  32Gi -> 48Gi", f"env[X]  (none) -> {text}")
    spans = [model.Span(phase, 10 * index, 10 * index + 10) for index, phase in enumerate(model.Phase)]
    training = member(
        "training",
        State.PROGRESSING,
        Phase.BLOCKED,
        blocked=Request("id", "busy", "end running work on pods that have to go", changes),
        timeline=model.Timeline((model.Row("gpu", "slowest", "pod", tuple(spans), True),), "group gpu was slowest"),
        dashboard=Dashboard("ml", "training-head-svc", 8265),
    )
    return Detail(training, (_map("training", text),), Stakes(1, (f"actor {text}",)))


def _broken(text):
    cause = Cause(
        Code.CRASH, f"it keeps crashing: {text}", (text,), "Run: kubectl logs -n ml pod -c ray", pods=("pod",)
    )
    return Detail(member("tuning", State.DEGRADED, Phase.FAILED, causes=(cause,)))


def _workload(kind, name, state, phase, **facts):
    key = Key("serving", name)
    health = model.WorkloadHealth(kind, key, state, OWNER, **facts)
    return Member(Ref(kind, key), health, Size(3, 4, 8, 1), WorkloadState(kind, *key, phase, THEN))


def _service(text):
    def child(name, role, share, status):
        application = model.ApplicationHealth("shop", status, text, (model.DeploymentHealth("Ranker", "HEALTHY"),))
        return model.ChildHealth(name, role, member(name).health, share, (application,))

    clusters = child("shop-a", model.Role.ACTIVE, 70, "RUNNING"), child("shop-b", model.Role.PENDING, 30, "DEPLOYING")
    service = model.ServiceHealth(True, model.Upgrade.INCREMENTAL)
    state = model.WorkloadState.PROGRESSING
    shop = _workload(WorkloadKind.SERVICE, "shop", state, Phase.ROLLING, service=service, clusters=clusters)
    return Detail(shop, (_map("shop-a", text),))


def _job(text):
    run = model.RunHealth(Outcome.FAILED, "eval-x7k2p", started_at=THEN, ended_at=THEN + timedelta(minutes=5))
    causes = (Cause(Code.JOB_FAILED, "the job failed", (text,)),)
    return Detail(_workload(WorkloadKind.JOB, "eval", model.WorkloadState.FAILED, Phase.FAILED, run=run, causes=causes))
