"""Creates the successor of an object that was just deleted, and puts the old one back if that is refused."""

import time
from collections.abc import Callable

from raysync.engine.informers import Informers
from raysync.kube.errors import ApiError, LeaseLost
from raysync.plan.steps import Step
from raysync.problems import Failure
from raysync.state import labels
from raysync.values import replace

# A quota goes on counting a deleted object until its controller has noticed.
_QUOTA_LAG_SECONDS = 5.0
_PAUSE_SECONDS = 0.25


def create_successor(step: Step, take: Callable[[Step], None], informers: Informers) -> None:
    """Raises the refusal of `step`, even if one of its fallbacks was accepted."""
    refusal = _attempt(step, take, informers)
    if not refusal:
        return
    # Its name is taken, perhaps by the old object, which a finalizer holds. The next plan sees what by.
    if informers.find(step.kind, step.key):
        raise refusal
    for fallback in step.fallbacks:
        if not _attempt(fallback, take, informers):
            problem = refusal.problems[0]
            # Not the refusal itself, which may count as worth another attempt, and so another delete.
            raise Failure([replace(problem, cause=f"{problem.cause}; the old {step.kind.name} was put back")])
    raise refusal


def _attempt(step: Step, take: Callable[[Step], None], informers: Informers) -> Failure | None:
    deadline = time.monotonic() + _QUOTA_LAG_SECONDS
    while True:
        try:
            take(step)
            return None
        except LeaseLost:
            raise
        except Failure as failure:
            if _exists(step, informers):
                return None
            if not (isinstance(failure, ApiError) and failure.over_quota) or time.monotonic() > deadline:
                return failure
        time.sleep(_PAUSE_SECONDS)


def _exists(step: Step, informers: Informers) -> bool:
    """The create landed although its answer was lost, or the operator was quicker."""
    live = informers.reread(step.kind, step.key)
    if not live or not step.body or "deletionTimestamp" in live["metadata"]:
        return False
    have, wanted = live["metadata"].get("labels") or {}, step.body["metadata"]["labels"]
    return all(have.get(key) == wanted.get(key) for key in (labels.RAY_CLUSTER, labels.APP))
