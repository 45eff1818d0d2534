import copy
import re
from pathlib import Path

import pytest
import yaml

from raysync.document import Document, Source
from raysync.render import Identity, cluster_objects
from raysync.spec import load, refusals
from raysync.state.labels import Owner
from tests.support.cases import case
from tests.unit.spec.helpers import (
    HEAD,
    RAY,
    A,
    B,
    annotation,
    field,
    load_all,
    load_text,
    manifest,
    only,
    paths_in,
    put,
)

POD = f"{A}.template.spec"


def line_at(text, problem):
    assert problem.file == "cluster.yaml"
    return text.splitlines()[problem.line - 1].strip()


def test_duplicate_group_case():
    desired = load_text(case("duplicate-group", "cluster.yaml"))
    assert desired.clusters == ()
    assert [str(problem) for problem in desired.problems] == [
        'cluster.yaml:42: spec.workerGroupSpecs[2].groupName: "workers" names both workerGroupSpecs[0] and '
        "workerGroupSpecs[2]. Rename one of them."
    ]


def test_long_name_case():
    text = case("long-name", "cluster.yaml")
    desired = load_text(text)
    (problem,) = desired.problems
    assert (desired.clusters, problem.line, problem.field) == ((), 4, "metadata.name")
    assert "the limit is 53" in problem.cause
    assert len(only(load_text(text.replace("west12", "west1"))).service_name) == 62


def test_yaml_scalars_case_reads_as_kubernetes_does():
    pod = only(load_text(case("yaml-scalars", "before.yaml"))).workers[0].template.pod_spec
    assert (pod["enableServiceLinks"], repr(pod["terminationGracePeriodSeconds"])) == (False, "100")
    values = [variable["value"] for variable in pod["containers"][0]["env"]]
    assert values == ["12:30", "2025-01-15", "2025-01-15T10:00:00Z", "="]


def test_yaml_scalars_case_wants_quotes_where_kubernetes_does():
    text = case("yaml-scalars", "after.yaml")
    problems = load_text(text).problems
    assert [problem.field for problem in problems] == [field(f"{A}.{RAY}.env.{index}.value") for index in (4, 5, 6)]
    assert [line_at(text, problem) for problem in problems] == ["value: y", "value: 1e3", "value: 089"]
    assert all(problem.is_error and problem.remedy == "Put it in quotes." for problem in problems)
    assert load_text(re.sub(r"value: (y|1e3|089)\n", r'value: "\1"\n', text)).problems == ()


def test_version_skew_case():
    assert load_text(case("version-skew", "before.yaml")).problems == ()
    text = case("version-skew", "after.yaml")
    desired = load_text(text)
    (problem,) = desired.problems
    assert (problem.is_error, len(desired.clusters)) == (False, 1)
    assert line_at(text, problem) == "image: rayproject/ray:2.53.0"
    assert 'group "workers" has Ray 2.53.0 and the head has 2.52.0' in problem.cause


def test_sidecar_first_case():
    text = case("sidecar-first", "cluster.yaml")
    (problem,) = load_text(text).problems
    assert "log-shipper" in problem.cause
    assert "Ray must come first" in problem.remedy
    swapped = yaml.safe_load(text)
    swapped["spec"]["headGroupSpec"]["template"]["spec"]["containers"].reverse()
    desired = load_all(swapped)
    assert desired.problems == ()
    objects = cluster_objects(Identity(only(desired).key, Owner("app", "default"), "id"), only(desired))
    ray, shipper = next(each for each in objects if each["kind"] == "Pod")["spec"]["containers"]
    assert (ray["name"], "ray start" in ray["args"][0]) == ("ray-head", True)
    assert (shipper["command"], shipper.get("args")) == (["sleep", "infinity"], None)


@pytest.mark.parametrize(
    ("path", "value", "within", "says"),
    [
        ("apiVersion", "ray.io/v2", "", "apiVersion: ray.io/v1"),
        ("kind", "Raycluster", "", "kind: RayCluster"),
        ("metadata.name", "My_Cluster", "", "not a valid cluster name"),
        ("metadata.name", None, "", "is required"),
        ("metadata.labels.team", "a b", "", "not a valid label value"),
        (HEAD, None, "", "is required"),
        ("spec.workerGroupSpecs", {"groupName": "a"}, "", 'Start each item with "- "'),
        ("spec.gcsFaultToleranceOptions", {}, ".redisAddress", "is required"),
        ("spec.authOptions.enableK8sTokenAuth", True, "", "needs token mode"),
        ("spec.authOptions", {"mode": "token", "enableK8sTokenAuth": True}, ".enableK8sTokenAuth", "needs Ray 2.55.0"),
        (f"{HEAD}.serviceType", "Public", "", '"LoadBalancer"'),
        (f"{HEAD}.rayStartParams.port", "$PORT", "", "is not a port"),
        (f"{A}.groupName", "headgroup", "", "reserved for the head"),
        (f"{B}.groupName", "A", "", "pod names ignore case"),
        (f"{A}.replicas", -1, "", "out of range"),
        (f"{A}.replicas", "2", "", "without quotes"),
        (f"{A}.replica", 2, "", 'Did you mean "replicas"?'),
        (f"{A}.tolerations", [], "", "under template.spec"),
        (f"{A}.rayStartParams.num-cpus", "0.5", "", "not a whole number"),
        (f"{A}.rayStartParams.--num-cpus", "1", "", 'without its leading "--"'),
        (f"{A}.template.spec.containers", [], "", "is required"),
        (f"{A}.{RAY}.image", "", "", "is required"),
        (f"{A}.{RAY}.resources.limits.memory", "4GB", "", "not a quantity"),
        (f"{A}.{RAY}.resources.limits.gpu", 1, "", "nvidia.com/gpu"),
        (f"{A}.{RAY}.resources.requests.cpu", 2, "", "above the limit"),
        (f"{A}.{RAY}.ports", [{"containerPort": 70000}], ".0.containerPort", "is not a port"),
        (f"{A}.{RAY}.volumeMounts", [{"name": "data", "mountPath": "/data"}], ".0.name", "no volume named"),
        (f"{A}.{RAY}.image", "rayproject/ray:${TAG}", "", "nothing expands it"),
        (f"{A}.{RAY}.image", "rayproject/ray:2.52.0\n", "", "line break"),
        (f"{A}.{RAY}.envFrom", [{"secretRef": {"name": "S3_keys"}}], ".0.secretRef.name", "not a valid name"),
        (f"{A}.rayStartParams.object-store-memory", "2Gi", "", "only bytes"),
        (f"{A}.rayStartParams.redis-password", "{{ password }}", "", "has not been rendered"),
        (f"{POD}.serviceAccountName", "Ray", "", "not a valid name"),
        (f"{POD}.hostname", "a.b", "", "not a valid name"),
        (f"{POD}.resources", {"requests": {"cpu": 2}, "limits": {"cpu": 1}}, ".requests.cpu", "above the limit"),
        (f"{POD}.volumes", [{"name": "a", "emptyDir": {}, "configMap": {}}], ".0.configMap", "given by emptyDir"),
        (f"{POD}.volumes", [{"name": "a", "emptyDir": {"medium": "memory"}}], ".0.emptyDir.medium", '"Memory"'),
        (f"{POD}.volumes", [{"name": "a", "secret": {"name": "b"}}], ".0.secret.name", 'Did you mean "secretName"?'),
        (f"{POD}.volumes", [{"name": "a", "configMap": {"name": "B"}}], ".0.configMap.name", "not a valid name"),
        (f"{A}.template.spec.initContainers", [{"name": "wait-gcs-ready", "image": "x"}], ".0.name", "Rename it"),
    ],
)
def test_one_mistake_gives_one_error_with_a_place_and_a_remedy(path, value, within, says):
    desired = load_all(manifest({path: value}))
    (problem,) = desired.problems
    assert (desired.clusters, problem.is_error) == ((), True)
    assert (problem.file, problem.field) == ("cluster.yaml", field(path + within))
    assert problem.line > 0
    assert problem.remedy
    assert says in str(problem)


@pytest.mark.parametrize(
    ("key", "value", "says"),
    [
        ("replace-heads", "always", 'Did you mean "raysync.dev/replace-head"?'),
        ("replace-head", "true", '"when-idle"'),
        ("max-unavailable", "0", '"100%"'),
        ("prune", False, "Put it in quotes"),
    ],
)
def test_a_mistaken_policy_is_an_error(key, value, says):
    (problem,) = load_all(manifest(annotation(f"raysync.dev/{key}", value))).problems
    assert problem.is_error
    assert says in problem.remedy


@pytest.mark.parametrize(("volume", "errors"), [("ray-logs", []), ("certs", ['the pod has no volume named "certs"'])])
def test_the_autoscalers_mounts_need_volumes_of_the_head(volume, errors):
    mounts = {"spec.autoscalerOptions.volumeMounts": [{"name": volume, "mountPath": "/a"}]}
    problems = load_all(manifest(mounts | {"spec.enableInTreeAutoscaling": True})).problems
    assert [problem.cause for problem in problems] == errors


def test_token_auth_is_an_error_on_a_ray_that_would_ignore_it():
    edits = {f"{group}.{RAY}.image": "rayproject/ray:2.51.0" for group in (HEAD, A, B)}
    (problem,) = load_all(manifest(edits | {"spec.authOptions.mode": "token"})).problems
    assert (problem.is_error, problem.cause) == (True, "needs Ray 2.52.0, and the head has 2.51.0")


@pytest.mark.parametrize(
    ("path", "value", "says"),
    [
        (f"{A}.maxReplicas", 1, "so it gets 1"),
        (f"{A}.{RAY}.resources.limits.memory", "512m", "0.512 bytes"),
        (f"{A}.{RAY}.resources.limits.memory", 4096, "4096 bytes"),
        (f"{A}.{RAY}.resources.limits.cpu", "500M", "more CPUs than any node"),
        (f"{POD}.volumes", [{"name": "a", "emptyDir": {"sizeLimit": "500m"}}], "0.5 bytes"),
        (f"{A}.rayStartParams.num_cpus", "1", "no underscores"),
        ("spec.authOptions.secretName", "token", "authentication is off"),
    ],
)
def test_a_warning_leaves_the_cluster_in(path, value, says):
    desired = load_all(manifest({path: value}))
    (problem,) = desired.problems
    assert says in problem.cause
    assert only(desired).key.name == "c"


def test_all_problems_come_at_once_in_line_order_and_valid_clusters_stay():
    broken = manifest({f"{B}.{RAY}.image": 7, f"{A}.minReplicas": 4, f"{A}.maxReplicas": 2, "metadata.name": "B"})
    desired = load_all(broken, manifest())
    expected = ["metadata.name", field(f"{A}.minReplicas"), field(f"{B}.{RAY}.image")]
    assert [problem.field for problem in desired.problems] == expected
    assert [each.key.name for each in desired.clusters] == ["c"]


def test_no_problem_shows_a_password():
    env = [{"name": "PASSWORD", "value": 8675309}, {"name": "PASSWORD=hunter2"}, {"name": "X", "value:hunter2": None}]
    problems = load_all(manifest({f"{A}.{RAY}.env": env, f"{A}.rayStartParams.redis-password=hunter2": "x"})).problems
    assert len(problems) == 4
    assert not re.search("8675309|hunter2", "".join(map(str, problems)))


@pytest.mark.parametrize("wrong", [None, "", "x y", -1, 1.5, True, [], [None], [[]], {}, {"x": []}, {1: 2}], ids=repr)
def test_any_value_in_any_field_gives_an_error_or_a_cluster_that_renders(wrong):
    for original in yaml.safe_load_all(
        Path(__file__).parents[2].joinpath("fixtures/frozen").joinpath("features.yaml").read_bytes()
    ):
        for path in paths_in(original):
            edited = copy.deepcopy(original)
            put(edited, path, wrong)
            desired = load(Source((Document(edited, "cluster.yaml"),)), "default")
            assert bool(desired.clusters) != any(problem.is_error for problem in desired.problems), path
            for found in desired.clusters:
                assert all(problem.field for problem in refusals(found, "kuberay") + refusals(found, "direct"))
                assert cluster_objects(Identity(found.key, Owner("app", "default"), "id"), found)
