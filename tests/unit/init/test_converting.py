"""The releases that init makes of charts, HelmReleases and Applications."""

import pytest

from tests.support.chart_server import packaged
from tests.support.gitops import (
    KUBERAY,
    application,
    application_set,
    chart,
    config_map,
    flux_kustomization,
    flux_source,
    helm_release,
    in_git,
    remote,
)
from tests.support.manifests import cluster
from tests.support.sources import loaded

ETL = {"name": "etl", "namespace": "ml"}
FROM_GIT = {"chart": "./charts/ray", "sourceRef": {"kind": "GitRepository", "name": "charts"}}


def test_a_helm_release_keeps_its_version_and_the_order_of_its_values(initialised):
    sources = [
        {"kind": "ConfigMap", "name": "tag", "valuesKey": "tag", "targetPath": "image.tag"},
        {"kind": "ConfigMap", "name": "common"},
    ]
    values = {"worker": {"replicas": 2}, "image": {"tag": "inline"}}
    release = helm_release(template={"version": "1.4.2"}, values=values, valuesFrom=sources)
    common = config_map("common", "ml", **{"values.yaml": "worker: {replicas: 1, maxReplicas: 5}"})

    done = initialised({"ray.yaml": [release, flux_source(), common, config_map("tag", "ml", tag="'2.50'")]})

    merged = {"worker": {"replicas": 2, "maxReplicas": 5}, "image": {"tag": "2.50"}}
    assert (done.releases, done.said) == ([{**ETL, "version": "1.4.2", "values": [merged]}], "")
    assert done.plans == [f"raysync plan . --allow-chart-repo {KUBERAY}"]


@pytest.mark.parametrize(
    ("spec", "name", "namespace"),
    [
        ({"targetNamespace": "gpu"}, "gpu-etl", "gpu"),
        ({"targetNamespace": "gpu", "releaseName": "night"}, "night", "gpu"),
        ({"name": "with-a-nice-object-name", "targetNamespace": "a-very-lengthy-target-namespace"}, None, None),
    ],
)
def test_a_release_is_named_as_flux_names_it(initialised, spec, name, namespace):
    (release,) = initialised({"ray.yaml": helm_release(**spec)}).releases

    assert release["name"] == (name or "a-very-lengthy-target-namespace-with-a-n-97af5d7f41f3")
    assert release["namespace"] == (namespace or spec["targetNamespace"])


@pytest.mark.parametrize(
    ("documents", "entry", "allowed"),
    [
        (
            [helm_release(), flux_source(url="https://charts.example.com/ml")],
            {"chart": "ray-cluster", "repository": "https://charts.example.com/ml"},
            "https://charts.example.com/ml",
        ),
        (
            [helm_release(), flux_source(url="oci://example.com/ml", type="oci")],
            {"chart": "oci://example.com/ml/ray-cluster"},
            "oci://example.com/ml",
        ),
        (
            [
                helm_release(chartRef={"kind": "OCIRepository", "name": "charts"}),
                flux_source("OCIRepository", "oci://example.com/ml/ray", ref={"tag": "1.7.0"}),
            ],
            {"chart": "oci://example.com/ml/ray"},
            "oci://example.com/ml",
        ),
        (
            [application(remote() | {"repoURL": "example.com/ml"})],
            {"chart": "oci://example.com/ml/ray-cluster"},
            "oci://example.com/ml",
        ),
    ],
)
def test_a_remote_chart_keeps_its_address_which_the_next_command_allows(initialised, documents, entry, allowed):
    done = initialised({"ray.yaml": documents})

    assert done.releases == [{**ETL, **entry, "version": "1.7.0"}]
    assert done.plans == [f"raysync plan . --allow-chart-repo {allowed}"]


def test_a_chart_takes_its_name_and_files_from_a_helm_release_outside_the_folder(initialised):
    files = {"valuesFiles": ["charts/ray/values.yaml", "./env/prod.yaml"]}
    described = {"flux/ray.yaml": helm_release(template=FROM_GIT | files), "env/prod.yaml": "workers: 3"}

    done = initialised(chart("charts/ray") | described, "charts/ray")

    assert done.releases == [{**ETL, "chart": ".", "values": ["../../env/prod.yaml"]}]


def test_an_application_keeps_the_order_of_its_files_values_and_parameters(initialised, tmp_path):
    parameters = [
        {"name": "head.containerEnv[1].value", "value": "7", "forceString": True},
        {"name": "worker.replicas", "value": "3"},
        {"name": r"annotations.example\.com/team", "value": "ml"},
    ]
    source = remote(
        releaseName="night",
        valueFiles=["values.yaml", "$values/env/ray.yaml"],
        values="worker: {replicas: 1, maxReplicas: 4}",
        parameters=parameters,
    )
    variables = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
    files = {"app.yaml": application(source, {"ref": "values"}), "env/ray.yaml": {"head": {"containerEnv": variables}}}

    (release,) = initialised(files).releases

    inline = {
        "worker": {"replicas": 3, "maxReplicas": 4},
        "annotations": {"example.com/team": "ml"},
        "head": {"containerEnv": [variables[0], {"name": "B", "value": "7"}]},
    }
    assert release == {"name": "night", "namespace": "ml", "version": "1.7.0", "values": ["env/ray.yaml", inline]}
    desired = loaded(".")
    assert ([str(each.key) for each in desired.clusters], desired.problems) == (["ml/night-kuberay"], ())
    assert not (tmp_path / ".raysyncignore").exists()


def test_a_values_object_replaces_the_values_text(initialised):
    source = remote(values="head: {}", valuesObject={"worker": {"replicas": 2}})

    assert initialised({"app.yaml": application(source)}).releases[0]["values"] == [{"worker": {"replicas": 2}}]


def test_two_applications_that_agree_give_one_release(initialised):
    explicit = application(in_git("ray", helm={"valueFiles": ["values.yaml"]}))

    done = initialised(chart("ray") | {"a.yaml": explicit, "b.yaml": application(in_git("ray"))})

    assert done.releases == [{**ETL, "chart": "./ray"}]


@pytest.mark.parametrize(
    ("generator", "parameter"),
    [
        ({"list": {"elements": [{"team": "a"}, {"team": "b"}]}}, "{{team}}"),
        ({"git": {"files": [{"path": "teams/*/team.yaml"}]}}, "{{ .team }}"),
        ({"git": {"directories": [{"path": "teams/*"}, {"path": "teams/c", "exclude": True}]}}, "{{.path.basename}}"),
    ],
)
def test_an_application_set_gives_a_release_for_each_application(initialised, generator, parameter):
    template = application(in_git("ray"), name=f"ray-{parameter}", namespace=parameter)
    teams = {"teams/a/team.yaml": "team: a", "teams/b/team.yaml": "team: b", "teams/c/README": ""}

    done = initialised(chart("ray") | teams | {"set.yaml": application_set(generator, template)})

    assert done.releases == [{"name": f"ray-{team}", "namespace": team, "chart": "./ray"} for team in "ab"]


@pytest.mark.parametrize(
    ("documents", "said"),
    [
        ([helm_release(template={"version": "1.x"})], '"1.x" is a range'),
        ([helm_release(template={"version": None})], '"*" is a range'),
        ([application(remote() | {"targetRevision": ">=1.0.0"})], "is a range"),
        ([helm_release(valuesFrom=[{"kind": "Secret", "name": "keys"}])], "from a Secret"),
        ([helm_release(valuesFrom=[{"kind": "ConfigMap", "name": "gone"}])], '"gone" is missing'),
        ([helm_release(postRenderers=[{"kustomize": {}}])], "no post-renderers"),
        ([helm_release(template=FROM_GIT)], "is not in this repository"),
        ([helm_release(template={"valuesFiles": ["big.yaml"]})], "inside a remote chart"),
        ([helm_release(), flux_source(url="https://me:hunter2@example.com")], "holds credentials"),
        ([helm_release(), helm_release(values={"head": {}, "worker": {"replicas": 9}})], "differently"),
        ([application(remote(valueFiles=["$values/../../etc.yaml"]))], "is not in this repository"),
        ([application(remote(values="- a"))], "cannot be read"),
        ([application(remote(parameters=[{"name": "a", "value": "$ARGOCD_APP_NAME"}]))], "only Argo CD knows"),
        ([application_set({"clusters": {}}, application(remote(), name="{{name}}"))], "argocd appset generate"),
    ],
)
def test_what_cannot_be_converted_is_said_and_gives_no_release(initialised, documents, said):
    done = initialised({"ray.yaml": documents})

    assert done.releases == []
    assert done.said.startswith("ray.yaml:")
    assert "is not converted" in done.said and said in done.said and "hunter2" not in done.said


def test_only_charts_that_hold_ray_and_stand_alone_become_releases(initialised, tmp_path):
    operator = chart("kuberay-operator", "apiVersion: apps/v1\nkind: Deployment\n")
    operator["kuberay-operator/crds/ray.yaml"] = "kind: CustomResourceDefinition\nspec:\n  names:\n    kind: RayCluster"
    (tmp_path / "packed/charts").mkdir(parents=True)
    (tmp_path / "packed/charts/ray-1.2.3.tgz").write_bytes(packaged())
    umbrellas = chart("umbrella", "") | chart("umbrella/charts/inner") | chart("packed", "")
    bare = chart("bare", "", dependencies=[{"name": "ray-cluster"}])

    done = initialised(operator | umbrellas | bare)

    assert done.releases == [{"name": name, "chart": f"./{name}"} for name in ("bare", "packed", "umbrella")]
    assert "helm dependency build bare" in done.said


def test_another_application_that_only_mentions_ray_gets_no_release(initialised):
    dashboards = remote(valuesObject={"grafana": {"dashboards": {"ray-cluster": {}}}}) | {"chart": "prometheus"}
    operator = helm_release(template={"chart": "kuberay-operator"})

    done = initialised({"ray.yaml": cluster(), "others.yaml": [application(dashboards), operator]})

    assert (done.releases, done.said) == ([], "")


def test_the_variables_that_flux_substitutes_are_carried_over(initialised):
    after = {"substitute": {"TEAM": "ml", "OTHER": "x"}, "substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
    flux = [flux_kustomization("./ray", postBuild=after), config_map("vars", "flux-system", WORKERS="3", TEAM="no")]
    release = helm_release(namespace="${TEAM}", values={"worker": {"replicas": "${WORKERS}"}})
    ray = {"ray/cluster.yaml": cluster(labels={"team": "${TEAM}"}), "ray/release.yaml": release}

    done = initialised({"flux/apps.yaml": flux, **ray})

    assert done.settings["substitute"] == {"TEAM": "ml", "WORKERS": "3"}
    assert done.releases == [{**ETL, "version": "1.7.0", "values": [{"worker": {"replicas": 3}}]}]
    assert loaded(".").problems == ()


def test_variables_from_a_secret_and_patches_by_flux_are_said(initialised):
    patches = [{"target": {"kind": "RayCluster"}, "patch": "[]"}]
    flux = flux_kustomization("ray", postBuild={"substituteFrom": [{"kind": "Secret", "name": "v"}]}, patches=patches)

    done = initialised({"flux/apps.yaml": flux, "ray/cluster.yaml": cluster(labels={"team": "${TEAM}"})})

    assert 'no value is copied for TEAM, which Flux may take from Secret "v"' in done.said
    assert 'spec.patches: Kustomization "apps" changes what it deploys' in done.said


def test_substitution_is_switched_on_for_defaults_alone(initialised):
    flux = flux_kustomization("ray", postBuild={})

    initialised({"flux/apps.yaml": flux, "ray/cluster.yaml": cluster(labels={"team": "${TEAM:=ml}"})})

    assert loaded(".").clusters[0].manifest["metadata"]["labels"] == {"team": "ml"}


def test_a_helm_release_that_flux_does_not_substitute_keeps_its_placeholders(initialised):
    flux = flux_kustomization("ray", postBuild={"substitute": {"TEAM": "ml"}})
    release = helm_release(values={"head": {"args": ["echo ${TEAM}"]}})
    release["metadata"]["annotations"] = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}

    done = initialised({"flux/apps.yaml": [flux, flux_source()], "ray/release.yaml": release})

    assert "echo ${TEAM}" in str(loaded(".").clusters[0].manifest)
    assert done.said == "" and "differs" not in str(loaded(".").problems)


def test_what_flux_leaves_of_an_escape_reaches_the_pod_once(initialised):
    flux = flux_kustomization("ray", postBuild={"substitute": {"TEAM": "ml"}})
    release = helm_release(values={"head": {"args": ["echo $${TEAM} ${TEAM}"]}})

    initialised({"flux/apps.yaml": flux, "ray/release.yaml": [release, flux_source()]})

    assert "echo ${TEAM} ml" in str(loaded(".").clusters[0].manifest)


def test_a_values_file_that_may_be_in_another_repository_is_not_dropped_in_silence(initialised):
    source = remote(valueFiles=["$values/prod.yaml"], ignoreMissingValueFiles=True, valuesObject={"head": {}})

    done = initialised({"app.yaml": application(source)})

    assert '"$values/prod.yaml" is not in this repository, so it is passed over' in done.said


@pytest.mark.parametrize(
    ("destination", "is_said"),
    [
        ({"server": "https://prod.example.com"}, True),
        ({"name": "prod"}, True),
        ({"server": "https://kubernetes.default.svc"}, False),
        ({"name": "in-cluster"}, False),
    ],
)
def test_an_application_for_another_kubernetes_cluster_is_said(initialised, destination, is_said):
    app = application(remote())
    app["spec"]["destination"] |= destination

    assert ("another Kubernetes cluster" in initialised({"app.yaml": app}).said) == is_said


def test_a_helm_release_for_another_kubernetes_cluster_is_said(initialised):
    release = helm_release(kubeConfig={"secretRef": {"name": "prod"}})

    assert "another Kubernetes cluster" in initialised({"release.yaml": [release, flux_source()]}).said


def test_an_umbrella_that_has_ray_from_a_neighbouring_folder_is_the_release(initialised):
    app = chart("app", "", dependencies=[{"name": "ray", "repository": "file://../lib/ray"}])

    done = initialised(app | chart("lib/ray"))

    assert (done.releases, done.said) == ([{"name": "app", "chart": "./app"}], "")


def test_a_loop_of_dependencies_does_not_stop_init(initialised):
    needs = [{"name": "lib", "repository": "file://../lib"}]

    done = initialised(chart("app", dependencies=needs) | chart("lib", "", dependencies=needs))

    assert done.releases == [{"name": "app", "chart": "./app"}]
