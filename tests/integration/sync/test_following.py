"""One replica against Git and the API server."""

import json
import shutil
import signal

from tests.support.manifests import as_yaml, cluster, group, head
from tests.support.proxy import Reply
from tests.support.sync import fetch, logged, metric, replaced, some_time_passes
from tests.support.waiting import eventually


def test_commits_are_followed_and_pods_healed(app, sync, kube, namespace):
    sync.push(cluster(group(replicas=2)))
    replica = sync.start()
    app.wait_ready(3)
    replaced(app, min(app.uids("workers")))
    old = app.uids()

    commit = sync.push(cluster(group(replicas=4, memory="2Gi")))
    eventually(lambda: len(now := app.uids("workers")) == 4 and not now.items() & old.items())
    assert app.uids("headgroup").items() <= old.items()
    eventually(lambda: metric(replica, "drifted_clusters") == 0)
    assert metric(replica, f'revision_info{{commit="{commit}"}}') == metric(replica, "leader") == 1
    assert metric(replica, "last_success_timestamp_seconds") > 0
    assert fetch(replica, "/healthz")[0] == fetch(replica, "/readyz")[0] == 200
    eventually(lambda: any("created the head" in each["message"] for each in kube.list("events", namespace)))


def test_idle_it_makes_no_request_but_watches_and_renewals(app, sync, proxy):
    sync.push(cluster(group()))
    sync.start()
    app.wait_ready(3)
    some_time_passes(proxy)
    proxy.clear()

    def others():
        return [each for each in proxy.requests if each.resource != "leases" and "watch" not in each.query]

    some_time_passes(proxy)
    assert others() == []

    # Only the app's state and its history are written, to say that this commit is live.
    sync.repo.commit({"README.md": "no cluster changes"})
    eventually(others)
    some_time_passes(proxy)
    assert [(each.method, each.is_app_state) for each in others() if not each.is_about_history] == [("PATCH", True)]


def test_a_force_push_is_followed(app, sync):
    first = sync.push(cluster(group(replicas=1)))
    sync.push(cluster(group(replicas=3)))
    sync.start()
    app.wait_ready(4)

    sync.repo.git("reset", "--hard", first)
    sync.push(cluster(group(replicas=2)))
    app.wait_ready(3)


def test_a_bad_commit_leaves_the_last_good_state_healing_until_its_fix(app, sync):
    sync.push(cluster(group("a"), name="one"), cluster(group("b"), name="two"), cluster(group("c"), name="three"))
    replica = sync.start("--prune", "--app", "default")
    app.wait_ready(9)
    before = app.uids()

    sync.push(cluster(group("a", -1), name="one"), cluster(group("b", 3), name="two"))
    logged(replica, "nothing is pruned")
    app.wait_ready(10)
    assert before.items() <= app.uids().items()
    replaced(app, min(app.uids("a")))

    replica.send_signal(signal.SIGTERM)
    replica.wait()
    sync.start("--prune", "--app", "default")
    replaced(app, min(app.uids("c")))

    sync.push(cluster(group("a", 1), name="one"), cluster(group("b", 3), name="two"))
    app.wait_ready(6)
    eventually(lambda: not app.record("three"))


def test_with_git_unreachable_from_the_start_the_records_are_healed(app, sync):
    app.up(cluster(group()))
    shutil.rmtree(sync.repo.path)
    replica = sync.start("--prune", "--allow-empty", "--app", "default")

    replaced(app, min(app.uids("workers")))
    eventually(lambda: metric(replica, "source_errors") == 1)
    assert len(app.pods()) == 3


def test_a_deleted_record_is_rebuilt_and_no_pod_restarts(app, sync, kube, namespace):
    sync.push(cluster(group()))
    sync.start()
    app.wait_ready(3)
    before, record = app.uids(), app.record()["metadata"]

    kube.delete("secrets", record["name"], namespace)
    eventually(lambda: (now := app.record()) and now["metadata"]["uid"] != record["uid"])
    assert app.uids() == before


def test_an_approval_works_once_and_not_for_a_later_change(app, sync, raysync, ray, proxy):
    sync.push(cluster(group()))
    replica = sync.start()
    app.wait_ready(3)
    first, ray.jobs = app.uids(), ["week-long"]

    sync.push(cluster(group(), head=head(memory="2Gi")))
    logged(replica, "raysync approve")
    assert app.uids() == first
    assert metric(replica, "blocked_clusters") == 1
    shown = raysync("approve", "ray", "--yes").out
    assert all(text in shown for text in ("replace the head", "1Gi -> 2Gi", "week-long"))
    eventually(lambda: len(now := app.uids()) == 3 and not set(now.values()) & set(first.values()))
    app.wait_ready(3)
    second = app.uids()
    assert "no blocked change" in raysync("approve", "ray", "--yes", expect=1).err

    for memory in ("3Gi", "1Gi"):
        sync.push(cluster(group(), head=head(memory=memory)))
        some_time_passes(proxy)
        assert metric(replica, "blocked_clusters") == 1
        assert app.uids() == second


def test_an_approval_does_not_pass_for_a_change_pushed_after_it(app, sync, raysync, proxy):
    _, before = sync.block_a_new_head()

    raysync("pause", "ray")
    raysync("approve", "ray", "--yes")
    sync.push(cluster(group(), head=head(memory="3Gi")))
    some_time_passes(proxy)
    raysync("resume", "ray")
    eventually(lambda: "raysync.dev/approved" not in app.record()["metadata"].get("annotations", {}))
    assert app.uids() == before


def test_approving_busy_workers_lasts_for_their_roll_only(app, sync, raysync, ray, proxy):
    sync.push(cluster(group(replicas=3)))
    replica = sync.start()
    app.wait_ready(4)
    old = app.uids("workers")
    ray.actors = dict.fromkeys(old, "Trainer")

    sync.push(cluster(group(replicas=3, memory="2Gi")))
    logged(replica, "raysync approve")
    assert app.uids("workers") == old
    raysync("approve", "ray", "--yes")
    eventually(lambda: len(now := app.uids("workers")) == 3 and not now.keys() & old.keys())
    eventually(lambda: "raysync.dev/approved" not in app.record()["metadata"].get("annotations", {}))


def test_a_cluster_that_left_git_is_healed_until_its_deletion_is_approved(app, sync, raysync):
    sync.push(cluster(group()))
    replica = sync.start()
    app.wait_ready(3)
    sync.push()
    logged(replica, "no longer in the source")
    replaced(app, min(app.uids("workers")))

    assert "delete the cluster" in raysync("approve", "ray", "--yes").out
    eventually(lambda: not app.pods() and not app.record())
    eventually(lambda: metric(replica, "clusters") == 0)


def test_a_paused_cluster_is_left_alone(app, sync, raysync, kube, namespace, proxy):
    sync.push(cluster(group()))
    replica = sync.start()
    app.wait_ready(3)
    raysync("pause", "ray")
    logged(replica, "paused")

    kube.delete("pods", min(app.uids("workers")), namespace)
    sync.push(cluster(group(replicas=4)))
    some_time_passes(proxy)
    assert len(app.pods()) == 2
    raysync("resume", "ray")
    app.wait_ready(5)


def test_sync_writes_only_to_the_namespaces_that_it_was_given(app, sync, kube, namespace, proxy):
    allowed, other = f"{namespace}-yes", f"{namespace}-no"
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "namespace": other}}
    sync.push(cluster(), cluster(namespace=allowed), cluster(namespace=other), settings)
    replica = sync.start("--allow-namespace", allowed, "--create-namespace")

    eventually(lambda: app.pods() and kube.pods(allowed))
    logged(replica, "--allow-namespace", times=2)
    assert not any(other in each.path for each in proxy.requests)


def test_a_pod_that_dies_at_once_is_not_recreated_in_a_hot_loop(app, sync, proxy):
    sync.push(cluster(group("dies", 1, fault="crash", restartPolicy="Never"), group("fine", 1)))
    sync.start()
    eventually(lambda: app.pods("fine"))
    some_time_passes(proxy)
    some_time_passes(proxy)

    creates = [each for each in proxy.writes() if each.method == "POST" and each.resource == "pods"]
    assert 3 < len(creates) < 12
    name = min(app.uids("fine"))
    app.kube.delete("pods", name, app.namespace)
    eventually(lambda: app.uids("fine"))


def test_a_failing_cluster_is_retried_and_delays_no_other(app, sync, proxy):
    def refuse(request):
        return Reply(403) if request.resource == "services" and "bad-head-svc" in str(request.body) else None

    proxy.intercept = refuse
    sync.push(cluster(group(), name="bad"), cluster(group(), name="good"))
    replica = sync.start("--log-format", "json")
    app.wait_ready(3)
    eventually(lambda: metric(replica, 'errors_total{kind="cluster"}') >= 2)

    proxy.intercept = None
    app.wait_ready(6)
    entries = [json.loads(line) for line in replica.err.splitlines()]
    assert any(each["level"] == "error" and each["cluster"].endswith("/bad") for each in entries)


def test_an_edited_companion_and_service_are_put_right(app, sync, kube, namespace):
    sync.push(cluster(), {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": "1"}})
    sync.start()
    app.wait_ready(1)

    kube.patch("configmaps", "c", namespace, {"data": {"a": "2"}})
    kube.delete("services", "ray-head-svc", namespace)
    eventually(lambda: kube.get("configmaps", "c", namespace)["data"] == {"a": "1"})
    eventually(lambda: kube.get("services", "ray-head-svc", namespace))


def test_an_expired_watch_is_replaced_by_a_list(app, sync, proxy, kube, namespace):
    sync.push(cluster(group()))
    sync.start()
    app.wait_ready(3)
    expired = []

    def expire(request):
        if request.resource == "pods" and "watch" in request.query and not expired:
            expired.append(request)
            kube.delete("pods", min(app.uids("workers")), namespace)
            status = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"}
            return Reply(200, json.dumps({"type": "ERROR", "object": status}) + "\n")
        return None

    before, proxy.intercept = app.uids(), expire
    proxy.cut()
    proxy.restore()
    eventually(lambda: expired and len(now := app.uids()) == 3 and now != before)


def test_dry_run_reports_drift_and_writes_nothing(app, sync, proxy):
    sync.push(cluster(group()))
    replica = sync.start("--dry-run")
    logged(replica, "drift: ")

    assert metric(replica, "drifted_clusters") == 1
    assert all(each.method == "GET" or "dryRun" in each.query for each in proxy.requests)


def test_once_converges_and_exits(app, sync, raysync):
    app.up(cluster(group(replicas=3)))
    old = app.uids("workers")
    sync.push(cluster(group(replicas=3, memory="2Gi")))
    assert "3 to replace" in sync.start("--once", "--dry-run").wait().out
    assert app.uids("workers") == old

    sync.start("--once").wait()
    assert not app.uids("workers").keys() & old.keys()

    sync.repo.commit({"clusters.yaml": as_yaml(cluster()) + "\tbroken"})
    app.kube.delete("pods", min(app.uids("workers")), app.namespace)
    sync.start("--once").wait(expect=1)
    assert len(app.pods("workers")) == 3


def test_beside_a_running_sync_apply_explains_and_a_scheduled_job_reports(app, sync):
    sync.push(cluster(group()))
    sync.leader([sync.start()])

    assert "raysync approve" in app.write(cluster()).apply("--lock-timeout", "0s", expect=1).err
    assert "only reported" in sync.start("--once", "--or-report", "--lock-timeout", "0s").wait().err


def test_sync_takes_no_blanket_consent(offline_raysync):
    for flag in ("--replace-head", "--interrupt"):
        assert "No such option" in offline_raysync("sync", ".", flag, expect=1).err
