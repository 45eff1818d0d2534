"""`plan --out`, then `apply --plan`."""

import stat

import pytest

from tests.support.changing import memory_of, pod_writes
from tests.support.manifests import cluster, group, head
from tests.support.proxy import Drop, Reply
from tests.support.waiting import eventually

OLD, NEW = cluster(group(replicas=3)), cluster(group(replicas=3, memory="2Gi"))


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "plan.json"


@pytest.fixture
def refusal(raysync, proxy, saved):
    """Applies the saved plan, which must be stale and write nothing."""

    def apply():
        proxy.clear()
        error = raysync("apply", "--plan", saved, expect=1).err
        assert "the plan is stale" in error
        assert proxy.writes() == []
        return error

    return apply


def test_a_saved_plan_is_private_needs_no_source_and_outlasts_an_eviction(app, raysync, kube, namespace, saved):
    app.up(OLD)
    saved.touch(0o644)
    app.write(NEW).plan("--out", saved)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    app.file.unlink()
    evicted = {"status": {"phase": "Failed", "reason": "Evicted"}}
    kube.patch("pods", min(app.uids("workers")), namespace, evicted, "status")

    assert "cannot change a saved plan" in raysync("apply", "--plan", saved, "--interrupt", expect=1).err
    raysync("apply", "--plan", saved)
    assert list(map(memory_of, app.pods("workers"))) == ["2Gi"] * 3
    assert "No changes" in raysync("apply", "--plan", saved).out


def test_a_killed_run_of_a_saved_plan_is_finished_by_the_next(app, raysync, proxy, kube, namespace, saved):
    app.up(OLD)
    app.write(NEW).plan("--out", saved)
    proxy.clear()
    proxy.intercept = lambda request: Drop if request.resource == "pods" and pod_writes(proxy, "POST") else None

    run = raysync.start("apply", "--plan", saved)
    eventually(lambda: pod_writes(proxy, "POST"))
    run.kill()
    proxy.intercept = None
    kube.delete("leases", "raysync-default", namespace)  # Rather than wait for it to expire.
    assert "1Gi" in map(memory_of, app.pods("workers"))

    raysync("apply", "--plan", saved)
    assert list(map(memory_of, app.pods("workers"))) == ["2Gi"] * 3


def test_a_plan_is_stale_once_another_change_was_applied(app, saved, refusal):
    app.up(OLD)
    app.write(NEW, cluster(name="other")).plan("--out", saved)
    app.write(cluster(group(replicas=2))).apply()
    assert "it was changed after the plan was made" in refusal()


def test_a_plan_is_stale_once_it_would_delete_more(app, kube, namespace, saved, refusal):
    app.up(OLD)
    kube.delete("pods", max(app.uids("workers")), namespace)
    app.write(NEW).plan("--out", saved)
    app.write(OLD).apply()
    assert "would now delete 1 pod of group workers" in refusal()


def test_a_plan_is_stale_once_it_would_end_a_job_that_it_did_not_show(app, ray, saved, refusal):
    app.up(OLD)
    app.write(cluster(group(replicas=3), head=head(memory="2Gi"))).plan("--out", saved, "--replace-head")
    ray.jobs = ["train-7"]
    assert "train-7" in refusal()


def test_a_plan_is_stale_once_a_companion_was_edited(app, kube, namespace, saved, refusal):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"rate": "1"}}
    app.write(settings).apply()
    app.write(settings | {"data": {"rate": "2"}}).plan("--out", saved)
    kube.patch("configmaps", "settings", namespace, {"data": {"rate": "3"}})
    assert "the ConfigMap" in refusal()


def test_a_saved_prune_reaches_no_cluster_that_was_made_later(app, raysync, saved):
    app.write(cluster(name="old")).apply("--app", "prod")
    app.write("").plan("--out", saved, "--app", "prod", "--prune", "--allow-empty")
    app.write(cluster(name="later")).apply("--app", "prod")

    raysync("apply", "--plan", saved)
    assert [pod["metadata"]["labels"]["ray.io/cluster"] for pod in app.pods()] == ["later"]


def test_a_job_that_begins_while_the_first_write_is_retried_is_not_ended(app, ray, proxy, raysync, tmp_path):
    before = app.up(cluster(group()))
    app.write(cluster(group(), head=head(memory="2Gi"))).plan("--replace-head", "--out", file := tmp_path / "plan")

    def fail_once(request):
        if (request.method, request.resource) == ("PATCH", "secrets") and not ray.jobs:
            ray.jobs.append("week-long")
            return Reply(409)
        return ray(request)

    proxy.intercept = fail_once
    assert "would now end a job" in raysync("apply", "--plan", file, expect=1).err
    assert app.uids() == before
