"""Checks on a whole cluster that its types cannot express. They read the canonical form, whose types are sound."""

import re

from raysync.document import FieldPath, Json
from raysync.spec import annotations as keys
from raysync.spec.canonical_form import ray_container
from raysync.spec.checks import names
from raysync.spec.checks.gang import check_gang
from raysync.spec.checks.other_controllers import check_left_to_others
from raysync.spec.checks.pod import check_pod, check_resources
from raysync.spec.checks.surge import check_surge
from raysync.spec.cluster import port_number
from raysync.spec.findings import Findings, either, nearest, quoted
from raysync.spec.groups import HEAD_PATH, groups_of
from raysync.spec.model import HEAD
from raysync.spec.schema.fields import MAX_INT32
from raysync.spec.versions import at_least, image_version
from raysync.text import seconds_in

# Far above any real group, and low enough that a slip of the finger does not plan a billion pods.
MAX_GROUP_PODS = 50_000
_PARAMETER = re.compile(r"[A-Za-z0-9][-\w]*", re.ASCII)


def check_cluster(manifest: Json, as_written: Json, findings: Findings) -> None:
    metadata = manifest["metadata"]
    if metadata["name"]:
        names.CLUSTER.check(metadata["name"], "cluster name", ("metadata", "name"), findings)
    else:
        findings.missing(("metadata", "name"))
    check_metadata_beside_name(metadata, findings)
    check_cluster_spec(manifest, as_written.get("spec", {}), findings)


def check_cluster_spec(manifest: Json, spec_as_written: Json, findings: Findings) -> None:
    metadata, spec = manifest["metadata"], manifest["spec"]
    check_gang(manifest, findings)
    check_surge(manifest, findings)
    check_left_to_others(manifest, findings)
    _check_options(spec, findings)
    _check_auth(spec, findings)
    _check_head_service(spec["headGroupSpec"].get("headService", {}), metadata["namespace"], findings)
    _check_group_names(spec.get("workerGroupSpecs", []), findings)
    _check_versions(spec, findings)
    for path, group in groups_of(spec):
        if path != HEAD_PATH:
            written = spec_as_written["workerGroupSpecs"][path[-1]]
            _check_counts(group, isinstance(written, dict) and written.get("replicas") is not None, path, findings)
        _check_parameters(group.get("rayStartParams", {}), (*path, "rayStartParams"), findings)
        names.check_labels(group.get("labels", {}), (*path, "labels"), findings)
        check_pod(manifest, group, path, findings)


def check_metadata_beside_name(metadata: Json, findings: Findings) -> None:
    names.DNS_LABEL.check(metadata["namespace"], "namespace", ("metadata", "namespace"), findings)
    names.check_metadata(metadata, ("metadata",), findings)
    for key in metadata.get("labels", {}):
        if key.startswith(keys.PREFIX):
            remedy = "Move it to metadata.annotations." if key in keys.KNOWN else "Remove it."
            findings.error(("metadata", "labels", key), f"{keys.PREFIX} labels are reserved", remedy)
    for key, value in metadata.get("annotations", {}).items():
        if key.startswith("raysync."):
            _check_annotation(key, value, findings)


def _check_annotation(key: str, value: str, findings: Findings) -> None:
    path = ("metadata", "annotations", key)
    if key not in keys.KNOWN:
        known = [name.removeprefix(keys.PREFIX) for name in keys.KNOWN]
        guess = nearest(key.rpartition("/")[2], known, 0.6)
        remedy = f'Did you mean "{keys.PREFIX}{guess}"?' if guess else f"After {keys.PREFIX} comes {either(known)}."
        findings.error(path, "unknown annotation", remedy)
    elif key in keys.CHOICES and value not in keys.CHOICES[key]:
        findings.error(path, f"{quoted(value)} is not allowed", f"Use {either(keys.CHOICES[key])}.")
    elif key in (keys.MAX_UNAVAILABLE, keys.MAX_SURGE) and not (keys.BATCH_SIZE.fullmatch(value) or value in keys.ZERO):
        findings.error(path, f"{quoted(value)} is not allowed", 'Use a whole number, or a percentage up to "100%".')
    elif key == keys.DRAIN_TIMEOUT and seconds_in(value) is None:
        findings.error(path, f"{quoted(value)} is not a duration", 'Write one such as "90s", "30m" or "1h30m".')
    elif key == keys.CLUSTER_DOMAIN:
        names.SUBDOMAIN.check(value, "domain", path, findings)
    elif key == keys.ALLOW_UNKNOWN and not re.fullmatch(r"[-\w,\s]*", value):
        findings.error(path, "is not a list of field names", "List bare names, not paths, with commas between.")


def _check_options(spec: Json, findings: Findings) -> None:
    names.check_annotation_keys(spec.get("headServiceAnnotations", {}), ("spec", "headServiceAnnotations"), findings)
    autoscaler, path = spec.get("autoscalerOptions", {}), ("spec", "autoscalerOptions")
    check_range(autoscaler, "idleTimeoutSeconds", 0, path, findings)
    check_resources(autoscaler.get("resources", {}), (*path, "resources"), findings)
    redis = spec.get("gcsFaultToleranceOptions")
    if redis is not None and "backend" not in redis and "redisAddress" not in redis:
        place = ("spec", "gcsFaultToleranceOptions", "redisAddress")
        findings.error(place, "is required for fault tolerance on Redis", "Add it, as host:port.")


def _check_auth(spec: Json, findings: Findings) -> None:
    """Each of these mistakes would leave a cluster open while its manifest seems to guard it."""
    auth, path = spec.get("authOptions", {}), ("spec", "authOptions")
    if "secretName" in auth:
        names.SUBDOMAIN.check(auth["secretName"], "Secret name", (*path, "secretName"), findings)
    if auth.get("mode") != "token":
        if "enableK8sTokenAuth" in auth:
            findings.error((*path, "enableK8sTokenAuth"), "needs token mode", "Set mode: token.")
        elif "secretName" in auth and "mode" not in auth:
            findings.warning((*path, "secretName"), "is unused, as authentication is off", "Set mode: token.")
        return
    version = image_version(ray_container(spec["headGroupSpec"]).get("image", ""))
    key, minimum = ("enableK8sTokenAuth", "2.55.0") if "enableK8sTokenAuth" in auth else ("mode", "2.52.0")
    if version and not at_least(version, minimum):
        findings.error((*path, key), f"needs Ray {minimum}, and the head has {version}", "Use a newer image.")


def _check_head_service(service: Json, namespace: str, findings: Findings) -> None:
    path = (*HEAD_PATH, "headService")
    check_service_template(service, path, findings)
    if service.get("metadata", {}).get("namespace", namespace) != namespace:
        cause = "the head Service is always in its cluster's namespace"
        findings.warning((*path, "metadata", "namespace"), cause, "Remove it.")


def check_service_template(service: Json, path: FieldPath, findings: Findings) -> None:
    metadata = service.get("metadata", {})
    names.check_metadata(metadata, (*path, "metadata"), findings)
    if "name" in metadata:
        names.SERVICE.check(metadata["name"], "Service name", (*path, "metadata", "name"), findings)
    for index, port in enumerate(service.get("spec", {}).get("ports", ())):
        place = (*path, "spec", "ports", index)
        check_range(port, "port", 1, place, findings, 65535)
        if "name" in port:
            names.DNS_LABEL.check(port["name"], "port name", (*place, "name"), findings)


def _check_group_names(groups: list[Json], findings: Findings) -> None:
    first: dict[str, int] = {}
    for index, group in enumerate(groups):
        if not (name := group.get("groupName")):
            continue
        path = ("spec", "workerGroupSpecs", index, "groupName")
        names.GROUP.check(name, "group name", path, findings)
        if name.lower() == HEAD:
            findings.error(path, f"{quoted(name)} is reserved for the head", "Choose another name.")
        if (earlier := first.setdefault(name.lower(), index)) != index:
            cause = f"{quoted(name)} names both workerGroupSpecs[{earlier}] and workerGroupSpecs[{index}]"
            same = groups[earlier]["groupName"] == name
            findings.error(path, cause if same else f"{cause}, as pod names ignore case", "Rename one of them.")


def check_range(owner: Json, key: str, low: int, path: FieldPath, findings: Findings, high: int = MAX_INT32) -> bool:
    if low <= owner.get(key, low) <= high:
        return True
    findings.error((*path, key), f"{owner[key]} is out of range", f"Use a number from {low} to {high}.")
    return False


def _check_counts(group: Json, replicas_given: bool, path: FieldPath, findings: Findings) -> None:
    check_range(group, "idleTimeoutSeconds", 0, path, findings)
    check_range(group, "priority", -MAX_INT32 - 1, path, findings)
    in_range = [
        check_range(group, "replicas", 0, path, findings, MAX_GROUP_PODS),
        check_range(group, "minReplicas", 0, path, findings, MAX_GROUP_PODS),
        check_range(group, "maxReplicas", 0, path, findings),
        check_range(group, "numOfHosts", 1, path, findings, MAX_GROUP_PODS),
    ]
    if not all(in_range):
        return
    replicas, low, high = group["replicas"], group["minReplicas"], group["maxReplicas"]
    actual = max(low, min(replicas, high))
    subject = f"group {quoted(group.get('groupName', ''))}"
    if low > high:
        cause = f"{subject}: minReplicas ({low}) is above maxReplicas ({high})"
        findings.error((*path, "minReplicas"), cause, "Lower the one or raise the other.")
    elif (pods := actual * group.get("numOfHosts", 1)) > MAX_GROUP_PODS:
        cause = f"{subject} would have {pods} pods, and the limit is {MAX_GROUP_PODS}"
        findings.error((*path, "replicas"), cause, "Lower replicas or numOfHosts.")
    elif replicas_given and actual != replicas:
        bound = f"below minReplicas ({low})" if replicas < low else f"above maxReplicas ({high})"
        cause = f"{subject}: replicas ({replicas}) is {bound}, so it gets {actual}"
        findings.warning((*path, "replicas"), cause, "Change replicas or the bound.")


def _check_parameters(parameters: Json, path: FieldPath, findings: Findings) -> None:
    for key, value in parameters.items():
        if not _PARAMETER.fullmatch(key):
            remedy = 'Write the option without its leading "--", as in num-cpus: "2".'
            findings.error((*path, key), "is not the name of a `ray start` option", remedy)
        elif key in ("port", "dashboard-port") and not port_number(value):
            # Services, workers and raysync itself are told these two, so a variable will not do.
            findings.error((*path, key), "is not a port", "Use a number from 1 to 65535.")
        elif key.endswith("-port") and "$" not in value and port_number(value) is None:
            findings.error((*path, key), "is not a port", "Use a number up to 65535.")
        elif key in ("num-cpus", "num-gpus") and value and "$" not in value and not value.strip("\"'").isdecimal():
            findings.error((*path, key), "is not a whole number", "`ray start` takes no fractions or units here.")
        elif key in ("memory", "object-store-memory") and value[:1].isdecimal() and value[-1].isalpha():
            findings.error((*path, key), "has a unit, and `ray start` takes only bytes", "Write the number in full.")
        elif "_" in key:
            remedy = f"Did you mean {quoted(key.replace('_', '-'))}?"
            findings.warning((*path, key), "the options of `ray start` have no underscores", remedy)


def _check_versions(spec: Json, findings: Findings) -> None:
    head = image_version(ray_container(spec["headGroupSpec"]).get("image", ""))
    for path, group in groups_of(spec):
        version = image_version(ray_container(group).get("image", ""))
        if head and version and version != head:
            findings.warning(
                (*path, "template", "spec", "containers", 0, "image"),
                f"group {quoted(group.get('groupName', ''))} has Ray {version} and the head has {head}, "
                "but Ray refuses a worker whose version differs from the head's",
                "Use one version in every image.",
            )
