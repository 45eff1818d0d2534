"""How a commit and its workloads are judged, and what `wait` and `--strict` make of that."""

from datetime import UTC, datetime, timedelta

import pytest

from raysync import json_codec
from raysync.apply.app_state import state_after_run
from raysync.document import Revision
from raysync.engine.desired import NOTHING, UNREADABLE, DesiredState, Reading, WorkKey
from raysync.engine.events import RoundFinished, SourceLoaded
from raysync.health.app import AppHealth, LeaseSighting, SyncPresence, commit_that_decides, presence_of_sync
from raysync.health.model import Cause, Code
from raysync.plan.model import (
    Action,
    Block,
    ClusterPlan,
    CompanionPlan,
    GroupEffect,
    ObjectEffect,
    PinEffect,
    Reason,
    WorkloadPlan,
)
from raysync.plan.options import Options
from raysync.problems import Failure, Problem
from raysync.spec.model import Desired, Key, WorkloadKind
from raysync.state.app_state import AppState, Keeper, Phase, Verdict, WorkloadState, as_config_map, from_config_map
from raysync.state.labels import Owner
from raysync.state.record import Driver
from raysync.status.app_state.standing import of_plan
from raysync.status.app_state.tracker import Tracker
from raysync.status.app_state.verdict import next_state
from raysync.values import replace
from tests.support.companions import config_map
from tests.support.manifests import as_yaml
from tests.support.sources import loaded, write

NOW = datetime(2026, 3, 2, tzinfo=UTC)
OWNER = Owner("prod", "ml")
RAY, SETTINGS = WorkKey("RayCluster.ray.io", "ml", "ray"), WorkKey("ConfigMap", "ml", "settings")
READY = ClusterPlan(RAY.place, Driver.DIRECT, Action.NONE, after="one")
STARTING = replace(READY, groups=(GroupEffect("workers", wanted=2),))
BLOCKED = replace(READY, blocks=(Block(Reason.HEAD, Problem("it needs a new head")),))
APPLIED = CompanionPlan(ObjectEffect(Action.NONE, "ConfigMap", SETTINGS.place))
CRASH = Cause(Code.CRASH, "ray-worker keeps crashing", ("a line of its log",), final=True, pods=("w-0",))
A, B, C = "a" * 40, "b" * 40, "c" * 40


class Leader:
    def __init__(self, state=AppState()):  # noqa: B008
        self.tracker, self._state, self._now = Tracker(), state, NOW

    def read(self, commit, items=None, errors=(), ancestors=(), is_outage=False):
        desired = Desired(problems=tuple(map(Problem, errors)))
        return self.load(Reading(desired, Revision(commit), is_outage, ancestors), items or {RAY: 1})

    def load(self, reading, items):
        self._items, self._revision = items, reading.revision
        self.tracker.hear(SourceLoaded(None, reading, DesiredState(reading.revision, items)))
        return self

    def plan(self, plan, key=RAY, planned_at=None):
        revision = Revision(planned_at) if planned_at else self._revision
        self.tracker.hear(RoundFinished(key, plan, (), {}, False, 0.0, desired=self._items[key], revision=revision))
        return self

    def examine(self, *causes):
        self.tracker.examined(RAY, causes)
        return self

    def publish(self):
        self._now += timedelta(seconds=1)
        self._state = next_state(self._state, self.tracker.findings(), Keeper.SYNC, self._now)
        return self._state


@pytest.fixture
def leader():
    """The commit A is live."""
    leader = Leader().read(A).plan(READY)
    assert leader.publish().live.commit == A
    return leader


def test_a_commit_that_changes_nothing_is_live_without_a_round(leader):
    assert leader.read(B).publish().live.commit == B


def test_a_commit_is_not_live_on_the_strength_of_a_round_for_the_one_before(leader):
    leader.read(B, {RAY: 2})
    assert [leader.publish().seen.verdict for _ in range(2)] == [Verdict.ROLLING] * 2
    assert leader.plan(READY).publish().live.commit == B


def test_a_replaced_pod_does_not_make_a_commit_live_twice(leader):
    before, during = leader.publish(), leader.plan(STARTING).publish()
    assert (during.seen, during.workloads[0].phase) == (before.seen, Phase.ROLLING)


@pytest.mark.parametrize("plan", [BLOCKED, replace(READY, paused=True)])
def test_a_block_or_a_pause_needs_a_person_and_keeps_a_commit_from_being_live(leader, plan):
    state = leader.read(B, {RAY: 2}).plan(plan).publish()
    assert (state.seen.verdict, state.seen.needs_person, state.live.commit) == (Verdict.BLOCKED, True, A)


def test_a_block_that_lifts_by_itself_needs_nobody(leader):
    held = replace(READY, blocks=(Block(Reason.BUSY, Problem("a job runs"), waits=True),))
    seen = leader.read(B, {RAY: 2}).plan(held).publish().seen
    assert (seen.verdict, seen.needs_person) == (Verdict.BLOCKED, False)


def test_a_blocked_companion_is_listed_and_blocks_the_commit(leader):
    refused = replace(APPLIED, blocks=(Block(Reason.OWNER, Problem("it is another app's")),))
    state = leader.read(B, {RAY: 1, SETTINGS: 1}).plan(refused, SETTINGS).publish()
    assert state.seen.reason == "ConfigMap ml/settings: it is another app's"
    assert [each.name for each in state.companions] == ["settings"]


def test_a_commit_that_adds_the_missing_companion_does_not_inherit_the_block(leader):
    leader.plan(BLOCKED).publish()
    assert leader.read(B, {RAY: 1, SETTINGS: 1}).plan(APPLIED, SETTINGS).publish().seen.verdict is Verdict.ROLLING


def test_a_commit_that_changes_a_companion_is_not_live_until_the_workloads_are_planned_with_it(leader):
    leader.read(B, {RAY: 1, SETTINGS: 1}).plan(APPLIED, SETTINGS)
    assert leader.publish().seen.verdict is Verdict.ROLLING
    assert leader.read(B, {RAY: 1, SETTINGS: 1}).publish().seen.verdict is Verdict.ROLLING
    assert leader.plan(READY, planned_at=A).publish().seen.verdict is Verdict.ROLLING
    assert leader.plan(READY).publish().live.commit == B


def test_a_round_with_the_new_companion_counts_even_if_it_ends_before_its_commit_is_told_of(leader):
    leader.plan(READY, planned_at=B).read(B, {RAY: 1, SETTINGS: 1}).plan(APPLIED, SETTINGS)
    assert leader.publish().live.commit == B


def test_a_crash_fails_the_workload_until_its_spec_changes_and_its_log_is_not_published(leader):
    state = leader.plan(STARTING).examine(CRASH).plan(STARTING).publish()
    assert (state.seen.verdict, state.seen.needs_person) == (Verdict.FAILED, True)
    assert state.workloads[0].reason == "ray-worker keeps crashing"
    assert leader.read(B, {RAY: 2}).plan(replace(STARTING, after="two")).publish().seen.verdict is Verdict.ROLLING


def test_a_crash_of_a_pod_that_is_being_replaced_is_no_failure(leader):
    rolling = replace(READY, groups=(GroupEffect("workers", wanted=2, replace=("w-0",)),))
    assert leader.plan(rolling).examine(CRASH).publish().workloads[0].phase is Phase.ROLLING


def test_a_takeover_changes_nothing_at_any_of_its_steps(leader):
    failed = leader.plan(STARTING).examine(CRASH).publish()
    successor = Leader(failed).read(A)
    assert successor.publish() == failed
    assert successor.plan(STARTING).publish() == failed
    assert successor.examine(CRASH).publish() == failed


def test_a_takeover_keeps_the_verdict_while_the_workload_that_gave_it_has_had_no_round(leader):
    other, passing = WorkKey("RayCluster.ray.io", "ml", "other"), Cause(Code.IMAGE_PULL, "it cannot be pulled")
    items = {RAY: 1, other: 1}
    before = leader.read(B, items).plan(STARTING).examine(passing).plan(BLOCKED, other).publish()
    assert Leader(before).read(B, items).plan(STARTING).publish() == before


def test_a_rollback_without_sync_shows_its_pin_and_leaves_the_rest(leader):
    other = WorkKey("RayCluster.ray.io", "ml", "other")
    before = leader.read(B, {RAY: 1, other: 1}).plan(READY, other).publish()
    command = Leader().load(NOTHING, {RAY: 1}).plan(replace(READY, pin=PinEffect(Revision(A), "ann", NOW)))
    findings = command.tracker.findings(without_source=True)
    after = state_after_run(before, findings, Options(OWNER, "ml"), NOW)
    assert (after.seen.commit, after.seen.verdict, after.kept_by) == (B, Verdict.BLOCKED, Keeper.SYNC)
    assert [(each.name, each.pinned_to) for each in after.workloads] == [("other", None), ("ray", A)]


def test_an_apply_of_one_cluster_does_not_make_its_commit_live(leader):
    findings = Leader().read(B).plan(READY).tracker.findings()
    after = state_after_run(leader.publish(), findings, Options(OWNER, "ml", clusters=("ray",)), NOW)
    assert (after.seen.verdict, after.live.commit) == (Verdict.ROLLING, A)


def test_an_outage_does_not_make_a_rejected_commit_live(leader):
    leader.read(B, errors=["a typo"]).publish()
    state = leader.read(B, errors=["Git is down"], is_outage=True).publish()
    assert (state.seen.verdict, state.seen.reason, state.live.commit) == (Verdict.REJECTED, "a typo", A)
    assert state.source_errors == ("Git is down",)
    assert not AppHealth(OWNER, replace(state, seen=state.live), SyncPresence.RUNNING).is_sound


def test_a_commit_that_is_first_judged_during_an_outage_is_not_live(leader):
    leader.read(B, errors=["a typo"]).read(B, errors=["Git is down"], is_outage=True)
    assert [leader.publish().live.commit for _ in range(2)] == [A, A]
    assert leader.read(B, errors=["a typo"]).publish().seen.verdict is Verdict.REJECTED


def test_a_takeover_during_an_outage_keeps_what_is_blocked_and_has_no_record(leader):
    blocked = leader.plan(BLOCKED).publish()
    state = Leader(blocked).load(UNREADABLE, {}).publish()
    assert (state.seen, state.workloads) == (blocked.seen, blocked.workloads)
    assert state.unreachable_since


def test_a_running_job_is_live_and_one_that_is_starting_is_not():
    job = WorkloadPlan(WorkloadKind.JOB, Key("ml", "train"), Action.NONE)
    assert of_plan(replace(job, awaited=Problem("it is running"))).phase is Phase.LIVE
    assert of_plan(replace(job, awaited=Problem("it waits for its cluster to be ready"))).phase is Phase.ROLLING


def test_a_later_commit_decides_for_those_in_it_that_were_never_live(leader):
    state = leader.read(C, errors=["a typo"], ancestors=(B, A)).publish()
    assert commit_that_decides(state, A[:7]).verdict is Verdict.LIVE
    assert commit_that_decides(state, B[:7]).verdict is Verdict.REJECTED
    assert commit_that_decides(state, "d" * 7) is None


def test_a_commit_that_was_forced_away_is_no_longer_live(leader):
    assert commit_that_decides(leader.read(B, {RAY: 2}).publish(), A) is None


@pytest.mark.parametrize(
    ("holder", "silence", "keeper", "expected"),
    [
        ("sync@a", 5, Keeper.SYNC, SyncPresence.RUNNING),
        ("sync@a", 31, Keeper.SYNC, SyncPresence.STOPPED),
        ("", 5, Keeper.SYNC, SyncPresence.STOPPED),
        ("", 500, Keeper.APPLY, SyncPresence.UNUSED),
        ("apply@a", 500, Keeper.APPLY, SyncPresence.UNUSED),
    ],
)
def test_a_stopped_sync_is_told_from_an_app_that_only_uses_apply(holder, silence, keeper, expected):
    lease = LeaseSighting(holder, NOW - timedelta(seconds=silence), 15)
    assert presence_of_sync(lease, AppState(keeper), NOW) is expected


def test_a_thousand_workloads_fit_and_of_more_the_worst_are_kept():
    entries = [WorkloadState("RayCluster", "ml", f"c{n}", Phase.ROLLING, NOW, "x" * 400) for n in range(5000)]
    state = AppState(workloads=tuple(entries[:1000]))
    assert from_config_map(as_config_map(state, OWNER)) == state

    failed = replace(entries.pop(), phase=Phase.FAILED)
    stored = as_config_map(AppState(workloads=(*entries, failed)), OWNER)
    kept = from_config_map(stored)
    assert len(json_codec.encode(stored)) < 2**20
    assert failed in kept.workloads and len(kept.workloads) + kept.omitted == 5000


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "state": {"seen": 3}}', '{"format": 2}'])
def test_a_damaged_or_newer_state_is_refused_by_name(text):
    stored = as_config_map(AppState(), OWNER) | {"data": {"state.json": text}}
    with pytest.raises(Failure, match=r"ml/raysync\.prod\.state"):
        from_config_map(stored)


def test_a_source_cannot_supply_any_apps_state(tmp_path):
    (problem,) = loaded(write(tmp_path, {"a.yaml": as_yaml(config_map("raysync.other.state"))})).problems
    assert problem.is_error and "raysync's own" in problem.cause
