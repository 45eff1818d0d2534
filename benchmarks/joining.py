"""From nothing until a head and a worker of real Ray are Ready and joined. It needs a throwaway real cluster."""

import os
import tempfile
import time
import uuid
from pathlib import Path

import yaml

from benchmarks.measure import RAYSYNC, in_turn, ratio_row, run, skipped, until
from tests.support.kube import Kube, KubeError, is_ready
from tests.support.operator import RealOperator, install_crds

WORK = "`apply` until a head and a worker are Ready and joined / KubeRay"
NEEDS = ("RAYSYNC_E2E_KUBECONFIG", "RAYSYNC_E2E_IMAGE", "RAYSYNC_KUBERAY_OPERATOR")
EXAMPLE = Path(__file__).parents[1] / "examples/clusters/hello.yaml"


def measure(runs):
    if missing := [name for name in NEEDS if not os.environ.get(name)]:
        return skipped(WORK, f"{missing[0]} is not set")
    kube = Kube(os.environ[NEEDS[0]])
    if not kube.get("customresourcedefinitions", "rayclusters.ray.io"):
        install_crds(kube)
    manifest = yaml.safe_load(EXAMPLE.read_text())
    manifest["spec"]["workerGroupSpecs"][0]["replicas"] = 1
    for group in (manifest["spec"]["headGroupSpec"], *manifest["spec"]["workerGroupSpecs"]):
        group["template"]["spec"]["containers"][0]["image"] = os.environ[NEEDS[1]]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "cluster.yaml").write_text(yaml.safe_dump(manifest))
        ours, theirs = (RAYSYNC, "apply", file, "--driver", "direct", "--yes"), ("kubectl", "apply", "-f", file)
        times = in_turn(
            runs, {"ours": lambda: start(kube, ours, None), "theirs": lambda: start(kube, theirs, Path(folder) / "log")}
        )
    return ratio_row(WORK, times["ours"], times["theirs"], 0.6)


def start(kube, command, operator_log):
    namespace = f"bench-{uuid.uuid4().hex[:8]}"
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    until(lambda: kube.get("serviceaccounts", "default", namespace))
    operator = operator_log and RealOperator(kube.kubeconfig, namespace, operator_log)
    try:
        started = time.perf_counter()
        run(*command, "-n", namespace, kubeconfig=kube.kubeconfig)
        until(lambda: joined(kube, namespace), timeout=300)
        return time.perf_counter() - started
    finally:
        if operator:
            operator.stop()
        kube.request("DELETE", f"/api/v1/namespaces/{namespace}/pods", {"gracePeriodSeconds": 1})
        until(lambda: not kube.list("pods", namespace))
        kube.delete("namespaces", namespace)


def joined(kube, namespace):
    time.sleep(0.15)
    ready = {pod["metadata"]["labels"]["ray.io/node-type"]: pod for pod in kube.pods(namespace) if is_ready(pod)}
    if len(ready) < 2:
        return False
    try:
        reply = kube.request(
            "GET", f"/api/v1/namespaces/{namespace}/pods/{ready['head']['metadata']['name']}:8265/proxy/api/v0/nodes"
        )
    except KubeError:
        return False
    return sum(node["state"] == "ALIVE" for node in reply["data"]["result"]["result"]) == 2
