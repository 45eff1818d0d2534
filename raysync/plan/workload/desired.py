"""Which RayServices and RayJobs a run concerns. Any doubt about the source prunes nothing."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from raysync.document import Revision, hold_on
from raysync.plan.options import Options
from raysync.problems import Problem, errors_in
from raysync.spec.model import Desired, Key, Workload, WorkloadKind
from raysync.state.snapshot import WorkloadId


@dataclass(frozen=True, slots=True)
class DesiredWorkload:
    kind: WorkloadKind
    key: Key
    # A new commit that says the same of this workload asks for nothing new.
    revision: Revision = field(default=Revision(), compare=False)
    workload: Workload | None = None
    # True only if the whole source was read, and this workload is not in it.
    departed: bool = False
    # Why --prune does not reach it.
    refusal: Problem | None = None
    # The app managed it once, and its kind is no longer switched on.
    switched_off: bool = False
    # Why the objects of its kind could not be listed.
    unlisted: Problem | None = None
    source_has_errors: bool = False
    # By kind and key, whether each companion is, or will be, as the source says.
    companions: Mapping[tuple[str, Key], bool] = field(default_factory=dict)


def desired_workloads(
    desired: Desired | None,
    revision: Revision,
    owned: Collection[WorkloadId],
    switched_on: Collection[WorkloadKind],
    unlisted: Mapping[WorkloadKind, Problem],
    refusal: Problem | None,
    options: Options,
) -> list[DesiredWorkload]:
    """`desired` is None if the source could not be read at all. `refusal` holds for all that has left the source."""
    present = {(each.kind, each.key): each for each in desired.workloads} if desired else {}
    has_errors = not desired or bool(errors_in(desired.problems))

    def one(kind: WorkloadKind, key: Key) -> DesiredWorkload:
        obstacle = unlisted.get(kind)
        if workload := present.get((kind, key)):
            return DesiredWorkload(kind, key, revision, workload, unlisted=obstacle, source_has_errors=has_errors)
        if kind not in switched_on:
            return DesiredWorkload(kind, key, switched_off=True, source_has_errors=has_errors)
        if has_errors:
            return DesiredWorkload(kind, key, unlisted=obstacle)
        held = hold_on(*key, desired.prune_holds if desired else ())
        return DesiredWorkload(kind, key, revision, departed=True, refusal=held or refusal, unlisted=obstacle)

    ordered = sorted({*present, *owned}, key=lambda each: (each[1], each[0]))
    return [one(kind, key) for kind, key in ordered if options.selects_workload(kind, key)]
