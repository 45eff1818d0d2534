"""What the commands say beside Kueue and other writers, whose writes are made here by hand."""

import base64

import pytest
import yaml

from tests.support.cases import case
from tests.support.kube import MERGE_PATCH
from tests.support.kuberay import live
from tests.support.kueue_edits import SELECTOR, queued
from tests.support.manifests import cluster, group
from tests.support.operator import StandInOperator
from tests.support.sync import logged, metric, some_time_passes
from tests.support.waiting import eventually

WAITS = "it waits in the Kueue queue team-queue"


@pytest.fixture
def operator(kube, namespace):
    running = StandInOperator(kube, namespace)
    yield running
    running.stop()


def write_as(manager, app, plural, name, patch):
    api = "/apis/ray.io/v1" if plural == "rayclusters" else "/api/v1"
    path = f"{api}/namespaces/{app.namespace}/{plural}/{name}?fieldManager={manager}"
    app.kube.request("PATCH", path, patch, MERGE_PATCH)


def test_a_cluster_that_kueue_holds_waits_in_every_command(app, sync, proxy):
    manifest = case("kueue-waiting", "cluster.yaml")
    app.up(manifest)
    write_as("kueue", app, "rayclusters", "queued", {"spec": {"suspend": True}})
    eventually(lambda: not app.pods())
    proxy.clear()

    shown = app.plan().out
    assert ("No changes." in shown, WAITS in shown, "warning" in shown) == (True, True, False)
    app.apply()
    assert f"timed out: {WAITS}" in app.apply("--wait", "--timeout", "1s", expect=1).err
    [health] = app.raysync("status", "-o", "json").json["clusters"]
    assert (health["state"], [(each["code"], each["summary"]) for each in health["causes"]]) == (
        "queued",
        [("queued", WAITS)],
    )
    assert "1 cluster: 1 queued." in app.raysync("status").out

    sync.push(yaml.safe_load(manifest))
    replica = sync.start()
    logged(replica, WAITS)
    some_time_passes(proxy)
    assert (metric(replica, "drifted_clusters"), live(app, "queued")["spec"]["suspend"]) == (0, True)
    assert not [each for each in proxy.writes() if each.resource == "rayclusters"]


def test_the_direct_driver_refuses_a_new_cluster_with_a_queue_label(untended):
    untended.driver = "direct"
    refused = untended.write(case("kueue-waiting", "cluster.yaml")).apply(expect=1)
    assert "clusters.yaml:6" in refused.err
    assert ("/queued: the direct driver cannot wait for Kueue" in refused.err, untended.pods()) == (True, [])


def test_export_leaves_out_what_the_admission_added(untended):
    untended.write(queued()).apply()
    before = untended.raysync("export").out
    template = {"metadata": {"labels": {"kueue.x-k8s.io/podset": "head"}}, "spec": {"nodeSelector": SELECTOR}}
    write_as(
        "kueue", untended, "rayclusters", "ray", {"spec": {"suspend": False, "headGroupSpec": {"template": template}}}
    )
    assert (untended.raysync("export").out, untended.planned()["changed"]) == (before, False)


def test_sync_names_who_wrote_each_kind_of_drift_and_shows_a_fight(app, sync, ray):
    app.driver = "direct"
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "ours"}}
    sync.push(cluster(group(replicas=1)), secret)
    replica = sync.start()
    app.wait_ready(2)

    write_as("mesh", app, "services", "ray-head-svc", {"spec": {"publishNotReadyAddresses": None}})
    logged(replica, "undid drift in the Service ray-head-svc: spec.publishNotReadyAddresses, which was removed")
    [worker] = app.pods("workers")
    path = f"/api/v1/namespaces/{app.namespace}/pods/{worker['metadata']['name']}?fieldManager=scanner"
    patch = [{"op": "replace", "path": "/spec/containers/0/image", "value": "edited"}]
    app.kube.request("PATCH", path, patch, "application/json-patch+json")
    logged(replica, "undid drift in a pod of group workers: containers[ray-worker].image, written by scanner")

    theirs = base64.b64encode(b"hunter2").decode()
    for times in (1, 2, 3):
        write_as("rotator", app, "secrets", "db", {"data": {"password": theirs}})
        logged(replica, "undid drift in the Secret db: data.password, written by rotator", times)
    logged(replica, "rotator keeps changing the Secret db (data.password)")
    assert (metric(replica, "fights"), "hunter2" in replica.err, theirs in replica.err) == (1, False, False)
