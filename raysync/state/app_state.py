"""An app's state: how its last commit has fared, and each of its workloads.

Whoever holds the Lease keeps it in a ConfigMap, so it holds no secret. It only reports: no plan rests on it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import msgspec

from raysync import json_codec
from raysync.document import Json
from raysync.problems import Failure
from raysync.state.labels import Owner
from raysync.values import replace

FORMAT = 1
# Its value is the app's name. With the labels of ownership, the ConfigMap would be taken for a companion.
STATE_LABEL = "raysync.dev/state"

_DATA_KEY = "state.json"
# A ConfigMap holds 1 MiB. The rest is for the commits, the source's errors and `notified`.
_BYTES_FOR_WORKLOADS = 700_000


class Phase(StrEnum):
    """Of one workload or companion. Programs may match on these."""

    LIVE = "live"
    ROLLING = "rolling"
    BLOCKED = "blocked"
    FAILED = "failed"


class Verdict(StrEnum):
    """Of a commit, from best to worst. Programs may match on these."""

    LIVE = "live"
    ROLLING = "rolling"
    BLOCKED = "blocked"
    FAILED = "failed"
    # The source has errors.
    REJECTED = "rejected"

    @property
    def severity(self) -> int:
        return list(Verdict).index(self)


class Keeper(StrEnum):
    """What last wrote the state. Only sync is expected to go on running."""

    SYNC = "sync"
    APPLY = "apply"


@dataclass(frozen=True, slots=True)
class WorkloadState:
    """Of a RayCluster, RayService or RayJob, or of a companion that is not live."""

    kind: str
    namespace: str
    name: str
    phase: Phase
    # When it entered this phase.
    since: datetime
    reason: str = ""
    # Waiting will not make it live.
    needs_person: bool = False
    paused: bool = False
    # The commit whose spec a rollback keeps it at. Empty if that spec is from no commit.
    pinned_to: str | None = None
    # Each override, restart and pause that stands, in words, with who asked.
    overrides: tuple[str, ...] = ()

    @property
    def id(self) -> tuple[str, str, str]:
        return self.kind, self.namespace, self.name

    @property
    def title(self) -> str:
        place = "/".join(part for part in (self.namespace, self.name) if part)
        return f"{self.kind} {place}".strip()

    @property
    def severity(self) -> tuple[bool, int]:
        return self.needs_person, Verdict(self.phase).severity


@dataclass(frozen=True, slots=True)
class CommitState:
    # Empty for a source that is not in Git.
    commit: str
    subject: str
    verdict: Verdict
    # When it got this verdict.
    since: datetime
    reason: str = ""
    needs_person: bool = False
    # The files that were applied differ from the commit's.
    uncommitted: bool = False
    # The nearest ones, in full.
    ancestors: tuple[str, ...] = ()

    @property
    def severity(self) -> tuple[bool, int]:
        return self.needs_person, self.verdict.severity

    def contains(self, abbreviated: str) -> bool:
        return any(each.startswith(abbreviated) for each in (self.commit, *self.ancestors))


@dataclass(frozen=True, slots=True)
class AppState:
    kept_by: Keeper = Keeper.SYNC
    # The commit that was read last, and the last one that was fully live.
    seen: CommitState | None = None
    live: CommitState | None = None
    # What is wrong with the commit or, while the source is unreachable, why it is.
    source_errors: tuple[str, ...] = ()
    unreachable_since: datetime | None = None
    workloads: tuple[WorkloadState, ...] = ()
    # Only those that are blocked or have failed.
    companions: tuple[WorkloadState, ...] = ()
    # How many workloads and companions did not fit into the ConfigMap.
    omitted: int = 0
    # What the notifier has sent, in its own terms, so that the next holder of the Lease repeats nothing.
    notified: Mapping[str, str] = field(default_factory=dict)


def state_name(app: str) -> str:
    return f"raysync.{app}.state"


def as_config_map(state: AppState, owner: Owner) -> Json:
    metadata = {"name": state_name(owner.app), "namespace": owner.state_namespace, "labels": {STATE_LABEL: owner.app}}
    text = json_codec.encode({"format": FORMAT, "state": _fitted(state)}).decode()
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {_DATA_KEY: text}}


def from_config_map(config_map: Json) -> AppState:
    """Raises Failure if it is damaged, or of a newer format."""
    place = "the ConfigMap {namespace}/{name}".format(**config_map["metadata"])
    try:
        stored = json_codec.decode(config_map["data"][_DATA_KEY].encode())
        if stored["format"] > FORMAT:
            raise Failure(f"{place} was written by a newer raysync", "Upgrade raysync.")
        state: AppState = json_codec.convert(stored["state"], AppState)
    except (KeyError, TypeError, ValueError, msgspec.ValidationError):
        raise Failure(f"{place} does not hold an app's state", "Restart sync, which writes it anew.") from None
    return state


def _fitted(state: AppState) -> AppState:
    """What is worst off gets its place first."""
    room, fitting = _BYTES_FOR_WORKLOADS, set()
    entries = sorted((*state.workloads, *state.companions), key=lambda each: each.severity, reverse=True)
    for entry in entries:
        room -= len(json_codec.encode(entry))
        if room < 0:
            break
        fitting.add(entry)
    return replace(
        state,
        workloads=tuple(each for each in state.workloads if each in fitting),
        companions=tuple(each for each in state.companions if each in fitting),
        omitted=len(entries) - len(fitting),
    )
