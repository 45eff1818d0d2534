"""How workers leave Ray, under either driver. The simulated Ray notes any pod that goes while it could have work."""

import pytest

from raysync.plan.model import Reason
from raysync.spec import Key
from raysync.state.activity import Answer
from raysync.state.drain import DrainKind, Phase
from raysync.state.kinds import POD
from raysync.values import replace
from tests.support.manifests import cluster, group, head
from tests.support.simulator import Simulator
from tests.support.virtual_sync import VirtualSync

CORDON, IF_IDLE = DrainKind.CORDON, DrainKind.IF_IDLE


@pytest.fixture(params=["direct", "kuberay"])
def sim(request):
    simulator = Simulator(request.param)
    yield simulator
    assert simulator.ray.lost == getattr(simulator, "may_lose", [])


def spec(replicas=2, memory="1Gi", hosts=1, suspend=False, **policy):
    annotations = {f"raysync.dev/{name.replace('_', '-')}": value for name, value in policy.items()}
    workers = group(replicas=replicas, memory=memory, fields={"numOfHosts": hosts})
    return cluster(workers, annotations=annotations, suspend=suspend)


def sync(sim, seconds, each_second=lambda: None, **flags):
    for _ in range(seconds):
        plan = sim.round(continuous=True, **flags)
        sim.tick()
        each_second()
    return plan


def stream(sim, seconds=3):
    sim.jobs, sim.ray.task_seconds = ["stream"], seconds
    sim.tick()


def workers_of(plan):
    return next(each for each in plan.groups if each.name == "workers")


def is_replaced(sim, before):
    return len(sim.uids("workers")) == len(before) - 1 and not set(sim.uids("workers").values()) & set(before.values())


def test_an_idle_worker_is_deleted_only_after_ray_has_let_it_go(sim):
    sim.up(spec())
    first = sim.commit(spec(1)).round()
    assert (workers_of(first).idle, first.blocks, sim.deleted) == (True, (), [])
    assert [kind for _, kind in sim.ray.requests] == [IF_IDLE]
    sim.apply()
    assert [pod.name for pod in sim.deleted] == [sim.ray.requests[0][0]]


def test_making_a_plan_drains_nothing(sim):
    sim.up(spec())
    stream(sim)
    shown = workers_of(sim.commit(spec(memory="2Gi")).plan())
    assert (len(shown.draining), shown.held, sim.ray.requests) == (2, {}, [])


@pytest.mark.parametrize("miss_chance", [0, 0.5, 0.9])
def test_a_roll_under_a_stream_loses_no_task_whatever_the_lists_miss(sim, miss_chance):
    before = sim.up(spec())
    stream(sim)
    sim.ray.miss_chance = miss_chance
    sync(sim.commit(spec(memory="2Gi")), 120)
    assert is_replaced(sim, before)


@pytest.mark.parametrize(
    ("holder", "named"), [("busy", "actor Trainer"), ("bundles", "a bundle"), ("objects", "1 MiB")]
)
def test_what_cannot_move_is_held_and_named_and_never_cordoned(sim, holder, named):
    before = sim.up(spec(3))
    kept = sim.names("workers")[-1]
    getattr(sim.ray, holder).add(kept)
    plan = sync(sim.commit(spec(3, "2Gi")), 60)
    assert [(name, named in work[0]) for name, work in workers_of(plan).held.items()] == [(kept, True)]
    assert (plan.blocks[0].reason, sim.ray.cordoned, len(sim.deleted)) == (Reason.BUSY, set(), 2)

    getattr(sim.ray, holder).clear()
    sync(sim, 40)
    assert is_replaced(sim, before)


def test_a_cordon_is_noted_on_the_pod_before_ray_hears_of_it(sim):
    sim.up(spec())
    stream(sim)
    for step in sim.commit(spec(memory="2Gi")).rounds():
        if step.kind == POD:
            break
    assert [pod.drain.phase for pod in sim.pods() if pod.drain] == [Phase.CORDONING]
    assert sim.ray.requests == []


def test_a_cordoned_worker_is_replaced_even_after_a_revert(sim):
    before = sim.up(spec())
    stream(sim, 20)
    sim.commit(spec(memory="2Gi")).round()
    (cordoned,) = sim.ray.cordoned
    sim.forget()
    sync(sim.commit(spec()), 40)
    assert [pod.name for pod in sim.deleted] == [cordoned]
    assert (len(sim.pods()), len(set(sim.uids().values()) & set(before.values()))) == (3, 2)


def test_a_container_that_restarted_after_its_drain_is_drained_again(sim):
    before = sim.up(spec())
    stream(sim)
    sim.commit(spec(memory="2Gi")).round()
    for _ in range(5):
        sim.tick()
    (name,) = sim.ray.left
    sim.ray.restart(name)
    sim.tick()
    sync(sim, 40)
    assert sim.ray.requests.count((name, CORDON)) == 2
    assert is_replaced(sim, before)


def test_a_container_whose_raylet_is_about_to_start_is_not_taken_for_drained(sim):
    sim.up(spec(1))
    (name,) = sim.names("workers")
    sim.ray.restart(name)
    sim.ray.left.add(name)
    sync(sim.commit(spec(0)), 50)
    assert sim.deleted == []
    sync(sim, 20)
    assert len(sim.deleted) == 1


def test_a_cordoned_worker_counts_as_unavailable_and_a_long_drain_can_be_approved(sim):
    sim.up(spec(4))
    sim.ray.tasks = dict.fromkeys(sim.names("workers"), 10_000)
    assert sync(sim.commit(spec(4, "2Gi")), 50).blocks == ()
    assert "still draining" in sync(sim, 20).blocks[0].problem.cause
    assert len(sim.ray.cordoned) == 1

    sim.approve()
    sync(sim, 20)
    sim.may_lose = [pod.name for pod in sim.deleted]
    assert len(sim.may_lose) == 4


def test_the_last_worker_that_can_take_work_is_not_cordoned_whatever_the_batch(sim):
    before = sim.up(spec(3))
    stream(sim, 10)

    def one_takes_work():
        assert any(pod.name not in sim.ray.cordoned for pod in sim.ray.joined() if not pod.is_head)

    sync(sim.commit(spec(3, "2Gi", max_unavailable="100%")), 60, one_takes_work)
    assert is_replaced(sim, before)


def test_a_lone_worker_with_tasks_is_held_and_the_plan_names_surge(sim):
    before = sim.up(spec(1))
    stream(sim)
    shown = workers_of(sync(sim.commit(spec(1, "2Gi")), 30))
    assert (len(shown.held), sim.ray.requests) == (1, [])
    assert any("raysync.dev/max-surge" in note for note in shown.notes)

    sync(sim.commit(spec(1, "2Gi", max_surge="1")), 30)
    assert is_replaced(sim, before)


def test_a_worker_that_is_full_of_actors_cannot_take_work(sim):
    sim.up(spec())
    sim.busy, sim.ray.tasks = {sim.names("workers")[0]}, {sim.names("workers")[1]: 1000}
    assert len(workers_of(sync(sim.commit(spec(memory="2Gi")), 10)).held) == 2
    assert sim.ray.requests == []


@pytest.mark.parametrize(
    "source", [[spec(0)], [spec(suspend=True)], [cluster()], []], ids=["zero", "suspend", "removed", "pruned"]
)
def test_the_last_workers_go_by_idle_termination_alone(sim, source):
    flags = {"prune": True, "allow_empty": True}
    sim.up(spec())
    sim.ray.tasks, sim.ray.miss_chance = {sim.names("workers")[0]: 100}, 1.0
    sync(sim.commit(*source), 90, **flags)
    assert len(sim.names("headgroup")) == 1

    sync(sim, 60, **flags)
    assert (sim.names("workers"), {kind for _, kind in sim.ray.requests}) == ([], {IF_IDLE})


def test_without_the_lists_only_idle_termination_is_asked_for(sim):
    before = sim.up(spec(3))
    sim.answer, sim.ray.tasks = Answer.FAILED, {sim.names("workers")[-1]: 100}
    plan = sync(sim.commit(spec(3, "2Gi")), 60)
    assert (len(sim.deleted), list(workers_of(plan).held)) == (2, list(sim.ray.tasks))
    sync(sim, 90)
    assert is_replaced(sim, before)
    assert {kind for _, kind in sim.ray.requests} == {IF_IDLE}
    assert len(sim.ray.requests) < 15


def test_a_worker_with_only_housekeeping_is_cordoned_and_goes_after_ten_quiet_seconds(sim):
    sim.up(spec(1))
    sim.ray.housekeeping = set(sim.names("workers"))
    sync(sim.commit(spec(0)), 9)
    assert ([kind for _, kind in sim.ray.requests], sim.deleted) == ([CORDON], [])
    sync(sim, 5)
    assert len(sim.deleted) == 1


def test_an_actor_that_slipped_in_keeps_a_cordoned_worker(sim):
    sim.up(spec())
    sim.ray.tasks = dict.fromkeys(sim.names("workers"), 5)
    sim.commit(spec(memory="2Gi")).round()
    sim.busy = set(sim.ray.cordoned)
    assert list(workers_of(sync(sim, 60)).held) == list(sim.busy)
    assert sim.deleted == []


def test_the_hosts_of_a_replica_are_all_cordoned_and_none_goes_before_the_last_has_left(sim):
    sim.up(spec(2, hosts=2))
    sim.ray.tasks = {pod.name: 20 for pod in sim.pods("workers") if pod.host == 0}
    sync(sim.commit(spec(2, "2Gi", hosts=2)), 15)
    assert ([kind for _, kind in sim.ray.requests], len(sim.ray.left), sim.deleted) == ([CORDON] * 2, 1, [])
    sync(sim, 30)
    assert len(sim.deleted) == 4


@pytest.mark.parametrize("holder", ["busy", "objects"])
def test_one_held_host_keeps_its_whole_replica_from_being_drained(sim, holder):
    sim.up(spec(2, hosts=2))
    getattr(sim.ray, holder).update(pod.name for pod in sim.pods("workers") if pod.host == 1)
    sync(sim.commit(spec(2, "2Gi", hosts=2)), 30)
    assert sim.ray.requests == []


@pytest.mark.parametrize("work", ["actor", "task"])
def test_the_drain_timeout_ends_work_after_that_long_and_survives_a_restart(sim, work):
    sim.up(spec())
    slow = sim.names("workers")[0]
    sim.busy, sim.ray.tasks = ({slow}, {}) if work == "actor" else (set(), {slow: 10_000})
    sync(sim.commit(spec(memory="2Gi", drain_timeout="2m")), 115, sim.forget)
    assert slow in sim.names()
    sync(sim, 20)
    sim.may_lose = [slow]


def test_a_revert_stops_the_timeouts_clock(sim):
    before = sim.up(spec(1, drain_timeout="1m"))
    sim.busy = set(sim.names("workers"))
    sync(sim.commit(spec(1, "2Gi", drain_timeout="1m")), 50)
    sync(sim.commit(spec(1, drain_timeout="1m")), 50)
    sync(sim.commit(spec(1, "2Gi", drain_timeout="1m")), 50)
    assert sim.uids() == before


def test_without_exec_a_worker_must_be_quiet_for_ten_seconds_on_end_while_a_job_runs(sim):
    sim.up(spec(1))
    (name,) = sim.names("workers")
    sim.ray.has_exec, sim.jobs = False, ["job"]
    assert "weaker" in sync(sim.commit(spec(0)), 8).warnings[0].cause
    sim.ray.tasks = {name: 1}
    sync(sim, 10)
    assert sim.deleted == []
    sync(sim, 5)
    assert len(sim.deleted) == 1


def test_looks_with_a_gap_between_them_do_not_add_up_to_ten_quiet_seconds(sim):
    sim.up(spec(1))
    sim.ray.has_exec, sim.jobs = False, ["job"]
    sync(sim.commit(spec(0)), 20, lambda: [sim.tick() for _ in range(6)])
    assert sim.deleted == []


@pytest.mark.parametrize(
    "source",
    [[spec(0, unknown_work="hold")], [spec(suspend=True, unknown_work="hold")], []],
    ids=["workers", "suspend", "prune"],
)
def test_unknown_work_can_be_made_to_hold_everything(sim, source):
    before = sim.up(spec(unknown_work="hold"))
    sim.answer, sim.ray.has_exec = Answer.UNREACHABLE, False
    assert sync(sim.commit(*source), 20, prune=True, allow_empty=True).blocks
    assert sim.uids() == before


def test_when_no_jobs_holds_a_roll_and_its_surge_while_a_job_runs(sim):
    before = sim.up(spec())
    sim.jobs = ["week-long"]
    plan = sync(sim.commit(spec(memory="2Gi", replace_workers="when-no-jobs", max_surge="1")), 20)
    assert (sim.uids(), sim.ray.requests) == (before, [])
    assert "week-long" in next(iter(workers_of(plan).held.values()))[0]
    sim.jobs = []
    sync(sim, 20)
    assert is_replaced(sim, before)


def test_a_ready_pod_that_matches_no_node_is_not_taken_for_idle(sim):
    before = sim.up(spec(1))
    listed = sim.ray.activity
    sim.ray.activity = lambda: replace(listed(), nodes=listed().nodes[:1])
    sim.ray.has_exec = False
    assert "not among" in next(iter(workers_of(sync(sim.commit(spec(0)), 20)).held.values()))[0]
    assert sim.uids() == before


@pytest.mark.parametrize("has_exec", [True, False])
def test_a_worker_on_a_second_network_is_found_all_the_same(sim, has_exec):
    before = sim.up(spec(1))
    listed = sim.ray.activity
    sim.ray.activity = lambda: replace(listed(), nodes=tuple(replace(n, names=frozenset()) for n in listed().nodes))
    sim.busy, sim.ray.has_exec = set(sim.names("workers")), has_exec
    assert list(workers_of(sync(sim.commit(spec(0)), 20)).held.values()) == [("actor Trainer",)]
    assert sim.uids() == before
    sim.busy = set()
    sync(sim, 35)
    assert sim.names("workers") == []


@pytest.mark.parametrize("has_exec", [True, False])
@pytest.mark.parametrize("label", ["ray.io/cluster", "ray.io/group"])
def test_a_busy_pod_whose_labels_were_edited_is_kept(label, has_exec):
    sim = Simulator()
    sim.up(spec(1))
    (name,) = sim.names("workers")
    sim.busy, sim.ray.has_exec = {name}, has_exec
    sim.kubernetes.patch(POD, Key("ml", name), {"metadata": {"labels": {label: "edited"}}})
    plan = sync(sim, 5, key=Key("ml", "edited" if label == "ray.io/cluster" else "ray"), prune=True)
    assert (bool(plan.blocks), sim.deleted) == (True, [])


def test_a_head_that_runs_ray_needs_consent_although_a_sidecar_keeps_it_pending(sim):
    before = sim.up(cluster(group()))
    sim.kubernetes.patch(POD, Key("ml", sim.names("headgroup")[0]), {"status": {"phase": "Pending"}})
    assert sync(sim.commit(cluster(group(), head=head(memory="2Gi"))), 5).blocks[0].reason is Reason.HEAD
    assert sim.uids() == before


@pytest.mark.parametrize(("replicas", "surge"), [(1, "1"), (4, "1"), (5, "2"), (3, "100%")])
def test_a_roll_with_surge_never_has_fewer_workers_taking_work_than_wanted_nor_more_than_its_peak(sim, replicas, surge):
    before = sim.up(spec(replicas))
    stream(sim)
    peak = replicas + workers_of(sim.commit(spec(replicas, "2Gi", max_surge=surge)).plan()).surge
    sizes = []

    def check():
        assert sum(not pod.is_head and pod.name not in sim.ray.cordoned for pod in sim.ray.joined()) >= replicas
        sizes.append(len(sim.pods("workers")))

    sync(sim, 80, check)
    assert (is_replaced(sim, before), max(sizes), len(sim.deleted)) == (True, peak, replicas)


def test_a_surge_waits_until_ray_lists_the_successor(sim):
    sim.up(spec(1))
    old, listed = set(sim.names()), sim.ray.activity
    sim.ray.activity = lambda: replace(listed(), nodes=tuple(n for n in listed().nodes if n.names <= old))
    sync(sim.commit(spec(1, "2Gi", max_surge="1")), 20)
    assert (len(sim.pods("workers")), sim.ray.requests) == (2, [])


def test_a_surge_that_never_starts_costs_no_worker_and_goes_with_a_revert(sim):
    before = sim.up(spec())
    broken = spec(max_surge="1")
    broken["spec"]["workerGroupSpecs"] = [group(fault="image-pull")]
    sync(sim.commit(broken), 20)
    assert (before.items() <= sim.uids().items(), len(sim.pods("workers"))) == (True, 3)
    sync(sim.commit(spec(max_surge="1")), 20)
    assert sim.uids() == before


def test_workers_on_a_cordoned_node_are_drained_and_replaced_only_if_protected(sim):
    before = sim.up(spec())
    stream(sim)
    for name in sim.names("workers"):
        sim.kubernetes.patch(POD, Key("ml", name), {"spec": {"nodeName": "old"}})
    sim.cordoned_nodes = {"old": "2025-01-01T00:06:00Z"}
    sync(sim, 10)
    assert sim.uids() == before
    sync(sim.commit(spec(protect_work="true")), 40)
    assert is_replaced(sim, before)


def test_a_worker_leaves_a_cordoned_node_beside_one_that_cannot_start():
    for most_unavailable, moves in [("1", False), ("2", True)]:
        sim = Simulator("direct")
        before = sim.up(spec(3, protect_work="true", max_unavailable=most_unavailable))
        moving, _, broken = sim.names("workers")
        sim.set_state(broken, "image-pull")
        sim.kubernetes.patch(POD, Key("ml", moving), {"spec": {"nodeName": "old"}})
        sim.cordoned_nodes = {"old": "2025-01-01T00:06:00Z"}
        sync(sim, 20)
        assert (before[moving] not in sim.uids().values()) == moves


def test_with_fault_tolerance_a_crashing_head_is_no_consent_to_end_its_workers(sim):
    def tolerant(version):
        image, redis = f"rayproject/ray:{version}", {"redisAddress": "redis:6379"}
        return cluster(group(image=image), head=head(image=image), rayVersion=version, gcsFaultToleranceOptions=redis)

    sim.up(tolerant("2.52.0"))
    sim.busy, workers = set(sim.names("workers")), sim.uids("workers")
    sim.set_state(sim.names("headgroup")[0], "crash")
    plan = sync(sim.commit(tolerant("2.53.0")), 8)
    assert ([block.reason for block in plan.blocks], sim.uids("workers")) == ([Reason.HEAD], workers)


@pytest.mark.parametrize("driver", ["direct", "kuberay"])
def test_a_worker_with_housekeeping_goes_after_a_task_so_long_that_sync_has_backed_off(driver):
    running = VirtualSync(driver)
    running.push(spec()).run(100)
    sim = running.sim
    slow = sim.names("workers")[0]
    sim.ray.housekeeping, sim.ray.tasks = {slow}, {slow: 90}
    running.push(spec(memory="2Gi")).run(200)
    assert (slow in sim.names(), sim.ray.lost) == (False, [])


def test_the_last_workers_are_not_cordoned_for_their_housekeeping_when_one_look_misses_a_task(sim):
    sim.up(spec())
    stream(sim)
    sim.ray.housekeeping, sim.ray.miss_chance = set(sim.names("workers")), 0.3
    sync(sim.commit(spec(0)), 40)
    assert sim.ray.cordoned == set() and len(sim.names("workers")) == 2


def test_the_drain_timeout_ends_a_scale_down_that_ray_refuses_for_each_worker_in_turn(sim):
    sim.up(spec(drain_timeout="1m"))
    sim.ray.objects = set(sim.names("workers"))
    sync(sim.commit(spec(1, drain_timeout="1m")), 50)
    assert sim.deleted == []
    sync(sim, 30)
    sim.may_lose = list(sim.ray.lost)
    assert (len(sim.may_lose), [pod.drain for pod in sim.pods("workers")]) == (1, [None])


def test_no_host_of_a_replica_is_released_while_the_lists_fail(sim):
    sim.up(spec(hosts=2))
    sim.answer, sim.busy = Answer.FAILED, {pod.name for pod in sim.pods("workers") if pod.host == 1}
    plan = sync(sim.commit(spec(memory="2Gi", hosts=2)), 20)
    assert (sim.ray.requests, len(workers_of(plan).held)) == ([], 4)


def test_no_host_of_the_last_replica_is_released_when_one_look_misses_a_task(sim):
    sim.up(spec(1, hosts=2))
    sim.jobs, sim.ray.miss_chance = ["train"], 0.3
    sim.ray.tasks = {pod.name: 999 for pod in sim.pods("workers") if pod.host == 1}
    sync(sim.commit(spec(1, "2Gi", hosts=2)), 30)
    assert sim.ray.requests == []


def test_a_worker_is_not_entered_every_round_while_its_task_runs_but_is_just_before_it_goes(sim):
    sim.up(spec())
    sim.ray.tasks = dict.fromkeys(sim.names("workers"), 20)
    sync(sim.commit(spec(memory="2Gi")), 15)
    [cordoned] = sim.ray.cordoned
    assert (sim.looks.count(cordoned), sim.deleted) == (1, [])
    sync(sim, 6)
    assert (sim.looks.count(cordoned), sim.deleted[0].name) == (2, cordoned)


def test_an_earlier_look_is_not_used_once_the_container_has_restarted(sim):
    sim.up(spec())
    sim.ray.tasks = dict.fromkeys(sim.names("workers"), 60)
    sync(sim.commit(spec(memory="2Gi")), 2)
    [cordoned] = sim.ray.cordoned
    sim.ray.restart(cordoned)
    sync(sim, 1)
    assert (sim.ray.cordoned, sim.deleted) == ({cordoned}, [])
