"""Runs the stand-in for the KubeRay operator on Kubernetes in memory, where it can be slow and a write behind."""

from contextlib import suppress

from raysync.spec import Key
from raysync.state.kinds import AUTOSCALER_BINDING, HEAD_INGRESS, POD, RAYCLUSTER, SECRET, SERVICE, Kind
from tests.support.kube import plural_of
from tests.support.simulated_kubernetes import Conflict
from tests.support.stand_in import NEWEST, reconcile

_ROLE = Kind("rbac.authorization.k8s.io/v1", "Role", "roles")
_KINDS = {kind.plural: kind for kind in (POD, RAYCLUSTER, SECRET, SERVICE, _ROLE, AUTOSCALER_BINDING, HEAD_INGRESS)}
_MANAGER = "kuberay-operator"
_LAG_CHANCE = 0.4


class SimulatedOperator:
    """With `chance`, a random.Random, it lags at random. Without, it is prompt unless a test sets `behind`."""

    def __init__(self, kubernetes, chance=None):
        self.release = NEWEST
        self.behind = False  # While set, it does not see the latest write of a RayCluster.
        self._kubernetes, self._chance, self._client = kubernetes, chance, _Client(kubernetes)
        # For each RayCluster, the version that the operator acts on and the one that it has yet to see.
        self._seen, self._unseen = {}, {}

    def notice(self):
        """Call it after each write. An operator that has yet to see the write before catches up with that one."""
        clusters = self._kubernetes.all(RAYCLUSTER)
        self._seen = {key: body for key, body in self._seen.items() if key in clusters}
        self._unseen = {key: body for key, body in self._unseen.items() if key in clusters}
        for key, body in clusters.items():
            latest = self._unseen.get(key) or self._seen.get(key)
            if not latest or _spec_version(latest) != _spec_version(body):
                self._seen[key], self._unseen[key] = latest, body

    def take_turn(self):
        """Says whether it did anything, or has catching up to do."""
        self.notice()
        writes, lagging = self._kubernetes.writes, self._lags()
        if not self.behind and not lagging:
            self._seen = self._kubernetes.all(RAYCLUSTER)
            self._unseen = {}
        for cluster in filter(None, self._seen.values()):
            reconcile(self._client, cluster, self._kubernetes.name_suffix, self.release)
        return self._kubernetes.writes > writes or (lagging and bool(self._unseen))

    def maybe_cut_in(self):
        """Between two steps of one plan."""
        self.notice()
        if self._chance and self._chance.random() < 0.5:
            self.take_turn()

    def _lags(self):
        return bool(self._chance) and self._chance.random() < _LAG_CHANCE


def _spec_version(cluster):
    return cluster["metadata"]["uid"], cluster["metadata"]["generation"]


class _Client:
    """The part of tests.support.kube.Kube that the stand-in calls."""

    def __init__(self, kubernetes):
        self._kubernetes = kubernetes

    def get(self, plural, name, namespace):
        return self._kubernetes.get(_KINDS[plural], Key(namespace, name))

    def list(self, plural, namespace, selector):
        wanted = dict(term.split("=") for term in selector.split(",")).items()
        return [
            body
            for key, body in sorted(self._kubernetes.all(_KINDS[plural]).items())
            if key.namespace == namespace and wanted <= body["metadata"].get("labels", {}).items()
        ]

    def create(self, body, namespace):
        self._kubernetes.create(_KINDS[plural_of(body["kind"])], namespace, body, _MANAGER)

    def patch(self, plural, name, namespace, patch, _subresource):
        self._kubernetes.patch(_KINDS[plural], Key(namespace, name), patch, _MANAGER)

    def delete(self, plural, name, namespace):
        with suppress(Conflict):  # It is gone already.
            self._kubernetes.delete(_KINDS[plural], Key(namespace, name))
