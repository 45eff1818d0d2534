"""`raysync history` after apply, and beside a running sync."""

import json

from tests.support.manifests import cluster, group, head
from tests.support.proxy import Reply, Stall
from tests.support.sync import logged
from tests.support.waiting import eventually


def stored(app):
    """The oldest first. It is quicker than the command."""
    found = app.kube.get("configmaps", "raysync.default.history", app.namespace)
    return json.loads(found["data"]["history.json"])["entries"] if found else []


def outcomes(app):
    return [each["outcome"] for each in stored(app) if each["kind"] == "commit"]


def entries(app, *words):
    [found] = app.raysync("history", *words, "-o", "json").json["apps"]
    return found["entries"]


def test_apply_records_what_it_changed_and_for_whom_and_nothing_if_it_changed_nothing(app, proxy, kube):
    assert "holds no history" in app.raysync("history").out
    app.up(cluster(group(replicas=1)))
    app.write(cluster(group(replicas=2))).apply()
    proxy.clear()
    app.apply()
    assert not any(each.is_about_history or each.resource == "selfsubjectreviews" for each in proxy.requests)
    proxy.clear()

    scaled, created = entries(app, "ray")

    me = kube.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})["status"]["userInfo"]["username"]
    assert (created["outcome"], created["details"]) == ("live", [f"{app.namespace}/ray: created"])
    assert (scaled["outcome"], scaled["by"]) == ("applied", me)
    assert any("replicas 1 -> 2" in each for each in scaled["details"])
    assert not any(each.resource == "secrets" for each in proxy.requests)
    assert "mentions no cluster named nope" in app.raysync("history", "nope", expect=1).err


def test_apply_succeeds_and_warns_if_the_history_is_refused(app, proxy):
    proxy.intercept = lambda request: Reply(403) if request.is_about_history else None

    result = app.write(cluster()).apply()

    assert (len(app.pods()), result.err.count("the history is not recorded")) == (1, 1)


def test_sync_is_not_held_up_by_a_history_that_never_answers(app, sync, proxy):
    proxy.intercept = lambda request: Stall() if request.is_about_history else None
    sync.push(cluster(group()))
    sync.start("--concurrency", "1")

    app.wait_ready(3)

    assert stored(app) == []
    proxy.intercept = None
    proxy.release()
    eventually(lambda: outcomes(app) == ["live"])


def test_sync_records_commits_and_who_let_it_end_a_job_across_a_takeover(app, sync, ray):
    first = sync.push(cluster(group()))
    leader = sync.start()
    eventually(lambda: outcomes(app) == ["live"])
    sync.push(cluster(group(replicas="two")))
    eventually(lambda: outcomes(app) == ["live", "rejected"])
    ray.jobs = ["train"]
    last = sync.push(cluster(group(), head=head(memory="2Gi")))
    eventually(lambda: outcomes(app) == ["live", "rejected", "blocked"])
    logged(leader, f"(commit {last[:7]})")

    successor = sync.start("--log-format", "json")
    logged(successor, "standing by")
    leader.send_signal(15)
    logged(successor, "raysync approve")
    app.raysync("approve", "ray", "--yes")
    eventually(lambda: outcomes(app) == ["live", "rejected", "live"])

    found = entries(app)
    by_kind = {each["kind"]: each for each in reversed(found)}
    assert sorted(each["kind"] for each in found) == ["approval", "commit", "commit", "commit", "interrupted"]
    assert by_kind["interrupted"]["by"] == by_kind["approval"]["by"] is not None
    assert "train" in by_kind["interrupted"]["details"][0]
    assert (by_kind["commit"]["commit"]["id"], found[-1]["commit"]["id"]) == (last, first)
    assert by_kind["commit"]["commit"]["author"] and by_kind["commit"]["commit"]["time"]
    assert "2Gi" in by_kind["commit"]["details"][0]
    assert by_kind["commit"]["setbacks"][0].startswith("blocked: ")
    assert {each["commit"] for each in map(json.loads, successor.err.splitlines()) if "cluster" in each} == {last}
    events = [each for each in app.kube.list("events", app.namespace) if each["reason"] == "Blocked"]
    assert {each["metadata"]["annotations"]["raysync.dev/commit"] for each in events} == {last}
