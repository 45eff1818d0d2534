"""Brings a live Service to what was rendered, in place wherever Kubernetes allows that."""

import json

from raysync.document import Json
from raysync.plan.diff import field_changes
from raysync.plan.driver import DriverPlan, Renewal
from raysync.plan.matching import covers, shaped_like
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.service_fields import ports_as_asked, sections_of
from raysync.plan.steps import Stage, Step, Verb, create, key_of
from raysync.problems import Problem
from raysync.state.kinds import SERVICE
from raysync.state.labels import APPLIED
from raysync.state.snapshot import Object

_SECTIONS = ("labels", "annotations", "spec")
Keys = dict[str, list[str]]


def plan_service(
    wanted: Json,
    live: Object | None,
    driver_plan: DriverPlan,
    *,
    fixed_address: bool = False,
    earlier: Keys | None = None,
) -> None:
    """`fixed_address` says that the manifest itself chose `clusterIP`. `earlier` stands in for a missing mark."""
    key = key_of(wanted)
    if not live:
        driver_plan.steps.append(create(SERVICE, _marked(wanted), Stage.SERVICE))
        driver_plan.objects.append(ObjectEffect(Action.CREATE, SERVICE.name, key))
        return
    if live.terminating:
        driver_plan.pending[key.name] = still_being_deleted(live)
        return
    address, live_address = wanted["spec"].get("clusterIP"), live.body["spec"].get("clusterIP")
    if address == "None" and live_address != "None" and not fixed_address:
        # Running workers hold connections to that address, and would lose the head with it.
        address, wanted = None, {**wanted, "spec": {k: v for k, v in wanted["spec"].items() if k != "clusterIP"}}
    have, want = sections_of(live.body), sections_of(wanted)
    dropped = {
        name: [k for k in keys if k in have[name] and k not in want[name]]
        for name, keys in (_ours(live) if APPLIED in live.annotations or not earlier else earlier).items()
    }
    needs_address = live_address == "None" and not address and want["spec"]["type"] != "ClusterIP"
    if needs_address or (address and address != live_address) or "clusterIP" in dropped["spec"]:
        driver_plan.renewals.append(Renewal(live, _marked(wanted), Stage.RETIRE, Stage.RENEW))
    else:
        _patch(wanted, live, dropped, driver_plan)


def still_being_deleted(service: Object) -> Problem:
    return Problem(f"the Service {service.name} is still being deleted", "Check its finalizers.")


def _patch(wanted: Json, live: Object, dropped: Keys, driver_plan: DriverPlan) -> None:
    """It holds only the fields that differ. A list is replaced whole, and would lose what others had added to it."""
    have, want = sections_of(live.body), sections_of(wanted)
    after = {name: {k: v for k, v in want[name].items() if not covers(have[name].get(k), v)} for name in _SECTIONS}
    before = {name: shaped_like(have[name], after[name]) | {k: have[name][k] for k in dropped[name]} for name in after}
    if "ports" in after["spec"]:
        before["spec"]["ports"] = ports_as_asked(have["spec"].get("ports", []), want["spec"]["ports"])
    if have["spec"].get("selector") != want["spec"]["selector"]:
        before["spec"]["selector"], after["spec"]["selector"] = (
            have["spec"].get("selector", {}),
            want["spec"]["selector"],
        )
    if not any(after.values()) and not any(dropped.values()):
        return

    key = key_of(wanted)
    driver_plan.objects.append(ObjectEffect(Action.UPDATE, SERVICE.name, key, tuple(field_changes(before, after))))
    patch: Json = {name: dict.fromkeys(dropped[name]) | after[name] for name in _SECTIONS}
    patch["annotations"][APPLIED] = _marked(wanted)["metadata"]["annotations"][APPLIED]
    spec = patch.pop("spec")
    if "selector" in spec:
        spec["selector"] = dict.fromkeys(before["spec"]["selector"]) | spec["selector"]
    driver_plan.steps.append(
        Step(Verb.PATCH, SERVICE, key, Stage.SERVICE, {"metadata": {"uid": live.uid, **patch}, "spec": spec})
    )


def keys_of(service: Json) -> Keys:
    keys = {name: sorted(part) for name, part in sections_of(service).items()}
    if service["spec"].get("clusterIP") != "None":
        keys["spec"] = [key for key in keys["spec"] if key != "clusterIP"]
    return keys


def _marked(service: Json) -> Json:
    """Lists the keys that raysync set, so that one that leaves Git can be told from one that somebody else added."""
    annotations = {
        **service["metadata"].get("annotations", {}),
        APPLIED: json.dumps(keys_of(service), separators=(",", ":")),
    }
    return {**service, "metadata": {**service["metadata"], "annotations": annotations}}


def _ours(live: Object) -> dict[str, list[str]]:
    try:
        keys = json.loads(live.annotations.get(APPLIED, "{}"))
        return {name: [str(key) for key in keys.get(name, ())] for name in _SECTIONS}
    except (ValueError, AttributeError, TypeError):
        return {name: [] for name in _SECTIONS}
