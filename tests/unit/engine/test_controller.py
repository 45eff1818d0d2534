"""The controller on a virtual clock: what it does, in which order, and how long it pauses."""

from itertools import pairwise

import pytest

from raysync.engine.events import Forgotten, RoundFinished
from raysync.engine.informers import Change
from raysync.plan.steps import MAIN, Verb
from raysync.problems import Failure
from raysync.spec import Key
from raysync.state.app_state import Phase
from raysync.state.kinds import CONFIG_MAP, POD, RECORD, REQUESTS, SERVICE
from raysync.status.app_state.standing import of_round
from raysync.values import replace
from tests.support.manifests import cluster, group, head
from tests.support.virtual_sync import VirtualSync

READS_SETTINGS = {"volumes": [{"name": "settings", "configMap": {"name": "settings"}}]}


@pytest.fixture
def sync():
    running = VirtualSync()
    yield running
    running.controller.close()


def settings(value):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": value}}


def up(sync, *manifests):
    sync.push(*manifests).run(5)
    assert all(pod.ready for pod in sync.sim.pods())
    sync.writes.clear()
    return sync.sim.uids()


def refusing(kind):
    def refuse(step):
        if step.kind == kind:
            raise Failure("refused")

    return refuse


def times_of(sync, verb, kind):
    return [when for when, step in sync.writes if (step.verb, step.kind) == (verb, kind)]


def gaps(times):
    return [later - earlier for earlier, later in pairwise(times)]


def test_a_settled_cluster_has_no_timer_and_no_write(sync):
    up(sync, cluster(group()))
    sync.run(600)
    assert (sync.writes, sync.controller.run_due()) == ([], None)


def test_a_commit_is_planned_only_for_the_clusters_that_it_changes(sync):
    up(sync, cluster(group()), cluster(name="other"))
    sync.events.clear()
    sync.push(cluster(group(replicas=3)), cluster(name="other")).run(5)
    assert {event.key.name for event in sync.events if hasattr(event, "plan")} == {"ray"}


def test_a_held_worker_is_asked_about_less_and_less_often_up_to_every_30_s(sync):
    up(sync, cluster(group(replicas=1)))
    sync.sim.busy = set(sync.sim.names("workers"))
    sync.push(cluster(group(replicas=0))).run(600)
    pauses = [each for each in gaps(sync.asked_at) if each > 1]
    assert pauses[0] <= 2
    assert all(27 <= each <= 30 for each in pauses[-10:])

    sync.sim.busy = set()
    sync.run(32)
    assert sync.sim.names("workers") == []


def test_a_failing_write_is_retried_with_growing_pauses_of_up_to_a_minute(sync):
    sync.before_write = refusing(SERVICE)
    sync.push(cluster(group())).run(900)
    pauses = gaps(times_of(sync, Verb.CREATE, SERVICE))
    assert pauses[0] <= 0.25
    assert all(30 <= each <= 60 for each in pauses[-5:])
    assert sync.sim.pods() == []


def test_a_new_commit_does_not_wait_out_the_pause_of_the_one_before(sync):
    sync.before_write = refusing(SERVICE)
    sync.push(cluster(group())).run(900)
    sync.before_write = lambda step: None
    sync.push(cluster(group(replicas=3))).run(1)
    assert len(sync.sim.pods()) == 4


@pytest.mark.parametrize("kind", [RECORD, SERVICE])
def test_during_the_pause_after_a_failure_a_lost_worker_is_replaced_at_once_as_it_was(sync, kind):
    up(sync, cluster(group()))
    hashes = {pod.hash for pod in sync.sim.pods()}
    sync.before_write = refusing(kind)
    sync.push(cluster(group(memory="2Gi"), head=head() | {"serviceType": "NodePort"})).run(90)

    sync.sim.lose(sync.sim.names("workers")[0])
    sync.controller.run_due()
    assert (len(sync.sim.pods()), {pod.hash for pod in sync.sim.pods()}) == (3, hashes)


def test_a_paused_burst_is_planned_again_and_lost_pods_of_other_clusters_come_first(sync):
    small = cluster(group())
    up(sync, small)
    lost, sync.write_seconds = sync.sim.names("workers")[0], 0.05

    def lose_one(step):
        if len(sync.writes) == 10:
            sync.sim.lose(lost)

    sync.before_write = lose_one
    sync.push(small, *(cluster(group(replicas=100), name=name) for name in ("a", "b", "c"))).run(1)
    order = [step.key.name for _, step in sync.writes]
    assert order.index(lost) < min(order.index("b-head"), order.index("c-head"), 50)
    # They take turns, so the last has begun before the first has ended.
    assert order.index("c-head") < max(turn for turn, name in enumerate(order) if name.startswith("a-workers"))


def test_a_large_cluster_gathers_its_pods_events_but_replaces_a_lost_pod_at_once(sync):
    up(sync, cluster(group(replicas=200)))
    workers = sync.sim.names("workers")
    sync.events.clear()
    for name in workers[:40]:
        sync.sim.kubernetes.patch(POD, Key("ml", name), {"metadata": {"labels": {"seen": "yes"}}})
        sync.clock.now += 0.025
        sync.controller.run_due()
    assert 5 <= sum(isinstance(event, RoundFinished) for event in sync.events) <= 10

    sync.sim.lose(workers[0])
    sync.controller.run_due()
    assert times_of(sync, Verb.CREATE, POD) == [sync.clock.now]


def slow_down_ray_and_writes(sync):
    answer, sync.write_seconds = sync.sim.activity, 0.1

    def answer_slowly(*arguments):
        sync.clock.now += 2
        return answer(*arguments)

    sync.sim.activity = answer_slowly


def test_after_a_slow_answer_from_ray_a_round_drains_for_longer_but_deletes_for_no_longer(sync):
    up(sync, cluster(group(replicas=60)))
    slow_down_ray_and_writes(sync)
    sync.events.clear()
    sync.push(cluster(group(replicas=0))).run(10)
    rounds = [event.done for event in sync.events if isinstance(event, RoundFinished)]
    assert max(sum(bool(step.drain) for step in done) for done in rounds) == 60
    assert max(sum(bool(step.ends) for step in done) for done in rounds) == 32
    assert sync.sim.names("workers") == []


@pytest.mark.parametrize("news", ["a lost pod", "a request"])
def test_a_longer_round_gives_way_to_news(sync, news):
    other = group("other", replicas=1)
    up(sync, cluster(group(replicas=60), other))
    slow_down_ray_and_writes(sync)

    def at_the_first_drain(step):
        if not step.drain:
            return
        sync.before_write = lambda step: None
        if news == "a lost pod":
            sync.sim.lose(sync.sim.names("other")[0])
        else:
            sync.informers._listener(Change(REQUESTS, Key("ml", "requests"), Key("ml", "ray")))

    sync.before_write = at_the_first_drain
    sync.events.clear()
    sync.push(cluster(group(replicas=0), other)).run(1)
    drains = [sum(bool(step.drain) for step in each.done) for each in sync.events if isinstance(each, RoundFinished)]
    assert next(filter(None, drains)) <= 32


def test_while_ray_is_asked_a_repair_leaves_a_rolls_empty_places_and_heals_other_groups(sync):
    other = group("other", replicas=1)
    up(sync, cluster(group(replicas=140), other))
    slow_down_ray_and_writes(sync)
    healed_without_ray = []

    def a_worker_is_lost_while_ray_is_asked(*arguments):
        activity = slow_answer(*arguments)
        if times_of(sync, Verb.DELETE, POD) and not healed_without_ray:
            sync.sim.lose(sync.sim.names("other")[0])
            sync.controller._queue.run_one()
            healed_without_ray.append(len(sync.sim.names("other")))
        return activity

    slow_answer, sync.sim.activity = sync.sim.activity, a_worker_is_lost_while_ray_is_asked
    old = sync.sim.names("workers")[0].rpartition("-")[0]
    sync.push(cluster(group(replicas=140, memory="2Gi"), other)).run(2)
    created = [step.key.name for _, step in sync.writes if (step.verb, step.kind) == (Verb.CREATE, POD)]
    assert healed_without_ray == [1]
    assert len(created) > 1
    assert [name for name in created if name.startswith(old)] == []


@pytest.mark.parametrize(("forbidden", "phase"), [((), Phase.LIVE), ((MAIN,), Phase.ROLLING)])
def test_the_last_round_of_apply_makes_a_change_live_only_if_it_took_every_step(sync, forbidden, phase):
    up(sync, cluster(group(replicas=3)))
    sync.options, sync.forbidden_lanes = replace(sync.options, interrupt=True), lambda key, plan: forbidden
    sync.events.clear()
    sync.push(cluster(group(replicas=1))).run(1)
    first = next(each for each in sync.events if isinstance(each, RoundFinished) and each.key.name == "ray")
    assert of_round(first, None, may_be_last=True).phase is phase


def test_own_deletes_of_pods_that_something_keeps_editing_slow_down(sync):
    up(sync, cluster(group(replicas=1)))

    def mark_as_outdated():
        for name in sync.sim.names("workers"):
            sync.sim.kubernetes.patch(POD, Key("ml", name), {"metadata": {"labels": {"raysync.dev/hash": "other"}}})

    sync.run(600, mark_as_outdated)
    assert 10 < len(times_of(sync, Verb.DELETE, POD)) < 35


def test_an_ordinary_roll_is_not_slowed_down(sync):
    up(sync, cluster(group(replicas=12), annotations={"raysync.dev/max-unavailable": "1"}))
    sync.push(cluster(group(replicas=12, memory="2Gi"), annotations={"raysync.dev/max-unavailable": "1"})).run(15)
    assert len(times_of(sync, Verb.DELETE, POD)) == 12


def test_companions_are_written_before_any_pod(sync):
    sync.push(cluster(group()), settings("1")).run(1)
    assert sync.writes[0][1].kind == CONFIG_MAP


def test_a_refused_companion_holds_only_the_clusters_that_use_it(sync):
    def fleet(memory):
        return cluster(group(memory=memory, **READS_SETTINGS)), cluster(group(memory=memory), name="other")

    before = up(sync, *fleet("1Gi"), settings("1"))
    sync.before_write = refusing(CONFIG_MAP)
    sync.push(*fleet("2Gi"), settings("2")).run(300)
    assert sync.sim.uids() == before
    assert len(times_of(sync, Verb.DELETE, POD)) == 2

    sync.before_write = lambda step: None
    sync.run(70)
    assert not sync.sim.uids("workers").keys() & before.keys()


def test_nothing_is_written_while_a_watch_is_down(sync):
    up(sync, cluster(group()))
    sync.informers.down = {"ml"}
    sync.sim.lose(sync.sim.names("workers")[0])
    sync.run(60)
    assert sync.writes == []

    sync.informers.down = set()
    sync.run(1)
    assert len(sync.sim.pods()) == 3


def test_a_cluster_that_is_deleted_is_forgotten(sync):
    up(sync, cluster(group()))
    sync.push().run(2)
    sync.sim.approve()
    sync.run(5)
    assert [event.key.name for event in sync.events if isinstance(event, Forgotten)] == ["ray"]
    assert (sync.sim.pods(), sync.controller.run_due()) == ([], None)


def test_closing_stops_a_round_between_two_steps(sync):
    sync.before_write = lambda step: len(sync.writes) == 5 and sync.controller.close()
    sync.push(cluster(group(replicas=50))).controller.run_due()
    assert len(sync.writes) == 5


def test_a_key_is_forgotten_only_after_its_last_round(sync):
    def removed_meanwhile(step):
        if step.kind == CONFIG_MAP:
            sync.push().controller.run_due()
            raise Failure("refused")

    sync.before_write = removed_meanwhile
    sync.push(settings("1")).run(1)
    assert [type(event) for event in sync.events if hasattr(event, "key")] == [RoundFinished, Forgotten]


def test_a_dead_watch_in_a_companions_namespace_holds_no_cluster_elsewhere(sync):
    elsewhere = settings("1")
    elsewhere["metadata"]["namespace"] = "dark"
    sync.informers.down = {"dark"}
    sync.push(cluster(group()), elsewhere).run(1)
    assert len(sync.sim.pods()) == 3
