"""A live RayCluster, and what raysync noted on it when it last wrote it."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec import Struct

from raysync.document import Json
from raysync.lazy import lazy
from raysync.problems import Problem
from raysync.spec import canonical, cluster_from
from raysync.spec.groups import groups_by_name
from raysync.spec.model import Cluster
from raysync.state import labels
from raysync.state.derived import underived
from raysync.state.others_fields import OthersFields
from raysync.state.snapshot import Object, ObservedCluster

NAMESAKE = Problem(
    "a RayCluster has the name of this direct cluster, and the operator deletes pods by that name alone",
    "Delete the RayCluster. Pods that it did not make outlive it.",
)
NO_OPERATOR = "Start the KubeRay operator there, or remove the cluster and apply it with --driver direct."
_PATIENCE = timedelta(seconds=10)
# The operator takes one cluster at a time, so the last of a large fleet waits for minutes.
_BACKLOG_PATIENCE = timedelta(minutes=10)
_OPERATOR = "ray.io/kuberay-operator"


class Applied(Struct, frozen=True):
    """The annotation raysync.dev/applied of a RayCluster. This is a stored format."""

    # A digest of the spec without its counts.
    shape: str = ""
    # The keys that came from Git.
    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    # The entries of workersToDelete that are raysync's to clear.
    deleting: tuple[str, ...] = ()

    def __str__(self) -> str:
        content = {name: getattr(self, name) for name in ("shape", "labels", "annotations", "deleting")}
        return json.dumps(content, separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> "Applied":
        try:
            content = json.loads(text)
            lists = (tuple(map(str, content[name])) for name in ("labels", "annotations", "deleting"))
            return cls(str(content["shape"]), *lists)
        except (ValueError, KeyError, TypeError):
            return cls()


@dataclass(frozen=True)
class LiveRayCluster:
    """A RayCluster as the server holds it, with the views of it that planning needs."""

    # Without what is in `others`.
    resource: Object
    others: OthersFields | None = None

    @property
    def spec(self) -> Json:
        return self.resource.body.get("spec") or {}

    @lazy
    def groups(self) -> dict[str, Json]:
        """As stored, the head too."""
        return groups_by_name(self.resource.body)

    @lazy
    def manifest(self) -> Json:
        return canonical(underived(self.resource.body), "")

    @lazy
    def cluster(self) -> Cluster:
        return cluster_from(self.manifest)

    @lazy
    def applied(self) -> Applied:
        return Applied.parse(self.resource.annotations.get(labels.APPLIED, ""))

    @lazy
    def ours_to_clear(self) -> frozenset[str]:
        """The entries of workersToDelete that raysync wrote."""
        return frozenset(self.applied.deleting)

    @property
    def parent(self) -> str:
        """The RayJob, RayService or other object that it belongs to; "" if it stands alone."""
        for each in self.resource.body["metadata"].get("ownerReferences") or ():
            if each.get("controller") or each["kind"] in ("RayJob", "RayService"):
                return f"{each['kind']} {each['name']}"
        origin = self.resource.labels.get(labels.ORIGIN_KIND)
        return f"a {origin}" if origin in ("RayJob", "RayService") else ""

    @property
    def cannot_create_pods(self) -> bool:
        """The operator reports that a pod was refused, as by a quota. It then makes none for later groups either."""
        conditions = (self.resource.body.get("status") or {}).get("conditions") or ()
        failures = (each for each in conditions if each["type"] == "ReplicaFailure" and each["status"] == "True")
        return any(each.get("reason", "").startswith("FailedCreate") for each in failures)

    @property
    def is_seen_by_operator(self) -> bool:
        """False proves nothing: the operator reports a generation only when something else in its status changes."""
        seen = (self.resource.body.get("status") or {}).get("observedGeneration")
        return seen is not None and seen == self.resource.body["metadata"].get("generation")

    def mark(self, group: str, key: str = labels.HASH) -> str:
        """The hash, or another annotation, in a group's template. The operator copies it to new pods."""
        metadata = self.groups.get(group, {}).get("template", {}).get("metadata") or {}
        return str((metadata.get("annotations") or {}).get(key, ""))

    def named(self, group: str) -> list[str]:
        return list((self.groups.get(group, {}).get("scaleStrategy") or {}).get("workersToDelete") or ())


def is_tended(observed: ObservedCluster) -> bool:
    """Any operator that has looked at a RayCluster has left a status, a Service or a pod."""
    body = observed.raycluster.body if observed.raycluster else {}
    return bool(body.get("status") or observed.pods or observed.services or is_managed_elsewhere(body))


def is_managed_elsewhere(body: Json) -> bool:
    return bool(body.get("spec", {}).get("managedBy", _OPERATOR) != _OPERATOR)


def is_overdue(resource: Object, now: datetime, operator_known: bool) -> bool:
    """Whether an operator would have acted on a new object by now."""
    age = now - datetime.fromisoformat(resource.body["metadata"]["creationTimestamp"])
    return age >= (_BACKLOG_PATIENCE if operator_known else _PATIENCE)


def neglect(observed: ObservedCluster, now: datetime) -> Problem | None:
    if not observed.raycluster or is_tended(observed):
        return None
    if not is_overdue(observed.raycluster, now, observed.operator_known()):
        return None
    return Problem("the RayCluster CRD is installed, but no operator acts on this cluster", NO_OPERATOR)
