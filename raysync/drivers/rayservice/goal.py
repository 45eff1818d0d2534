"""The RayService to write: what Git says, spelt so that the operator starts no cluster for what means the same."""

from raysync.document import Json
from raysync.drivers.rayservice.serve import means_the_same
from raysync.merge_patch import merge_patch
from raysync.plan.steps import Stage, Step, Verb
from raysync.plan.workload.context import WorkloadContext
from raysync.plan.workload.service.shape import changing_groups, spelt_like
from raysync.plan.workload.service.view import CLUSTER, ServiceView, Strategy, strategy_of
from raysync.spec.model import Workload
from raysync.spec.workload import SERVE_CONFIG, canonical_workload, workload_from
from raysync.state.kinds import RAYSERVICE

_SECTIONS = ("labels", "annotations")


class Goal:
    """What a live RayService is to become."""

    def __init__(self, context: WorkloadContext, view: ServiceView, wanted: Workload) -> None:
        self._view, self._wanted = view, wanted
        # As it is written.
        self.spec = self._spelt(wanted.manifest["spec"])
        if self._canonical(self.spec)["spec"] != view.workload.manifest["spec"]:
            self.spec = self._as_admitted(context)
        self.workload = workload_from(self._canonical(self.spec), wanted.document)
        self.dropped_keys = {section: keys for section in _SECTIONS if (keys := self._dropped(context, section))}

    @property
    def edits_spec(self) -> bool:
        return bool(self.workload.manifest["spec"] != self._view.workload.manifest["spec"])

    def patch(self) -> Json | None:
        """A merge patch, since an apply cannot remove a field that kubectl or the operator has written too."""
        patch: Json = {"spec": merge_patch(self._view.live.spec, self.spec)} if self.edits_spec else {}
        present = self._view.workload.manifest["metadata"]
        for section in _SECTIONS:
            given = self._wanted.manifest["metadata"].get(section, {})
            edits = {key: value for key, value in given.items() if present.get(section, {}).get(key) != value}
            if edits := edits | dict.fromkeys(self.dropped_keys.get(section, ())):
                patch.setdefault("metadata", {})[section] = edits
        return patch or None

    def _spelt(self, spec: Json) -> Json:
        view = self._view
        origins = [view.newest.origin] if view.newest else []
        # Only an incremental upgrade goes back to the active cluster when its spec returns.
        if view.active and strategy_of(spec) is Strategy.INCREMENTAL:
            origins.append(view.active.origin)
        spellings = (spelt_like(spec[CLUSTER], origin) for origin in (*origins, view.config))
        spelt = {**spec, CLUSTER: next(filter(None, spellings), spec[CLUSTER])}
        # The operator compares this as text, and submits it again if that differs.
        if SERVE_CONFIG in view.live.spec and means_the_same(view.workload, self._wanted):
            spelt[SERVE_CONFIG] = view.live.spec[SERVE_CONFIG]
        return with_required_fields(spelt)

    def _as_admitted(self, context: WorkloadContext) -> Json:
        """What a webhook adds to every write is no drift, and no reason for a new cluster."""
        live = self._view.live
        # At any version, since the operator keeps writing the status and a conflict would hide the answer.
        body = {"metadata": {"uid": live.resource.uid}, "spec": merge_patch(live.spec, self.spec)}
        admitted = context.lookups.admitted(Step(Verb.PATCH, RAYSERVICE, context.key, Stage.HEAD, body))
        return self._spelt(self._canonical(admitted["spec"])["spec"]) if admitted else self.spec

    def _canonical(self, spec: Json) -> Json:
        return canonical_workload({**self._wanted.manifest, "spec": spec}, "")

    def _dropped(self, context: WorkloadContext, section: str) -> list[str]:
        recorded = context.recorded.manifest["metadata"].get(section, {}) if context.recorded else {}
        once_given = {*recorded, *self._view.memory.dropped_keys.get(section, ())}
        present = self._view.workload.manifest["metadata"].get(section, {})
        return sorted((once_given & present.keys()) - self._wanted.manifest["metadata"].get(section, {}).keys())


def with_required_fields(spec: Json) -> Json:
    """Older CRDs require rayStartParams. Newer operators hash an empty one as they do none."""
    return {**spec, CLUSTER: changing_groups(spec[CLUSTER], lambda _, group: {"rayStartParams": {}, **group})}
