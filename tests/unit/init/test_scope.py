"""What init switches on, and what it leaves to others."""

import pytest

from raysync.operations.init import init
from raysync.problems import Failure
from tests.support.gitops import (
    RAY_TEMPLATE,
    application,
    as_files,
    chart,
    config_map,
    deployment,
    flux_source,
    helm_release,
    in_git,
    ingress,
    remote,
    thing,
)
from tests.support.manifests import cluster
from tests.support.sources import loaded, write
from tests.support.workloads import job

SWITCHED_ON = {"pruneCompanions": True, "restartOnConfig": True}
SHOP = {"apps/shop/all.yaml": [deployment("shop"), ingress("shop"), config_map("shop")]}


def applied():
    desired = loaded(".")
    assert [each for each in desired.problems if each.is_error] == []
    return sorted(f"{each.kind} {each.key.name}" for each in desired.companions)


def test_an_empty_folder_gets_a_valid_cluster_with_the_options_on(initialised):
    assert initialised({}, "new/ray").settings == SWITCHED_ON
    desired = loaded("new/ray")
    assert (len(desired.clusters), desired.problems, desired.prunes_companions) == (1, (), True)


def test_the_kinds_beside_ray_are_listed_and_sync_is_told_to_allow_those_with_power(initialised, tmp_path):
    roles = [thing("rbac.authorization.k8s.io/v1", kind, "reader") for kind in ("Role", "ClusterRole")]
    beside = [thing("v1", "Namespace", "ml"), ingress("web"), config_map("settings", "data"), flux_source(), *roles]

    done = initialised({"ray.yaml": [cluster(namespace="ml"), job(namespace="ml")], "more/beside.yaml": beside})

    assert done.settings == {**SWITCHED_ON, "kinds": ["RayJob", "Ingress", "Namespace", "Role"]}
    namespaces = "--allow-namespace data --allow-namespace ml"
    assert done.syncs == [f"raysync sync . {namespaces} --allow-kind Namespace --allow-kind Role"]
    assert "no cluster-scoped kind but Namespace: ClusterRole" in done.said
    assert not (tmp_path / ".raysyncignore").exists()


def test_a_charts_kinds_are_listed_without_its_hooks(initialised):
    hook = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  annotations: {helm.sh/hook: test}\n"
    template = f"{RAY_TEMPLATE}---\napiVersion: {{{{ $version }}}}\nkind: Ingress\n---\n{hook}"

    assert initialised(chart("ray", template)).settings["kinds"] == ["Ingress"]


def test_other_applications_are_left_alone_even_those_that_come_later(initialised, tmp_path):
    ray = {"apps/ray [1]/cluster.yaml": cluster(namespace="ml"), "apps/ray [1]/web.yaml": ingress("web")}
    used = {"namespaces/ml.yaml": thing("v1", "Namespace", "ml"), "namespaces/x.yaml": thing("v1", "Namespace", "x")}
    unreadable = {"ansible/site.yaml": "a: {{ b }}", **chart("charts/shop", "{{ include }}")}

    done = initialised(ray | used | SHOP | unreadable | {".raysyncignore": "*.draft.yaml"})
    write(tmp_path, as_files({"apps/new/a.yaml": ingress("new"), "apps/ray [1]/b.yaml": config_map("more")}))

    assert done.settings["kinds"] == ["Ingress", "Namespace"]
    assert applied() == ["ConfigMap more", "Ingress web", "Namespace ml"]
    assert (tmp_path / ".raysyncignore").read_text().startswith("*.draft.yaml\n")


def test_in_a_folder_that_ray_shares_only_its_own_files_are_read(initialised):
    files = {"ray.yaml": cluster(), "dashboard.yaml": ingress("ray-dashboard"), "db.yaml": config_map("db")}

    initialised(files | {"shop.yaml": [deployment("shop"), ingress("shop")]})

    assert applied() == ["Ingress ray-dashboard"]


def test_the_manifests_of_the_same_application_go_with_its_chart(initialised):
    redis = {"extras/redis.yaml": [deployment("redis"), config_map("redis")]}

    initialised(SHOP | redis | {"argo/app.yaml": application(remote(), in_git("extras"))})

    assert applied() == ["ConfigMap redis", "Deployment redis"]


def test_a_source_that_is_set_up_keeps_its_choices_and_gains_no_kind_of_another_application(initialised, tmp_path):
    ray = {"apps/ray/all.yaml": [cluster(), ingress("ray"), thing("policy/v1", "PodDisruptionBudget", "ray")]}

    done = initialised(SHOP | ray | {"raysync.yaml": "pruneCompanions: false  # not yet\n"})

    assert done.settings == {**SWITCHED_ON, "pruneCompanions": False, "kinds": ["PodDisruptionBudget"]}
    assert "another application in the source has the same kind: Ingress" in done.said
    assert not (tmp_path / ".raysyncignore").exists()


def test_what_a_file_above_the_folder_says_is_not_said_again(initialised):
    above = {"pruneCompanions": False, "releases": [{"name": "night", "chart": "./ray"}]}

    assert initialised(chart("ray") | {"raysync.yaml": above}, "ray").settings == {"restartOnConfig": True}


def test_the_next_command_has_the_namespace_that_argo_cd_gave(initialised):
    done = initialised({"ray/cluster.yaml": cluster(), "argo/app.yaml": application(in_git("ray"), namespace="gpu")})

    assert done.plans == ["raysync plan . -n gpu"]


def test_a_workload_that_its_kustomization_does_not_name_is_not_passed_over_in_silence(initialised):
    unnamed = {"old/kustomization.yaml": {"resources": ["a.yaml"]}, "old/a.yaml": deployment("a")}

    done = initialised(unnamed | {"old/ray.yaml": cluster(name="old"), "ray/cluster.yaml": cluster()})

    assert done.said.startswith("old/ray.yaml: this is left out: no kustomization names it")


@pytest.mark.parametrize(
    ("files", "folder", "said"),
    [
        (SHOP, ".", "holds no Ray workload"),
        ({"cluster.yaml": "mine", ".raysyncignore": "*.yaml"}, ".", "holds no Ray workload"),
        ({"a.yaml": cluster()}, "a.yaml", "a.yaml: is no folder"),
        ({}, "file:///srv/infra.git", "needs a local folder"),
        ({"raysync.yaml": cluster()}, ".", "holds manifests"),
        ({"raysync.yaml": "releases: [", "a.yaml": cluster()}, ".", "raysync.yaml:"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, monkeypatch, files, folder, said):
    monkeypatch.chdir(write(tmp_path, as_files(files)))

    with pytest.raises(Failure, match=said):
        init(folder)

    found = {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    assert found == as_files(files)


def test_objects_beside_a_chart_go_to_the_applications_namespace_too(initialised):
    done = initialised({"argo/app.yaml": application(remote(), in_git("extras")), "extras/a.yaml": config_map("a")})

    assert done.plans == ["raysync plan . -n ml"]


@pytest.mark.parametrize(
    ("document", "more"),
    [
        (application(remote()), {"syncPolicy": {"syncOptions": ["CreateNamespace=true"]}}),
        (application(in_git("ray")), {"syncPolicy": {"syncOptions": ["CreateNamespace=true"]}}),
        (helm_release(), {"install": {"createNamespace": True}}),
    ],
)
def test_the_next_command_creates_the_namespace_if_the_old_tool_did(initialised, document, more):
    files = {"old/a.yaml": document | {"spec": document["spec"] | more}, "ray/a.yaml": cluster(namespace="ml")}

    assert initialised(files).plans == ["raysync plan . --create-namespace"]
