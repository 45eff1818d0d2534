"""Where a gang's placeholders may go.

A placeholder has none of its pod's labels, and must not get them: it would count as a Ray pod. So a rule about the
cluster's own pods is restated as one about their placeholders. Copied as it is, an affinity would never be met, and an
anti-affinity would keep each pod off the node that was reserved for it.
"""

from collections.abc import Iterator, Mapping

from raysync.document import Json
from raysync.render.identity import member_labels, node_type_labels
from raysync.spec.annotations import PREFIX
from raysync.spec.model import HEAD, Key, Template
from raysync.state.labels import RAY_CLUSTER

_CLUSTER, _GROUP = PREFIX + "placeholder-cluster", PREFIX + "placeholder-group"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_AVOIDING = "podAntiAffinity"
_MERGED = {"matchLabelKeys": "In", "mismatchLabelKeys": "NotIn"}

# For each group, the labels that all its pods have.
Labels = Mapping[str, Mapping[str, str]]


def group_labels(cluster: Key, template: Template) -> dict[str, str]:
    node_type = "head" if template.group == HEAD else "worker"
    own: dict[str, str] = template.body["template"].get("metadata", {}).get("labels", {})
    return own | node_type_labels(cluster, node_type) | member_labels(template.group)


def placements(cluster: Key, specs: Mapping[str, Json], labels: Labels) -> dict[str, Json]:
    """For each group, the fields of its task group that decide on a node."""
    found: dict[str, Json] = {
        group: {key: spec[key] for key in ("nodeSelector", "tolerations", "affinity") if key in spec}
        for group, spec in specs.items()
    }
    restated = False
    for group, fields in found.items():
        for kind in ("podAffinity", _AVOIDING):
            rules = fields.get("affinity", {}).get(kind, {})
            terms = [new for term in rules.get(_REQUIRED, ()) for new in _restated(term, kind, cluster, group, labels)]
            if terms != rules.get(_REQUIRED, []):
                fields["affinity"] = fields["affinity"] | {kind: rules | {_REQUIRED: terms}}
                restated = True
    for group in found if restated else ():
        found[group]["labels"] = {_CLUSTER: cluster.name, _GROUP: group}
    return found


def _restated(term: Json, kind: str, cluster: Key, group: str, labels: Labels) -> Iterator[Json]:
    selector, own = term.get("labelSelector"), labels[group]
    elsewhere = cluster.namespace not in term.get("namespaces", [cluster.namespace]) and "namespaceSelector" not in term
    if selector is None or elsewhere:
        yield term
        return
    merged = [(key, operator) for field, operator in _MERGED.items() for key in term.get(field, ())]
    if any(key not in own for key, _ in merged):
        # Its value differs from pod to pod, and a group's placeholders are all alike.
        return
    requirements = [
        *(_requirement(key, "In", value) for key, value in selector.get("matchLabels", {}).items()),
        *selector.get("matchExpressions", ()),
        *(_requirement(key, operator, own[key]) for key, operator in merged),
    ]
    selected = [name for name, theirs in labels.items() if all(_meets(theirs, each) for each in requirements)]
    if not selected and not merged:
        yield term
        return
    if selected:
        among = [_requirement(_CLUSTER, "In", cluster.name), _requirement(_GROUP, "In", *selected)]
        yield {"topologyKey": term.get("topologyKey", ""), "labelSelector": {"matchExpressions": among}}
    if kind == _AVOIDING or not selected:
        others = [*requirements, _requirement(RAY_CLUSTER, "NotIn", cluster.name)] if selected else requirements
        # A selector that only rules labels out would take in the placeholders too.
        others = [*others, _requirement(_CLUSTER, "NotIn", cluster.name)]
        yield {k: v for k, v in term.items() if k not in _MERGED} | {"labelSelector": {"matchExpressions": others}}


def _requirement(key: str, operator: str, *values: str) -> Json:
    return {"key": key, "operator": operator, "values": list(values)}


def _meets(labels: Mapping[str, str], requirement: Json) -> bool:
    value, operator = labels.get(requirement.get("key", "")), str(requirement.get("operator"))
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    return (value in requirement.get("values", ())) == (operator == "In")
