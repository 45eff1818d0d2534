"""Where each pod's start-up time went, on one axis."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby, pairwise

from raysync.health.evidence import Evidence, Sighting, first_seen, moment
from raysync.health.model import Phase, Row, Span, Timeline
from raysync.spec.model import HEAD
from raysync.text import duration, group_title
from raysync.values import replace

_SAME_START_SECONDS = 60
# Least first. A worker that waits for the head is done as soon as the head is.
_STILL_TO_DO = (Phase.HEAD, Phase.START, Phase.PULL, Phase.NODE)
_DOING = {
    Phase.NODE: "waited {} for nodes",
    Phase.PULL: "spent {} pulling its image",
    Phase.HEAD: "waited {} for the head",
    Phase.START: "spent {} starting Ray",
}


def timeline_of(evidence: Evidence) -> Timeline | None:
    pods = sorted((each for each in evidence.sightings if each.pod.alive), key=lambda each: each.pod.created_at)
    if not pods:
        return None
    # A pod keeps only the time when it last became ready, which after a restart may be days from its start.
    unbroken = {pod.pod.group for pod in pods if not pod.ray.restarts}
    pods = [pod for pod in pods if not (pod.pod.ready and pod.ray.restarts and pod.pod.group in unbroken)]
    origin = datetime.fromisoformat(pods[0].pod.created_at)
    rows, reached, later = [], 0.0, 0
    for pod in pods:
        created = datetime.fromisoformat(pod.pod.created_at)
        # A pod that was healed or rolled days afterwards would squeeze everything else into one column.
        apart = (created - origin).total_seconds() > reached + _SAME_START_SECONDS
        rows.append(
            row := Row(
                pod.pod.group, "", pod.pod.name, _spans(evidence, pod, created if apart else origin), pod.pod.ready
            )
        )
        reached, later = reached if apart else max(reached, row.end), later + apart
    notes = []
    if any(pod.pod.node and pod.pod.ray_running and not evidence.events(pod.pod.uid, "Pulled") for pod in pods):
        notes.append("Events have expired, so this goes by pod conditions: pulling includes setting the pod up.")
    if later:
        notes.append(f"Pods that came later ({later}) are each drawn from their own creation.")
    if any(pod.ray.restarts for pod in pods):
        notes.append("Some pods have restarted, and their time runs until they last became ready.")
    shown = _representatives(rows)
    return Timeline(tuple(shown), _critical_path(shown), tuple(notes))


def _spans(evidence: Evidence, pod: Sighting, origin: datetime) -> tuple[Span, ...]:
    created = datetime.fromisoformat(pod.pod.created_at)
    end = max(created, pod.since("Ready") or evidence.now)
    scheduled = pod.since("PodScheduled") or (created if pod.pod.node else end)
    # Where two overlap, the earlier entry holds. What none covers is Ray starting.
    known = [(Phase.NODE, created, scheduled), *_waits(pod, end), *_pulls(evidence, pod, scheduled, end)]
    cuts = sorted({created, end, *(time for _, *times in known for time in times if created < time < end)})
    pieces = [
        (next((phase for phase, since, until in known if since <= start < until), Phase.START), start, stop)
        for start, stop in pairwise(cuts)
    ] or [(Phase.START, created, end)]
    spans = []
    for phase, run in groupby(pieces, key=lambda piece: piece[0]):
        joined = list(run)
        spans.append(Span(phase, (joined[0][1] - origin).total_seconds(), (joined[-1][2] - origin).total_seconds()))
    return tuple(spans)


def _waits(pod: Sighting, end: datetime) -> list[tuple[Phase, datetime, datetime]]:
    runs = (each.state("running") or each.state("terminated") for each in pod.containers if each.is_wait)
    return [
        (Phase.HEAD, start, moment(run.get("finishedAt")) or end)
        for run in runs
        if (start := moment(run.get("startedAt")))
    ]


def _pulls(
    evidence: Evidence, pod: Sighting, scheduled: datetime, end: datetime
) -> list[tuple[Phase, datetime, datetime]]:
    pulled: dict[str, datetime] = {}
    for event in evidence.events(pod.pod.uid, "Pulled"):
        pulled.setdefault(event["involvedObject"].get("fieldPath", ""), first_seen(event))
    if not pulled and evidence.events(pod.pod.uid, "FailedMount") and not evidence.events(pod.pod.uid, "Pulling"):
        return []
    if not pulled:
        states = (
            state
            for each in pod.containers
            for state in (each.state("running"), each.failure or each.state("terminated"))
        )
        return [
            (Phase.PULL, scheduled, min(filter(None, (moment(each.get("startedAt")) for each in states)), default=end))
        ]
    pulls = [(Phase.PULL, scheduled, min(pulled.values()))]
    for event in evidence.events(pod.pod.uid, "Pulling"):
        pulls.append((Phase.PULL, first_seen(event), pulled.get(event["involvedObject"].get("fieldPath", ""), end)))
    return pulls


def _lateness(row: Row) -> tuple[int, float]:
    """All pods that are not ready end now, so the one with the most still to do is the latest."""
    return 0 if row.ready else 1 + _STILL_TO_DO.index(row.spans[-1].phase), row.end


def _representatives(rows: Sequence[Row]) -> list[Row]:
    shown = []
    for name in sorted({row.group for row in rows}, key=lambda name: (name != HEAD, name)):
        ranked = sorted((row for row in rows if row.group == name), key=_lateness)
        pair = [replace(ranked[(len(ranked) - 1) // 2], rank="median"), replace(ranked[-1], rank="slowest")]
        shown += ranked if len(ranked) == 1 else pair
    return shown


def _critical_path(rows: Sequence[Row]) -> str:
    last = max(rows, key=_lateness)
    head = next((row for row in rows if row.group == HEAD), None)
    sentence = _longest(last)
    if head and head is not last:
        if max(Phase, key=last.seconds) is Phase.HEAD and last.end - head.end < last.seconds(Phase.HEAD) / 2:
            return f"{sentence}; {_longest(head)}"
        return f"{sentence}; the head " + (
            f"was ready after {duration(head.end)}" if head.ready else "is not ready yet"
        )
    return sentence


def _longest(row: Row) -> str:
    phase = max(Phase, key=row.seconds)
    if not row.seconds(phase):
        return (
            f"{group_title(row.group)} was ready at once" if row.ready else f"{group_title(row.group)} was just created"
        )
    so_far = " so far" if not row.ready and row.spans[-1].phase is phase else ""
    return f"{group_title(row.group)} {_DOING[phase].format(duration(row.seconds(phase)))}{so_far}"
