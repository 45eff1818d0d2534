"""One app through good and bad days. At each step, everything that a person or an alert looks at says the same."""

import signal
from contextlib import closing
from dataclasses import dataclass

import pytest

from tests.support.manifests import as_yaml, cluster, group, head
from tests.support.receiver import LoopbackReceiver
from tests.support.sync import PATIENT, logged, metric
from tests.support.waiting import eventually

SLOW_MACHINE_SECONDS = 90
HEADLINES = {"live": "is live", "rejected": "is rejected", "failed": "is degraded", "blocked": "is blocked"}


@dataclass
class Views:
    status: dict
    wait: str
    history: list


class Team:
    """Runs two replicas, and looks at the app in every way there is."""

    def __init__(self, app, sync, receiver):
        self._app, self._sync, self._receiver = app, sync, receiver
        self._headlines = []
        self.leader = self.standby = None

    def push(self, subject, manifest):
        return self._sync.repo.commit({"clusters.yaml": as_yaml(manifest)}, subject)

    def start_replica(self):
        return self._sync.start("--notify", self._receiver.url, *PATIENT)

    def hears(self, headline):
        """The next message is this one, and no earlier one has been repeated."""
        self._headlines.append(f"raysync default: {headline}")
        eventually(lambda: len(self._receiver.titles) >= len(self._headlines), SLOW_MACHINE_SECONDS)
        assert self._receiver.titles == self._headlines
        return self._receiver.messages[-1]["message"]

    def hears_of(self, commit, verdict, recovered=False):
        return self.hears(f"{'recovered: ' if recovered else ''}commit {commit[:7]} {HEADLINES[verdict]}")

    def gauge(self, name, role_or_state):
        labels = f'kind="RayCluster",{role_or_state},workload="{self._app.namespace}/ray"'
        return metric(self.leader, f"workload_{name}{{{labels}}}")

    def sees(self, commit, verdict, *, workload, last_live, reachable=True, patience="60s"):
        """Checks what the metrics, `history`, `status` and `wait` have in common, and returns the rest."""
        eventually(lambda: self._metrics_say(verdict, workload, reachable), SLOW_MACHINE_SECONDS)
        history = eventually(lambda: self._history_that_ends_with(commit, verdict), SLOW_MACHINE_SECONDS)

        is_sound = verdict == "live" and reachable
        checked = self._app.raysync("status", "--check", "--strict", "-o", "json", expect=0 if is_sound else 1)
        (status,) = checked.json["apps"]
        assert (status["seen"]["commit"], status["seen"]["verdict"]) == (commit, verdict)
        assert (status["live"]["commit"], status["sync"]) == (last_live, "running")
        assert [each["state"] for each in status["workloads"]] == [workload]
        assert (status["unreachableSince"] is None) == reachable

        waited = self.wait(commit, patience, expect=0 if verdict == "live" else 1)
        assert commit[:7] in waited
        return Views(status, waited, history)

    def wait(self, commit, timeout, expect):
        waited = self._app.raysync("wait", "--commit", commit, "--timeout", timeout, expect=expect)
        return waited.out + waited.err

    def history(self):
        apps = self._app.raysync("history", "-o", "json").json["apps"]
        return apps[0]["entries"] if apps else []

    def _metrics_say(self, verdict, workload, reachable):
        return (
            metric(self.leader, f'commit_verdict{{verdict="{verdict}"}}') == 1
            and metric(self.leader, "source_reachable") == int(reachable)
            and self.gauge("state", f'state="{workload}"') == 1
        )

    def _history_that_ends_with(self, commit, outcome):
        entries = self.history()
        return entries if commits_in(entries)[:1] == [(commit, outcome)] else None


def commits_in(history):
    return [(each["commit"]["id"], each["outcome"]) for each in history if each["kind"] == "commit"]


def requests_in(history, kind):
    return [each for each in history if each["kind"] == kind]


@pytest.fixture
def team(app, sync):
    with closing(LoopbackReceiver()) as receiver:
        yield Team(app, sync, receiver)


def test_status_wait_history_metrics_and_messages_agree_at_every_step(team, app, sync, raysync, ray):
    # A good commit.
    good = team.push("Add the cluster", cluster(group()))
    team.leader = sync.leader([team.start_replica()])
    logged(standby := team.start_replica(), "standing by")
    assert "Add the cluster" in team.hears_of(good, "live")
    team.sees(good, "live", workload="live", last_live=good)
    assert team.gauge("ready_pods", 'role="worker"') == team.gauge("wanted_pods", 'role="worker"') == 2

    # A typo, which leaves the cluster as it is.
    first_pods = app.uids()
    typo = team.push("Add a worker", cluster(group(replicas="three")))
    message = team.hears_of(typo, "rejected")
    views = team.sees(typo, "rejected", workload="live", last_live=good)
    for text in (message, views.status["sourceErrors"][0], views.wait, views.history[0]["summary"]):
        assert "clusters.yaml" in text
        assert "replicas" in text
    assert "timed out" not in views.wait
    assert app.uids() == first_pods

    mended = team.push("Write the number in digits", cluster(group(replicas=3)))
    team.hears_of(mended, "live", recovered=True)
    assert f"contains {typo[:7]}" in team.wait(typo, "60s", expect=0)

    # Git goes down, and a commit that is made meanwhile cannot be read.
    bad_image = cluster(group(replicas=3, image="rayproject/rya:2.52.0", fault="image-pull"))
    repository = sync.repo.path
    sync.repo.path = repository.rename(repository.with_name(f"{repository.name}-down"))
    unpullable = team.push("Try another image", bad_image)
    team.hears("the source is unreachable")
    team.sees(mended, "live", workload="live", last_live=mended, reachable=False)
    assert "unreachable" in team.wait(unpullable, "0s", expect=1)
    sync.repo.path = sync.repo.path.rename(repository)

    # Git is back, and that commit's image cannot be pulled. A registry may recover, so `wait` uses all of its time.
    team.hears("recovered: the source is reachable")
    message = team.hears_of(unpullable, "failed")
    views = team.sees(unpullable, "failed", workload="failed", last_live=mended, patience="0s")
    for text in (message, views.status["seen"]["reason"], views.wait, views.history[0]["summary"]):
        assert "rayproject/rya" in text
    assert team.gauge("ready_pods", 'role="worker"') < team.gauge("wanted_pods", 'role="worker"') == 3

    # The standby takes over, and nothing that anyone sees has changed.
    team.leader.send_signal(signal.SIGTERM)
    team.leader.wait()
    team.leader = sync.leader([standby])
    after_takeover = team.sees(unpullable, "failed", workload="failed", last_live=mended, patience="0s")
    assert after_takeover.status["seen"]["since"] == views.status["seen"]["since"]
    assert commits_in(after_takeover.history) == commits_in(views.history)

    restored = team.push("Go back to the old image", cluster(group(replicas=3)))
    team.hears_of(restored, "live", recovered=True)

    # A change of the head waits for consent.
    old_head = app.uids("headgroup")
    new_head = team.push("Give the head more memory", cluster(group(replicas=3), head=head(memory="2Gi")))
    message = team.hears_of(new_head, "blocked")
    views = team.sees(new_head, "blocked", workload="blocked", last_live=restored)
    for text in (message, views.status["seen"]["reason"], views.wait, views.history[0]["summary"]):
        assert "raysync approve" in text
    assert "timed out" not in views.wait
    assert app.uids("headgroup") == old_head

    # Someone approves it.
    raysync("approve", "ray", "--yes")
    team.hears_of(new_head, "live", recovered=True)
    views = team.sees(new_head, "live", workload="live", last_live=new_head)
    (approval,) = requests_in(views.history, "approval")
    assert approval["by"]
    assert head_memory(app) == ["2Gi"]

    # And rolls it back. Git still says 2Gi, so its commit is no longer live.
    raysync("rollback", "ray", "--replace-head", "--yes")
    eventually(lambda: head_memory(app) == ["1Gi"], SLOW_MACHINE_SECONDS)
    app.wait_ready(4)
    message = team.hears_of(new_head, "blocked")
    views = team.sees(new_head, "blocked", workload="blocked", last_live=new_head)
    (rollback,) = requests_in(views.history, "rollback")
    pinned_to = views.status["workloads"][0]["pinnedTo"]
    assert pinned_to == restored
    for text in (message, views.wait, rollback["summary"]):
        assert pinned_to[:7] in text
    assert rollback["by"] == approval["by"]
    assert commits_in(views.history) == [
        (new_head, "blocked"),
        (restored, "live"),
        (unpullable, "failed"),
        (mended, "live"),
        (typo, "rejected"),
        (good, "live"),
    ]


def head_memory(app):
    return [pod["spec"]["containers"][0]["resources"]["limits"]["memory"] for pod in app.pods("headgroup")]
