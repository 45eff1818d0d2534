"""Says whether something is a member of the fleet, and if so how it is."""

from raysync.health.assess import owner_of
from raysync.health.findings import with_workload_findings
from raysync.health.fleet import Member, Ref
from raysync.health.masked import masked_health
from raysync.health.model import Health, State, WorkloadHealth, WorkloadState
from raysync.kube.client import Client
from raysync.spec.model import WorkloadKind
from raysync.state.app_state import Phase
from raysync.state.kinds import RAYCLUSTER, WORKLOAD_KINDS
from raysync.state.labels import Owner
from raysync.state.record import Driver
from raysync.status.fleet.apps import Apps
from raysync.status.fleet.examiner import Examiner, Findings, is_listed
from raysync.status.fleet.feeds import Feeds
from raysync.status.fleet.scope import Scope
from raysync.status.query import is_left


class Membership:
    def __init__(self, client: Client, scope: Scope, feeds: Feeds, apps: Apps) -> None:
        self._client, self._scope, self._feeds, self._apps = client, scope, feeds, apps
        self._informers = feeds.informers

    def candidates(self) -> set[Ref]:
        clusters = (Ref(RAYCLUSTER.name, key) for key in self._informers.clusters())
        workloads = (Ref(kind.value, key) for kind, key in self._informers.workloads())
        return {*clusters, *workloads, *self._apps.standings}

    def examine(self, ref: Ref, findings: Findings) -> Member | None:
        if ref.kind != RAYCLUSTER.name and ref.kind not in WORKLOAD_KINDS:
            return None
        manager = self._manager(ref)
        standings = self._apps.standings.get(ref, {})
        # What was blocked or has failed at its creation is known only from its app's state.
        wanting = [each for each, standing in sorted(standings.items()) if standing.phase is not Phase.LIVE]
        owner = next((each for each in (manager, *wanting) if each and self._scope.includes(ref.key, each)), None)
        if not owner:
            return None
        self._feeds.need(ref.key.namespace, owner)
        if not self._feeds.shows(ref.key.namespace):
            return None
        standing = standings.get(owner)
        if owner != manager:
            return Member(ref, self._uncreated(ref, owner, standings[owner].phase), standing=standing)
        examiner = Examiner(self._client, self._informers, findings)
        health: Health | WorkloadHealth
        if ref.kind == RAYCLUSTER.name:
            health = masked_health(examiner.cluster(ref.key))
        else:
            health = masked_health(with_workload_findings(examiner.workload(ref), findings.workload))
        self._feeds.need(ref.key.namespace, owner, nodes=examiner.protects_work())
        return Member(ref, health, examiner.size(), standing)

    def exists(self, member: Member) -> bool:
        """False for one that is known only from its app's state."""
        return self._manager(member.ref) == member.health.owner

    def is_overdue_soon(self, ref: Ref) -> bool:
        """A deleted cluster becomes a member again if its pods get stuck."""
        return ref.kind == RAYCLUSTER.name and any(pod.terminating for pod in self._informers.observe(ref.key).pods)

    def _manager(self, ref: Ref) -> Owner | None:
        if ref.kind == RAYCLUSTER.name:
            owner = owner_of(self._informers.observe(ref.key))
            return owner if owner and is_left(self._informers, ref.key, owner) else None
        observed = self._informers.observe_workload(WorkloadKind(ref.kind), ref.key)
        # A cluster outlives its deleted workload for a moment.
        may_exist = observed.record or observed.live or not is_listed(self._informers, ref)
        return observed.manager if may_exist else None

    def _uncreated(self, ref: Ref, owner: Owner, phase: Phase) -> Health | WorkloadHealth:
        state = State.PROGRESSING if phase is Phase.ROLLING else State.DEGRADED
        notes = ("it has not been created by this app",)
        if ref.kind != RAYCLUSTER.name:
            return WorkloadHealth(WorkloadKind(ref.kind), ref.key, WorkloadState(state), owner, notes=notes)
        driver = Driver.KUBERAY if self._informers.lists(RAYCLUSTER, ref.key.namespace) else Driver.DIRECT
        return Health(ref.key, driver, state, owner, notes=notes)


def is_unwell(health: Health | WorkloadHealth) -> bool:
    """Whether Events and logs may say more about it."""
    if isinstance(health, Health):
        return health.state not in (State.READY, State.SUSPENDED)
    if any(each.health and is_unwell(each.health) for each in health.clusters):
        return True
    if health.run and health.run.outcome:
        # Only a submission that failed leaves anything to look up.
        return any("SubmissionFailed" in each.summary for each in health.causes)
    return health.state in (WorkloadState.PROGRESSING, WorkloadState.DEGRADED, WorkloadState.QUEUED)
