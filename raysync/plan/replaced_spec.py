"""Notes on the write of a record which spec it replaces, and whether that spec became ready."""

from collections.abc import Sequence

from raysync.plan.steps import Step
from raysync.spec.model import WorkloadKind
from raysync.state.earlier_specs import Replaced
from raysync.state.record import Record
from raysync.state.snapshot import Object
from raysync.state.workload_record import WorkloadRecord
from raysync.values import replace


def replacing_cluster_spec(step: Step, old: Record, new: Record) -> Step:
    """The new record may be the first to note that the old spec's pods came up."""
    proven = {*old.last_ready.items(), *new.last_ready.items()}
    groups = [group for group in old.cluster.groups if group.replicas]
    became_ready = bool(groups) and all((group.name, group.template.hash) in proven for group in groups)
    return replace(step, replaces=Replaced(old, became_ready, followed_by_blocked=new.blocked is not None))


def replacing_workload_spec(steps: Sequence[Step], old: WorkloadRecord, live: Object | None) -> list[Step]:
    became_ready = _has_succeeded(old, live) if old.kind is WorkloadKind.JOB else _is_serving_it(live)
    return [replace(step, replaces=Replaced(old, became_ready)) for step in steps]


def _has_succeeded(record: WorkloadRecord, live: Object | None) -> bool:
    from raysync.state.rayjob import Outcome, job_status, run_in

    run = run_in(record.memory)
    if run and run.outcome:
        return run.outcome is Outcome.SUCCEEDED
    is_that_run = run is not None and live is not None and run.uid in ("", live.uid)
    return is_that_run and live is not None and job_status(live.body).outcome is Outcome.SUCCEEDED


def _is_serving_it(live: Object | None) -> bool:
    """During an upgrade it is the spec before that one which serves."""
    from raysync.state.rayservice import LiveRayService

    service = LiveRayService(live) if live else None
    if not service or not service.active or service.pending or not service.is_ready:
        return False
    return all(each.is_running for each in service.active.applications.values())
