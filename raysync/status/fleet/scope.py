"""Which part of Kubernetes a fleet is."""

from msgspec import Struct

from raysync.spec.model import Key
from raysync.state.labels import Owner


class Scope(Struct, frozen=True):
    # Empty for all.
    namespaces: tuple[str, ...]
    state_namespace: str
    app: str | None

    def is_of_app(self, owner: Owner) -> bool:
        return not self.app or owner.app == self.app

    def is_at_home(self, owner: Owner) -> bool:
        """Such an app is shown whole, wherever its workloads run."""
        return self.is_of_app(owner) and (not self.namespaces or owner.state_namespace == self.state_namespace)

    def includes(self, key: Key, owner: Owner) -> bool:
        return self.is_at_home(owner) or (self.is_of_app(owner) and key.namespace in self.namespaces)
