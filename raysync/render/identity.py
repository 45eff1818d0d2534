"""Whose cluster an object belongs to, and the labels that say so."""

from msgspec import Struct

from raysync.spec.model import Key
from raysync.state.labels import RAY_CLUSTER, RAY_GROUP, RAY_NODE_TYPE, Owner

# A manifest may override these, so nothing selects by them.
DESCRIPTIVE_LABELS = {
    "app.kubernetes.io/name": "ray",
    "app.kubernetes.io/created-by": "raysync",
    "app.kubernetes.io/managed-by": "raysync",
}


class Identity(Struct, frozen=True):
    key: Key
    owner: Owner
    # Stable for the cluster's life: a new head finds the old one's data in Redis under it.
    cluster_id: str

    @property
    def labels(self) -> dict[str, str]:
        return {RAY_CLUSTER: self.key.name, **self.owner.labels}

    def selector(self, node_type: str) -> dict[str, str]:
        """Leaves the owner out, so that a Service keeps its endpoints while another app adopts the pods."""
        return node_type_labels(self.key, node_type)


def node_type_labels(cluster: Key, node_type: str) -> dict[str, str]:
    return {RAY_CLUSTER: cluster.name, RAY_NODE_TYPE: node_type, "ray.io/identifier": f"{cluster.name}-{node_type}"}


def member_labels(group: str) -> dict[str, str]:
    return {"ray.io/is-ray-node": "yes", RAY_GROUP: group}
