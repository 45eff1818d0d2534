"""How a changed ConfigMap or Secret reaches pods, with the real controller on a virtual clock."""

import hashlib
import os
import random

import pytest

from raysync.document import Document, Revision, Source
from raysync.engine.controller import Controller
from raysync.engine.desired import Reading
from raysync.engine.events import RoundFinished
from raysync.kube.errors import LeaseLost
from raysync.plan.lookups import Admission, DryRun
from raysync.plan.model import ClusterPlan
from raysync.problems import Failure
from raysync.spec import Key, load
from raysync.state import labels
from raysync.state.kinds import CONFIG_MAP, POD, RECORD
from raysync.state.record import record_name
from raysync.values import replace
from tests.support.config import config_map, reading, restarting, secret
from tests.support.manifests import cluster, group, head
from tests.support.virtual_sync import VirtualSync

SEEDS = range(int(os.environ.get("RAYSYNC_SIMULATOR_SEEDS", "4")))


class World(VirtualSync):
    """Also notes the value of the ConfigMap at the time each pod was made."""

    def __init__(self, driver):
        super().__init__(driver)
        self.got, self._crashed = {}, False
        snapshot = self.sim.kubernetes.snapshot
        put = snapshot.put

        def noting(kind, key, item):
            if kind == POD:
                self.got.setdefault(item.uid, self.value())
            put(kind, key, item)

        snapshot.put = noting

    def up(self, *manifests):
        self.push(*manifests).run(8)
        self.sim.deleted.clear()

    def value(self, name="settings"):
        found = self.sim.kubernetes.get(CONFIG_MAP, Key("ml", name))
        return found and found["data"]["a"]

    def values(self, group=None, name="ray"):
        pods = self.informers.observe(Key("ml", name)).pods
        return [self.got[pod.uid] for pod in pods if pod.alive and group in (None, pod.group)]

    def record(self, name="ray"):
        return self.informers.observe(Key("ml", name)).record

    def annotate(self, key, value, name="ray"):
        place = Key("ml", record_name(Key("ml", name)))
        self.sim.kubernetes.patch(RECORD, place, {"metadata": {"annotations": {key: value}}})

    def approve(self, name="ray"):
        self.annotate(labels.APPROVED, self.record(name).blocked.id, name)

    def plans(self):
        rounds = (each for each in self.events if isinstance(each, RoundFinished))
        return [each.plan for each in rounds if isinstance(each.plan, ClusterPlan)]

    def crash_after(self, writes):
        """Runs until raysync has made that many more writes, and then starts it again. False if it made fewer."""
        limit = len(self.writes) + writes

        def die(step):
            if len(self.writes) > limit:
                raise LeaseLost("killed")

        self.before_write = die
        self.run(12)
        self.before_write = lambda step: None
        self.controller.close()
        self.controller = Controller(self, self, self._take, self.clock)
        self.controller.follow(lambda: self._reading, relist=False)
        return len(self.writes) > limit


@pytest.fixture(params=["direct", "kuberay"])
def world(request):
    running = World(request.param)
    yield running
    running.controller.close()


def workers_read(replicas=4, **fields):
    return restarting(reading(group("cpu", replicas)), group("other", 1), **fields)


def head_reads(replicas=2, **fields):
    return restarting(reading(group("cpu", replicas)), head=reading(head()), **fields)


def test_a_change_rolls_exactly_the_groups_that_read_it_in_batches_and_says_why(world):
    world.up(workers_read(), config_map("1"))
    ready = []
    world.push(workers_read(), config_map("2"))
    world.run(25, lambda: ready.append(sum(pod.ready for pod in world.sim.pods("cpu"))))
    assert world.values("cpu") == ["2"] * 4
    assert [pod.group for pod in world.sim.deleted] == ["cpu"] * 4
    assert min(ready) >= 3
    notes = {(each.name, note) for plan in world.plans() for each in plan.groups for note in each.notes}
    assert {each for each in notes if "reads" in each[1]} == {("cpu", "it reads the ConfigMap settings, which changed")}
    assert not world.record().config.old_pods


def test_labels_and_other_objects_and_ignored_keys_restart_nothing(world):
    ignoring = {"annotations": {"raysync.dev/ignore-fields": "data.b"}}
    world.up(workers_read(), config_map("1", **ignoring), config_map("1", "unread"))
    edited = config_map("1", labels={"team": "ml"}, **ignoring) | {"data": {"a": "1", "b": "new"}}
    world.push(workers_read(), edited, config_map("2", "unread")).run(8)
    assert (world.value("unread"), world.sim.deleted) == ("2", [])


def test_undoing_a_hand_edit_restarts_nothing_and_is_not_held(world):
    world.up(head_reads(), config_map("1"))
    world.annotate(labels.PAUSED, "now")
    world.sim.kubernetes.patch(CONFIG_MAP, Key("ml", "settings"), {"data": {"a": "edited"}})
    world.run(3)
    world.annotate(labels.PAUSED, None)
    world.run(5)
    assert (world.value(), world.sim.deleted, world.record().blocked) == ("1", [], None)


def test_switching_it_on_or_off_restarts_nothing(world):
    off = cluster(reading(group("cpu", 4)), group("other", 1))
    world.up(off, config_map("1"))
    for manifest, value in ((off, "2"), (workers_read(), "2"), (off, "3"), (workers_read(), "3")):
        world.push(manifest, config_map(value)).run(5)
        assert (world.value(), world.sim.deleted) == (value, [])


def test_a_lost_record_restarts_nothing_and_the_next_change_still_rolls(world):
    world.up(workers_read(), config_map("1"))
    world.push(workers_read(), config_map("2")).run(25)
    world.sim.deleted.clear()
    world.sim.lose_record()
    world.run(5)
    assert world.sim.deleted == []
    world.push(workers_read(), config_map("3")).run(25)
    assert world.values("cpu") == ["3"] * 4


def test_a_roll_leaves_no_trace_in_a_hash_or_a_spec(world):
    """So a release that knows nothing of it finds every pod up to date."""
    world.up(workers_read(), config_map("1"))
    hashes, manifest = {pod.marked_hash for pod in world.sim.pods()}, world.record().manifest
    world.push(workers_read(), config_map("2")).run(25)
    assert ({pod.marked_hash for pod in world.sim.pods()}, world.record().manifest) == (hashes, manifest)


def test_a_blocked_head_holds_the_change_while_healing_and_scaling_go_on(world):
    world.up(head_reads(), config_map("1"))
    world.push(head_reads(3), config_map("2")).run(5)
    world.sim.lose(world.sim.names("cpu")[0])
    world.run(5)
    assert (world.value(), world.values(), world.sim.deleted) == ("1", ["1"] * 4, [])
    assert world.record().blocked.code == "head"
    assert "head: ConfigMap settings  changed (hidden)" in world.record().blocked.changes
    world.approve()
    world.run(15)
    assert (world.values(), world.record().blocked) == (["2"] * 4, None)


def test_an_approval_passes_for_no_other_value(world):
    world.up(head_reads(), config_map("1"))
    world.push(head_reads(), config_map("2")).run(3)
    asked = world.record().blocked.id
    world.push(head_reads(), config_map("3")).run(3)
    world.annotate(labels.APPROVED, asked)
    world.run(10)
    assert (world.value(), world.sim.deleted) == ("1", [])


def test_a_change_that_only_workers_read_is_held_with_a_new_head(world):
    world.up(workers_read(), config_map("1"))
    world.push(workers_read(head=head(memory="2Gi")), config_map("2")).run(8)
    assert (world.value(), world.sim.deleted) == ("1", [])
    world.push(workers_read(), config_map("1")).run(8)
    assert (world.record().blocked, world.sim.deleted) == (None, [])


def test_a_pause_holds_the_change_until_it_is_lifted(world):
    world.up(workers_read(), config_map("1"))
    world.annotate(labels.PAUSED, "now")
    world.push(workers_read(), config_map("2")).run(100)
    assert world.value() == "1"
    world.annotate(labels.PAUSED, None)
    world.run(1)
    assert world.value() == "2"


def test_pods_that_would_be_refused_hold_the_change(world):
    world.up(workers_read(), config_map("1"))
    world.sim.admit = lambda pod: DryRun(Admission.REJECTED, "no")
    world.push(workers_read(), config_map("2")).run(8)
    assert (world.value(), world.sim.deleted, world.record().blocked.code) == ("1", [], "preflight")


def test_an_invalid_cluster_holds_the_change(world):
    world.up(workers_read(), config_map("1"))
    documents = (Document(each, "ray.yaml") for each in (workers_read(nonsense=1), config_map("2")))
    world._reading = Reading(load(Source(tuple(documents)), "ml"), Revision())
    world.controller.check_source()
    world.run(5)
    assert world.value() == "1"
    world.push(workers_read(), config_map("2")).run(25)
    assert world.values("cpu") == ["2"] * 4


def test_no_pod_goes_while_the_write_fails(world):
    def refuse(step):
        if step.kind == CONFIG_MAP:
            raise Failure("refused")

    world.up(workers_read(), config_map("1"))
    world.before_write = refuse
    world.push(workers_read(), config_map("2")).run(20)
    assert world.sim.deleted == []


def test_a_change_is_held_with_another_that_cannot_be_applied(world):
    ray = restarting(reading(group("cpu"), "settings", "theirs"))
    world.sim.kubernetes.create(CONFIG_MAP, "ml", config_map("1", "theirs", namespace="ml"), "kubectl")
    world.up(ray, config_map("1"), config_map("1", "theirs"))
    world.push(ray, config_map("2"), config_map("2", "theirs")).run(8)
    assert (world.value(), world.sim.deleted) == ("1", [])


def test_shared_changes_wait_for_every_cluster_and_keep_the_first_approval(world):
    first = restarting(head=reading(head(), "settings", "own"))
    second, bystander = head_reads(name="second"), cluster(head=reading(head()), name="third")
    world.up(first, second, bystander, config_map("1"), config_map("1", "own"))
    world.push(first, second, bystander, config_map("2"), config_map("2", "own")).run(3)
    world.approve()
    world.run(10)
    assert (world.value(), world.value("own"), world.sim.deleted) == ("1", "1", [])
    world.approve("second")
    world.run(15)
    assert (world.values(), world.values(name="second"), world.values(name="third")) == (["2"], ["2"] * 3, ["1"])


def test_a_revert_replaces_only_the_pods_that_got_the_new_value(world):
    world.up(workers_read(8), config_map("1"))
    world.push(workers_read(8), config_map("2"))
    while "2" not in world.values("cpu"):
        world.run(1)
    untouched = {pod.uid for pod in world.sim.pods("cpu") if world.got[pod.uid] == "1"}
    world.push(workers_read(8), config_map("1")).run(25)
    assert world.values("cpu") == ["1"] * 8
    assert len(untouched.intersection(world.sim.uids().values())) >= 4


def test_a_busy_worker_stays_until_it_is_idle(world):
    world.up(workers_read(1), config_map("1"))
    world.sim.busy.add(world.sim.names("cpu")[0])
    world.push(workers_read(1), config_map("2")).run(10)
    assert (world.value(), world.values("cpu")) == ("2", ["1"])
    world.sim.busy.clear()
    world.run(60)
    assert world.values("cpu") == ["2"]


@pytest.mark.parametrize("driver", ["direct", "kuberay"])
def test_a_crash_after_any_write_loses_no_roll_even_in_the_commit_that_switches_it_on(driver):
    for writes in range(100):
        world = World(driver)
        world.up(cluster(reading(group("cpu", 2))), config_map("1"))
        crashed = world.push(restarting(reading(group("cpu", 2))), config_map("2")).crash_after(writes)
        world.run(12)
        world.controller.close()
        assert (world.values("cpu"), len(world.sim.deleted)) == (["2"] * 2, 2), writes
        if not crashed:
            break
    assert 3 < writes < 99


def test_no_digest_of_a_secret_can_be_worked_out_without_the_record(world):
    ray = restarting(head=reading(head(), "login"))
    world.up(ray, secret("1234"))
    world.push(ray, secret("4321")).run(3)
    record = world.record()
    (config,) = record.config.in_force
    other_key = replace(record.config, key=hashlib.sha256().hexdigest())
    assert record.config.digest(config, {}) != other_key.digest(config, {})
    visible = repr([replace(plan, steps=()) for plan in world.plans()] + world.sim.pods())
    assert record.config.in_force[config] not in visible


@pytest.mark.parametrize("seed", SEEDS)
def test_after_any_edits_losses_and_crashes_every_reader_has_the_last_value(world, seed):
    chance = random.Random(seed)
    world.up(workers_read(), config_map("1"))
    others = {**world.sim.uids("other"), **world.sim.uids("headgroup")}
    for _ in range(6):
        value, replicas = chance.choice("123"), chance.randint(1, 4)
        world.push(workers_read(replicas), config_map(value))
        if chance.random() < 0.3:
            world.crash_after(chance.randint(0, 4))
        world.run(chance.randint(1, 4))
        if world.sim.names("cpu") and chance.random() < 0.4:
            world.sim.lose(chance.choice(world.sim.names("cpu")))
    world.run(30)
    assert world.values("cpu") == [value] * replicas
    assert others.items() <= world.sim.uids().items()
