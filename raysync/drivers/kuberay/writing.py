"""The one write, if any, that makes the RayCluster what was decided."""

from collections.abc import Mapping, Sequence

from raysync.document import Json
from raysync.drivers.kuberay.counts import counts_of
from raysync.drivers.kuberay.parts import REST
from raysync.drivers.kuberay.shape import Shape
from raysync.merge_patch import merge_patch
from raysync.plan.steps import Stage, Step, Verb
from raysync.spec.annotations import POD_ANNOTATIONS, SCHEDULING_LABELS
from raysync.spec.model import HEAD
from raysync.state import labels
from raysync.state.derived import Additions
from raysync.state.kinds import RAYCLUSTER
from raysync.state.labels import Owner
from raysync.state.raycluster import Applied

_SECTIONS = {"labels": SCHEDULING_LABELS, "annotations": POD_ANNOTATIONS}


def write_step(
    shape: Shape, owner: Owner, counts: Mapping[str, Json], suspend: bool, deleting: Sequence[str], extra: Additions
) -> Step | None:
    """`extra` holds the labels and annotations that raysync derives."""
    cluster, raycluster = shape.cluster, shape.raycluster
    given = {section: cluster.manifest["metadata"].get(section, {}) | dict(extra[section]) for section in _SECTIONS}
    applied = Applied(
        shape.digest, tuple(sorted(given["labels"])), tuple(sorted(given["annotations"])), tuple(deleting)
    )
    metadata: Json = {
        "labels": given["labels"] | owner.labels,
        "annotations": given["annotations"] | {labels.APPLIED: str(applied)},
    }
    whole = {"apiVersion": RAYCLUSTER.api_version, "kind": RAYCLUSTER.name}
    place = {"namespace": cluster.key.namespace, "name": cluster.key.name}
    if not raycluster:
        # No object has this version, so one that somebody has just created is not taken over.
        body = whole | {"metadata": place | metadata | {"resourceVersion": "1"}, "spec": shape.spec(counts, suspend)}
        return Step(Verb.APPLY, RAYCLUSTER, cluster.key, Stage.HEAD, body)

    live = raycluster.resource
    have = {"labels": live.labels, "annotations": live.annotations}
    dropped = {
        section: [k for k in (*getattr(raycluster.applied, section), *reaching) if k in have[section] and k not in ours]
        for (section, reaching), ours in zip(_SECTIONS.items(), given.values(), strict=True)
    }
    rescaled = any(counts_of(raycluster.groups.get(name, {})) != each for name, each in counts.items())
    respecified = bool(shape.changed) or rescaled or suspend != bool(raycluster.spec.get("suspend"))
    relabelled = any(dropped.values()) or any(not metadata[each].items() <= have[each].items() for each in _SECTIONS)
    if not respecified and not relabelled:
        return None
    # With the version, a write fails rather than undo a scaling that came after the read.
    lock = {"uid": live.uid, "resourceVersion": str(live.version)}
    # Server-side apply removes only what raysync alone owns. The list of worker groups is replaced whole.
    shared = shape.changed & {REST, HEAD} and any(
        editor.beyond_workers for editor in live.editors if not editor.applied
    )
    if respecified and not shared and not any(dropped.values()):
        body = whole | {"metadata": place | metadata | lock, "spec": shape.spec(counts, suspend)}
        return Step(Verb.APPLY, RAYCLUSTER, cluster.key, Stage.HEAD, body)
    patch: Json = {"metadata": lock | {each: dict.fromkeys(dropped[each]) | metadata[each] for each in _SECTIONS}}
    if respecified:
        patch["spec"] = merge_patch(raycluster.spec, shape.spec(counts, suspend))
    return Step(Verb.PATCH, RAYCLUSTER, cluster.key, Stage.HEAD, patch)
