"""Under upgradeStrategy Recreate, the operator deletes every pod if any write changes more than a count."""

import pytest

from tests.support.changing import memory_of
from tests.support.kuberay import is_write, killed_after, live, lost
from tests.support.manifests import cluster, group
from tests.support.operator import skip_before
from tests.support.sync import logged
from tests.support.waiting import eventually

RECREATE = {"upgradeStrategy": {"type": "Recreate"}}


@pytest.fixture(scope="module", autouse=True)
def has_upgrade_strategy():
    skip_before((1, 6))


def test_the_plan_says_that_every_pod_goes_and_the_head_guard_applies(app):
    before = app.up(cluster(group("a"), group("b"), **RECREATE))
    before |= app.up(cluster(group("b", 3), group("a"), **RECREATE))
    assert lost(app, before) == []

    app.write(cluster(group("b", 4), group("a", memory="2Gi"), **RECREATE))
    assert "upgradeStrategy is Recreate" in app.apply(expect=1).out
    app.wait_ready(7)
    assert lost(app, before) == []
    assert "Pods: 7 to replace" in (shown := app.plan("--replace-head").out)
    assert "Recreate" in shown
    app.apply("--replace-head", "--wait")
    assert lost(app, before) == sorted(before)
    assert not app.planned()["changed"]


def test_adopting_and_scaling_keep_the_spelling_that_the_operator_hashed(app, kube, namespace):
    def manifest(replicas):
        fields = {"suspend": False, "rayStartParams": {"node-ip-address": "$(hostname -i)"}}
        return cluster(group(replicas=replicas, fields=fields, memory="1024Mi"), suspend=False, **RECREATE)

    kube.create(manifest(1), namespace)
    app.wait_ready(2)
    before = app.uids()
    app.up(manifest(1), flags=["--adopt"])
    assert live(app)["metadata"]["generation"] == 1
    assert len(app.up(manifest(2))) == 3
    assert lost(app, before) == []


def test_turning_it_on_needs_consent_unless_the_operators_hash_is_sure_to_stay(app, kube, namespace):
    kube.create(cluster(name="spelt", enableInTreeAutoscaling=False), namespace)
    before = app.up(cluster(), cluster(name="spelt"), flags=["--adopt"])
    error = app.write(cluster(**RECREATE), cluster(name="spelt", **RECREATE)).apply(expect=1).err
    assert "spelt" in error
    assert ["upgradeStrategy" in live(app, name)["spec"] for name in ("ray", "spelt")] == [True, False]
    assert app.uids() == before


def test_a_held_suspend_writes_no_template_and_resumes_no_group(app, ray):
    idle = group("idle", fields={"suspend": True})
    before = app.up(cluster(group(replicas=1), idle, **RECREATE))
    ray.actors = dict.fromkeys(app.uids("workers"), "Trainer")
    app.write(cluster(group(replicas=1, memory="2Gi"), idle, suspend=True, **RECREATE))
    app.apply("--timeout", "1s", expect=1)
    assert app.uids() == before

    app.apply("--interrupt")
    eventually(lambda: not app.pods())


def test_undoing_a_kubectl_edit_waits_for_an_approval(app, sync, kube, namespace, raysync):
    first = app.up(manifest := cluster(group(replicas=1), **RECREATE))
    kube.patch("rayclusters", "ray", namespace, {"spec": {"headServiceAnnotations": {"by": "hand"}}})
    eventually(lambda: len(lost(app, first)) == 2)
    app.wait_ready(2)
    before = app.uids()

    sync.push(manifest)
    logged(sync.start(), "raysync approve")
    assert "headServiceAnnotations" in live(app)["spec"]
    assert app.uids() == before
    eventually(lambda: raysync("approve", "ray", "--yes", expect=None).code == 0)
    eventually(lambda: "headServiceAnnotations" not in live(app)["spec"] and len(lost(app, before)) == 2)


def test_a_written_change_that_the_operator_has_not_seen_is_still_shown_whole(app, operator, proxy):
    before = app.up(cluster(group(replicas=1), **RECREATE))
    app.write(cluster(group(replicas=1, memory="2Gi"), **RECREATE))
    with operator.paused():
        assert killed_after(app, proxy, lambda request: is_write(request, "rayclusters"), "--replace-head")
        assert app.planned()["pods"]["replace"] == 2
    app.apply("--wait")
    assert (lost(app, before), memory_of(*app.pods("workers"))) == (sorted(before), "2Gi")
