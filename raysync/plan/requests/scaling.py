"""Counts that stand in for Git's for a time. The record keeps Git's, so an override can end while Git is down."""

from datetime import datetime

from raysync.problems import Problem
from raysync.spec.annotations import IGNORE_FIELDS
from raysync.spec.gang import operators_scheduling
from raysync.spec.groups import groups_by_name
from raysync.spec.ignored_fields import ignored_paths
from raysync.spec.kueue.marks import queue_of
from raysync.spec.model import Cluster
from raysync.state.others_fields import OthersFields
from raysync.state.requests import Requests
from raysync.text import some


def overridden_count(requests: Requests, cluster: Cluster, group: str, now: datetime) -> int | None:
    """None unless an override holds. One that a later commit has made impossible does not."""
    for scale in requests.scales:
        if scale.group == group and now < scale.until and not why_not_scaled(cluster, group, scale.replicas):
            return scale.replicas
    return None


def why_not_scaled(cluster: Cluster, name: str, replicas: int) -> Problem | None:
    group = next((each for each in cluster.workers if each.name == name), None)
    if not group:
        return no_such_group(cluster, name)
    if cluster.suspended or groups_by_name(cluster.manifest)[name].get("suspend"):
        return Problem(f"group {name} is suspended", "Remove `suspend` in Git.")
    if cluster.autoscaling:
        return Problem(f"the autoscaler sets the count of group {name}", "Change minReplicas or maxReplicas in Git.")
    if OthersFields({}, {}, tuple(ignored_paths(cluster.manifest).values()), ()).scales(name):
        cause = f"{IGNORE_FIELDS} leaves the count of group {name} to another controller"
        return Problem(cause, "Scale it through that controller.")
    if queue_of(cluster.manifest):
        return Problem("Kueue admits the cluster by its counts", "Change replicas in Git, where a plan shows the cost.")
    if operators_scheduling(cluster).gang:
        return Problem("the cluster is scheduled as a gang, whose size comes from Git", "Change replicas in Git.")
    if replicas < group.min_replicas:
        cause = f"{replicas} is below the minReplicas of group {name}, which is {group.min_replicas}"
        return Problem(cause, "Ask for more, or lower minReplicas in Git.")
    if replicas > group.max_replicas:
        cause = f"{replicas} is above the maxReplicas of group {name}, which is {group.max_replicas}"
        return Problem(cause, "Ask for fewer, or raise maxReplicas in Git.")
    return None


def no_such_group(cluster: Cluster, name: str) -> Problem:
    names = [group.name for group in cluster.workers]
    remedy = f"Name one of: {some(names, 10)}." if names else "Add one in Git."
    return Problem(f"the cluster has no worker group {name}", remedy)
