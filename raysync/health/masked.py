"""Masks stored text again before it is shown. Its writer may not have known a secret that this process does."""

from typing import TypeVar

from raysync.health.model import Health, WorkloadHealth
from raysync.masking import mask_outside_text
from raysync.state.app_state import AppState, CommitState, WorkloadState
from raysync.state.history import Entry
from raysync.text import printable
from raysync.values import replace

AnyHealth = TypeVar("AnyHealth", Health, WorkloadHealth)


def masked(text: str) -> str:
    return mask_outside_text(printable(text)) if text else text


def masked_health(health: AnyHealth) -> AnyHealth:
    """Its causes were masked as they were made."""
    revision, blocked = health.revision, health.blocked
    if revision:
        revision = replace(revision, subject=masked(revision.subject))
    if blocked:
        blocked = replace(blocked, summary=masked(blocked.summary), changes=_lines(blocked.changes))
    return replace(health, revision=revision, blocked=blocked, notes=_lines(health.notes))


def masked_state(state: AppState) -> AppState:
    return replace(
        state,
        seen=_commit(state.seen),
        live=_commit(state.live),
        source_errors=_lines(state.source_errors),
        workloads=tuple(map(_standing, state.workloads)),
        companions=tuple(map(_standing, state.companions)),
        notified={},
    )


def masked_entry(entry: Entry) -> Entry:
    commit = entry.commit
    return replace(
        entry,
        summary=masked(entry.summary),
        by=masked(entry.by),
        details=_lines(entry.details),
        setbacks=_lines(entry.setbacks),
        commit=replace(commit, subject=masked(commit.subject), author=masked(commit.author)) if commit else None,
    )


def _lines(lines: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(masked, lines))


def _commit(commit: CommitState | None) -> CommitState | None:
    return replace(commit, subject=masked(commit.subject), reason=masked(commit.reason)) if commit else None


def _standing(standing: WorkloadState) -> WorkloadState:
    if not standing.reason and not standing.overrides:
        return standing
    return replace(standing, reason=masked(standing.reason), overrides=_lines(standing.overrides))
