"""The Serve config inside a RayService: how two differ, and what Ray Serve does about that in a running cluster."""

from collections.abc import Iterator

from raysync.document import Json
from raysync.plan.diff import field_changes
from raysync.plan.model import Action, DeploymentEffect, FieldChange
from raysync.plan.workload.service.serve_config import (
    APPLICATIONS,
    DEPLOYMENTS,
    applications_of,
    deployments_of,
    differs,
    is_rebuilt,
    settings_of,
)
from raysync.spec.model import Workload
from raysync.spec.workload import SERVE_CONFIG
from raysync.text import one_line

# A replica's actor is made with these. Serve passes any other option on to the running replicas.
_ACTOR_OPTIONS = (
    "ray_actor_options",
    "placement_group_bundles",
    "placement_group_strategy",
    "placement_group_bundle_label_selector",
    "max_replicas_per_node",
)


def means_the_same(old: Workload, new: Workload) -> bool:
    if old.manifest["spec"].get(SERVE_CONFIG) == new.manifest["spec"].get(SERVE_CONFIG):
        return True
    return not differs([settings_of(old), applications_of(old)], [settings_of(new), applications_of(new)])


def serve_changes(old: Workload, new: Workload) -> list[FieldChange]:
    if means_the_same(old, new):
        return []
    return field_changes({SERVE_CONFIG: _listed(old)}, {SERVE_CONFIG: _listed(new)})


def deployment_effects(old: Workload, new: Workload, reported: dict[str, list[str]]) -> list[DeploymentEffect]:
    """`reported` names each application's running deployments, which the config need not list."""
    before, after = applications_of(old), applications_of(new)
    effects = []
    for name, application in after.items():
        if name not in before:
            effects.append(DeploymentEffect(one_line(name), None, Action.CREATE))
        elif differs(application, before[name]):
            effects += _application_effects(name, before[name], application, reported.get(name, []))
    return effects + [DeploymentEffect(one_line(name), None, Action.DELETE) for name in before if name not in after]


def _application_effects(name: str, old: Json, new: Json, reported: list[str]) -> Iterator[DeploymentEffect]:
    title, before, after = one_line(name), deployments_of(old), deployments_of(new)
    if is_rebuilt(old, new):
        yield DeploymentEffect(title, None, Action.UPDATE, restarts_replicas=True)
        for deployment in dict.fromkeys([*after, *reported]):
            yield DeploymentEffect(title, one_line(deployment), Action.UPDATE, restarts_replicas=True)
        return
    if {**old, DEPLOYMENTS: None} != {**new, DEPLOYMENTS: None}:
        yield DeploymentEffect(title, None, Action.UPDATE)
    for deployment, options in after.items():
        if edited := [key for key, value in options.items() if differs(before.get(deployment, {}).get(key), value)]:
            restarts = any(key in _ACTOR_OPTIONS for key in edited)
            yield DeploymentEffect(title, one_line(deployment), Action.UPDATE, restarts)


def _listed(service: Workload) -> Json:
    """In the form that diffs show by name. Sorted, since the order means nothing."""

    def named(items: dict[str, Json]) -> list[Json]:
        return [{"name": name, **items[name]} for name in sorted(items)]

    applications = applications_of(service)
    listed = {name: {**each, DEPLOYMENTS: named(deployments_of(each))} for name, each in applications.items()}
    return {**settings_of(service), APPLICATIONS: named(listed)}
