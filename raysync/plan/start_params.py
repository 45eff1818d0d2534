"""Warns of pods that an earlier release started with a substitution in a start parameter left as literal text."""

from raysync.plan.context import ClusterContext
from raysync.problems import Problem, warning
from raysync.render.pod.params import substituted_params
from raysync.spec.model import Cluster
from raysync.text import group_title, some


def unsubstituted(group: str, params: list[str]) -> Problem:
    return warning(
        f"an earlier raysync escaped the substitution in the start parameter {some(params)} of {group_title(group)}, "
        "so Ray got it as literal text",
        "That counts as up to date, and restarts no pod, until the group's template next changes.",
    )


def pods_started_unsubstituted(context: ClusterContext, cluster: Cluster) -> list[Problem]:
    """For pods that raysync made itself."""
    found = []
    for group in cluster.groups:
        if params := substituted_params(group.template):
            current = (pod for pod in context.pods if pod.alive and pod.hash == group.template.hash)
            if any(not pod.substitutes for pod in current):
                found.append(unsubstituted(group.name, params))
    return found
