"""The app's state as metrics, for one term as leader. Names and labels are a contract.

The series are made anew for each scrape, so they go with their workload.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from raysync.engine.desired import WorkKey
from raysync.engine.events import Event, Forgotten, RoundFinished
from raysync.engine.handlers.raycluster import work_key
from raysync.engine.informers import Informers
from raysync.plan.model import ClusterPlan
from raysync.spec.model import Key, WorkloadKind
from raysync.state.app_state import AppState, Phase, Verdict, WorkloadState
from raysync.state.kinds import RAYCLUSTER
from raysync.state.snapshot import ObservedCluster
from raysync.sync.pod_counts import Pods, draining_since, planned_pods, ready_pods, wanted_pods


class StateMetrics(Collector):
    def __init__(self, informers: Informers) -> None:
        self._informers = informers
        self._state: AppState | None = None
        self._planned: dict[WorkKey, Pods] = {}

    def state_changed(self, _before: AppState, after: AppState) -> None:
        self._state = after

    def hear(self, event: Event) -> None:
        match event:
            case RoundFinished(plan=ClusterPlan() as plan) if pods := planned_pods(plan):
                self._planned[event.key] = pods
            case RoundFinished() | Forgotten():
                self._planned.pop(event.key, None)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if state := self._state:
            yield from _of_source(state)
            yield from self._of_workloads(state.workloads, datetime.now(UTC))

    def _of_workloads(self, workloads: Sequence[WorkloadState], now: datetime) -> list[GaugeMetricFamily]:
        def family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            # Prometheus gives `namespace` to the namespace that sync runs in, so the workload's is part of its name.
            return GaugeMetricFamily(f"raysync_workload_{name}", meaning, labels=["kind", "workload", *labels])

        phases = family("state", "1 for the state that the workload is in.", "state")
        ready = family("ready_pods", "Its pods that are ready.", "role")
        wanted = family("wanted_pods", "The pods that it should have.", "role")
        blocked = family("blocked_seconds", "How long it has been blocked, or 0.")
        draining = family("draining_seconds", "How long its longest drain has lasted, or 0.")
        for workload in workloads:
            labels = [workload.kind, f"{workload.namespace}/{workload.name}"]
            for phase in Phase:
                phases.add_metric([*labels, phase], workload.phase is phase)
            clusters = self._clusters_of(workload)
            planned = self._planned_for(workload)
            for gauge, pods in ((ready, ready_pods(clusters)), (wanted, planned or wanted_pods(clusters))):
                gauge.add_metric([*labels, "head"], pods.heads)
                gauge.add_metric([*labels, "worker"], pods.workers)
            blocked_since = workload.since if workload.phase is Phase.BLOCKED else None
            blocked.add_metric(labels, _seconds_since(blocked_since, now))
            draining.add_metric(labels, _seconds_since(draining_since(clusters), now))
        return [phases, ready, wanted, blocked, draining]

    def _planned_for(self, workload: WorkloadState) -> Pods | None:
        if workload.kind != RAYCLUSTER.name:
            return None
        return self._planned.get(work_key(Key(workload.namespace, workload.name)))

    def _clusters_of(self, workload: WorkloadState) -> list[ObservedCluster]:
        key = Key(workload.namespace, workload.name)
        if workload.kind == RAYCLUSTER.name:
            return [self._informers.observe(key)]
        return list(self._informers.observe_workload(WorkloadKind(workload.kind), key).children.values())


def _of_source(state: AppState) -> Iterator[GaugeMetricFamily]:
    is_reachable = state.unreachable_since is None
    yield GaugeMetricFamily("raysync_source_reachable", "1 if the last look at the source succeeded.", is_reachable)
    if state.seen:
        verdicts = GaugeMetricFamily("raysync_commit_verdict", "1 for the last commit's verdict.", labels=["verdict"])
        for verdict in Verdict:
            verdicts.add_metric([verdict], state.seen.verdict is verdict)
        yield verdicts


def _seconds_since(moment: datetime | None, now: datetime) -> float:
    """Another replica's clock may have set the moment."""
    return max(0.0, (now - moment).total_seconds()) if moment else 0.0
