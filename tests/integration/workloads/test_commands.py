"""Saved plans, the prompt, `approve`, `pause`, `release` and `export`, for RayServices and RayJobs."""

import json

import yaml

from tests.integration.cli.test_terminal import on_terminal
from tests.support.manifests import cluster, group, head
from tests.support.workloads import (
    MANAGE,
    application,
    job,
    live_workload,
    make_child,
    make_serving,
    service,
    set_status,
    workload_record,
)

COMPLETE = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}
RUNNING = {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING"}


def identity(app, kind, name):
    """It changes if the object is made again, or its spec is edited."""
    metadata = live_workload(app, kind, name)["metadata"]
    return metadata["uid"], metadata["generation"]


def marks_on(body):
    metadata = body["metadata"]
    return [key for key in (*metadata.get("labels", ()), *metadata.get("annotations", ())) if "raysync" in key]


def test_a_saved_plan_makes_its_workloads_and_has_a_format_that_earlier_releases_refuse(app, raysync, tmp_path):
    saved = tmp_path / "plan.json"
    app.write(service(name="x"), job(name="x")).plan(*MANAGE, "--out", saved, "--detailed-exitcode", expect=2)
    assert json.loads(saved.read_text())["formatVersion"] == 2

    applied = raysync("apply", "--plan", saved).out
    assert "Applied: 1 RayService written for the operator. 1 RayJob written for the operator." in applied
    set_status(app, "RayJob", "x", **COMPLETE)
    before = identity(app, "RayJob", "x")
    assert "No changes." in raysync("apply", "--plan", saved).out
    assert identity(app, "RayJob", "x") == before
    assert "cannot change a saved plan" in raysync("apply", "--plan", saved, *MANAGE, expect=1).err


def test_a_saved_plan_with_a_job_as_a_companion_keeps_its_format_and_meaning(app, raysync, tmp_path):
    saved = tmp_path / "plan.json"
    app.write(job()).plan("--include-kind", "RayJob", "--manage", "RayService", "--out", saved)
    assert json.loads(saved.read_text())["formatVersion"] == 1
    raysync("apply", "--plan", saved)
    assert live_workload(app, "RayJob", "train") and not workload_record(app, "RayJob", "train")


def test_a_saved_plan_ends_no_job_that_started_after_it_was_made(app, raysync, proxy, tmp_path):
    saved = tmp_path / "plan.json"
    app.write(job()).apply(*MANAGE)
    app.write(job(entrypoint="python other.py")).plan(*MANAGE, "--interrupt", "--out", saved)
    set_status(app, "RayJob", "train", **RUNNING)
    proxy.clear()
    assert "would now end work that the plan did not show" in raysync("apply", "--plan", saved, expect=1).err
    assert proxy.writes() == []


def test_an_edit_in_place_is_refused_if_it_needs_a_second_cluster_once_it_is_confirmed(app):
    app.write(service()).apply(*MANAGE)
    make_serving(app)
    app.write(service(applications=[application(import_path="shop:new")]))

    def edit_by_hand():
        edited = {"spec": {"rayClusterConfig": service(head=head(memory="3Gi"))["spec"]["rayClusterConfig"]}}
        app.kube.patch("rayservices", "shop", app.namespace, edited)
        make_serving(app, suffix="fghij")

    code, shown = on_terminal(app, app.words("apply", *MANAGE), "y\n", edit_by_hand)
    assert (code, "stale" in shown, "start a second cluster" in shown) == (1, True, True), shown
    assert "shop:new" not in live_workload(app, "RayService", "shop")["spec"]["serveConfigV2"]


def test_each_of_three_namesakes_is_paused_by_its_own_name(app, raysync, namespace):
    app.write(service(name="x"), job(name="x")).apply(*MANAGE)
    assert f"rayjob/{namespace}/x, rayservice/{namespace}/x" in raysync("pause", "x", expect=1).err
    app.write(cluster(name="x"), service(name="x"), job(name="x")).apply(*MANAGE)

    assert raysync("pause", "x").out.startswith(f"{namespace}/x is paused")
    assert raysync("pause", f"rayjob/{namespace}/x", "-n", "default").out.startswith(f"RayJob {namespace}/x is paused")
    assert "was not paused" in raysync("resume", "RayService/x").out
    assert f"RayJob {namespace}/x is resumed" in raysync("resume", "rayjob/x").out
    assert "no record of a RayJob named y" in raysync("pause", "rayjob/y", expect=1).err


def test_an_approval_shows_the_requests_at_stake_and_lets_the_prune_through(app, sync, raysync, namespace):
    once = ("sync", sync.repo.url, "--once", "--app", "prod", "--prune", *MANAGE)
    sync.push(service(), job())
    raysync(once)
    make_serving(app)
    sync.push(job())
    raysync(once, expect=1)

    asked = raysync("approve", "shop", "--yes").out
    assert f"RayService {namespace}/shop waits for consent" in asked and "at stake: requests to shop" in asked
    raysync(once)
    assert not live_workload(app, "RayService", "shop")


def test_released_workloads_are_unmarked_and_are_adopted_again_as_they_run(app, raysync):
    app.write(service(), job()).apply(*MANAGE)
    make_serving(app)
    set_status(app, "RayJob", "train", **RUNNING)
    named = [("RayService", "shop"), ("RayJob", "train")]
    before = [identity(app, *each) for each in named]
    assert 'belongs to app "default"' in raysync("release", "shop", "--app", "other", expect=1).err

    for kind, name in named:
        assert "is released, and keeps running" in raysync("release", f"{kind}/{name}").out
        assert (workload_record(app, kind, name), marks_on(live_workload(app, kind, name))) == (None, [])
    assert marks_on(app.kube.get("rayclusters", "shop-abcde", app.namespace)) == []
    assert "--adopt" in app.apply(*MANAGE, expect=1).err
    app.apply(*MANAGE, "--adopt")
    assert [identity(app, *each) for each in named] == before


def test_releasing_a_cluster_twice_does_not_release_the_job_of_its_name(app, raysync):
    app.write(cluster(name="x"), job(name="x")).apply(*MANAGE)
    raysync("release", "x")
    assert "rayjob/" in raysync("release", "x", expect=1).err
    assert workload_record(app, "RayJob", "x")
    app.kube.delete("rayjobs", "x", app.namespace)
    assert "or it is started again" in raysync("release", "rayjob/x").out


def test_exported_workloads_are_adopted_with_no_second_cluster_and_no_second_run(app, raysync, namespace):
    groups = (group("b"), group("a"))
    for manifest in (service(*groups, labels={"app.kubernetes.io/instance": "argo"}), job(*groups)):
        app.kube.create(manifest, namespace)
    make_serving(app)
    set_status(app, "RayJob", "train", **COMPLETE)
    named = [("RayService", "shop"), ("RayJob", "train")]
    before = [identity(app, *each) for each in named]
    assert f"Export rayservice/{namespace}/shop instead" in raysync("export", "shop-abcde", expect=1).err

    exported = raysync("export", "--kind", "RayCluster", "--kind", "RayService", "--kind", "RayJob")
    assert "kinds: [RayService, RayJob]" in exported.err and "left out" not in exported.err
    assert [each["metadata"] for each in yaml.safe_load_all(exported.out)] == [
        {"name": name, "namespace": namespace} for _, name in named
    ]
    adopted = app.write(exported.out).apply(*MANAGE, "--adopt", "-o", "json").json
    assert [(each["action"], each["effect"]) for each in adopted["workloads"]] == [("adopt", None)] * 2
    assert [identity(app, *each) for each in named] == before
    assert raysync("export", "train").out == "---" + exported.out.rpartition("---")[2]


def test_what_kueue_added_to_a_job_is_not_exported(app, raysync, namespace):
    admitted = job(labels={"kueue.x-k8s.io/queue-name": "team"}, suspend=True)
    template = admitted["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]
    admitted["spec"]["rayClusterSpec"]["headGroupSpec"] = {
        "template": template | {"metadata": {"labels": {"kueue.x-k8s.io/podset": "head"}}}
    }
    app.kube.create(admitted, namespace)
    make_child(app, "RayJob", "train")
    exported = raysync("export", "rayjob/train")
    assert "podset" not in exported.out and "suspend" not in exported.out and "queue-name: team" in exported.out
    assert "may have added node selectors" in exported.err
