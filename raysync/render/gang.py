"""A cluster as a gang: its members and their sizes, and the metadata by which YuniKorn and Volcano learn of them."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from raysync.document import Json
from raysync.spec import annotations as keys
from raysync.spec import format_quantity
from raysync.spec.gang import YUNIKORN, Scheduling, policy_parameters, scheduling_of
from raysync.spec.model import HEAD, Cluster, Key, Template
from raysync.spec.resources import Amounts, pod_requests
from raysync.state.kinds import POD_GROUP
from raysync.state.labels import GANG_ID, RAY_GROUP, TASK_GROUP, TASK_GROUPS, VOLCANO_GROUP

_PLACEMENT = ("nodeSelector", "tolerations", "affinity")
_TOPOLOGY = {
    "volcano.sh/network-topology-mode": "mode",
    "volcano.sh/network-topology-highest-tier-allowed": "highestTierAllowed",
}
_LABEL_LENGTH = 63


@dataclass(frozen=True, slots=True)
class Member:
    group: str
    pods: int
    spec: Json


@dataclass(frozen=True, slots=True)
class Gang:
    """All that is decided for the cluster as a whole. None of it is hashed, so resizing a gang restarts no pod."""

    cluster: Cluster
    scheduling: Scheduling
    members: tuple[Member, ...]
    app_id: str
    policy: str

    @property
    def pods(self) -> int:
        return sum(member.pods for member in self.members)

    @property
    def resources(self) -> Amounts:
        total: Amounts = defaultdict(Fraction)
        for member in self.members:
            for name, amount in pod_requests(member.spec).items():
                total[name] += amount * member.pods
        return dict(sorted(total.items()))

    @property
    def task_groups(self) -> str:
        if written := self.cluster.manifest["metadata"].get("annotations", {}).get(TASK_GROUPS):
            return str(written)
        groups = [
            {"name": each.group, "minMember": each.pods, "minResource": quantities(pod_requests(each.spec))}
            | {key: each.spec[key] for key in _PLACEMENT if key in each.spec}
            for each in self.members
        ]
        return json.dumps(groups, sort_keys=True, separators=(",", ":"))


def gang_of(cluster: Cluster, final_spec: Callable[[Template], Json], app_id: str = "", style: str = "") -> Gang | None:
    """None without a batch scheduler. `style` is the one to use if the manifest names none."""
    scheduling = scheduling_of(cluster.head.template.body)
    if not scheduling.scheduler:
        return None
    members = []
    for group in sorted(cluster.groups, key=lambda each: (each.name != HEAD, each.name)):
        replicas = min(group.min_replicas, group.replicas) if cluster.autoscaling else group.replicas
        # YuniKorn discards the whole gang for one task group of zero.
        if replicas:
            members.append(Member(group.name, replicas * group.template.hosts, final_spec(group.template)))
    policy = policy_parameters(cluster.manifest["metadata"].get("annotations", {}), style)
    return Gang(cluster, scheduling, tuple(members), app_id or application_id(cluster), policy)


def application_id(cluster: Cluster, generation: str = "") -> str:
    """YuniKorn's ids span namespaces. A gang that starts afresh needs an id that YuniKorn has not finished with."""
    base = scheduling_of(cluster.head.template.body).app_id or f"{cluster.key.name}-{cluster.key.namespace}"
    suffix = f"-{generation}" if generation else ""
    return base[: _LABEL_LENGTH - len(suffix)].rstrip("-._") + suffix


def quantities(amounts: Amounts) -> dict[str, str]:
    return {name: format_quantity(amount) for name, amount in amounts.items()}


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
            annotations = {TASK_GROUP: group, TASK_GROUPS: task_groups, keys.YUNIKORN_POLICY: policy}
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
