"""What sync says of the drift that it undoes, and of a fight."""

from raysync.plan.drift import Drift
from raysync.problems import Problem, warning
from raysync.spec.annotations import IGNORE_FIELDS
from raysync.text import some

_FIELDS_SHOWN = 10


def describe_undone(drift: Drift) -> str:
    by_writers: dict[tuple[str, ...], list[str]] = {}
    for each in drift.fields:
        by_writers.setdefault(each.writers, []).append(each.name)
    parts = [
        f"{some(names, _FIELDS_SHOWN)}, " + (f"written by {some(list(writers))}" if writers else "which was removed")
        for writers, names in by_writers.items()
    ]
    return f"undid drift in {drift.subject}: {'; '.join(parts)}"


def fight_problem(drift: Drift) -> Problem:
    rival = some(drift.writers) if drift.writers else "something"
    fields = some([each.name for each in drift.fields], _FIELDS_SHOWN)
    cause = f"{rival} keeps changing {drift.subject} ({fields}), so sync waits ever longer before it undoes that"
    remedy = (
        f"Stop that writer, or leave the fields to it with {IGNORE_FIELDS}. See docs/reference/other-controllers.md."
    )
    return warning(cause, remedy)
