"""A cluster that waits for Kueue. That is a state, and no fault."""

from raysync.drivers.kuberay.queueing import workload_command
from raysync.health.evidence import Evidence
from raysync.health.model import Cause, Code, cause
from raysync.plan.model import Suspension


def why_queued(evidence: Evidence, suspension: Suspension) -> Cause:
    raycluster = evidence.context.observed.raycluster
    assert raycluster
    # Kueue says why it stopped a cluster, as for a preemption, in an Event.
    stopped = [event.get("message", "") for event in evidence.events(raycluster.uid, "Stopped")[-1:]]
    step = f"To see what it waits for, run: {workload_command(evidence.context, 'describe')}"
    return cause(Code.QUEUED, str(suspension), stopped, step)
