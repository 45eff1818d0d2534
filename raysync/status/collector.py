"""Gathers what a diagnosis asks for. `status`, `apply --wait` and sync all examine clusters through this."""

import threading
import time
from functools import partial

from raysync.document import Json
from raysync.engine.informers import Informers
from raysync.engine.lookups import ApiLookups
from raysync.health.assess import assess
from raysync.health.model import Health, WorkloadHealth
from raysync.kube.client import Client
from raysync.kube.errors import ApiError, Unreachable
from raysync.plan.lookups import Forbidden
from raysync.spec.model import Key
from raysync.state import labels
from raysync.state.kinds import POD, RAYJOB
from raysync.state.snapshot import WorkloadId

_LOG_SECONDS = 5.0
_LOG_LINES = 60
_LOG_BYTES = 256 * 1024
# The kubelet says this in place of the log, with status 200.
_LOG_WAS_REMOVED = "unable to retrieve container logs"
# Clusters that are examined together share their namespace's events, nodes and quotas.
_SHARED_SECONDS = 2.0


class HealthCollector:
    def __init__(self, client: Client, informers: Informers, lookups: ApiLookups | None = None) -> None:
        self._client, self._informers = client, informers
        self._lookups, self._since = lookups or ApiLookups(client), time.monotonic()
        self._lock = threading.Lock()

    def examine(self, key: Key, *, ask_ray: bool = False, timeline: bool = False) -> Health:
        self._forget_old_answers()
        return assess(key, self._informers.observe(key), self._lookups, self, ask_ray=ask_ray, timeline=timeline)

    def examine_workload(
        self, workload: WorkloadId, *, is_listed: bool = True, ask_ray: bool = False, timeline: bool = False
    ) -> WorkloadHealth:
        # Imported late, since most sources have no workload.
        from raysync.health.assess_workload import assess_workload
        from raysync.health.workload_evidence import WorkloadEvidence

        self._forget_old_answers()
        observed = self._informers.observe_workload(*workload)
        return assess_workload(WorkloadEvidence(*workload, observed, self._lookups, self, is_listed, ask_ray, timeline))

    def examine_child(self, cluster: Key, *, ask_ray: bool, timeline: bool) -> Health | None:
        observed = self._informers.observe(cluster)
        if not observed.raycluster and not observed.pods:
            return None
        return assess(cluster, observed, self._lookups, self, ask_ray=ask_ray, timeline=timeline)

    def operator_known(self, namespace: str) -> bool:
        return self._informers.observe(Key(namespace, "")).operator_known()

    def submitters(self, rayjob: Json) -> list[Json]:
        metadata, job_id = rayjob["metadata"], (rayjob.get("status") or {}).get("jobId")
        pods = self._client.list_of(POD, metadata["namespace"], labelSelector=f"job-name={metadata['name']}")
        # The pods of an earlier run may linger under the same name.
        ours = (pod for pod in pods if _submission_id(pod) == job_id)
        return sorted(ours, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def _forget_old_answers(self) -> None:
        with self._lock:
            if time.monotonic() - self._since > _SHARED_SECONDS:
                self._lookups.forget()
                self._since = time.monotonic()

    def pods(self, cluster: Key) -> list[Json]:
        return self._client.list_of(POD, cluster.namespace, labelSelector=f"{labels.RAY_CLUSTER}={cluster.name}")

    def events(self, namespace: str) -> list[Json]:
        return self._lookups.events(namespace, partial(self._may_explain, namespace))

    def _may_explain(self, namespace: str, event: Json) -> bool:
        """Most Events are about pods that have gone or are not Ray's, or are raysync's own."""
        about = event["involvedObject"]
        if about.get("kind") != POD.name or not (name := about.get("name")):
            return event.get("reportingComponent") != "raysync"
        is_submitter = self._informers.find(RAYJOB, Key(namespace, name.rpartition("-")[0])) is not None
        return is_submitter or self._informers.has_pod(Key(namespace, name), about.get("uid", ""))

    def log(self, pod: Key, container: str, previous: bool) -> str:
        query = {
            "container": container,
            "previous": "true" if previous else "",
            "tailLines": str(_LOG_LINES),
            "limitBytes": str(_LOG_BYTES),
        }
        try:
            data = self._client.request(
                "GET", f"{POD.path(*pod)}/log", query=query, timeout=_LOG_SECONDS, attempts=1, to_pod=True
            )
        except ApiError as error:
            if error.denied:
                raise Forbidden from None
            return ""
        except Unreachable:
            return ""
        text = data.decode(errors="replace")
        if not text.startswith(_LOG_WAS_REMOVED):
            return text
        # The kubelet keeps one ended run. So the current one has ended too, which the pod's status is yet to show.
        return self.log(pod, container, previous=False) if previous else ""


def _submission_id(pod: Json) -> str | None:
    """The operator gives it to the submitter's first container."""
    variables = pod["spec"]["containers"][0].get("env") or ()
    return next((each.get("value") for each in variables if each["name"] == "RAY_JOB_SUBMISSION_ID"), None)
