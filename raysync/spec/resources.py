"""What a pod takes of a node or a quota, counted as Kubernetes counts it."""

from collections import defaultdict
from fractions import Fraction

from raysync.document import Json
from raysync.spec.quantity import parse_quantity

Amounts = dict[str, Fraction]


def amounts(quantities: Json) -> Amounts:
    return {name: parse_quantity(str(text)) or Fraction(0) for name, text in quantities.items()}


def pod_requests(spec: Json) -> Amounts:
    return _effective(spec, "requests")


def pod_limits(spec: Json) -> Amounts:
    return _effective(spec, "limits")


def _own(container: Json, section: str) -> Amounts:
    """A request that is left out is the limit."""
    resources = container.get("resources", {})
    return amounts({**resources.get("limits", {}), **resources.get(section, {})})


def _effective(spec: Json, section: str) -> Amounts:
    running: Amounts = defaultdict(Fraction)
    peak: Amounts = defaultdict(Fraction)
    # An init container runs beside only the sidecars that were started before it.
    for container in spec.get("initContainers", ()):
        for name, amount in _own(container, section).items():
            peak[name] = max(peak[name], running[name] + amount)
            if container.get("restartPolicy") == "Always":
                running[name] += amount
    for container in spec["containers"]:
        for name, amount in _own(container, section).items():
            running[name] += amount
    total = {name: max(running[name], peak[name]) for name in (*running, *peak)}
    total = _own(spec, section) | total | amounts(spec.get("resources", {}).get(section, {}))
    for name, amount in amounts(spec.get("overhead", {})).items():
        if section == "requests" or name in total:
            total[name] = total.get(name, Fraction(0)) + amount
    return {name: amount for name, amount in total.items() if amount}
