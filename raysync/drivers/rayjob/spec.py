"""Which fields of a RayJob say what runs, and which can change without another run. The digests are stored."""

import json
from typing import Any

from raysync.document import Json
from raysync.spec.ignored_fields import SUSPEND, ignored_paths
from raysync.spec.kueue import marks
from raysync.spec.model import Workload
from raysync.spec.workload import runtime_env
from raysync.state.rayjob import selected_cluster
from raysync.state.record import digest

# The operator reads these afresh whenever it looks at a job. They say how long it may take and what is cleaned up.
_SETTINGS = (
    "activeDeadlineSeconds",
    "preRunningDeadlineSeconds",
    "backoffLimit",
    "shutdownAfterJobFinishes",
    "ttlSecondsAfterFinished",
    "deletionStrategy",
)
_DEFAULT_MODE = "K8sJobMode"
_OPERATOR = "ray.io/kuberay-operator"


def run_digest(job: Workload) -> str:
    return digest(what_runs(job))


def what_runs(job: Workload) -> Json:
    """In one spelling, whatever the order of groups and keys, and whether or not defaults are written out."""
    spec = job.manifest["spec"]
    apart = {"suspend", *_setting_names(spec)}
    fields = {name: value for name, value in spec.items() if name not in apart}
    fields["submissionMode"] = submission_mode(job.manifest)
    fields["runtimeEnvYAML"] = runtime_env(job)
    fields["entrypoint"] = spec.get("entrypoint", "").strip()
    fields["entrypointResources"] = _parsed(spec.get("entrypointResources", ""))
    for name in ("entrypointNumCpus", "entrypointNumGpus"):
        fields[name] = float(spec.get(name, 0))
    if fields.get("managedBy") == _OPERATOR:
        del fields["managedBy"]
    if cluster := spec.get("rayClusterSpec"):
        groups = sorted(cluster.get("workerGroupSpecs", ()), key=lambda group: group.get("groupName", ""))
        fields["rayClusterSpec"] = {**cluster, "workerGroupSpecs": groups}
    return {name: value for name, value in fields.items() if value}


def settings_of(manifest: Json) -> Json:
    """The fields of the spec that change in place. For each of them, zero and false mean the same as absence."""
    spec = manifest["spec"]
    return {name: spec[name] for name in _setting_names(spec) if spec.get(name)}


def settings_digest(job: Workload) -> str:
    return digest(settings_of(job.manifest))


def submission_mode(manifest: Json) -> str:
    return str(manifest["spec"].get("submissionMode") or _DEFAULT_MODE)


def is_queued(manifest: Json) -> bool:
    """Whether Kueue says when it runs. Kueue passes over a job that has no cluster of its own."""
    return bool(marks.queue_of(manifest)) and not selected_cluster(manifest)


def may_be_suspended(manifest: Json) -> bool:
    """The operator fails any other job that says `suspend`, for good."""
    return bool(manifest["spec"].get("shutdownAfterJobFinishes")) and not selected_cluster(manifest)


def wants_suspension(job: Workload) -> bool:
    return bool(job.manifest["spec"].get("suspend")) and not is_suspended_by_others(job)


def is_suspended_by_others(job: Workload) -> bool:
    """Whether `suspend` is for Kueue or another controller to set."""
    return is_queued(job.manifest) or SUSPEND in ignored_paths(job.manifest).values()


def holds_all_of(live: Any, wanted: Any) -> bool:
    """Whether `live` is `wanted` with at most some additions, such as admission makes."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(holds_all_of(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return all(any(holds_all_of(each, item) for each in live) for item in wanted)
    return bool(live == wanted)


def _setting_names(spec: Json) -> tuple[str, ...]:
    # There the id only tells the operator which job somebody has submitted.
    return (*_SETTINGS, "jobId") if spec.get("submissionMode") == "InteractiveMode" else _SETTINGS


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
