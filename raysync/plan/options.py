"""What the user chose for this run. None of it shapes a pod."""

from dataclasses import dataclass

from raysync.spec.model import Key, WorkloadKind
from raysync.state.labels import Owner


@dataclass(frozen=True, slots=True)
class Options:
    owner: Owner
    namespace: str
    driver: str = "auto"
    # `name` or `namespace/name`. Empty for all.
    clusters: tuple[str, ...] = ()
    # A saved plan reaches no cluster that was made after it, and sync no namespace that it was not given.
    only: frozenset[Key] | None = None
    # Its workloads. This counts only where `only` is set.
    only_workloads: frozenset[tuple[WorkloadKind, Key]] = frozenset()
    namespaces: frozenset[str] | None = None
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
        if self.only is not None and key not in self.only:
            return False
        return self._reaches(key)

    def selects_workload(self, kind: WorkloadKind, key: Key) -> bool:
        if self.only is not None and (kind, key) not in self.only_workloads:
            return False
        return self._reaches(key)

    def _reaches(self, key: Key) -> bool:
        if self.namespaces is not None and key.namespace not in self.namespaces:
            return False
        return not self.clusters or key.name in self.clusters or str(key) in self.clusters
