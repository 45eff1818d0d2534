"""Runs that are killed, and an operator that is away or a write behind."""

import itertools
import os
import random

import pytest

from raysync.values import replace
from tests.support.changing import memory_of
from tests.support.edits import Shape, Workers, edited
from tests.support.kuberay import is_write, killed_after, live, lost, named
from tests.support.manifests import cluster, group, head
from tests.support.operator import skip_before
from tests.support.waiting import eventually

SEEDS = range(int(os.environ.get("RAYSYNC_KUBERAY_SEEDS", "1")))
WRITTEN = ("secrets", "rayclusters", "pods", "services")


def nth_write(number):
    writes = itertools.count(1)
    return lambda request: is_write(request, *WRITTEN) and next(writes) == number


def test_a_run_that_is_killed_after_every_write_loses_no_busy_worker(app, ray, proxy):
    skip_before((1, 4))  # Under 1.3 the idle workers are held too.
    app.up(cluster(group("shrinks", 3), group("rolls", 1), group("goes", 1)))
    ray.actors = {(busy := min(app.uids("shrinks"))): "Trainer"}
    app.write(cluster(group("shrinks", 1), group("rolls", 1, memory="2Gi")))

    assert not all(killed_after(app, proxy, nth_write(1)) for _ in range(12))
    assert list(app.uids("shrinks")) == [busy]
    assert (memory_of(*app.pods("rolls")), app.pods("goes"), named(app)) == ("2Gi", [], [])


def test_runs_beside_a_paused_operator_choose_no_second_victim(app, operator):
    before = app.up(cluster(group(replicas=3)))
    app.write(cluster(group(replicas=2)))
    with operator.paused():
        assert "operator" in app.apply("--timeout", "0.5s", expect=1).err
        victims = named(app)
        app.apply("--timeout", "0.5s", expect=1)
    app.apply()
    assert (lost(app, before), len(victims), named(app)) == (victims, 1, [])


@pytest.mark.parametrize(("operator", "stale"), [("stand-in", True), ("real", False)], indirect=["operator"])
def test_a_head_that_was_made_from_the_old_template_is_replaced_again(app, operator, stale, kube, namespace, raysync):
    """The real operator sometimes makes one when it wakes up. The stand-in has no cache, so it is given one."""
    app.up(cluster())
    (old,) = app.pods()
    with operator.paused():
        app.write(cluster(head=head(memory="2Gi")))
        run = raysync.start(app.words("apply", "--yes", "--replace-head", "--wait"))
        eventually(lambda: not kube.list("pods", namespace))
        metadata = {key: old["metadata"][key] for key in ("generateName", "labels", "annotations", "ownerReferences")}
        if stale:
            kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": old["spec"]}, namespace)
    run.wait()
    assert [memory_of(pod) for pod in app.pods()] == ["2Gi"]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_edits_end_only_the_pods_that_the_plan_allows(app, ray, proxy, seed):
    rng = random.Random(seed)
    shape = Shape({name: Workers(rng.randint(1, 3)) for name in "ab"}, batch="100%", fault_tolerant=seed % 3 == 2)
    app.up(shape.manifest)
    for _ in range(3):
        old, shape = shape, edited(shape, rng)
        shape = replace(shape, groups={k: replace(v, replicas=min(v.replicas, 3)) for k, v in shape.groups.items()})
        before, groups = app.uids(), {name: app.uids(name) for name in ("headgroup", *old.groups)}
        workers = sorted(before.keys() - groups["headgroup"].keys())
        ray.actors = dict.fromkeys(rng.sample(workers, len(workers) // 2), "Trainer")
        (plan,) = app.write(shape.manifest).planned("--replace-head")["clusters"] or [{"groups": []}]

        if not shape.replaces_head_of(old):
            app.apply("--timeout", "0.5s", expect=None)
            assert not ray.actors.keys() & set(lost(app, before)), (old, shape)
        ray.actors = {}
        killed_after(app, proxy, nth_write(rng.randint(1, 3)), "--replace-head")
        app.apply("--replace-head", "--wait")

        gone = set(lost(app, before))
        allowed = {each["name"]: len(each["replace"]) + len(each["delete"]) for each in plan["groups"]}
        assert all(len(gone & pods.keys()) <= allowed.get(name, 0) for name, pods in groups.items()), (old, shape)
        assert not any(gone & groups[name].keys() for name in shape.untouched_since(old)), (old, shape)
        for name in "abc":
            each = shape.groups.get(name, Workers(0))
            wanted = [f"{each.memory}Gi"] * each.replicas * each.hosts * (not shape.suspended)
            assert [memory_of(pod) for pod in app.pods(name)] == wanted, (old, shape)
        assert (named(app), bool(live(app)["spec"].get("suspend"))) == ([], shape.suspended)
    assert not app.planned()["changed"]
