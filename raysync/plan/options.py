"""What the user chose for this run. None of it shapes a pod."""

from msgspec import Struct

from raysync.spec.model import Key, ObjectId, WorkloadKind
from raysync.state.labels import Owner


class Options(Struct, frozen=True):
    owner: Owner
    namespace: str
    driver: str = "auto"
    # `name` or `namespace/name`, either after an optional `kind/`. Empty for all.
    clusters: tuple[str, ...] = ()
    # A saved plan reaches no cluster that was made after it, and sync no namespace that it was not given.
    only: frozenset[Key] | None = None
    # Its workloads. This counts only where `only` is set.
    only_workloads: frozenset[tuple[WorkloadKind, Key]] = frozenset()
    # The companions that had left its source, and of those the ones that it deletes, each with its `before`.
    only_departed: frozenset[ObjectId] = frozenset()
    only_pruned: frozenset[tuple[ObjectId, str]] = frozenset()
    namespaces: frozenset[str] | None = None
    # The kinds that sync's command line names, with --allow-kind or --include-kind.
    allowed_kinds: frozenset[str] = frozenset()
    replace_head: bool = False
    interrupt: bool = False
    prune: bool = False
    allow_empty: bool = False
    max_prune: int = 3
    adopt: bool = False
    create_namespace: bool = False
    # Sync takes its consent from records, keeps off paused clusters, and heals those that left the source.
    continuous: bool = False

    def selects(self, key: Key) -> bool:
        return (self.only is None or key in self.only) and self._reaches("RayCluster", key)

    def selects_workload(self, kind: WorkloadKind, key: Key) -> bool:
        return (self.only is None or (kind, key) in self.only_workloads) and self._reaches(kind, key)

    def _reaches(self, kind: str, key: Key) -> bool:
        if self.namespaces is not None and key.namespace not in self.namespaces:
            return False
        return not self.clusters or any(is_name_of(name, kind, key) for name in self.clusters)


def is_name_of(name: str, kind: str, key: Key) -> bool:
    first, _, rest = name.partition("/")
    plain = (key.name, str(key))
    return name in plain or (first.lower() == kind.lower() and rest in plain)
