"""Why a worker does not reach its head: in wait-gcs-ready, the operator's or raysync's, or just after it."""

import re
from itertools import pairwise

from raysync.drivers.kuberay.release import head_service_name
from raysync.health.causes.versions import likely_mismatch, logged_mismatch
from raysync.health.evidence import Container, Evidence, Sighting
from raysync.health.model import Cause, Code, cause
from raysync.plan.lookups import Forbidden
from raysync.spec.model import Key
from raysync.state.kinds import ENDPOINT_SLICE, SERVICE
from raysync.text import duration

_NO_RAY = re.compile(r"ray is not on the PATH|\bray: (?:command )?not found")
_NO_NAME = re.compile(
    r"name does not resolve|DNS resolution failed|errors resolving|Name or service not known"
    r"|Domain name not found|Temporary failure in name resolution"
)
_REFUSED = re.compile(r"connection refused", re.IGNORECASE)
_SILENT = re.compile(r"s: timed out$|s: cannot connect|No route to host")
# Ray 2.52 says this whether the name is unknown, the port closed or the packets dropped.
_RAY_GAVE_UP = re.compile(
    r"(?:Failed to|Unable to|Can't|Could not) connect to (?:the )?GCS|Timed out while waiting for GCS"
)
_RAY_ENDED = "Some Ray subprocesses exited unexpectedly"
_ELAPSED = re.compile(r"^(\d+) seconds elapsed")
_KILLED = re.compile(r"\d+ Killed +ray health-check")
# How long a worker may take to notice a head that has become ready. Resolvers remember a failure for about this long.
_GRACE_SECONDS = 35
# One attempt of the operator's check takes 40 s to fail even with a CPU to spare.
_ATTEMPT_SECONDS = 60
# The operator's check discards its errors for this long.
_MUTE_SECONDS = 120
# A raylet gives up on a lost head after a minute, and its probes take about as long to fail.
_ORPHAN_SECONDS = 120
_POLICY = "Check NetworkPolicies and firewalls. Under a service mesh, init containers may have no network."
_RESTORE = "Apply the cluster again. If KubeRay made the Service, delete it, and the operator makes it anew."
_WAITS = cause(Code.WAITING_FOR_HEAD, "waiting for the head")


def why_waiting(evidence: Evidence, pod: Sighting, wait: Container) -> Cause:
    head = evidence.head
    if not head or not head.pod.ready:
        return _WAITS
    lines, port, runs_ray = evidence.log(pod, wait), _waited_port(wait), "health-check" in wait.command
    shown = _complaints(lines)[-1:] or lines[-1:]
    if certain := lacks_ray(wait, lines) or logged_mismatch(lines) or _bad_route(evidence, head, port, shown):
        return certain
    running = evidence.age(wait.state("running").get("startedAt"))
    waited = min(evidence.age(head.since("Ready")), running)
    if waited < (_ATTEMPT_SECONDS if runs_ray else _GRACE_SECONDS):
        return cause(Code.STARTING, "connecting to the head")
    if killed := [line for line in lines if _KILLED.search(line)]:
        return starved(wait, killed[-1:])
    if found := _from_log(evidence, pod, wait, port, lines):
        return found
    if runs_ray and (likely := likely_mismatch(evidence, pod)):
        return likely
    times = [int(elapsed[1]) for line in lines if (elapsed := _ELAPSED.match(line))]
    longest = max((later - earlier for earlier, later in pairwise([*times, running])), default=0)
    if runs_ray and longest > 2 * _ATTEMPT_SECONDS:
        return starved(wait, [f"one attempt took {duration(longest)}", *lines[-2:]], "is probably")
    mute = runs_ray and running < _MUTE_SECONDS + _ATTEMPT_SECONDS
    step = "The operator's check hides its errors for two minutes: look again then." if mute else _probe(pod, wait)
    summary = "the head is ready, yet the worker has not reached it, for no reason that shows"
    return cause(Code.UNKNOWN, summary, [f"waiting for {duration(waited)}", *lines[-3:]], step)


def why_ray_cannot_join(evidence: Evidence, pod: Sighting, lines: list[str]) -> Cause | None:
    """For a worker that is past its wait, or has none."""
    head, complaints = evidence.head, _complaints(lines)
    if not head or not head.pod.ready:
        orphaned = not head or any(_RAY_ENDED in line for line in lines)
        return _WAITS if complaints or (orphaned and pod.ray.failure) else None
    if _outlived_its_head(evidence, pod, head):
        return _lost_its_head(evidence, head)
    given = pod.start_option("address").rpartition(":")[2]
    port = int(given) if given.isdecimal() else None
    if bad := _wrong_port(head, port, complaints[-1:]):
        return bad
    # Ray goes on to say more once it is through.
    if not _complaints(lines[-3:]):
        return None
    if bad := _bad_route(evidence, head, port, complaints[-1:]):
        return bad
    if evidence.age(head.since("Ready")) < _ATTEMPT_SECONDS:
        return cause(Code.STARTING, "connecting to the head")
    return _from_log(evidence, pod, pod.ray, port, lines)


def followed_its_head_down(evidence: Evidence, pod: Sighting) -> Cause | None:
    """For a worker whose Ray container has failed. Its log is no guide: a probe may have killed it without a word."""
    head, run = evidence.head, pod.ray.failure
    if head and not _is_newer(head, pod):
        return None
    if not head or not head.pod.ready:
        return _WAITS
    ready_for = evidence.age(head.since("Ready"))
    began_without_it = evidence.age(run.get("startedAt")) > ready_for
    ended_soon_after = ready_for - evidence.age(run.get("finishedAt")) < _ORPHAN_SECONDS
    return _lost_its_head(evidence, head) if began_without_it and ended_soon_after else None


def may_owe_restarts_to_its_head(evidence: Evidence, pod: Sighting) -> bool:
    """Its restart count includes the time without a head, so only failing for a while under the new one is a loop."""
    head = evidence.head
    if not head or not head.pod.ready or not _is_newer(head, pod):
        return False
    return evidence.age(head.since("Ready")) - evidence.age(pod.ray.failure.get("startedAt")) < _ORPHAN_SECONDS


def _is_newer(head: Sighting, worker: Sighting) -> bool:
    """Whether the head was replaced or restarted after the worker first started, or does not run at all."""
    waits = (each.state("terminated").get("finishedAt") for each in worker.containers if each.is_wait)
    first_started: str = next(waits, None) or worker.pod.created_at
    return not head.ray.state("running") or first_started < _renewed_at(head)


def _renewed_at(head: Sighting) -> str:
    return str(head.ray.state("running").get("startedAt", "")) if head.ray.restarts else head.pod.created_at


def _lost_its_head(evidence: Evidence, head: Sighting) -> Cause:
    how = "has restarted" if head.ray.restarts else "was replaced"
    return cause(
        Code.NOT_JOINED,
        f"it lost its head, which {how}, and joins again once it restarts too",
        [f"the head has been ready for {duration(evidence.age(head.since('Ready')))}"],
        "Wait a minute or two, or delete the pod.",
    )


def _outlived_its_head(evidence: Evidence, pod: Sighting, head: Sighting) -> bool:
    cluster, run = evidence.context.recorded, pod.ray.failure or pod.ray.state("running")
    if cluster and cluster.fault_tolerant:
        return False
    renewed = _renewed_at(head)
    return str(run.get("startedAt", renewed)) < renewed <= str(run.get("finishedAt", renewed))


def _complaints(lines: list[str]) -> list[str]:
    return [line for line in lines if _RAY_GAVE_UP.search(line)]


def lacks_ray(container: Container, lines: list[str]) -> Cause | None:
    said = [line for line in lines if _NO_RAY.search(line)]
    if not said:
        return None
    step = "Put it on the PATH with ENV in the image, or with env in the manifest: a shell profile is not read."
    return cause(
        Code.NO_RAY, f"the image {container.spec.get('image')} has no `ray` on its PATH", said[-1:], step, final=True
    )


def starved(wait: Container, shown: list[str], verb: str = "is") -> Cause:
    limits = wait.spec.get("resources", {}).get("limits", {})
    given = ", ".join(f"{limits[name]} {name}" for name in ("cpu", "memory") if name in limits) or "none"
    step = "Turn off the operator's ENABLE_INIT_CONTAINER_INJECTION and bring a roomier check, or use --driver direct."
    step = step if "health-check" in wait.command else "Raise the limits of the Ray container, which it shares."
    return cause(Code.STARVED, f"{wait.name} {verb} starved by its limits ({given})", shown, step)


def _waited_port(wait: Container) -> int | None:
    found = re.search(r"--address \S+:(\d+)", wait.command) or re.search(r" (\d+)$", wait.command)
    return int(found[1]) if found else None


def _wrong_port(head: Sighting, port: int | None, shown: list[str]) -> Cause | None:
    listening = head.start_option("port") or ("6379" if "ray start" in head.ray.command else "")
    if not port or not listening.isdecimal() or int(listening) in (0, port):
        return None
    step = "Set the port once, as `port` in the head's rayStartParams, and give workers no address of their own."
    summary = f"it connects to port {port}, and the head listens on {listening}"
    return cause(Code.WRONG_PORT, summary, shown, step, final=True)


def _bad_route(evidence: Evidence, head: Sighting, port: int | None, shown: list[str]) -> Cause | None:
    """What the objects themselves prove."""
    cluster = evidence.context.recorded
    if (wrong := _wrong_port(head, port, shown)) or not cluster:
        return wrong
    name = head_service_name(evidence.context, cluster)
    try:
        service = evidence.context.observed.find(SERVICE, name)
        # That none was listed may only mean that none may be.
        service = service or evidence.context.lookups.get(SERVICE, Key(head.key.namespace, name))
    except Forbidden:
        evidence.unseen["services"] = None
        return None
    if not service:
        return cause(Code.NO_ENDPOINT, f"the head Service {name} does not exist", shown, _RESTORE)
    spec, head_labels = service.body["spec"], head.raw["metadata"].get("labels") or {}
    if strays := [
        f"{k}={v}" for k, v in (spec.get("selector") or {"(no selector)": ""}).items() if head_labels.get(k) != v
    ]:
        summary = f"the Service {name} has no endpoint: the head lacks its selector {', '.join(strays)}"
        return cause(Code.NO_ENDPOINT, summary, shown, _RESTORE)
    ports = [each["port"] for each in spec.get("ports", ())]
    if port and spec.get("clusterIP") != "None" and port not in ports:
        summary = f"it connects to port {port}, which the Service {name} does not forward"
        step = "Add that port to the head container's ports."
        return cause(Code.WRONG_PORT, summary, [f"the Service has {ports}", *shown], step, final=True)
    return None


def _from_log(evidence: Evidence, pod: Sighting, waiter: Container, port: int | None, lines: list[str]) -> Cause | None:
    target = f"port {port} of the head" if port else "the head"
    for line in reversed(lines):
        if _NO_NAME.search(line):
            step = "Check the cluster's DNS, that a NetworkPolicy lets pods reach it, and raysync.dev/cluster-domain."
            found = cause(Code.DNS, "DNS does not resolve the head's Service", [line], step)
        elif _REFUSED.search(line):
            step = "Check which port the head's Ray listens on, and where the Service's name leads."
            found = cause(Code.WRONG_PORT, f"connections to {target} are refused", [line], step)
        elif _SILENT.search(line):
            found = cause(Code.UNREACHABLE, f"{target} is unreachable", [line], _POLICY)
        else:
            continue
        return _no_endpoint(evidence, line) or found
    for line in _complaints(lines)[-1:]:
        summary = f"Ray cannot connect to {target}, and does not say whether DNS or the network is at fault"
        return _no_endpoint(evidence, line) or cause(Code.UNREACHABLE, summary, [line], _probe(pod, waiter))
    return None


def _probe(pod: Sighting, waiter: Container) -> str:
    """Bash's error tells an unknown name from a refusal, and its silence a firewall."""
    connect = """timeout 5 bash -c ': </dev/tcp/$FQ_RAY_IP/%s && echo connected'"""
    port = _waited_port(waiter) if waiter.is_wait else "$RAY_PORT"
    return f"To find out, run: kubectl exec -n {pod.key.namespace} {pod.key.name} -c {waiter.name} -- {connect % port}"


def _no_endpoint(evidence: Evidence, line: str) -> Cause | None:
    cluster = evidence.context.recorded
    slices = evidence.listing(ENDPOINT_SLICE, evidence.context.key.namespace)
    if not cluster or not slices:
        return None
    name = head_service_name(evidence.context, cluster)
    own = (each for each in slices if (each["metadata"].get("labels") or {}).get("kubernetes.io/service-name") == name)
    if any(each.get("conditions", {}).get("ready", True) for part in own for each in part.get("endpoints") or ()):
        return None
    summary = f"the Service {name} has no endpoint, though the head is ready"
    return cause(Code.NO_ENDPOINT, summary, [line], "Check Kubernetes' controller manager.")
