"""A RayCluster's spec without its counts: what Git wants of it, and whether the live one is that."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from raysync.document import Json
from raysync.plan.kuberay.counts import COUNT_KEYS
from raysync.plan.matching import includes
from raysync.render.raycluster import for_operator, groups_by_name
from raysync.spec.model import HEAD, Cluster
from raysync.state import labels
from raysync.state.operated import Operated
from raysync.state.record import digest

# The fields beside the groups. No group can have this name.
REST = ""


def parts_of(manifest: Json) -> dict[str, Json]:
    """Each group, and the rest, without anything that scaling or suspending changes."""
    rest = {k: v for k, v in manifest["spec"].items() if k not in ("headGroupSpec", "workerGroupSpecs", "suspend")}
    groups = groups_by_name(manifest).items()
    return {REST: rest} | {name: {k: v for k, v in group.items() if k not in COUNT_KEYS} for name, group in groups}


@dataclass(frozen=True)
class Shape:
    cluster: Cluster
    operated: Operated | None
    baseline: Mapping[str, str]

    @cached_property
    def wanted(self) -> dict[str, Json]:
        return parts_of(for_operator(self.cluster.manifest))

    @cached_property
    def live(self) -> dict[str, Json]:
        return parts_of(self.operated.manifest) if self.operated else {}

    @cached_property
    def marks(self) -> dict[str, str]:
        """An adopted template gets its mark only when it changes, so that adoption leaves the spec alone."""
        hashes = {group.name: group.template.hash for group in self.cluster.groups}
        return {name: "" if self.baseline.get(name) == each else each for name, each in hashes.items()}

    @cached_property
    def digest(self) -> str:
        return digest([self.wanted, self.marks])

    @cached_property
    def changed(self) -> frozenset[str]:
        """The parts that have to be written, added or removed."""
        operated = self.operated
        if not operated:
            return frozenset(self.wanted)
        differing = {name for name in self.wanted.keys() | self.live.keys() if not self._same(name)}
        # If this very shape was written and nobody has written since, a webhook made the difference.
        if differing and operated.applied.shape == self.digest and not operated.resource.other_editors:
            return frozenset(n for n in differing if not includes(self.live.get(n), self.wanted.get(n), values=False))
        return frozenset(differing)

    def spec(self, counts: Mapping[str, Json], suspend: bool) -> Json:
        """Unchanged parts keep their live spelling and order, which the operator's Recreate hash depends on."""
        operated = self.operated
        stored = parts_of(operated.resource.body) if operated else {}
        parts = {name: self._marked(name) if name in self.changed else stored[name] for name in self.wanted}
        order = [name for name in dict.fromkeys([*stored, *parts]) if name in counts]
        spec = {**parts[REST], "headGroupSpec": parts[HEAD], "workerGroupSpecs": [parts[n] | counts[n] for n in order]}
        # Only `false` resumes a cluster. Leaving the field out does not.
        if suspend or (operated and "suspend" in operated.spec):
            spec["suspend"] = suspend
        return spec

    def _same(self, name: str) -> bool:
        marked_alike = name == REST or (self.operated is not None and self.operated.mark(name) == self.marks.get(name))
        return marked_alike and self.live.get(name) == self.wanted.get(name)

    def _marked(self, name: str) -> Json:
        part = self.wanted[name]
        if name == REST:
            return part
        template = part["template"]
        if mark := self.marks[name]:
            metadata = template.get("metadata", {})
            annotations = {**metadata.get("annotations", {}), labels.HASH: mark}
            template = {**template, "metadata": {**metadata, "annotations": annotations}}
        # Older CRDs require rayStartParams.
        return {"rayStartParams": {}, **part, "template": template}
