"""Fetches the end of a RayJob's log, from wherever its submission mode leaves it."""

import re
import threading
from concurrent.futures import Future, ThreadPoolExecutor

from raysync.document import Json
from raysync.engine.informers import Informers
from raysync.kube.client import Client
from raysync.masking import mask_outside_text
from raysync.plan.lookups import Forbidden
from raysync.problems import Failure
from raysync.ray.job_log import read_job_log
from raysync.ray.queries import NoAnswer
from raysync.spec.model import Key, WorkloadKind
from raysync.state.pod import Pod
from raysync.state.raycluster import LiveRayCluster
from raysync.state.rayjob import Outcome, job_status, run_in, selected_cluster
from raysync.state.workload_record import WorkloadRecord
from raysync.status.collector import HealthCollector
from raysync.text import one_line, printable

_LINES = 20
_LINE_LENGTH = 400
# A secret may span lines, so more is masked than is shown.
_MASKED_CHARACTERS = 64 * 1024
_SIDECAR = "ray-job-submitter"
_THREADS = 4


class _NoLog(Exception):
    """Its message says why."""


class JobLogs:
    """Starts on a log as soon as its job has ended, because the operator may delete the cluster at once."""

    def __init__(self, client: Client, informers: Informers, collector: HealthCollector) -> None:
        self._client, self._informers, self._collector = client, informers, collector
        self._pool = ThreadPoolExecutor(_THREADS, "job-log")
        # Each RayJob as it was last seen, since it may delete itself when it ends.
        self._last_seen: dict[Key, Json] = {}
        # By the RayJob's UID.
        self._fetches: dict[str, Future[tuple[str, ...]]] = {}
        self._lock = threading.Lock()

    def note(self, job: Key) -> None:
        """Call it after each of the job's rounds. It does not wait."""
        live = self._informers.observe_workload(WorkloadKind.JOB, job).live
        with self._lock:
            if live:
                self._last_seen[job] = live.body
            if live and job_status(live.body).outcome and live.uid not in self._fetches:
                self._fetches[live.uid] = self._pool.submit(self._fetch, live.body, job_status(live.body).message)

    def end_of(self, job: Key) -> tuple[str, ...]:
        """Masked and printable. Empty while the job has not ended."""
        self.note(job)
        record = self._informers.observe_workload(WorkloadKind.JOB, job).record
        run = run_in(record.memory) if isinstance(record, WorkloadRecord) else None
        rayjob = self._last_seen.get(job)
        uid = rayjob["metadata"]["uid"] if rayjob else None
        if uid in self._fetches and (not run or run.uid == uid):
            return self._fetches[uid].result()
        if not run or not run.outcome:
            return ()
        if rayjob and run.uid == uid:
            return self._fetch(rayjob, run.message)
        return _without_log("the RayJob is gone", run.message)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _fetch(self, rayjob: Json, message: str) -> tuple[str, ...]:
        try:
            return last_lines(self._read(rayjob)) or _without_log("it is empty, or has been removed", message)
        except (_NoLog, Failure) as error:
            return _without_log(str(error), message)
        except Forbidden:
            return _without_log(
                f"no permission to get pods/log in namespace {rayjob['metadata']['namespace']}", message
            )

    def _read(self, rayjob: Json) -> str:
        status, namespace = job_status(rayjob), rayjob["metadata"]["namespace"]
        mode = rayjob["spec"].get("submissionMode", "K8sJobMode")
        if status.outcome is Outcome.INVALID or not status.job_id:
            raise _NoLog("the job was never submitted")
        if mode == "K8sJobMode" and (text := self._from_submitter(rayjob)):
            return text
        cluster = self._informers.observe(Key(namespace, selected_cluster(rayjob) or status.cluster_name))
        # One that is terminating still answers for a while.
        head: Pod | None = next((pod for pod in cluster.pods if pod.is_head), None)
        if not head:
            raise _NoLog(
                "the submitter pod has none, and the cluster is gone" if mode == "K8sJobMode" else "its cluster is gone"
            )
        if mode == "SidecarMode" and (text := self._collector.log(Key(namespace, head.name), _SIDECAR, previous=False)):
            return text
        spec = LiveRayCluster(cluster.raycluster).cluster if cluster.raycluster else None
        try:
            return read_job_log(self._client, head, spec, status.job_id)
        except NoAnswer as error:
            raise _NoLog(f"Ray's job API did not give it: {error}") from None

    def _from_submitter(self, rayjob: Json) -> str:
        """The newest pod that has a log. Each retry follows the same job, and prints its log from the start."""
        for pod in reversed(self._collector.submitters(rayjob)):
            key = Key(pod["metadata"]["namespace"], pod["metadata"]["name"])
            if text := self._collector.log(key, pod["spec"]["containers"][0]["name"], previous=False):
                return text
        return ""


def last_lines(log: str) -> tuple[str, ...]:
    if len(log) > _MASKED_CHARACTERS:
        # The cut may have taken the word that gives a secret away, so the rest of its line goes too.
        log = re.split("[\r\n]", log[-_MASKED_CHARACTERS:], maxsplit=1)[-1]
    # A progress bar redraws its line after a carriage return, and only its last state is of use.
    drawn = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n"))
    lines = [line.rstrip() for line in mask_outside_text(printable(drawn)).split("\n") if line.strip()]
    return tuple(line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH]}..." for line in lines[-_LINES:])


def _without_log(why: str, message: str) -> tuple[str, ...]:
    missing = f"(no log: {one_line(mask_outside_text(why), _LINE_LENGTH)})"
    return (missing, f"Its status says: {message}") if message else (missing,)
