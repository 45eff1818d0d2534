"""What a gang's pods tell the scheduler, with no cluster."""

import json

import pytest
import yaml

from raysync.document import Source
from raysync.render import Identity, cluster_objects
from raysync.source import parse
from raysync.spec import load, refusals
from raysync.state.labels import Owner
from tests.support.cases import case
from tests.support.manifests import as_yaml, cluster, group

YUNIKORN = {"raysync.dev/batch-scheduler": "yunikorn"}
KEY = "yunikorn.apache.org/"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def loaded(manifest):
    documents, problems = parse((manifest if isinstance(manifest, str) else as_yaml(manifest)).encode(), "ray.yaml")
    return load(Source(tuple(documents), tuple(problems)), "ml")


def rendered(manifest, kind="Pod"):
    (spec,) = loaded(manifest).clusters
    assert not refusals(spec, "direct")
    objects = cluster_objects(Identity(spec.key, Owner("app", "ml"), "id"), spec)
    return [each for each in objects if each["kind"] == kind]


def written(name, members):
    return json.dumps([{"name": name, "minMember": members, "minResource": {"cpu": "1"}}])


def task_groups(pod):
    return {each.pop("name"): each for each in json.loads(pod["metadata"]["annotations"][KEY + "task-groups"])}


def test_gang_yunikorn():
    pods = rendered(case("gang-yunikorn", "cluster.yaml"))
    annotations = [pod["metadata"]["annotations"] for pod in pods]
    labels = [pod["metadata"]["labels"] for pod in pods]

    assert {pod["spec"]["schedulerName"] for pod in pods} == {"yunikorn"}
    assert {(each["applicationId"], each["queue"]) for each in labels} == {("sweep", "root.research")}
    assert [each[KEY + "task-group-name"] for each in annotations] == ["headgroup", *["reserved"] * 5, *["spot"] * 5]
    worker = {"minMember": 5, "minResource": {"cpu": "2", "memory": "1Gi"}}
    toleration = {"key": "pool", "operator": "Equal", "value": "spot", "effect": "NoSchedule"}
    assert task_groups(pods[0]) == {
        "headgroup": {"minMember": 1, "minResource": {"cpu": "1", "memory": "500Mi"}},
        "reserved": worker,
        "spot": worker | {"nodeSelector": {"pool": "spot"}, "tolerations": [toleration]},
    }
    ((_, policy),) = {(each[KEY + "task-groups"], each[KEY + "schedulingPolicyParameters"]) for each in annotations}
    assert "placeholderTimeoutInSeconds=30" in policy.split()
    assert not any(word in yaml.dump(pods) for word in ("taskGroup", "placeholderTimeoutSeconds"))


def test_a_task_group_is_the_pods_effective_request_times_its_hosts():
    workers = group(replicas=2, fields={"numOfHosts": 3})
    spec = workers["template"]["spec"]
    spec["containers"].append({"name": "logs", "image": "x", "resources": {"requests": {"cpu": "100m"}}})
    spec["initContainers"] = [
        {"name": "proxy", "image": "x", "restartPolicy": "Always", "resources": {"limits": {"cpu": "200m"}}},
        {"name": "download", "image": "x", "resources": {"requests": {"memory": "3Gi"}}},
    ]
    groups = task_groups(rendered(cluster(workers, group("none", 0), annotations=YUNIKORN))[0])
    assert groups["workers"] == {"minMember": 6, "minResource": {"cpu": "1300m", "memory": "3Gi"}}
    assert "none" not in groups


def test_timeout_and_style_are_set_per_cluster_and_restart_nothing():
    tuned = cluster(
        group(replicas=9), annotations=YUNIKORN | {"raysync.dev/gang-timeout": "5m", "raysync.dev/gang-style": "soft"}
    )
    first, second = rendered(cluster(group(), annotations=YUNIKORN)), rendered(tuned)
    policies = [pods[0]["metadata"]["annotations"][KEY + "schedulingPolicyParameters"] for pods in (first, second)]
    assert policies == ["gangSchedulingStyle=Hard", "placeholderTimeoutInSeconds=300 gangSchedulingStyle=Soft"]
    assert [pod["metadata"]["name"] for pod in first] == [pod["metadata"]["name"] for pod in second[:3]]


def test_a_queue_alone_names_the_scheduler_and_makes_no_gang():
    (head,) = rendered(cluster(labels={KEY + "queue": "root.a"}))
    assert head["spec"]["schedulerName"] == "yunikorn"
    assert KEY + "task-groups" not in head["metadata"]["annotations"]


def test_a_gang_with_no_scheduler_is_an_error_only_for_the_direct_driver():
    (spec,) = loaded(cluster(labels={"ray.io/gang-scheduling-enabled": "true"})).clusters
    assert "names no scheduler" in str(*refusals(spec, "direct"))
    assert refusals(spec, "kuberay") == []


@pytest.mark.parametrize(
    ("annotations", "right"),
    [
        ({KEY + "taskGroupName": "a"}, "Write yunikorn.apache.org/task-group-name."),
        ({"taskGroupName": "a"}, "Write yunikorn.apache.org/task-group-name."),
        ({KEY + "taskGroup": "[]"}, "Write yunikorn.apache.org/task-groups."),
        ({KEY + "placeholderTimeoutSeconds": "30"}, "placeholderTimeoutInSeconds"),
        ({KEY + "schedulingPolicyParameters": "placeholderTimeoutSeconds=30"}, "Write placeholderTimeoutInSeconds."),
        ({KEY + "schedulingPolicyParameters": "gangSchedulingStyle=hard"}, "Write Hard or Soft"),
        ({KEY + "scheduling-policy-parameters": "a=b"}, "Write yunikorn.apache.org/schedulingPolicyParameters."),
    ],
)
def test_a_key_that_yunikorn_would_ignore_gets_the_right_spelling(annotations, right):
    for manifest in (cluster(annotations=annotations), cluster(group(annotations=annotations))):
        (problem,) = loaded(manifest).problems
        assert (problem.is_error, right in problem.remedy) == (False, True)


@pytest.mark.parametrize(
    "metadata",
    [
        {"labels": {KEY + "queue": "a", "volcano.sh/queue-name": "b"}},
        {"annotations": YUNIKORN | {"raysync.dev/gang-timeout": "soon"}},
        {"annotations": {"raysync.dev/gang-style": "hard"}},
    ],
)
def test_settings_that_cannot_hold_are_errors(metadata):
    (problem,) = loaded(cluster(**metadata)).problems
    assert problem.is_error


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        (cluster(annotations=YUNIKORN | {KEY + "queue": "root.a"}), "only as a label"),
        (cluster(group(annotations={KEY + "app-id": "a"}), annotations=YUNIKORN), "overrides the gang's"),
        (cluster(annotations=YUNIKORN | {KEY + "task-groups": "- name: a"}), "needs a JSON list"),
        (cluster(annotations=YUNIKORN | {KEY + "task-groups": written("headgroup", 0)}), "minMember above 0"),
        (cluster(annotations=YUNIKORN | {KEY + "task-groups": written("head", 1)}), 'no group is called "head"'),
    ],
)
def test_what_would_void_a_gang_in_silence_is_a_warning(manifest, said):
    (problem,) = loaded(manifest).problems
    assert (problem.is_error, said in problem.cause) == (False, True)


def test_names_are_fit_for_the_names_of_placeholders():
    pod = rendered(cluster(group("gpuGroup"), annotations=YUNIKORN, labels={KEY + "app-id": "Sweep_1"}))[1]
    assert pod["metadata"]["labels"]["applicationId"] == "sweep-1"
    assert pod["metadata"]["annotations"][KEY + "task-group-name"] == "gpugroup"
    assert list(task_groups(pod)) == ["headgroup", "gpugroup"]


def placeholders_terms(kind, **term):
    affinity = {kind: {REQUIRED: [{"topologyKey": "zone", **term}]}}
    groups = task_groups(rendered(cluster(group(affinity=affinity), annotations=YUNIKORN))[0])
    terms = groups["workers"]["affinity"][kind][REQUIRED]
    return [
        [(each["key"], each["operator"], *each["values"]) for each in selector["matchExpressions"]]
        if "matchExpressions" in selector
        else selector
        for selector in (each["labelSelector"] for each in terms)
    ], groups["workers"].get("labels")


def test_affinity_among_the_clusters_pods_holds_among_its_placeholders():
    of_cluster, of_group = "raysync.dev/placeholder-cluster", "raysync.dev/placeholder-group"
    labels, workers = {of_cluster: "ray", of_group: "workers"}, {"matchLabels": {"ray.io/group": "workers"}}
    among = [(of_cluster, "In", "ray"), (of_group, "In", "workers")]
    others = [("ray.io/group", "In", "workers"), ("ray.io/cluster", "NotIn", "ray"), (of_cluster, "NotIn", "ray")]
    cache = {"matchLabels": {"app": "cache"}}

    assert placeholders_terms("podAffinity", labelSelector=workers) == ([among], labels)
    assert placeholders_terms("podAntiAffinity", labelSelector=workers) == ([among, others], labels)
    assert placeholders_terms("podAffinity", labelSelector={}, matchLabelKeys=["ray.io/group"]) == ([among], labels)
    assert placeholders_terms("podAffinity", labelSelector=workers, matchLabelKeys=["replica"]) == ([], labels)
    assert placeholders_terms("podAffinity", labelSelector=cache) == ([cache], None)
    assert placeholders_terms("podAffinity", labelSelector=workers, namespaces=["other"]) == ([workers], None)
