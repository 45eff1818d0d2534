"""`raysync rollback` against a real API server, with and without sync."""

import shutil

from raysync.state.requests import requests_from
from tests.integration.cli.test_terminal import on_terminal
from tests.support.changing import memory_of
from tests.support.manifests import cluster, group, head
from tests.support.proxy import Reply
from tests.support.sync import logged
from tests.support.waiting import eventually


def memories(app, name="workers"):
    return [memory_of(pod) for pod in app.pods(name)]


def test_without_sync_the_command_rolls_back_and_apply_honours_the_pin_until_it_is_cleared(app, raysync, proxy):
    app.up(cluster(group(replicas=1)))
    (good,) = memories(app)
    assert "no earlier spec" in raysync("rollback", "ray", "--yes", expect=1).err
    app.up(cluster(group(replicas=1, memory="2Gi")))
    assert "Pass --yes" in raysync("rollback", "ray", expect=1).err

    done = raysync("rollback", "ray", "--yes")
    assert "companions are not rolled back" in done.out and memories(app) == [good]
    app.wait_ready(2)
    assert "pinned to an earlier spec" in raysync("status").out
    proxy.clear()
    assert "pinned to an earlier spec" in app.apply().out
    assert [each for each in proxy.writes() if each.resource == "pods"] == []
    assert app.planned()["clusters"][0]["pin"]["holdsEdits"] is False

    raysync("rollback", "ray", "--clear")
    app.apply()
    assert memories(app) == ["2Gi"]


def test_beside_sync_a_rollback_works_while_git_is_down_and_ends_when_git_changes_the_field(
    app, raysync, git_repo, sync
):
    first = sync.push(cluster(group(replicas=1)))
    replica = sync.start()
    app.wait_ready(2)
    good = memories(app, "headgroup")
    sync.push(cluster(group(replicas=1), head=head(memory="2Gi")))
    logged(replica, "raysync approve")
    raysync("approve", "ray", "--yes")
    eventually(lambda: memories(app, "headgroup") == ["2Gi"])
    app.wait_ready(2)

    away = shutil.move(git_repo.path, f"{git_repo.path}.away")
    assert f"Choose from: {first[:7]}" in raysync("rollback", "ray", "--to", "0000000", expect=1).err
    assert "raysync approve" in raysync("rollback", "ray", "--to", first[:8], "--yes", expect=1).err
    raysync("rollback", "ray", "--yes", "--replace-head")
    eventually(lambda: memories(app, "headgroup") == good)
    logged(replica, f"pinned to {first[:7]}")
    eventually(lambda: f"pinned to the spec of {first[:7]}" in raysync("status").out)

    shutil.move(away, git_repo.path)
    sync.push(cluster(group(replicas=2), head=head(memory="2Gi")))
    app.wait_ready(3)
    assert memories(app, "headgroup") == good
    sync.push(cluster(group(replicas=2), head=head(memory="3Gi")))
    logged(replica, f"the rollback to {first[:7]} ends: Git has changed")
    # The consent that came with the rollback does not reach this change.
    logged(replica, "blocked: this replaces the head", times=3)
    assert memories(app, "headgroup") == good


def test_a_change_goes_ahead_though_its_earlier_spec_cannot_be_kept(app, proxy):
    app.up(cluster(group(replicas=1)))
    proxy.intercept = lambda request: Reply(403) if request.path.endswith(".earlier") else None
    assert "is not kept for a rollback" in app.write(cluster(group(replicas=1, memory="2Gi"))).apply().err
    assert memories(app) == ["2Gi"]


def test_a_job_that_began_after_the_plan_was_shown_is_not_ended(app, ray, proxy):
    app.up(cluster(group(replicas=1)))
    before = app.up(cluster(group(replicas=1), head=head(memory="2Gi")), flags=["--replace-head"])
    words = ["rollback", "ray", "--replace-head", "-n", app.namespace]
    proxy.clear()
    code, shown = on_terminal(app, words, "y\n", lambda: ray.jobs.append("week-long"))
    assert (code, app.uids(), proxy.writes()) == (1, before, [])
    assert "would now end a job that the plan did not show" in shown

    def start_a_job_while_it_takes_the_lease(request):
        if "/leases" in request.path and "later" not in ray.jobs:
            ray.jobs.append("later")
        return ray(request)

    proxy.intercept = start_a_job_while_it_takes_the_lease
    code, shown = on_terminal(app, words, "y\n")
    assert (code, app.uids()) == (1, before)
    assert "would now end a job that the plan did not show" in shown
    (secret,) = app.kube.list("secrets", app.namespace, "raysync.dev/requests")
    assert not requests_from(secret).pin.replace_head
