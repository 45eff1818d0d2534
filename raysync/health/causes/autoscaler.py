"""An autoscaler that may not scale: the operator's RoleBinding still names the head's earlier service account."""

from collections.abc import Iterator

from raysync.health.evidence import Evidence
from raysync.health.model import Cause, Code, cause
from raysync.plan.lookups import Forbidden
from raysync.spec.cluster import shortened
from raysync.state import labels
from raysync.state.kinds import AUTOSCALER_BINDING
from raysync.state.made_once import Part, autoscaler_account, binds, noted_parts


def unbound_autoscaler(evidence: Evidence) -> Iterator[Cause]:
    context = evidence.context
    raycluster = context.driver.source_of_pods(context)
    if not raycluster or not (account := autoscaler_account(raycluster.manifest)):
        return
    namespace, name = context.key.namespace, shortened(context.key.name)
    try:
        bindings = context.lookups.listing(AUTOSCALER_BINDING, namespace, labels.RAY_CLUSTER)
        is_outdated = any(each["metadata"]["name"] == name and not binds(each, account) for each in bindings)
    except Forbidden:
        is_outdated = Part.ROLE_BINDING in noted_parts(raycluster)
    if is_outdated:
        summary = f"autoscaling will stop: the RoleBinding {name} does not name the head's account {account}"
        # A changed annotation wakes the operator, which otherwise looks every five minutes.
        step = (
            f"Have the operator make it anew: kubectl delete rolebinding -n {namespace} {name} && "
            f"kubectl annotate raycluster -n {namespace} {context.key.name} {labels.OUTDATED}-"
        )
        yield cause(Code.AUTOSCALER_UNBOUND, summary, (), step)
