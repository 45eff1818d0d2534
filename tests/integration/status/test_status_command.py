"""`raysync status` as a user runs it, on direct clusters."""

import json
import signal
from contextlib import closing

import pytest

from raysync.engine.informers import Informers
from raysync.engine.listing import want
from raysync.kube.client import Client
from raysync.sandbox import Node, Sandbox
from raysync.state.kinds import POD
from raysync.status.collector import HealthCollector
from tests.support.app import App
from tests.support.cases import case
from tests.support.changing import setup_of
from tests.support.cli import Raysync
from tests.support.health import HOSTILE, causes, only, say_in_logs
from tests.support.kube import Kube
from tests.support.manifests import as_yaml, cluster, group, head
from tests.support.sync import logged
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"
SLOW = {"sandbox.raysync.dev/pull-seconds": "600"}


def test_a_ready_cluster_shows_its_revision_driver_and_groups(raysync, git_repo, proxy, ray, namespace):
    commit = git_repo.commit({"clusters.yaml": as_yaml(cluster(group()))})
    raysync("apply", git_repo.url, "--yes", "--wait", "--app", "prod")
    proxy.clear()

    text = raysync("status", "--check").out
    assert f"{namespace}/ray  ready  (direct)  app prod at {commit[:7]}" in text
    assert "2 of 2 ready" in text
    assert "The Lease of app prod is free." in text
    status = raysync("status", "-o", "json").json
    (found,) = status["clusters"]
    assert (status["formatVersion"], found["revision"]["commit"], found["causes"]) == (1, commit, [])
    assert found["groups"][1] == {"name": "workers", "wanted": 2, "ready": 2, "outdated": 0}
    assert found["notes"] == []
    assert {request.method for request in proxy.requests} == {"GET"}


def test_each_state_and_what_check_makes_of_it(app, raysync):
    manifests = {
        "ready": cluster(group(), name="ready"),
        "progressing": cluster(group(annotations=SLOW), name="progressing"),
        "degraded": cluster(group(fault="crash"), name="degraded"),
        "suspended": cluster(group(), name="suspended", suspend=True),
    }
    app.write(*manifests.values()).apply()
    eventually(lambda: all(each["name"] == each["state"] for each in raysync("status", "-o", "json").json["clusters"]))

    assert "4 clusters: 1 ready, 1 progressing, 1 degraded, 1 suspended." in raysync("status", "--check", expect=1).out
    for name in manifests:
        assert "1 cluster: " in raysync("status", name, "--check", expect=int(name != "ready")).out


def test_no_cluster_fails_the_check_and_a_wrong_name_is_an_error(raysync, namespace):
    assert "No clusters" in raysync("status").out
    raysync("status", "--check", expect=1)
    assert f"no cluster named typo in namespace {namespace}" in raysync("status", "typo", expect=1).err


def test_workers_behind_a_slow_head_are_drawn_as_waiting_for_it(app, raysync):
    app.up(cluster(group(), head=head(annotations={"sandbox.raysync.dev/pull-seconds": "5"})))
    timeline = only(raysync, "--timeline")["timeline"]
    assert "head" in [span["phase"] for span in timeline["rows"][-1]["spans"]]
    assert "the head spent" in timeline["criticalPath"]


def test_a_stalled_roll_counts_outdated_pods(app, raysync):
    app.up(cluster(group(replicas=3)))
    app.write(cluster(group(replicas=3, annotations=SLOW))).apply("--timeout", "2s", expect=1)
    found = only(raysync)
    assert found["state"] == "progressing"
    assert found["groups"][1] == {"name": "workers", "wanted": 3, "ready": 2, "outdated": 2}


def test_a_pause_a_blocked_change_and_the_lease_holder_show(sync, app, raysync):
    sync.push(cluster(group()))
    sync.start()
    app.wait_ready(3)
    sync.push(cluster(group(), head=head(memory="2Gi")))
    assert "1Gi -> 2Gi" in " ".join(eventually(lambda: only(raysync)["blocked"])["changes"])
    raysync("pause", "ray")

    text = raysync("status").out
    assert "ready, paused" in text
    assert "blocked change: " in text
    assert f"held by {sync.holder()}" in text
    assert only(raysync)["paused"] is True


def test_clusters_are_found_from_either_namespace_and_with_all_namespaces(app, raysync, namespace):
    other = f"{namespace}-far"
    app.up(cluster(name="near"), cluster(name="far", namespace=other), flags=["--create-namespace", "--app", namespace])

    def names(*flags):
        clusters = raysync("status", "-o", "json", *flags).json["clusters"]
        assert all(each["notes"] == [] for each in clusters)
        return sorted(each["name"] for each in clusters)

    assert names() == names("-A", "-n", "default", "--app", namespace) == ["far", "near"]
    assert names("-n", other) == names(f"{other}/far", "-n", "default") == names("far") == ["far"]
    assert names("--app", "another") == []


def test_watch_prints_a_line_for_each_change_and_with_check_ends_when_ready(app, raysync, kube, namespace):
    app.up(cluster(group()))
    kube.delete("pods", next(iter(app.uids("workers"))), namespace)
    checking, watching = raysync.start("status", "-w", "--check", "-o", "json"), raysync.start("status", "--watch")
    eventually(lambda: checking.out and "1 of 2 ready" in watching.out)
    app.apply()

    states = [json.loads(line)["clusters"][0]["state"] for line in checking.wait().out.splitlines()]
    assert states[0] != states[-1] == "ready"
    eventually(lambda: "2 of 2 ready" in watching.out)
    watching.send_signal(signal.SIGINT)
    watching.wait()
    assert "text or JSON" in raysync("status", "--watch", "-o", "html", expect=1).err


def test_watch_prints_again_once_an_outage_is_over(app, raysync, proxy):
    app.up(cluster())
    watching = raysync.start("status", "--watch")
    eventually(lambda: "1 ready." in watching.out)
    proxy.cut()
    eventually(lambda: "cannot reach" in watching.err, timeout=60)
    before = watching.out.count("1 ready.")
    proxy.restore()
    eventually(lambda: watching.out.count("1 ready.") > before, timeout=60)


def test_someone_who_may_read_only_pods_learns_the_cause_and_what_was_not_seen(app, raysync, kube, namespace, proxy):
    app.write(cluster(group(), head=head(fault="image-pull"))).apply()
    eventually(lambda: causes(raysync) == ["image-pull"])
    named = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "pods"}}
    kube.create(
        named | {"kind": "Role", "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]}, namespace
    )
    role, account = {"apiGroup": RBAC, "kind": "Role", "name": "pods"}, {"kind": "ServiceAccount", "name": "default"}
    kube.create(named | {"kind": "RoleBinding", "roleRef": role, "subjects": [account]}, namespace)
    proxy.token = kube.token("default", namespace)

    text = eventually(lambda: raysync("status", "--timeline", expect=None).out)
    assert "cause: the head: the image rayproject/ray:2.52.0 cannot be pulled" in text
    assert "2 workers waiting for it" in text
    assert "no record was read" in text
    assert "not seen: events" in text
    assert f"no permission to read Services in namespace {namespace}" in text


def test_gpu_quota_is_the_cause_although_no_gpu_pod_exists(app, raysync, kube, namespace):
    kube.create(*setup_of("gpu-quota", namespace))
    eventually(lambda: kube.get("resourcequotas", "team-budget", namespace)["status"].get("used"))
    app.write(case("gpu-quota", "cluster.yaml", namespace)).apply(expect=1)
    app.wait_ready(2)

    found = only(raysync)
    (cause,) = found["causes"]
    assert (found["state"], cause["code"], cause["groups"], cause["pods"]) == ("degraded", "quota", ["gpu"], [])
    assert "team-budget is too small for requests.nvidia.com/gpu" in cause["summary"]
    assert "4 needed, 1 available" in cause["evidence"][0]


def test_gpu_taint_is_named_for_the_pending_pod(tmp_path):
    with Sandbox(nodes=[Node("cpu-1", cpu="8", memory="32Gi")]) as sandbox:
        kube, raysync = Kube(sandbox.kubeconfig), Raysync(sandbox.kubeconfig, tmp_path)
        kube.create(list(setup_of("gpu-taint", "default"))[1])
        App(raysync, kube, "default", tmp_path).write(case("gpu-taint", "cluster.yaml")).apply()
        eventually(lambda: causes(raysync) == ["unschedulable"])
        (cause,) = only(raysync)["causes"]
        kube.close()
    assert cause["groups"] == ["gpu"]
    assert "gpu-1 has the untolerated taint dedicated=gpu:NoSchedule" in cause["summary"]


def test_a_policy_that_came_later_explains_a_missing_pod(app, raysync, kube, namespace):
    app.up(cluster(group()))
    kube.patch(
        "namespaces", namespace, None, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    kube.delete("pods", next(iter(app.uids("workers"))), namespace)
    eventually(lambda: causes(raysync) == ["admission"])
    assert "violates PodSecurity" in raysync("status").out


def test_wait_stops_on_a_crash_loop_once_the_other_groups_are_ready(app):
    slow = group("slow", annotations={"sandbox.raysync.dev/pull-seconds": "4"})
    result = app.write(cluster(group(fault="crash"), slow)).apply("--wait", expect=1)
    assert "group workers: ray-worker keeps crashing" in result.err
    assert "timed out" not in result.err
    assert only(app.raysync)["groups"][2] == {"name": "slow", "wanted": 2, "ready": 2, "outdated": 0}


def test_wait_goes_on_when_it_has_just_changed_what_a_crashing_pod_may_read(app):
    app.write(cluster(group(fault="crash"))).apply()
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a": "b"}}
    result = app.write(cluster(group(fault="crash")), settings).apply("--wait", "--timeout", "5s", expect=1)
    assert "timed out" in result.err


def test_wait_outlasts_a_cause_that_may_heal_and_names_it_at_the_timeout(app):
    result = app.write(cluster(group(nodeSelector={"pool": "a100"}))).apply("--wait", "--timeout", "3s", expect=1)
    assert "group workers: no node fits" in result.err.partition("timed out")[2]


def test_syncs_log_names_the_cause_once(sync):
    sync.push(cluster(group(), head=head(fault="crash")))
    replica = sync.start()
    logged(replica, "the head: ray-head keeps crashing")
    assert replica.err.count("keeps crashing") == 1


@pytest.mark.parametrize("output", ["text", "json", "markdown", "html"])
def test_escapes_and_markup_in_logs_and_events_do_not_pass(app, raysync, kube, namespace, proxy, output):
    say_in_logs(proxy, HOSTILE)
    app.write(cluster(group(replicas=1, fault="crash"), group("pull", 1, fault="image-pull"))).apply()
    subject = {"kind": "Pod", "namespace": namespace, "uid": next(iter(app.uids("pull").values()))}
    event = {"involvedObject": subject, "reason": "Failed", "message": f"Failed to pull {HOSTILE}"}
    kube.create({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "hostile"}, **event}, namespace)
    eventually(lambda: sorted(causes(raysync)) == ["crash", "image-pull"])

    text = raysync("status", "-o", output).out
    assert text.count("[bold]still text") == 2
    assert not [each for each in ("\x1b", "\\u001b", "\x07", "\x9b", "\u202e", "hunter2") if each in text]
    if output == "html":
        assert "<script" not in text
        assert "<img" not in text
    if output == "markdown":
        assert text.count("````") == 2
        assert text.endswith("\n````\n")
    if output == "text":
        assert not any(line.lstrip().startswith("::") for line in text.splitlines())


def test_a_diagnosis_keeps_no_event_of_a_pod_that_has_gone(app, kube, namespace):
    app.up(cluster(group(replicas=1)))
    ((name, uid),) = app.uids("workers").items()
    for title, pod_uid in (("present", uid), ("gone", "an-earlier-pod")):
        subject = {"kind": "Pod", "namespace": namespace, "name": name, "uid": pod_uid}
        kube.create(
            {"apiVersion": "v1", "kind": "Event", "metadata": {"name": title}, "involvedObject": subject}, namespace
        )

    with closing(Client.connect(str(kube.kubeconfig))) as client, closing(Informers(client)) as informers:
        informers.ensure([want(POD, [namespace])])
        kept = {each["metadata"]["name"] for each in HealthCollector(client, informers).events(namespace)}
    assert kept & {"present", "gone"} == {"present"}
