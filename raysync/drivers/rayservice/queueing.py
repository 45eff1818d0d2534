"""A RayService under Kueue, which suspends its rayClusterConfig and adds to the templates on admission."""

from raysync.document import Json
from raysync.plan.model import Suspension
from raysync.plan.workload.context import WorkloadContext
from raysync.plan.workload.service.shape import changing_groups, groups_in
from raysync.plan.workload.service.view import CLUSTER, ServiceView
from raysync.spec.kueue import additions, marks
from raysync.spec.model import Workload


def with_kueues_part(context: WorkloadContext, view: ServiceView, wanted: Workload) -> Json:
    """The spec of `wanted`. Taking Kueue's additions out would start a second cluster."""
    spec: Json = wanted.manifest["spec"]
    if not marks.queue_of(view.workload.manifest):
        return spec
    live = view.workload.manifest["spec"].get(CLUSTER, {})
    config = {**spec[CLUSTER], "suspend": True} if live.get("suspend") else spec[CLUSTER]
    if not marks.has_admission_marks({"spec": live}):
        return {**spec, CLUSTER: config}
    present = groups_in(live)
    written = groups_in((context.recorded or wanted).manifest["spec"][CLUSTER])

    def admit(name: str, group: Json) -> Json:
        authors = additions.entry_names(written.get(name, {}).get("template", {}))
        added = additions.added_to(present.get(name, {}).get("template", {}), authors)
        return {**group, "template": additions.with_entries(group["template"], added)}

    return {**spec, CLUSTER: changing_groups(config, admit)}


def waiting_in_queue(view: ServiceView) -> Suspension | None:
    queue = marks.queue_of(view.workload.manifest)
    config = view.newest.spec if view.newest else view.config
    return Suspension(queue) if queue and config.get("suspend") else None
