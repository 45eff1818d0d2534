"""How entries join a history, and what is kept of them."""

import pytest

from raysync.health.fleet import AppHistory
from raysync.operations.history import only_about
from raysync.problems import Failure
from raysync.report.history import history_lines
from raysync.state.asker import asker_annotation, asker_of
from raysync.state.history import (
    DATA_KEY,
    MOST_BYTES,
    Commit,
    CommitNews,
    DamagedHistory,
    Entry,
    EntryKind,
    NewerHistory,
    Outcome,
    StoredHistory,
    history_config_map,
    history_from,
    with_notes,
)
from raysync.state.labels import APPROVED, Owner
from raysync.values import replace

OWNER = Owner("prod", "ray")
A, B = Commit("a" * 40, "First"), Commit("b" * 40, "Second")
TRAINING, SHOP = "raycluster/ray/training", "rayservice/ray/shop"
PAUSE = Entry(EntryKind.PAUSE, "paused", (TRAINING,), "ana")


def begun(commit, **fields):
    return Entry(EntryKind.COMMIT, commit=commit, **fields)


def after(*notes):
    return with_notes(StoredHistory(), notes, "first")


def endings(history):
    return [(each.commit.subject, each.outcome) for each in history.entries]


def test_a_commit_that_is_overtaken_while_rolling_is_superseded_and_late_news_does_not_revive_it():
    history = after(begun(A), begun(B), CommitNews(A, Outcome.ROLLING), CommitNews(A, details=("late",)))
    assert endings(history) == [("First", "superseded"), ("Second", "rolling")]
    assert history.entries[0].details == ("late",)


def test_a_commit_that_ended_badly_keeps_that_outcome_when_the_next_comes():
    assert endings(after(begun(A), CommitNews(A, Outcome.REJECTED, "typo"), begun(B)))[0] == ("First", "rejected")


def test_a_new_leader_adds_nothing_about_the_same_commit():
    notes = begun(A), CommitNews(A, details=("replicas",)), CommitNews(A, Outcome.BLOCKED, "head")
    history = after(*notes, PAUSE)
    assert with_notes(history, notes, "second") is history


def test_going_back_to_a_commit_is_an_event_of_its_own():
    assert [subject for subject, _ in endings(after(begun(A), begun(B), begun(A)))] == ["First", "Second", "First"]


def test_a_block_that_was_lifted_is_remembered():
    [entry] = after(begun(A), CommitNews(A, Outcome.BLOCKED, "head"), CommitNews(A, Outcome.LIVE)).entries
    assert (entry.outcome, entry.summary, entry.setbacks) == ("live", "", ("blocked: head",))


@pytest.mark.parametrize(("commit", "details"), [(A, [()]), (Commit(), [(), ("later",)])])
def test_a_change_after_going_live_is_a_new_entry_only_for_files_outside_git(commit, details):
    history = after(begun(commit), CommitNews(commit, Outcome.LIVE), CommitNews(commit, details=("later",)))
    assert [each.details for each in history.entries] == details


def test_a_write_whose_answer_was_lost_is_not_made_twice():
    assert with_notes(after(PAUSE), [PAUSE], "first").entries == (PAUSE,)


def test_the_same_work_is_not_said_to_be_ended_twice():
    ended = Entry(EntryKind.INTERRUPTED, "ended", (TRAINING,), "ana", ("job 1",))
    history = after(ended, replace(ended, by=""), replace(ended, details=("job 2",)))
    assert [(each.by, each.details) for each in history.entries] == [("ana", ("job 1",)), ("ana", ("job 2",))]


def test_a_fight_is_one_entry():
    history = after(PAUSE, *[Entry(EntryKind.DRIFT, "undid drift", (SHOP,))] * 200)
    assert [each.times for each in history.entries] == [1, 200]


def test_neither_drift_nor_commits_that_change_nothing_crowd_out_the_rest():
    drifts = [Entry(EntryKind.DRIFT, f"undid drift in {number}") for number in range(100)]
    commits = [begun(Commit(str(number)), outcome=Outcome.LIVE) for number in range(100)]
    history = after(PAUSE, *drifts, *commits)
    assert (history.entries[0], len(history.entries)) == (PAUSE, 21)


def test_the_newest_fifty_are_kept():
    history = after(*(replace(PAUSE, summary=str(number)) for number in range(60)))
    assert [each.summary for each in history.entries] == [str(number) for number in range(10, 60)]


def test_the_largest_history_fits_its_config_map():
    huge = replace(PAUSE, summary="𝄞" * 9000, details=("𝄞" * 9000,) * 99, workloads=(TRAINING,) * 9000)
    config_map = history_config_map(OWNER, after(*[huge] * 50))
    assert len(config_map["data"][DATA_KEY].encode()) <= MOST_BYTES
    assert history_from(config_map).entries[-1].omits_details


def test_a_password_is_not_stored():
    leak = "https://ana:hunter2hunter2@git.example.com/x"
    history = after(replace(PAUSE, summary=leak, details=(leak,)), CommitNews(A, Outcome.FAILED, leak))
    assert "hunter2" not in str(history_config_map(OWNER, history))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", DamagedHistory),
        ("[]", DamagedHistory),
        ('{"format":1,"entries":[3]}', DamagedHistory),
        ('{"format":2}', NewerHistory),
    ],
)
def test_a_history_that_cannot_be_read_is_named(text, error):
    config_map = {**history_config_map(OWNER, StoredHistory()), "data": {DATA_KEY: text}}
    with pytest.raises(error, match=r"ray/raysync\.prod\.history"):
        history_from(config_map)


def test_an_entry_of_a_later_release_is_shown():
    text = '{"format":1,"entries":[{"kind":"teleport","summary":"moved","time":"noon","more":1}]}'
    stored = history_from({**history_config_map(OWNER, StoredHistory()), "data": {DATA_KEY: text}})
    assert str(list(history_lines([AppHistory(OWNER, stored.entries)]))[1]) == "noon  moved"


def test_a_name_selects_its_entries_and_rejected_commits():
    rejected, other = begun(A, outcome=Outcome.REJECTED), replace(PAUSE, workloads=(SHOP,))
    histories = [AppHistory(OWNER, (PAUSE, other, rejected, begun(B)))]
    assert only_about("training", histories, "ray")[0].entries == (PAUSE, rejected)
    assert only_about("rayservice/shop", histories, "default")[0].entries == (other, rejected)
    with pytest.raises(Failure, match="mentions no RayJob named shop"):
        only_about("rayjob/shop", histories, "ray")


def test_an_approver_is_not_blamed_for_a_later_approval():
    signed = asker_annotation(APPROVED, "1234", "Ana Silva")
    assert asker_of(APPROVED, {**signed, APPROVED: "1234"}) == "Ana Silva"
    assert asker_of(APPROVED, {**signed, APPROVED: "5678"}) == ""
