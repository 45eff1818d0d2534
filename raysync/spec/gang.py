"""Which batch scheduler a cluster asks for, and how its gang should wait."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from raysync.document import Json
from raysync.spec import annotations as keys
from raysync.spec.model import Cluster
from raysync.spec.quantity import parse_quantity

YUNIKORN, VOLCANO = "yunikorn", "volcano"
TASK_GROUPS = "yunikorn.apache.org/task-groups"
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


class Scheduling(NamedTuple):
    # "" for Kubernetes' own, or for whichever the operator is set up with.
    scheduler: str = ""
    gang: bool = False
    queue: str = ""
    app_id: str = ""
    priority_class: str = ""

    @property
    def is_yunikorn_gang(self) -> bool:
        return self.gang and self.scheduler == YUNIKORN


def schedulers_named(marks: Mapping[str, str]) -> set[str]:
    by_label = {keys.YUNIKORN_APP: YUNIKORN, keys.YUNIKORN_QUEUE: YUNIKORN, keys.VOLCANO_QUEUE: VOLCANO}
    return {name for key, name in by_label.items() if key in marks} | ({marks.get(keys.BATCH_SCHEDULER, "")} - {""})


def scheduling_from(marks: Mapping[str, str]) -> Scheduling:
    """`marks` are the scheduling labels and the annotation that names a scheduler."""
    scheduler = marks.get(keys.BATCH_SCHEDULER) or min(schedulers_named(marks), default="")
    # Volcano knows no other way to run pods. Naming YuniKorn outright asks for a gang too; a queue alone does not.
    implied = scheduler == VOLCANO or keys.BATCH_SCHEDULER in marks
    return Scheduling(
        scheduler,
        gang=marks[keys.GANG].lower() != "false" if keys.GANG in marks and scheduler != VOLCANO else implied,
        queue=marks.get(keys.VOLCANO_QUEUE if scheduler == VOLCANO else keys.YUNIKORN_QUEUE, ""),
        app_id=marks.get(keys.YUNIKORN_APP, ""),
        priority_class=marks.get(keys.PRIORITY_CLASS, ""),
    )


def scheduling_of(template_body: Json) -> Scheduling:
    marks = template_body["cluster"].get("scheduling")
    return scheduling_from(marks) if marks else Scheduling()


def operators_scheduling(cluster: Cluster) -> Scheduling:
    """Under the operator, which enlists the pods itself, the label of older samples names a scheduler too."""
    scheduling, labels = scheduling_of(cluster.head.template.body), cluster.manifest["metadata"].get("labels", {})
    named = labels.get(keys.SCHEDULER_NAME)
    if scheduling.scheduler or named not in (VOLCANO, YUNIKORN):
        return scheduling
    # Not as a YuniKorn gang, for which raysync would add to the templates.
    return scheduling._replace(scheduler=named, gang=named == VOLCANO)


def timeout_seconds(text: str) -> int | None:
    found = re.fullmatch(r"([1-9][0-9]{0,5})([smh]?)", text)
    return int(found[1]) * _UNITS[found[2]] if found else None


def written_task_groups(text: str) -> list[Json] | None:
    """None if YuniKorn would discard them."""
    try:
        groups = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return groups if isinstance(groups, list) and groups and all(map(_is_task_group, groups)) else None


def _is_task_group(group: object) -> bool:
    match group:
        case {"name": str(name), "minMember": int(members), "minResource": dict(resources)}:
            return bool(name) and members > 0 and all(parse_quantity(str(v)) is not None for v in resources.values())
    return False


def policy_parameters(annotations: Mapping[str, str], default_style: str = "") -> str:
    """The value of YuniKorn's schedulingPolicyParameters."""
    given = dict(each.partition("=")[::2] for each in annotations.get(keys.YUNIKORN_POLICY, "").split())
    if seconds := timeout_seconds(annotations.get(keys.GANG_TIMEOUT, "")):
        given["placeholderTimeoutInSeconds"] = str(seconds)
    if style := annotations.get(keys.GANG_STYLE, "").capitalize() or given.get("gangSchedulingStyle", default_style):
        given["gangSchedulingStyle"] = style
    return " ".join(f"{name}={value}" for name, value in given.items())
