"""Whether anything answers the RayClusters, RayServices and RayJobs that an apply has just created."""

import time

from raysync.engine.informers import Informers
from raysync.plan.model import Plan
from raysync.plan.steps import Verb
from raysync.problems import Problem, warning
from raysync.state.kinds import RAYCLUSTER, WORKLOAD_KINDS
from raysync.state.raycluster import NO_OPERATOR, is_tended
from raysync.state.snapshot import WorkloadId
from raysync.state.workload_operator import is_seen_by_operator

_SECONDS = 3.0


def check_operator(informers: Informers, plan: Plan) -> list[Problem]:
    """One sign of life in each namespace is enough, and an operator gives it within milliseconds."""
    keys = [each.key for each in plan.clusters if informers.observe(each.key).raycluster]
    written = {
        step.key.namespace
        for each in plan.clusters
        for step in each.steps
        if (step.kind, step.verb) == (RAYCLUSTER, Verb.APPLY)
    }
    created = [
        (each.kind, each.key)
        for each in plan.workloads
        if any((step.kind, step.verb) == (WORKLOAD_KINDS[each.kind], Verb.CREATE) for step in each.steps)
    ]
    deadline = time.monotonic() + _SECONDS
    while True:
        tended = {key.namespace for key in keys if is_tended(informers.observe(key))}
        silent = sorted((written & {key.namespace for key in keys}) - tended)
        unanswered = _unanswered(informers, created, tended)
        if not (silent or unanswered) or time.monotonic() > deadline:
            cause = "the {} CRD is installed, but no operator has acted in namespace {} yet"
            found = [warning(cause.format(RAYCLUSTER.name, namespace), NO_OPERATOR) for namespace in silent]
            return found + [warning(cause.format(*each), "Start the KubeRay operator there.") for each in unanswered]
        informers.watch(lambda _change: None)
        time.sleep(0.02)


def _unanswered(informers: Informers, created: list[WorkloadId], tended: set[str]) -> list[tuple[str, str]]:
    """The kind and namespace of each new workload that is in no namespace where an operator has shown itself."""
    observed = {each: informers.observe_workload(*each) for each in created}
    tended = tended | {key.namespace for (_, key), each in observed.items() if is_seen_by_operator(each)}
    tended |= {key.namespace for _, key in created if informers.observe(key).operator_known()}
    return sorted(
        {(kind, key.namespace) for (kind, key), each in observed.items() if each.live and key.namespace not in tended}
    )
