"""deploy/ as `kubectl apply -k` installs it, and raysync under exactly the roles that it grants."""

import json
import secrets
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from raysync.operations.inputs import UiOptions
from tests.support.manifests import cluster, group, head, template
from tests.support.sync import QUICK, logged
from tests.support.waiting import eventually
from tests.support.web import get, page_with, view_url

DEPLOY = Path(__file__).parents[3] / "deploy"
BUDGETS = "poddisruptionbudgets.policy"
LEASES = "leases.coordination.k8s.io"
COMPANIONS = [
    {"apiVersion": "v1", "metadata": {"name": "extra"}, **fields}
    for fields in (
        {"kind": "ConfigMap", "data": {"a": "1"}},
        {"kind": "Secret", "stringData": {"a": "1"}},
        {"kind": "ServiceAccount"},
        {"kind": "Service", "spec": {"ports": [{"port": 80}]}},
        {
            "kind": "PersistentVolumeClaim",
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        },
    )
]


@dataclass
class Form:
    name: str
    # Where sync runs, and where its Lease and records are.
    home: str
    state: str


def kubectl(sandbox, *words):
    command = [sandbox.bin_dir / "kubectl", "--kubeconfig", sandbox.kubeconfig, *words]
    done = subprocess.run(
        [*command, "--cache-dir", sandbox.kubeconfig.parent / "cache"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.fixture
def namespace(kube):
    """The one that the manifests name."""
    if not kube.get("namespaces", "ray"):
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ray"}})
    eventually(lambda: kube.get("serviceaccounts", "default", "ray"))
    yield "ray"
    kube.request("DELETE", "/api/v1/namespaces/ray/pods", {"gracePeriodSeconds": 0})
    for kind in ("services", "secrets", "configmaps", "serviceaccounts", "persistentvolumeclaims", "events"):
        for each in kube.list(kind, "ray", "" if kind == "events" else "raysync.dev/app"):
            kube.delete(kind, each["metadata"]["name"], "ray")


@pytest.fixture(
    params=[Form("cluster-wide", "raysync", "raysync-state"), Form("single-namespace", "ray", "ray")],
    ids=lambda form: form.name,
)
def form(request, sandbox, kube, namespace):
    form = request.param
    kubectl(sandbox, "apply", "-k", DEPLOY / form.name)
    kubectl(sandbox, "apply", "-k", DEPLOY / "plan-only" / form.name)
    eventually(lambda: may(kube, form, "raysync-plan", "list", "secrets", form.state))
    yield form
    # What one form grants must not help the other's tests along.
    for kind in ("rolebindings", "clusterrolebindings"):
        for meta in (each["metadata"] for each in kube.list(kind)):
            if meta["name"].startswith("raysync"):
                kube.delete(kind, meta["name"], meta.get("namespace"))
    kube.delete("leases", "raysync-default", form.state)
    kube.delete("configmaps", "raysync.default.state", form.state)
    for label in ("raysync.dev/app", "raysync.dev/inventory"):
        for record in kube.list("secrets", form.state, label):
            kube.delete("secrets", record["metadata"]["name"], form.state)


def may(kube, form, account, verb, resource, namespace=""):
    name, _, api_group = resource.partition(".")
    name, _, subresource = name.partition("/")
    asked = {"verb": verb, "group": api_group, "resource": name, "subresource": subresource, "namespace": namespace}
    spec = {"user": f"system:serviceaccount:{form.home}:{account}", "resourceAttributes": asked}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}, "spec": spec}
    return kube.create(review)["status"]["allowed"]


def pod_of(kube, form):
    return kube.get("deployments", "raysync", form.home)["spec"]["template"]


def settings(kube, form):
    """The Deployment's variables, but for the source."""
    name = pod_of(kube, form)["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"]
    source = dict.fromkeys(["RAYSYNC_SOURCE", "RAYSYNC_REF", "RAYSYNC_PATH"])
    return kube.get("configmaps", name, form.home)["data"] | source | {"RAYSYNC_DRIVER": "direct"}


def refused(proxy):
    denied = (each for each in proxy.requests if each.status == 403)
    return {(each.method, "pods/exec" if each.path.endswith("/exec") else each.resource) for each in denied}


def test_the_replicas_are_admitted_and_land_on_different_nodes(form, kube):
    deployment = kube.get("deployments", "raysync", form.home)["spec"]
    pod = deployment["template"]
    assert kube.get("poddisruptionbudgets", "raysync", form.home)["spec"]["selector"] == deployment["selector"]

    # The sandbox has no Deployment controller. One pod more than there are nodes must find no place.
    nodes = len(kube.list("nodes"))
    pod["spec"]["tolerations"] = [{"operator": "Exists"}]
    for _ in range(nodes + 1):
        metadata = {**pod["metadata"], "name": f"raysync-{secrets.token_hex(4)}"}
        kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]}, form.home)
    try:
        eventually(lambda: "anti-affinity" in json.dumps([each["status"] for each in kube.pods(form.home)]))
        eventually(lambda: len({each["spec"].get("nodeName") for each in kube.pods(form.home)}) == nodes + 1)
    finally:
        kube.request("DELETE", f"/api/v1/namespaces/{form.home}/pods", {"gracePeriodSeconds": 0})
    assert deployment["replicas"] == 2


def test_sync_does_all_its_work_under_its_role(form, app, sync, raysync, kube, proxy, ray):
    proxy.token = kube.token("raysync", form.home)
    env = settings(kube, form) | {"RAYSYNC_SOURCE": sync.repo.url}
    words = [*pod_of(kube, form)["spec"]["containers"][0]["args"], "--listen=127.0.0.1:0", "--prune", *QUICK]
    auth = {"authOptions": {"mode": "token"}}
    sync.push(cluster(group(), **auth), cluster(name="other", **auth), *COMPANIONS)
    logged(leader := raysync.start(words, env=env), "holding the Lease")
    logged(standby := raysync.start(words, env=env), "standing by")
    app.wait_ready(4)

    old = app.uids("workers")
    kube.delete("pods", min(old), "ray")
    kube.patch("configmaps", "extra", "ray", {"data": {"a": "2"}})
    kube.patch("services", "ray-head-svc", "ray", {"spec": {"selector": {"edited": "yes"}}})
    eventually(lambda: len(now := app.uids("workers")) == 2 and now != old)
    eventually(lambda: kube.get("configmaps", "extra", "ray")["data"] == {"a": "1"})
    eventually(lambda: "edited" not in kube.get("services", "ray-head-svc", "ray")["spec"]["selector"])

    leader.process.terminate()
    leader.wait()
    sync.push(cluster(group(memory="2Gi"), **auth), *COMPANIONS)
    eventually(lambda: len(now := app.uids("workers")) == 2 and not now.keys() & old.keys())
    eventually(lambda: not kube.get("secrets", "raysync.ray.other", form.state))
    app.wait_ready(3)

    first = app.uids("headgroup")
    sync.push(cluster(group(memory="2Gi"), head=head(memory="2Gi"), **auth), *COMPANIONS)
    logged(standby, "raysync approve")
    raysync("approve", "ray", "--yes", env=env)
    eventually(lambda: app.uids("headgroup") not in ({}, first))
    eventually(lambda: {"Synced", "Blocked"} <= {each["reason"] for each in kube.list("events", "ray")})

    assert all(kube.get(each["kind"].lower() + "s", "extra", "ray") for each in COMPANIONS)
    assert any("/proxy/" in each.path for each in proxy.requests)
    assert refused(proxy) == (set() if form.name == "cluster-wide" else {("GET", "nodes")})


def test_the_web_view_is_on_loopback_unless_it_is_opened_to_a_proxy(
    form, sync, raysync, sandbox, kube, proxy, ray, tmp_path
):
    def install_with(*components):
        folder = shutil.copytree(DEPLOY, tmp_path / "deploy", dirs_exist_ok=True) / form.name
        with open(folder / "kustomization.yaml", "a") as file:
            yaml.safe_dump({"components": list(components)}, file)
        kubectl(sandbox, "apply", "-k", folder)
        (container,) = pod_of(kube, form)["spec"]["containers"]
        return container, {each["name"]: each["value"] for each in container["env"] if "_UI" in each["name"]}

    container, variables = install_with("../ui")
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    service = kube.get("services", "raysync-ui", form.home)["spec"]
    assert variables == {"RAYSYNC_UI": "true"}
    assert service["selector"] == pod_of(kube, form)["metadata"]["labels"]
    assert f"127.0.0.1:{ports[service['ports'][0]['targetPort']]}" == UiOptions().listen

    container, variables = install_with("../ui", "../ui/proxied")
    policy = kube.request("GET", f"/apis/networking.k8s.io/v1/namespaces/{form.home}/networkpolicies/raysync-ui")[
        "spec"
    ]
    is_limited = {each["port"]: "from" in rule for rule in policy["ingress"] for each in rule["ports"]}
    assert is_limited == {ports["metrics"]: False, ports["ui"]: True}
    assert policy["podSelector"]["matchLabels"] == service["selector"]
    assert variables["RAYSYNC_UI_LISTEN"] == f":{ports['ui']}"

    proxy.token, commit = kube.token("raysync", form.home), sync.push(cluster(group()))
    env = settings(kube, form) | variables | {"RAYSYNC_SOURCE": sync.repo.url}
    url = view_url(raysync.start([*container["args"], "--listen=127.0.0.1:0", "--ui-listen=127.0.0.1:0"], env=env))
    page_with(url, "/", commit[:7])
    page_with(url, "/raycluster/ray/ray", "workers")
    assert get(url, headers={"Host": "raysync.example.com"}).status == 200
    assert refused(proxy) <= {("GET", "nodes")}
    kube.delete("services", "raysync-ui", form.home)


def test_the_plan_only_role_plans_and_says_what_it_could_not_check(form, app, raysync, kube, proxy, ray):
    env = settings(kube, form)
    proxy.token = kube.token("raysync", form.home)
    app.write(cluster(group(), authOptions={"mode": "token"}), *COMPANIONS)
    raysync(app.words("apply", "--yes", "--wait"), env=env)
    before = app.uids()
    ray.actors = {min(app.uids("workers")): "Trainer"}

    proxy.token = kube.token("raysync-plan", form.home)
    proxy.clear()
    bigger = group(fields={"template": template("ray-worker", memory="2Gi", imagePullSecrets=[{"name": "absent"}])})
    app.write(cluster(bigger, authOptions={"mode": "token"}), *COMPANIONS)
    shown = raysync(app.words("plan"), env=env).out
    for text in ("1Gi -> 2Gi", "Trainer", "absent, which does not exist", "no permission to create pods"):
        assert text in shown
    writers_only = {("POST", "pods"), ("GET", "pods/exec")}
    assert refused(proxy) == writers_only | (set() if form.name == "cluster-wide" else {("GET", "nodes")})

    assert "docs/reference/security.md" in raysync(app.words("apply", "--yes"), env=env, expect=1).err
    assert "docs/reference/security.md" in raysync("pause", "ray", env=env, expect=1).err
    assert app.uids() == before


def test_a_protected_cluster_is_kept_and_planned_under_the_roles(form, app, raysync, kube, proxy):
    env, sees_nodes = settings(kube, form), form.name == "cluster-wide"
    proxy.token = kube.token("raysync", form.home)
    app.write(cluster(group(), annotations={"raysync.dev/protect-work": "true"}))
    applied = raysync(app.words("apply", "--yes", "--wait"), env=env)
    assert kube.get("poddisruptionbudgets", "ray-raysync", "ray")
    assert ("a drain waits for ever" not in applied.out) == sees_nodes

    proxy.token = kube.token("raysync-plan", form.home)
    shown = raysync(app.words("plan"), env=env).out
    assert "No changes" in shown
    assert "PodDisruptionBudget" not in shown

    proxy.token = kube.token("raysync", form.home)
    raysync(app.write(cluster(group())).words("apply", "--yes"), env=env)
    assert not kube.get("poddisruptionbudgets", "ray-raysync", "ray")
    assert refused(proxy) == (set() if sees_nodes else {("GET", "nodes")})


def test_both_roles_can_check_a_pin_and_share_a_saved_plan(form, app, raysync, kube, proxy, tmp_path):
    env, saved = settings(kube, form), tmp_path / "saved"
    pinned = "kube-system" if form.name == "cluster-wide" else "ray"
    pin = {"namespace": pinned, "uid": kube.get("namespaces", pinned)["metadata"]["uid"]}
    (tmp_path / "raysync.yaml").write_text(json.dumps({"kubernetes": pin}))

    proxy.token = kube.token("raysync-plan", form.home)
    raysync(app.write(cluster()).words("plan", "--out", saved), env=env)
    assert json.loads(saved.read_text())["kubernetes"]["namespaceUids"][pinned] == pin["uid"]
    proxy.token = kube.token("raysync", form.home)
    assert "1 pod created" in raysync("apply", "--plan", saved).out
    assert "No changes" in raysync(app.words("apply", "--yes"), env=env).out


def test_each_role_is_refused_what_it_has_no_need_of(form, kube):
    def allowed(account, *questions):
        return [each for each in questions if may(kube, form, account, *each)]

    nobody = [
        ("create", "pods/eviction", "ray"),
        ("create", "pods/attach", "ray"),
        ("create", "pods/proxy", "ray"),
        ("create", "serviceaccounts/token", "ray"),
        ("impersonate", "serviceaccounts", "ray"),
        ("create", "rolebindings.rbac.authorization.k8s.io", "ray"),
        ("patch", "deployments.apps", form.home),
        ("delete", "persistentvolumeclaims", "ray"),
        ("delete", "configmaps", "ray"),
        ("deletecollection", "pods", "ray"),
        ("delete", LEASES, form.state),
        ("update", LEASES, "kube-system"),
        ("create", "namespaces"),
        ("patch", "nodes"),
    ]
    elsewhere = [("list", "secrets"), ("get", "secrets", "kube-system"), ("create", "pods", "default")]
    kinds = ("pods", "services", "secrets", "events", LEASES, "rayclusters.ray.io", "podgroups.scheduling.volcano.sh")
    kinds += (BUDGETS,)
    writes = [
        (verb, kind, place)
        for verb in ("create", "update", "patch", "delete")
        for kind in kinds
        for place in {"ray", form.state}
    ]
    assert allowed("raysync", *nobody) == []
    # A WebSocket asks for get, and newer API servers for create as well.
    entering = [("get", "pods/exec", "ray"), ("create", "pods/exec", "ray")]
    assert allowed("raysync", *entering) == entering
    assert allowed("raysync-plan", *nobody, *elsewhere, *writes, *entering, ("get", "pods/log", "ray")) == []
    if form.name == "cluster-wide":
        assert allowed("raysync-plan", ("get", "secrets", form.home), ("list", "secrets", form.home)) == []
    else:
        assert allowed("raysync", *elsewhere) == []


@pytest.mark.parametrize(
    ("folder", "verbs"), [(DEPLOY, ["list", "watch"]), (DEPLOY / "plan-only", ["list"])], ids=["sync", "plan-only"]
)
def test_both_forms_grant_the_same_but_for_nodes(folder, verbs):
    def grants(name):
        documents = yaml.safe_load_all((folder / name / "rbac.yaml").read_text())
        rules = [rule for each in documents for rule in each.get("rules", ())]
        return {
            (*rule["apiGroups"], kind, verb) for rule in rules for kind in rule["resources"] for verb in rule["verbs"]
        }

    assert grants("cluster-wide") == grants("single-namespace") | {("", "nodes", verb) for verb in verbs}


def test_the_viewer_role_serves_status_and_wait_and_reads_no_secret(form, sync, raysync, sandbox, kube, proxy):
    kubectl(sandbox, "apply", "-k", DEPLOY / "viewer" / form.name)
    env, commit = settings(kube, form), sync.push(cluster(group()))
    proxy.token = kube.token("raysync", form.home)
    raysync("apply", sync.repo.url, "--yes", "--wait", env=env)

    eventually(lambda: may(kube, form, "raysync-viewer", "get", "configmaps", form.state))
    proxy.token = kube.token("raysync-viewer", form.home)
    assert "is live" in raysync("wait", "--commit", commit, "--timeout", "0s", env=env).out
    shown = raysync("status", "--check", "--strict", env=env).out
    assert commit[:7] in shown and "kubectl port-forward" in shown
    assert commit[:7] in raysync("history", "ray", env=env).out
    proxy.clear()
    url = view_url(raysync.start("ui", "--listen=127.0.0.1:0", env=env))
    page_with(url, "/", commit[:7])
    page_with(url, "/raycluster/ray/ray", "workers")
    watched = {each.resource for each in proxy.requests if "watch" in each.query and each.status == 200}
    assert watched >= {"pods", "services", "configmaps", "leases"}
    for verb in ("get", "list", "watch"):
        assert not any(may(kube, form, "raysync-viewer", verb, "secrets", each) for each in ("ray", form.state))
