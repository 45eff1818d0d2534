"""What a person saw before agreeing. If the same specs would now do more, the plan is stale and nothing is written.

A saved plan and a plan that waited at the prompt are both checked this way.
"""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from raysync.plan.model import Action, Bounds, ClusterPlan, Plan, WorkloadPlan
from raysync.plan.shown_workload import ShownWorkload
from raysync.problems import Problem
from raysync.spec.cluster import COUNT_FIELDS
from raysync.spec.model import Key, WorkloadKind
from raysync.state.kinds import RAYCLUSTER, SERVICE
from raysync.text import count, group_title


class ShownCluster(Struct, frozen=True):
    driver: str
    # The digests that the record may have: before, after, and on the way.
    records: frozenset[str]
    bounds: Bounds
    interrupted: Counter[str]
    jobs: frozenset[str]
    # See `writes_of`. None for a saved plan of a release that did not note them.
    writes: frozenset[str] | None


class ShownPlan(Struct, frozen=True):
    clusters: Mapping[Key, ShownCluster]
    # By kind and key, a digest of each companion's live values.
    companions: Mapping[tuple[str, Key], str]
    workloads: Mapping[tuple[WorkloadKind, Key], ShownWorkload] = {}

    @classmethod
    def of(cls, plan: Plan) -> "ShownPlan":
        clusters = {
            each.key: ShownCluster(
                each.driver,
                frozenset({each.before, each.after}),
                each.bounds,
                interrupted_by_group(each),
                frozenset(each.ends_jobs),
                writes_of(each),
            )
            for each in plan.clusters
        }
        companions = {(each.effect.kind, each.effect.key): each.before for each in plan.companions}
        return cls(clusters, companions, {(each.kind, each.key): ShownWorkload.of(each) for each in plan.workloads})

    def objections(self, now: Plan) -> list[Problem]:
        """Why this plan is stale, given what the same specs would do now."""
        causes = [f"{each.key}: {cause}" for each in now.clusters if (cause := self._excess_of(each))]
        causes += [f"{each.title}: {cause}" for each in now.workloads if (cause := self._excess_of(each))]
        for each in now.companions:
            if each.steps and each.before != self.companions[each.effect.kind, each.effect.key]:
                causes.append(f"the {each.effect.kind} {each.effect.key} has changed")
        return list(map(_stale, causes))

    def objection(self, now: ClusterPlan | WorkloadPlan) -> Problem | None:
        cause = self._excess_of(now)
        return _stale(cause) if cause else None

    def _excess_of(self, now: ClusterPlan | WorkloadPlan) -> str | None:
        if isinstance(now, WorkloadPlan):
            return self.workloads[now.kind, now.key].excess(now)
        return _excess(self.clusters[now.key], now)


def _stale(cause: str) -> Problem:
    return Problem(f"the plan is stale: {cause}", "Make a new plan.")


def interrupted_by_group(plan: ClusterPlan) -> Counter[str]:
    return +Counter({group.name: len(group.interrupted) for group in plan.groups})


def writes_of(plan: ClusterPlan) -> frozenset[str]:
    """Each field that is changed and each Service that is deleted, as the object of "it would now"."""
    writes = set()
    for each in plan.objects:
        if each.kind != RAYCLUSTER.name:
            writes |= {f"change {change.path} of the {each.kind} {each.key.name}" for change in each.changes}
        if each.kind == SERVICE.name and (each.recreate or each.action is Action.DELETE):
            writes.add(f"delete the Service {each.key.name}")
    # After an interrupted run, Git's changes are in the record and show as the RayCluster's.
    of_raycluster = (change for each in plan.objects if each.kind == RAYCLUSTER.name for change in each.changes)
    for change in (*plan.changes, *of_raycluster):
        # Counts move by themselves, and the bounds limit what comes of them.
        if not change.path.startswith((*COUNT_FIELDS, "suspend")):
            writes.add(f"change {change.path} of {group_title(change.group) if change.group else 'the cluster'}")
    return frozenset(writes)


def _excess(shown: ShownCluster, now: ClusterPlan) -> str | None:
    if now.before not in shown.records:
        return "it was changed after the plan was made"
    if now.driver != shown.driver:
        return f"its driver would now be {now.driver}"
    for (group, _), more in (now.bounds - shown.bounds).items():
        return f"it would now delete {count(more, 'pod')} of {group_title(group)} that the plan did not show"
    for group in interrupted_by_group(now) - shown.interrupted:
        return f"it would now end work in {group_title(group)} that the plan did not show"
    for job in now.ends_jobs.keys() - shown.jobs:
        return f"it would now end a job that the plan did not show ({now.ends_jobs[job]})"
    if shown.writes is not None and (unshown := writes_of(now) - shown.writes):
        return f"it would now {min(unshown)}, which the plan did not show"
    return None
