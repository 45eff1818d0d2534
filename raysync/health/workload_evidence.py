"""What the diagnosis of a RayService or RayJob goes by, beside the health of its clusters."""

from dataclasses import dataclass
from typing import Protocol

from raysync.document import Json
from raysync.health.assess import recorded_context
from raysync.health.evidence import Evidence, PodLookups
from raysync.health.model import Health
from raysync.lazy import lazy
from raysync.plan.lookups import Lookups
from raysync.spec.model import Key, WorkloadKind
from raysync.state.snapshot import ObservedCluster, ObservedWorkload
from raysync.state.workload_record import WorkloadRecord
from raysync.values import replace


class WorkloadLookups(PodLookups, Protocol):
    def submitters(self, rayjob: Json) -> list[Json]:
        """The pods that submit this run of a RayJob, oldest first."""

    def examine_child(self, cluster: Key, *, ask_ray: bool, timeline: bool) -> Health | None:
        """None if it has neither a RayCluster nor a pod."""

    def operator_known(self, namespace: str) -> bool:
        """Whether an operator has ever written to any RayCluster there."""


@dataclass
class WorkloadEvidence:
    kind: WorkloadKind
    key: Key
    observed: ObservedWorkload
    lookups: Lookups
    workload_lookups: WorkloadLookups
    # False if these credentials may not list its kind. A missing object then proves nothing.
    is_listed: bool = True
    ask_ray: bool = False
    timeline: bool = False

    @property
    def record(self) -> WorkloadRecord | None:
        return self.observed.record if isinstance(self.observed.record, WorkloadRecord) else None

    @lazy
    def general(self) -> Evidence:
        """For Events, logs, and pods that are part of no cluster."""
        return Evidence(recorded_context(self.key, ObservedCluster(), self.lookups), self.workload_lookups)

    def child(self, name: str) -> Health | None:
        key = Key(self.key.namespace, name)
        return self.workload_lookups.examine_child(key, ask_ray=self.ask_ray, timeline=self.timeline)


def without_final_causes(health: Health | None, but_of: str | None = None) -> Health | None:
    """For a cluster whose faults need not hold its workload up. Those of the group `but_of` stay final."""
    if not health:
        return None
    causes = (each if but_of in each.groups else replace(each, final=False) for each in health.causes)
    return replace(health, causes=tuple(causes))
