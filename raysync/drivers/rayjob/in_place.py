"""The edits that reach a live RayJob without another run, as a merge patch.

A patch leaves alone what others write: Kueue's additions to the templates, and the `jobId` of an interactive job.
"""

from typing import Any

from raysync.document import Json
from raysync.drivers.rayjob.following import is_held
from raysync.drivers.rayjob.spec import (
    is_queued,
    is_suspended_by_others,
    may_be_suspended,
    settings_of,
    wants_suspension,
)
from raysync.spec.kueue import marks
from raysync.spec.model import Workload
from raysync.state.rayjob import HELD, RUN, Hold, Phase, Run, job_status
from raysync.state.snapshot import Object

# By section, the keys that raysync has set and so has to remove once Git drops them.
Written = dict[str, list[str]]


def written_keys(job: Workload, live: Object | None, before: Written) -> Written:
    """A key stays until it is seen to be gone, since the record is written before the patch."""
    present = _sections(live.body) if live else {}
    keys = {
        section: sorted({*wanted, *(key for key in before.get(section, ()) if key in present.get(section, ()))})
        for section, wanted in _sections(job.manifest).items()
    }
    return {section: names for section, names in keys.items() if names}


def edits(job: Workload, live: Object, written: Written) -> Json:
    """By section, the keys whose live value is not Git's. None removes one."""
    present, found = _sections(live.body), {}
    for section, wanted in _sections(job.manifest).items():
        have = present[section]
        keys = (key for key in written.get(section, ()) if have.get(key) != wanted.get(key))
        found[section] = {key: _replacing(have.get(key), wanted.get(key)) for key in keys}
    status = job_status(live.body)
    if not status.suspend or status.outcome:
        # Kueue refuses to move a job that has started, and would stop one that newly names a queue.
        found["labels"] = {key: value for key, value in found["labels"].items() if not key.startswith(marks.PREFIX)}
    if status.suspend and not may_be_suspended(job.manifest) and not (is_held(live) and not status.outcome):
        # The job stays suspended, which the operator allows only with this field.
        found["spec"].pop("shutdownAfterJobFinishes", None)
    return {section: changed for section, changed in found.items() if changed}


def is_to_be_released(job: Workload, run: Run, live: Object) -> bool:
    return run.phase is not Phase.ENDED and is_held(live) and not wants_suspension(job)


def is_to_be_suspended(job: Workload, run: Run, live: Object) -> bool:
    unmarked = run.phase is not Phase.ENDED and not is_held(live)
    return unmarked and wants_suspension(job) and not is_queued(live.body)


def patch_for(job: Workload, run: Run, live: Object, changed: Json) -> Json | None:
    labels, annotations, spec = (dict(changed.get(section, {})) for section in ("labels", "annotations", "spec"))
    if RUN not in live.annotations:
        annotations[RUN] = run.mark
    leaves_queue = marks.QUEUE in labels and labels[marks.QUEUE] is None
    if is_to_be_suspended(job, run, live) or leaves_queue:
        # Nobody would resume a job that leaves its queue while it waits. With this mark, the next round does.
        annotations[HELD], spec["suspend"] = Hold.AFTER_START.value, True
    elif is_to_be_released(job, run, live):
        annotations[HELD] = None
        if not is_suspended_by_others(job) and not is_queued(live.body):
            spec["suspend"] = False
    elif HELD in live.annotations and not job_status(live.body).suspend:
        annotations[HELD] = None
    metadata = _without_empty({"labels": labels, "annotations": annotations})
    return _without_empty({"metadata": metadata, "spec": spec}) or None


def _sections(manifest: Json) -> dict[str, Json]:
    metadata = manifest["metadata"]
    return {
        "labels": metadata.get("labels") or {},
        "annotations": metadata.get("annotations") or {},
        "spec": _without_zeros(settings_of(manifest)),
    }


def _without_zeros(value: Any) -> Any:
    """The operator's own updates drop a `ttlSeconds: 0`, and the API server puts it back."""
    if isinstance(value, dict):
        return {key: _without_zeros(item) for key, item in value.items() if item}
    return [_without_zeros(item) for item in value] if isinstance(value, list) else value


def _replacing(old: Any, new: Any) -> Any:
    """A merge patch keeps the keys of a map that it does not mention."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _replacing(old.get(key), new.get(key)) for key in {**old, **new}}
    return new


def _without_empty(sections: Json) -> Json:
    return {name: content for name, content in sections.items() if content}
