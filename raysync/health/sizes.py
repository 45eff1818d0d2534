"""How many pods, CPUs and GPUs a group or a cluster has."""

from collections.abc import Iterable

from raysync.health.fleet import Size
from raysync.health.model import GroupHealth
from raysync.render.pod.params import GPU_RESOURCE
from raysync.spec.model import Cluster
from raysync.spec.resources import pod_requests


def group_size(group: GroupHealth, cluster: Cluster | None) -> Size:
    """Without a spec, only the pods are counted."""
    spec = next((each for each in cluster.groups if each.name == group.name), None) if cluster else None
    if not spec:
        return Size(group.ready, group.wanted)
    requests = pod_requests({"containers": spec.template.pod_spec["containers"][:1]})
    gpus = sum(amount for name, amount in requests.items() if GPU_RESOURCE.search(name))
    return Size(group.ready, group.wanted, float(requests.get("cpu", 0) * group.wanted), float(gpus * group.wanted))


def total_size(sizes: Iterable[Size]) -> Size:
    parts = list(sizes)
    return Size(
        sum(each.ready_pods for each in parts),
        sum(each.wanted_pods for each in parts),
        round(sum(each.cpus for each in parts), 3),
        round(sum(each.gpus for each in parts), 3),
    )
