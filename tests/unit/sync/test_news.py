"""Which states get a message, and that none is sent twice."""

from datetime import UTC, datetime

import pytest

from raysync.state.app_state import AppState, CommitState, Verdict
from raysync.state.labels import Owner
from raysync.sync.notify.news import news
from raysync.values import replace

NOW = datetime(2030, 1, 1, tzinfo=UTC)
OWNER = Owner("prod", "ray")


def state(words, **details):
    commit, verdict, *outage = words.split()
    seen = CommitState(commit, details.pop("subject", "A subject"), Verdict(verdict), NOW, **details)
    return AppState(seen=seen, unreachable_since=NOW if outage else None)


def headlines(story, lost_note=None):
    """The leader dies at step `lost_note`, after it has sent that step's messages and before it has noted so."""
    before, sent = AppState(), []
    for step, words in enumerate(story.split(", ")):
        after = replace(state(words), notified=before.notified)
        messages, told = news(before, after, OWNER)
        before = after if step == lost_note else replace(after, notified=told.stored())
        # What the next leader is told first.
        messages += news(before, before, OWNER)[0]
        sent += [each.title.removeprefix("raysync prod: ") for each in messages]
    return sent


STORIES = {
    "a rolling, a live, a live, b rolling, b live": ["commit a is live", "commit b is live"],
    "a rejected, b rejected, c rolling, c live": [
        "commit a is rejected",
        "commit b is rejected",
        "recovered: commit c is live",
    ],
    "a blocked, a rolling, a blocked, a failed, a blocked, a rolling, a live": [
        "commit a is blocked",
        "commit a is degraded",
        "recovered: commit a is live",
    ],
    "a live, a failed, a live, a failed": [
        "commit a is live",
        "commit a is degraded",
        "recovered: commit a is live",
        "commit a is degraded",
    ],
    "a live, a live down, a live down, a live": [
        "commit a is live",
        "the source is unreachable",
        "recovered: the source is reachable",
    ],
}


@pytest.mark.parametrize("story", STORIES)
def test_each_outcome_gets_one_message_whenever_the_leader_dies(story):
    for lost_note in (None, *range(story.count(",") + 1)):
        assert headlines(story, lost_note) == STORIES[story]


def test_a_message_gives_the_reason_and_the_last_live_commit_as_plain_text():
    rejected = state(f"{'b' * 40} rejected", subject="<!here>\n# Fix", reason="a.yaml:3: `two` is no number")
    (message,), _ = news(AppState(), replace(rejected, live=state(f"{'a' * 40} live").seen), OWNER)
    assert message.title == "raysync prod: commit bbbbbbb is rejected"
    assert message.body.splitlines() == [
        "Subject: \N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}!here> # Fix",
        "Reason: a.yaml:3: 'two' is no number",
        "Last live: aaaaaaa",
        "App: prod, with its state in ray",
    ]
