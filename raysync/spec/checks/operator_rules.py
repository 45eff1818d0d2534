"""What KubeRay holds invalid. The API server accepts such a RayCluster, and the operator then stops tending it.

A rule about a field that an older CRD lacks names no release, since the API server then refuses the field.
Feature gates and each history-server backend's settings are not checked: they depend on how the operator was installed.
"""

from collections.abc import Callable, Collection, Iterator

from raysync.document import FieldPath, Json
from raysync.spec.annotations import FAULT_TOLERANCE, STORAGE_NAMESPACE
from raysync.spec.canonical_form import pod_of, ray_container
from raysync.spec.checks.names import DNS_LABEL
from raysync.spec.groups import HEAD_PATH, groups_of
from raysync.spec.model import Cluster
from raysync.spec.versions import Release, at_least

# The field, what is rejected, and the remedy.
Objections = Iterator[tuple[FieldPath, str, str]]
# Whether the operator is of that release or a later one.
IsAtLeast = Callable[[Release], bool]

_RAY_CONTAINER = ("template", "spec", "containers", 0)
_HEAD_CONTAINER = (*HEAD_PATH, *_RAY_CONTAINER)
_V2_SWITCH = "RAY_enable_autoscaler_v2"
_TLS_VARIABLES = ("RAY_USE_TLS", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY", "RAY_TLS_CA_CERT")
_COLLECTOR_VARIABLES = (
    "EVENTS_PORT",
    "FQ_RAY_IP",
    "OWNER_KIND",
    "OWNER_NAME",
    "POD_IP",
    "RAY_CLUSTER_NAME",
    "RAY_CLUSTER_NAMESPACE",
    "RAY_ROLE",
)
_SET_BY_OPERATOR = "Remove it: the operator sets it."


def operator_objections(cluster: Cluster, is_at_least: IsAtLeast) -> Objections:
    """`is_at_least` is called only for a rule that the cluster breaks."""
    spec = cluster.manifest["spec"]
    annotations = cluster.manifest["metadata"].get("annotations", {})
    by_first_release = [
        ((1, 3), _fault_tolerance(spec, annotations, cluster.fault_tolerant)),
        ((1, 5), _start_parameters(spec)),
        ((1, 5), _v2_without_autoscaling(spec)),
        ((1, 6), _v2_settings(spec)),
        ((1, 7), _autoscaler_command(spec)),
    ]
    for release, objections in by_first_release:
        yield from (each for each in objections if is_at_least(release))
    for rule in (_autoscaler, _auth, _tls, _history_server, _network_policy):
        yield from rule(spec)


def _variables(container: Json, path: FieldPath, names: Collection[str], context: str, remedy: str) -> Objections:
    for index, variable in enumerate(container.get("env", ())):
        if variable.get("name") in names:
            yield (*path, "env", index), f"the variable {variable['name']} {context}", remedy


def _mounts(container: Json, path: FieldPath, volume: str, directory: str) -> Objections:
    for index, mount in enumerate(container.get("volumeMounts", ())):
        if mount.get("name") == volume or mount.get("mountPath") == directory:
            yield (*path, "volumeMounts", index), f"a mount of {volume} or at {directory}", _SET_BY_OPERATOR


def _start_parameters(spec: Json) -> Objections:
    for path, group in groups_of(spec):
        parameters = group.get("rayStartParams", {})
        for key in ("num-cpus", "num-gpus", "memory", "resources"):
            if parameters.get(key) and "resources" in group:
                yield (*path, "rayStartParams", key), "this beside the group's resources", "Keep one of the two."
        if "labels" in parameters:
            yield (*path, "rayStartParams", "labels"), "labels as a start parameter", "Use the group's labels field."


def _fault_tolerance(spec: Json, annotations: Json, enabled: bool) -> Objections:
    head, parameters = ray_container(spec["headGroupSpec"]), spec["headGroupSpec"].get("rayStartParams", {})
    options, path = spec.get("gcsFaultToleranceOptions"), ("spec", "gcsFaultToleranceOptions")
    remedy = "Set it in spec.gcsFaultToleranceOptions instead."
    variables, keys = ["REDIS_USERNAME"], ["redis-username"]
    if options is not None or not enabled:
        variables.append("RAY_REDIS_ADDRESS")
    if options is not None:
        variables.append("REDIS_PASSWORD")
        keys.append("redis-password")
    yield from _variables(head, _HEAD_CONTAINER, variables, "on this head", remedy)
    for key in keys:
        if parameters.get(key):
            yield (*HEAD_PATH, "rayStartParams", key), "this start parameter", remedy
    if options is None:
        return
    for key in (FAULT_TOLERANCE, STORAGE_NAMESPACE):
        if annotations.get(key):
            yield ("metadata", "annotations", key), "this beside gcsFaultToleranceOptions", "Remove the annotation."
    if options.get("backend") == "rocksdb":
        yield from _rocksdb(options, path, spec["headGroupSpec"])
    elif "storage" in options:
        yield (*path, "storage"), "storage with the redis backend", "Remove it, or set backend: rocksdb."


def _rocksdb(options: Json, path: FieldPath, group: Json) -> Objections:
    for key in ("redisAddress", "redisUsername", "redisPassword", "externalStorageNamespace"):
        if key in options:
            yield (*path, key), "this with the rocksdb backend", "Remove it."
    storage = options.get("storage", {})
    for key in ("size", "storageClassName", "accessModes"):
        if key in storage and "claimName" in storage:
            yield (*path, "storage", key), "this beside claimName", "Keep one of the two."
    head, managed = ray_container(group), ("RAY_gcs_storage", "RAY_gcs_storage_path")
    yield from _variables(head, _HEAD_CONTAINER, managed, "with the rocksdb backend", _SET_BY_OPERATOR)
    yield from _mounts(head, _HEAD_CONTAINER, "gcs-storage", "/data/gcs")
    for index, volume in enumerate(pod_of(group).get("volumes", ())):
        if volume.get("name") == "gcs-storage":
            yield (*HEAD_PATH, "template", "spec", "volumes", index), "a volume named gcs-storage", "Rename it."


def _v2_by_variable(spec: Json) -> bool:
    variables = ray_container(spec["headGroupSpec"]).get("env", ())
    return any(each.get("name") == _V2_SWITCH and each.get("value") in ("1", "true") for each in variables)


def _v2_without_autoscaling(spec: Json) -> Objections:
    if _v2_by_variable(spec) and not spec.get("enableInTreeAutoscaling"):
        head, remedy = ray_container(spec["headGroupSpec"]), "Remove it, or set enableInTreeAutoscaling: true."
        yield from _variables(head, _HEAD_CONTAINER, [_V2_SWITCH], "with autoscaling off", remedy)


def _v2_settings(spec: Json) -> Objections:
    if spec.get("autoscalerOptions", {}).get("version") == "v2" or _v2_by_variable(spec):
        return
    for path, group in groups_of(spec):
        for key in ("idleTimeoutSeconds", "priority"):
            if key in group:
                yield (*path, key), "this without autoscaler v2", "Set spec.autoscalerOptions.version: v2."


def _autoscaler_command(spec: Json) -> Objections:
    options, managed = spec.get("autoscalerOptions", {}), ["KUBERAY_GEN_AUTOSCALER_START_CMD"]
    yield from _variables(options, ("spec", "autoscalerOptions"), managed, "here", _SET_BY_OPERATOR)


def _autoscaler(spec: Json) -> Objections:
    head, options = ray_container(spec["headGroupSpec"]), spec.get("autoscalerOptions", {})
    enabled, v2 = spec.get("enableInTreeAutoscaling"), options.get("version") == "v2"
    if enabled and "version" in options:
        yield from _variables(head, _HEAD_CONTAINER, [_V2_SWITCH], "beside autoscalerOptions.version", "Remove it.")
    for path, group in groups_of(spec):
        if enabled and group.get("suspend"):
            yield (*path, "suspend"), "a suspended group with autoscaling on", "Set maxReplicas: 0 instead."
        if enabled and v2 and pod_of(group).get("restartPolicy", "Never") != "Never":
            yield (*path, "template", "spec", "restartPolicy"), "this policy with autoscaler v2", "Remove it."
        if "priority" in group:
            yield from _needs_version(spec, (*path, "priority"), "2.56.0")


def _needs_version(spec: Json, path: FieldPath, minimum: str) -> Objections:
    if not at_least(spec.get("rayVersion", ""), minimum):
        yield path, f"this before Ray {minimum}", f"Use Ray {minimum} or later, and say so in spec.rayVersion."


def _auth(spec: Json) -> Objections:
    options, path = spec.get("authOptions", {}), ("spec", "authOptions")
    if options.get("mode") == "token":
        yield from _needs_version(spec, (*path, "mode"), "2.52.0")
    if options.get("enableK8sTokenAuth"):
        yield from _needs_version(spec, (*path, "enableK8sTokenAuth"), "2.55.0")
        if options.get("mode") != "token":
            yield (*path, "enableK8sTokenAuth"), "this without token mode", "Set mode: token."
        if "secretName" in options:
            yield (*path, "secretName"), "this beside enableK8sTokenAuth", "Keep one of the two."


def _tls(spec: Json) -> Objections:
    if spec.get("tlsOptions", {}).get("enabled"):
        containers = [((*path, *_RAY_CONTAINER), ray_container(group)) for path, group in groups_of(spec)]
        for path, container in [*containers, (("spec", "autoscalerOptions"), spec.get("autoscalerOptions", {}))]:
            yield from _variables(container, path, _TLS_VARIABLES, "beside tlsOptions", _SET_BY_OPERATOR)
            yield from _mounts(container, path, "ray-tls", "/etc/ray/tls")


def _history_server(spec: Json) -> Objections:
    if "historyServerOptions" not in spec:
        return
    path = ("spec", "historyServerOptions", "collectorOptions")
    collector = spec["historyServerOptions"].get("collectorOptions", {})
    if "image" not in collector:
        yield (*path, "image"), "a collector without an image", "Add one."
    if not any(v.get("name") == "STORAGE_BACKEND" and "value" in v for v in collector.get("env", ())):
        yield (*path, "env"), "a collector without STORAGE_BACKEND", "Add that variable, with a literal value."
    yield from _variables(collector, path, _COLLECTOR_VARIABLES, "here", _SET_BY_OPERATOR)
    for place, group in groups_of(spec):
        for index, container in enumerate(pod_of(group).get("containers", ())):
            if container.get("name") == "ray-history-collector":
                yield (*place, "template", "spec", "containers", index, "name"), "its collector's name", "Rename it."


def _network_policy(spec: Json) -> Objections:
    if "networkPolicy" not in spec:
        return
    policy, path = spec["networkPolicy"], ("spec", "networkPolicy")
    names = [group.get("groupName", "") for group in spec.get("workerGroupSpecs", ())]
    for index, name in enumerate(names):
        if not DNS_LABEL.fits(name):
            place = ("spec", "workerGroupSpecs", index, "groupName")
            yield place, "this name in a NetworkPolicy's name", f"Use {DNS_LABEL.rule}."
    rules: list[tuple[FieldPath, Json]] = [((*path, role), policy.get(role, {})) for role in ("head", "worker")]
    for index, group in enumerate(policy.get("workerGroups", ())):
        rules.append(((*path, "workerGroups", index), group))
        if group.get("groupName") not in names:
            yield (*path, "workerGroups", index, "groupName"), "rules for no worker group", "Name an existing group."
    unused = {"DenyAllEgress": "ingressRules", "DenyAllIngress": "egressRules"}.get(policy.get("mode", ""), "")
    for owner, rule in rules:
        if unused in rule:
            yield (*owner, unused), f"these rules in mode {policy['mode']}", "Remove them, or use mode DenyAll."
