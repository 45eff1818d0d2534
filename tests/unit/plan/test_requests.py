"""Restarts, overrides, pauses and adoptions, under both drivers, and with a crash after each write."""

from datetime import timedelta
from itertools import count, islice

import pytest

from raysync.plan.model import Reason
from raysync.plan.requests.scaling import why_not_scaled
from raysync.spec import manifest_digest
from raysync.spec.model import HEAD, Key
from raysync.state import labels
from raysync.state.kinds import RECORD, REQUESTS
from raysync.state.labels import Owner
from raysync.state.record import packed, record_name
from raysync.state.requests import (
    Adoption,
    Asked,
    Pause,
    Restart,
    Scale,
    Subject,
    requests_from,
    requests_name,
    requests_secret,
    slot_data,
    stamp,
)
from tests.support.manifests import cluster, group, head
from tests.support.simulator import KEY, OPTIONS, Simulator

SUBJECT = Subject("RayCluster", KEY)
SECRET = Key("ml", requests_name(OPTIONS.owner, SUBJECT))
SYNC = {"continuous": True}
HOUR = 3600

drivers = pytest.mark.parametrize("driver", ["direct", "kuberay"])


def running(driver="direct", *groups, **fields):
    sim = Simulator(driver)
    sim.up(cluster(*(groups or [group(replicas=3), group("other", 1)]), **fields))
    return sim


def ask(sim, request):
    changes = {request.slot: request}
    if sim.kubernetes.get(REQUESTS, SECRET):
        sim.kubernetes.patch(REQUESTS, SECRET, {"data": slot_data(changes)})
    else:
        sim.kubernetes.create(REQUESTS, "ml", requests_secret(OPTIONS.owner, SUBJECT, changes), "raysync")


def alice(sim):
    return Asked("alice", sim.now().replace(microsecond=0))


def requests(sim):
    return sim.kubernetes.snapshot.observe(KEY).requests


def restart(sim, name="workers", consent=False):
    spec = manifest_digest(sim.record.manifest) if consent else None
    ask(sim, Restart(alice(sim), name, frozenset(sim.uids(name).values()), spec))


def scale(sim, replicas):
    ask(sim, Scale(alice(sim), "workers", replicas, sim.now() + timedelta(hours=1)))


def annotate(sim, value):
    sim.kubernetes.patch(RECORD, Key("ml", record_name(KEY)), {"metadata": {"annotations": {labels.PAUSED: value}}})


def pause(sim, hours=None):
    asked = alice(sim)
    annotate(sim, stamp(asked.at))
    until = asked.at + timedelta(hours=hours) if hours else None
    ask(sim, Pause(asked, until, "disk swap", sim.record.uid, sim.record.version))


def sync(sim):
    for _ in range(4):
        left = sim.apply(**SYNC)
    return left


def after_each_crash(prepare):
    """Yields a world for each write: raysync died after that write, and another has finished."""
    for writes in count(1):
        sim = prepare()
        taken = list(islice(sim.rounds(**SYNC), writes))
        sim.forget()
        sync(sim)
        yield sim
        if len(taken) < writes:
            assert writes > 1
            return


@drivers
@pytest.mark.parametrize("git_is_down", [False, True])
def test_a_restart_replaces_each_named_pod_exactly_once_whenever_raysync_dies(driver, git_is_down):
    def prepare():
        sim = running(driver)
        sim.before = sim.pods()
        sim.desired = None if git_is_down else sim.desired
        restart(sim)
        return sim

    for sim in after_each_crash(prepare):
        kept = {pod.uid for pod in sim.before} & {pod.uid for pod in sim.pods()}
        assert kept == {pod.uid for pod in sim.before if pod.group != "workers"}
        assert len(sim.deleted) == 3
        assert sorted(pod.hash for pod in sim.pods()) == sorted(pod.hash for pod in sim.before)
        assert not requests(sim).uid


@drivers
@pytest.mark.parametrize("git_is_down", [False, True])
def test_a_restart_leaves_a_busy_worker_until_somebody_approves(driver, git_is_down):
    sim = running(driver, group(replicas=1))
    before = sim.uids()
    sim.busy = {sim.names("workers")[0]}
    sim.desired = None if git_is_down else sim.desired
    restart(sim)
    for _ in range(5):
        plan = sim.round(**SYNC)
        sim.ray.seconds += 120
    assert sim.uids() == before
    assert "a restart of group workers (asked by alice" in plan.requests[0]
    sim.approve()
    assert not sync(sim).changed
    assert len(sim.deleted) == 1 and not sim.record.blocked


@drivers
def test_the_head_restarts_only_with_consent(driver):
    sim = running(driver)
    before = sim.uids()
    restart(sim, HEAD)
    assert [block.reason for block in sync(sim).blocks] == [Reason.HEAD]
    assert sim.uids() == before
    restart(sim, HEAD, consent=True)
    assert not sync(sim).changed
    assert set(before.values()).isdisjoint(sim.uids().values())
    assert len(sim.deleted) == len(before)


def test_consent_to_restart_the_head_lets_no_commit_through():
    sim = running()
    before = sim.uids()
    restart(sim, HEAD, consent=True)
    sim.commit(cluster(group(replicas=3), group("other", 1), head=head(memory="2Gi")))
    assert [block.reason for block in sync(sim).blocks] == [Reason.HEAD]
    assert sim.uids() == before


@drivers
@pytest.mark.parametrize("replicas", [1, 5])
def test_an_override_holds_and_runs_out_while_git_is_down_whenever_raysync_dies(driver, replicas):
    def scaling():
        sim = running(driver)
        sim.desired = None
        scale(sim, replicas)
        return sim

    def expiring():
        sim = scaling()
        sync(sim)
        sim.ray.seconds += HOUR
        return sim

    for sim in after_each_crash(scaling):
        assert (len(sim.pods("workers")), len(sim.deleted)) == (replicas, max(0, 3 - replicas))
        left = sim.plan(**SYNC)
        assert not left.steps and 0 < left.recheck_seconds <= HOUR
    for sim in after_each_crash(expiring):
        assert (len(sim.pods("workers")), len(sim.deleted)) == (3, 2)
        assert not requests(sim).uid


@drivers
def test_an_override_outlasts_commits_and_its_end_spares_busy_workers(driver):
    sim = running(driver)
    scale(sim, 5)
    assert not sim.commit(cluster(group(replicas=2))).apply().changed
    assert len(sim.pods("workers")) == 5
    sim.busy = set(sim.names("workers"))
    sim.ray.seconds += HOUR
    for _ in range(5):
        sim.round()
        sim.tick()
    assert len(sim.pods("workers")) == 5
    sim.busy = set()
    sim.apply()
    assert len(sim.pods("workers")) == 2


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (cluster(group("gpu")), "no worker group workers"),
        (cluster(group(fields={"maxReplicas": 3})), "above the maxReplicas"),
        (cluster(group(replicas=6, fields={"minReplicas": 5})), "below the minReplicas"),
        (cluster(group(), enableInTreeAutoscaling=True), "the autoscaler"),
        (cluster(group(), suspend=True), "suspended"),
        (cluster(group(), labels={"kueue.x-k8s.io/queue-name": "q"}), "Kueue"),
        (cluster(group(), labels={"volcano.sh/queue-name": "q"}), "gang"),
        (
            cluster(group(), annotations={"raysync.dev/ignore-fields": "spec.workerGroupSpecs[workers].replicas"}),
            "another",
        ),
    ],
)
def test_a_count_that_cannot_hold_is_refused_with_a_remedy(manifest, cause):
    problem = why_not_scaled(Simulator().commit(manifest).desired.clusters[0], "workers", 4)
    assert cause in problem.cause and problem.remedy


def test_an_override_gives_way_to_bounds_that_git_sets_later_and_says_so():
    sim = running()
    scale(sim, 5)
    left = sim.commit(cluster(group(replicas=3, fields={"maxReplicas": 4}))).apply()
    assert len(sim.pods("workers")) == 3
    assert "has no effect: 5 is above the maxReplicas" in left.notes[-1]


def test_a_pause_outlives_its_record_and_returns_to_the_rebuilt_one():
    sim = running()
    pause(sim)
    sim.lose_record()
    sim.lose(sim.names("workers")[0])
    left = sync(sim)
    assert left.paused and "paused: disk swap (asked by alice" in left.notes[0]
    assert len(sim.pods("workers")) == 2
    sim.apply()
    assert sync(sim).paused and sim.record.paused
    annotate(sim, None)
    assert not sync(sim).paused and not requests(sim).uid


def test_a_pause_runs_out_whenever_raysync_dies():
    sim = running()
    pause(sim, hours=1)
    assert 0 < sync(sim).recheck_seconds <= HOUR
    sim.lose(sim.names("workers")[0])
    sim.ray.seconds += HOUR
    while steps := sim.plan(**SYNC).steps:
        sim.take(min(steps, key=lambda step: step.stage))
        sim.tick()
    assert len(sim.pods("workers")) == 3
    assert not sim.record.paused and not requests(sim).uid


def test_a_pause_of_an_earlier_release_does_not_end_with_the_timed_one_that_it_replaced():
    sim = running()
    pause(sim, hours=1)
    annotate(sim, "2000-01-01T00:00:00Z")
    sim.ray.seconds += HOUR
    assert sync(sim).paused and not requests(sim).uid


def test_a_pause_is_not_dropped_while_the_watch_of_its_record_lags():
    sim = running()
    ask(sim, Pause(alice(sim), None, "", sim.record.uid, sim.record.version + 1))
    assert sim.plan(**SYNC).paused
    assert all(step.kind != REQUESTS for step in sim.plan(**SYNC).steps)


@drivers
def test_requests_go_with_their_cluster(driver):
    sim = running(driver)
    scale(sim, 4)
    sim.commit().apply(prune=True, allow_empty=True)
    assert not sim.record and not requests(sim).uid


def test_an_apply_with_nothing_to_do_does_not_write_to_tidy_requests():
    sim = running()
    scale(sim, 3)
    sim.ray.seconds += HOUR
    plan = sim.plan()
    assert plan.routine or not plan.steps


def of_another_app(driver):
    sim = Simulator(driver)
    sim.up(cluster(group()), owner=Owner("old", "ml"))
    sim.before = sim.uids()
    assert "raysync approve raycluster/ml/ray" in sync(sim).blocks[0].problem.remedy
    return sim


def approve_adoption(sim):
    ask(sim, Adoption(alice(sim), requests(sim).proposal.takeover))
    return sim


@drivers
def test_an_approved_adoption_is_finished_whenever_raysync_dies_and_is_then_spent(driver):
    for sim in after_each_crash(lambda: approve_adoption(of_another_app(driver))):
        assert not sim.plan(**SYNC).changed and sim.record.owner == OPTIONS.owner
        assert sim.uids() == sim.before
        assert driver == "kuberay" or {pod.owner for pod in sim.pods()} == {OPTIONS.owner}
        assert not requests(sim).uid


@drivers
def test_an_approval_adopts_nothing_under_a_commit_that_was_not_shown(driver):
    sim = approve_adoption(of_another_app(driver))
    sim.commit(cluster(group(replicas=1)))
    assert [block.reason for block in sync(sim).blocks] == [Reason.OWNER]
    assert sim.uids() == sim.before and not requests(sim).adoption
    assert "group workers: 1 pod kept, 1 deleted" in requests(sim).proposal.effects


def test_an_approval_adopts_no_pod_that_was_not_shown():
    sim = approve_adoption(of_another_app("direct"))
    sim.lose(sim.names("workers")[0])
    sim.apply(owner=Owner("old", "ml"))
    assert [block.reason for block in sync(sim).blocks] == [Reason.OWNER]


def test_a_request_of_a_later_release_is_ignored_and_kept():
    sim = running()
    scale(sim, 5)
    sim.kubernetes.patch(REQUESTS, SECRET, {"data": packed({"format": 2}, "scale.other")})
    sim.ray.seconds += HOUR
    assert "scale.other cannot be read" in sync(sim).notes[0]
    assert (requests(sim).slots, requests(sim).unreadable) == ({}, ("scale.other",))


def test_requests_read_back_as_they_were_written():
    asked = alice(Simulator())
    written = [Pause(asked, asked.at, "why", "uid", 7), Restart(asked, "a.b", frozenset("xy"), "spec")]
    written.append(Scale(asked, "gpu", 0, asked.at))
    slots = {each.slot: each for each in written}
    read = requests_from(requests_secret(OPTIONS.owner, SUBJECT, slots))
    assert (read.owner, read.subject, read.slots) == (OPTIONS.owner, SUBJECT, slots)


@drivers
def test_an_approval_does_not_pass_for_the_workers_that_go_when_an_override_runs_out(driver):
    def held_for_a_while():
        for _ in range(5):
            plan = sim.round(**SYNC)
            sim.ray.seconds += 120
        return [block.reason for block in plan.blocks]

    sim = running(driver)
    scale(sim, 5)
    sync(sim)
    sim.busy = {*sim.names("workers"), *sim.names("other")}
    restart(sim, "other")
    assert held_for_a_while() == [Reason.BUSY]
    sim.approve()
    sim.ray.seconds += HOUR
    assert held_for_a_while() == [Reason.BUSY]
    assert not sim.deleted
    sim.approve()
    sync(sim)
    assert len(sim.pods("workers")) == 3
