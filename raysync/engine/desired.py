"""What should exist, as one immutable value. A new commit replaces it whole, so no round sees half of one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from raysync.document import Revision
from raysync.spec.model import Desired, Key, ObjectId
from raysync.state.kinds import Kind


class WorkKey(NamedTuple):
    """Names one thing that the controller tends. Things of different kinds may share a name."""

    # With its API group, if it has one: "ConfigMap", "RayCluster.ray.io".
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, api_version: str, kind: str, place: Key) -> "WorkKey":
        return cls(*ObjectId.of(api_version, kind, place))

    @property
    def place(self) -> Key:
        return Key(self.namespace, self.name)


# The keys under which the inventory is written, and those of its companions are tended that the source does not have.
RECORDING = WorkKey("the inventory", "", "")
ABSENT = WorkKey("absent companions", "", "")
INVENTORY_KEYS = (RECORDING, ABSENT)


@dataclass(frozen=True, slots=True, eq=False)
class Reading:
    """One look at the source."""

    # None if the source could not be read, and the records are all there is to go by.
    desired: Desired | None
    revision: Revision
    # The last attempt to read the source failed, so `desired` is what it said before, if anything.
    is_outage: bool = False
    # The commit's nearest ancestors, where they are known.
    ancestors: tuple[str, ...] = ()
    # The commit that made that attempt fail, if the fault was not in reaching Git.
    refused: Revision | None = None


NOTHING = Reading(None, Revision())
UNREADABLE = Reading(None, Revision(), is_outage=True)


@dataclass(frozen=True, slots=True, eq=False)
class DesiredState:
    revision: Revision = NOTHING.revision
    # For each key, whatever its kind's handler plans from. Equal values ask for the same thing.
    items: Mapping[WorkKey, Any] = field(default_factory=dict)
    # The custom kinds that are installed and listed.
    served: frozenset[Kind] = frozenset()
    # The objects that are tended under ABSENT.
    absent: frozenset[WorkKey] = frozenset()
    # What it was made from.
    reading: Reading = NOTHING
