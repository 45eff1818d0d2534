"""Small RayServices and RayJobs for tests, and what the operator would write about them."""

import yaml

from tests.support.manifests import cluster, group, head

MANAGE = ("--manage", "RayService", "--manage", "RayJob")
_CLUSTER_FIELDS = {"RayService": "rayClusterConfig", "RayJob": "rayClusterSpec"}


def application(name="shop", import_path="shop:app", route_prefix="/", **fields):
    return {"name": name, "import_path": import_path, "route_prefix": route_prefix, **fields}


def service(*groups, name="shop", applications=None, head=head(), cluster_fields=None, **rest):  # noqa: B008
    """`rest` holds `namespace`, `annotations`, `labels` and fields of the spec."""
    config = yaml.safe_dump({"applications": applications or [application()]})
    nested = _cluster_spec(groups, head, cluster_fields)
    return _workload("RayService", name, **{"serveConfigV2": config, "rayClusterConfig": nested, **rest})


def job(*groups, name="train", entrypoint="python train.py", head=head(), cluster_fields=None, **rest):  # noqa: B008
    """With `clusterSelector` it has no cluster of its own."""
    nested = {} if "clusterSelector" in rest else {"rayClusterSpec": _cluster_spec(groups, head, cluster_fields)}
    return _workload("RayJob", name, entrypoint=entrypoint, **nested, **rest)


def live_workload(app, kind, name):
    return app.kube.get(f"{kind.lower()}s", name, app.namespace)


def workload_record(app, kind, name):
    return app.kube.get("secrets", f"raysync.{kind.lower()}.{app.namespace}.{name}", app.namespace)


def set_status(app, kind, name, **status):
    """Merges into the status. A value of None removes its field."""
    return app.kube.patch(f"{kind.lower()}s", name, app.namespace, {"status": status}, "status")


def make_child(app, kind, name, suffix="abcde", annotations=None):
    """A RayCluster as the operator makes it, with all labels and annotations of its parent."""
    parent = live_workload(app, kind, name)
    found = parent["metadata"]
    origin = {"ray.io/originated-from-crd": kind, "ray.io/originated-from-cr-name": name}
    owner = {"apiVersion": "ray.io/v1", "kind": kind, "name": name, "uid": found["uid"], "controller": True}
    metadata = {
        "name": f"{name}-{suffix}",
        "labels": found.get("labels", {}) | origin,
        "annotations": found.get("annotations", {}) | (annotations or {}),
        "ownerReferences": [owner],
    }
    spec = parent["spec"][_CLUSTER_FIELDS[kind]]
    return app.kube.create(
        {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec}, app.namespace
    )


def make_serving(app, name="shop", suffix="abcde"):
    """Gives a RayService a cluster if it lacks that one, and says that all its applications run there."""
    if not app.kube.get("rayclusters", f"{name}-{suffix}", app.namespace):
        make_child(app, "RayService", name, suffix)
    live = live_workload(app, "RayService", name)
    generation = live["metadata"]["generation"]
    applications = yaml.safe_load(live["spec"]["serveConfigV2"])["applications"]
    statuses = {each["name"]: {"status": "RUNNING"} for each in applications}
    noted = {"observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z", "message": ""}
    conditions = [
        {"type": "Ready", "status": "True", "reason": "NonZeroServeEndpoints", **noted},
        {"type": "UpgradeInProgress", "status": "False", "reason": "NoPendingCluster", **noted},
    ]
    return set_status(
        app,
        "RayService",
        name,
        serviceStatus="Running",
        numServeEndpoints=1,
        observedGeneration=generation,
        conditions=conditions,
        activeServiceStatus={"rayClusterName": f"{name}-{suffix}", "applicationStatuses": statuses},
        pendingServiceStatus=None,
    )


def _cluster_spec(groups, head, fields):
    return cluster(*(groups or [group(replicas=1)]), head=head, **(fields or {}))["spec"]


def _workload(kind, name, namespace=None, annotations=None, labels=None, **spec):
    metadata = {"name": name, "namespace": namespace, "annotations": annotations, "labels": labels}
    given = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": given, "spec": spec}
