"""The autoscaler owns the replica counts. Here the test plays its part, with the patches that it sends."""

from tests.support.cases import case
from tests.support.manifests import cluster, group
from tests.support.sync import logged
from tests.support.waiting import eventually


def scale(app, name, replicas, victims=None):
    patch = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": replicas}]
    if victims:
        patch.append(
            {"op": "add", "path": "/spec/workerGroupSpecs/0/scaleStrategy", "value": {"workersToDelete": victims}}
        )
    app.kube.patch("rayclusters", name, app.namespace, patch)


def groups(app, name="ray"):
    return {
        each["groupName"]: each for each in app.kube.get("rayclusters", name, app.namespace)["spec"]["workerGroupSpecs"]
    }


def elastic(low=1, high=8, **pod):
    return cluster(
        group(replicas=1, fields={"minReplicas": low, "maxReplicas": high}, **pod), enableInTreeAutoscaling=True
    )


def test_autoscaler_replicas(app, namespace):
    others = len(app.up(case("autoscaler-replicas", "before.yaml", namespace))) - 1
    name = app.pods()[0]["metadata"]["labels"]["ray.io/cluster"]
    scale(app, name, 6)
    app.wait_ready(others + 6)
    scale(app, name, 5, victims := [min(app.uids("elastic"))])
    app.wait_ready(others + 5)
    before = app.uids()
    assert not app.planned()["changed"]

    app.write(case("autoscaler-replicas", "after.yaml", namespace)).apply()
    after = groups(app, name)
    assert (after["reports"]["maxReplicas"], after["elastic"]["replicas"]) == (4, 5)
    assert after["elastic"]["scaleStrategy"]["workersToDelete"] == victims
    assert app.uids() == before


def test_a_scaling_between_the_read_and_the_write_is_not_lost(app, proxy):
    app.up(elastic())

    def scale_first(request):
        if (request.method, request.resource) == ("PATCH", "rayclusters") and "dryRun" not in request.query:
            proxy.intercept = None
            scale(app, "ray", 4)

    proxy.intercept = scale_first
    app.write(elastic(high=9)).apply()
    assert (groups(app)["workers"]["replicas"], groups(app)["workers"]["maxReplicas"]) == (4, 9)


def test_a_lower_maximum_removes_idle_workers_which_the_operator_would_not(app, ray):
    app.up(elastic())
    scale(app, "ray", 4)
    app.wait_ready(5)
    ray.actors = {(busy := max(app.uids("workers"))): "Trainer"}

    app.write(elastic(high=1)).apply()
    assert list(app.uids("workers")) == [busy]


def test_a_roll_keeps_the_autoscalers_count(app):
    app.up(elastic())
    scale(app, "ray", 3)
    app.wait_ready(4)
    old = app.uids("workers")

    app.write(elastic(memory="2Gi")).apply()
    assert len(app.uids("workers").keys() - old.keys()) == len(app.pods("workers")) == 3


def test_sync_leaves_a_scaling_in_place_and_undoes_an_edit(app, sync, proxy, kube, namespace):
    sync.push(elastic())
    replica = sync.start()
    app.wait_ready(2)
    scale(app, "ray", 3)
    app.wait_ready(4)

    kube.patch(
        "rayclusters",
        "ray",
        namespace,
        [{"op": "replace", "path": "/spec/workerGroupSpecs/0/maxReplicas", "value": 99}],
    )
    eventually(lambda: groups(app)["workers"]["maxReplicas"] == 8)
    logged(replica, "RayCluster ray", times=2)
    assert groups(app)["workers"]["replicas"] == 3
