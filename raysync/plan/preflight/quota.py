"""Whether a finished cluster fits its namespace's ResourceQuotas."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from raysync.document import Json
from raysync.plan.preflight.node_fit import matches
from raysync.problems import Problem, warning
from raysync.spec import format_quantity
from raysync.spec.resources import Amounts, amounts, pod_limits, pod_requests
from raysync.text import group_title

_ZERO = Fraction(0)
_REMEDY = "Raise the quota or ask for less, or some pods will be refused."


class Pods(NamedTuple):
    group: str
    spec: Json
    number: int


def check_quotas(
    quotas: Sequence[Json], finished: Sequence[Pods], present: Sequence[Pods]
) -> tuple[list[Problem], Amounts]:
    """The warnings, and by how much usage grows for each `quota/resource` that this cluster does not exceed alone."""
    problems, growth = [], {}
    for quota in quotas:
        after, before = _charges(quota, finished), _charges(quota, present)
        for resource, free in unused(quota):
            shares = {group: share[resource] for group, share in after if share.get(resource)}
            held = sum((share.get(resource, _ZERO) for _, share in before), _ZERO)
            needed = sum(shares.values(), _ZERO)
            if needed > max(held, free + held):
                parts = ", ".join(f"{group_title(group)} {format_quantity(share)}" for group, share in shares.items())
                cause = (
                    f"the ResourceQuota {quota['metadata']['name']} is too small for {resource}: "
                    f"{format_quantity(needed)} needed, {format_quantity(max(_ZERO, free + held))} available ({parts})"
                )
                problems.append(warning(cause, _REMEDY))
            elif needed != held:
                growth[f"{quota['metadata']['name']}/{resource}"] = needed - held
    return problems, growth


def check_together(namespace: str, quotas: Sequence[Json], growths: Sequence[Mapping[str, Fraction]]) -> list[Problem]:
    """Clusters that each fit may not fit side by side."""
    problems = []
    for quota in quotas:
        name = quota["metadata"]["name"]
        for resource, free in unused(quota):
            needed = sum((growth.get(f"{name}/{resource}", _ZERO) for growth in growths), _ZERO)
            if needed > max(free, _ZERO):
                cause = (
                    f"the ResourceQuota {namespace}/{name} is too small for these clusters together: "
                    f"{format_quantity(needed)} more {resource} needed, {format_quantity(max(free, _ZERO))} available"
                )
                problems.append(warning(cause, _REMEDY))
    return problems


def unused(quota: Json) -> Iterator[tuple[str, Fraction]]:
    used = amounts(quota.get("status", {}).get("used", {}))
    for resource, hard in amounts(quota.get("spec", {}).get("hard", {})).items():
        yield resource, hard - used.get(resource, 0)


def charge(quota: Json, spec: Json) -> Amounts:
    """What one pod counts for against a quota."""
    if not _in_scope(quota.get("spec", {}), spec):
        return {}
    requests = pod_requests(spec)
    each = {**requests, "pods": Fraction(1), "count/pods": Fraction(1)}
    each |= {f"requests.{name}": amount for name, amount in requests.items()}
    return each | {f"limits.{name}": amount for name, amount in pod_limits(spec).items() if "/" not in name}


def _charges(quota: Json, groups: Iterable[Pods]) -> list[tuple[str, Amounts]]:
    return [
        (group, {name: amount * number for name, amount in charge(quota, spec).items()})
        for group, spec, number in groups
        if number
    ]


def _in_scope(quota: Json, pod: Json) -> bool:
    scopes = [{"scopeName": name, "operator": "Exists"} for name in quota.get("scopes", ())]
    scopes += quota.get("scopeSelector", {}).get("matchExpressions", ())
    ends, modest = "activeDeadlineSeconds" in pod, not pod_requests(pod).keys() & {"cpu", "memory"}
    traits = {"Terminating" if ends else "NotTerminating": "", "BestEffort" if modest else "NotBestEffort": ""}
    if pod.get("priorityClassName"):
        traits["PriorityClass"] = pod["priorityClassName"]
    return all(matches({**scope, "key": scope["scopeName"]}, traits) for scope in scopes)
