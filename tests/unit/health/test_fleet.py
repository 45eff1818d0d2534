"""The web view's pod maps, rolls and stakes, and how health from the watches is joined with earlier looks."""

from datetime import UTC, datetime

import pytest

from raysync.health.assess import recorded_context
from raysync.health.findings import WorkloadFindings, basis_of, with_findings, with_workload_findings
from raysync.health.fleet import PodMark, Size
from raysync.health.masked import masked_entry, masked_state
from raysync.health.model import Cause, Code, GroupHealth, Health, State, WorkloadHealth, WorkloadState
from raysync.health.pod_map import cluster_map, stakes_of
from raysync.health.sizes import group_size
from raysync.masking import remember_secret
from raysync.spec import cluster_from
from raysync.spec.model import WorkloadKind
from raysync.state import app_state
from raysync.state.activity import Answer
from raysync.state.history import Commit, Entry
from raysync.state.pod import Pod
from raysync.state.record import Driver, Request
from raysync.values import replace
from tests.support.manifests import cluster, group
from tests.support.simulator import KEY, Simulator
from tests.unit.health.test_leaving import cordon_one, health
from tests.unit.plan.test_draining import spec

NOW = datetime(2026, 1, 1, tzinfo=UTC)
WATCHED = Health(KEY, Driver.DIRECT, State.PROGRESSING)
CRASH = Cause(Code.CRASH, "it exits with 1", groups=("workers",), pods=("a", "b"))


@pytest.fixture(params=["direct", "kuberay"])
def sim(request):
    return Simulator(request.param)


def mapped(sim, seen_at=NOW, unasked=()):
    context = recorded_context(KEY, sim.kubernetes.snapshot.observe(KEY), sim)
    return cluster_map(context, health(sim, ask_ray=bool(seen_at)), seen_at, unasked)


def pod(name, **fields):
    return Pod(name, name, KEY, "workers", "hash", **fields)


def test_a_roll_says_which_work_it_waits_for(sim):
    cordoned, other = cordon_one(sim)
    head, workers = mapped(sim).groups
    assert {each.name: each.mark for each in workers.pods} == {cordoned: PodMark.DRAINING, other: PodMark.BUSY}
    assert all(each.is_outdated for each in workers.pods)
    assert (head.roll, workers.roll.done) == (None, 0)
    assert workers.roll.waits_for.endswith(f" on {cordoned} to end")

    sim.ray.tasks = {}
    sim.apply()
    assert [(each.roll, {pod.mark for pod in each.pods}) for each in mapped(sim).groups] == 2 * [
        (None, {PodMark.READY})
    ]


def test_an_answer_from_before_a_pod_was_ready_says_nothing_of_it(sim):
    sim.up(spec(1))
    sim.busy = set(sim.names("workers"))
    shown = mapped(sim, unasked={each.uid for each in sim.kubernetes.snapshot.observe(KEY).pods})
    (worker,) = shown.groups[1].pods
    assert (worker.mark, worker.work, worker.is_unasked) == (PodMark.READY, (), True)
    assert not stakes_of(Request("1", "head", ""), [shown]).is_work_known


def test_stakes_name_the_held_workers_or_else_every_pod_and_job(sim):
    sim.up(spec(1))
    (held,) = sim.names("workers")
    sim.jobs, sim.busy = ["training"], {held}
    sim.commit(spec(1, "2Gi")).round()
    busy, head, invalid = (stakes_of(Request("1", code, ""), [mapped(sim)]) for code in ("busy", "head", "invalid"))
    assert (busy.pods, [each.endswith(f" on {held}") for each in busy.work], busy.is_work_known) == (1, [True], True)
    assert (head.pods, len(head.work), invalid) == (2, 2, None)
    assert not stakes_of(Request("1", "head", ""), [mapped(sim, seen_at=None)]).is_work_known


@pytest.mark.parametrize("answer", [Answer.FAILED, Answer.UNREACHABLE])
def test_work_that_ray_has_not_told_is_not_shown_as_none(sim, answer):
    sim.up(spec())
    sim.ray.answer = answer
    shown = mapped(sim)
    assert (shown.work_seen_at, bool(shown.work_unknown)) == (None, True)


def test_a_head_that_is_starting_is_not_taken_for_a_fault_of_the_network(sim):
    sim.up(spec())
    sim.ray.answer = Answer.FAILED
    observed = sim.kubernetes.snapshot.observe(KEY)
    starting = replace(observed, pods=tuple(replace(each, ready=False) for each in observed.pods))
    shown = cluster_map(recorded_context(KEY, starting, sim), health(sim, ask_ray=False), NOW)
    assert shown.work_unknown.cause.startswith("The head is not ready")


def test_a_size_counts_every_wanted_pod_and_any_make_of_gpu():
    workers = group(replicas=3, fields={"minReplicas": 0, "maxReplicas": 3})
    workers["template"]["spec"]["containers"][0]["resources"] = {
        "requests": {"cpu": "500m"},
        "limits": {"cpu": "4", "amd.com/gpu": "2"},
    }
    counted = GroupHealth("workers", wanted=3, ready=1, outdated=0)
    assert group_size(counted, cluster_from(cluster(workers, namespace="ml"))) == Size(1, 3, 1.5, 6)
    assert group_size(counted, None) == Size(1, 3)


def test_a_cause_lasts_only_while_one_of_its_pods_is_unwell():
    looked = replace(WATCHED, causes=(CRASH,))
    joined = with_findings(WATCHED, [pod("a", ready=True), pod("b")], looked, None)
    assert (joined.state, joined.causes) == (State.DEGRADED, (replace(CRASH, pods=("b",)),))
    assert with_findings(WATCHED, [pod("a", ready=True), pod("c")], looked, None) == WATCHED


def test_a_pod_that_fails_shows_before_anybody_has_looked_at_it():
    pulling = replace(WATCHED, causes=(Cause(Code.PULLING, "pulling", groups=("workers",), pods=("a",)),))
    joined = with_findings(WATCHED, [pod("a", trouble="ErrImagePull")], pulling, None)
    assert (joined.state, [each.code for each in joined.causes]) == (State.DEGRADED, [Code.IMAGE_PULL])


def test_why_pods_are_missing_lasts_only_while_they_are():
    missing = replace(WATCHED, causes=(Cause(Code.NOT_CREATED, "missing", groups=("workers",)),))
    looked = replace(WATCHED, causes=(Cause(Code.QUOTA, "refused", groups=("workers", "gpu")),))
    assert with_findings(missing, [], looked, None).causes == looked.causes
    assert with_findings(WATCHED, [], looked, None).causes == ()


def test_a_look_at_a_workload_holds_until_the_watches_say_something_else():
    watched = WorkloadHealth(WorkloadKind.JOB, KEY, WorkloadState.PROGRESSING, causes=(Cause(Code.STARTING, "soon"),))
    looked = replace(watched, state=WorkloadState.DEGRADED, causes=(CRASH,))
    found = WorkloadFindings(basis_of(watched), looked)
    assert with_workload_findings(watched, found) == looked
    running = replace(watched, state=WorkloadState.RUNNING, causes=())
    assert with_workload_findings(running, found) == running


def test_stored_text_is_masked_with_what_this_process_knows():
    remember_secret(secret := "correct-horse-battery")
    commit = app_state.CommitState("abc", secret, app_state.Verdict.FAILED, NOW, secret)
    standing = app_state.WorkloadState("RayJob", "ml", "a", app_state.Phase.FAILED, NOW, secret, overrides=(secret,))
    state = app_state.AppState(seen=commit, live=commit, source_errors=(secret,), workloads=(standing,))
    entry = Entry("commit", secret, by=secret, details=(secret,), commit=Commit("abc", secret), setbacks=(secret,))
    assert secret not in repr([masked_state(replace(state, companions=(standing,))), masked_entry(entry)])
