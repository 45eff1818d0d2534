"""What people have asked of one cluster, RayService or RayJob, kept in a Secret. This is a stored format.

The Secret is apart from the record, so it outlives a lost one and can exist before there is any. Commands write it
without the Lease. Each request has a key of its own, its *slot*, so that a merge patch of one never undoes another.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct

from raysync.document import Json, Revision
from raysync.spec.model import Key, WorkloadKind
from raysync.state.kinds import RAYCLUSTER, REQUESTS_LABEL
from raysync.state.labels import Owner
from raysync.state.record import (
    DECODING_ERRORS,
    format_of,
    identity_of,
    packed,
    revision_content,
    revision_from,
    unpacked,
)
from raysync.state.record_shape import check_manifest_shape

FORMAT = 1
PAUSE, ADOPTION, PROPOSAL, PIN = "pause", "adoption", "proposal", "pin"
_KINDS: dict[str, str] = {kind.lower(): kind for kind in (RAYCLUSTER.name, *WorkloadKind)}


class Subject(NamedTuple):
    """What a request is about. It equals the `Named` of the same thing."""

    # "RayCluster", or a WorkloadKind.
    kind: str
    key: Key


class Asked(Struct, frozen=True):
    # As Kubernetes identified the user to the command. Whoever may write the Secret could write any name.
    by: str
    at: datetime


class Pause(Struct, frozen=True):
    asked: Asked
    until: datetime | None = None
    reason: str = ""
    # The record that got this pause's annotation, and its version then. If it later lacks that, it was resumed.
    record_uid: str = ""
    record_version: int = 0

    @property
    def slot(self) -> str:
        return PAUSE


class Restart(Struct, frozen=True):
    """It names pods by UID, so it cannot reach their successors, however often it is planned."""

    asked: Asked
    group: str
    pods: frozenset[str]
    # Consent to replace the head, as the digest of the manifest that it holds for. With none, the policy decides.
    consented_spec: str | None = None

    @property
    def slot(self) -> str:
        return f"restart.{self.group}"


class Scale(Struct, frozen=True):
    asked: Asked
    group: str
    replicas: int
    until: datetime

    @property
    def slot(self) -> str:
        return f"scale.{self.group}"


class Takeover(Struct, frozen=True):
    """Exactly what one adoption may do."""

    # The digest of Git's manifest.
    spec: str
    # The UIDs of what is taken over.
    objects: frozenset[str]
    replace_head: bool = False
    interrupt: bool = False


class Proposal(Struct, frozen=True):
    """An adoption that waits for approval. Sync writes it, and all of its text is masked."""

    takeover: Takeover
    obstacle: str
    changes: tuple[str, ...]
    effects: tuple[str, ...]

    @property
    def slot(self) -> str:
        return PROPOSAL


class Adoption(Struct, frozen=True):
    asked: Asked
    takeover: Takeover

    @property
    def slot(self) -> str:
        return ADOPTION


class Pin(Struct, frozen=True):
    """An earlier spec that stands in for Git's."""

    asked: Asked
    manifest: Json
    revision: Revision
    replace_head: bool = False
    interrupt: bool = False
    # The manifest that it took the place of.
    replaced: Json | None = None
    # The `spec_digest` of a change that Git had, and that was blocked, when the rollback was made.
    blocked_spec: str | None = None

    @property
    def slot(self) -> str:
        return PIN


AnyRequest = Pause | Restart | Scale | Proposal | Adoption | Pin
# By slot, the request to put there, or None to empty it.
SlotChanges = Mapping[str, AnyRequest | None]


class Requests(Struct, frozen=True):
    """One Secret. Some of its requests may have run out, or been carried out."""

    owner: Owner | None = None
    subject: Subject | None = None
    slots: Mapping[str, AnyRequest] = {}
    # The slots that are damaged, or that a later release wrote. They are left as they are.
    unreadable: tuple[str, ...] = ()
    uid: str = ""
    version: int = 0

    @property
    def pause(self) -> Pause | None:
        return next((each for each in self.slots.values() if isinstance(each, Pause)), None)

    @property
    def adoption(self) -> Adoption | None:
        return next((each for each in self.slots.values() if isinstance(each, Adoption)), None)

    @property
    def proposal(self) -> Proposal | None:
        return next((each for each in self.slots.values() if isinstance(each, Proposal)), None)

    @property
    def pin(self) -> Pin | None:
        return next((each for each in self.slots.values() if isinstance(each, Pin)), None)

    @property
    def restarts(self) -> list[Restart]:
        return [each for each in self.slots.values() if isinstance(each, Restart)]

    @property
    def scales(self) -> list[Scale]:
        return [each for each in self.slots.values() if isinstance(each, Scale)]


NO_REQUESTS = Requests()


def requests_name(owner: Owner, subject: Subject) -> str:
    return f"raysync.requests.{owner.app}.{subject.kind.lower()}.{subject.key.namespace}.{subject.key.name}"


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def requests_secret(owner: Owner, subject: Subject, changes: SlotChanges) -> Json:
    """It lacks the app's usual labels, so that earlier releases never list it."""
    metadata = {
        "name": requests_name(owner, subject),
        "namespace": owner.state_namespace,
        "labels": {REQUESTS_LABEL: owner.app},
    }
    data = {slot: value for slot, value in slot_data(changes).items() if value}
    return {"apiVersion": "v1", "kind": "Secret", "type": REQUESTS_LABEL, "metadata": metadata, "data": data}


def slot_data(changes: SlotChanges) -> dict[str, str | None]:
    """As the `data` of a merge patch."""
    return {slot: packed(_content(each), slot)[slot] if each else None for slot, each in changes.items()}


def requests_from(secret: Json) -> Requests:
    meta = secret["metadata"]
    uid, version = identity_of(meta)
    match meta["name"].split(".", 5):
        case ["raysync", "requests", app, kind, namespace, name] if kind in _KINDS:
            owner, subject = Owner(app, meta["namespace"]), Subject(_KINDS[kind], Key(namespace, name))
        case _:
            return Requests(uid=uid, version=version)
    slots, unreadable = {}, []
    for slot in sorted(secret.get("data") or ()):
        try:
            slots[slot] = _decode(slot, unpacked(secret, slot))
        except DECODING_ERRORS:
            unreadable.append(slot)
    return Requests(owner, subject, slots, tuple(unreadable), uid, version)


def _content(request: AnyRequest) -> Json:
    own: Json
    match request:
        case Proposal():
            shown = {"obstacle": request.obstacle, "changes": request.changes, "effects": request.effects}
            return {"format": FORMAT, **_takeover_content(request.takeover), **shown}
        case Pause():
            until = stamp(request.until) if request.until else None
            own = {"until": until, "reason": request.reason, "record": [request.record_uid, request.record_version]}
        case Restart():
            own = {"pods": sorted(request.pods), "consentedSpec": request.consented_spec}
        case Scale():
            own = {"replicas": request.replicas, "until": stamp(request.until)}
        case Adoption():
            own = _takeover_content(request.takeover)
        case Pin():
            own = {
                "target": request.manifest,
                "revision": revision_content(request.revision),
                "replaceHead": request.replace_head,
                "interrupt": request.interrupt,
                "replaced": request.replaced,
                "blockedSpec": request.blocked_spec,
            }
    return {"format": FORMAT, "by": request.asked.by, "at": stamp(request.asked.at), **own}


def _decode(slot: str, content: Json) -> AnyRequest:
    if format_of(content) > FORMAT:
        raise ValueError("a later release wrote it")
    if slot == PROPOSAL:
        changes, effects = (tuple(map(str, content[part])) for part in ("changes", "effects"))
        return Proposal(_takeover_from(content), str(content["obstacle"]), changes, effects)
    asked = Asked(str(content["by"]), _moment(content["at"]))
    sort, _, group = slot.partition(".")
    if slot == PAUSE:
        uid, version = content["record"]
        until = _moment(content["until"]) if content["until"] else None
        return Pause(asked, until, str(content["reason"]), str(uid), int(version))
    if sort == "restart":
        return Restart(asked, group, frozenset(content["pods"]), content["consentedSpec"])
    if sort == "scale":
        return Scale(asked, group, int(content["replicas"]), _moment(content["until"]))
    if slot == ADOPTION:
        return Adoption(asked, _takeover_from(content))
    if slot == PIN:
        consent = bool(content["replaceHead"]), bool(content["interrupt"])
        target, replaced = content["target"], content["replaced"]
        check_manifest_shape(target)
        check_manifest_shape(replaced or target)
        return Pin(asked, target, revision_from(content["revision"]), *consent, replaced, content.get("blockedSpec"))
    raise ValueError("no such slot is known")


def _takeover_content(takeover: Takeover) -> Json:
    consent = {"replaceHead": takeover.replace_head, "interrupt": takeover.interrupt}
    return {"spec": takeover.spec, "objects": sorted(takeover.objects), **consent}


def _takeover_from(content: Json) -> Takeover:
    consent = bool(content["replaceHead"]), bool(content["interrupt"])
    return Takeover(str(content["spec"]), frozenset(content["objects"]), *consent)


def _moment(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)
