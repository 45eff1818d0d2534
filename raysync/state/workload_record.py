"""What raysync last accepted for a RayService or RayJob, kept in a Secret. This is a stored format."""

from dataclasses import dataclass, field

from msgspec import Struct

from raysync.document import Json, Revision
from raysync.problems import Problem
from raysync.spec.model import Key, WorkloadKind
from raysync.state import labels
from raysync.state.asker import asker_of
from raysync.state.labels import Owner
from raysync.state.record import (
    DECODING_ERRORS,
    Request,
    format_of,
    identity_of,
    packed,
    request_content,
    request_from,
    revision_content,
    revision_from,
    unpacked,
)
from raysync.state.record_shape import check_workload_shape

FORMAT = 1


@dataclass(frozen=True)
class WorkloadRecord:
    kind: WorkloadKind
    key: Key
    owner: Owner
    revision: Revision
    # The canonical manifest that is in force.
    manifest: Json
    # What the rules of its kind remember, such as how a job's run ended. Only they read it.
    memory: Json = field(default_factory=dict)
    blocked: Request | None = None
    # People write these three, as annotations, without the Lease. Each new value of `rerun` asks for one more run.
    approved: str = ""
    paused: str = field(default="", compare=False)
    rerun: str = field(default="", compare=False)
    # An annotation too: the ids of runs whose create was refused or never sent.
    not_created: tuple[str, ...] = field(default=(), compare=False)
    uid: str = field(default="", compare=False)
    version: int = field(default=0, compare=False)
    # Who wrote `approved` and `rerun`, if that is known.
    approved_by: str = field(default="", compare=False)
    rerun_by: str = field(default="", compare=False)

    @property
    def approved_request(self) -> Request | None:
        """The blocked change, if somebody has approved it."""
        return self.blocked if self.blocked and self.blocked.id == self.approved else None


class UnreadableWorkloadRecord(Struct, frozen=True):
    """A record that is damaged, or of a newer format. Its workload is left alone until `problem` is mended."""

    # None if the Secret's name has no kind that this release knows.
    kind: WorkloadKind | None
    key: Key
    owner: Owner | None
    problem: Problem
    uid: str
    version: int


def workload_record_name(kind: WorkloadKind, key: Key) -> str:
    return f"raysync.{kind.lower()}.{key.namespace}.{key.name}"


def workload_secret_from(record: WorkloadRecord) -> Json:
    content = {
        "format": FORMAT,
        "revision": revision_content(record.revision),
        "target": record.manifest,
        "memory": record.memory,
        "blocked": request_content(record.blocked),
    }
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": labels.WORKLOAD_RECORD,
        "metadata": {
            "name": workload_record_name(record.kind, record.key),
            "namespace": record.owner.state_namespace,
            "labels": {**record.owner.labels, labels.WORKLOAD_RECORD: "true"},
        },
        "data": packed(content),
    }


def workload_record_from(secret: Json) -> WorkloadRecord | UnreadableWorkloadRecord:
    meta = secret["metadata"]
    kind, key = _named_by(meta["name"])
    owner = Owner.of(meta.get("labels") or {})
    try:
        content = unpacked(secret)
        stored_format = format_of(content)
        if not owner or not kind:
            problem = _damaged(kind, key, meta)
        elif stored_format > FORMAT:
            cause = f"the record of the {kind} {key} has format {stored_format}, and this raysync reads up to {FORMAT}"
            problem = Problem(cause, "Upgrade raysync.")
        else:
            check_workload_shape(content, kind.value)
            return _decode(kind, key, owner, content, meta)
    except DECODING_ERRORS:
        problem = _damaged(kind, key, meta)
    return UnreadableWorkloadRecord(kind, key, owner, problem, *identity_of(meta))


def _named_by(secret_name: str) -> tuple[WorkloadKind | None, Key]:
    word, _, place = secret_name.removeprefix("raysync.").partition(".")
    namespace, _, name = place.partition(".")
    return next((kind for kind in WorkloadKind if kind.lower() == word), None), Key(namespace, name)


def _damaged(kind: WorkloadKind | None, key: Key, meta: Json) -> Problem:
    remedy = f"Run: kubectl delete secret -n {meta['namespace']} {meta['name']}. It is rebuilt, and no pod restarts."
    if kind is WorkloadKind.JOB:
        remedy += " If the RayJob no longer exists, the job runs again."
    return Problem(f"the record of the {kind or 'workload'} {key} is damaged", remedy)


def _decode(kind: WorkloadKind, key: Key, owner: Owner, content: Json, meta: Json) -> WorkloadRecord:
    annotations, target = meta.get("annotations") or {}, content["target"]
    if (target["kind"], target["metadata"]["namespace"], target["metadata"]["name"]) != (kind, *key):
        raise ValueError("the record describes another workload")
    uid, version = identity_of(meta)
    return WorkloadRecord(
        kind=kind,
        key=key,
        owner=owner,
        revision=revision_from(content["revision"]),
        manifest=target,
        memory=content["memory"],
        blocked=request_from(content.get("blocked")),
        approved=annotations.get(labels.APPROVED, ""),
        approved_by=asker_of(labels.APPROVED, annotations),
        rerun_by=asker_of(labels.RERUN, annotations),
        paused=annotations.get(labels.PAUSED, ""),
        rerun=annotations.get(labels.RERUN, ""),
        not_created=tuple(annotations.get(labels.NOT_CREATED, "").split()),
        uid=uid,
        version=version,
    )
