"""A cluster as a gang: its members and their sizes, and the metadata by which YuniKorn and Volcano learn of them."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction

from msgspec import Struct

from raysync.document import Json
from raysync.render.gang.placement import group_labels, placements
from raysync.spec import annotations as keys
from raysync.spec import format_quantity
from raysync.spec.gang import (
    TASK_GROUPS,
    YUNIKORN,
    Scheduling,
    operators_scheduling,
    policy_parameters,
    scheduling_of,
    written_task_groups,
)
from raysync.spec.model import HEAD, Cluster, Key, Template
from raysync.spec.resources import Amounts, amounts, pod_requests
from raysync.state.kinds import POD_GROUP
from raysync.state.labels import GANG_ID, RAY_GROUP, TASK_GROUP, VOLCANO_GROUP

_TOPOLOGY = {
    "volcano.sh/network-topology-mode": "mode",
    "volcano.sh/network-topology-highest-tier-allowed": "highestTierAllowed",
}
_LABEL_LENGTH = 63
# Of the random suffix that tells one start of a gang from the next.
GENERATION_LENGTH = 5
# How much of the application's id, and of a task group's name, YuniKorn puts in the names of placeholder pods.
_ID_IN_NAME, _GROUP_IN_NAME = 28, 20


class Member(Struct, frozen=True):
    """A group's share of a gang: how many pods, and the spec of each."""

    group: str
    pods: int
    spec: Json


class Gang(Struct, frozen=True):
    """All that is decided for the cluster as a whole. None of it is hashed, so resizing a gang restarts no pod."""

    cluster: Cluster
    scheduling: Scheduling
    members: tuple[Member, ...]
    app_id: str
    policy: str
    # False where the operator tells each pod its task group.
    names_groups: bool

    @property
    def pods(self) -> int:
        return sum(number for number, _ in self._sizes)

    @property
    def resources(self) -> Amounts:
        total: Amounts = defaultdict(Fraction)
        for number, requests in self._sizes:
            for name, amount in requests.items():
                total[name] += amount * number
        return dict(sorted(total.items()))

    @property
    def task_groups(self) -> str:
        if self._written:
            return self._written
        key, specs = self.cluster.key, {each.group: each.spec for each in self.members}
        templates = {group.name: group.template for group in self.cluster.groups}
        placed = placements(key, specs, {name: group_labels(key, templates[name]) for name in specs})
        groups = [
            {"name": self.task_group(each.group), "minMember": each.pods}
            | {"minResource": quantities(pod_requests(each.spec)), **placed[each.group]}
            for each in self.members
        ]
        return json.dumps(groups, sort_keys=True, separators=(",", ":"))

    def task_group(self, group: str) -> str:
        return task_group_name(group) if self.names_groups and not self._written else group

    @property
    def _written(self) -> str:
        written = self.cluster.manifest["metadata"].get("annotations", {}).get(TASK_GROUPS, "")
        return str(written) if self.scheduling.scheduler == YUNIKORN else ""

    @property
    def _sizes(self) -> list[tuple[int, Amounts]]:
        if self._written and (groups := written_task_groups(self._written)):
            return [(each["minMember"], amounts(each["minResource"])) for each in groups]
        return [(member.pods, pod_requests(member.spec)) for member in self.members]


def gang_of(cluster: Cluster, final_spec: Callable[[Template], Json], *, direct: bool = False) -> Gang | None:
    """None without a batch scheduler."""
    scheduling = scheduling_of(cluster.head.template.body) if direct else operators_scheduling(cluster)
    if not scheduling.scheduler:
        return None
    members = []
    for group in sorted(cluster.groups, key=lambda each: (each.name != HEAD, each.name)):
        replicas = min(group.min_replicas, group.replicas) if cluster.autoscaling else group.replicas
        # YuniKorn discards the whole gang for one task group of zero.
        if replicas:
            members.append(Member(group.name, replicas * group.template.hosts, final_spec(group.template)))
    # A soft gang may start in pieces, and the direct driver tries a failed one again.
    policy = policy_parameters(cluster.manifest["metadata"].get("annotations", {}), "Hard" if direct else "")
    return Gang(cluster, scheduling, tuple(members), application_id(cluster), policy, names_groups=direct)


def application_id(cluster: Cluster, generation: str = "") -> str:
    """YuniKorn's ids span namespaces. A gang that starts afresh needs an id that YuniKorn has not finished with."""
    return f"{application_stem(cluster)}-{generation}" if generation else _id_within(cluster, _LABEL_LENGTH)


def application_stem(cluster: Cluster) -> str:
    """What the ids of all the cluster's generations begin with."""
    return _id_within(cluster, _LABEL_LENGTH - len("-") - GENERATION_LENGTH)


def _id_within(cluster: Cluster, length: int) -> str:
    scheduling = scheduling_of(cluster.head.template.body)
    name = scheduling.app_id or f"{cluster.key.name}-{cluster.key.namespace}"
    if scheduling.gang:
        name = _fit_for_pod_name(name, _ID_IN_NAME)
    return name[:length].rstrip("-._")


def task_group_name(group: str) -> str:
    return _fit_for_pod_name(group, _GROUP_IN_NAME)


def _fit_for_pod_name(text: str, length: int) -> str:
    """If Kubernetes refuses a placeholder's name, YuniKorn starts the pods as no gang."""
    parts = f"x{text[:length]}-x".split(".")
    fits = all(re.fullmatch("[a-z0-9]([-a-z0-9]*[a-z0-9])?", part) for part in parts)
    return text if fits else re.sub("[^a-z0-9]", "-", text.lower())


def quantities(total: Amounts) -> dict[str, str]:
    return {name: format_quantity(amount) for name, amount in total.items()}


def pod_group_name(cluster: Key) -> str:
    return f"ray-{cluster.name}-pg"


def enlisted(pods: list[Json], gang: Gang | None) -> list[Json]:
    """Every pod carries the definitions, since YuniKorn takes them from whichever it sees first."""
    task_groups = gang.task_groups if gang and pods else ""
    return [_member(pod, gang, task_groups) for pod in pods] if gang else pods


def _member(pod: Json, gang: Gang, task_groups: str) -> Json:
    scheduling, own = gang.scheduling, pod["metadata"].get("annotations", {})
    group = pod["metadata"]["labels"][RAY_GROUP]
    annotations: dict[str, str] = {}
    if scheduling.scheduler == YUNIKORN:
        labels = {GANG_ID: gang.app_id, "queue": scheduling.queue}
        if scheduling.gang:
            policy = own.get(keys.YUNIKORN_POLICY) or gang.policy
            annotations = {TASK_GROUP: gang.task_group(group), TASK_GROUPS: task_groups, keys.YUNIKORN_POLICY: policy}
    else:
        labels = {keys.VOLCANO_QUEUE: scheduling.queue, keys.PRIORITY_CLASS: scheduling.priority_class}
        annotations = {VOLCANO_GROUP: pod_group_name(gang.cluster.key), "volcano.sh/task-spec": group}
    metadata = {
        **pod["metadata"],
        "labels": pod["metadata"]["labels"] | {key: value for key, value in labels.items() if value},
        "annotations": own | {key: value for key, value in annotations.items() if value},
    }
    return {**pod, "metadata": metadata, "spec": {**pod["spec"], "schedulerName": scheduling.scheduler}}


def pod_group(gang: Gang, labels: dict[str, str]) -> Json:
    key, metadata = gang.cluster.key, gang.cluster.manifest["metadata"]
    given = {
        field: metadata["labels"][label] for label, field in _TOPOLOGY.items() if label in metadata.get("labels", {})
    }
    spec = {
        "minMember": gang.pods,
        "minResources": quantities(gang.resources),
        "queue": gang.scheduling.queue,
        "priorityClassName": gang.scheduling.priority_class,
        "networkTopology": {field: int(value) if value.isdecimal() else value for field, value in given.items()},
    }
    annotations = {k: v for k, v in metadata.get("annotations", {}).items() if not k.startswith(keys.PREFIX)}
    return {
        "apiVersion": POD_GROUP.api_version,
        "kind": POD_GROUP.name,
        "metadata": {"name": pod_group_name(key), "namespace": key.namespace, "labels": labels}
        | ({"annotations": annotations} if annotations else {}),
        "spec": {field: value for field, value in spec.items() if value},
    }


def operators_spec(template: Template) -> Json:
    """A template's pod with the containers that the KubeRay operator adds, as far as they take resources."""
    spec, cluster = dict(template.pod_spec), template.body["cluster"]
    if "autoscaler" in cluster:
        resources = cluster["autoscaler"].get("resources") or {"limits": {"cpu": "500m", "memory": "512Mi"}}
        spec["containers"] = [*spec["containers"], {"resources": resources}]
    if collector := cluster.get("historyServerOptions", {}).get("collectorOptions", {}).get("resources"):
        spec["containers"] = [*spec["containers"], {"resources": collector}]
    if template.group != HEAD:
        wait = {"resources": {"limits": {"cpu": "200m", "memory": "256Mi"}}}
        spec["initContainers"] = [*spec.get("initContainers", ()), wait]
    return spec
