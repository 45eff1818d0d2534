"""Why a container has not started, or does not stay up."""

import re

from raysync.health import joining
from raysync.health.evidence import Container, Evidence, Sighting
from raysync.health.model import Cause, Code, cause
from raysync.spec import image_version
from raysync.text import count, duration

_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_NO_SUCH_IMAGE = re.compile(r"not found|manifest unknown|denied|unauthorized|does not exist", re.IGNORECASE)
_MISSING = re.compile(r'(secret|configmap) "([^"]+)" not found|couldn\'t find key (\S+) in (\w+) (\S+)', re.IGNORECASE)
_VERSIONS = re.compile(r"Ray: (\S+)\s+Python: (\S+)")
_NO_TOOL = re.compile(r'(\S+): (?:command )?not found|exec: "([^"]+)": executable file not found')
_KINDS = {"secret": "Secret", "configmap": "ConfigMap"}
# A registry or a dependency that is briefly away has had its chance by then.
_PULL_SECONDS = 60
_RESTARTS = 3
_START_SECONDS = 120
_LAST_LINES = 6


def why_not_started(evidence: Evidence, pod: Sighting, container: Container) -> Cause:
    waiting, uid, image = container.state("waiting"), pod.pod.uid, container.spec.get("image", "")
    reason, message = waiting.get("reason", ""), waiting.get("message", "")
    if reason in _PULL_REASONS:
        said = [each for each in evidence.said(uid, "Failed") if each.startswith("Failed to pull")][-1:] or [message]
        hopeless = reason in _PULL_REASONS[2:] or bool(_NO_SUCH_IMAGE.search(said[0]))
        final = hopeless or (
            evidence.age(pod.since("PodScheduled")) > _PULL_SECONDS and _attempts(evidence, uid) >= _RESTARTS
        )
        step = "Check the image's name and tag, imagePullSecrets, and that nodes reach the registry."
        return cause(Code.IMAGE_PULL, f"the image {image} cannot be pulled", said, step, final=final)
    started = any(each.state("running") or each.state("terminated") for each in pod.containers)
    mounts = (
        []
        if started or evidence.events(uid, "Pulling", "Pulled")
        else evidence.said(uid, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
    )
    for text in (message, *mounts):
        if found := _MISSING.search(text):
            kind = _KINDS.get((found[1] or found[4]).lower(), "object")
            what = (
                f"the {kind} {found[2]} does not exist" if found[1] else f"the {kind} {found[5]} has no key {found[3]}"
            )
            return cause(
                Code.MISSING_REFERENCE, what, [text], "Create it, or add it to the source. The pods then go on."
            )
    if mounts or reason not in ("", "ContainerCreating", "PodInitializing"):
        summary = f"the kubelet cannot start the container {container.name}"
        return cause(Code.CANNOT_START, summary, mounts[-1:] or [f"{reason}: {message}"], _describe(pod))
    if len(evidence.events(uid, "Pulling")) > len(evidence.events(uid, "Pulled")):
        return cause(Code.PULLING, f"pulling the image {image}")
    return cause(Code.STARTING, "its node is setting the pod up")


def _attempts(evidence: Evidence, uid: str) -> int:
    return max((event.get("count", 1) for event in evidence.events(uid, "Pulling")), default=0)


def why_failed(evidence: Evidence, pod: Sighting, container: Container) -> Cause:
    ended, lines = container.failure, evidence.log(pod, container)
    code, limit = ended.get("exitCode"), container.spec.get("resources", {}).get("limits", {}).get("memory")
    reason = ended.get("reason", "no reason given")
    how = f"{container.name} exited with {code} ({reason}), {count(container.restarts, 'restart')}"
    shown, repeated = [how, *lines[-_LAST_LINES:]], container.restarts >= _RESTARTS
    if ended.get("reason") == "OOMKilled":
        if container.is_wait:
            return joining.starved(container, shown)
        summary = f"{container.name} runs out of memory" + (f" at its limit of {limit}" if limit else " on its node")
        return cause(Code.OUT_OF_MEMORY, summary, shown[:1], "Give it more memory.", final=repeated)
    if known := joining.lacks_ray(container, lines) or _version_mismatch(evidence, pod, lines):
        return known
    if probe := missing_probe_tool(evidence, pod):
        return probe
    if (
        not pod.pod.is_head
        and not container.is_init
        and (unjoined := joining.why_ray_cannot_join(evidence, pod, lines))
    ):
        return unjoined
    step = f"Run: kubectl logs -n {pod.key.namespace} {pod.key.name} -c {container.name}" + " --previous" * bool(
        container.restarts
    )
    verb = "keeps crashing" if container.restarts else "has exited"
    # A worker may only be following its head down.
    alone = pod.pod.is_head or bool(evidence.head and evidence.head.pod.ready)
    return cause(Code.CRASH, f"{container.name} {verb}", shown, step, final=repeated and alone)


def why_not_ready(evidence: Evidence, pod: Sighting, container: Container) -> Cause:
    """For a container that runs."""
    if known := missing_probe_tool(evidence, pod):
        return known
    seconds = evidence.age(container.state("running").get("startedAt"))
    lines = evidence.log(pod, container)
    is_worker = container.name == pod.ray.name and not pod.pod.is_head
    if is_worker and (unjoined := joining.why_ray_cannot_join(evidence, pod, lines)):
        return unjoined
    if container.is_init and container.spec.get("restartPolicy") != "Always":
        return cause(Code.STARTING, f"the init container {container.name} is running", lines[-2:])
    if seconds < _START_SECONDS:
        return cause(Code.STARTING, f"{container.name} is starting")
    shown = [f"running for {duration(seconds)}", *evidence.said(pod.pod.uid, "Unhealthy")[-1:], *lines[-3:]]
    return cause(
        Code.UNKNOWN, f"{container.name} runs and is not ready, for no reason that shows", shown, _describe(pod)
    )


def missing_probe_tool(evidence: Evidence, pod: Sighting) -> Cause | None:
    for message in evidence.said(pod.pod.uid, "Unhealthy"):
        if found := _NO_TOOL.search(message):
            step = "Install it in the image, or give the container probes of its own."
            summary = f"its probe runs {found[1] or found[2]}, which the image lacks"
            return cause(Code.PROBE_TOOL, summary, [message], step, final=True)
    return None


def _version_mismatch(evidence: Evidence, pod: Sighting, lines: list[str]) -> Cause | None:
    step = "Give the head and every group the same Ray and Python versions."
    text = "\n".join(lines).rpartition("Version mismatch")
    if text[1] and len(found := _VERSIONS.findall(text[2])) >= 2:
        pairs = zip(("Ray", "Python"), found[0], found[1], strict=True)
        differences = [f"{name} {own} and the head {name} {other}" for name, other, own in pairs if own != other]
        shown = [f"Version mismatch{text[2]}"]
        return cause(
            Code.VERSION_MISMATCH, f"it runs {'; '.join(differences) or 'other versions'}", shown, step, final=True
        )
    # With no log, the tags are a likely reason and no proof.
    head = evidence.head
    ours, theirs = (image_version(each.ray.spec.get("image", "")) if each else "" for each in (pod, head))
    if not lines and ours and theirs and ours != theirs and pod.ray.failure:
        summary = f"it crashes, most likely because its image has Ray {ours} and the head's {theirs}"
        return cause(
            Code.VERSION_MISMATCH, summary, ["no log could be read"], step, final=pod.ray.restarts >= _RESTARTS
        )
    return None


def _describe(pod: Sighting) -> str:
    return f"Run: kubectl describe pod -n {pod.key.namespace} {pod.key.name}"
