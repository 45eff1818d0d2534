"""Why a pod has no node."""

import re

from raysync.health.causes.gang import why_gang_waits
from raysync.health.evidence import Evidence, Sighting, last_seen
from raysync.health.model import Cause, Code, cause
from raysync.plan.preflight.node_fit import why_no_node_fits
from raysync.spec.kueue import marks as kueue
from raysync.state.kinds import NODE
from raysync.text import duration, some

_SCHEDULER_SECONDS = 30
# What the cluster autoscaler and Karpenter record on a pod.
_SCALING_UP = ("TriggeredScaleUp", "Nominated")
_CLAIM = re.compile(r'unbound .*PersistentVolumeClaims|persistentvolumeclaim "|persistent volumes to bind')


def why_unscheduled(evidence: Evidence, pod: Sighting) -> Cause:
    message, uid = pod.condition("PodScheduled").get("message", ""), pod.pod.uid
    # What follows says why preemption would not help, and repeats the first part.
    said = (
        [re.split(" preemption:| no new claims", message)[0]]
        if message
        else evidence.said(uid, "FailedScheduling")[-1:]
    )
    if gates := [gate["name"] for gate in pod.spec.get("schedulingGates", ())]:
        if all(gate.startswith(kueue.PREFIX) for gate in gates):
            return cause(Code.QUEUED, f"waiting for Kueue to open the scheduling gate {some(gates)}")
        summary = f"not admitted yet: the scheduling gate {some(gates)} is closed"
        return cause(Code.GANG, summary, (), "Look at the queue of the controller that owns the gate.")
    if _CLAIM.search(" ".join(said)):
        volumes = (each.get("persistentVolumeClaim") for each in pod.spec.get("volumes", ()))
        claims = some([each["claimName"] for each in volumes if each]) or "of an ephemeral volume"
        step = f"Run: kubectl describe pvc -n {pod.key.namespace}"
        return cause(Code.UNBOUND_CLAIM, f"the claim {claims} is missing or not bound to a volume", said, step)
    if waiting := why_gang_waits(evidence, pod):
        return waiting
    scaling = evidence.events(uid, *_SCALING_UP, "NotTriggerScaleUp", "FailedScaleUp")
    if scaling and (latest := max(scaling, key=last_seen))["reason"] in _SCALING_UP:
        return cause(Code.WAITING_FOR_NODE, "a node autoscaler is adding a node", [latest.get("message", "")])
    scheduler, waited = pod.spec.get("schedulerName", ""), evidence.age(pod.pod.created_at)
    if not said and not evidence.events(uid):
        if waited < _SCHEDULER_SECONDS:
            return cause(Code.WAITING_FOR_NODE, "waiting for the scheduler")
        summary = f"nothing shows that the scheduler {scheduler} has looked at it"
        return cause(
            Code.UNSCHEDULABLE, summary, [f"Pending for {duration(waited)}"], "Check that this scheduler runs."
        )
    return _no_room(evidence, pod, said)


def _no_room(evidence: Evidence, pod: Sighting, said: list[str]) -> Cause:
    said += evidence.said(pod.pod.uid, "NotTriggerScaleUp", "FailedScaleUp")[-1:]
    nodes = evidence.listing(NODE)
    if nodes is not None and (why := why_no_node_fits(pod.spec, nodes)):
        step = "Add such a node, or change the group's resources, selector or tolerations."
        return cause(Code.UNSCHEDULABLE, f"no node fits: {why}", said, step)
    text = " ".join(said)
    if short := sorted(set(re.findall(r"Insufficient ([\w./-]*\w)", text))):
        return cause(Code.UNSCHEDULABLE, f"no node has enough free {some(short)}", said, "Add nodes, or free some.")
    traits = {
        "untolerated taint": "a taint",
        "affinity/selector": "its selector or affinity",
        "Too many pods": "a pod limit",
    }
    barriers = " and ".join(name for phrase, name in traits.items() if phrase in text)
    summary = f"kept off the nodes by {barriers}" if barriers else "the scheduler finds no node"
    return cause(Code.UNSCHEDULABLE, summary, said, pod.describe_step)
