"""Output names the Kubernetes cluster, and neither a saved plan nor a pinned source is applied to another."""

import json

import pytest

from tests.support.manifests import as_yaml, cluster, group
from tests.support.proxy import Reply
from tests.support.sync import logged, replaced, some_time_passes
from tests.support.tls_server import write_kubeconfig

ELSEWHERE = "00000000-0000-4000-8000-000000000000"


def pin(uid, namespace=None):
    return json.dumps({"kubernetes": {"uid": uid} | ({"namespace": namespace} if namespace else {})})


def for_namespaces(answer):
    return lambda request: answer if request.resource == "namespaces" else None


@pytest.fixture
def uid_of(kube):
    return lambda namespace: kube.get("namespaces", namespace)["metadata"]["uid"]


@pytest.fixture
def direct(sandbox, namespace, tmp_path_factory):
    """Options that reach the same cluster under another name and address, as a pod inside it would."""
    settings = {"server": sandbox.url, "certificate-authority": str(sandbox.ca_file)}
    file = tmp_path_factory.mktemp("direct") / "config"
    return ["--kubeconfig", write_kubeconfig(file, settings, {"token": sandbox.token}, "direct", namespace=namespace)]


@pytest.fixture
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "plan.json"


def test_every_form_of_a_plan_and_a_status_names_the_context_and_server(app, raysync, proxy):
    named, as_json = f"context proxy, server {proxy.url}", {"context": "proxy", "server": proxy.url}
    assert named in app.write(cluster()).apply().out
    assert named in app.plan("-o", "markdown").out
    assert app.planned()["kubernetes"] == as_json
    assert raysync("status", "-o", "json").json["kubernetes"] == as_json
    for form in ("text", "markdown", "html"):
        assert named in raysync("status", "-o", form).out
    assert [each for each in proxy.requests if each.resource == "namespaces"] == []


def test_a_saved_plan_is_refused_on_another_cluster_at_the_same_address(app, raysync, proxy, saved):
    app.write(cluster()).plan("--out", saved)
    proxy.clear()
    proxy.intercept = for_namespaces(Reply(200, {"metadata": {"uid": ELSEWHERE}}))
    assert "is another Kubernetes cluster" in raysync("apply", "--plan", saved, expect=1).err
    assert {each.method for each in proxy.requests} == {"GET"}


def test_a_saved_plan_applies_to_its_cluster_under_another_name(app, raysync, direct, saved):
    app.write(cluster()).plan("--out", saved)
    assert "1 pod created" in raysync("apply", "--plan", saved, direct).out


def test_without_the_permission_a_saved_plan_needs_the_same_address(app, raysync, proxy, direct, saved):
    proxy.intercept = for_namespaces(Reply(403))
    app.write(cluster()).plan("--out", saved)
    assert "may be another Kubernetes cluster" in raysync("apply", "--plan", saved, direct, expect=1).err

    content = json.loads(saved.read_text())
    content["kubernetes"]["authorityDigest"] = "that of another tunnel to the same port"
    (other := saved.with_name("other.json")).write_text(json.dumps(content))
    assert "may be another Kubernetes cluster" in raysync("apply", "--plan", other, expect=1).err
    assert "1 pod created" in raysync("apply", "--plan", saved).out


def test_a_pinned_source_is_refused_elsewhere_before_anything_is_written(app, raysync, proxy, tmp_path, uid_of):
    app.write(cluster())
    (tmp_path / "raysync.yaml").write_text(pin(ELSEWHERE))
    for words in (["plan", tmp_path], ["apply", app.file, "--yes", "--create-namespace", "-n", "never-made"]):
        [line] = raysync(words, expect=1).err.splitlines()
        assert "raysync.yaml:1: the source is pinned to another Kubernetes cluster than context proxy" in line
        assert uid_of("kube-system") in line
    assert {each.method for each in proxy.requests} == {"GET"}
    assert "is pinned to another" in raysync("sync", tmp_path, "--once", expect=1).err
    assert proxy.writes() == []

    (tmp_path / "raysync.yaml").write_text(pin(uid_of("kube-system")))
    assert "1 pod created" in raysync("apply", tmp_path, "--yes").out


def test_a_pin_that_may_not_be_checked_refuses(app, proxy, tmp_path, uid_of):
    (tmp_path / "raysync.yaml").write_text(pin(uid_of("kube-system")))
    proxy.intercept = for_namespaces(Reply(403))
    assert "no permission to get the namespace kube-system" in app.write(cluster()).apply(expect=1).err
    assert proxy.writes() == []


def test_sync_takes_no_commit_that_is_pinned_elsewhere_and_goes_on_healing(app, sync, git_repo, proxy, uid_of):
    def commit(uid, replicas):
        git_repo.commit(
            {"raysync.yaml": pin(uid, app.namespace), "ray.yaml": as_yaml(cluster(group(replicas=replicas)))}
        )

    commit(uid_of(app.namespace), 1)
    running = sync.start()
    app.wait_ready(2)
    commit(ELSEWHERE, 3)
    logged(running, "is pinned to another Kubernetes cluster")
    replaced(app, min(app.uids("workers")))
    some_time_passes(proxy)
    assert len(app.uids("workers")) == 1

    commit(uid_of(app.namespace), 2)
    app.wait_ready(3)
