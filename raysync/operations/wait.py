"""Waits until a commit is live. It reads only the app's state and its Lease."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from raysync.engine.writer import may_pass
from raysync.health.app import AppHealth, SyncPresence, commit_that_decides
from raysync.operations.inputs import AppOptions, ConnectionOptions
from raysync.problems import Failure, Problem
from raysync.report.app_text import commit_title, entry_text, stopped_text, verdict_text, worth_telling
from raysync.state.app_state import AppState, CommitState, Verdict
from raysync.status.apps import examine_app
from raysync.text import duration

_POLL_SECONDS = 1.0
_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class WaitRequest:
    connection: ConnectionOptions
    app: AppOptions
    # In lower case, and maybe abbreviated.
    commit: str
    timeout: float


def wait(request: WaitRequest, say: Callable[[str], None]) -> CommitState:
    """Returns the live commit that contains the one asked for. Raises if that needs a person, or at the timeout."""
    deadline = time.monotonic() + request.timeout
    told: list[Problem] = []
    was_hopeless = False
    with closing(request.connection.connect()) as client:
        owner = request.app.owner(client.namespace)
        while True:
            try:
                app = examine_app(client, owner)
            except Failure as failure:
                # A server that has never answered is more likely the wrong one than down.
                if not told or not may_pass(failure) or time.monotonic() >= deadline:
                    raise
                time.sleep(_POLL_SECONDS)
                continue
            if app.unreadable:
                raise Failure(app.unreadable)
            deciding = commit_that_decides(app.state, request.commit) if app.state else None
            if deciding and deciding.verdict is Verdict.LIVE:
                return deciding
            obstacles, seconds_left = obstacles_to(request.commit, app), deadline - time.monotonic()
            is_hopeless = deciding is not None and deciding.needs_person
            # It takes two looks, because the state is a moment behind an approval or a resume.
            if is_hopeless and (was_hopeless or seconds_left <= 0):
                raise Failure(obstacles)
            if seconds_left <= 0:
                raise Failure([Problem(f"timed out after {duration(request.timeout)}"), *obstacles])
            if obstacles[:1] != told and not is_hopeless:
                say(f"Waiting: {obstacles[0].cause}")
            told, was_hopeless = obstacles[:1], is_hopeless
            time.sleep(min(_POLL_SECONDS, seconds_left))


def obstacles_to(commit: str, app: AppHealth) -> list[Problem]:
    """Why the commit is not live. There is always at least one."""
    obstacles = []
    if app.sync is SyncPresence.STOPPED:
        obstacles.append(Problem(stopped_text(app), "Start sync again."))
    if not (state := app.state):
        remedy = "Check --app and --state-namespace, and that sync runs and may write ConfigMaps there."
        return [*obstacles, Problem(f"{app.owner} has published no state", remedy)]
    if deciding := commit_that_decides(state, commit):
        obstacles += _why_not_live(commit, deciding, state)
    else:
        last = f"; the last one read is {commit_title(state.seen)}" if state.seen else ""
        remedy = "Check that it is pushed to the ref that sync follows."
        obstacles.append(Problem(f"no commit that contains {commit[:7]} has been read{last}", remedy))
    if state.unreachable_since:
        obstacles += [Problem(f"the source is unreachable: {each}") for each in state.source_errors]
    if app.sync is SyncPresence.UNUSED:
        obstacles.append(Problem("no sync runs for this app", "Use `raysync apply --wait`."))
    return obstacles


def _why_not_live(commit: str, deciding: CommitState, state: AppState) -> list[Problem]:
    summary = verdict_text(deciding)
    if not deciding.commit.startswith(commit):
        summary += f", and it contains {commit[:7]}"
    if deciding.verdict is Verdict.REJECTED and not state.unreachable_since:
        details = list(state.source_errors)
    else:
        others = (each for each in worth_telling(state) if not deciding.reason.startswith(f"{each.title}:"))
        details = [text for text in (deciding.reason, *map(entry_text, others)) if text]
    return [Problem(text) for text in (summary, *details[:_MOST_NAMED])]
