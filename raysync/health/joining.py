"""Why a worker does not reach its head: in wait-gcs-ready, the operator's or raysync's, or just after it."""

import re
from itertools import pairwise

from raysync.health.evidence import Container, Evidence, Sighting
from raysync.health.model import Cause, Code, cause
from raysync.state.kinds import ENDPOINT_SLICE, SERVICE
from raysync.text import duration

_NO_RAY = re.compile(r"ray is not on the PATH|\bray: (?:command )?not found")
_NO_NAME = re.compile(
    r"name does not resolve|DNS resolution failed|errors resolving|Name or service not known"
    r"|Domain name not found|Temporary failure in name resolution"
)
_REFUSED = re.compile(r"connection refused", re.IGNORECASE)
_SILENT = re.compile(r"timed out|cannot connect|No route to host|deadline exceeded", re.IGNORECASE)
_RAY_GAVE_UP = re.compile(r"(?:Failed|Unable) to connect to (?:the )?GCS|Can't connect to GCS|Could not connect to GCS")
_ELAPSED = re.compile(r"^(\d+) seconds elapsed")
# How long a worker may take to notice a head that has become ready. Resolvers remember a failure for about this long.
_GRACE_SECONDS = 35
# The operator's check sleeps for 5 s between attempts, and an attempt gives up within a few more.
_SLOW_ATTEMPT_SECONDS = 45
_POLICY = "Check NetworkPolicies and firewalls. Under a service mesh, init containers may have no network."
_WAITS = cause(Code.WAITING_FOR_HEAD, "waiting for the head")


def why_waiting(evidence: Evidence, pod: Sighting, wait: Container) -> Cause:
    head = evidence.head
    if not head or not head.pod.ready:
        return _WAITS
    lines = evidence.log(pod, wait)
    port = _waited_port(wait)
    if certain := lacks_ray(wait, lines) or _bad_route(evidence, head, port, lines[-1:]):
        return certain
    waited = min(evidence.age(head.since("Ready")), evidence.age(wait.state("running").get("startedAt")))
    if waited < _GRACE_SECONDS:
        return _WAITS
    if found := _from_log(evidence, head, port, lines[-8:]):
        return found
    times = [int(elapsed[1]) for line in lines if (elapsed := _ELAPSED.match(line))]
    running = evidence.age(wait.state("running").get("startedAt"))
    gaps = [later - earlier for earlier, later in pairwise([*times, running])] if times else [running]
    has_ray_check = "health-check" in wait.command
    if (
        has_ray_check
        and "logs" not in evidence.unseen
        and (any("Killed" in each for each in lines) or max(gaps) > _SLOW_ATTEMPT_SECONDS)
    ):
        return starved(wait, [f"one attempt took {duration(max(gaps))}", *lines[-3:]])
    step = (
        "The operator's check prints its error only after two minutes: look again then."
        if has_ray_check and running < 130
        else ""
    )
    summary = "the head is ready and its Service is right, yet the worker has not reached it"
    return cause(Code.UNKNOWN, summary, [f"waiting for {duration(waited)}", *lines[-3:]], step or _POLICY)


def why_ray_cannot_join(evidence: Evidence, pod: Sighting, lines: list[str]) -> Cause | None:
    """For a worker that is past its wait, or has none."""
    head, complaints = evidence.head, [line for line in lines if _RAY_GAVE_UP.search(line)]
    if not head or not head.pod.ready:
        return _WAITS if complaints or (not head and pod.ray.failure) else None
    port = pod.start_option("address").rpartition(":")[2]
    if bad := _bad_route(evidence, head, int(port) if port.isdecimal() else None, complaints[-1:]):
        return bad
    if not complaints or evidence.age(head.since("Ready")) < _GRACE_SECONDS:
        return None
    found = _from_log(evidence, head, None, lines[-20:])
    return found or cause(Code.UNREACHABLE, "Ray cannot connect to the head", complaints[-1:], _POLICY)


def lacks_ray(container: Container, lines: list[str]) -> Cause | None:
    said = [line for line in lines if _NO_RAY.search(line)]
    if not said:
        return None
    step = "Put it on the PATH with ENV in the image, or with env in the manifest: a shell profile is not read."
    return cause(
        Code.NO_RAY, f"the image {container.spec.get('image')} has no `ray` on its PATH", said[-1:], step, final=True
    )


def starved(wait: Container, shown: list[str]) -> Cause:
    limits = wait.spec.get("resources", {}).get("limits", {})
    given = ", ".join(f"{limits[name]} {name}" for name in ("cpu", "memory") if name in limits) or "none"
    step = "Turn off the operator's ENABLE_INIT_CONTAINER_INJECTION and bring a roomier check, or use --driver direct."
    return cause(Code.STARVED, f"{wait.name} is starved by its limits ({given})", shown, step)


def _waited_port(wait: Container) -> int | None:
    found = re.search(r"--address \S+:(\d+)", wait.command) or re.search(r" (\d+)$", wait.command)
    return int(found[1]) if found else None


def _bad_route(evidence: Evidence, head: Sighting, port: int | None, shown: list[str]) -> Cause | None:
    """What the objects themselves prove."""
    cluster = evidence.situation.recorded
    listening = head.start_option("port") or ("6379" if "ray start" in head.ray.command else "")
    if port and listening.isdecimal() and int(listening) != port:
        step = "Set the port once, as `port` in the head's rayStartParams, and give workers no address of their own."
        summary = f"it connects to port {port}, and the head listens on {listening}"
        return cause(Code.WRONG_PORT, summary, shown, step, final=True)
    if not cluster:
        return None
    name = cluster.service_name
    service = evidence.situation.live.find(SERVICE, name)
    if not service:
        return cause(Code.NO_ENDPOINT, f"the head Service {name} does not exist", shown, "Apply the cluster again.")
    spec, head_labels = service.body["spec"], head.raw["metadata"].get("labels") or {}
    if strays := [
        f"{k}={v}" for k, v in (spec.get("selector") or {"(no selector)": ""}).items() if head_labels.get(k) != v
    ]:
        summary = f"the Service {name} has no endpoint: the head lacks its selector {', '.join(strays)}"
        return cause(Code.NO_ENDPOINT, summary, shown, "Apply the cluster again, which corrects the Service.")
    ports = [each["port"] for each in spec.get("ports", ())]
    if port and spec.get("clusterIP") != "None" and port not in ports:
        summary = f"it connects to port {port}, which the Service {name} does not forward"
        step = "Add that port to the head container's ports."
        return cause(Code.WRONG_PORT, summary, [f"the Service has {ports}", *shown], step, final=True)
    return None


def _from_log(evidence: Evidence, head: Sighting, port: int | None, lines: list[str]) -> Cause | None:
    target = f"port {port} of the head" if port else "the head"
    for line in reversed(lines):
        if _NO_NAME.search(line):
            step = "Check the cluster's DNS, that a NetworkPolicy lets pods reach it, and raysync.dev/cluster-domain."
            return _no_endpoint(evidence, line) or cause(
                Code.DNS, "DNS does not resolve the head's Service", [line], step
            )
        if _REFUSED.search(line):
            step = f"Check which port the head's Ray listens on: kubectl logs -n {head.key.namespace} {head.key.name}"
            return _no_endpoint(evidence, line) or cause(Code.WRONG_PORT, f"nothing listens on {target}", [line], step)
        if _SILENT.search(line):
            return _no_endpoint(evidence, line) or cause(Code.UNREACHABLE, f"{target} is unreachable", [line], _POLICY)
    return None


def _no_endpoint(evidence: Evidence, line: str) -> Cause | None:
    cluster = evidence.situation.recorded
    slices = evidence.listing(ENDPOINT_SLICE, evidence.situation.key.namespace)
    if not cluster or not slices:
        return None
    name = cluster.service_name
    own = (each for each in slices if (each["metadata"].get("labels") or {}).get("kubernetes.io/service-name") == name)
    if any(each.get("conditions", {}).get("ready", True) for part in own for each in part.get("endpoints") or ()):
        return None
    summary = f"the Service {name} has no endpoint, though the head is ready"
    return cause(Code.NO_ENDPOINT, summary, [line], "Check Kubernetes' controller manager.")
