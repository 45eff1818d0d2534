"""Companions that leave the source, or are deleted while it cannot be read."""

import itertools
import json

import yaml

from tests.support.cli import ROOT
from tests.support.companions import batch_job, config_map, ingress, manifest, mounting, namespace_with, role
from tests.support.manifests import cluster
from tests.support.proxy import Drop, Reply
from tests.support.sync import logged, replaced
from tests.support.waiting import eventually

PRUNE = ("--prune", "--app", "default")
PRUNING = "kinds: [Role, Ingress]\npruneCompanions: true"


def names(app, kind="configmaps"):
    return sorted(each["metadata"]["name"] for each in app.kube.list(kind, app.namespace, "raysync.dev/app"))


def inventory(app):
    return app.kube.list("secrets", app.namespace, "raysync.dev/inventory")


def test_without_the_key_a_companion_that_left_is_reported_and_changes_no_exit_code(app, proxy):
    app.write(cluster(), config_map("a")).apply()
    app.write(cluster())
    [left] = app.planned(*PRUNE, "--detailed-exitcode")["companions"]
    assert (left["name"], left["action"]) == ("a", "orphan") and "pruneCompanions: true" in left["notes"][0]
    assert f"? ConfigMap {app.namespace}/a" in app.plan("-o", "markdown").out
    app.apply(*PRUNE)
    proxy.clear()
    app.apply(*PRUNE)
    assert names(app) == ["a"] and proxy.writes() == []


def test_companions_that_no_inventory_holds_enter_it_unchanged(app, proxy, settings):
    app.write(config_map("a")).apply()
    app.kube.delete("secrets", inventory(app)[0]["metadata"]["name"], app.namespace)
    settings(PRUNING)
    proxy.clear()
    app.apply()
    assert [each.body["type"] for each in proxy.writes()] == ["raysync.dev/inventory"]


def test_an_inventory_that_cannot_be_written_stops_no_app_that_does_not_prune(app, proxy):
    proxy.intercept = lambda request: Reply(403) if request.method == "POST" and request.resource == "secrets" else None
    assert "the inventory is not up to date" in app.write(config_map("a")).apply().err
    assert names(app) == ["a"]


def test_a_saved_plan_prunes_only_what_it_showed_and_nothing_that_a_pod_uses(app, settings, tmp_path):
    settings(PRUNING)
    app.write(cluster(), *map(config_map, ["shown", "used", "edited"]), role("a")).apply()
    stranger = {"containers": [{"name": "a", "image": "busybox"}], **mounting("used")}
    app.kube.create(manifest("Pod", "stranger", spec=stranger), app.namespace)
    saved = tmp_path / "saved.plan"
    assert "the pod stranger uses it" in app.write(cluster()).plan(*PRUNE, "--out", saved).out
    assert json.loads(saved.read_text())["formatVersion"] == 3

    app.write(cluster(), config_map("later")).apply()
    app.kube.patch("configmaps", "edited", app.namespace, {"data": {"value": "2"}})
    app.raysync("apply", "--plan", saved)
    assert (names(app), names(app, "roles")) == (["edited", "later", "used"], [])
    assert [each["name"] for each in app.write(cluster()).planned()["companions"]] == ["edited", "later", "used"]


def test_a_prune_that_dies_at_any_write_is_finished_by_the_next(app, proxy, settings):
    settings(PRUNING)
    flags = (*PRUNE, "--allow-empty", "--concurrency", "1")
    for survived in itertools.count():
        app.write(config_map("a"), ingress("b")).apply()
        app.write("# Nothing is left.")
        proxy.clear()
        proxy.intercept = lambda request, n=survived: (
            Drop if any(request is each for each in proxy.writes()[n:]) else None
        )
        run = app.raysync.start(app.words("apply", "--yes", *flags))
        eventually(lambda run=run, n=survived: len(proxy.writes()) > n or not run.running)
        if len(proxy.writes()) <= survived:
            run.wait()
            break
        run.kill()
        proxy.intercept = None
        # Or the next run would wait until it has expired.
        app.kube.delete("leases", "raysync-default", app.namespace)
        app.apply(*flags)
        assert (names(app), names(app, "ingresses"), inventory(app)) == ([], [], [])
    assert survived == 4 and (names(app), inventory(app)) == ([], [])


def test_sync_prunes_a_companion_once_its_last_pod_is_gone(app, sync):
    sync.push(cluster(), config_map("a"), **{"raysync.yaml": PRUNING})
    replica = sync.start(*PRUNE)
    eventually(lambda: names(app))
    stranger = {"containers": [{"name": "a", "image": "busybox"}], "terminationGracePeriodSeconds": 0, **mounting("a")}
    app.kube.create(manifest("Pod", "stranger", spec=stranger), app.namespace)
    sync.push(cluster())
    logged(replica, "the pod stranger uses it")
    app.kube.delete("pods", "stranger", app.namespace)
    logged(replica, "pruned the ConfigMap")
    eventually(lambda: not names(app) and not inventory(app))


def test_a_sync_that_starts_while_git_is_down_restores_what_git_last_had_but_no_job(app, sync, settings):
    settings("kinds: [Job]")
    app.write(config_map("a"), config_map("left"), batch_job("once")).apply()
    app.write(config_map("a", "2"), batch_job("once")).apply()
    for kind, name in (("configmaps", "a"), ("configmaps", "left"), ("jobs", "once")):
        app.kube.delete(kind, name, app.namespace)
    eventually(lambda: not names(app, "jobs"))
    sync.repo.path.rename(sync.repo.path.with_suffix(".down"))
    replica = sync.start()
    logged(replica, "restored the ConfigMap")
    app.kube.delete("configmaps", "a", app.namespace)
    logged(replica, "restored the ConfigMap", times=2)
    assert (names(app), names(app, "jobs")) == (["a"], [])
    assert app.kube.get("configmaps", "a", app.namespace)["data"] == {"value": "2"}


def grant(app, folder, fresh):
    """The folder's roles, for this test's namespaces and the account `syncer`."""
    for each in yaml.safe_load_all((ROOT / "deploy" / folder / "rbac.yaml").read_text()):
        if "rules" in each:
            rules = [rule | {"resourceNames": [fresh]} if "resourceNames" in rule else rule for rule in each["rules"]]
            kind, name, api = each["kind"], f"{each['metadata']['name']}-{app.namespace}", each["apiVersion"]
            app.kube.create(manifest(kind, name, api, rules=rules), app.namespace)
            reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}
            subjects = [{"kind": "ServiceAccount", "name": "syncer", "namespace": app.namespace}]
            app.kube.create(manifest(f"{kind}Binding", name, api, roleRef=reference, subjects=subjects), app.namespace)


def test_a_kind_without_permission_stops_only_itself_until_the_example_grants_it(app, sync, proxy, fresh):
    app.kube.create(manifest("ServiceAccount", "syncer"), app.namespace)
    grant(app, "cluster-wide", fresh)
    proxy.token = app.kube.token("syncer", app.namespace)
    documents = [cluster(), role("a"), ingress("a"), namespace_with(fresh, enforce="baseline")]
    sync.push(*documents, **{"raysync.yaml": "kinds: [Role, Ingress, Namespace]"})
    flags = ("--allow-kind", "Role", "--allow-kind", "Namespace", "--allow-namespace", fresh)
    replica = sync.start(*flags)
    logged(replica, "Grant get, list, watch, create and patch on roles")
    logged(replica, "cannot update ingresses")
    app.wait_ready(1)
    replaced(app, *app.uids())

    grant(app, "companions", fresh)
    eventually(lambda: names(app, "roles") and names(app, "ingresses") and app.kube.get("namespaces", fresh), 60)


def test_a_cluster_scoped_kind_that_only_kubernetes_knows_is_refused_with_the_reason(app, settings):
    settings("kinds: [CSINode]")
    assert "CSINode is cluster-scoped" in app.write(manifest("CSINode", "a", "storage.k8s.io/v1")).plan(expect=1).err


def test_a_companion_is_not_pruned_for_a_successor_that_kubernetes_refuses(app, settings):
    settings(PRUNING)
    app.write(ingress("old")).apply()
    app.write(ingress("new") | {"spec": {}}).apply(*PRUNE, "--allow-empty", expect=1)
    assert names(app, "ingresses") == ["old"]
    app.write(ingress("new")).apply(*PRUNE, "--allow-empty")
    assert names(app, "ingresses") == ["new"]
