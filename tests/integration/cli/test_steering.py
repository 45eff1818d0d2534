"""What `approve`, `pause` and `resume` find and say."""

from tests.support.health import only
from tests.support.manifests import cluster, group, head
from tests.support.sync import logged


def test_a_cluster_is_found_by_the_name_that_status_shows(app, raysync, namespace):
    other = f"{namespace}-far"
    app.up(cluster(name="near"), cluster(name="far", namespace=other), flags=["--create-namespace"])

    assert f"{namespace}/near is paused" in raysync("pause", f"{namespace}/near", "-n", "default").out
    assert f"{other}/far is paused" in raysync("pause", "far", "-n", other).out
    assert only(raysync, "far")["paused"]
    for narrowed in (("--state-namespace", other), ("--app", "another")):
        assert "holds no record" in raysync("resume", "far", "-n", other, *narrowed, expect=1).err
    assert "is resumed" in raysync("resume", "far", "-n", other).out
    assert "was not paused" in raysync("resume", "far").out


def test_an_approval_that_waits_behind_a_pause_is_shown(app, sync, raysync, namespace):
    sync.push(cluster(group()))
    once = ("sync", sync.repo.url, "--once")
    raysync(once)
    app.wait_ready(3)
    sync.push(cluster(group(), head=head(memory="2Gi")))
    raysync(once, expect=1)
    assert f"next: `raysync approve {namespace}/ray`" in raysync("status").out
    assert only(raysync)["blocked"]["approved"] is False

    raysync("pause", "ray")
    asked = raysync("approve", "ray", "--yes").out
    assert "ends running jobs" in asked and "On context proxy, server http://127.0.0.1:" in asked
    assert only(raysync)["blocked"]["approved"] is True
    assert "approved, and waits for `raysync resume`" in raysync("status").out
    page = raysync("status", "-o", "html").out
    assert "approved, and waits for the pause to end" in page and "command raysync resume raycluster/" in page
    assert "approval to replace the head" in raysync("resume", "ray").out


def test_a_withdrawn_approval_replaces_no_head(app, sync, raysync):
    replica, before = sync.block_a_new_head()
    raysync("pause", "ray")
    logged(replica, "paused")
    raysync("approve", "ray", "--yes")

    assert "is withdrawn" in raysync("approve", "ray", "--withdraw").out
    assert "no approval" in raysync("approve", "ray", "--withdraw", expect=1).err
    raysync("resume", "ray")
    logged(replica, "resumed")
    logged(replica, "raysync approve", times=2)
    assert app.uids() == before


def test_or_report_without_once_is_refused_instead_of_running_for_ever(offline_raysync, tmp_path):
    assert "needs --once" in offline_raysync("sync", tmp_path, "--or-report", expect=1).err
