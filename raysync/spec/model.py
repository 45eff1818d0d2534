"""A validated, canonical Ray cluster. Nothing here may be mutated once built."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from msgspec import Struct

from raysync.document import Document, Json, Pin, PruneHold
from raysync.problems import Problem

HEAD = "headgroup"
NAMESPACE_KIND = "Namespace"


class Key(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class ObjectId(NamedTuple):
    """Names an object in every version of its API."""

    # With its API group, if it has one: "ConfigMap", "Role.rbac.authorization.k8s.io".
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, api_version: str, kind: str, key: Key) -> "ObjectId":
        group, _, _ = api_version.rpartition("/")
        return cls(f"{kind}.{group}" if group else kind, *key)


class Template(Struct, frozen=True):
    """All that shapes one group's pods, and nothing else.

    `body` is self-contained, so that a pod can be rendered from a recorded template alone. It holds the group's
    canonical `template`, `rayStartParams`, `resources`, `labels` and `numOfHosts` under those keys, the group's name
    under `group`, and under `cluster` the cluster's name and the cluster-level fields that reach this pod.
    """

    body: Json
    hash: str

    @property
    def group(self) -> str:
        return str(self.body["group"])

    @property
    def hosts(self) -> int:
        return int(self.body.get("numOfHosts", 1))

    @property
    def pod_spec(self) -> Json:
        spec: Json = self.body["template"]["spec"]
        return spec


class Group(Struct, frozen=True):
    name: str
    template: Template
    # Clamped to the minimum and maximum, and 0 when the group or the cluster is suspended.
    replicas: int
    min_replicas: int = 0
    max_replicas: int = 2**31 - 1
    workers_to_delete: tuple[str, ...] = ()


class Policy(Struct, frozen=True):
    """Standing consent, from the cluster's `raysync.dev/` annotations."""

    replace_head: Literal["never", "when-idle", "always"] = "never"
    replace_workers: Literal["when-idle", "when-no-jobs", "always"] = "when-idle"
    prune: bool = True
    # Each is a whole number of replicas, or a percentage such as "25%".
    max_unavailable: str = "25%"
    max_surge: str = "0"
    # In seconds. None for never.
    drain_timeout: float | None = None
    holds_unknown_work: bool = False
    protects_work: bool = False
    restarts_on_config: bool = False

    def batch_size(self, replicas: int) -> int:
        return _share(self.max_unavailable, replicas)

    def surge_size(self, replicas: int) -> int:
        return _share(self.max_surge, replicas) if replicas else 0


def _share(text: str, replicas: int) -> int:
    """A percentage is rounded up."""
    if not text.endswith("%"):
        return int(text)
    percent = int(text[:-1])
    return max(1, -(-replicas * percent // 100)) if percent else 0


@dataclass(frozen=True, slots=True)
class Cluster:
    key: Key
    # The canonical RayCluster, with its groups in the source's order. All other fields but `document` follow from it.
    manifest: Json
    head: Group
    workers: tuple[Group, ...]
    policy: Policy
    service_name: str
    dashboard_port: int
    # The Secret whose `auth_token` key holds Ray's token; "" without token auth, or when Kubernetes checks tokens.
    token_secret: str
    # From the head's image tag if that names a version, else `rayVersion`, else "".
    ray_version: str
    suspended: bool
    autoscaling: bool
    fault_tolerant: bool
    document: Document | None = field(default=None, compare=False)

    @property
    def groups(self) -> tuple[Group, ...]:
        return (self.head, *self.workers)

    @property
    def file(self) -> str:
        return self.document.file if self.document else ""


class WorkloadKind(StrEnum):
    """The kinds for which the KubeRay operator makes clusters of its own."""

    SERVICE = "RayService"
    JOB = "RayJob"


@dataclass(frozen=True, slots=True)
class Workload:
    """A RayService or a RayJob."""

    kind: WorkloadKind
    key: Key
    # The canonical manifest. The YAML that it holds in strings stays as it was written.
    manifest: Json
    policy: Policy
    # What the operator will make for it, under the workload's own name. None for a job that runs on another cluster.
    cluster: Cluster | None
    document: Document | None = field(default=None, compare=False)

    @property
    def file(self) -> str:
        return self.document.file if self.document else ""


class Companion(Struct, frozen=True):
    """Another object of the source, with its namespace filled in and nulls and server-set fields dropped."""

    key: Key
    api_version: str
    kind: str
    body: Json
    file: str = ""
    # Only `kinds` or --manage makes it a companion.
    is_listed: bool = False

    @property
    def is_namespace(self) -> bool:
        """Then its key has no namespace."""
        return (self.api_version, self.kind) == ("v1", NAMESPACE_KIND)

    @property
    def namespace(self) -> str:
        """The one that it is in, or that it is."""
        return self.key.namespace or self.key.name


class LeftAlone(NamedTuple):
    """An object of the source whose kind raysync does not apply."""

    kind: str
    name: str
    file: str
    has_labels: bool


class Desired(Struct, frozen=True):
    """The valid part of a source. With any error in `problems`, what is absent here must not be taken as deleted."""

    clusters: tuple[Cluster, ...] = ()
    companions: tuple[Companion, ...] = ()
    problems: tuple[Problem, ...] = ()
    pins: tuple[Pin, ...] = ()
    workloads: tuple[Workload, ...] = ()
    # The kinds that are switched on. A workload of any other kind is neither changed nor pruned.
    workload_kinds: frozenset[WorkloadKind] = frozenset()
    # The kinds of companion that are switched on or included, as they were written.
    companion_kinds: frozenset[str] = frozenset()
    prunes_companions: bool = False
    left_alone: tuple[LeftAlone, ...] = ()
    prune_holds: tuple[PruneHold, ...] = ()
