"""What a mutating webhook or the operator itself does to the RayCluster is not drift, whoever wrote it last."""

import base64
import json

import pytest

from tests.support.kuberay import create_by_hand, live, lost
from tests.support.manifests import cluster, group
from tests.support.waiting import eventually
from tests.support.webhook import admission_webhook

MIRROR = "mirror.example.com/"


def mirrored(request):
    """Changes one value of each template, and adds another."""
    spec = request["object"]["spec"]
    for each in (spec["headGroupSpec"], *spec.get("workerGroupSpecs", ())):
        pod = each["template"]["spec"]
        pod["containers"][0]["image"] = MIRROR + pod["containers"][0]["image"].removeprefix(MIRROR)
        pod["enableServiceLinks"] = False
    patch = base64.b64encode(json.dumps([{"op": "replace", "path": "/spec", "value": spec}]).encode()).decode()
    return {"allowed": True, "patchType": "JSONPatch", "patch": patch}


@pytest.fixture
def webhook(sandbox, kube, namespace):
    rule = {"apiGroups": ["ray.io"], "apiVersions": ["v1"], "resources": ["rayclusters"]}
    rules = [rule | {"operations": ["CREATE", "UPDATE"]}]
    with admission_webhook(sandbox, kube, namespace, "Mutating", mirrored, name="mirror.example.com", rules=rules):
        trial = f"/apis/ray.io/v1/namespaces/{namespace}/rayclusters?dryRun=All"
        eventually(lambda: MIRROR in str(kube.request("POST", trial, cluster())))
        yield


def elastic(**pod):
    workers = group(replicas=1, fields={"maxReplicas": 8}, **pod)
    return cluster(workers, enableInTreeAutoscaling=True, gcsFaultToleranceOptions={"redisAddress": "redis:6379"})


def scale(app, replicas):
    patch = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": replicas}]
    app.kube.patch("rayclusters", "ray", app.namespace, patch)
    app.wait_ready(replicas + 1)


def test_sync_is_quiet_beside_a_webhook_the_autoscaler_and_the_operators_finalizer(webhook, app, sync, proxy):
    app.up(elastic(memory="1.5Gi"))
    sync.push(elastic(memory="1.5Gi"))
    proxy.clear()
    sync.leader([sync.start()])
    scale(app, 2)
    before = app.uids()
    scale(app, 3)

    assert not app.planned()["changed"]
    assert [each for each in proxy.writes() if each.resource != "secrets"] == []
    assert lost(app, before) == []


def test_what_a_webhook_did_restarts_nothing_on_adoption_and_hides_no_edit(webhook, app, kube, namespace):
    create_by_hand(kube, elastic(), namespace)
    app.wait_ready(2)
    before, workers, spec = app.uids(), sorted(app.uids("workers")), live(app)["spec"]
    assert app.up(elastic(), flags=["--adopt"]) == before
    assert live(app)["spec"] == spec

    app.up(elastic(memory="2Gi"))
    assert lost(app, before) == workers
    assert not app.planned()["changed"]
