"""An older CRD, as the API server describes it to an account that has no permission on CRDs."""

from pathlib import Path

import pytest
import yaml

from tests.support.control_plane import started_control_plane
from tests.support.manifests import cluster, group
from tests.support.operator import definition, install
from tests.support.waiting import eventually

ROLE = Path(__file__).parents[3] / "deploy/single-namespace/rbac.yaml"
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


@pytest.fixture(scope="module")
def control_plane():
    """Its CRD has the newest field of KubeRay 1.3, and none of a later release."""
    fields = {
        "gcsFaultToleranceOptions": OPEN,
        "headGroupSpec": OPEN,
        "rayVersion": {"type": "string"},
        "workerGroupSpecs": {"type": "array", "items": OPEN},
    }
    with started_control_plane() as running:
        install(running.kube, definition("RayCluster", spec={"type": "object", "properties": fields}))
        eventually(lambda: "apis/ray.io/v1" in running.kube.request("GET", "/openapi/v3"))
        yield running


def test_the_rules_are_those_of_the_installed_release_and_one_request_serves_all_clusters(app, kube, namespace, proxy):
    for document in yaml.safe_load_all(ROLE.read_text()):
        kube.create(document, namespace)
    proxy.token, app.driver = kube.token("raysync", namespace), "kuberay"

    labelled = group(fields={"rayStartParams": {"labels": "zone=a"}})
    app.write(cluster(labelled), cluster(labelled, name="other")).plan()
    assert sum("openapi" in each.path for each in proxy.requests) == 1

    refusal = app.write(cluster(group(fields={"suspend": True}))).plan(expect=1).err
    assert "before KubeRay 1.6" in refusal
    assert "clusters.yaml" in refusal
