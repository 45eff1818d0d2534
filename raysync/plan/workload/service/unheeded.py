"""Edits to the Serve config that reach a running Ray Serve, and that it disregards."""

from raysync.plan.workload.service.serve_config import applications_of, deployments_of, is_rebuilt, settings_of
from raysync.plan.workload.service.view import Child, ServiceView
from raysync.spec.model import Workload
from raysync.state.rayservice_memory import ServeLeftovers

# Serve reads these when it starts, and after that only logs that they differ.
READ_AT_START = ("proxy_location", "http_options", "grpc_options")


def leftovers_after(view: ServiceView, wanted: Workload, cluster: Child) -> ServeLeftovers | None:
    """What Serve will still have of earlier configs once it has been given `wanted`."""
    known = view.memory.leftovers
    if not known or known.cluster_uid != cluster.resource.uid:
        reported = view.live.pending or view.live.active
        if not reported or not reported.applications:
            return None  # Serve has not started there.
        known = ServeLeftovers(cluster.resource.uid, {}, ())
    before, after = settings_of(view.workload), settings_of(wanted)
    started_with = {key: known.settings.get(key, before.get(key)) for key in READ_AT_START}
    settings = {key: value for key, value in started_with.items() if value != after.get(key)}
    options = _options_left_over(view.workload, wanted, known.options)
    return ServeLeftovers(cluster.resource.uid, settings, options) if settings or options else None


def _options_left_over(
    old: Workload, new: Workload, known: tuple[tuple[str, str, str], ...]
) -> tuple[tuple[str, str, str], ...]:
    """Serve lays a deployment's new options over its present ones, not over those in the code."""
    before, after = applications_of(old), applications_of(new)
    kept = {name for name in before.keys() & after.keys() if not is_rebuilt(before[name], after[name])}
    given = {
        (name, deployment, option)
        for name in kept
        for deployment, options in deployments_of(before[name]).items()
        for option in options
    }
    return tuple(
        (name, deployment, option)
        for name, deployment, option in sorted({*given, *known})
        if name in kept and option not in deployments_of(after[name]).get(deployment, {})
    )
