"""RayServices under the real operator. Tests share their waiting where they can, since its rounds are 2 s apart."""

from tests.support import service_edits as edit
from tests.support.serve import add_endpoint, operator_with_serve
from tests.support.service_recorder import run_together
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, live_workload


def clusters(app):
    return sorted(each["metadata"]["uid"] for each in app.kube.list("rayclusters", app.namespace))


def planned(app, manifest):
    (found,) = app.write(manifest).planned(*MANAGE)["workloads"]
    return found


def active_cluster(app):
    status = live_workload(app, "RayService", "shop").get("status", {})
    return status.get("activeServiceStatus", {}).get("rayClusterName")


def until_serving(app):
    add_endpoint(app.kube, app.namespace, "shop")
    eventually(lambda: active_cluster(app))


def break_import(manifest):
    edit.edit_serve(manifest, lambda applications: applications[0].update(import_path="missing:app"))


def test_a_seeded_series_of_edits_does_what_each_plan_said(kube, namespace, serve):
    series = {f"seed-{seed}": edit.seeded_series(seed, 2) for seed in (11, 12, 13)}
    for results in run_together(kube, namespace, serve, series).values():
        for step, decision, afterwards in results:
            edit.check_prediction(step, decision, afterwards)


def test_a_takeover_starts_no_cluster_and_a_broken_upgrade_fails_while_the_old_version_serves(app, serve):
    first = edit.first_version("shop")
    app.write(first).apply("--include-kind", "RayService")
    until_serving(app)
    before, generation = clusters(app), live_workload(app, "RayService", "shop")["metadata"]["generation"]
    respelt = edit.edited(first, *edit.COSMETIC)
    app.write(respelt).apply(*MANAGE, "--wait")
    assert (clusters(app), live_workload(app, "RayService", "shop")["metadata"]["generation"]) == (before, generation)

    broken = edit.edited(respelt, edit.change_image, break_import)
    assert planned(app, broken)["effect"]["peak"]["pods"] == 6
    failed = app.apply(*MANAGE, "--wait", expect=1)
    assert "No module named 'missing'" in failed.err
    assert "The old version serves on" in failed.err

    app.write(edit.edited(respelt, edit.change_image)).apply(*MANAGE, "--wait")
    active = app.kube.get("rayclusters", active_cluster(app), app.namespace)
    assert active["metadata"]["uid"] not in before
    assert serve.configs[active["metadata"]["name"]][-1]["applications"][0]["import_path"] == "shop:app"


def test_neither_a_refused_config_nor_an_operator_without_upgrades_leaves_the_wait_hanging(app, sandbox, tmp_path):
    with operator_with_serve(sandbox, app.namespace, tmp_path, env={"ENABLE_ZERO_DOWNTIME": "false"}) as serve:
        first = edit.first_version("shop")
        app.write(first).apply(*MANAGE)
        until_serving(app)

        serve.refusal = "num_replicas is too large"
        refused = app.write(edit.edited(first, edit.scale_deployment)).apply(*MANAGE, "--wait", expect=1)
        assert "Ray Serve refuses serveConfigV2: num_replicas is too large" in refused.err

        upgraded = edit.edited(first, edit.change_image)
        assert "started no second cluster" in app.write(upgraded).apply(*MANAGE, "--wait", expect=1).err
        assert "ENABLE_ZERO_DOWNTIME" in str(planned(app, upgraded)["notLive"])
        assert len(clusters(app)) == 1
