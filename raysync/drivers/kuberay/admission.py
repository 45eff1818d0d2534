"""Tells what a mutating webhook did to a RayCluster from what somebody edited, by asking the server to do it again."""

from raysync.document import Json
from raysync.drivers.kuberay.others import keeping_others
from raysync.drivers.kuberay.parts import REST, parts_of
from raysync.drivers.kuberay.start_params import as_sent
from raysync.merge_patch import merge_patch
from raysync.plan.context import ClusterContext
from raysync.plan.steps import Stage, Step, Verb
from raysync.render.raycluster import as_in_git
from raysync.spec import canonical
from raysync.spec.groups import with_groups
from raysync.spec.model import Cluster
from raysync.state.kinds import RAYCLUSTER


def by_admission(context: ClusterContext, cluster: Cluster) -> frozenset[str]:
    """The parts that differ from `cluster`'s, yet would be as they are if it were written."""
    raycluster = context.raycluster
    assert raycluster
    sent = as_sent(context, cluster)
    live, wanted = parts_of(raycluster.manifest), parts_of(sent)
    differing = [name for name in wanted if name in live and live[name] != wanted[name]]
    if not differing or raycluster.parent:
        return frozenset()
    # Older CRDs require rayStartParams.
    spec = with_groups(sent, lambda _name, group: {"rayStartParams": {}, **group})["spec"]
    patch = {"metadata": {"uid": raycluster.resource.uid}, "spec": merge_patch(raycluster.spec, spec)}
    trial = keeping_others(context, Step(Verb.PATCH, RAYCLUSTER, context.key, Stage.HEAD, patch))
    stored = context.lookups.admitted(trial)
    if stored and raycluster.others:
        stored = raycluster.others.hidden_in(stored)
    admitted = parts_of(canonical(stored, "")) if stored else {}
    return frozenset(name for name in differing if admitted.get(name) == live[name])


def as_written(context: ClusterContext, cluster: Cluster) -> Json:
    """The live manifest, spelt as `cluster` is wherever only escaping or admission makes it differ."""
    assert context.raycluster
    manifest = as_in_git(context.raycluster.manifest, cluster.manifest)
    excused = by_admission(context, cluster)
    if not excused:
        return manifest
    live, wanted = parts_of(manifest), parts_of(cluster.manifest)

    def restored(name: str, whole: Json) -> Json:
        return {k: v for k, v in whole.items() if k not in live[name]} | wanted[name] if name in excused else whole

    return with_groups(manifest | {"spec": restored(REST, manifest["spec"])}, restored)
