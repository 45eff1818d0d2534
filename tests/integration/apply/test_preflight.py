"""What a plan finds out about new pods before any old one is deleted."""

import pytest
import yaml

from raysync.sandbox import Sandbox
from tests.support.app import App
from tests.support.cases import case
from tests.support.changing import setup_of
from tests.support.cli import Raysync
from tests.support.kube import Kube
from tests.support.manifests import cluster, group
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"


def findings(plan):
    (only,) = plan["clusters"]
    return [f"{each['cause']}. {each['remedy']}" for each in only["blocked"] + only["warnings"]]


def test_gpu_quota(app, kube, namespace):
    kube.create(*setup_of("gpu-quota", namespace))
    eventually(lambda: kube.get("resourcequotas", "team-budget", namespace)["status"].get("used"))

    (finding,) = findings(app.write(case("gpu-quota", "cluster.yaml", namespace)).planned())
    assert "team-budget is too small for requests.nvidia.com/gpu: 4 needed, 1 available (group gpu 4)" in finding
    assert "exceeded quota: team-budget" in app.apply(expect=1).err
    assert [len(app.pods(name)) for name in ("headgroup", "gpu", "cpu")] == [1, 0, 1]


@pytest.fixture
def tainted(app, tmp_path):
    """The same app on a control plane that has only the case's nodes."""
    with Sandbox(nodes=[], simulate=False) as sandbox:
        kube, raysync = Kube(sandbox.kubeconfig), Raysync(sandbox.kubeconfig, tmp_path)
        for node in setup_of("gpu-taint", "default"):
            kube.create(node)
            kube.patch("nodes", node["metadata"]["name"], None, {"spec": node.get("spec", {"taints": None})})
        eventually(lambda: kube.get("serviceaccounts", "default", "default"))
        yield App(raysync, kube, "default", tmp_path, app.driver)
        raysync.close()
        kube.close()


def test_gpu_taint(tainted):
    manifest = yaml.safe_load(case("gpu-taint", "cluster.yaml"))
    (finding,) = findings(tainted.write(manifest).planned())
    assert finding.startswith(
        "no node fits group gpu: cpu-1 has no nvidia.com/gpu; gpu-1 has the untolerated taint dedicated=gpu:NoSchedule"
    )

    toleration = {"key": "dedicated", "operator": "Equal", "value": "gpu", "effect": "NoSchedule"}
    manifest["spec"]["workerGroupSpecs"][0]["template"]["spec"]["tolerations"] = [toleration]
    assert findings(tainted.write(manifest).planned()) == []


def test_limitrange_default_blocks_before_any_write_or_delete(app, kube, namespace, proxy):
    kube.create(*setup_of("limitrange-default", namespace))
    broken = case("limitrange-default", "cluster.yaml", namespace)

    (finding,) = findings(app.write(broken).planned())
    assert all(part in finding for part in ("group workers", '"2"', "500m comes from the LimitRange defaults"))
    app.apply(expect=1)
    assert proxy.writes() == []

    app.write(broken.replace("limits: {memory: 2Gi}", 'limits: {cpu: "2", memory: 2Gi}'))
    assert findings(app.apply("--wait", "-o", "json").json) == []
    before = app.uids()
    assert "LimitRange" in app.write(broken).apply(expect=1).err
    assert app.uids() == before


def test_each_new_template_is_tried_once_strictly_and_under_an_unused_name(app, proxy):
    before = app.up(cluster(group("a", 4), group("b")))
    proxy.clear()
    app.write(cluster(group("a", 4, memory="2Gi"), group("b"))).plan()

    (tried,) = (each for each in proxy.requests if each.method == "POST")
    assert (tried.query["dryRun"], tried.query["fieldValidation"], tried.status) == ("All", "Strict", 201)
    assert tried.body["metadata"]["name"] not in before


def test_missing_references_are_warned_of_unless_the_source_provides_them(app):
    volumes = [
        {"name": "a", "secret": {"secretName": "keys"}},
        {"name": "b", "configMap": {"name": "settings"}},
        {"name": "c", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "d", "configMap": {"name": "extras", "optional": True}},
    ]
    manifest = cluster(group(volumes=volumes, serviceAccountName="trainer"))
    found = findings(app.write(manifest).planned())
    named = ("service account trainer", "Secret keys", "ConfigMap settings", "PersistentVolumeClaim data")
    assert len(found) == 4
    assert all(f"{name}, which does not exist" in finding for name, finding in zip(named, found, strict=True))

    provided = [("ServiceAccount", "trainer"), ("Secret", "keys"), ("ConfigMap", "settings")]
    app.write(manifest, *({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} for kind, name in provided))
    assert app.apply().out.count("which does not exist") == 1
    assert len(app.pods()) == 3


def test_with_read_only_credentials_a_plan_works_and_says_what_it_could_not_check(app, kube, namespace, proxy):
    app.up(cluster(group()))
    reader = {"metadata": {"name": "reader"}}
    rules = [{"apiGroups": ["", "ray.io"], "resources": ["pods", "services", "secrets", "rayclusters"]}]
    rules[0]["verbs"] = ["get", "list"]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": namespace}],
    }
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", **reader}, namespace)
    kube.create({"apiVersion": f"{RBAC}/v1", "kind": "Role", **reader, "rules": rules}, namespace)
    kube.create({"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", **reader, **binding}, namespace)
    proxy.token = kube.token("reader", namespace)

    shown = app.write(cluster(group(memory="2Gi"))).plan("--detailed-exitcode", expect=2).out
    unchecked = ("whether pods are admitted", "whether any node fits", "quotas", "Ray cannot be asked")
    assert all(part in shown for part in ("2 replaced", *unchecked))
    assert "blocked" not in shown
