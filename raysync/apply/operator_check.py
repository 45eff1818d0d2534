"""Whether anything answers the RayClusters that an apply has just created."""

import time

from raysync.engine.informers import Informers
from raysync.plan.model import Plan
from raysync.plan.steps import Verb
from raysync.problems import Problem, warning
from raysync.state.kinds import RAYCLUSTER
from raysync.state.raycluster import NO_OPERATOR, is_tended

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
    deadline = time.monotonic() + _SECONDS
    while True:
        tended = {key.namespace for key in keys if is_tended(informers.observe(key))}
        silent = sorted((written & {key.namespace for key in keys}) - tended)
        if not silent or time.monotonic() > deadline:
            cause = "the RayCluster CRD is installed, but no operator has acted in namespace {} yet"
            return [warning(cause.format(namespace), NO_OPERATOR) for namespace in silent]
        informers.watch(lambda _change: None)
        time.sleep(0.02)
