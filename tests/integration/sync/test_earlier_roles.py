"""Sync is upgraded, and its role is not."""

from tests.support.manifests import cluster, group, head
from tests.support.pushes import SECRET, deliver, github
from tests.support.sync import PATIENT, address_of, logged
from tests.support.waiting import eventually

# deploy/single-namespace as the last release shipped it. Never add to it.
RELEASED_RULES = [
    ("", "pods services secrets", "get list watch create patch delete"),
    ("", "configmaps serviceaccounts persistentvolumeclaims", "get list watch create patch"),
    ("", "pods/proxy pods/log", "get"),
    ("", "events", "list create"),
    ("", "resourcequotas limitranges", "list"),
    ("discovery.k8s.io", "endpointslices", "list"),
    ("ray.io", "rayclusters", "get list watch create patch delete"),
    ("scheduling.volcano.sh", "podgroups", "get list watch create patch delete"),
    ("coordination.k8s.io", "leases", "get list watch create update"),
]


def token_under_the_released_role(kube, namespace):
    rbac, metadata = "rbac.authorization.k8s.io", {"name": "raysync"}
    rules = [
        {"apiGroups": [api_group], "resources": resources.split(), "verbs": verbs.split()}
        for api_group, resources, verbs in RELEASED_RULES
    ]
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "raysync"},
        "subjects": [{"kind": "ServiceAccount", "name": "raysync", "namespace": namespace}],
    }
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}, namespace)
    kube.create({"apiVersion": f"{rbac}/v1", "kind": "Role", "metadata": metadata, "rules": rules}, namespace)
    kube.create({"apiVersion": f"{rbac}/v1", "kind": "RoleBinding", "metadata": metadata, **binding}, namespace)
    return kube.token("raysync", namespace)


def test_sync_does_its_work_under_the_last_releases_role(app, sync, raysync, kube, proxy, ray, tmp_path):
    proxy.token = token_under_the_released_role(kube, app.namespace)
    (secret := tmp_path / "secret").write_text(SECRET)
    flags = ("--interval", "1h", "--webhook-secret-file", secret, *PATIENT)
    first = sync.push(cluster(group()))
    sync.leader([leader := sync.start(*flags)])
    logged(standby := sync.start(*flags), "standing by")
    raysync("wait", "--commit", first, "--timeout", "90s")

    second = sync.push(cluster(group(), head=head(memory="2Gi")))
    assert deliver(address_of(standby), github()) == 202
    assert "raysync approve" in raysync("wait", "--commit", second, "--timeout", "90s", expect=1).err
    old_head = app.uids("headgroup")
    raysync("approve", "ray", "--yes")
    eventually(lambda: app.uids("headgroup") not in ({}, old_head))
    raysync("wait", "--commit", second, "--timeout", "90s")
    eventually(lambda: all(commit[:7] in raysync("history").out for commit in (first, second)))

    # The role has never covered these, and raysync does without them.
    refused = [each for each in proxy.requests if each.status == 403 and not each.path.endswith("/exec")]
    assert {each.resource for each in refused} <= {"nodes", "rayservices", "rayjobs"}
    assert " error " not in leader.err + standby.err
