"""The specs that a cluster, RayService or RayJob had before, kept in a Secret. This is a stored format."""

from collections.abc import Sequence

from msgspec import Struct

from raysync.document import Json, Revision
from raysync.spec.model import Key
from raysync.spec.restorable import differ_beyond_counts
from raysync.state.record import (
    DECODING_ERRORS,
    Record,
    format_of,
    packed,
    record_name,
    revision_content,
    revision_from,
    unpacked,
)
from raysync.state.record_shape import check_manifest_shape
from raysync.state.workload_record import WorkloadRecord, workload_record_name
from raysync.values import replace

FORMAT = 1
# The type of the Secret, and the label that names its app.
LABEL = "raysync.dev/earlier-specs"
MOST_SPECS = 10
_MOST_COMMITS = 20
_MOST_BYTES = 900 * 1024
_DATA_KEY = "specs.json.gz"


class EarlierSpec(Struct, frozen=True):
    manifest: Json
    # The commits that put it in force, the latest first. They differ in counts at most. There is at least one.
    revisions: tuple[Revision, ...]
    became_ready: bool
    # It gave way to the counts of a commit whose other changes were blocked.
    followed_by_blocked: bool = False


class Replaced(Struct, frozen=True):
    """A record whose spec is about to give way to another."""

    record: Record | WorkloadRecord
    became_ready: bool
    followed_by_blocked: bool = False


class NewerFormat(Exception):
    """A later release wrote the Secret, which is then left alone."""


def earlier_specs_key(record: Record | WorkloadRecord) -> Key:
    kind = record.kind if isinstance(record, WorkloadRecord) else "RayCluster"
    return Key(record.owner.state_namespace, f"raysync.{kind.lower()}.{record.key.namespace}.{record.key.name}.earlier")


def with_replaced(kept: Sequence[EarlierSpec], replaced: Replaced) -> list[EarlierSpec]:
    """The latest comes first. Specs that differ only in counts share one place, so scaling pushes nothing out."""
    record = replaced.record
    spec = EarlierSpec(record.manifest, (record.revision,), replaced.became_ready, replaced.followed_by_blocked)
    same = next((each for each in kept if not differ_beyond_counts(each.manifest, spec.manifest)), None)
    if same:
        # While a commit is blocked, the record may have its name and counts, but has the templates from before.
        is_half_applied = record.blocked is not None and same.followed_by_blocked
        revisions = same.revisions if is_half_applied else (record.revision, *same.revisions)
        unique = tuple(dict.fromkeys(revisions))[:_MOST_COMMITS]
        spec = replace(spec, revisions=unique, became_ready=spec.became_ready or same.became_ready)
    return _cut_to([spec, *(each for each in kept if each is not same)], MOST_SPECS)


def earlier_specs_secret(record: Record | WorkloadRecord, specs: Sequence[EarlierSpec]) -> Json:
    """It holds as many of `specs` as fit. Kubernetes deletes it once the record is gone."""
    data = _packed(specs)
    while len(specs) > 1 and len(data[_DATA_KEY]) * 3 // 4 > _MOST_BYTES:
        specs = _cut_to(specs, len(specs) - 1)
        data = _packed(specs)
    key = earlier_specs_key(record)
    name = record_name(record.key) if isinstance(record, Record) else workload_record_name(record.kind, record.key)
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": LABEL,
        "metadata": {
            "name": key.name,
            "namespace": key.namespace,
            "labels": {LABEL: record.owner.app},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Secret", "name": name, "uid": record.uid}],
        },
        "data": data,
    }


def earlier_specs_from(secret: Json | None, record: Record | WorkloadRecord) -> list[EarlierSpec]:
    """A damaged Secret holds none. Raises NewerFormat."""
    if not secret or secret.get("type") != LABEL:
        return []
    try:
        content = unpacked(secret, _DATA_KEY)
        if format_of(content) > FORMAT:
            raise NewerFormat
        specs = [
            EarlierSpec(
                each["manifest"], tuple(map(revision_from, each["revisions"])), each["ready"], each["followedByBlocked"]
            )
            for each in content["specs"]
        ]
        for each in specs:
            check_manifest_shape(each.manifest)
        return [each for each in specs if each.revisions and _is_same_object(each.manifest, record.manifest)]
    except DECODING_ERRORS:
        return []


def _is_same_object(one: Json, other: Json) -> bool:
    same_place = all(one["metadata"][field] == other["metadata"][field] for field in ("namespace", "name"))
    return same_place and one["kind"] == other["kind"]


def _cut_to(specs: Sequence[EarlierSpec], number: int) -> list[EarlierSpec]:
    """A run of failed attempts must not push out the last spec that worked."""
    last_ready = next((each for each in specs if each.became_ready), None)
    kept = list(specs[:number])
    if last_ready and last_ready not in kept:
        kept[-1] = last_ready
    return kept


def _packed(specs: Sequence[EarlierSpec]) -> dict[str, str]:
    content = [
        {
            "manifest": each.manifest,
            "revisions": list(map(revision_content, each.revisions)),
            "ready": each.became_ready,
            "followedByBlocked": each.followed_by_blocked,
        }
        for each in specs
    ]
    return packed({"format": FORMAT, "specs": content}, _DATA_KEY)
