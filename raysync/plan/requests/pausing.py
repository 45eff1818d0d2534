"""Whether something is paused.

A pause is kept twice. The annotation on the record is all that earlier releases read and write. The request adds who,
why and until when, and outlives the record.
"""

from datetime import datetime

from msgspec import Struct

from raysync.plan.requests.steps import LANE, change_requests
from raysync.plan.steps import Stage, Step, Verb
from raysync.spec.model import Key
from raysync.state import labels
from raysync.state.kinds import RECORD, WORKLOAD_RECORD
from raysync.state.record import Record, record_name
from raysync.state.requests import PAUSE, Pause, Requests, stamp
from raysync.state.snapshot import ObservedCluster, ObservedWorkload
from raysync.state.workload_record import WorkloadRecord, workload_record_name
from raysync.values import replace


class PauseState(Struct, frozen=True):
    requests: Requests
    record: Record | WorkloadRecord | None
    now: datetime

    @classmethod
    def of(cls, observed: ObservedCluster | ObservedWorkload, now: datetime) -> "PauseState":
        record = observed.record if isinstance(observed.record, Record | WorkloadRecord) else None
        return cls(observed.requests, record, now)

    @property
    def in_force(self) -> Pause | None:
        pause = self.requests.pause
        if not pause or self._was_ended_on_the_record(pause) or (pause.until and pause.until <= self.now):
            return None
        return pause

    @property
    def annotation(self) -> str:
        """What the record should say. Empty unless it is paused."""
        pause = self.requests.pause
        if pause and self.in_force:
            return stamp(pause.asked.at)
        has_run_out = pause is not None and self._found == stamp(pause.asked.at)
        return "" if has_run_out else self._found

    @property
    def holds_sync(self) -> bool:
        """A pause that has run out holds for one more round, in which its annotation is removed."""
        return bool(self.annotation or self._found)

    def steps(self) -> list[Step]:
        """They bring the annotation and the request into line. The annotation goes first."""
        pause, record = self.requests.pause, self.record
        if not pause:
            return []
        if record and record.owner == self.requests.owner and self._found != self.annotation:
            return [_annotate(record, self.annotation)]
        if not self.in_force:
            return change_requests(self.requests, {PAUSE: None})
        if record and record.uid != pause.record_uid:
            rebuilt = replace(pause, record_uid=record.uid, record_version=record.version)
            return change_requests(self.requests, {PAUSE: rebuilt})
        return []

    @property
    def _found(self) -> str:
        return self.record.paused if self.record else ""

    def _was_ended_on_the_record(self, pause: Pause) -> bool:
        """By an earlier release's `resume`, or by hand. A record that is older than the pause shows nothing."""
        record = self.record
        is_the_same = record is not None and record.uid == pause.record_uid and record.version >= pause.record_version
        return is_the_same and self._found != stamp(pause.asked.at)


def _annotate(record: Record | WorkloadRecord, value: str) -> Step:
    if isinstance(record, Record):
        kind, name = RECORD, record_name(record.key)
    else:
        kind, name = WORKLOAD_RECORD, workload_record_name(record.kind, record.key)
    patch = {"metadata": {"resourceVersion": str(record.version), "annotations": {labels.PAUSED: value or None}}}
    return Step(Verb.PATCH, kind, Key(record.owner.state_namespace, name), Stage.RECORD, patch, LANE)
