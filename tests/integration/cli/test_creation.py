"""Creation is ordered, does not wait on pods, and happens once."""

import pytest
import yaml

from tests.support.cases import case
from tests.support.kube import is_ready
from tests.support.manifests import as_yaml, cluster, group, head
from tests.support.proxy import Reply
from tests.support.waiting import eventually


def created(proxy):
    return [each.body for each in proxy.writes() if each.method == "POST" and each.status == 201]


def role(body):
    return body["metadata"]["labels"]["ray.io/node-type"] if body["kind"] == "Pod" else body["kind"]


def test_workers_are_created_at_once_though_the_head_is_never_scheduled(app, proxy):
    nowhere = head(nodeSelector={"pool": "none"})
    app.write(cluster(group("cpu", 5), group("gpu", 3), head=nowhere)).apply()

    assert list(map(role, created(proxy))) == ["Secret", "Service", "head", *["worker"] * 8]
    assert len(app.pods()) == 9
    assert "nodeName" not in app.pods("headgroup")[0]["spec"]
    assert not any(map(is_ready, app.pods()))


def test_a_second_apply_writes_nothing(app, proxy):
    app.write(cluster(group())).apply()
    app.wait_ready(3)
    proxy.clear()

    assert "No changes" in app.apply().out
    assert proxy.writes() == []


def test_plan_writes_nothing_and_takes_no_lease(app, proxy):
    app.write(cluster(group())).plan("--detailed-exitcode", expect=2)

    assert all(each.method == "GET" or each.query.get("dryRun") for each in proxy.requests)
    assert not any(each.resource == "leases" for each in proxy.requests)
    app.apply()
    app.plan("--detailed-exitcode", expect=0)


def test_two_applies_together_make_each_pod_once(app, raysync, proxy):
    app.write(*(cluster(group(replicas=6), name=name) for name in "abc"))
    for run in [raysync.start(app.words("apply", "--yes")) for _ in range(2)]:
        run.wait()

    names = [each.body["metadata"]["name"] for each in proxy.writes() if each.resource == "pods"]
    assert len(names) == len(set(names)) == len(app.pods()) == 21


def test_a_commit_that_changes_no_cluster_writes_nothing(raysync, git_repo, proxy):
    git_repo.commit({"clusters/ray.yaml": as_yaml(cluster(group()))}, "Add a cluster")
    words = ["apply", git_repo.url, "--ref", "main", "--path", "clusters", "--yes", "--wait"]
    assert '"Add a cluster"' in raysync(words).out
    git_repo.commit({"README.md": "hello"})
    proxy.clear()

    raysync(words)
    assert proxy.writes() == []


@pytest.mark.parametrize("status", [{"phase": "Failed", "reason": "Evicted"}, {"phase": "Succeeded"}, None])
@pytest.mark.parametrize("victim", ["workers", "headgroup"])
def test_missing_evicted_and_finished_pods_are_replaced(app, kube, namespace, victim, status):
    before = app.up(cluster(group()))
    name = min(app.uids(victim))
    if status:
        kube.patch("pods", name, namespace, {"status": status}, "status")
    else:
        kube.delete("pods", name, namespace)

    app.apply("--wait")
    after = app.uids()
    assert len(after) == 3
    assert set(before.values()) - set(after.values()) == {before[name]}


def test_replica_counts_go_up_and_down_and_keep_the_rest(app):
    two = app.up(cluster(group(replicas=2)))
    five = app.up(cluster(group(replicas=5)))
    assert len(five) == 6
    assert two.items() <= five.items()
    assert app.up(cluster(group(replicas=2))) == two


def test_a_lost_record_is_rebuilt_and_no_pod_restarts(app, kube, namespace):
    before = app.up(cluster(group()))
    kube.delete("secrets", app.record()["metadata"]["name"], namespace)

    assert "record was lost" in app.apply().out
    assert app.record()
    assert app.uids() == before


def test_one_refused_group_holds_up_no_other_group_or_cluster(app, proxy):
    def refuse(request):
        pod = request.resource == "pods" and request.method == "POST" and "dryRun" not in request.query
        return Reply(403) if pod and request.body["metadata"]["labels"]["ray.io/group"] == "bad" else None

    proxy.intercept = refuse
    result = app.write(cluster(group("bad"), group("good")), cluster(group("other"), name="second")).apply(expect=1)

    assert [len(app.pods(name)) for name in ("bad", "good", "other")] == [0, 2, 2]
    assert "cannot create pods" in result.err


def test_suspend_removes_the_pods_and_keeps_the_service(app, kube, namespace):
    app.up(cluster(group()))
    app.write(cluster(group(), suspend=True)).apply()
    assert app.pods() == []
    assert kube.get("services", "ray-head-svc", namespace)
    assert len(app.up(cluster(group()))) == 3


def test_a_lost_host_of_a_replica_is_filled_in(app, kube, namespace):
    before = app.up(cluster(group(replicas=2, fields={"numOfHosts": 2})))
    kube.delete("pods", name := max(app.uids("workers")), namespace)

    app.apply("--wait")
    after = app.uids()
    assert after.keys() == before.keys()
    assert [key for key in before if before[key] != after[key]] == [name]


def test_the_token_is_generated_once_and_never_shown(app, kube, namespace):
    manifest = cluster(group(), authOptions={"mode": "token"})
    result = app.write(manifest).apply("-o", "json")
    secret = kube.get("secrets", "ray", namespace)
    assert secret["data"]["auth_token"] not in result.out + result.err

    app.write(cluster(group(replicas=3), authOptions={"mode": "token"})).apply()
    assert kube.get("secrets", "ray", namespace) == secret


def test_create_namespace_works_as_in_helm(app, kube, namespace):
    fresh = f"{namespace}-new"
    app.write(cluster(group()))
    assert "--create-namespace" in app.apply("-n", fresh, expect=1).err
    assert f"Namespace {fresh} created" in app.plan("-n", fresh, "--create-namespace").out

    app.write(cluster(group()), cluster(name="far", namespace=f"{fresh}-2")).apply("-n", fresh, "--create-namespace")
    assert [len(kube.pods(each)) for each in (fresh, f"{fresh}-2")] == [3, 1]


def test_wait_fails_at_the_timeout_and_says_what_is_not_ready(app):
    result = app.write(cluster(group(fault="not-ready"))).apply("--wait", "--timeout", "2s", expect=1)
    assert "timed out" in result.err
    assert "of 3 pods ready" in result.err


def test_unnamed_ports_give_a_service_that_is_accepted(app, kube, namespace):
    app.up(case("unnamed-ports", "cluster.yaml", namespace))

    ports = kube.get("services", "ports-head-svc", namespace)["spec"]["ports"]
    assert {6379, 8265, 10001} <= {port["port"] for port in ports}
    assert not app.planned()["changed"]


def test_the_longest_name_applies(app, namespace):
    manifest = yaml.safe_load(case("long-name", "cluster.yaml", namespace))
    manifest["metadata"]["name"] = manifest["metadata"]["name"][:-1]
    assert len(app.up(manifest)) == 3


def test_an_edited_service_is_put_right_and_keeps_what_others_added(app, kube, namespace):
    app.up(cluster(group(), labels={"team": "a", "old": "x"}))
    edit = {"metadata": {"annotations": {"mesh": "on"}}, "spec": {"selector": {"app": "other"}}}
    kube.patch("services", "ray-head-svc", namespace, edit)

    before = app.uids()
    app.write(cluster(group(), labels={"team": "b"})).apply()
    service = eventually(lambda: kube.get("services", "ray-head-svc", namespace))
    assert "app" not in service["spec"]["selector"]
    assert service["metadata"]["annotations"]["mesh"] == "on"
    assert (service["metadata"]["labels"]["team"], service["metadata"]["labels"].get("old")) == ("b", None)
    assert app.uids() == before
    assert not app.planned()["changed"]
