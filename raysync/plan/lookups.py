"""The questions that only some plans need answered, and that are therefore asked on demand."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import Protocol

from msgspec import Struct

from raysync.document import Json
from raysync.plan.steps import Step
from raysync.problems import Failure
from raysync.spec.model import Cluster, Key
from raysync.spec.versions import Release
from raysync.state.activity import Activity
from raysync.state.drain import Raylet, Refusal
from raysync.state.kinds import Kind
from raysync.state.pod import Pod
from raysync.state.snapshot import Object


class Forbidden(Exception):
    """These credentials may not ask that."""


class Stale(Failure):
    """The plan was made from a view that has since changed. Planning again settles it."""


class Admission(Enum):
    ADMITTED = auto()
    REJECTED = auto()
    OVER_QUOTA = auto()
    NO_NAMESPACE = auto()
    NO_SERVICE_ACCOUNT = auto()
    UNCHECKED = auto()


class DryRun(Struct, frozen=True):
    admission: Admission
    message: str = ""
    # The pod as admission left it.
    pod: Json | None = None


class Lookups(Protocol):
    def activity(self, head: Pod, cluster: Cluster | None) -> Activity:
        """`cluster` is the spec that the head was made from, if that is known."""

    def raylets(self, pods: Sequence[Pod], max_age: float) -> Mapping[str, Raylet]:
        """By pod UID, from a look inside each pod at most that many seconds ago. It changes nothing."""

    def drain_refusal(self, pod: Pod) -> Refusal | None: ...

    def dry_run(self, pod: Json, likeness: str) -> DryRun:
        """Pods of one namespace and `likeness` get the same answer."""

    def dry_create(self, kind: Kind, body: Json, likeness: str) -> DryRun:
        """The name may be taken. Objects of one namespace and `likeness` get the same answer."""

    def dry_write(self, step: Step) -> str:
        """Why the server would reject the step; "" if it would not, or cannot say."""

    def admitted(self, step: Step) -> Json | None:
        """The object as the step and admission would leave it; None if the server rejects it, or cannot say."""

    def get(self, kind: Kind, key: Key) -> Object | None:
        """Raises Forbidden."""

    def listing(
        self, kind: Kind, namespace: str = "", selector: str = "", cache_key: Hashable = None, fields: str = ""
    ) -> list[Json]:
        """`selector` selects by label, and `fields` by field. Raises Forbidden.

        A recent answer is reused, but only under the same `cache_key`.
        """

    def serves(self, kind: Kind) -> bool: ...

    def crd_release(self) -> Release | None:
        """The release of KubeRay whose RayCluster CRD is installed; None if that cannot be told."""

    def new_id(self) -> str: ...

    def new_token(self) -> str: ...

    def now(self) -> datetime: ...
