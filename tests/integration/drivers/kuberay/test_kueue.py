"""The real Kueue beside the real operator. tests/unit/drivers/test_kueue.py has the same edits without either."""

import pytest

from tests.support.kube import KubeError
from tests.support.kuberay import live
from tests.support.kueue import Queues, running_kueue
from tests.support.kueue_edits import (
    ELASTIC,
    KEEP_THE_ADMISSION,
    LOSE_THE_ADMISSION,
    NEED_A_NEW_RAYCLUSTER,
    QUEUE,
    is_placed,
    queued,
)
from tests.support.manifests import cluster, group
from tests.support.operator import RealOperator
from tests.support.sync import logged, some_time_passes
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def kueue(sandbox, kube, tmp_path_factory):
    with running_kueue(sandbox, kube, tmp_path_factory.mktemp("kueue")):
        yield


@pytest.fixture
def operator(kueue, sandbox, namespace, tmp_path):
    running = RealOperator(sandbox.kubeconfig, namespace, tmp_path / "operator.log")
    yield running
    running.stop()


@pytest.fixture(autouse=True)
def queues(kueue, kube, namespace, ray):
    return Queues(kube, namespace)


def stops(app):
    """Why Kueue has had to suspend the cluster itself."""
    return [each["message"] for each in app.kube.list("events", app.namespace) if each["reason"] == "Stopped"]


def is_settled(app):
    return not app.planned()["changed"] and all(map(is_placed, app.pods()))


def test_apply_waits_until_the_queue_has_room(app, queues):
    queues.set_cpus(1)
    app.write(queued()).apply()
    run = app.raysync.start(app.words("apply", "--yes", "--wait"))
    logged(run, "it waits in the Kueue queue team-queue")
    assert (app.pods(), app.planned()["changed"]) == ([], False)
    queues.set_cpus(3)
    run.wait()
    assert (len(app.pods()), is_settled(app), stops(app)) == (3, True, [])


@pytest.mark.parametrize("name", KEEP_THE_ADMISSION)
def test_kueue_keeps_the_admission_where_the_plan_asks_for_no_consent(app, queues, name):
    app.up(queued())
    head, workloads = app.uids("headgroup"), queues.workloads().keys()
    app.up(KEEP_THE_ADMISSION[name])
    assert (is_settled(app), app.uids("headgroup"), queues.workloads().keys(), stops(app)) == (
        True,
        head,
        workloads,
        [],
    )


@pytest.mark.parametrize("name", LOSE_THE_ADMISSION | NEED_A_NEW_RAYCLUSTER)
def test_kueue_starts_over_where_the_plan_says_so(app, queues, name):
    before, workloads = app.up(queued()), queues.workloads().keys()
    edited = (LOSE_THE_ADMISSION | NEED_A_NEW_RAYCLUSTER)[name]
    assert "Kueue" in app.write(edited).apply(expect=1).out
    assert app.uids() == before
    after = app.up(edited, flags=["--replace-head"])
    assert (is_settled(app), after.keys() & before.keys(), stops(app)) == (True, set(), [])
    assert queues.workloads().keys() - workloads


@pytest.mark.parametrize("name", NEED_A_NEW_RAYCLUSTER)
def test_kueue_does_forbid_what_the_plan_says_it_forbids(app, kube, namespace, name):
    app.up(queued())
    with pytest.raises(KubeError, match="denied the request"):
        kube.patch("rayclusters", "ray", namespace, {"metadata": NEED_A_NEW_RAYCLUSTER[name]["metadata"]})


def test_a_running_cluster_joins_a_queue_and_leaves_no_workload_behind_when_it_leaves(app, queues):
    app.up(cluster(group()))
    app.up(queued(), flags=["--replace-head"])
    assert is_settled(app)
    app.up(cluster(group()), flags=["--replace-head"])
    eventually(lambda: not queues.workloads())
    assert QUEUE not in live(app)["metadata"]["labels"]


def test_nothing_is_deleted_for_a_successor_that_kueue_refuses(app):
    before = app.up(queued())
    refused = app.write(queued(group("head"), labels={QUEUE: "other-queue"})).apply("--replace-head", expect=1)
    assert ("reserved for the head group" in refused.out, app.uids()) == (True, before)


def test_sync_sits_out_an_eviction_and_removes_what_kueue_restores_from_an_older_commit(app, sync, queues, proxy):
    sync.push(KEEP_THE_ADMISSION["pod annotation"])
    replica = sync.start()
    app.wait_ready(3)
    sync.push(queued())
    eventually(lambda: len(app.pods()) == 3 and not any("team" in pod["metadata"]["annotations"] for pod in app.pods()))
    queues.evict_all()
    logged(replica, "it waits in the Kueue queue team-queue")
    eventually(lambda: not app.pods())
    some_time_passes(proxy)
    [health] = app.raysync("status", "-o", "json").json["clusters"]
    assert (health["state"], health["causes"][0]["evidence"]) == ("queued", stops(app))

    queues.reopen()
    app.wait_ready(3)
    assert all(is_placed(pod) and "team" not in pod["metadata"]["annotations"] for pod in app.pods())
    assert "keeps changing" not in replica.err


def test_a_default_queue_is_respected_without_a_label_in_git(app, queues):
    queues.add("default")
    app.up(cluster(group()))
    assert (live(app)["metadata"]["labels"][QUEUE], is_settled(app)) == ("default", True)
    assert "loses Kueue's admission" in app.write(cluster(group(replicas=3))).plan().out


def test_an_elastic_cluster_grows_beside_its_running_pods(app):
    before = app.up(queued(annotations={ELASTIC: "true"}))
    after = app.up(queued(group(replicas=3), annotations={ELASTIC: "true"}))
    assert (len(after), after.items() > before.items(), is_settled(app), stops(app)) == (4, True, True, [])
