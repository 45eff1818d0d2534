"""deploy/ is admitted under the rules that GKE and OpenShift add."""

import subprocess

import pytest
import yaml

from raysync.sandbox import flags
from tests.support.cli import ROOT
from tests.support.control_plane import started_control_plane
from tests.support.kube import KubeError
from tests.support.waiting import eventually

CRITICAL = {
    "scopeName": "PriorityClass",
    "operator": "In",
    "values": ["system-node-critical", "system-cluster-critical"],
}
LIMITED_AS_ON_GKE = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [
        {
            "name": "ResourceQuota",
            "configuration": {
                "apiVersion": "apiserver.config.k8s.io/v1",
                "kind": "ResourceQuotaConfiguration",
                "limitedResources": [{"resource": "pods", "matchScopes": [CRITICAL]}],
            },
        }
    ],
}


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    config = tmp_path_factory.mktemp("admission") / "config.yaml"
    config.write_text(yaml.safe_dump(LIMITED_AS_ON_GKE))
    usual = flags.api_server
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flags, "api_server", lambda port: (*usual(port), f"--admission-control-config-file={config}"))
        with started_control_plane() as running:
            running.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ray"}})
            yield running


def installed_pod(sandbox, kube, form, home):
    kubectl = [sandbox.bin_dir / "kubectl", "--kubeconfig", sandbox.kubeconfig, "--cache-dir", sandbox.directory]
    subprocess.run([*kubectl, "apply", "-k", ROOT / "deploy" / form], check=True, capture_output=True)
    spec = kube.get("deployments", "raysync", home)["spec"]["template"]["spec"]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "raysync"}, "spec": spec}


@pytest.mark.parametrize(("form", "home"), [("cluster-wide", "raysync"), ("single-namespace", "ray")])
def test_the_pod_is_admitted_where_its_priority_class_needs_a_quota(sandbox, kube, namespace, form, home):
    pod = installed_pod(sandbox, kube, form, home)
    eventually(lambda: kube.get("resourcequotas", "raysync-critical-pods", home)["status"].get("used"))
    assert kube.create(pod, home)["spec"]["priorityClassName"] == "system-cluster-critical"

    pod["spec"] |= {"serviceAccountName": "default", "serviceAccount": "default"}
    with pytest.raises(KubeError, match="insufficient quota to match these scopes"):
        kube.create(pod, namespace)


def test_the_pod_leaves_its_user_and_groups_for_openshift_to_assign(sandbox, kube):
    spec = installed_pod(sandbox, kube, "cluster-wide", "raysync")["spec"]
    for context in (spec["securityContext"], spec["containers"][0]["securityContext"]):
        assert not context.keys() & {"runAsUser", "runAsGroup", "fsGroup", "supplementalGroups", "seLinuxOptions"}
    assert spec["securityContext"]["runAsNonRoot"]
