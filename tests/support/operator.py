"""The KubeRay operator for a test: the real one if RAYSYNC_KUBERAY_OPERATOR names its binary, and a stand-in."""

import os
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest
import urllib3
import yaml

from raysync.state.crd import release_of
from tests.support.kube import KubeError
from tests.support.stand_in import NEWEST, reconcile
from tests.support.waiting import eventually

_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_DEFAULTS = {"replicas": 0, "minReplicas": 0, "maxReplicas": 2**31 - 1, "numOfHosts": 1}


def definition(kind, group="ray.io", version="v1", spec=_OPEN):
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "properties": {"spec": spec, "status": _OPEN}}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
        },
    }


def install(kube, crd):
    name = kube.create(crd)["metadata"]["name"]

    def established():
        conditions = kube.get("customresourcedefinitions", name).get("status", {}).get("conditions") or ()
        return any(each["type"] == "Established" and each["status"] == "True" for each in conditions)

    eventually(established)


@cache
def _kuberays_crd(plural="rayclusters"):
    directory = os.environ.get("RAYSYNC_CONFORMANCE_DIR")
    file = Path(directory or "") / f"ray.io_{plural}.yaml"
    if not directory or (plural != "rayclusters" and not file.exists()):
        return None
    return yaml.load(file.read_text(), yaml.CSafeLoader)


def skip_before(release):
    """For a test of something that older releases of KubeRay lack, when the tests run against one of those."""
    if crd := _kuberays_crd():
        schema = next(each for each in crd["spec"]["versions"] if each["name"] == "v1")["schema"]["openAPIV3Schema"]
        if release_of({"components": {"schemas": {"io.ray.v1.RayCluster": schema}}}) < release:
            pytest.skip("it needs KubeRay {}.{}".format(*release))


def install_crds(kube):
    """KubeRay's own CRDs if they are at hand, and else open ones with only a RayCluster's defaults."""
    if crd := _kuberays_crd():
        install(kube, crd)
    else:
        counts = {name: {"type": "integer", "default": value} for name, value in _DEFAULTS.items()}
        groups = {"type": "array", "items": _OPEN | {"properties": counts}}
        install(kube, definition("RayCluster", spec=_OPEN | {"properties": {"workerGroupSpecs": groups}}))
    for kind in ("RayJob", "RayService"):
        install(kube, _kuberays_crd(f"{kind.lower()}s") or definition(kind))


def real_binary():
    if not (binary := os.environ.get("RAYSYNC_KUBERAY_OPERATOR")):
        pytest.skip("RAYSYNC_KUBERAY_OPERATOR does not name the KubeRay operator's binary")
    return binary


class RealOperator:
    def __init__(self, kubeconfig, namespace, log, *flags, env=None):
        self.log = log
        closed = ("-metrics-addr=0", "-health-probe-bind-address=0", "-enable-leader-election=false")
        command = [real_binary(), f"-kubeconfig={kubeconfig}", f"-watch-namespace={namespace}", *closed, *flags]
        with open(log, "w") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | (env or {}))
        eventually(lambda: "Starting workers" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    @contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.kill()
        self.process.wait()


class StandInOperator:
    def __init__(self, kube, namespace, release=NEWEST):
        self._release = release
        self._stopped, self._turn = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run, args=(kube, namespace), daemon=True)
        self._thread.start()

    def paused(self):
        return self._turn

    def stop(self):
        self._stopped.set()
        self._thread.join()

    def _run(self, kube, namespace):
        while not self._stopped.wait(0.05):
            with self._turn, suppress(KubeError, urllib3.exceptions.HTTPError):
                for cluster in kube.list("rayclusters", namespace):
                    with suppress(KubeError):
                        reconcile(kube, cluster, release=self._release)
