"""Why a container has not started, or does not stay up."""

import re
from datetime import timedelta

from raysync.document import Json
from raysync.health.causes import joining
from raysync.health.causes.versions import likely_mismatch, logged_mismatch
from raysync.health.evidence import Container, Evidence, Sighting, last_seen
from raysync.health.model import Cause, Code, cause
from raysync.text import count, duration

_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_NO_SUCH_IMAGE = re.compile(r"not found|manifest unknown|denied|unauthorized|does not exist", re.IGNORECASE)
_MISSING = re.compile(r'(secret|configmap) "([^"]+)" not found|couldn\'t find key (\S+) in (\w+) (\S+)', re.IGNORECASE)
_THROTTLED = re.compile(r"toomanyrequests|Too Many Requests|QPS exceeded|i/o timeout|deadline exceeded|\b50[0234] ")
# A shell's words, or the runtime's. The runtime's other errors end in "not found" too.
_NO_TOOL = re.compile(
    r'sh: (?:line )?(?:\d+: )?([^\s:]+): (?:command )?not found|exec: "([^"]+)": executable file not found'
)
_KINDS = {"secret": "Secret", "configmap": "ConfigMap"}
# A registry or a dependency that is briefly away has had its chance by then.
_PULL_SECONDS = 60
_RESTARTS = 3
_START_SECONDS = 120
# Attaching a volume or finding an address often fails once or twice.
_SETUP_SECONDS = 30
_LOOP_SECONDS = 600
_SIGNALLED = (137, 143)
_LAST_LINES = 6
_SERVE_PROXY = "/-/healthz"


def why_not_started(evidence: Evidence, pod: Sighting, container: Container) -> Cause:
    waiting, uid, image = container.state("waiting"), pod.pod.uid, container.spec.get("image", "")
    reason, message = waiting.get("reason", ""), waiting.get("message", "")
    if reason in _PULL_REASONS:
        said = [each for each in evidence.said(uid, "Failed") if each.startswith("Failed to pull")][-1:] or [message]
        hopeless = reason in _PULL_REASONS[2:] or bool(_NO_SUCH_IMAGE.search(said[0]))
        lasting = evidence.age(pod.since("PodScheduled")) > _PULL_SECONDS and _attempts(evidence, uid) >= _RESTARTS
        final = hopeless or (lasting and not _THROTTLED.search(said[0]))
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
    stalled = mounts and evidence.age(pod.since("PodScheduled")) > _SETUP_SECONDS
    if stalled or reason not in ("", "ContainerCreating", "PodInitializing"):
        summary = f"the kubelet cannot start the container {container.name}"
        return cause(Code.CANNOT_START, summary, mounts[-1:] or [f"{reason}: {message}"], pod.describe_step)
    if len(evidence.events(uid, "Pulling")) > len(evidence.events(uid, "Pulled")):
        return cause(Code.PULLING, f"pulling the image {image}")
    return cause(Code.STARTING, "its node is setting the pod up")


def _attempts(evidence: Evidence, uid: str) -> int:
    return max((event.get("count", 1) for event in evidence.events(uid, "Pulling")), default=0)


def has_recovered(evidence: Evidence, container: Container) -> bool:
    """It has run for so long since its last failure that this explains nothing."""
    return evidence.age(container.state("running").get("startedAt")) > _LOOP_SECONDS


def why_failed(evidence: Evidence, pod: Sighting, container: Container) -> Cause:
    ended, lines = container.failure, evidence.log(pod, container, failed=True)
    code, limit = ended.get("exitCode"), container.spec.get("resources", {}).get("limits", {}).get("memory")
    reason = ended.get("reason", "no reason given")
    how = f"{container.name} exited with {code} ({reason}), {count(container.restarts, 'restart')}"
    shown, repeated = [how, *lines[-_LAST_LINES:]], container.restarts >= _RESTARTS
    # Restarts add up over a pod's life, and only short runs make a loop.
    repeated &= evidence.age(ended.get("startedAt")) - evidence.age(ended.get("finishedAt")) < _LOOP_SECONDS
    if ended.get("reason") == "OOMKilled":
        if container.is_wait:
            return joining.starved(container, shown)
        summary = f"{container.name} runs out of memory" + (f" at its limit of {limit}" if limit else " on its node")
        return cause(Code.OUT_OF_MEMORY, summary, shown[:1], "Give it more memory.", final=repeated)
    if known := joining.lacks_ray(container, lines) or logged_mismatch(lines):
        return known
    is_worker = container.name == pod.ray.name and not pod.pod.is_head
    if is_worker and (followed := joining.followed_its_head_down(evidence, pod)):
        return followed
    if is_worker and joining.may_owe_restarts_to_its_head(evidence, pod):
        repeated = False
    if not lines and container.name == pod.ray.name and (likely := likely_mismatch(evidence, pod, final=repeated)):
        return likely
    if probe := missing_probe_tool(evidence, pod, container):
        return probe
    if is_worker and (unjoined := joining.why_ray_cannot_join(evidence, pod, lines)):
        return unjoined
    step = f"Run: kubectl logs -n {pod.key.namespace} {pod.key.name} -c {container.name}"
    if container.restarts:
        step += " --previous"
    verb = "keeps crashing" if repeated else "has crashed" if code else "has exited"
    kills = [each for each in _events_of(evidence, pod, container, "Killing") if "probe" in each.get("message", "")]
    # The kubelet soon stops repeating an event, so an old one counts if the container still ends by a signal.
    if kills and code in _SIGNALLED:
        verb = "is killed because its probe fails"
        shown = [how, kills[-1]["message"], *_failed_probes(evidence, pod, container)[:1], *lines[-3:]]
    # A worker may only be following its head down.
    alone = pod.pod.is_head or bool(evidence.head and evidence.head.pod.ready)
    return cause(Code.CRASH, f"{container.name} {verb}", shown, step, final=repeated and alone)


def why_not_ready(evidence: Evidence, pod: Sighting, container: Container) -> Cause:
    """For a container that runs."""
    if known := missing_probe_tool(evidence, pod, container):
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
    if is_worker and _SERVE_PROXY in str(container.spec.get("readinessProbe", "")):
        # Serve starts its proxy only beside a replica, and the operator has a RayService's workers probe that.
        return cause(
            Code.NO_REPLICA, "not ready, since no Serve proxy answers on it; a worker without a replica has none"
        )
    shown = [f"running for {duration(seconds)}", *_failed_probes(evidence, pod, container)[:1], *lines[-3:]]
    return cause(
        Code.UNKNOWN, f"{container.name} runs and is not ready, for no reason that shows", shown, pod.describe_step
    )


def missing_probe_tool(evidence: Evidence, pod: Sighting, container: Container) -> Cause | None:
    # A command that installs packages may be about to bring it.
    if "install" in container.command and evidence.age(container.state("running").get("startedAt")) < _START_SECONDS:
        return None
    for message in _failed_probes(evidence, pod, container):
        if found := _NO_TOOL.search(message):
            step = "Install it in the image, or give the container probes of its own."
            summary = f"its probe runs {found[1] or found[2]}, which the image lacks"
            return cause(Code.PROBE_TOOL, summary, [message], step, final="install" not in container.command)
    return None


def _failed_probes(evidence: Evidence, pod: Sighting, container: Container) -> list[str]:
    """What the container's probes said in the last minute of their failing, the latest first."""
    events = sorted(_events_of(evidence, pod, container, "Unhealthy"), key=last_seen, reverse=True)
    return [each.get("message", "") for each in events if last_seen(events[0]) - last_seen(each) < timedelta(minutes=1)]


def _events_of(evidence: Evidence, pod: Sighting, container: Container, reason: str) -> list[Json]:
    events = evidence.events(pod.pod.uid, reason)
    return [each for each in events if each["involvedObject"].get("fieldPath", "").endswith(f"{{{container.name}}}")]
