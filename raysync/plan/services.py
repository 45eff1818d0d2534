"""Brings a live Service to what was rendered, in place wherever Kubernetes allows that."""

import json

from raysync.document import Json
from raysync.plan.diff import field_changes
from raysync.plan.driver import DriverPlan
from raysync.plan.matching import covers, shaped_like
from raysync.plan.model import Action, ObjectEffect
from raysync.plan.steps import Stage, Step, Verb, create, delete, key_of
from raysync.problems import Problem, warning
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
        driver_plan.pending[key.name] = Problem(
            f"the Service {key.name} is still being deleted", "Check its finalizers."
        )
        return
    address, live_address = wanted["spec"].get("clusterIP"), live.body["spec"].get("clusterIP")
    if address == "None" and live_address != "None" and not fixed_address:
        # Running workers hold connections to that address, and would lose the head with it.
        address, wanted = None, {**wanted, "spec": {k: v for k, v in wanted["spec"].items() if k != "clusterIP"}}
    have, want = _sections(live.body), _sections(wanted)
    dropped = {
        name: [k for k in keys if k in have[name] and k not in want[name]]
        for name, keys in (_ours(live) if APPLIED in live.annotations or not earlier else earlier).items()
    }
    same_selector = have["spec"].get("selector") == want["spec"]["selector"]
    needs_address = live_address == "None" and not address and want["spec"]["type"] != "ClusterIP"
    if same_selector and covers(have, want) and not any(dropped.values()) and not needs_address:
        return

    shown = {name: shaped_like(have[name], want[name]) | {k: have[name][k] for k in dropped[name]} for name in want}
    shown["spec"]["selector"] = have["spec"].get("selector", {})
    driver_plan.objects.append(ObjectEffect(Action.UPDATE, SERVICE.name, key, tuple(field_changes(shown, want))))
    if needs_address or (address and address != live_address) or "clusterIP" in dropped["spec"]:
        driver_plan.steps += [delete(SERVICE, live, Stage.PREPARE), create(SERVICE, _marked(wanted), Stage.SERVICE)]
        if live_address != "None":
            driver_plan.warnings.append(
                warning(f"the Service {key.name} gets a new address, which cuts open connections")
            )
        return
    patch = {name: dict.fromkeys(dropped[name]) | part for name, part in _sections(_marked(wanted), True).items()}
    patch["spec"]["selector"] = dict.fromkeys(have["spec"].get("selector", ())) | want["spec"]["selector"]
    spec = patch.pop("spec")
    driver_plan.steps.append(
        Step(Verb.PATCH, SERVICE, key, Stage.SERVICE, {"metadata": {"uid": live.uid, **patch}, "spec": spec})
    )


def _sections(service: Json, with_mark: bool = False) -> dict[str, Json]:
    metadata = service["metadata"]
    annotations = {k: v for k, v in (metadata.get("annotations") or {}).items() if with_mark or k != APPLIED}
    return {"labels": metadata.get("labels") or {}, "annotations": annotations, "spec": service["spec"]}


def keys_of(service: Json) -> Keys:
    keys = {name: sorted(part) for name, part in _sections(service).items()}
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
