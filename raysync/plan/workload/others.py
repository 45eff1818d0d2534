"""What Kueue, admission and other controllers own of a live workload. It is never compared, and each write keeps it."""

from dataclasses import dataclass

from raysync.document import Json
from raysync.lazy import lazy
from raysync.plan.model import Suspension
from raysync.spec.groups import groups_by_name
from raysync.spec.ignored_fields import SUSPEND, Path, ignored_paths, with_values_of
from raysync.spec.kueue import marks
from raysync.spec.kueue.additions import added_to
from raysync.spec.kueue.edits import Standing, Upheaval, standing_of, upheaval_of
from raysync.spec.model import Workload, WorkloadKind
from raysync.spec.workload import CLUSTER_FIELD, canonical_workload
from raysync.state.others_fields import OthersFields, noted_own_entries, own_entries
from raysync.state.snapshot import Object
from raysync.values import replace

_NESTED = CLUSTER_FIELD[WorkloadKind.SERVICE]
_MANAGED_BY: Path = ("spec", "managedBy")


def as_kueue_reads(service: Json) -> Json:
    """A RayService in the form that spec/kueue takes."""
    return {"metadata": service["metadata"], "spec": service["spec"].get(_NESTED) or {}}


def suspension(kind: WorkloadKind, live: Object | None) -> Suspension | None:
    if not live or not (queue := marks.queue_of(live.body)):
        return None
    spec = as_kueue_reads(live.body)["spec"] if kind is WorkloadKind.SERVICE else live.body["spec"]
    return Suspension(queue) if spec.get("suspend") else None


def job_without_ignored_fields(live: Object, wanted: Workload) -> Object:
    """With the source's values in them, so that nothing there looks changed. Its rules mind `suspend` themselves."""
    paths = [path for path in ignored_paths(wanted.manifest).values() if path != SUSPEND]
    return replace(live, body=with_values_of(live.body, wanted.manifest, paths)) if paths else live


@dataclass(frozen=True)
class SharedService:
    """A live RayService, and the manifest that raysync gave it last or is about to."""

    live: Object
    ours: Json

    def keeping_theirs(self, manifest: Json, *, requeue: bool = False) -> Json:
        """`manifest` as it would be stored. A requeue ends the admission."""
        paths = list(ignored_paths(manifest).values())
        if self._kueues:
            paths += [_MANAGED_BY] if self.live.body["spec"].get("managedBy") == marks.MULTIKUEUE else []
            nested = self._kueues.restored_to(as_kueue_reads(manifest), requeue=requeue)["spec"]
            manifest = {**manifest, "spec": {**manifest["spec"], _NESTED: nested}}
        return with_values_of(manifest, self.live.body, paths)

    def upheaval(self, manifest: Json) -> Upheaval | None:
        """What writing `manifest` costs under Kueue."""
        if not (marks.queue_of(manifest) or self._kueues) or self.live.terminating:
            return None
        stored = as_kueue_reads(canonical_workload(self.live.body, ""))
        edited = as_kueue_reads(with_values_of(manifest, self.live.body, ignored_paths(manifest).values()))
        if not (kueues := self._kueues):
            return upheaval_of(stored, edited, Standing.UNCLAIMED, {}, elastic=False)
        assert kueues.standing
        return upheaval_of(kueues.hidden_in(stored), edited, kueues.standing, kueues.added, elastic=kueues.is_elastic)

    @lazy
    def _kueues(self) -> OthersFields | None:
        if not marks.queue_of(self.live.body):
            return None
        stored, ours = as_kueue_reads(self.live.body), as_kueue_reads(self.ours)
        standing = standing_of(stored, [editor.manager for editor in self.live.editors])
        own = noted_own_entries(self.live.annotations) or own_entries(ours)
        # Until Kueue has touched it, whatever was added is somebody's edit.
        groups = {} if standing is Standing.UNCLAIMED else groups_by_name(stored)
        added = {name: added_to(group.get("template") or {}, own.get(name, ())) for name, group in groups.items()}
        return OthersFields(stored, ours, (SUSPEND,), standing=standing, added=added)
