"""The app's state as sync keeps it, and what `status` and `wait` make of it."""

from raysync.state.app_state import Phase, Verdict, from_config_map
from tests.support.manifests import cluster, group
from tests.support.waiting import eventually


def stored(app):
    return app.kube.get("configmaps", "raysync.default.state", app.namespace)


def state_once(app, commit, verdict):
    def look():
        state = (found := stored(app)) and from_config_map(found)
        return state and state.seen and (state.seen.commit, state.seen.verdict) == (commit, verdict) and state

    return eventually(look)


def test_the_state_follows_each_commit(app, sync):
    good = sync.push(cluster(group()))
    sync.start()
    state = state_once(app, good, Verdict.LIVE)
    assert [(each.title, each.phase) for each in state.workloads] == [(f"RayCluster {app.namespace}/ray", Phase.LIVE)]

    typo = sync.push(cluster(group(replicas="two")))
    state = state_once(app, typo, Verdict.REJECTED)
    assert state.live.commit == good
    assert "replicas" in state.source_errors[0]
