"""Breaks clusters on a throwaway one-node Kubernetes, and films them.

    python -m tests.integration.status.staging DIR joining|pods

Each act wants a fresh cluster.
It needs what the end-to-end tests need, and the KubeRay operator's binary.
`tests.integration.status.cutting` makes scenes of DIR.
"""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from tests.integration.status.registry import empty_registry
from tests.support.kube import Kube, KubeError, is_ready
from tests.support.manifests import as_yaml, cluster
from tests.support.operator import RealOperator, install_crds
from tests.support.waiting import eventually

IMAGE = os.environ["RAYSYNC_E2E_IMAGE"]
KUBECONFIG = os.environ["RAYSYNC_E2E_KUBECONFIG"]
# A listener whose queue is full drops connections without a word, as a firewall does.
DEAF = """import socket, time
server = socket.create_server(("127.0.0.1", 6379), backlog=0)
held = [socket.socket() for _ in range(3)]
for each in held:
    each.setblocking(False)
    each.connect_ex(("127.0.0.1", 6379))
time.sleep(9999)"""
VERSION_FILE = "/usr/local/lib/python3.11/dist-packages/ray/_version.py"


def part(name=None, replicas=1, params=None, pod=None, annotations=None, **container):
    resources = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "2Gi"}}
    ray = {"name": "ray-worker" if name else "ray-head", "image": IMAGE, "resources": resources, **container}
    spec = {"containers": [ray], "terminationGracePeriodSeconds": 1, **(pod or {})}
    fields = {"groupName": name, "replicas": replicas} if name else {}
    params = {"num-cpus": "0", "object-store-memory": "80000000", **(params or {})}
    return {
        **fields,
        "rayStartParams": params,
        "template": {"metadata": {"annotations": annotations or {}}, "spec": spec},
    }


def joining(namespace):
    host = f"ray-head-svc.{namespace}.svc.cluster.local"
    astray = {"hostAliases": [{"ip": "127.0.0.1", "hostnames": [host]}]}
    deaf = {"name": "deaf", "image": IMAGE, "command": ["python", "-c", DEAF], "restartPolicy": "Always"}
    return [
        part("no-ray", env=[{"name": "PATH", "value": "/usr/bin:/bin"}]),
        part("wrong-port", params={"address": f"{host}:6380"}),
        part("dns", pod={"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}),
        part("refused", pod=astray),
        part("unreachable", pod={**astray, "initContainers": [deaf]}),
        part(
            "version",
            pod={"volumes": [{"name": "older", "configMap": {"name": "older"}}]},
            volumeMounts=[{"name": "older", "mountPath": VERSION_FILE, "subPath": "version"}],
        ),
        part("no-wget", command=["rm /usr/bin/wget"]),
    ]


def workers(registry, closed):
    idle = {"annotations": {"ray.io/overwrite-container-cmd": "true"}, "command": ["sleep", "9999"]}
    config = {"name": "settings", "configMap": {"name": "settings"}}
    key = {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "kube-root-ca.crt", "key": "mode"}}}
    scratch = {"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}
    return [
        part("no-image", 2, image=f"{registry}/ray:missing"),
        part("no-registry", image=f"{closed}/ray:2.52.0"),
        part("never-pull", image="ray:absent", imagePullPolicy="Never"),
        part("secret", envFrom=[{"secretRef": {"name": "keys"}}]),
        part("configmap", pod={"volumes": [config]}, volumeMounts=[{"name": "settings", "mountPath": "/settings"}]),
        part("key", env=[key]),
        part("non-root", securityContext={"runAsNonRoot": True}),
        part("crash", 2, command=["python -c 'import torch' || exit"]),
        part("no-command", **{**idle, "command": ["start-ray"]}),
        part("no-curl", **idle, readinessProbe={"exec": {"command": ["curl", "localhost"]}}),
        part("not-ready", **idle, readinessProbe={"exec": {"command": ["false"]}}),
        part("not-joined", **idle, readinessProbe={"exec": {"command": ["true"]}}),
        part("killed", **idle, livenessProbe={"exec": {"command": ["false"]}, "periodSeconds": 5}),
        part(
            "evicted",
            pod={"volumes": [scratch]},
            volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}],
            command=["head -c 9M /dev/zero >/scratch/big; sleep 9999"],
        ),
        part("gpu", 2, resources={"limits": {"cpu": "10m", "nvidia.com/gpu": 1}}),
        part("selector", pod={"nodeSelector": {"pool": "a100"}}),
        part("full", resources={"requests": {"cpu": str(os.cpu_count())}}),
        part("claim", pod={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}),
        part("scheduler", pod={"schedulerName": "absent"}),
        part("gate", pod={"schedulingGates": [{"name": "example.com/queue"}]}),
        part("finalizer", **idle),
        part("lost", pod={"nodeName": "lost"}),
    ]


class Stage:
    def __init__(self, directory):
        self.kube, self.directory = Kube(KUBECONFIG), directory

    def create(self, scene, kind, name, **fields):
        self.kube.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}, scene)

    def open(self, scene):
        self.create(None, "Namespace", scene)
        eventually(lambda: self.kube.get("serviceaccounts", "default", scene))

    def apply(self, scene, *groups, head=None):
        driver = "kuberay" if scene.startswith("operator") else "direct"
        words = ["apply", "-", "--yes", "--driver", driver, "-n", scene, "--kubeconfig", KUBECONFIG]
        manifest = as_yaml(cluster(*groups, head=head or part()))
        subprocess.run([sys.executable, "-m", "raysync", *words], input=manifest, text=True, check=False)

    def pods(self, scene, group):
        return [pod["metadata"]["name"] for pod in self.kube.pods(scene, f"ray.io/group={group}")]

    def film(self, scenes, seconds, pause, until=lambda: False):
        deadline = time.monotonic() + seconds
        while True:
            last = time.monotonic() > deadline or until()
            for scene in scenes:
                with open(self.directory / f"{scene}.jsonl", "a") as film:
                    print(json.dumps(self._frame(scene)), file=film)
            if last:
                return
            time.sleep(pause)

    def _frame(self, scene):
        kinds = ("pods", "events", "services", "secrets", "resourcequotas", "nodes", "rayclusters")
        frame = {kind: self.kube.list(kind, scene) for kind in kinds}
        slices = self.kube.request("GET", f"/apis/discovery.k8s.io/v1/namespaces/{scene}/endpointslices")
        frame |= {"endpointslices": slices["items"], "now": datetime.now(UTC).isoformat(), "logs": {}, "ray": None}
        for pod in frame["pods"]:
            name, status = pod["metadata"]["name"], pod["status"]
            path = f"/api/v1/namespaces/{scene}/pods/{name}"
            for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
                runs = ["false"] * ("waiting" not in each["state"]) + ["true"] * bool(each["lastState"])
                for previous in runs:
                    with suppress(KubeError):
                        query = f"container={each['name']}&previous={previous}&tailLines=60"
                        text = self.kube.request("GET", f"{path}/log?{query}")
                        frame["logs"][f"{name}/{each['name']}" + "/previous" * (previous == "true")] = text
            if pod["metadata"]["labels"]["ray.io/node-type"] == "head" and is_ready(pod):
                with suppress(KubeError):
                    nodes = self.kube.request("GET", f"{path}:8265/proxy/api/v0/nodes")["data"]["result"]["result"]
                    frame["ray"] = [node["node_ip"] for node in nodes if node["state"] == "ALIVE"]
        return frame


def start_up(stage, scene):
    """A normal start, and then a Service that loses its head."""
    stage.open(scene)
    stage.apply(scene, part("workers", 2))
    stage.film([scene], 120, 1, lambda: sum(map(is_ready, stage.kube.pods(scene))) == 3)
    stage.kube.patch("services", "ray-head-svc", scene, {"spec": {"selector": {"ray.io/node-type": "none"}}})
    time.sleep(4)
    worker = stage.kube.get("pods", stage.pods(scene, "workers")[0], scene)
    metadata = {key: worker["metadata"].get(key) for key in ("name", "labels", "annotations")}
    stage.kube.delete("pods", metadata["name"], scene)
    if scene == "direct-start":
        eventually(lambda: not stage.kube.get("pods", metadata["name"], scene))
        stage.kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": worker["spec"]}, scene)


def joining_faults(stage):
    operated = [f"operator-{name}" for name in ("start", "joining", "quota", "admission")]
    operator = RealOperator(KUBECONFIG, ",".join(operated), stage.directory / "operator.log")
    try:
        for scene in ("direct-start", "operator-start"):
            start_up(stage, scene)
        scenes = ["direct-joining", "operator-joining", "head-crash", "operator-quota", "operator-admission"]
        for scene in scenes:
            stage.open(scene)
        for scene in scenes[:2]:
            stage.create(scene, "ConfigMap", "older", data={"version": 'version = "2.51.0"\ncommit = "0"\n'})
            stage.apply(scene, *joining(scene))
        stage.apply("head-crash", part("workers", 3), head=part(params={"no-such-option": "1"}))
        refusals(stage, operator)
        stage.film([*scenes, "direct-start", "operator-start"], 230, 10)
    finally:
        operator.stop()


def refusals(stage, operator):
    asleep = part(command=["sleep 9999"])
    stage.create("operator-quota", "ResourceQuota", "budget", spec={"hard": {"pods": "1"}})
    eventually(lambda: stage.kube.get("resourcequotas", "budget", "operator-quota")["status"])
    stage.apply("operator-quota", part("first", 2), part("second"), head=asleep)
    # A plan refuses an account that is missing from the start.
    stage.create("operator-admission", "ServiceAccount", "gone")
    with operator.paused():
        stage.apply(
            "operator-admission", part("first", pod={"serviceAccountName": "gone"}), part("second"), head=asleep
        )
        stage.kube.delete("serviceaccounts", "gone", "operator-admission")


def pod_faults(stage):
    scenes = ["workers", "head-restart"]
    for scene in scenes:
        stage.open(scene)
    stage.apply("workers")
    stage.apply("head-restart", part("workers"))
    eventually(lambda: all(is_ready(pod) for scene in scenes for pod in stage.kube.pods(scene)), 120)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    stage.create("workers", "PersistentVolumeClaim", "data", spec=claim)
    stage.create(None, "Node", "lost")
    with empty_registry() as registry, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        stage.apply("workers", *workers(registry, "{}:{}".format(*closed.getsockname())))
        stage.film(scenes, 30, 5)
        stage.kube.patch(
            "pods",
            stage.pods("workers", "finalizer")[0],
            "workers",
            {"metadata": {"finalizers": ["example.com/backup"]}},
        )
        for name in (*stage.pods("workers", "finalizer"), *stage.pods("workers", "lost")):
            stage.kube.delete("pods", name, "workers")
        subprocess.run(
            ["kubectl", "--kubeconfig", KUBECONFIG, "exec", "-n", "head-restart", "ray-head", "--", "kill", "1"],
            check=True,
        )
        stage.film(scenes, 120, 3)


if __name__ == "__main__":
    directory, act = sys.argv[1:]
    stage = Stage(Path(directory))
    install_crds(stage.kube)
    {"joining": joining_faults, "pods": pod_faults}[act](stage)
