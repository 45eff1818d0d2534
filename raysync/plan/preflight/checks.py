"""Finds out before anything is deleted whether the new pods would be admitted, fit and start."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from raysync import render
from raysync.document import Json
from raysync.plan.context import ClusterContext
from raysync.plan.desired import DesiredCluster
from raysync.plan.lookups import Admission, Forbidden
from raysync.plan.model import Action, Block, ObjectEffect, Reason
from raysync.plan.namespaces import is_declared
from raysync.plan.preflight.node_fit import why_no_node_fits
from raysync.plan.preflight.quota import Pods, check_quotas
from raysync.plan.preflight.successors import quota_shortfalls, replaced_by_change, replaced_unchanged, running_pods
from raysync.plan.references import references
from raysync.problems import Problem, warning
from raysync.spec.model import HEAD, Cluster, Group, Key, Template
from raysync.spec.resources import Amounts
from raysync.state.kinds import LIMIT_RANGE, NAMESPACE, NODE, QUOTA, SECRET, SERVICE_ACCOUNT, Kind
from raysync.state.record import digest
from raysync.text import group_title


@dataclass(slots=True)
class Preflight:
    """What the checks found."""

    blocks: list[Block] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    objects: list[ObjectEffect] = field(default_factory=list)
    growth: Amounts = field(default_factory=dict)
    # False if a template that is already recorded was rejected, so that falling back on the record is not enough.
    may_roll: bool = True
    # By hash, the pod specs that were looked at, as admission left them.
    admitted_specs: dict[str, Json] = field(default_factory=dict)


def preflight(context: ClusterContext, cluster: Cluster, desired: DesiredCluster) -> Preflight:
    recorded = {group.template.hash: group for group in context.recorded.groups} if context.recorded else {}
    running = {pod.hash for pod in context.pods}
    untried, growing = [], []
    for group in cluster.groups:
        known = recorded.get(group.template.hash)
        members = context.heads if group.name == HEAD else context.workers.get(group.name, ())
        if group.template.hash not in running and (not known or any(pod.alive for pod in members)):
            untried.append(group)
        elif known and group.replicas > known.replicas:
            growing.append(group)
    by_change = replaced_by_change(context, cluster)
    # Admission may have changed its mind since it let these groups' pods in.
    retried = [group for group in (*by_change, *replaced_unchanged(context, cluster)) if group not in untried]
    if not untried and not growing and not retried:
        return Preflight()
    check = _Check(context, cluster, desired)
    for group in untried:
        if not check.admission(group) and group.template.hash in recorded:
            check.found.may_roll = False
        check.references(group)
    for group in retried:
        if not check.admission(group):
            check.found.may_roll = False
    if untried or growing:
        check.node_fit([*untried, *growing])
        check.quotas()
    if by_change:
        check.room_for_successors(by_change)
    return check.result()


def preflight_whole_cluster(
    context: ClusterContext, cluster: Cluster, desired: DesiredCluster, untried: list[Group], *, with_quotas: bool
) -> Preflight:
    """For a cluster that the operator makes anew. The pods of `context` are those that go before it comes."""
    check = _Check(context, cluster, desired)
    for group in untried:
        check.admission(group)
        check.references(group)
    check.node_fit(untried)
    if with_quotas:
        check.quotas()
    return check.result()


def sample_pod(context: ClusterContext, template: Template) -> Json:
    return render.sample_pod(context.identity, template)


def present_pods(context: ClusterContext, cluster: Cluster, spec_of: Callable[[Template], Json]) -> list[Pods]:
    """Where an old pod's template is no longer known, its group's new one stands in."""
    pods = [pod for pod in context.pods if not pod.finished]
    targets = {group.name: group.template for group in cluster.groups}
    numbers = Counter(pod.hash for pod in pods)
    one_of_each = {pod.hash: pod for pod in pods}.values()
    templates = {pod.hash: context.template_of(pod) or targets.get(pod.group) for pod in one_of_each}
    return [Pods(each.group, spec_of(each), numbers[key]) for key, each in templates.items() if each]


class _Check:
    """Gathers the findings for one cluster, and keeps each pod spec as admission left it."""

    def __init__(self, context: ClusterContext, cluster: Cluster, desired: DesiredCluster) -> None:
        self.context, self.cluster, self.companions = context, cluster, desired.companions
        self._source_has_errors = desired.source_has_errors
        self.lookups, self.namespace = context.lookups, cluster.key.namespace
        self.found = Preflight()
        self._specs = self.found.admitted_specs
        self._unchecked: list[str] = []

    def result(self) -> Preflight:
        if self._unchecked:
            self.found.warnings.append(warning(f"not checked: {'; '.join(dict.fromkeys(self._unchecked))}"))
        self.found.blocks = list(dict.fromkeys(self.found.blocks))
        self.found.objects = list(dict.fromkeys(self.found.objects))
        return self.found

    def admission(self, group: Group) -> bool:
        template, title = group.template, group_title(group.name)
        pod = sample_pod(self.context, template)
        shared = {key: value for key, value in template.body["cluster"].items() if key not in ("name", "service")}
        outcome = self.lookups.dry_run(pod, digest({**template.body, "cluster": shared}))
        self._specs[template.hash] = (outcome.pod or pod)["spec"]
        account = template.pod_spec.get("serviceAccountName", "default")
        match outcome.admission:
            case Admission.UNCHECKED:
                self._unchecked.append(f"whether pods are admitted ({outcome.message})")
            case Admission.NO_NAMESPACE if is_declared(self.namespace, self.companions):
                self._unchecked.append("whether pods are admitted (the namespace does not exist yet)")
            case Admission.NO_NAMESPACE if (NAMESPACE.name, Key("", self.namespace)) in self.companions:
                return self._block(f"the Namespace {self.namespace} could not be applied", "Settle that first.")
            case Admission.NO_NAMESPACE if self.context.options.create_namespace:
                self.found.objects.append(ObjectEffect(Action.CREATE, NAMESPACE.name, Key("", self.namespace)))
                self._unchecked.append("whether pods are admitted (the namespace does not exist yet)")
            case Admission.NO_NAMESPACE:
                return self._block(f"the namespace {self.namespace} does not exist", "Pass --create-namespace.")
            case Admission.NO_SERVICE_ACCOUNT if account == "default" or self._provided(SERVICE_ACCOUNT.name, account):
                self._unchecked.append(f"whether pods are admitted (the service account {account} does not exist yet)")
            case Admission.NO_SERVICE_ACCOUNT:
                cause = f"{title} uses the service account {account}, which does not exist"
                return self._block(cause, "Create it, or add it to the source.")
            case Admission.REJECTED:
                cause = f"Kubernetes rejects the pods of {title}: {outcome.message}"
                return self._block(
                    cause, self._limit_range_remedy(template, outcome.message) or "Correct the template."
                )
        return True

    def references(self, group: Group) -> None:
        has_token = render.token_secret(self.context.identity, self.cluster, "")
        generated = (SECRET, self.cluster.token_secret) if has_token else None
        for kind, name in references(group.template.pod_spec, optional_too=True):
            if (kind, name) != generated:
                self._check_companion(group, kind, Key(self.namespace, name))
        for kind, name in references(self._spec(group.template)):
            key, user = Key(self.namespace, name), group_title(group.name)
            if kind != SERVICE_ACCOUNT and not self._provided(kind.name, name) and (kind, name) != generated:
                try:
                    if not self.lookups.get(kind, key):
                        cause = f"{user} uses the {kind.name} {name}, which does not exist"
                        self.found.warnings.append(warning(cause, "Create it, or add it to the source."))
                except Forbidden:
                    self._unchecked.append(f"whether the {kind.name} {name} exists (no permission)")

    def _check_companion(self, group: Group, kind: Kind, key: Key) -> None:
        """New pods must not start on the old values of an object that the same commit changes."""
        uses = f"{group_title(group.name)} uses the {kind.name} {key.name}"
        if (kind.name, key) in self.companions:
            if not self.companions[kind.name, key]:
                self._block(f"{uses}, which could not be applied", "Settle that first.")
        elif self._source_has_errors and self._may_come_from_source(kind, key):
            self._block(f"{uses}, which may be in the part of the source that is invalid", "Correct the source.")

    def _may_come_from_source(self, kind: Kind, key: Key) -> bool:
        try:
            live = self.lookups.get(kind, key)
        except Forbidden:
            return False  # Then it could not have been applied either.
        return not live or (live.is_companion and live.owner == self.context.options.owner)

    def node_fit(self, changed: list[Group]) -> None:
        try:
            nodes = self.lookups.listing(NODE)
            for group in changed:
                if group.replicas and (why := why_no_node_fits(self._spec(group.template), nodes)):
                    cause = f"no node fits {group_title(group.name)}: {why}"
                    self.found.warnings.append(
                        warning(cause, "Its pods stay Pending unless a node autoscaler adds one.")
                    )
        except Forbidden:
            self._unchecked.append("whether any node fits (no permission to list nodes)")

    def quotas(self) -> None:
        try:
            quotas = self.lookups.listing(QUOTA, self.namespace)
        except Forbidden:
            self._unchecked.append("quotas (no permission to list them)")
            return
        if quotas:
            groups = self.cluster.groups
            finished = [Pods(g.name, self._spec(g.template), g.replicas * g.template.hosts) for g in groups]
            problems, self.found.growth = check_quotas(quotas, finished, self._present())
            self.found.warnings += problems or self._gang_over_quota(quotas, finished)

    def room_for_successors(self, replaced: list[Group]) -> None:
        """Old and new pods are both counted as rendered, since what admission added to the old ones is not known."""
        context, cluster = self.context, self.cluster

        def spec_of(template: Template) -> Json:
            spec: Json = sample_pod(context, template)["spec"]
            return spec

        def number_of(group: Group) -> int:
            replicas = group.replicas if group.name == HEAD else context.size_of(cluster, group).replicas
            return min(replicas * group.template.hosts, len(running_pods(context, group)))

        with suppress(Forbidden):
            if quotas := self.lookups.listing(QUOTA, self.namespace):
                after = [Pods(group.name, spec_of(group.template), number_of(group)) for group in cluster.groups]
                present, names = present_pods(context, cluster, spec_of), [group.name for group in replaced]
                for shortfall in quota_shortfalls(quotas, after, present, names):
                    cause = f"pods would be deleted whose successors cannot be made: {shortfall}"
                    self._block(cause, "Raise the quota, or ask for less.")

    def _gang_over_quota(self, quotas: list[Json], finished: list[Pods]) -> list[Problem]:
        """While a YuniKorn gang starts, a quota counts each pod and its placeholder."""
        gang, head = self.context.gang_of(self.cluster), self.context.head
        if not gang or not gang.scheduling.is_yunikorn_gang:
            return []
        if head and head.node and head.follows(self.cluster.head.template):
            return []
        placeholders = [Pods(f"{each.group}'s placeholders", each.spec, each.pods) for each in gang.members]
        problems, _ = check_quotas(quotas, finished + placeholders, self._present())
        remedy = (
            "Raise it, or set the limit on YuniKorn's queue instead. If a placeholder is refused, there is no gang."
        )
        return [warning(each.cause, remedy) for each in problems]

    def _present(self) -> list[Pods]:
        return present_pods(self.context, self.cluster, self._spec)

    def _spec(self, template: Template) -> Json:
        if template.hash not in self._specs:
            self._specs[template.hash] = sample_pod(self.context, template)["spec"]
        return self._specs[template.hash]

    def _provided(self, kind: str, name: str) -> bool:
        return (kind, Key(self.namespace, name)) in self.companions

    def _limit_range_remedy(self, template: Template, message: str) -> str:
        """The server's message speaks of a limit that the manifest does not have."""
        if "must be less than or equal to" not in message:
            return ""
        with suppress(Forbidden):
            for limit_range in self.lookups.listing(LIMIT_RANGE, self.namespace):
                defaults = (each.get("default", {}) for each in limit_range["spec"].get("limits", ()))
                for resource, value in (pair for each in defaults for pair in each.items()):
                    given = (each.get("resources", {}).get("limits", {}) for each in template.pod_spec["containers"])
                    if f"{resource} limit" in message and not all(resource in limits for limits in given):
                        name = limit_range["metadata"]["name"]
                        return f"The limit of {value} comes from the LimitRange {name}. Set limits.{resource} yourself."
        return ""

    def _block(self, cause: str, remedy: str) -> bool:
        self.found.blocks.append(Block(Reason.PREFLIGHT, Problem(cause, remedy)))
        return False
