"""Sync under the role of deploy/single-namespace, for the grants that need a CRD or a broken cluster."""

from pathlib import Path

import pytest
import yaml

from tests.support.manifests import cluster, group
from tests.support.sync import Syncing, logged
from tests.support.waiting import eventually

ROLE = Path(__file__).parents[4] / "deploy/single-namespace/rbac.yaml"
GANG = {"labels": {"ray.io/gang-scheduling-enabled": "true"}, "annotations": {"raysync.dev/batch-scheduler": "volcano"}}


@pytest.fixture(autouse=True)
def only_nodes_are_refused(kube, namespace, proxy):
    for document in yaml.safe_load_all(ROLE.read_text()):
        kube.create(document, namespace)
    proxy.token = kube.token("raysync", namespace)
    yield
    assert {each.resource for each in proxy.requests if each.status == 403} <= {"nodes"}


def test_it_creates_rolls_and_prunes_a_raycluster(app, sync, kube, ray):
    sync.push(cluster(group()), cluster(name="other"))
    sync.start("--app", "ml", "--prune")
    app.wait_ready(4)
    old = app.uids("workers")

    sync.push(cluster(group(memory="2Gi")))
    eventually(lambda: len(now := app.uids("workers")) == 2 and not now.keys() & old.keys())
    eventually(lambda: not kube.get("rayclusters", "other", app.namespace))


def test_it_creates_resizes_and_removes_a_pod_group(untended, git_repo, kube, namespace, ray):
    def members():
        listed = kube.request("GET", f"/apis/scheduling.volcano.sh/v1beta1/namespaces/{namespace}/podgroups")
        return [each["spec"]["minMember"] for each in listed["items"]]

    untended.driver = "direct"
    sync = Syncing(untended, git_repo)
    sync.push(cluster(group(), **GANG))
    sync.start("--app", "ml", "--prune")
    eventually(lambda: members() == [3])
    sync.push(cluster(group(replicas=4), **GANG))
    eventually(lambda: members() == [5])
    sync.push(cluster(name="other"))
    eventually(lambda: members() == [])


def test_it_reads_what_a_diagnosis_needs(untended, git_repo, proxy):
    untended.driver = "direct"
    sync = Syncing(untended, git_repo)
    sync.push(cluster(group(fault="crash")))
    logged(sync.start(), "crash")
    assert any(each.path.endswith("/log") for each in proxy.requests)
    assert ("GET", "events") in {(each.method, each.resource) for each in proxy.requests}
