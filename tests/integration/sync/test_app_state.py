"""The app's state as sync keeps it, and what `status` and `wait` make of it."""

from raysync.state.app_state import Phase, Verdict, from_config_map
from tests.support.companions import config_map
from tests.support.manifests import as_yaml, cluster, group, head
from tests.support.proxy import Reply
from tests.support.sync import logged, some_time_passes
from tests.support.waiting import eventually


def stored(app):
    return app.kube.get("configmaps", "raysync.default.state", app.namespace)


def state_once(app, commit, verdict):
    def look():
        state = (found := stored(app)) and from_config_map(found)
        return state and state.seen and (state.seen.commit, state.seen.verdict) == (commit, verdict) and state

    return eventually(look)


def test_status_and_wait_follow_each_commit_and_notice_a_stopped_sync(app, sync, raysync):
    first = sync.push(cluster(group()))
    skipped = sync.push(cluster(group()), README="a")
    good = sync.push(cluster(group()), README="b")
    replica = sync.start()
    assert f"it contains {skipped[:7]}" in raysync("wait", "--commit", skipped[:8].upper()).out
    state = state_once(app, good, Verdict.LIVE)
    assert state.seen.ancestors == (skipped, first)
    assert [(each.title, each.phase) for each in state.workloads] == [(f"RayCluster {app.namespace}/ray", Phase.LIVE)]
    shown = raysync("status", "--check", "--strict").out
    assert shown.startswith(f'App default: {good[:7]} "Change the clusters" is live since')
    assert f"http://ray-head-svc.{app.namespace}.svc:8265" in shown
    assert f"kubectl port-forward -n {app.namespace} service/ray-head-svc 8265:8265" in shown

    typo = sync.push(cluster(group(replicas="two")))
    refused = raysync("wait", "--commit", typo, expect=1).err
    assert "is rejected" in refused and "clusters.yaml:" in refused and "timed out" not in refused
    (found,) = raysync("status", "--check", "--strict", "-o", "json", expect=1).json["apps"]
    assert (found["sync"], found["seen"]["verdict"], found["live"]["commit"]) == ("running", "rejected", good)
    assert "is rejected" in raysync("status", "--check", "-o", "html").out

    state_once(app, sync.push(cluster(group())), Verdict.LIVE)
    replica.process.terminate()
    replica.wait()
    assert "sync has stopped" in raysync("status", "--check", "--strict", expect=1).out
    late = raysync("wait", "--commit", "0" * 40, "--timeout", "0s", expect=1).err
    assert "timed out" in late and "sync has stopped" in late and "no commit that contains 0000000" in late


def test_a_commit_that_only_adds_or_removes_a_companion_becomes_live(app, sync):
    first = sync.push(cluster(group()))
    sync.start()
    state_once(app, first, Verdict.LIVE)
    for companions in ([config_map("a")], [config_map("a"), config_map("b")], []):
        assert state_once(app, sync.push(cluster(group()), *companions), Verdict.LIVE)


def test_a_failed_and_a_blocked_workload_are_not_rewritten_by_a_takeover(app, sync, proxy):
    broken = cluster(group(replicas=1, fault="image-pull"), name="broken")
    sync.push(cluster(), broken)
    leader = sync.start()
    eventually(lambda: app.record())
    app.wait_ready(2)
    commit = sync.push(cluster(head=head(memory="2Gi")), broken)
    logged(standby := sync.start(), "standing by")
    eventually(lambda: state_once(app, commit, Verdict.BLOCKED).workloads[0].phase is Phase.FAILED)
    before = stored(app)
    assert "cannot be pulled" in from_config_map(before).workloads[0].reason

    leader.process.terminate()
    logged(standby, "raysync approve")
    some_time_passes(proxy)
    assert stored(app) == before


def test_sync_goes_on_and_says_once_that_it_may_not_keep_the_state(app, sync, proxy):
    denial = {"kind": "Status", "message": 'User "sync" cannot patch resource "configmaps"'}
    proxy.intercept = lambda request: Reply(403, denial) if request.is_app_state else None
    sync.push(cluster(group()))
    logged(replica := sync.start(), "the app's state is not kept")
    sync.push(cluster(group(replicas=3)))
    app.wait_ready(4)
    some_time_passes(proxy)
    assert (replica.err.count("the app's state is not kept"), stored(app)) == (1, None)


def test_only_an_apply_that_changes_something_leaves_a_state(app, raysync, git_repo):
    words = ["apply", git_repo.url, "--driver", "direct", "--yes", "--wait"]
    commit = git_repo.commit({"a.yaml": as_yaml(cluster(group()))})
    raysync(words)
    before = stored(app)
    git_repo.commit({"README": "a"})
    raysync(words)
    assert stored(app) == before
    (found,) = raysync("status", "--check", "--strict", "-o", "json").json["apps"]
    assert (found["sync"], found["keptBy"], found["live"]["commit"]) == ("unused", "apply", commit)


def test_a_commit_of_which_nothing_can_be_read_is_rejected_and_is_no_outage(app, sync, raysync):
    good = sync.push(cluster(group()))
    replica = sync.start()
    state_once(app, good, Verdict.LIVE)

    typo = sync.push(cluster(group()), **{"raysync.yaml": "kinds: RayJob"})
    state = state_once(app, typo, Verdict.REJECTED)
    assert (state.unreachable_since, state.live.commit) == (None, good)
    refused = raysync("wait", "--commit", typo, expect=1).err
    assert "raysync.yaml:1" in refused and "timed out" not in refused

    def newest_in_history():
        entry = raysync("history", "-o", "json").json["apps"][0]["entries"][0]
        return entry["commit"]["id"], entry["outcome"]

    eventually(lambda: newest_in_history() == (typo, "rejected"))

    # A replica that has never read a good commit says the same.
    replica.process.terminate()
    replica.wait()
    another = sync.push(cluster(group()), **{"raysync.yaml": "kinds: RayService"})
    sync.start()
    assert state_once(app, another, Verdict.REJECTED).unreachable_since is None
    state_once(app, sync.push(cluster(group()), **{"raysync.yaml": "kinds: []"}), Verdict.LIVE)
