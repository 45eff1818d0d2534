"""What a person saw of one RayService or RayJob before agreeing, and whether the same spec would now do more."""

from msgspec import Struct

from raysync.plan.model import Action, Consequence, WorkloadPlan
from raysync.text import group_title

# For each consequence that needs agreement: how to say it, and the shown consequences that agree to it.
_GRAVE = {
    Consequence.IN_PLACE: (
        "be changed in place",
        {Consequence.IN_PLACE, Consequence.SECOND_CLUSTER, Consequence.START},
    ),
    Consequence.START: ("be started", {Consequence.START, Consequence.SECOND_CLUSTER, Consequence.RUN_AGAIN}),
    Consequence.SECOND_CLUSTER: ("start a second cluster", {Consequence.SECOND_CLUSTER}),
    Consequence.RUN_AGAIN: ("run again", {Consequence.RUN_AGAIN}),
    Consequence.STOP: ("be stopped", {Consequence.STOP}),
}


class ShownWorkload(Struct, frozen=True):
    # The digests that the record may have: before, after, and on the way.
    records: frozenset[str]
    consequence: Consequence | None
    # The ids of the work that is ended.
    ends: frozenset[str]
    # See `_writes_of`.
    writes: frozenset[str]

    @classmethod
    def of(cls, plan: WorkloadPlan) -> "ShownWorkload":
        consequence = plan.effect.consequence if plan.effect else None
        return cls(frozenset({plan.before, plan.after}), consequence, frozenset(plan.interrupted), _writes_of(plan))

    def excess(self, now: WorkloadPlan) -> str | None:
        """Why what was shown no longer covers `now`."""
        if now.before not in self.records:
            return "it was changed after the plan was made"
        if now.effect and now.effect.consequence in _GRAVE:
            happening, agreed_by = _GRAVE[now.effect.consequence]
            if self.consequence not in agreed_by:
                return f"it would now {happening}, which the plan did not show"
        if unshown_work := now.interrupted.keys() - self.ends:
            return f"it would now end work that the plan did not show ({now.interrupted[min(unshown_work)]})"
        if unshown := _writes_of(now) - self.writes:
            return f"it would now {min(unshown)}, which the plan did not show"
        return None


def _writes_of(plan: WorkloadPlan) -> frozenset[str]:
    """Each field that is changed and each restart, as the object of "it would now"."""
    writes = set()
    for change in plan.changes:
        if change.group:
            writes.add(f"change {change.path} of {group_title(change.group)}")
        # A job is created suspended and then released. What comes of that field is in the consequence.
        elif change.path != "suspend":
            writes.add(f"change {change.path}")
    if plan.action is Action.ADOPT:
        writes.add("be adopted")
    if plan.action is Action.DELETE:
        writes.add("be deleted")
    for each in plan.effect.deployments if plan.effect else ():
        if each.restarts_replicas:
            writes.add(f"restart the replicas of {'/'.join(filter(None, (each.application, each.deployment)))}")
    return frozenset(writes)
