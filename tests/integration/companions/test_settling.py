"""Companions that the API server stores in another spelling than Git's."""

from tests.support.companions import RBAC, binding, ingress, manifest

CONTAINER = {
    "name": "a",
    "image": "busybox",
    "env": [{"name": "EMPTY", "value": ""}],
    "args": [],
    "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
    "volumeMounts": [{"name": "a", "mountPath": "/a", "readOnly": False}],
    "readinessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 0},
    "imagePullPolicy": "",
}
POD = {
    "containers": [CONTAINER],
    "hostNetwork": False,
    "nodeSelector": {},
    "tolerations": None,
    "volumes": [{"name": "a", "emptyDir": {}}],
}
TEMPLATE = {"metadata": {"labels": {"a": "b"}, "annotations": {}, "creationTimestamp": None}, "spec": POD}
RESPELT = [
    manifest(
        "ResourceQuota", "a", spec={"hard": {"pods": 100, "requests.storage": "1024Gi", "count/jobs.batch": 1000}}
    ),
    manifest("LimitRange", "a", spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": 0.1}}]}),
    manifest("Role", "a", f"{RBAC}/v1", rules=[]),
    binding(
        "a", {"kind": "ServiceAccount", "name": "a", "apiGroup": ""}, {"kind": "User", "name": "b", "apiGroup": ""}
    ),
    manifest("NetworkPolicy", "a", "networking.k8s.io/v1", spec={"podSelector": {}, "ingress": [{}], "egress": []}),
    manifest(
        "Deployment",
        "a",
        "apps/v1",
        spec={"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": TEMPLATE},
    ),
]


def test_a_second_apply_writes_no_companion_again(app, proxy, settings):
    settings(f"kinds: [{', '.join(each['kind'] for each in RESPELT)}]")
    app.write(*RESPELT).apply()
    proxy.clear()
    app.apply()
    assert [each.resource for each in proxy.writes()] == []


def test_text_that_only_looks_like_the_same_quantity_is_a_change(app, kube, settings):
    settings("kinds: [Ingress]")
    for version in ("3.1", "3.10"):
        app.write(ingress("a") | {"metadata": {"name": "a", "labels": {"python": version}}}).apply()
        assert kube.get("ingresses", "a", app.namespace)["metadata"]["labels"]["python"] == version
