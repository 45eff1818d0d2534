"""Head and worker pods, from a template alone."""

from collections.abc import Iterable

from raysync.document import Json
from raysync.render.identity import DESCRIPTIVE_LABELS, Identity, member_labels
from raysync.render.pod import wait
from raysync.render.pod.addition import Addition
from raysync.render.pod.command import OVERWRITE_ANNOTATION, start_command, start_variables, starts_ray_itself
from raysync.render.pod.env import head_address_env, node_env, variables, with_env
from raysync.render.pod.fault_tolerance import fault_tolerance
from raysync.render.pod.names import head_name, replica_name, worker_name
from raysync.render.pod.params import given_params, ray_port, start_arguments, substituted_params
from raysync.render.pod.ports import container_ports
from raysync.render.pod.probes import default_probes
from raysync.render.pod.token import authentication
from raysync.spec.model import Template
from raysync.state.labels import CLUSTER_ID, HASH, HOST_INDEX, REPLICA_INDEX, REPLICA_NAME, SUBSTITUTES


def head_pod(identity: Identity, template: Template) -> Json:
    role = Addition(
        env=node_env("127.0.0.1", str(ray_port(template, "port"))), annotations={CLUSTER_ID: identity.cluster_id}
    )
    metadata, spec = _render(identity, template, "head", role)
    return _pod(head_name(identity.key.name), metadata, spec)


def worker_pods(identity: Identity, template: Template, ordinals: Iterable[int]) -> list[Json]:
    """Every host of each ordinal. The pods share one spec, as a group may have thousands."""
    cluster = template.body["cluster"]
    host = f"{cluster['service']}.{identity.key.namespace}.svc.{cluster.get('clusterDomain', 'cluster.local')}"
    port = cluster["port"]
    role = Addition(
        env=[*head_address_env(host), *node_env(host, port)],
        params={} if "address" in given_params(template) else {"address": f"{host}:{port}"},
    )
    metadata, spec = _render(identity, template, "worker", role)

    first = spec.get("initContainers", [])
    if cluster.get("waitForGcs", True) and all(container["name"] != wait.NAME for container in first):
        first = [*first, wait.wait_container(template, host, port)]
    if first:
        spec["initContainers"] = [with_env(container, head_address_env(host)) for container in first]

    pods = []
    for ordinal in ordinals:
        for index in range(template.hosts):
            labels = {**metadata["labels"], REPLICA_INDEX: str(ordinal)}
            if template.hosts > 1:
                labels |= {REPLICA_NAME: replica_name(template, ordinal), HOST_INDEX: str(index)}
            pods.append(_pod(worker_name(template, ordinal, index), {**metadata, "labels": labels}, spec))
    return pods


def _pod(name: str, metadata: Json, spec: Json) -> Json:
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata}, "spec": spec}


def _render(identity: Identity, template: Template, node_type: str, role: Addition) -> tuple[Json, Json]:
    additions = [role, fault_tolerance(identity, template), authentication(template), _shared_memory(template)]
    return _metadata(identity, template, node_type, additions), _spec(template, additions)


def _metadata(identity: Identity, template: Template, node_type: str, additions: list[Addition]) -> Json:
    own = template.body["template"].get("metadata", {})
    labels = {
        **DESCRIPTIVE_LABELS,
        **own.get("labels", {}),
        **template.body.get("labels", {}),
        **identity.selector(node_type),
        **identity.labels,
        **member_labels(template.group),
        HASH: template.hash,
    }
    annotations = dict(own.get("annotations", {}))
    if template.body["cluster"].get("overwriteCommand"):
        annotations[OVERWRITE_ANNOTATION] = "true"
    if substituted_params(template):
        annotations[SUBSTITUTES] = "true"
    for addition in additions:
        annotations |= addition.annotations
    metadata = {
        "namespace": identity.key.namespace,
        "labels": labels,
        "annotations": annotations,
        "finalizers": own.get("finalizers"),
    }
    return {field: value for field, value in metadata.items() if value}


def _spec(template: Template, additions: list[Addition]) -> Json:
    own, *sidecars = template.pod_spec["containers"]
    arguments = start_arguments(template, {name: value for each in additions for name, value in each.params.items()})
    env = [variable for each in additions for variable in each.env] + variables(start_variables(arguments))
    ray = {**with_env(own, env), "ports": container_ports(template), **default_probes(template)}
    if not starts_ray_itself(template):
        ray |= start_command(own, arguments, [line for each in additions for line in each.setup])

    spec = {**template.pod_spec, "containers": [ray, *sidecars]}
    for volume, mount in (pair for each in additions for pair in each.mounts):
        mounts, volumes = ray.get("volumeMounts", []), spec.get("volumes", [])
        if all(other["mountPath"].rstrip("/") != mount["mountPath"] for other in mounts):
            ray["volumeMounts"] = [*mounts, mount]
            if all(other["name"] != volume["name"] for other in volumes):
                spec["volumes"] = [*volumes, volume]
    return spec


def _shared_memory(template: Template) -> Addition:
    """Ray's object store lives in /dev/shm, where a container otherwise gets 64 MiB."""
    if "plasma-directory" in given_params(template):
        return Addition()
    resources = template.pod_spec["containers"][0].get("resources", {})
    size = resources.get("limits", {}).get("memory") or resources.get("requests", {}).get("memory")
    volume = {"name": "shared-mem", "emptyDir": {"medium": "Memory", **({"sizeLimit": size} if size else {})}}
    return Addition(mounts=[(volume, {"name": "shared-mem", "mountPath": "/dev/shm"})])
