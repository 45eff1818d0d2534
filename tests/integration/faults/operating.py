"""Plays the KubeRay operator for RayClusters, RayServices and RayJobs, and notes each run of a job.

The pods of a cluster that has a service's traffic, or runs a job, have work on them.
"""

import threading
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

import urllib3

from tests.integration.faults.watch import Watch
from tests.support.kube import KubeError
from tests.support.stand_in import reconcile
from tests.support.workloads import make_child, make_serving, set_status

# News comes in bursts.
_PAUSE_SECONDS = 0.15


class Operator:
    """It is woken only by news: polling for many trials at once would swamp the API server."""

    def __init__(self, sandbox, kube, namespace, witness, workload_kinds=()):
        self._kube, self._namespace, self._witness = kube, namespace, witness
        self._app = SimpleNamespace(kube=kube, namespace=namespace)
        self._workload_kinds = workload_kinds
        # The entrypoint of each run, in order.
        self.runs = []
        self.upgrades = 0
        # A job goes on running for as long as its entrypoint is in here.
        self._unfinished = set()
        self._made = Counter()
        self._news, self._stopped = threading.Event(), threading.Event()
        witness.listeners.append(self._wake)
        self._watches = [
            Watch(sandbox, f"/apis/ray.io/v1/namespaces/{namespace}/{kind.lower()}s", "0", self._wake)
            for kind in ("RayCluster", *workload_kinds)
        ]
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def keep_running(self, entrypoint):
        self._unfinished.add(entrypoint)

    def let_jobs_finish(self):
        self._unfinished.clear()
        self._wake()

    def close(self):
        self._stopped.set()
        self._wake()
        for each in self._watches:
            each.close()
        self._thread.join()

    def _wake(self, *_):
        self._news.set()

    def _run(self):
        while self._news.wait() and not self._stopped.wait(_PAUSE_SECONDS):
            self._news.clear()
            try:
                self._reconcile()
            except (KubeError, urllib3.exceptions.HTTPError):
                self._wake()

    def _reconcile(self):
        clusters = self._kube.list("rayclusters", self._namespace)
        for cluster in clusters:
            reconcile(self._kube, cluster)
        for kind in self._workload_kinds:
            for workload in self._kube.list(f"{kind.lower()}s", self._namespace):
                if "deletionTimestamp" not in workload["metadata"]:
                    children = [each for each in clusters if _is_child(each, workload)]
                    # The helpers raise this if the workload has just been deleted.
                    with suppress(TypeError):
                        (self._serve if kind == "RayService" else self._run_job)(workload, children)

    def _serve(self, service, children):
        name, status = _name(service), service.get("status", {})
        active = status.get("activeServiceStatus", {}).get("rayClusterName")
        wanted = _templates(service["spec"]["rayClusterConfig"])
        fitting = next((each for each in children if _templates(each["spec"]) == wanted), None)
        fitting = fitting or self._make_cluster("RayService", name)
        is_seen = status.get("observedGeneration") == service["metadata"]["generation"]
        if not self._is_ready(fitting):
            pending = {"rayClusterName": _name(fitting)}
            if not is_seen or status.get("pendingServiceStatus") != pending:
                generation = service["metadata"]["generation"]
                set_status(self._app, "RayService", name, pendingServiceStatus=pending, observedGeneration=generation)
            return
        self._start_work(fitting)
        if not is_seen or active != _name(fitting):
            make_serving(self._app, name, _name(fitting).removeprefix(f"{name}-"))
            self.upgrades += active not in (None, _name(fitting))
        for each in children:
            if each is not fitting:
                self._retire(each)

    def _run_job(self, job, children):
        spec, state = job["spec"], job.get("status", {}).get("jobDeploymentStatus")
        if state == "Complete":
            for each in children if spec.get("shutdownAfterJobFinishes") else ():
                self._retire(each)
        elif spec.get("suspend"):
            # Suspending a running job ends its work.
            for each in children:
                self._kube.delete("rayclusters", _name(each), self._namespace)
            if state != "Suspended":
                self._report(job, jobDeploymentStatus="Suspended")
        elif not children:
            cluster = self._make_cluster("RayJob", _name(job))
            self._report(job, jobDeploymentStatus="Initializing", rayClusterName=_name(cluster))
        elif state != "Running":
            if self._is_ready(children[0]):
                self._report(job, jobDeploymentStatus="Running", jobStatus="RUNNING")
                self.runs.append(spec["entrypoint"])
                self._start_work(children[0])
        elif spec["entrypoint"] not in self._unfinished:
            self._finish_work(children[0])
            self._report(job, jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")

    def _report(self, job, **status):
        """With the version, so that it cannot land on the next run's RayJob."""
        patch = {"metadata": {"resourceVersion": job["metadata"]["resourceVersion"]}, "status": status}
        self._kube.patch("rayjobs", _name(job), self._namespace, patch, "status")

    def _make_cluster(self, kind, name):
        """They are numbered, so that one cluster too many shows in the names."""
        cluster = make_child(self._app, kind, name, str(self._made[name] + 1))
        self._made[name] += 1
        return cluster

    def _pods_of(self, cluster):
        return [pod for pod in self._witness.pods() if pod.cluster == _name(cluster) and pod.ready]

    def _is_ready(self, cluster):
        return len(self._pods_of(cluster)) == 1 + sum(each["replicas"] for each in cluster["spec"]["workerGroupSpecs"])

    def _start_work(self, cluster):
        for pod in self._pods_of(cluster):
            self._witness.work.start(pod)

    def _finish_work(self, cluster):
        for pod in self._witness.work.pods():
            if pod.cluster == _name(cluster):
                self._witness.work.finish(pod)

    def _retire(self, cluster):
        self._finish_work(cluster)
        self._kube.delete("rayclusters", _name(cluster), self._namespace)


def _name(raw):
    return raw["metadata"]["name"]


def _is_child(cluster, workload):
    return any(each["uid"] == workload["metadata"]["uid"] for each in cluster["metadata"].get("ownerReferences", ()))


def _templates(spec):
    return [each["template"] for each in (spec["headGroupSpec"], *spec["workerGroupSpecs"])]
