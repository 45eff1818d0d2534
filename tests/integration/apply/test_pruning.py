"""Clusters that left the source, and clusters that are somebody else's."""

import pytest

from tests.support.manifests import cluster, group
from tests.support.proxy import Reply

PROD = ("--app", "prod")
PRUNE = (*PROD, "--prune")
KEPT = cluster(name="kept")


def clusters(app):
    return sorted({pod["metadata"]["labels"]["ray.io/cluster"] for pod in app.pods()})


def test_prune_needs_an_explicit_app(app, proxy):
    assert "--prune needs --app" in app.write(KEPT).apply("--prune", expect=1).err
    assert proxy.requests == []


def test_too_many_at_once_are_refused_and_cluster_narrows_the_run(app):
    app.up(KEPT, *(cluster(name=name) for name in "abcde"), flags=PROD)

    assert "--max-prune 5" in app.write(KEPT).apply(*PRUNE, expect=1).err
    app.apply(*PRUNE, "--cluster", "a")
    assert clusters(app) == [*"bcde", "kept"]
    app.apply(*PRUNE, "--max-prune", "4")
    assert clusters(app) == ["kept"]


def test_jobs_hold_a_prune_and_the_annotation_forbids_it(app, ray, proxy):
    before = app.up(
        KEPT, cluster(group()), cluster(name="safe", annotations={"raysync.dev/prune": "false"}), flags=PROD
    )
    ray.jobs = ["train-7"]

    assert "deleting it ends 1 running job" in app.write(KEPT).apply(*PRUNE, "--timeout", "0s", expect=1).err
    assert app.uids() == before
    assert 'raysync.dev/prune: "false"' in app.apply(*PRUNE, "--interrupt").out
    assert clusters(app) == ["kept", "safe"]
    assert proxy.writes()[-1].path.endswith(f"secrets/raysync.{app.namespace}.ray")
    assert app.record() is None


def test_a_failed_list_prunes_nothing(app, proxy):
    before = app.up(KEPT, cluster(), flags=PROD)
    proxy.intercept = lambda request: Reply(500) if request.path.endswith("/services") else None
    app.write(KEPT).apply(*PRUNE, expect=1)
    assert app.uids() == before


def test_a_rename_is_a_delete_and_a_create(app):
    app.up(cluster(group(), name="old"), flags=PROD)
    result = app.write(cluster(group(), name="new")).apply(*PRUNE, "-o", "json").json
    assert {each["name"]: each["action"] for each in result["clusters"]} == {"old": "delete", "new": "create"}
    assert clusters(app) == ["new"]


@pytest.mark.parametrize("other", [("--app", "staging"), (*PROD, "--state-namespace", "default")])
def test_another_app_is_told_whose_a_cluster_is_and_adopts_it_without_a_restart(app, proxy, other):
    before = app.up(cluster(group()), flags=PROD)
    proxy.clear()

    assert f'belongs to app "prod" (state in namespace {app.namespace})' in app.apply(*other, expect=1).err
    assert proxy.writes() == []
    assert "adopted" in app.apply(*other, "--adopt").out
    assert not app.planned(*other)["changed"]

    assert "belongs to" in app.apply(*PROD, expect=1).err
    app.write("").apply(*PRUNE, "--allow-empty")
    assert app.uids() == before


def test_nobodys_service_is_changed_only_with_adopt(app, kube, namespace):
    metadata, spec = {"name": "ray-head-svc"}, {"ports": [{"port": 80}]}
    theirs = kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}, namespace)

    assert "belongs to no app. Pass --adopt" in app.write(cluster()).apply(expect=1).err
    assert (kube.get("services", "ray-head-svc", namespace), app.pods()) == (theirs, [])
    app.apply("--adopt")
    assert not app.planned()["changed"]
