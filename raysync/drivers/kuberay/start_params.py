"""Start parameters that an earlier release escaped keep that spelling until their group changes."""

from raysync.document import Json
from raysync.plan.context import ClusterContext
from raysync.plan.start_params import unsubstituted
from raysync.problems import Problem
from raysync.render.pod.params import substituted_params
from raysync.render.raycluster import as_literal, for_operator, shell_safe
from raysync.spec.groups import with_groups
from raysync.spec.model import Cluster, Group


def as_sent(context: ClusterContext, cluster: Cluster) -> Json:
    """The manifest to give the operator. Respelling a parameter would restart every pod under Recreate."""
    escaped = {group.name: _still_escaped(context, group) for group in cluster.groups}

    def respelt(name: str, group: Json) -> Json:
        return group | {"rayStartParams": group["rayStartParams"] | escaped[name]} if escaped.get(name) else group

    return with_groups(for_operator(cluster.manifest), respelt)


def escaping_warnings(context: ClusterContext, cluster: Cluster) -> list[Problem]:
    warnings = []
    for group in cluster.groups:
        escaped = _still_escaped(context, group)
        if params := [name for name in substituted_params(group.template) if name in escaped]:
            warnings.append(unsubstituted(group.name, params))
    return warnings


def _still_escaped(context: ClusterContext, group: Group) -> dict[str, str]:
    raycluster = context.raycluster
    if not raycluster or (raycluster.mark(group.name) or context.baseline.get(group.name)) != group.template.hash:
        return {}
    live = raycluster.groups.get(group.name, {}).get("rayStartParams") or {}
    given = group.template.body.get("rayStartParams", {}).items()
    return {name: live[name] for name, value in given if live.get(name) == as_literal(value) != shell_safe(value)}
