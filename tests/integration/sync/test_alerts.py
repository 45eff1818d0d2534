"""Real replicas export the app's state, and tell a receiver of it."""

import signal
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.alert_rules import selectors_in_rules
from tests.support.manifests import cluster, group, head
from tests.support.receiver import TOKEN, LoopbackReceiver
from tests.support.sync import fetch, logged, metric
from tests.support.waiting import eventually


@pytest.fixture
def receiver():
    with closing(LoopbackReceiver()) as server:
        yield server


def values(replica, name, **labels):
    families = text_string_to_metric_families(fetch(replica, "/metrics")[1])
    samples = (sample for family in families for sample in family.samples)
    return [each.value for each in samples if each.name == name and labels.items() <= each.labels.items()]


def test_a_takeover_repeats_no_message_and_resets_no_duration(app, sync, receiver):
    good = sync.push(cluster(group()), cluster(name="other"))
    first = sync.start("--notify", receiver.url, "--prune", "--app", "default")
    assert eventually(lambda: receiver.titles) == [f"raysync default: commit {good[:7]} is live"], first.err
    standby = sync.start("--notify", receiver.url, "--prune", "--app", "default")
    ray = {"kind": "RayCluster", "workload": f"{app.namespace}/ray"}
    for name in ("raysync_workload_ready_pods", "raysync_workload_wanted_pods"):
        assert [values(first, name, **ray, role=role) for role in ("head", "worker")] == [[1], [2]]
    assert [name for name, labels in selectors_in_rules() if not values(first, name, **labels)] == []

    blocked = sync.push(cluster(group(), head=head(memory="2Gi")), cluster(name="other"))
    eventually(lambda: values(first, "raysync_workload_blocked_seconds", **ray)[0] > 2)
    logged(standby, "standing by")
    assert "raysync_workload_" not in fetch(standby, "/metrics")[1]
    assert values(standby, "raysync_commit_verdict") == values(standby, "raysync_source_reachable") == []
    (so_far,) = values(first, "raysync_workload_blocked_seconds", **ray)
    first.send_signal(signal.SIGTERM)
    assert eventually(lambda: values(standby, "raysync_workload_blocked_seconds", **ray))[0] >= so_far
    assert values(standby, "raysync_commit_verdict", verdict="blocked") == [1]

    mended = sync.push(cluster(group()))
    eventually(lambda: len(receiver.titles) >= 3)
    assert receiver.titles[1:] == [
        f"raysync default: commit {blocked[:7]} is blocked",
        f"raysync default: recovered: commit {mended[:7]} is live",
    ]
    eventually(lambda: values(standby, "raysync_workload_state", state="live") == [1])
    assert TOKEN not in first.err + standby.err


def test_a_receiver_that_never_answers_delays_neither_a_commit_nor_the_exit(app, sync, receiver):
    receiver.answering.clear()
    sync.push(cluster(group()))
    words = ["sync", sync.repo.url, "--driver", app.driver, "--listen", "127.0.0.1:0", "--interval", "0.2s"]
    with closing(LoopbackReceiver()) as other:
        replica = app.raysync.start(words, env={"RAYSYNC_NOTIFY": f"{receiver.url}\n{other.url}\n"})
        eventually(lambda: receiver.messages)
        typo = sync.push(cluster(group(replicas="two")))
        eventually(lambda: other.titles[1:] == [f"raysync default: commit {typo[:7]} is rejected"])
        eventually(lambda: metric(replica, 'notifications_total{outcome="sent"}') == 2)
    replica.send_signal(signal.SIGTERM)
    assert "stopping with 1 unsent for URL 1 of 2" in replica.wait(timeout=20).err


@pytest.mark.parametrize("mode", ["--once", "--dry-run"])
def test_notify_is_refused_where_it_would_send_nothing(raysync, receiver, tmp_path, mode):
    assert (
        "--notify needs a sync that keeps running"
        in raysync("sync", tmp_path, mode, "--notify", receiver.url, expect=1).err
    )


def test_a_commit_whose_workers_cannot_start_shows_none_of_them_ready(sync):
    sync.push(cluster(group(fault="image-pull")))
    replica = sync.start()
    eventually(lambda: values(replica, "raysync_workload_ready_pods", role="head") == [1])
    assert values(replica, "raysync_workload_ready_pods", role="worker") == [0]
    assert values(replica, "raysync_workload_wanted_pods", role="worker") == [2]
