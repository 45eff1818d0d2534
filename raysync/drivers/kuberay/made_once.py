"""Brings up to date what the operator makes once and never updates. The head Service has a file of its own."""

import copy
from collections.abc import Callable, Iterator
from typing import NamedTuple

from raysync.document import Json
from raysync.drivers.kuberay.release import head_service_name, is_at_least
from raysync.merge_patch import merge_patch
from raysync.plan.context import ClusterContext
from raysync.plan.diff import field_changes
from raysync.plan.driver import DriverPlan
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.steps import Stage, Step, Verb, delete, key_of
from raysync.problems import Problem, warning
from raysync.spec.cluster import shortened
from raysync.spec.model import Cluster
from raysync.spec.versions import Release
from raysync.state import labels
from raysync.state.kinds import AUTOSCALER_BINDING, HEAD_INGRESS, HEAD_ROUTE, SERVICE, Kind
from raysync.state.made_once import (
    Part,
    as_last_written,
    autoscaler_account,
    binds,
    is_made_for,
    parts_to_check,
    wanted_ingress,
    wanted_serve_service,
)
from raysync.state.raycluster import LiveRayCluster
from raysync.state.snapshot import Object
from raysync.values import replace

_UPDATES_INGRESSES: Release = (1, 7)
_SHOWN_AS = {AUTOSCALER_BINDING: "RoleBinding", HEAD_INGRESS: "Ingress", HEAD_ROUTE: "Route", SERVICE: "Service"}


class Mend(NamedTuple):
    """A change to one object."""

    kind: Kind
    live: Object
    # The fields that change, as they are and as they should be. None deletes the object.
    fields: tuple[Json, Json] | None


class Upkeep:
    """One round's work on these objects. `annotations` must be written with the RayCluster, before the steps."""

    def __init__(self, context: ClusterContext, raycluster: LiveRayCluster, cluster: Cluster) -> None:
        self._context, self._raycluster, self._cluster = context, raycluster, cluster
        self._mends: dict[Part, list[Mend]] = {}
        self._beyond_reach: dict[Part, Problem] = {}
        checks: dict[Part, Callable[[], None]] = {
            Part.ROLE_BINDING: self._check_role_binding,
            Part.INGRESS: self._check_ingress,
            Part.SERVE_SERVICE: self._check_serve_service,
        }
        for part in sorted(parts_to_check(raycluster, cluster.manifest)):
            checks[part]()

    @property
    def annotations(self) -> dict[str, str]:
        outdated = sorted({*self._mends, *self._beyond_reach})
        return {labels.OUTDATED: ",".join(outdated)} if outdated else {}

    def add_to(self, driver_plan: DriverPlan) -> None:
        driver_plan.warnings += [*self._beyond_reach.values(), *self._unchanged_claim()]
        for mend in (each for mends in self._mends.values() for each in mends):
            step, effect = _step_and_effect(mend)
            # In a lane of its own and late, so that a refusal holds up no pod.
            lane = f"{effect.kind} {mend.live.name}"
            driver_plan.steps.append(replace(step, lane=lane, optional=mend.kind != SERVICE))
            driver_plan.objects.append(effect)
            # It takes one more round to remove the annotation.
            driver_plan.pending[lane] = Problem(f"the {lane} is outdated")

    def _check_role_binding(self) -> None:
        if not (account := autoscaler_account(self._cluster.manifest)):
            return
        namespace, name = self._cluster.key.namespace, shortened(self._cluster.key.name)
        live = self._own(AUTOSCALER_BINDING, name)
        if live and binds(live.body, account):
            return
        if AUTOSCALER_BINDING in self._context.observed.forbidden:
            if live or self._may_have_role_binding():
                cause = (
                    f"autoscaling will stop: the operator never updates the RoleBinding {name}, "
                    f"and raysync may not give it the head's account {account}"
                )
                self._give_up(Part.ROLE_BINDING, cause, "rolebindings", f"rolebinding -n {namespace} {name}")
        elif live:
            # The operator's own subject is the first. Any other was added by somebody who wants it.
            subjects = live.body.get("subjects") or []
            wanted = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}, *subjects[1:]]
            self._mend(Part.ROLE_BINDING, AUTOSCALER_BINDING, live, {"subjects": subjects}, {"subjects": wanted})

    def _may_have_role_binding(self) -> bool:
        """Unseen, a cluster that only now turns autoscaling on is taken to have none yet."""
        return autoscaler_account(self._raycluster.manifest) is not None

    def _check_ingress(self) -> None:
        context, wanted = self._context, wanted_ingress(self._cluster.manifest)
        on_openshift = context.lookups.serves(HEAD_ROUTE)
        kinds = [HEAD_ROUTE] if on_openshift else []
        if not wanted or not is_at_least(context, _UPDATES_INGRESSES):
            kinds.append(HEAD_INGRESS)
        found = [(kind, each) for kind, each in context.observed.objects if kind in kinds and self._is_own(each)]
        for kind, live in found:
            if kind in context.observed.forbidden:
                continue
            if wanted:
                self._mend(Part.INGRESS, kind, live, *self._ingress_fields(kind, live))
            else:
                self._mends.setdefault(Part.INGRESS, []).append(Mend(kind, live, None))
        # The operator makes one of the two, so one that was found settles which.
        candidates = [kind for kind, _ in found] or kinds
        if refused := next((kind for kind in candidates if kind in context.observed.forbidden), None):
            self._give_up_on_ingress(refused, is_wanted=wanted is not None)

    def _give_up_on_ingress(self, kind: Kind, *, is_wanted: bool) -> None:
        namespace, name = self._cluster.key
        what = f"the {_SHOWN_AS[kind]} that the operator made"
        if is_wanted:
            cause = f"{what} stays as it was, since the operator never updates it and raysync may not"
        else:
            cause = f"{what} stays and exposes the dashboard, since the operator never deletes it and raysync may not"
        selection = f"{kind.plural} -n {namespace} -l {labels.RAY_CLUSTER}={name}"
        self._give_up(Part.INGRESS, cause, kind.plural, selection)

    def _ingress_fields(self, kind: Kind, live: Object) -> tuple[Json, Json]:
        wanted, before = wanted_ingress(self._cluster.manifest), wanted_ingress(as_last_written(self._raycluster))
        assert wanted
        withdrawn = before.annotations.keys() - wanted.annotations.keys() if before else set()
        annotations = {key: value for key, value in live.annotations.items() if key not in withdrawn}
        spec, service = copy.deepcopy(live.body["spec"]), head_service_name(self._context, self._cluster)
        if kind == HEAD_ROUTE:
            spec["to"]["name"], spec["port"] = service, {"targetPort": wanted.port}
        else:
            # The operator makes one rule with one path.
            for rule in spec.get("rules", [])[:1]:
                for path in rule.get("http", {}).get("paths", [])[:1]:
                    path["backend"] = {"service": {"name": service, "port": {"number": wanted.port}}}
            if wanted.class_name:
                spec["ingressClassName"] = wanted.class_name
            elif before and before.class_name:
                spec.pop("ingressClassName", None)
        return (
            {"metadata": {"annotations": live.annotations}, "spec": live.body["spec"]},
            {"metadata": {"annotations": annotations | wanted.annotations}, "spec": spec},
        )

    def _check_serve_service(self) -> None:
        name, wanted = f"{self._cluster.key.name}-serve-svc", wanted_serve_service(self._cluster.manifest)
        if not (live := self._own(SERVICE, name) or self._own(SERVICE, shortened(name))):
            return
        if not wanted:
            self._mends[Part.SERVE_SERVICE] = [Mend(SERVICE, live, None)]
            return
        have = {field: live.body["spec"].get(field) for field in ("type", "ports")}
        want = have | {"type": wanted.type}
        # A Service must have a port.
        if wanted.ports and wanted.ports != {each.get("name"): each["port"] for each in have["ports"]}:
            want["ports"] = [{"name": port_name, "port": port} for port_name, port in wanted.ports.items()]
        self._mend(Part.SERVE_SERVICE, SERVICE, live, {"spec": have}, {"spec": want})

    def _unchanged_claim(self) -> Iterator[Problem]:
        """It holds the GCS's data, so it is never touched."""
        old, new = (_claim_settings(each) for each in (self._raycluster.manifest, self._cluster.manifest))
        if old is not None and new is not None and old != new:
            cause = "the operator never changes the size, class or access modes of the GCS's PersistentVolumeClaim"
            yield warning(cause, "Resize the claim yourself, or name another in storage.claimName.")

    def _own(self, kind: Kind, name: str) -> Object | None:
        found = self._context.observed.find(kind, name)
        return found if found and self._is_own(found) else None

    def _is_own(self, found: Object) -> bool:
        return is_made_for(found, self._raycluster) and not found.terminating

    def _mend(self, part: Part, kind: Kind, live: Object, have: Json, want: Json) -> None:
        if have != want:
            self._mends.setdefault(part, []).append(Mend(kind, live, (have, want)))

    def _give_up(self, part: Part, cause: str, resource: str, selection: str) -> None:
        namespace, name = self._cluster.key
        # Removing the annotation also wakes the operator, which makes anew whatever is still wanted.
        by_hand = f"kubectl delete {selection} && kubectl annotate raycluster -n {namespace} {name} {labels.OUTDATED}-"
        grant = f"Grant raysync {resource} as in docs/reference/security.md"
        remedy = f"{grant}, or run this once the change is applied: {by_hand}"
        self._beyond_reach[part] = warning(cause, remedy)


def _step_and_effect(mend: Mend) -> tuple[Step, ObjectEffect]:
    key, shown = key_of(mend.live.body), _SHOWN_AS[mend.kind]
    if not mend.fields:
        return delete(mend.kind, mend.live, Stage.TIDY), ObjectEffect(Action.DELETE, shown, key)
    patch = merge_patch(*mend.fields)
    # A list is patched whole, so the write must fail if somebody has changed the object since.
    patch["metadata"] = patch.get("metadata", {}) | {"resourceVersion": str(mend.live.version)}
    effect = ObjectEffect(Action.UPDATE, shown, key, tuple(field_changes(*mend.fields)))
    return Step(Verb.PATCH, mend.kind, key, Stage.TIDY, patch), effect


def _claim_settings(manifest: Json) -> Json | None:
    """None unless the operator makes a claim for this cluster."""
    options = manifest["spec"].get("gcsFaultToleranceOptions", {})
    storage = options.get("storage", {})
    if options.get("backend") != "rocksdb" or "claimName" in storage:
        return None
    return {field: storage.get(field) for field in ("size", "storageClassName", "accessModes")}
