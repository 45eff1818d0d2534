"""The parts of a live RayCluster that are Kueue's or another controller's.

Planning sees the RayCluster without them, so they are never compared or hashed. Each write gets them back.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from raysync.document import Json
from raysync.spec.canonical_form import canonical, pod_of
from raysync.spec.groups import groups_by_name, with_groups
from raysync.spec.ignored_fields import Path, is_replica_count, overlap, with_values_of
from raysync.spec.kueue import additions, marks
from raysync.spec.kueue.additions import Entry
from raysync.spec.kueue.edits import COMPARED_FIELDS, Standing
from raysync.state import labels


@dataclass(frozen=True)
class OthersFields:
    # The RayCluster as the server holds it, and as Git would have it.
    stored: Json
    ours: Json
    # The fields that are another controller's whole.
    paths: tuple[Path, ...]
    # The ignored fields to which Git has given new values, as the annotation spells them.
    unapplied: tuple[str, ...] = ()
    # None without a queue label.
    standing: Standing | None = None
    # By group, what Kueue has added to its template.
    added: Mapping[str, list[Entry]] = field(default_factory=dict)

    @property
    def is_elastic(self) -> bool:
        return marks.is_elastic(self.stored)

    def scales(self, group: str) -> bool:
        """Whether another controller sets the group's replicas."""
        count = ("spec", "workerGroupSpecs", group, "replicas")
        return any(is_replica_count(path) and overlap(path, count) for path in self.paths)

    def hidden_in(self, body: Json) -> Json:
        """`body`, a RayCluster from the server, as it would be if no other controller had written to it."""

        def unadmitted(name: str, group: Json) -> Json:
            entries = self.added.get(name)
            return group | {"template": additions.without(group["template"], entries)} if entries else group

        return with_values_of(with_groups(body, unadmitted), self.ours, self._substituted)

    def restored_to(self, body: Json, *, requeue: bool = False) -> Json:
        """`body`, a RayCluster to be written, with their parts as they are stored. A requeue ends the admission."""
        before = groups_by_name(self.hidden_in(self.stored))

        def admitted(name: str, group: Json) -> Json:
            entries = self.added.get(name, [])
            # On an eviction Kueue puts back the entries that it first saw, which Git may have dropped since.
            is_rewritten = self.standing is Standing.WAITING and group["template"] != before.get(name, {}).get(
                "template"
            )
            if requeue or is_rewritten:
                entries = []
            # Kueue adds this gate only at creation, and refuses any later write that lacks it.
            entries = [*entries, additions.ELASTIC_GATE] if self.is_elastic else entries
            unique = {entry.name: entry for entry in entries}.values()
            return group | {"template": additions.with_entries(group["template"], unique)}

        restored = with_values_of(with_groups(body, admitted), self.stored, self._substituted)
        if requeue:
            return restored | {"spec": restored["spec"] | {"suspend": True}}
        return self._spelt_as_admitted(restored) if self.standing is Standing.ADMITTED else restored

    def _spelt_as_admitted(self, body: Json) -> Json:
        """Kueue stops a cluster whose containers are only respelt, as by dropping `securityContext: {}`."""
        stored = groups_by_name(self.stored)
        old, new = (groups_by_name(canonical(each, "")) for each in (self.stored, body))

        def respelt(name: str, group: Json) -> Json:
            if name not in stored:
                return group
            same = [each for each in COMPARED_FIELDS if pod_of(old[name]).get(each) == pod_of(new[name]).get(each)]
            return with_values_of(group, stored[name], [("template", "spec", each) for each in same])

        return with_groups(body, respelt)

    @property
    def _substituted(self) -> list[Path]:
        """Planning has to see the real counts."""
        return [path for path in self.paths if not is_replica_count(path)]


def own_entries(manifest: Json) -> dict[str, list[str]]:
    """By group, the names of the entries that its template has where Kueue may add more."""
    return {name: additions.entry_names(group.get("template", {})) for name, group in groups_by_name(manifest).items()}


def own_entries_note(manifest: Json) -> dict[str, str]:
    """The annotation raysync.dev/own-entries, a stored format. The record will not do: it can be a write ahead."""
    return {labels.OWN_ENTRIES: json.dumps(own_entries(manifest), separators=(",", ":"), sort_keys=True)}


def noted_own_entries(annotations: Mapping[str, str]) -> dict[str, list[str]] | None:
    try:
        note = json.loads(annotations[labels.OWN_ENTRIES])
        return {group: list(map(str, names)) for group, names in note.items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
