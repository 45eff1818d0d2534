"""A cluster's record: what raysync last accepted for it, kept in a Secret. This is a stored format."""

import base64
import gzip
import hashlib
import json
import zlib
from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from raysync import json_codec
from raysync.document import Json, Revision
from raysync.lazy import lazy
from raysync.problems import Problem
from raysync.spec import cluster_from, template_from
from raysync.spec.model import Cluster, Key, Template
from raysync.spec.restorable import restorable_fields
from raysync.state import labels
from raysync.state.asker import asker_of
from raysync.state.config_memory import ConfigMemory, config_content, config_from
from raysync.state.labels import Owner
from raysync.state.record_shape import check_shape

FORMAT = 1
DATA_KEY = "record.json.gz"
DECODING_ERRORS = (KeyError, TypeError, ValueError, OSError, EOFError, zlib.error)


class Driver(StrEnum):
    DIRECT = "direct"
    KUBERAY = "kuberay"


class Replacement(Struct, frozen=True):
    """A head replacement under way, so that a run that dies in the middle is finished by the next."""

    head_hash: str
    # The old head and the workers that go with it.
    uids: frozenset[str]
    consented: bool


@dataclass(frozen=True, slots=True)
class Request:
    """A change that waits for consent, as `approve` and `status` show it. All of it is masked text."""

    id: str
    code: str
    summary: str
    changes: tuple[str, ...] = ()
    # The `spec_digest` of what is blocked. Earlier releases did not note it.
    spec: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Record:
    key: Key
    owner: Owner
    driver: Driver
    cluster_id: str
    revision: Revision
    # The target spec of the head and of every group.
    manifest: Json
    # For each group, the hash of the last template whose pods became ready.
    last_ready: dict[str, str] = field(default_factory=dict)
    # By hash, the good templates that `manifest` no longer holds.
    retained: dict[str, Json] = field(default_factory=dict)
    # For each group in the middle of a roll, the replicas that it had when the roll began.
    rolling: dict[str, int] = field(default_factory=dict)
    # For each adopted group, the hash that its unmarked pods count as having.
    baseline: dict[str, str] = field(default_factory=dict)
    replacing: Replacement | None = None
    blocked: Request | None = None
    # By name, each Service that is being made again, as it was, in case it has to be put back.
    kept_services: dict[str, Json] = field(default_factory=dict)
    config: ConfigMemory | None = None
    # People write these two, as annotations, without the Lease.
    approved: str = ""
    paused: str = field(default="", compare=False)
    uid: str = field(default="", compare=False)
    version: int = field(default=0, compare=False)
    # Who wrote `approved`, if that is known.
    approved_by: str = field(default="", compare=False)

    @lazy
    def cluster(self) -> Cluster:
        return cluster_from(self.manifest)

    @property
    def approved_request(self) -> Request | None:
        """The blocked change, if somebody has approved it."""
        return self.blocked if self.blocked and self.blocked.id == self.approved else None

    def retained_template(self, group: str) -> Template | None:
        body = self.retained.get(self.last_ready.get(group, ""))
        return template_from(body) if body else None


class UnreadableRecord(Struct, frozen=True):
    """A record that is damaged, or of a newer format. Its cluster is left alone until `problem` is mended."""

    key: Key
    owner: Owner | None
    problem: Problem
    uid: str
    version: int


def record_name(key: Key) -> str:
    # The app is not in the name, so two apps that share a state namespace cannot both record one cluster.
    return f"raysync.{key.namespace}.{key.name}"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]


def spec_digest(manifest: Json) -> str:
    """The same for specs that differ only in counts and policies."""
    return digest(
        sorted(
            (path, json.dumps(value, sort_keys=True, default=str))
            for path, value in restorable_fields(manifest).items()
        )
    )


def secret_from(record: Record) -> Json:
    replacing = record.replacing
    content = {
        "format": FORMAT,
        "driver": record.driver,
        "clusterId": record.cluster_id,
        "revision": revision_content(record.revision),
        "target": record.manifest,
        "good": record.last_ready,
        "retained": record.retained,
        "rolling": record.rolling,
        "baseline": record.baseline,
        "replacing": replacing
        and {"head": replacing.head_hash, "pods": sorted(replacing.uids), "consented": replacing.consented},
        "blocked": request_content(record.blocked),
    }
    if record.kept_services:
        content["keptServices"] = record.kept_services
    if record.config:
        content["config"] = config_content(record.config)
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": labels.RECORD,
        "metadata": {
            "name": record_name(record.key),
            "namespace": record.owner.state_namespace,
            "labels": {**record.owner.labels, labels.RECORD: "true"},
        },
        "data": packed(content),
    }


def packed(content: Json, key: str = DATA_KEY) -> dict[str, str]:
    """As the data of a Secret."""
    compressed = gzip.compress(json_codec.encode(content), compresslevel=6, mtime=0)
    return {key: base64.b64encode(compressed).decode()}


def unpacked(secret: Json, key: str = DATA_KEY) -> Json:
    content: Json = json_codec.decode(gzip.decompress(base64.b64decode(secret["data"][key])))
    return content


def revision_content(revision: Revision) -> Json:
    return {"commit": revision.commit, "subject": revision.subject, "uncommitted": revision.uncommitted}


def revision_from(content: Json) -> Revision:
    return Revision(content["commit"], content["subject"], content["uncommitted"])


def request_content(request: Request | None) -> Json | None:
    if not request:
        return None
    content = {"id": request.id, "code": request.code, "summary": request.summary, "changes": request.changes}
    return content | {"spec": request.spec} if request.spec else content


def request_from(content: Json | None) -> Request | None:
    if not content:
        return None
    return Request(content["id"], content["code"], content["summary"], tuple(content["changes"]), content.get("spec"))


def record_from(secret: Json) -> Record | UnreadableRecord:
    meta = secret["metadata"]
    namespace, _, name = meta["name"].removeprefix("raysync.").partition(".")
    key, owner = Key(namespace, name), Owner.of(meta.get("labels") or {})
    try:
        content = unpacked(secret)
        stored_format = format_of(content)
        if not owner:
            problem = _damaged(key, meta)
        elif stored_format > FORMAT:
            cause = f"the record of {key} has format {stored_format}, and this raysync reads up to {FORMAT}"
            problem = Problem(cause, "Upgrade raysync.")
        else:
            check_shape(content)
            return _decode(key, owner, content, meta)
    except DECODING_ERRORS:
        problem = _damaged(key, meta)
    return UnreadableRecord(key, owner, problem, *identity_of(meta))


def format_of(content: Json) -> int:
    number = content["format"]
    if type(number) is not int or number < 1:
        raise ValueError("the format is not a number that any release writes")
    return number


def _damaged(key: Key, meta: Json) -> Problem:
    remedy = f"Run: kubectl delete secret -n {meta['namespace']} {meta['name']}. It is rebuilt, and no pod restarts."
    return Problem(f"the record of {key} is damaged", remedy)


def identity_of(meta: Json) -> tuple[str, int]:
    return meta.get("uid", ""), int(meta.get("resourceVersion", 0))


def _decode(key: Key, owner: Owner, content: Json, meta: Json) -> Record:
    annotations = meta.get("annotations") or {}
    replacing, target = content.get("replacing"), content["target"]
    if Key(target["metadata"]["namespace"], target["metadata"]["name"]) != key:
        raise ValueError("the record describes another cluster")
    uid, version = identity_of(meta)
    return Record(
        key=key,
        owner=owner,
        driver=Driver(content["driver"]),
        cluster_id=content["clusterId"],
        revision=revision_from(content["revision"]),
        manifest=target,
        last_ready=content["good"],
        retained=content["retained"],
        rolling=content["rolling"],
        baseline=content["baseline"],
        replacing=replacing and Replacement(replacing["head"], frozenset(replacing["pods"]), replacing["consented"]),
        blocked=request_from(content.get("blocked")),
        kept_services=content.get("keptServices", {}),
        config=config_from(content["config"]) if content.get("config") else None,
        approved=annotations.get(labels.APPROVED, ""),
        approved_by=asker_of(labels.APPROVED, annotations),
        paused=annotations.get(labels.PAUSED, ""),
        uid=uid,
        version=version,
    )
