"""A RayCluster's spec without its counts: what Git wants of it, and whether the live one is that."""

from collections.abc import Mapping
from dataclasses import dataclass

from raysync.document import Json
from raysync.drivers.kuberay.admission import by_admission
from raysync.drivers.kuberay.gang import template_policy
from raysync.drivers.kuberay.parts import REST, parts_of
from raysync.drivers.kuberay.start_params import as_sent
from raysync.lazy import lazy
from raysync.plan.context import ClusterContext
from raysync.plan.matching import includes
from raysync.spec.annotations import YUNIKORN_POLICY
from raysync.spec.model import HEAD, Cluster
from raysync.state import labels
from raysync.state.raycluster import LiveRayCluster
from raysync.state.record import digest


@dataclass(frozen=True)
class Shape:
    """Compares the wanted spec with the live one part by part, and builds the spec to write."""

    context: ClusterContext
    cluster: Cluster
    # Groups that stay as they are stored for now.
    held: frozenset[str] = frozenset()

    @property
    def raycluster(self) -> LiveRayCluster | None:
        return self.context.raycluster

    @lazy
    def wanted(self) -> dict[str, Json]:
        return parts_of(as_sent(self.context, self.cluster))

    @lazy
    def live(self) -> dict[str, Json]:
        return parts_of(self.raycluster.manifest) if self.raycluster else {}

    @lazy
    def marks(self) -> dict[str, str]:
        """An adopted template gets its mark only when it changes, so that adoption leaves the spec alone."""
        hashes = {group.name: group.template.hash for group in self.cluster.groups}
        raycluster, baseline = self.raycluster, self.context.baseline
        unmarked = {name for name in raycluster.groups if not raycluster.mark(name)} if raycluster else set()
        return {name: "" if name in unmarked and baseline.get(name) == each else each for name, each in hashes.items()}

    @lazy
    def policy(self) -> str:
        return template_policy(self.cluster)

    @lazy
    def digest(self) -> str:
        return digest([self.wanted, self.marks, *sorted(self.held), *filter(None, [self.policy])])

    @lazy
    def changed(self) -> frozenset[str]:
        """The parts that have to be written, added or removed."""
        raycluster = self.raycluster
        if not raycluster:
            return frozenset(self.wanted)
        differing = frozenset(n for n in self.wanted.keys() | self.live.keys() if not self._same(n)) - self.held
        # If this very shape was written and nobody has written since, a webhook made the difference.
        if differing and raycluster.applied.shape == self.digest and not raycluster.resource.other_editors:
            return frozenset(n for n in differing if not includes(self.live.get(n), self.wanted.get(n), values=False))
        doubtful = {name for name in differing if self._marked_alike(name)}
        return differing - (doubtful & by_admission(self.context, self.cluster)) if doubtful else differing

    def spec(self, counts: Mapping[str, Json], suspend: bool) -> Json:
        """Unchanged parts keep their live spelling and order, which the operator's Recreate hash depends on."""
        raycluster = self.raycluster
        stored = parts_of(raycluster.resource.body) if raycluster else {}
        parts = stored | {name: self._marked(name) for name in self.wanted if name in self.changed}
        groups = [self._spelt(name) | parts[name] | counts[name] for name in parts if name in counts]
        spec = {**parts[REST], "headGroupSpec": parts[HEAD], "workerGroupSpecs": groups}
        # Only `false` resumes a cluster. Leaving the field out does not.
        if suspend or (raycluster and "suspend" in raycluster.spec):
            spec["suspend"] = suspend
        return spec

    def _spelt(self, name: str) -> Json:
        """To the operator's hash, `false` is not the same as no field."""
        live = self.raycluster.groups.get(name, {}) if self.raycluster else {}
        return {"suspend": False} if live.get("suspend") is False else {}

    def _same(self, name: str) -> bool:
        if not self._marked_alike(name):
            return False
        # An adopted group keeps its start parameters as they were written, unescaped.
        adopted = name != REST and not self.marks[name]
        live = self.live.get(name)
        return live == self.wanted[name] or (adopted and live == parts_of(self.cluster.manifest)[name])

    def _marked_alike(self, name: str) -> bool:
        raycluster = self.raycluster
        if name == REST or not raycluster or raycluster.mark(name) != self.marks.get(name):
            return name == REST
        own = self.wanted[name]["template"].get("metadata", {}).get("annotations", {}).get(YUNIKORN_POLICY, "")
        return not self.marks[name] or raycluster.mark(name, YUNIKORN_POLICY) == (self.policy or own)

    def _marked(self, name: str) -> Json:
        part = self.wanted[name]
        if name == REST:
            return part
        template = part["template"]
        if mark := self.marks[name]:
            metadata = template.get("metadata", {})
            annotations = {**metadata.get("annotations", {}), labels.HASH: mark}
            annotations |= {YUNIKORN_POLICY: self.policy} if self.policy else {}
            template = {**template, "metadata": {**metadata, "annotations": annotations}}
        # Older CRDs require rayStartParams.
        return {"rayStartParams": {}, **part, "template": template}
