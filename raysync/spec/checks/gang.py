"""Mistakes in gang settings. YuniKorn passes over most of them in silence, and the cluster then starts as no gang."""

import re

from raysync.document import FieldPath, Json
from raysync.spec import annotations as keys
from raysync.spec.findings import Findings, nearest, quoted
from raysync.spec.gang import (
    TASK_GROUPS,
    schedulers_named,
    scheduling_from,
    timeout_seconds,
    written_task_groups,
)
from raysync.spec.groups import groups_of
from raysync.spec.model import HEAD

_DOMAIN = "yunikorn.apache.org/"
_TIMEOUT, _STYLE = "placeholderTimeoutInSeconds", "gangSchedulingStyle"
_ANNOTATIONS = ("task-group-name", "task-groups", "schedulingPolicyParameters")
_KNOWN = (
    *_ANNOTATIONS,
    "app-id",
    "queue",
    "parentqueue",
    "username",
    "user.info",
    "allow-preemption",
    "ignore-application",
)
_MISSPELT = {"taskgroupname": "task-group-name", "taskgroup": "task-groups", "taskgroups": "task-groups"}


def check_gang(manifest: Json, findings: Findings) -> None:
    metadata = manifest["metadata"]
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    marks = labels | {key: value for key, value in annotations.items() if key == keys.BATCH_SCHEDULER}
    if len(schedulers_named(marks)) > 1:
        findings.error(("metadata", "labels"), "this names both YuniKorn and Volcano", "Keep the labels of one.")
    if labels.get(keys.GANG, "").lower() == "false":
        cause = "the KubeRay operator takes any value of this label as true"
        findings.warning(("metadata", "labels", keys.GANG), cause, "Remove the label.")
    is_gang = scheduling_from(marks).is_yunikorn_gang
    for key in (keys.GANG_TIMEOUT, keys.GANG_STYLE):
        if key in annotations and not is_gang:
            remedy = f"Remove it, or set {keys.BATCH_SCHEDULER}: yunikorn."
            findings.error(("metadata", "annotations", key), "only a YuniKorn gang has this setting", remedy)
    if timeout_seconds(annotations.get(keys.GANG_TIMEOUT, "1")) is None:
        findings.error(
            ("metadata", "annotations", keys.GANG_TIMEOUT), "is not a duration", "Write it as 90s, 15m or 2h."
        )
    _check_keys(metadata, ("metadata",), findings)
    for key in (keys.YUNIKORN_APP, keys.YUNIKORN_QUEUE):
        if key in annotations and key not in labels:
            findings.warning(
                ("metadata", "annotations", key), "this reaches pods only as a label", "Move it to labels."
            )
    if is_gang and annotations.get(TASK_GROUPS):
        _check_task_groups(manifest, findings)
    for path, group in groups_of(manifest["spec"]):
        own, place = group.get("template", {}).get("metadata", {}), (*path, "template", "metadata")
        _check_keys(own, place, findings)
        for section in ("labels", "annotations"):
            if is_gang and keys.YUNIKORN_APP in own.get(section, {}):
                cause = "this overrides the gang's application id, so a fresh start would join a finished application"
                findings.warning((*place, section, keys.YUNIKORN_APP), cause, "Move it to the RayCluster's labels.")


def _check_task_groups(manifest: Json, findings: Findings) -> None:
    place, remedy = ("metadata", "annotations", TASK_GROUPS), "Remove the annotation, and raysync writes it."
    written = written_task_groups(manifest["metadata"]["annotations"][TASK_GROUPS])
    if not written:
        cause = "YuniKorn needs a JSON list, each entry with a name, minResource and minMember above 0"
        findings.warning(place, cause, remedy)
    names = {group.get("groupName", HEAD) for _, group in groups_of(manifest["spec"])}
    for name in (each["name"] for each in written or () if each["name"] not in names):
        cause = f"no group is called {quoted(name)}, so no pod can use the room that this task group reserves"
        findings.warning(place, cause, remedy)


def _check_keys(metadata: Json, path: FieldPath, findings: Findings) -> None:
    for section in ("labels", "annotations"):
        for key, value in metadata.get(section, {}).items():
            place, name = (*path, section, key), key.removeprefix(_DOMAIN)
            bare = re.sub("[^a-z]", "", name.lower())
            if key == keys.YUNIKORN_POLICY and section == "annotations":
                _check_parameters(value, place, findings)
            elif bare.startswith("placeholdertimeout") or bare == _STYLE.lower():
                right = _STYLE if bare == _STYLE.lower() else _TIMEOUT
                _ignored(place, f"Put {right}=... in the annotation {keys.YUNIKORN_POLICY}.", findings)
            elif key != name and name in _KNOWN:
                if section == "labels" and name in _ANNOTATIONS:
                    _ignored(place, "Move it to annotations.", findings)
            elif right := _MISSPELT.get(bare) or (nearest(name, list(_KNOWN), 0.7) if key != name else "") or "":
                _ignored(place, f"Write {_DOMAIN}{right}.", findings)


def _check_parameters(text: str, place: FieldPath, findings: Findings) -> None:
    for parameter in text.split():
        name, _, value = parameter.partition("=")
        if name not in (_TIMEOUT, _STYLE):
            right = nearest(name, [_TIMEOUT, _STYLE], 0.5) or f"{_TIMEOUT} or {_STYLE}"
            findings.warning(place, f"YuniKorn ignores the parameter {quoted(name)}", f"Write {right}.")
        elif not (value.isdecimal() if name == _TIMEOUT else value in ("Hard", "Soft")):
            remedy = "Write whole seconds" if name == _TIMEOUT else "Write Hard or Soft"
            findings.warning(
                place, f"YuniKorn ignores {quoted(parameter)}", f"{remedy}, with spaces between parameters."
            )


def _ignored(place: FieldPath, remedy: str, findings: Findings) -> None:
    findings.warning(place, "YuniKorn ignores this key", remedy)
