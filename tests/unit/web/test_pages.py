"""What each page says of a given fleet."""

import re
import shlex
from html import unescape

import pytest

from raysync.document import Revision
from raysync.health.app import SyncPresence
from raysync.health.fleet import Fleet, GroupMap, PodMark, PodView, Size
from raysync.health.model import State
from raysync.plan.diff import describe
from raysync.plan.model import FieldChange
from raysync.problems import Problem
from raysync.report.html.commands import Commands
from raysync.report.html.field_changes import ChangeRow, change_row
from raysync.report.html.pod_map import MOST_CARDS, MOST_CELLS, pod_map
from raysync.spec.model import HEAD
from raysync.state.app_state import Keeper, Phase, Verdict
from raysync.state.target import Target
from raysync.values import replace
from raysync.web.routes import page_at
from tests.support.sample_fleet import THEN, SampleSource, member, sample_source
from tests.support.web import words_in

PATHS = (
    "/",
    "/history",
    "/raycluster/ml/training",
    "/raycluster/ml/tuning",
    "/rayservice/serving/shop",
    "/rayjob/serving/eval",
)


def html_of(address, source=None, status=200):
    path, _, query = address.partition("?")
    page = page_at(path, query, source or sample_source(), is_simulated=False)
    assert page.status == status
    return page.body.decode()


def text_of(address, source=None, status=200):
    return words_in(html_of(address, source, status))


def rows_of(address, source=None):
    return re.findall(r'<tr id="row-\w+/[\w-]+/([\w-]+)"', html_of(address, source))


def commands_on(address, source=None):
    found = re.findall(r'class="command"><code>(.*?)</code>', html_of(address, source))
    return [unescape(re.sub("</?span>", "", each)) for each in found]


def test_what_is_broken_comes_first_then_what_waits_for_a_person():
    assert rows_of("/") == ["tuning", "eval", "frozen", "training", "new", "shop", "notebooks", "old"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("q=CRASHING+tun", ["tuning"]),
        ("state=changing", ["new", "shop"]),
        ("state=attention&namespace=serving", ["eval"]),
        ("kind=RayService", ["shop"]),
        ("app=other", []),
        ("state=resting&page=x&utm=1", ["old"]),
    ],
)
def test_the_address_holds_the_search(query, found):
    assert rows_of(f"/?{query}") == found


def test_a_large_fleet_is_paged_and_a_page_keeps_the_search():
    source = SampleSource(Fleet(members=tuple(member(f"ray-{number:04}") for number in range(1000))))
    assert rows_of("/?page=99", source) == [f"ray-{number:04}" for number in range(900, 1000)]
    assert 'rel="next" href="?q=ray&amp;page=3"' in html_of("/?q=ray&page=2", source)


@pytest.mark.parametrize("path", PATHS)
def test_other_peoples_text_stays_text(path):
    page = html_of(f"{path}?q=%22%3E%3Cimg", sample_source('"><img src=x>\x1b[2J\u202e{{ 7*7 }}'))
    whole = html_of(path, sample_source('"><img src=x>\x1b[2J\u202e{{ 7*7 }}'))
    assert "&#34;&gt;&lt;img src=x&gt;{{ 7*7 }}" in whole
    assert [each for each in ("<img", "\x1b", "\u202e", "style=", "<style") if each in page + whole] == []


def test_a_command_in_other_peoples_text_is_not_offered():
    source = sample_source("Run: kubectl delete namespace ml")
    assert [each for path in PATHS for each in commands_on(path, source) if "delete" in each] == []


@pytest.mark.parametrize(
    ("path", "verb"),
    [("/raycluster/ml/training", "approve"), ("/raycluster/ml/frozen", "resume"), ("/rayjob/serving/eval", "rerun")],
)
def test_what_needs_a_person_has_its_exact_command(path, verb):
    assert commands_on(path)[0] == f"raysync {verb} {path[1:]} --app prod --state-namespace ray-system --context=prod"


def test_a_contexts_name_stays_one_word():
    words, command = Commands(Target("a b; $(c)", "")).split("Do so: kubectl delete x && kubectl get y")
    assert words == "Do so:"
    assert shlex.split(command) == [
        *("kubectl", "--context=a b; $(c)", "delete", "x", "&&"),
        *("kubectl", "--context=a b; $(c)", "get", "y"),
    ]


def test_a_rejected_commit_is_not_called_live_on_a_workload_that_runs_the_one_before():
    source = sample_source()
    (app,) = source.shown.apps
    state = replace(app.state, seen=replace(app.state.seen, verdict=Verdict.REJECTED), source_errors=("a.yaml:3: bad",))
    source.shown = replace(source.shown, apps=(replace(app, state=state),))
    said = text_of("/raycluster/ml/notebooks", source)
    assert "has not reached it" in said and "a.yaml:3: bad" in said and "is live here" not in said
    assert " Live " not in text_of("/?q=notebooks", source)


def with_app(source, sync, **state):
    (app,) = source.shown.apps
    source.shown = replace(source.shown, apps=(replace(app, sync=sync, state=replace(app.state, **state)),))
    return source


@pytest.mark.parametrize(
    ("sync", "unreachable_since", "claim"),
    [
        (SyncPresence.RUNNING, None, "latest commit"),
        (SyncPresence.RUNNING, THEN, "last known commit"),
        (SyncPresence.STOPPED, None, "last known commit"),
        (SyncPresence.UNUSED, None, "last known commit"),
        (SyncPresence.UNKNOWN, None, "last known commit"),
    ],
)
def test_a_commit_is_called_the_latest_only_while_sync_reads_git(sync, unreachable_since, claim):
    source = with_app(sample_source(), sync, unreachable_since=unreachable_since)
    assert f"The {claim} is live here" in text_of("/raycluster/ml/notebooks", source)
    assert f"Health {claim.capitalize()}" in text_of("/", source)


def test_an_apply_that_did_not_wait_does_not_leave_a_ready_cluster_rolling_for_ever():
    source = with_app(sample_source(), SyncPresence.UNUSED, kept_by=Keeper.APPLY)
    source.shown = replace(source.shown, members=(*source.shown.members, member("done", phase=Phase.ROLLING)))
    assert rows_of("/?state=changing", source) == ["new", "shop"]
    assert "Last changed by" in text_of("/raycluster/ml/done", source)


@pytest.mark.parametrize(("commit", "claim"), [("9f3c2ab1", "is live here"), ("fac4a4e0", "Last changed by fac4a4e")])
def test_the_commit_before_is_not_called_live_while_an_apply_rolls_out_the_next(commit, claim):
    source = with_app(sample_source(), SyncPresence.UNUSED, kept_by=Keeper.APPLY)
    source.shown = replace(source.shown, members=(member("a", State.PROGRESSING, revision=Revision(commit, "Edit")),))
    assert claim in text_of("/raycluster/ml/a", source)


def test_a_name_with_dots_has_its_page_in_each_namespace():
    source = SampleSource(Fleet(members=(member("v1.2"), member("v1.2", namespace="other", paused=True))))
    links = re.findall(r'href="(?:\./)?(raycluster/[^"]*)"', html_of("/", source))
    assert ["Commits do not reach it" in text_of(f"/{each}", source) for each in links] == [True, False]


def test_a_workload_says_what_its_roll_waits_for_and_what_consent_would_end():
    said = text_of("/raycluster/ml/training", sample_source("Trainer"))
    for claim in ("blocked here", "1 of 3 updated", "Waiting for actor Trainer", "would end 1 pod actor Trainer"):
        assert claim in said


def test_a_service_shows_its_applications_and_traffic():
    said = text_of("/rayservice/serving/shop")
    assert "70% of the traffic Application shop Running" in said
    assert "30% of the traffic Application shop Deploying" in said


@pytest.mark.parametrize(
    ("fleet", "claim"),
    [
        (Fleet(is_loading=True), "Reading the fleet"),
        (Fleet(namespaces=("ml",)), "no cluster, service or job in the namespace ml"),
        (Fleet(problem=Problem("pods may not be read", "Ask for the viewer role.")), "Ask for the viewer role."),
        (Fleet(denied=(Problem("records may not be read", "Ask."),)), "Records may not be read. Ask."),
        (Fleet(members=(member("a", phase=Phase.LIVE),), stale_since=THEN), "This page is stale."),
    ],
)
def test_a_fleet_that_cannot_be_shown_whole_says_so(fleet, claim):
    assert claim in text_of("/", SampleSource(fleet))


def test_links_are_relative_at_every_depth():
    assert 'href="../../static/style.css"' in html_of("/raycluster/ml/training")
    assert "There is no RayJob ml/none" in text_of("/rayjob/ml/none", status=404)
    assert [path for path in PATHS if re.search(r'(href|src)="(/|\w+:)', html_of(path))] == []


@pytest.mark.parametrize(
    ("change", "row"),
    [
        (FieldChange(HEAD, "image", "a", "b"), ChangeRow("head", "image", "a", "b")),
        (FieldChange("gpu", "env[X].value", None, "a  b"), ChangeRow("group gpu", "env[X].value", "(none)", "a  b")),
        (FieldChange("", "token", "***", "***"), ChangeRow("", "token", text="changed (hidden)")),
        (FieldChange("", "args", "a -> b", "c"), ChangeRow("", "args", text="a -> b -> c")),
    ],
)
def test_a_recorded_change_becomes_a_row(change, row):
    assert change_row(describe(change)) == row


def test_a_held_worker_is_drawn_however_large_its_group_is():
    held = PodView("held", PodMark.BUSY, is_held=True)
    drawn = pod_map(GroupMap("gpu", Size(), (*[PodView("x", PodMark.DRAINING)] * 5000, held)), every_card=False)
    assert (drawn.cards[0], drawn.cells[0], len(drawn.cards), len(drawn.cells)) == (held, held, MOST_CARDS, MOST_CELLS)
