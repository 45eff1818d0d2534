"""Decides which messages a change of the app's state deserves, and words them."""

from collections.abc import Mapping

from msgspec import Struct

from raysync.state.app_state import AppState, CommitState, Verdict
from raysync.state.labels import Owner
from raysync.sync.notify.plain_text import plain_line
from raysync.sync.notify.receivers import Message, Tone
from raysync.values import replace

_LINE_LENGTH = 450
_WORDS = {
    Verdict.LIVE: ("is live", Tone.SUCCESS),
    Verdict.REJECTED: ("is rejected", Tone.FAILURE),
    Verdict.BLOCKED: ("is blocked", Tone.WARNING),
    Verdict.FAILED: ("is degraded", Tone.FAILURE),
}


class Told(Struct, frozen=True):
    """What the receivers know. It is stored as the state's `notified`."""

    # The last commit that a message was about.
    commit: str | None = None
    # Its verdicts that were sent since it was last live. With none, it was told to be live.
    troubles: frozenset[str] = frozenset()
    is_unreachable: bool = False

    @classmethod
    def from_stored(cls, notified: Mapping[str, str]) -> "Told":
        return cls(notified.get("commit"), frozenset(notified.get("troubles", "").split()), "source" in notified)

    def stored(self) -> dict[str, str]:
        notified = {}
        if self.commit is not None:
            notified["commit"] = self.commit
        if self.troubles:
            notified["troubles"] = " ".join(sorted(self.troubles))
        if self.is_unreachable:
            notified["source"] = "unreachable"
        return notified


def news(before: AppState, after: AppState, owner: Owner) -> tuple[list[Message], Told]:
    """Whatever `before` says counts as told: its writer may have sent it, and died before it could note that."""
    _, told = _catch_up(Told.from_stored(before.notified), before, owner)
    return _catch_up(told, after, owner)


def _catch_up(told: Told, state: AppState, owner: Owner) -> tuple[list[Message], Told]:
    messages = []
    is_unreachable = state.unreachable_since is not None
    if is_unreachable != told.is_unreachable:
        messages.append(_about_source(state, owner))
        told = replace(told, is_unreachable=is_unreachable)
    seen = state.seen
    if not seen or seen.verdict is Verdict.ROLLING:
        return messages, told
    if seen.verdict is Verdict.LIVE:
        troubles: frozenset[str] = frozenset()
    elif seen.commit == told.commit:
        troubles = told.troubles | {seen.verdict}
    else:
        troubles = frozenset({seen.verdict})
    if (seen.commit, troubles) != (told.commit, told.troubles):
        messages.append(_about_commit(seen, state, owner, is_recovery=bool(told.troubles) and not troubles))
    return messages, replace(told, commit=seen.commit, troubles=troubles)


def _about_source(state: AppState, owner: Owner) -> Message:
    if state.unreachable_since is None:
        return _message(owner, "recovered: the source is reachable", Tone.SUCCESS, {})
    reason = next(iter(state.source_errors), "")
    return _message(owner, "the source is unreachable", Tone.FAILURE, {"Reason": reason})


def _about_commit(seen: CommitState, state: AppState, owner: Owner, *, is_recovery: bool) -> Message:
    words, tone = _WORDS[seen.verdict]
    headline = f"commit {seen.commit[:7]} {words}" if seen.commit else f"the source {words}"
    details = {"Subject": seen.subject, "Reason": seen.reason}
    if state.live and state.live.commit != seen.commit:
        details["Last live"] = state.live.commit[:7]
    pinned = [f"{each.title} at {each.pinned_to[:7]}" for each in state.workloads if each.pinned_to]
    details["Pinned"] = ", ".join(pinned)
    return _message(owner, f"recovered: {headline}" if is_recovery else headline, tone, details)


def _message(owner: Owner, headline: str, tone: Tone, details: Mapping[str, str]) -> Message:
    details = {**details, "App": f"{owner.app}, with its state in {owner.state_namespace}"}
    lines = [f"{label}: {plain_line(text, _LINE_LENGTH)}" for label, text in details.items() if text]
    return Message(plain_line(f"raysync {owner.app}: {headline}", _LINE_LENGTH), "\n".join(lines), tone)
