"""An app's state for programs, as part of `status -o json`."""

from raysync.document import Json
from raysync.health.app import AppHealth
from raysync.report.times import time_json
from raysync.state.app_state import AppState, CommitState, WorkloadState


def app_json(app: AppHealth) -> Json:
    state = app.state or AppState()
    return {
        "app": app.owner.app,
        "stateNamespace": app.owner.state_namespace,
        "sync": app.sync,
        "stoppedAt": time_json(app.stopped_at),
        "keptBy": app.state and app.state.kept_by,
        "unreadable": app.unreadable,
        "seen": state.seen and _commit(state.seen),
        "live": state.live and _commit(state.live),
        "sourceErrors": list(state.source_errors),
        "unreachableSince": time_json(state.unreachable_since),
        "workloads": list(map(_entry, state.workloads)),
        "companions": list(map(_entry, state.companions)),
        "omitted": state.omitted,
    }


def _commit(commit: CommitState) -> Json:
    return {
        "commit": commit.commit or None,
        "subject": commit.subject,
        "uncommitted": commit.uncommitted,
        "verdict": commit.verdict,
        "since": time_json(commit.since),
        "reason": commit.reason or None,
        "needsPerson": commit.needs_person,
    }


def _entry(entry: WorkloadState) -> Json:
    return {
        "kind": entry.kind,
        "namespace": entry.namespace,
        "name": entry.name,
        "state": entry.phase,
        "since": time_json(entry.since),
        "reason": entry.reason or None,
        "needsPerson": entry.needs_person,
        "paused": entry.paused,
        "pinnedTo": entry.pinned_to,
        "overrides": list(entry.overrides),
    }
