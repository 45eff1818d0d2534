"""Checks on a pod template, for what would otherwise fail only when a pod is created or started."""

from collections.abc import Collection, Iterable

from raysync.document import FieldPath, Json
from raysync.spec import annotations as keys
from raysync.spec.canonical_form import pod_of
from raysync.spec.checks import names
from raysync.spec.findings import Findings, nearest, quoted
from raysync.spec.groups import HEAD_PATH
from raysync.spec.quantity import parse_quantity
from raysync.spec.references import IN_ENV_FROM, IN_VALUE_FROM, IN_VOLUME, Reference
from raysync.spec.schema.fields import models
from raysync.spec.versions import looks_like_ray

_NATIVE_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_POD_NAMES = {
    **dict.fromkeys(("serviceAccountName", "priorityClassName", "runtimeClassName"), names.SUBDOMAIN),
    **dict.fromkeys(("hostname", "subdomain"), names.DNS_LABEL),
}
# No container starts in less.
_FEW_BYTES = 1_000_000

Placed = tuple[FieldPath, Json]


def check_pod(manifest: Json, group: Json, group_path: FieldPath, findings: Findings) -> None:
    pod, path = pod_of(group), (*group_path, "template", "spec")
    is_head = group_path == HEAD_PATH
    added = _added_volumes(manifest["spec"], is_head)
    check_template(group.get("template", {}), (*group_path, "template"), findings, added)
    if not pod:
        return
    _check_reserved_names(manifest, is_head, _containers(pod, path), findings)
    _check_ray_is_first(pod.get("containers", []), (*path, "containers", 0), findings)
    if is_head and "enableInTreeAutoscaling" in manifest["spec"]:
        autoscaler, place = manifest["spec"].get("autoscalerOptions", {}), ("spec", "autoscalerOptions")
        _check_mounts(autoscaler, place, _declared_volumes(pod) | added, findings)


def check_template(template: Json, place: FieldPath, findings: Findings, added_volumes: Collection[str] = ()) -> None:
    """What holds for any pod, whether or not it runs Ray."""
    pod, path = template.get("spec", {}), (*place, "spec")
    _check_metadata(template.get("metadata", {}), (*place, "metadata"), findings)
    if not pod:
        findings.missing(path)
        return
    containers, volumes = _containers(pod, path), _items(pod, path, "volumes")
    _check_unique(containers, "name", "container", findings)
    _check_unique(volumes, "name", "volume", findings)
    names.check_labels(pod.get("nodeSelector", {}), (*path, "nodeSelector"), findings)
    for key in pod:
        if shape := _POD_NAMES.get(key):
            shape.check(pod[key], "name", (*path, key), findings)
    if "resources" in pod:
        check_resources(pod["resources"], (*path, "resources"), findings)
    for where, volume in volumes:
        _check_volume(volume, where, findings)
    declared = _declared_volumes(pod)
    for index, (where, container) in enumerate(containers):
        _check_container(container, where, findings)
        # Volumes are added along with a mount in the Ray container, so only the others can borrow them.
        _check_mounts(container, where, declared.union(added_volumes) if index else declared, findings)


def _containers(pod: Json, path: FieldPath) -> list[Placed]:
    return _items(pod, path, "containers") + _items(pod, path, "initContainers")


def _declared_volumes(pod: Json) -> set[str]:
    return {volume.get("name", "") for volume in pod.get("volumes", ())}


def _items(owner: Json, path: FieldPath, key: str) -> list[Placed]:
    return [((*path, key, index), item) for index, item in enumerate(owner.get(key, ()))]


def _check_metadata(metadata: Json, path: FieldPath, findings: Findings) -> None:
    names.check_metadata(metadata, path, findings)
    for section in ("labels", "annotations"):
        for key in metadata.get(section, {}):
            if key.startswith(keys.PREFIX):
                remedy = "Move it to the RayCluster's own annotations." if key in keys.KNOWN else "Remove it."
                findings.error((*path, section, key), f"{keys.PREFIX} {section} on pods are reserved", remedy)


def _check_unique(items: Iterable[Placed], key: str, what: str, findings: Findings) -> None:
    seen = set()
    for path, item in items:
        if key in item:
            if item[key] in seen:
                findings.error((*path, key), f"another {what} has the {key} {quoted(item[key])}", "Change one of them.")
            seen.add(item[key])


def _check_object_names(owner: Json, fields: Iterable[Reference], path: FieldPath, findings: Findings) -> None:
    for holder, key, _kind in fields:
        # A pod starts without an optional object, whatever its name.
        if key in owner.get(holder, ()) and not owner[holder].get("optional"):
            names.SUBDOMAIN.check(owner[holder][key], "name", (*path, holder, key), findings)


def _check_volume(volume: Json, path: FieldPath, findings: Findings) -> None:
    names.DNS_LABEL.check(volume.get("name", ""), "volume name", (*path, "name"), findings)
    _check_object_names(volume, IN_VOLUME, path, findings)
    if len(sources := [key for key in volume if key != "name" and key in models()["Volume"].fields]) > 1:
        remedy = 'Keep one, or start another volume with "- name:".'
        findings.error((*path, sources[1]), f"the volume is already given by {sources[0]}", remedy)
    scratch = volume.get("emptyDir", {})
    if "sizeLimit" in scratch:
        _check_amount("memory", scratch["sizeLimit"], (*path, "emptyDir", "sizeLimit"), findings)
    if (medium := scratch.get("medium", "Memory")) != "Memory" and not medium.startswith("HugePages"):
        remedy = 'Use "Memory", or leave it out for the node\'s disk.'
        findings.error((*path, "emptyDir", "medium"), f"{quoted(medium)} is not allowed", remedy)


def _check_reserved_names(manifest: Json, is_head: bool, containers: list[Placed], findings: Findings) -> None:
    waits = manifest["metadata"].get("annotations", {}).get(keys.WAIT_FOR_GCS) != "false"
    for path, container in containers:
        name = container.get("name")
        if name == "wait-gcs-ready" and waits and not is_head:
            remedy = f'Rename it, or turn the built-in one off with the annotation {keys.WAIT_FOR_GCS}: "false".'
            findings.error((*path, "name"), "every worker gets an init container named wait-gcs-ready", remedy)
        elif name == "autoscaler" and is_head and manifest["spec"].get("enableInTreeAutoscaling"):
            remedy = "Rename it, or shape the built-in one with spec.autoscalerOptions."
            findings.error((*path, "name"), "an autoscaling head gets a container named autoscaler", remedy)


def _check_ray_is_first(containers: list[Json], path: FieldPath, findings: Findings) -> None:
    if len(containers) < 2:
        return
    # An image says more than a name: a sidecar is often called something like ray-logs.
    likeness = [
        2 * looks_like_ray(each.get("image", "")) + (each.get("name") in ("ray", "ray-head", "ray-worker"))
        for each in containers
    ]
    if not likeness[0] and max(likeness):
        first, index = containers[0], likeness.index(max(likeness))
        findings.warning(
            path,
            f"containers[0] ({quoted(first.get('name', ''))}, image {quoted(first.get('image', ''))}) does not look "
            f"like Ray, while containers[{index}] ({quoted(containers[index].get('name', ''))}) does",
            "Ray must come first: `ray start` runs in the first container.",
        )


def _check_container(container: Json, path: FieldPath, findings: Findings) -> None:
    names.DNS_LABEL.check(container.get("name", ""), "container name", (*path, "name"), findings)
    if "image" not in container:
        findings.missing((*path, "image"))
    elif "$" in (image := container["image"]):
        findings.error((*path, "image"), "holds a variable, and nothing expands it", "Write its value here.")
    elif image.split() != [image]:
        findings.error((*path, "image"), "holds a space or a line break", "Remove it.")
    check_resources(container.get("resources", {}), (*path, "resources"), findings)
    ports = _items(container, path, "ports")
    _check_unique(ports, "name", "port", findings)
    for place, port in ports:
        if "name" in port:
            names.PORT.check(port["name"], "port name", (*place, "name"), findings)
        for key in ("containerPort", "hostPort"):
            if not 0 < port.get(key, 1) < 65536:
                findings.error((*place, key), f"{port[key]} is not a port", "Use a number from 1 to 65535.")
    for place, item in _items(container, path, "envFrom"):
        _check_object_names(item, IN_ENV_FROM, place, findings)
    for place, variable in _items(container, path, "env"):
        if "valueFrom" in variable:
            _check_object_names(variable["valueFrom"], IN_VALUE_FROM, (*place, "valueFrom"), findings)
        if "value" in variable and "valueFrom" in variable:
            findings.error(place, "has both value and valueFrom", "Keep one of the two.")
        if "=" in variable.get("name", ""):
            findings.error((*place, "name"), 'a variable\'s name cannot hold "="', "Put what follows it in value.")


def _added_volumes(spec: Json, is_head: bool) -> set[str]:
    added = {
        "shared-mem": True,
        "ray-logs": "historyServerOptions" in spec or (is_head and "enableInTreeAutoscaling" in spec),
        "ray-token": "enableK8sTokenAuth" in spec.get("authOptions", {}),
        "ray-tls": "tlsOptions" in spec,
        "gcs-storage": is_head and "backend" in spec.get("gcsFaultToleranceOptions", {}),
    }
    return {name for name, present in added.items() if present}


def _check_mounts(container: Json, path: FieldPath, volumes: set[str], findings: Findings) -> None:
    mounts = _items(container, path, "volumeMounts")
    _check_unique(mounts, "mountPath", "mount", findings)
    for place, mount in mounts:
        if (name := mount.get("name", "")) not in volumes:
            guess = nearest(name, sorted(volumes))
            remedy = f"Did you mean {quoted(guess)}?" if guess else "Add it to the pod's volumes."
            findings.error((*place, "name"), f"the pod has no volume named {quoted(name)}", remedy)


def check_resources(resources: Json, path: FieldPath, findings: Findings) -> None:
    limits = resources.get("limits", {})
    for section in ("requests", "limits"):
        for name, text in resources.get(section, {}).items():
            _check_amount(name, text, (*path, section, name), findings)
    for name, request in resources.get("requests", {}).items():
        place, limit = (*path, "requests", name), limits.get(name)
        if request == limit:
            continue
        if limit and (parse_quantity(request) or 0) > (parse_quantity(limit) or 0):
            cause = f"the request ({request}) is above the limit ({limit})"
            findings.error(place, cause, "Lower the request or raise the limit.")
        elif _is_device(name) or name.startswith("hugepages-"):
            findings.error(place, "this resource cannot be overcommitted", "Give it a limit equal to the request.")


def _is_device(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def _check_amount(name: str, text: str, path: FieldPath, findings: Findings) -> None:
    if "/" not in name and name not in _NATIVE_RESOURCES and not name.startswith("hugepages-"):
        guess = "nvidia.com/gpu" if "gpu" in name.lower() else nearest(name, _NATIVE_RESOURCES, 0.6)
        remedy = f'Did you mean "{guess}"?' if guess else "Give a device its vendor's domain, as in nvidia.com/gpu."
        findings.error(path, "unknown resource", remedy)
    elif text.startswith("-"):
        findings.error(path, f"{text} is negative", "Use 0 or more.")
    elif text.endswith(("m", "u", "n")) and _is_device(name):
        findings.error(path, f"{text} is a fraction, and devices come whole", "Use a whole number.")
    elif name in ("memory", "ephemeral-storage") and 0 < (amount := parse_quantity(text) or 0) < _FEW_BYTES:
        # Canonical by now: 500m is still 500m, but 2000m has become 2.
        cause = f'this is {float(amount):g} bytes, as "m" means thousandths and a bare number means bytes'
        findings.warning(path, cause, "Use Mi or Gi.")
    elif name == "cpu" and text.endswith(("M", "G", "Mi", "Gi")):
        findings.warning(path, f"{text} is more CPUs than any node has", "Write it like 2 or 500m.")
