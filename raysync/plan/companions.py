"""The source's other objects. They are applied server-side before any pod."""

import base64
from contextlib import suppress

from raysync.document import Json
from raysync.plan.applied_fields import touched_part
from raysync.plan.authority import may_adopt
from raysync.plan.consent import not_ours
from raysync.plan.diff import field_changes
from raysync.plan.inherited_fields import removal_patch
from raysync.plan.lookups import Forbidden, Lookups
from raysync.plan.matching import covers, covers_object, shaped_like
from raysync.plan.model import Action, Block, CompanionPlan, FieldChange, ObjectEffect, Reason
from raysync.plan.namespaces import loosening
from raysync.plan.options import Options
from raysync.plan.steps import Stage, Step, Verb, only_if
from raysync.problems import Problem
from raysync.spec.ignored_fields import stored_paths, with_values_of
from raysync.spec.kinds import is_always_companion
from raysync.spec.model import Companion
from raysync.state import labels
from raysync.state.kinds import CONFIG_MAP, SECRET, SERVICE, SERVICE_ACCOUNT, Kind
from raysync.state.record import digest
from raysync.state.snapshot import Object
from raysync.values import replace

_DATA = ("data", "binaryData")
_MARKS = (labels.APP, labels.STATE_NAMESPACE, labels.DATA_WRITTEN, labels.COMPANION)


def plan_companion(
    companion: Companion, kind: Kind | None, listed: Object | None, options: Options, lookups: Lookups
) -> CompanionPlan:
    """`kind` is None if Kubernetes has no such kind. `listed` is the object if it is among those that are watched."""
    if not kind:
        cause = f"this Kubernetes has no namespaced kind {companion.kind} in {companion.api_version}"
        where = "kinds in raysync.yaml" if companion.is_listed else "--include-kind"
        problem = Problem(cause, f"Install its CRD, or leave the kind out of {where}.", companion.file)
        return blocked(companion, Block(Reason.INVALID, problem))
    try:
        live = listed or lookups.get(kind, companion.key)
    except Forbidden:
        remedy = f"Grant get, list, watch, create and patch on {kind.plural}: see docs/reference/security.md."
        problem = Problem(f"no permission to read the {kind.name} {companion.key}", remedy)
        return blocked(companion, Block(Reason.PREFLIGHT, problem))
    return _compare(companion, kind, live, options, lookups)


def blocked(companion: Companion, block: Block) -> CompanionPlan:
    return CompanionPlan(_untouched(companion), blocks=(block,))


def _untouched(companion: Companion) -> ObjectEffect:
    return ObjectEffect(Action.NONE, companion.kind, companion.key, file=companion.file)


def _compare(
    companion: Companion, kind: Kind, live: Object | None, options: Options, lookups: Lookups
) -> CompanionPlan:
    effect, wanted = _untouched(companion), _as_stored(companion.body, kind)
    # Only the shape is digested: a digest of a Secret's values would let whoever sees it guess them.
    mark = digest(_shape(wanted))
    ignored = stored_paths(wanted)
    if live:
        wanted = with_values_of(wanted, live.body, ignored)
        same = _holds(live.body, wanted, kind)
        if live.owner != options.owner and not may_adopt(companion, options):
            # Two apps may well both ship one ConfigMap. Only a difference is a conflict.
            return CompanionPlan(effect, blocks=() if same else (_not_ours(companion, live, options),))
        if same and _is_marked(live, mark, options):
            return CompanionPlan(effect)
        if companion.is_namespace and (problem := loosening(live, wanted, companion.file)):
            return CompanionPlan(effect, blocks=(Block(Reason.PROTECTED, problem),))
    metadata = wanted["metadata"]
    marked = {
        **metadata,
        "labels": {**metadata.get("labels", {}), **options.owner.labels},
        "annotations": {**metadata.get("annotations", {}), labels.COMPANION: mark},
        **only_if(live),
    }
    if live and (ignored or companion.is_namespace):
        # Or a value that another controller has written since, or a label that was tightened, would be put back.
        marked["resourceVersion"] = str(live.version)
    step = Step(
        Verb.APPLY, kind, companion.key, Stage.RECORD, {**wanted, "metadata": marked}, f"{kind.name} {companion.key}"
    )
    if not live:
        return CompanionPlan(replace(effect, action=Action.CREATE), (step,))
    may_be_respelt = not is_always_companion(kind.api_version, kind.name)
    if may_be_respelt and _is_marked(live, mark, options) and _changes_nothing(step, live, lookups):
        return CompanionPlan(effect)
    action = Action.UPDATE if live.owner == options.owner else Action.ADOPT
    effect = replace(effect, action=action, changes=_changes(live, wanted, kind))
    steps = [step]
    if removals := removal_patch(live, {**wanted, "metadata": marked}):
        steps.append(replace(step, verb=Verb.PATCH, stage=Stage.PREPARE, body=removals))
    return CompanionPlan(effect, tuple(steps), before=digest([shaped_like(live.body, wanted), live.body.get("data")]))


def _is_marked(live: Object, mark: str, options: Options) -> bool:
    """Whether this app applied it last, from a manifest with the same fields."""
    return live.owner == options.owner and live.annotations.get(labels.COMPANION) == mark


def _changes_nothing(step: Step, live: Object, lookups: Lookups) -> bool:
    """A default or a webhook may replace a value that Git gives. Only a dry run tells that from an edit."""
    with suppress(Forbidden):
        if after := lookups.admitted(step):
            return _content(after) == _content(live.body)
    return False


def _content(body: Json) -> Json:
    """Without what the server and controllers keep up by themselves."""
    content = {key: value for key, value in body.items() if key not in ("apiVersion", "kind", "status")}
    bookkeeping = ("managedFields", "resourceVersion", "generation")
    return content | {"metadata": {key: value for key, value in body["metadata"].items() if key not in bookkeeping}}


def _not_ours(companion: Companion, live: Object, options: Options) -> Block:
    block = not_ours(f"the {companion.kind} {companion.key}", live.owner)
    if not options.continuous or may_adopt(companion, replace(options, adopt=True)):
        return block
    remedy = f"To take it over, start sync with --adopt and --allow-kind {companion.kind}."
    return replace(block, problem=replace(block.problem, remedy=remedy))


def _as_stored(body: Json, kind: Kind) -> Json:
    """Server-side apply loses track of `stringData`, and would never remove a key that was given that way."""
    if kind != SECRET:
        return body
    data = {key: "".join(value.split()) for key, value in body.get("data", {}).items()}
    data |= {key: base64.b64encode(value.encode()).decode() for key, value in body.get("stringData", {}).items()}
    return {**{key: value for key, value in body.items() if key != "stringData"}, "data": data}


def _holds(live: Json, wanted: Json, kind: Kind) -> bool:
    rest = {key: value for key, value in wanted.items() if key not in ("apiVersion", "kind")}
    if kind == SERVICE_ACCOUNT:
        # Controllers append to these lists.
        lists = [(live.get(key) or [], rest.pop(key, [])) for key in ("secrets", "imagePullSecrets")]
        return covers(live, rest) and all(item in found for found, items in lists for item in items)
    return covers(live, rest) if kind in (CONFIG_MAP, SECRET, SERVICE) else covers_object(live, rest)


def _shape(value: object) -> object:
    if isinstance(value, dict):
        return {key: _shape(item) for key, item in value.items()}
    return list(map(_shape, value)) if isinstance(value, list) else None


def _changes(live: Object, wanted: Json, kind: Kind) -> tuple[FieldChange, ...]:
    before = touched_part(live.body, wanted, live.applied_fields)
    if kind == SERVICE and "selector" in wanted.get("spec", {}):
        # It is replaced whole, whoever wrote it last.
        before["spec"]["selector"] = live.body["spec"].get("selector", {})
    rest = [_without_marks(side) for side in (before, wanted)]
    data = [{key: side[key] for key in _DATA if side.get(key)} for side in (before, wanted)]
    return (*field_changes(rest[0], rest[1]), *field_changes(data[0], data[1], secret=kind == SECRET))


def _without_marks(body: Json) -> Json:
    """Nor its data, which is compared apart."""
    metadata = dict(body["metadata"])
    for section in ("labels", "annotations"):
        if kept := {key: value for key, value in metadata.pop(section, {}).items() if key not in _MARKS}:
            metadata[section] = kept
    return {key: value for key, value in body.items() if key not in ("apiVersion", "kind", *_DATA)} | {
        "metadata": metadata
    }
