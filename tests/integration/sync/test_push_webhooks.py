"""A webhook to either replica brings a commit that no poll would find for an hour."""

import subprocess

from tests.support.cli import ROOT
from tests.support.manifests import cluster, group
from tests.support.pushes import SECRET, deliver, github, gitlab
from tests.support.sync import PATIENT, address_of, logged, metric


def test_a_push_to_any_replica_makes_the_leader_look_at_git(app, sync, kube, proxy, tmp_path):
    (file := tmp_path / "secret").write_text(SECRET + "\n")
    flags = ("--interval", "1h", "--webhook-secret-file", file, *PATIENT)
    sync.push(cluster(group(replicas=1)))
    sync.leader([leader := sync.start(*flags)])
    logged(standby := sync.start(*flags), "standing by")
    app.wait_ready(2)

    # The standby first creates the object that it signals with, and then updates it.
    for workers, replica, headers in ((2, standby, github()), (3, standby, gitlab()), (4, leader, github())):
        sync.push(cluster(group(replicas=workers)))
        assert deliver(address_of(replica), github("guessed")) == 401
        assert deliver(address_of(replica), headers) == 202
        app.wait_ready(workers + 1)

    assert metric(standby, 'webhooks_total{result="accepted"}') == 2
    assert [each for each in proxy.requests if each.resource == "leases" and each.status == 409] == []
    assert kube.get("leases", "raysync-default", app.namespace)["spec"]["leaseTransitions"] == 0
    assert SECRET not in leader.err + standby.err


def test_the_shipped_ingress_leads_to_the_webhook_alone(sandbox, kube, namespace, tmp_path):
    kubectl = [sandbox.bin_dir / "kubectl", "--kubeconfig", sandbox.kubeconfig, "--cache-dir", tmp_path]
    subprocess.run([*kubectl, "apply", "-n", namespace, "-f", ROOT / "deploy/webhook"], check=True, capture_output=True)

    spec = kube.get("ingresses", "raysync-webhook", namespace)["spec"]
    (path,) = [path for rule in spec["rules"] for path in rule["http"]["paths"]]
    assert (path["path"], path["pathType"], spec.get("defaultBackend")) == ("/webhook", "Exact", None)
    assert kube.get("services", path["backend"]["service"]["name"], namespace)["spec"]["type"] == "ClusterIP"
