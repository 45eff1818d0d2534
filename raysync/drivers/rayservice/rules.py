"""The rules for a RayService."""

from raysync.plan.model import FieldChange
from raysync.plan.workload.context import Decision, WorkloadContext
from raysync.plan.workload.diff import workload_changes
from raysync.spec.model import Workload


class ServiceRules:
    def changes(self, old: Workload, new: Workload) -> list[FieldChange]:
        return workload_changes(old, new, "rayClusterConfig", ())

    def towards(self, context: WorkloadContext, wanted: Workload) -> Decision:
        if context.live and context.recorded and context.recorded.manifest == wanted.manifest:
            return Decision()
        return Decision(write=wanted.manifest)

    def removal(self, context: WorkloadContext) -> Decision:
        return Decision(delete=context.live is not None and not context.live.terminating)
