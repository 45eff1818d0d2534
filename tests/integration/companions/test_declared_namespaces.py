"""A Namespace in the source."""

import json

from tests.support.cases import case
from tests.support.companions import config_map, namespace_with
from tests.support.manifests import as_yaml
from tests.support.waiting import eventually

ENFORCE = "pod-security.kubernetes.io/enforce"


def level(kube, name):
    found = kube.get("namespaces", name)
    return found and found["metadata"]["labels"].get(ENFORCE)


def test_a_namespace_is_made_first_with_its_labels_and_never_pruned(app, kube, proxy, settings, fresh):
    app.write(case("namespace-in-source", "all.yaml", fresh), config_map("a", namespace=fresh))
    assert "makes it without the labels declared here" in app.plan("--create-namespace").out
    settings("kinds: [Namespace]\npruneCompanions: true")
    app.apply()
    written = [each.resource for each in proxy.writes()]
    assert written[:3] == ["secrets", "namespaces", "configmaps"] and "pods" in written
    assert level(kube, fresh) == "baseline"

    app.write(case("namespace-in-source", "all.yaml", fresh).split("---")[1])
    assert "never pruned" in app.apply("--prune", "--app", "default").out
    assert "deletionTimestamp" not in kube.get("namespaces", fresh)["metadata"]
    assert not kube.get("configmaps", "a", fresh)


def test_a_saved_plan_makes_its_own_state_namespace(app, kube, settings, fresh, tmp_path):
    settings("kinds: [Namespace]")
    saved = tmp_path / "saved.plan"
    app.write(case("namespace-in-source", "all.yaml", fresh)).plan("-n", fresh, "--out", saved)
    assert json.loads(saved.read_text())["formatVersion"] == 3 and not kube.get("namespaces", fresh)
    assert f"+ Namespace {fresh}" in app.raysync("apply", "--plan", saved).out
    assert level(kube, fresh) == "baseline" and len(kube.pods(fresh)) == 2


def test_pod_security_is_not_loosened_by_a_lower_level_or_a_missing_label(app, kube, settings, fresh):
    settings("kinds: [Namespace]")
    app.write(namespace_with(fresh, enforce="restricted")).apply()
    for looser in (namespace_with(fresh, enforce="baseline"), namespace_with(fresh)):
        assert "would loosen Pod Security" in app.write(looser).apply(expect=1).err
        assert level(kube, fresh) == "restricted"


def test_sync_makes_the_namespace_of_its_lease_as_declared(sync, kube, fresh):
    sync.repo.commit(
        {"raysync.yaml": "kinds: [Namespace]", "all.yaml": as_yaml(namespace_with(fresh, enforce="baseline"))}
    )
    sync.start("-n", fresh, "--allow-kind", "Namespace", "--create-namespace")
    eventually(lambda: kube.get("leases", "raysync-default", fresh))
    assert level(kube, fresh) == "baseline"
