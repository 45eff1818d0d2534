"""The operator's rules for what a RayJob deletes when it ends."""

from itertools import pairwise

from raysync.document import FieldPath, Json
from raysync.spec.checks.cluster import check_range
from raysync.spec.findings import Findings

_STRATEGY: FieldPath = ("spec", "deletionStrategy")
_RULES = (*_STRATEGY, "deletionRules")
_OUTCOMES = ("onSuccess", "onFailure")
_STATUSES = ("jobStatus", "jobDeploymentStatus")
# Each deletes more than the one before, so it may not come sooner.
_BY_REACH = ("DeleteWorkers", "DeleteCluster", "DeleteSelf")


def check_deletion(spec: Json, findings: Findings) -> None:
    if spec.get("ttlSecondsAfterFinished", 0) > 0 and "shutdownAfterJobFinishes" not in spec:
        cause = "the KubeRay operator rejects a TTL for a job that does not shut its cluster down"
        findings.error(("spec", "ttlSecondsAfterFinished"), cause, "Set shutdownAfterJobFinishes: true, or remove it.")
    strategy = spec.get("deletionStrategy", {})
    if "deletionRules" in strategy:
        _check_rules(spec, findings)
    elif strategy.keys() & _OUTCOMES:
        _check_outcomes(spec, findings)


def _check_outcomes(spec: Json, findings: Findings) -> None:
    for outcome in _OUTCOMES:
        if not (policy := spec["deletionStrategy"].get(outcome, {}).get("policy")):
            findings.missing((*_STRATEGY, outcome))
            continue
        path = (*_STRATEGY, outcome, "policy")
        _check_policy(policy, spec, path, findings)
        if policy == "DeleteNone" and "shutdownAfterJobFinishes" in spec:
            findings.error(path, "contradicts shutdownAfterJobFinishes", "Keep one of the two.")


def _check_rules(spec: Json, findings: Findings) -> None:
    strategy = spec["deletionStrategy"]
    if "shutdownAfterJobFinishes" in spec:
        findings.error(_RULES, "cannot be used with shutdownAfterJobFinishes", "Keep one of the two.")
    if strategy.keys() & _OUTCOMES:
        findings.error(_RULES, "cannot be used with onSuccess or onFailure", "Keep only the rules.")
    # By the status that a rule waits for and then by its policy, the rule's index and delay.
    delays: dict[str, dict[str, tuple[int, int]]] = {}
    for index, rule in enumerate(strategy["deletionRules"]):
        condition, policy, path = rule.get("condition", {}), rule.get("policy"), (*_RULES, index)
        check_range(condition, "ttlSeconds", 0, (*path, "condition"), findings)
        statuses = [condition[key] for key in _STATUSES if key in condition]
        if condition and len(statuses) != 1:
            findings.error((*path, "condition"), "needs exactly one status", "Give jobStatus or jobDeploymentStatus.")
        if len(statuses) != 1 or not policy:
            continue
        _check_policy(policy, spec, (*path, "policy"), findings)
        same_status = delays.setdefault(statuses[0], {})
        if policy in same_status:
            cause = f"deletionRules[{same_status[policy][0]}] has the same policy and status"
            findings.error(path, cause, "Keep one of the two.")
        same_status.setdefault(policy, (index, condition.get("ttlSeconds", 0)))
    for same_status in delays.values():
        _check_order(same_status, findings)


def _check_policy(policy: str, spec: Json, path: FieldPath, findings: Findings) -> None:
    if "clusterSelector" in spec and policy in ("DeleteCluster", "DeleteWorkers"):
        findings.error(path, "a job may not delete from a cluster that it selects", 'Use "DeleteSelf" or "DeleteNone".')
    elif policy == "DeleteWorkers" and "enableInTreeAutoscaling" in spec.get("rayClusterSpec", {}):
        findings.error(path, "the KubeRay operator rejects this with autoscaling on", "Use another policy.")


def _check_order(same_status: dict[str, tuple[int, int]], findings: Findings) -> None:
    for lesser, greater in pairwise(policy for policy in _BY_REACH if policy in same_status):
        (_, lesser_delay), (index, delay) = same_status[lesser], same_status[greater]
        if delay < lesser_delay:
            cause = f"{greater} (after {delay} s) comes before {lesser} (after {lesser_delay} s)"
            findings.error((*_RULES, index, "condition", "ttlSeconds"), cause, "Raise the one or lower the other.")
