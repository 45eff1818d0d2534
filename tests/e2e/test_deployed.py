"""Sync as deploy/ installs it: in a pod, under its own account and roles, following a private Git server."""

import json
import os
import shutil
from contextlib import closing

import pytest
import yaml

from tests.support.cli import ROOT
from tests.support.git import GitRepo
from tests.support.git_server import GitServer
from tests.support.kube import is_ready
from tests.support.manifests import as_yaml
from tests.support.waiting import eventually

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(900)]

# As OpenShift would run it. The image knows no such user.
ASSIGNED_USER = {"runAsUser": 1000680000, "runAsGroup": 0}
READ_EDIT = """
import os, ray
ray.init(log_to_driver=False)
print(ray.get(ray.remote(num_cpus=1)(lambda: os.environ["EDIT"]).remote()))
"""


def required(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@pytest.fixture
def server(tmp_path_factory):
    repo = GitRepo(tmp_path_factory.mktemp("source"))
    with closing(GitServer(repo, host=required("RAYSYNC_E2E_HOST"))) as running:
        running.account = "deploy:s3cret-token"
        yield running


@pytest.fixture
def overlay(real, server, tmp_path_factory):
    """What a user changes of deploy/cluster-wide."""
    name, _, tag = required("RAYSYNC_E2E_SYNC_IMAGE").rpartition(":")
    folder = tmp_path_factory.mktemp("overlay")
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    settings = {"SOURCE": server.url, "NAMESPACE": real.namespace, "DRIVER": "direct", "INTERVAL": "1s"}
    literals = [f"RAYSYNC_{key}={value}" for key, value in settings.items()]
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "raysync", "namespace": "raysync"},
    }
    deployment["spec"] = {"replicas": 1, "template": {"spec": {"securityContext": ASSIGNED_USER}}}
    secret = {"name": "raysync-git", "namespace": "raysync", "literals": ["username=deploy", "password=s3cret-token"]}
    kustomization = {
        "resources": ["deploy/cluster-wide"],
        "images": [{"name": "raysync", "newName": name, "newTag": tag}],
        "configMapGenerator": [{"name": "raysync", "namespace": "raysync", "behavior": "merge", "literals": literals}],
        "secretGenerator": [secret],
        "patches": [{"patch": yaml.safe_dump(deployment)}],
    }
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    return folder


@pytest.fixture
def sync_log(real, overlay):
    real.kubectl_anywhere("apply", "-k", overlay)

    def log():
        return real.kubectl_anywhere("logs", "-n", "raysync", "deployment/raysync")

    try:
        real.kubectl_anywhere("rollout", "status", "-n", "raysync", "deployment/raysync", "--timeout=3m")
        yield log
    finally:
        print(real.kubectl_anywhere("describe", "pods", "-n", "raysync"))
        print(log())
        real.kubectl_anywhere("delete", "-k", overlay, "--wait=false")
        real.kubectl_anywhere("wait", "--for=delete", "pods", "--all", "-n", "raysync", "--timeout=1m")


def test_sync_in_a_pod_creates_and_rolls_a_real_cluster(real, admin, server, sync_log):
    manifest = real.example("hello")
    (workers,) = manifest["spec"]["workerGroupSpecs"]

    def push(edit, old_workers):
        workers["template"]["spec"]["containers"][0]["env"] = [{"name": "EDIT", "value": edit}]
        server.repo.commit({"clusters/hello.yaml": as_yaml(manifest)})

        def new_workers():
            pods = admin.pods(real.namespace, "ray.io/node-type=worker")
            ready = {pod["metadata"]["uid"] for pod in pods if is_ready(pod)} - old_workers
            return len(pods) == len(ready) == 2 and ready

        found = eventually(new_workers, timeout=360)
        assert real.python("hello-head", READ_EDIT) == edit
        return found

    first = push("first", set())
    head = admin.uids(real.namespace, "ray.io/node-type=head")
    push("second", first)
    assert admin.uids(real.namespace, "ray.io/node-type=head") == head

    (pod,) = admin.pods("raysync")
    assert (pod["spec"]["serviceAccountName"], pod["status"]["containerStatuses"][0]["restartCount"]) == ("raysync", 0)
    assert pod["metadata"]["name"] in admin.get("leases", "raysync-default", "raysync-state")["spec"]["holderIdentity"]
    said = "\n".join(json.loads(line)["message"] for line in sync_log().splitlines())
    assert "drain" in said
    assert not [word for word in ("permission", "forbidden", "weaker", "s3cret-token") if word in said]
