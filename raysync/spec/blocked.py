"""What is in force while a change to a cluster's pods waits for consent."""

from collections.abc import Iterable

from raysync.document import Json
from raysync.spec.annotations import POD_ANNOTATIONS, SCHEDULING_LABELS
from raysync.spec.canonical_form import canonical
from raysync.spec.cluster import AUTOSCALER_TUNING, COUNT_FIELDS, EXPOSURE_FIELDS, TUNING_FIELDS, cluster_from
from raysync.spec.model import Cluster


def with_templates_of(new: Cluster, old: Cluster) -> Cluster:
    """Old's groups, hashes, Service name and ports, with whatever in new reaches no pod."""
    wanted, held = new.manifest["metadata"], old.manifest["metadata"]
    metadata = dict(wanted)
    for section, keys in (("labels", SCHEDULING_LABELS), ("annotations", POD_ANNOTATIONS)):
        metadata[section] = _taking(wanted.get(section, {}), held.get(section, {}), keys)
    manifest = {**old.manifest, "metadata": metadata, "spec": _spec(new.manifest["spec"], old.manifest["spec"])}
    return cluster_from(canonical(manifest, new.key.namespace), new.document)


def _spec(new: Json, old: Json) -> Json:
    spec = _taking(old, new, ["suspend"])
    group_fields = [*COUNT_FIELDS]
    # Under Recreate the operator deletes every pod on almost any edit. Turning it off is safe; turning it on is not.
    if "upgradeStrategy" not in new:
        spec.pop("upgradeStrategy", None)
    if "upgradeStrategy" not in spec:
        spec = _taking(spec, new, ["headServiceAnnotations"])
        spec["headGroupSpec"] = _head(new["headGroupSpec"], old["headGroupSpec"])
        options = new.get("autoscalerOptions", {}), old.get("autoscalerOptions", {})
        spec["autoscalerOptions"] = _taking(options[1], options[0], AUTOSCALER_TUNING)
        # The operator stops reconciling if these appear beside an autoscaler that does not support them.
        if not old.get("enableInTreeAutoscaling"):
            group_fields.append("suspend")
        if options[0].get("version") == options[1].get("version") and new.get("rayVersion") == old.get("rayVersion"):
            group_fields += TUNING_FIELDS
    by_name = {group.get("groupName"): group for group in new.get("workerGroupSpecs", ())}
    spec["workerGroupSpecs"] = [
        _taking(group, by_name.get(group.get("groupName"), group), group_fields)
        for group in old.get("workerGroupSpecs", ())
    ]
    return spec


def _head(new: Json, old: Json) -> Json:
    head = _taking(old, new, EXPOSURE_FIELDS)
    service, held = dict(new.get("headService", {})), old.get("headService", {})
    # Running workers were told the old name, and the old head listens on the old ports.
    for section, key in (("metadata", "name"), ("spec", "ports")):
        service[section] = _taking(service.get(section, {}), held.get(section, {}), [key])
    return head | {"headService": service}


def _taking(base: Json, source: Json, keys: Iterable[str]) -> Json:
    """`base` with these keys as `source` has them. An absent one becomes a null, which the canonical form drops."""
    return base | {key: source.get(key) for key in keys}
