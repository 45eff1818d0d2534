"""The little that planning needs of a live pod. A fleet's pods are kept only in this form."""

import sys
import zlib
from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import Enum, StrEnum, auto

from msgspec import Struct

from raysync.document import Json
from raysync.problems import Problem
from raysync.spec.config import Config
from raysync.spec.gang import TASK_GROUPS
from raysync.spec.model import HEAD, Key, Template
from raysync.state import labels
from raysync.state.drain import DrainMark, Phase
from raysync.state.labels import Owner
from raysync.text import one_line
from raysync.values import replace


class Lifecycle(Enum):
    PENDING = auto()
    # Its containers were started. They may be failing, but the kubelet will try again.
    STARTED = auto()
    # It will never run Ray again. `Pod.why_finished` says why.
    FINISHED = auto()
    # workersToDelete names it, and the operator has yet to delete it.
    DISMISSED = auto()
    # Kubernetes has accepted its deletion.
    TERMINATING = auto()


class Ending(StrEnum):
    """Why a pod will never run Ray again, in the words of a plan."""

    COMPLETED = "finished"
    FAILED = "failed"
    EVICTED = "evicted"
    GANG_FAILED = "not admitted as a gang"
    LEFT_BEHIND = "left in an earlier application"


_ENDING_BY_REASON = {
    "Evicted": Ending.EVICTED,
    "ResourceReservationTimeout": Ending.GANG_FAILED,
    "ApplicationRejected": Ending.GANG_FAILED,
}
# raysync sorts the keys, so its own begin otherwise.
_OPERATORS_TASK_GROUPS = '[{"minResource":'
_ALIVE = (Lifecycle.PENDING, Lifecycle.STARTED)
_LEAVING = (Lifecycle.DISMISSED, Lifecycle.TERMINATING)


class Pod(Struct, frozen=True):
    """What Kubernetes reports of a pod and, in the last fields, what raysync concludes. The properties combine both."""

    name: str
    uid: str
    cluster: Key
    group: str
    # The hash in its label or annotation; "" if it has none.
    marked_hash: str
    version: int = 0
    owner: Owner | None = None
    # raysync made it, whoever owns it now.
    direct: bool = False
    # A RayCluster controls it.
    made_by_operator: bool = False
    created_at: str = ""
    index: int = -1
    # The driver infers these two for the pods of an operator that does not label them.
    host: int = 0
    replica_name: str = ""
    tpu_slice: str = ""
    cluster_id: str = ""
    scheduler: str = ""
    # Its YuniKorn application, and a checksum of the task groups that it was made with.
    gang_id: str = ""
    gang_checksum: int = 0
    # The operator worked those task groups out itself.
    has_operators_task_groups: bool = False
    ip: str = ""
    node: str = ""
    ray_container: str = ""
    # Ray has not started in it. A sidecar that has yet to start does not make it so.
    pending: bool = False
    ready: bool = False
    ray_running: bool = False
    crash_looping: bool = False
    ending: Ending | None = None
    # What Kubernetes says is wrong with it, such as "ImagePullBackOff".
    trouble: str = ""
    # When its grace period ends; "" until Kubernetes reports its deletion.
    deleted_at: str = ""
    # (container, image) for images that somebody set after the pod was created.
    edited_images: tuple[tuple[str, str], ...] = ()
    # The field managers that set them.
    image_editors: tuple[str, ...] = ()
    drain: DrainMark | None = None
    # Which of labels.DISRUPTION_MARKS it has from raysync, and which from anybody else, with whatever value.
    own_marks: tuple[str, ...] = ()
    users_marks: tuple[str, ...] = ()
    evictable: bool = False
    # See labels.SUBSTITUTES.
    substitutes: bool = False

    # raysync's own delete was accepted, and the watch has yet to report that.
    delete_accepted: bool = False
    # The rest is set by a driver's `observe`.
    named_for_deletion: bool = False
    # The hash that it counts as having, where its mark is missing or misleading.
    judged_hash: str = ""
    # Why it can never start, although Kubernetes has not failed it.
    judged_ending: Ending | None = None
    # What it reads that Git has changed since it was made, if its cluster restarts on that.
    old_config: tuple[Config, ...] = ()
    # `raysync restart` has named it.
    restart_asked: bool = False

    @property
    def hash(self) -> str:
        return self.judged_hash or self.marked_hash

    @property
    def lifecycle(self) -> Lifecycle:
        if self.deleted_at or self.delete_accepted:
            return Lifecycle.TERMINATING
        if self.named_for_deletion:
            return Lifecycle.DISMISSED
        if self.judged_ending or self.ending:
            return Lifecycle.FINISHED
        return Lifecycle.PENDING if self.pending else Lifecycle.STARTED

    @property
    def why_finished(self) -> Ending | None:
        return self.judged_ending or self.ending

    @property
    def finished(self) -> bool:
        """It may be terminating too."""
        return self.why_finished is not None

    @property
    def is_head(self) -> bool:
        return self.group == HEAD

    @property
    def terminating(self) -> bool:
        return self.lifecycle in _LEAVING

    @property
    def alive(self) -> bool:
        return self.lifecycle in _ALIVE

    @property
    def cordoned(self) -> bool:
        """Ray may have been told that it leaves. That cannot be undone, so it has to go."""
        return self.drain is not None and self.drain.phase is not Phase.WAITING

    def predates_cordon(self, cordoned_nodes: Mapping[str, str]) -> bool:
        """Whether it has to leave its node. One made after the cordon tolerates it, and so would its successor."""
        cordoned_at = cordoned_nodes.get(self.node)
        return cordoned_at is not None and self.created_at <= cordoned_at

    def as_deleted(self) -> "Pod":
        """The pod after raysync's own delete was accepted, until the watch reports that."""
        return self if self.deleted_at else replace(self, delete_accepted=True)

    def overdue(self, now: datetime) -> bool:
        """It should have been gone a minute ago."""
        return bool(self.deleted_at) and datetime.fromisoformat(self.deleted_at) + timedelta(minutes=1) < now

    def still_terminating(self, title: str) -> Problem:
        return Problem(
            f"{title} {self.name} is still terminating" + (f" on node {self.node}" if self.node else ""),
            "If that node is lost, make sure that it is off, then delete the Node or run: "
            f"kubectl delete pod -n {self.cluster.namespace} {self.name} --force",
        )

    def image_drift(self, template: Template) -> list[tuple[str, str, str]]:
        """(container, live image, wanted image) for each hand edit that departs from the template."""
        if not self.edited_images:
            return []
        spec = template.pod_spec
        wanted = {each["name"]: each.get("image", "") for each in spec["containers"] + spec.get("initContainers", [])}
        return [(name, image, wanted[name]) for name, image in self.edited_images if wanted.get(name, image) != image]

    @property
    def needs_fresh_start(self) -> bool:
        """It has to be replaced though its template has not changed."""
        return self.restart_asked or bool(self.old_config)

    def follows(self, template: Template) -> bool:
        return self.hash == template.hash and not self.needs_fresh_start and not self.image_drift(template)


def pod_from(raw: Json) -> Pod:
    """Of a listed pod, it is given only the fields that kube/pod_pages.py names."""
    meta, spec, status = raw["metadata"], raw["spec"], raw.get("status") or {}
    pod_labels, annotations = meta.get("labels") or {}, meta.get("annotations") or {}
    ray = _ray_status(raw)
    state = ray.get("state") or {}
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions") or ())
    own_marks, users_marks = _disruption_marks(annotations)
    image_edits = _image_edits(meta, spec)
    return Pod(
        name=meta["name"],
        uid=meta["uid"],
        cluster=Key(meta["namespace"], pod_labels.get(labels.RAY_CLUSTER, "")),
        group=HEAD if pod_labels.get(labels.RAY_NODE_TYPE) == "head" else pod_labels.get(labels.RAY_GROUP, ""),
        marked_hash=pod_labels.get(labels.HASH) or annotations.get(labels.HASH, ""),
        version=int(meta["resourceVersion"]),
        owner=Owner.of(pod_labels),
        direct=labels.HASH in pod_labels,
        made_by_operator=any(each["kind"] == "RayCluster" for each in meta.get("ownerReferences") or ()),
        created_at=meta.get("creationTimestamp", ""),
        index=_number(pod_labels.get(labels.REPLICA_INDEX, ""), -1),
        host=_number(pod_labels.get(labels.HOST_INDEX, ""), 0),
        replica_name=pod_labels.get(labels.REPLICA_NAME, ""),
        tpu_slice=pod_labels.get(labels.TPU_SLICE, ""),
        cluster_id=annotations.get(labels.CLUSTER_ID, ""),
        substitutes=labels.SUBSTITUTES in annotations,
        scheduler=sys.intern(spec.get("schedulerName", "")),
        gang_id=pod_labels.get(labels.GANG_ID, ""),
        gang_checksum=checksum(annotations.get(TASK_GROUPS, "")),
        has_operators_task_groups=annotations.get(TASK_GROUPS, "").startswith(_OPERATORS_TASK_GROUPS),
        ip=status.get("podIP", ""),
        node=spec.get("nodeName", ""),
        ray_container=sys.intern(ray_container_of(spec)),
        pending=status.get("phase", "Pending") == "Pending" and "running" not in state,
        ready=ready,
        # With no word on the container, a Running pod is given the benefit of the doubt.
        ray_running="running" in state if state else status.get("phase") == "Running",
        crash_looping=(state.get("waiting") or {}).get("reason") == "CrashLoopBackOff"
        or ("terminated" in state and ray.get("restartCount", 0) > 1),
        ending=_ending(spec, status, state),
        trouble="" if ready else _trouble(status),
        deleted_at=meta.get("deletionTimestamp", ""),
        edited_images=tuple(image_edits),
        image_editors=tuple(sorted(set(image_edits.values()))),
        drain=DrainMark.parse(annotations[labels.DRAIN], meta["uid"]) if labels.DRAIN in annotations else None,
        own_marks=own_marks,
        users_marks=users_marks,
        evictable=labels.EVICTABLE in pod_labels,
    )


def _disruption_marks(annotations: Mapping[str, str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """raysync's own, and the others. One whose value somebody has changed is no longer raysync's."""
    present = [key for key in labels.DISRUPTION_MARKS if key in annotations]
    if not present:
        return (), ()
    listed = annotations.get(labels.OWN_MARKS, "").split(",")
    own = tuple(key for key in present if key in listed and annotations[key] == labels.DISRUPTION_MARKS[key])
    return own, tuple(key for key in present if key not in own)


def checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _number(text: str, default: int) -> int:
    return int(text) if text.isdecimal() else default


def ray_container_of(spec: Json) -> str:
    """The first container's name, unless admission put a sidecar in front: then that of the one that starts Ray."""
    containers = spec["containers"]
    if len(containers) > 1:
        for container in containers:
            if any(each["name"] == "RAY_NODE_TYPE_NAME" for each in container.get("env") or ()):
                return str(container["name"])
    return str(containers[0]["name"])


def _ray_status(raw: Json) -> Json:
    name, statuses = ray_container_of(raw["spec"]), (raw.get("status") or {}).get("containerStatuses") or ()
    return next((each for each in statuses if each["name"] == name), {})


def _trouble(status: Json) -> str:
    for container in (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())):
        reason = (container.get("state") or {}).get("waiting", {}).get("reason")
        if reason and reason not in ("ContainerCreating", "PodInitializing"):
            return one_line(reason, 60)
    unscheduled = any(each.get("reason") == "Unschedulable" for each in status.get("conditions") or ())
    return "Unschedulable" if unscheduled else ""


def _ending(spec: Json, status: Json, ray_state: Json) -> Ending | None:
    if status.get("phase") == "Failed":
        return _ENDING_BY_REASON.get(status.get("reason", ""), Ending.FAILED)
    if status.get("phase") == "Succeeded":
        return Ending.COMPLETED
    # A sidecar keeps such a pod Running, though the kubelet will not start Ray again.
    if "terminated" in ray_state:
        policy, clean_exit = spec.get("restartPolicy"), ray_state["terminated"].get("exitCode") == 0
        if policy == "Never" or (policy == "OnFailure" and clean_exit):
            return Ending.COMPLETED
    return None


def _image_edits(meta: Json, spec: Json) -> dict[tuple[str, str], str]:
    """Admission may rewrite an image, which is not drift. A later edit differs in leaving a field manager behind."""
    edited = {}
    for entry in meta.get("managedFields") or ():
        owned = (entry.get("fieldsV1") or {}).get("f:spec")
        if not owned or "f:dnsPolicy" in owned:  # Defaulted fields belong to the pod's creator.
            continue
        for section in ("containers", "initContainers"):
            for container in spec.get(section) or ():
                if "f:image" in owned.get(f"f:{section}", {}).get(f'k:{{"name":"{container["name"]}"}}', {}):
                    edited[container["name"], container["image"]] = one_line(entry.get("manager", ""), 100)
    return edited
