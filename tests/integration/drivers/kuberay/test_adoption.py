"""The way in and out, and the clusters that raysync must leave alone."""

import shlex

import pytest
import yaml

from tests.support.cases import case
from tests.support.kuberay import create_by_hand, live
from tests.support.manifests import cluster, group


def test_export_then_adopt_restarts_nothing_and_marks_only_what_changes(app, raysync, kube, namespace):
    labels = {"app.kubernetes.io/managed-by": "Helm", "team": "x"}
    create_by_hand(kube, cluster(group("a"), group("b"), labels=labels), namespace)
    app.wait_ready(5)
    before, spec = app.uids(), live(app)["spec"]

    exported = yaml.safe_load(raysync("export").out)
    assert exported["metadata"] == {"name": "ray", "namespace": namespace, "labels": {"team": "x"}}
    assert "status" not in exported
    assert "--adopt" in app.write(exported).apply(expect=1).err
    assert "managed-by" not in app.apply("--adopt").out
    assert (app.uids(), live(app)["spec"]) == (before, spec)
    assert not app.planned()["changed"]

    app.write(cluster(group("a"), group("b", memory="2Gi"))).apply()
    assert {name.split("-")[1] for name, _ in before.items() - app.uids().items()} == {"b"}
    after = live(app)
    assert (after["spec"]["headGroupSpec"], after["spec"]["workerGroupSpecs"][0]) == (
        spec["headGroupSpec"],
        spec["workerGroupSpecs"][0],
    )
    assert "team" not in after["metadata"]["labels"]

    before = app.uids()
    raysync("release", "ray")
    assert "raysync.dev/app" not in live(app)["metadata"]["labels"]
    app.apply("--adopt")
    assert app.uids() == before


@pytest.mark.parametrize(
    ("marks", "advice"),
    [
        ({"annotations": {"argocd.argoproj.io/tracking-id": "app:ray.io/RayCluster:ml/ray"}}, "Prune=false"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "prune=disabled"),
        ({"labels": {"helm.toolkit.fluxcd.io/name": "ray"}}, "spec.suspend: true"),
        ({"annotations": {"meta.helm.sh/release-name": "ray"}}, "-l owner=helm,name=ray"),
        ({"annotations": {"meta.helm.sh/release-name": "x; rm -rf"}}, "-l owner=helm,name=NAME"),
    ],
)
def test_adoption_says_how_to_detach_the_tool_that_tracks_a_cluster(untended, kube, namespace, marks, advice):
    kube.create(cluster(**marks), namespace)
    assert advice in untended.write(cluster()).plan("--adopt").out


def test_a_rayjobs_cluster_is_never_touched_or_exported(untended, raysync, kube, namespace, proxy):
    job = kube.create({"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "job"}}, namespace)
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "job", "uid": job["metadata"]["uid"]}
    manifest = cluster()
    kube.create(manifest | {"metadata": {"name": "ray", "ownerReferences": [owner]}}, namespace)

    assert "RayJob job" in untended.write(manifest).apply("--adopt", expect=1).err
    assert proxy.writes() == []
    assert raysync("export", expect=1).out == ""


def test_a_cluster_that_a_rayjob_has_claimed_is_not_pruned(untended, kube, namespace):
    kube.create(cluster(labels={"ray.io/originated-from-crd": "RayJob"}), namespace)
    ours = {"raysync.dev/app": "default", "raysync.dev/state-namespace": namespace}
    kube.patch("rayclusters", "ray", namespace, {"metadata": {"labels": ours}})
    untended.write("").apply("--prune", "--app", "default", "--allow-empty")
    assert live(untended)


def test_adoption_keeps_the_service_of_an_older_operator(untended, kube, namespace):
    kube.create(cluster(), namespace)
    selector = {"ray.io/cluster": "ray", "ray.io/node-type": "head", "ray.io/identifier": "ray-head"}
    numbers = {"client": 10001, "dashboard": 8265, "redis": 6379, "metrics": 8080, "serve": 8000, "agent": 52365}
    spec = {"selector": selector, "ports": [{"name": name, "port": port} for name, port in numbers.items()]}
    metadata = {"name": "ray-head-svc", "labels": selector}
    service = kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}, namespace)

    untended.write(cluster()).apply("--adopt")
    assert kube.get("services", "ray-head-svc", namespace) == service


def test_auto_takes_kuberay_and_says_when_no_operator_acts(untended):
    assert "--driver direct" in untended.write(cluster(group())).apply().err
    assert untended.planned()["clusters"][0]["driver"] == "kuberay"


def test_a_cluster_keeps_its_driver(untended, proxy):
    untended.up(cluster(group()), flags=["--driver", "direct"])
    assert untended.planned()["clusters"][0]["driver"] == "direct"
    proxy.clear()
    assert "keeps its driver" in untended.apply("--driver", "kuberay", expect=1).err
    assert proxy.writes() == []


def test_a_raycluster_with_a_direct_clusters_name_is_a_conflict(untended, kube, namespace, proxy):
    untended.up(cluster(), flags=["--driver", "direct"])
    for name in ("ray", "taken"):
        kube.create(cluster(name=name), namespace)
    proxy.clear()

    error = untended.write(cluster(), cluster(name="taken")).apply("--driver", "direct", "--adopt", expect=1).err
    assert "a RayCluster has the name of this direct cluster" in error
    assert "a RayCluster of this name exists" in error
    assert proxy.writes() == []


def test_a_raycluster_made_between_the_plan_and_the_write_is_not_taken_over(untended, kube, namespace, proxy):
    def create_first(request):
        if (request.method, request.resource) == ("PATCH", "rayclusters") and "dryRun" not in request.query:
            proxy.intercept = None
            kube.create(cluster(group("theirs")), namespace)

    proxy.intercept = create_first
    assert "--adopt" in untended.write(cluster(group())).apply(expect=1).err
    assert live(untended)["spec"]["workerGroupSpecs"][0]["groupName"] == "theirs"


def test_a_field_that_the_crd_lacks_is_refused_rather_than_dropped(untended, conformance_dir, proxy):
    untended.write(cluster(annotations={"raysync.dev/allow-unknown-fields": "novelty"}, novelty=1))
    assert "novelty" in untended.apply(expect=1).err
    assert proxy.writes() == []


def test_start_parameters_reach_the_operator_as_one_word_each(untended, namespace):
    untended.write(case("start-params-quoting", "cluster.yaml", namespace)).apply()
    (spec,) = (each["spec"] for each in untended.kube.list("rayclusters", namespace))
    values = [
        value
        for each in (spec["headGroupSpec"], *spec["workerGroupSpecs"])
        for value in each["rayStartParams"].values()
    ]
    words = [shlex.split(value) for value in values]
    assert all(len(each) == 1 for each in words)
    assert ["/tmp/ray runs; echo split"] in words
    assert words.count(['{"licence": 2, "fast_disk": 1}']) == 2
    assert not untended.planned()["changed"]
