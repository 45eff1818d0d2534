"""Rolling groups, and asking Ray before a worker goes."""

import random

import pytest

from tests.support.changing import groups_of, memory_of, pod_writes
from tests.support.edits import edited, first_shape
from tests.support.manifests import cluster, group
from tests.support.proxy import Reply, Stall
from tests.support.waiting import eventually


def test_a_stalled_roll_fails_with_its_cause_heals_and_is_undone_by_a_revert(app, kube, namespace):
    good, other = cluster(group("a", 4), group("b")), cluster(group("c"), name="other")
    app.up(good, other)
    old = app.uids("a")
    other = cluster(group("c", memory="2Gi"), name="other")
    app.write(cluster(group("a", 4, memory="2Gi", fault="image-pull"), group("b", memory="2Gi")), other)

    *_, stalled, cause = app.apply("--timeout", "6s", expect=1).err.splitlines()
    assert all(part in stalled for part in ("timed out", "group a", "ImagePullBackOff", "3 more to replace"))
    assert "cannot be pulled" in cause
    assert len(old.items() & app.uids().items()) == 3
    assert [memory_of(pod) for name in "bc" for pod in app.pods(name)] == ["2Gi"] * 4

    kube.patch("pods", min(old), namespace, {"status": {"phase": "Failed", "reason": "Evicted"}}, "status")
    shown = app.apply("--timeout", "0s", expect=1).out
    assert "1 evicted; a roll is under way; 1 replica first healed from the last good spec" in shown
    assert "is ImagePullBackOff" in shown
    serving = {pod["metadata"]["uid"] for pod in app.pods("a") if memory_of(pod) == "1Gi"}
    assert (len(serving), len(app.pods("a"))) == (3, 4)

    assert serving < set(app.up(good, other).values())
    assert [memory_of(pod) for pod in app.pods("a")] == ["1Gi"] * 4


def test_a_multi_host_replica_goes_as_one(app, proxy):
    app.up(cluster(group(fields={"numOfHosts": 2})))
    old = sorted(app.uids("workers"))
    proxy.clear()

    result = app.write(cluster(group(fields={"numOfHosts": 2}, memory="2Gi"))).apply()
    assert "4 replaced, 2 at a time" in result.out
    assert [each.method for each in proxy.writes() if each.resource == "pods"] == (["DELETE"] * 2 + ["POST"] * 2) * 2
    assert sorted(pod_writes(proxy, "DELETE")[:2]) == old[2:]


def test_a_busy_worker_is_named_and_held_until_it_is_idle(app, ray, raysync):
    before, busy = app.up(cluster(group(replicas=3))), max(app.uids("workers"))
    ray.actors[busy] = "Trainer"

    run = raysync.start(app.write(cluster(group(replicas=3, memory="2Gi"))).words("apply", "--yes"))
    eventually(lambda: sorted(map(memory_of, app.pods("workers"))) == ["1Gi", "2Gi", "2Gi"])
    assert app.uids()[busy] == before[busy]
    assert f"held: {busy} for actor Trainer" in run.out
    ray.actors.clear()
    run.wait()
    assert busy not in app.uids()


def test_a_scale_down_spares_a_busy_worker_and_interrupt_lets_it_go(app, ray):
    app.up(cluster(group(replicas=3)))
    ray.actors[busy := max(app.uids("workers"))] = "Trainer"

    app.write(cluster(group(replicas=1))).apply()
    held = app.write(cluster()).apply("--timeout", "0s", expect=1)
    assert "--interrupt" in held.err
    assert held.out.endswith("0 deleted. 1 cluster blocked.\n")
    assert list(app.uids("workers")) == [busy]
    assert f"interrupted: {busy} for actor Trainer" in app.apply("--interrupt").out
    assert app.pods("workers") == []


def test_naming_a_busy_worker_in_git_lets_it_go(app, ray):
    before = app.up(cluster(group(replicas=3)))
    ray.actors[busy := min(app.uids("workers"))] = "Trainer"

    result = app.write(cluster(group(fields={"scaleStrategy": {"workersToDelete": [busy]}}))).apply()
    assert "1 named in workersToDelete" in result.out
    assert app.uids() == {name: uid for name, uid in before.items() if name != busy}


@pytest.mark.parametrize("failure", [Reply(500, "the GCS is down"), Stall()], ids=["error", "timeout"])
def test_a_ray_that_does_not_answer_counts_as_busy(app, ray, failure):
    before = app.up(cluster(group()))
    ray.failure = failure

    result = app.write(cluster(group(replicas=1))).apply("--timeout", "0s", expect=1)
    assert "Ray did not answer" in result.out
    assert app.uids() == before


def test_where_ray_cannot_be_asked_the_plan_warns_and_goes_on(app):
    app.up(cluster(group()))
    result = app.write(cluster(group(replicas=1))).apply()
    assert "warning: Ray cannot be asked" in result.out
    assert "all idle" not in result.out
    assert len(app.pods("workers")) == 1


def test_a_suspend_waits_for_jobs_and_busy_workers(app, ray):
    app.up(cluster(group()))
    ray.jobs, ray.actors = ["train-7"], {(busy := max(app.uids("workers"))): "Trainer"}

    result = app.write(cluster(group(), suspend=True)).apply("--timeout", "0s", expect=1)
    assert "suspending ends 1 running job (train-7: python train.py)" in result.err
    assert len(app.pods()) == 3
    # While the job runs, the idle worker must first be quiet for 10 s.
    app.apply("--timeout", "15s", expect=1)
    assert app.uids().keys() == {busy, *app.uids("headgroup")}
    assert len(app.pods()) == 2
    assert "suspending ends 1 running job" in app.apply("--interrupt").out
    assert app.pods() == []


def test_a_roll_under_a_full_quota_waits_for_the_room_that_old_pods_leave(app, kube, namespace):
    slow = {"sandbox.raysync.dev/termination-seconds": "1"}
    app.up(cluster(group(annotations=slow)))
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": {"hard": {"pods": "3"}}}
    kube.create(quota, namespace)
    eventually(lambda: kube.get("resourcequotas", "few", namespace)["status"].get("used") == {"pods": "3"})

    assert "too small" not in app.write(cluster(group(memory="2Gi"))).apply().out
    assert list(map(memory_of, app.pods("workers"))) == ["2Gi"] * 2


def test_random_edits_converge_within_their_plans_and_keep_untouched_pods(app, ray):
    rng = random.Random(7)
    shape = first_shape(rng)
    app.up(shape.manifest)
    for _ in range(4):
        old, shape = shape, edited(shape, rng)
        before, kept = app.uids(), [app.uids(name) for name in shape.untouched_since(old)]
        shown = groups_of(app.write(shape.manifest).apply("--wait", "--replace-head", "-o", "json").json)

        after = app.uids()
        gone = {name for name, _ in before.items() - after.items()}
        assert gone == {name for each in shown.values() for name in each["replace"] + each["delete"]}
        assert all(each.items() <= after.items() for each in kept)
        assert len(after) == sum(each["wanted"] for each in shown.values())
    assert not app.planned()["changed"]


def test_apply_ends_at_its_timeout_although_no_watch_is_allowed(app, proxy):
    proxy.intercept = lambda request: Reply(403) if "watch" in request.query else None
    app.write(*(cluster(group(), name=name) for name in "abcd"))
    assert "timed out" in app.apply("--wait", "--timeout", "3s", "--concurrency", "1", expect=1).err
    assert len(app.pods()) == 12
