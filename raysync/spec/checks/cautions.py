"""Warnings that hold under one driver only."""

from raysync.document import Json
from raysync.problems import Problem
from raysync.spec.annotations import BATCH_SCHEDULER, CHOICES, SCHEDULER_NAME
from raysync.spec.canonical_form import ray_container
from raysync.spec.findings import Findings, quoted
from raysync.spec.gang import scheduling_of
from raysync.spec.groups import groups_of
from raysync.spec.model import Cluster
from raysync.spec.versions import at_least, image_version

_TOKEN_BY_DEFAULT = "2.61.0"
# Any of these shows that the author has decided on authentication.
_AUTH_VARIABLES = ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH")
_TOKEN_FOLDER = "/.ray"


def cautions(cluster: Cluster, driver: str) -> list[Problem]:
    findings = Findings(cluster.document)
    _check_scheduler_label(cluster, driver, findings)
    # The direct driver switches authentication off unless the manifest asks for it.
    if driver != "direct":
        _check_default_token(cluster, findings)
    return findings.problems


def _check_scheduler_label(cluster: Cluster, driver: str, findings: Findings) -> None:
    named = cluster.manifest["metadata"].get("labels", {}).get(SCHEDULER_NAME)
    if named not in CHOICES[BATCH_SCHEDULER]:
        return
    path, scheduler = ("metadata", "labels", SCHEDULER_NAME), scheduling_of(cluster.head.template.body).scheduler
    if scheduler and scheduler != named:
        cause = f"this names {quoted(named)}, and the cluster's other settings choose {quoted(scheduler)}"
        findings.warning(path, cause, "Remove the label.")
    elif not scheduler and driver == "direct":
        cause = f"the direct driver takes no scheduler from this label, so the pods do not go to {named}"
        findings.warning(path, cause, f"Add the annotation {BATCH_SCHEDULER}: {named}, which replaces every pod.")


def _check_default_token(cluster: Cluster, findings: Findings) -> None:
    spec = cluster.manifest["spec"]
    if spec.get("authOptions", {}).get("mode") == "token":
        return
    containers = [((*path, "template", "spec", "containers", 0), ray_container(each)) for path, each in groups_of(spec)]
    if cluster.autoscaling:
        containers.append((("spec", "autoscalerOptions"), spec.get("autoscalerOptions", {})))
    for path, container in containers:
        version = image_version(container.get("image", "")) or cluster.ray_version
        if at_least(version, _TOKEN_BY_DEFAULT) and not _decides_on_auth(container):
            unless = ", unless envFrom gives it one" if container.get("envFrom") else ""
            cause = f"Ray {version} demands a token by default, and will not start without one{unless}"
            remedy = "Set spec.authOptions.mode: token, or RAY_AUTH_MODE=disabled in each container that runs Ray."
            # One remedy serves the whole cluster.
            findings.warning(path, cause, remedy)
            return


def _decides_on_auth(container: Json) -> bool:
    command = " ".join([*container.get("command", ()), *container.get("args", ())])
    variables = {each.get("name") for each in container.get("env", ())}
    mounts_token = any(_TOKEN_FOLDER in each.get("mountPath", "") for each in container.get("volumeMounts", ()))
    return mounts_token or any(name in variables or name in command for name in _AUTH_VARIABLES)
