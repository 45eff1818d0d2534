"""The environment by which Ray and its tools find their cluster."""

from raysync.document import Json
from raysync.state.labels import RAY_CLUSTER, RAY_GROUP

_FROM_POD_FIELDS = {
    "RAY_CLUSTER_NAME": f"metadata.labels['{RAY_CLUSTER}']",
    "RAY_CLUSTER_NAMESPACE": "metadata.namespace",
    "RAY_CLOUD_INSTANCE_ID": "metadata.name",
    "RAY_NODE_TYPE_NAME": f"metadata.labels['{RAY_GROUP}']",
}


def variables(values: dict[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in values.items()]


def with_env(container: Json, defaults: list[Json]) -> Json:
    """A copy of the container with each of the variables that it does not set itself."""
    own = container.get("env", [])
    names = {variable["name"] for variable in own}
    return {**container, "env": [*own, *(variable for variable in defaults if variable["name"] not in names)]}


def head_address_env(host: str) -> list[Json]:
    return variables({"FQ_RAY_IP": host, "RAY_IP": host.partition(".")[0]})


def node_env(host: str, port: str) -> list[Json]:
    return [
        *({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in _FROM_POD_FIELDS.items()),
        *variables({"RAY_PORT": port, "RAY_ADDRESS": f"{host}:{port}", "RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE": "1"}),
    ]
