"""The real Kueue for a test, if RAYSYNC_KUEUE names a folder with its binary `kueue` and its CRDs in `crds`."""

import base64
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from raysync.sandbox.flags import TLS_KEY
from tests.support.kueue_edits import SELECTOR, TOLERATION
from tests.support.operator import install
from tests.support.waiting import eventually

GROUP, VERSION = "kueue.x-k8s.io", "v1beta2"
API = f"/apis/{GROUP}/{VERSION}"
HOME = "kueue-system"


@contextmanager
def running_kueue(sandbox, kube, directory, kind="raycluster"):
    if not (folder := os.environ.get("RAYSYNC_KUEUE")):
        pytest.skip("RAYSYNC_KUEUE does not name a folder with Kueue's binary and CRDs")
    if f"ray.io/{kind}".encode() not in Path(folder, "kueue").read_bytes():
        pytest.skip(f"this Kueue was built without ray.io/{kind}")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    for file in sorted(Path(folder, "crds").glob("*.yaml")):
        install(kube, _in_one_version(yaml.load(file.read_text(), yaml.CSafeLoader), port))
    # Kueue insists on making a certificate in this Secret. What it serves is the sandbox's, from the folder.
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME}})
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kueue-webhook-server-cert"}}, HOME)
    shutil.copy(sandbox.ca_file, directory / "tls.crt")
    shutil.copy(sandbox.directory / TLS_KEY, directory / "tls.key")
    config, log = directory / "config.yaml", directory / "kueue.log"
    config.write_text(yaml.safe_dump(_configuration(port, directory, kind)))
    with ExitStack() as stack:
        output = stack.enter_context(open(log, "w"))
        command = [Path(folder, "kueue"), f"--config={config}", f"--kubeconfig={sandbox.kubeconfig}"]
        process = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
        stack.callback(process.kill)
        eventually(lambda: "Serving webhook server" in log.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, log.read_text()
        for verb, hooks in (("mutate", "MutatingWebhookConfiguration"), ("validate", "ValidatingWebhookConfiguration")):
            kube.create(_webhook(verb, hooks, port, sandbox.ca_file, kind))
            stack.callback(kube.delete, f"{hooks.lower()}s", "kueue")
        _create(kube, "ResourceFlavor", "cpu", spec={"nodeLabels": SELECTOR, "tolerations": [TOLERATION]})
        _create(kube, "WorkloadPriorityClass", "urgent", value=10)
        yield


class Queues:
    """A ClusterQueue for one namespace, with the LocalQueues team-queue and other-queue."""

    def __init__(self, kube, namespace):
        self._kube, self._namespace = kube, namespace
        only_here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
        _create(kube, "ClusterQueue", namespace, spec={"namespaceSelector": only_here, **_quota(100)})
        for name in ("team-queue", "other-queue"):
            self.add(name)

    def add(self, name):
        _create(self._kube, "LocalQueue", name, self._namespace, spec={"clusterQueue": self._namespace})

    def set_cpus(self, number):
        self._patch(f"{API}/clusterqueues/{self._namespace}", _quota(number))

    def evict_all(self):
        self._patch(f"{API}/clusterqueues/{self._namespace}", {"stopPolicy": "HoldAndDrain"})

    def reopen(self):
        self._patch(f"{API}/clusterqueues/{self._namespace}", {"stopPolicy": "None"})

    def workloads(self):
        found = self._kube.request("GET", f"{API}/namespaces/{self._namespace}/workloads")["items"]
        return {each["metadata"]["uid"]: each for each in found if "deletionTimestamp" not in each["metadata"]}

    def _patch(self, path, spec):
        self._kube.request("PATCH", path, {"spec": spec}, "application/merge-patch+json")


def _quota(cpus):
    resources = [{"name": "cpu", "nominalQuota": cpus}, {"name": "memory", "nominalQuota": "1Ti"}]
    flavors = [{"name": "cpu", "resources": resources}]
    return {"resourceGroups": [{"coveredResources": ["cpu", "memory"], "flavors": flavors}]}


def _create(kube, kind, name, namespace=None, **fields):
    kube.create({"apiVersion": f"{GROUP}/{VERSION}", "kind": kind, "metadata": {"name": name}, **fields}, namespace)


def _in_one_version(crd, port):
    """Nothing is converted then, but Kueue does not start until it has written its authority into the conversion."""
    crd["spec"]["versions"] = [each | {"storage": True} for each in crd["spec"]["versions"] if each["name"] == VERSION]
    client = {"url": f"https://127.0.0.1:{port}/convert"}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": client}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return crd


def _configuration(port, certificates, job_kind):
    """Only the webhooks listen, and only on loopback."""
    return {
        "apiVersion": f"config.{GROUP}/{VERSION}",
        "kind": "Configuration",
        "namespace": HOME,
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(certificates)},
        "metrics": {"bindAddress": "0"},
        "health": {"healthProbeBindAddress": "0"},
        "leaderElection": {"leaderElect": False},
        "featureGates": {"VisibilityOnDemand": False, "ElasticJobsViaWorkloadSlices": True},
        "integrations": {"frameworks": [f"ray.io/{job_kind}"]},
    }


def _webhook(verb, kind, port, authority, job_kind):
    rule = {"apiGroups": ["ray.io"], "apiVersions": ["v1"], "resources": [f"{job_kind}s"]}
    hook = {
        "name": f"{verb}.{GROUP}",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {
            "url": f"https://127.0.0.1:{port}/{verb}-ray-io-v1-{job_kind}",
            "caBundle": base64.b64encode(authority.read_bytes()).decode(),
        },
        "rules": [rule | {"operations": ["CREATE"] if verb == "mutate" else ["CREATE", "UPDATE"]}],
    }
    metadata = {"name": "kueue"}
    return {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "webhooks": [hook]}
