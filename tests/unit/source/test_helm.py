"""Helm values as a source."""

import shlex
from pathlib import Path

import pytest

from raysync import limits
from raysync.render import Identity, cluster_objects
from raysync.source import Follower, Location, read_source
from raysync.source.helm.values import Values
from raysync.spec import canonical, load
from raysync.state.labels import Owner
from tests.support.cases import CASES
from tests.support.sources import loaded, manifest, read, refusal, write

RELEASES = Path(__file__).parents[2] / "fixtures/releases"
LIST = "releases:\n- name: a\n  values: [common.yaml, a.yaml]\n"


def given(folder, *values, release="r", ref=""):
    return load(read_source(Location(str(folder), ref, values=values, release=release)), "default")


def pods_of(cluster):
    objects = cluster_objects(Identity(cluster.key, Owner("app", "default"), "id"), cluster)
    return [each for each in objects if each["kind"] == "Pod"]


def ray_of(group):
    return group.template.pod_spec["containers"][0]


@pytest.mark.parametrize("name", sorted(each.parent.name for each in RELEASES.glob("*/rendered.yaml")))
def test_values_give_what_helm_renders(name):
    [ours] = (each for each in read(RELEASES).documents if Path(each.file).parent.name == name)
    [helms] = read(RELEASES / name / "rendered.yaml").documents
    assert canonical(ours.body, "") == canonical(helms.body, "")


def test_the_compared_releases_are_valid():
    desired = loaded(RELEASES)
    assert len(desired.clusters) == 10
    assert [each.field.rpartition(".")[2] for each in desired.problems if not each.is_error] == [
        *("disabled", "smallGroup", "maxReplicas", "object-store-memory", "tiny", "larger", "tag")
    ]


def test_the_charts_own_values_change_nothing_and_hold_no_unknown_key(conformance_dir):
    desired = given(conformance_dir / "helm", "values.yaml")
    assert desired == given(RELEASES, "defaults/values.yaml")
    assert (len(desired.clusters), desired.problems) == (1, ())


def test_helm_current_case():
    desired = given(CASES / "helm-current", "cluster.yaml", release="")
    [cluster] = desired.clusters
    assert (cluster.key.name, desired.problems) == ("analytics", ())
    counts = [(each.name, each.replicas, each.min_replicas, each.max_replicas) for each in cluster.workers]
    assert counts == [("general", 2, 1, 5), ("gpu", 1, 0, 4), ("highMem", 2, 0, 2**31 - 1)]
    pods = [each["metadata"] for each in pods_of(cluster)]
    assert (len(pods), pods[-1]["labels"]["ray.io/group"], pods[-1]["name"].islower()) == (6, "highMem", True)
    for group in cluster.groups:
        stage = [{"name": "STAGE", "value": "etl"}] * (group.name == "general")
        assert ray_of(group)["env"] == [{"name": "TEAM", "value": "analytics"}, *stage]
        assert ray_of(group)["image"] == "rayproject/ray:2.52.0"
    general, _, high = cluster.workers
    assert (list(high.template.pod_spec), ray_of(high)["resources"]["limits"]) == (["containers"], {"memory": "32Gi"})
    for group, memory in ((general, "4Gi"), (cluster.head, "5Gi")):
        assert ray_of(group)["resources"] == {key: {"cpu": "1", "memory": memory} for key in ("limits", "requests")}
    assert cluster.head.template.body["rayStartParams"] == {"num-cpus": "0"}


def test_helm_2022_case():
    desired = given(CASES / "helm-2022", "cluster.yaml", release="")
    [cluster] = desired.clusters
    assert [(each.field, each.is_error) for each in desired.problems] == [
        ("head.num_cpus", False),
        ("head.dashboardPort", False),
    ]
    assert (cluster.key.name, cluster.dashboard_port) == ("legacy", 8266)
    assert [(each.name, each.replicas) for each in cluster.workers] == [("cpu-pool", 2)]
    head, worker, _ = (each["spec"]["containers"][0] for each in pods_of(cluster))
    assert head["resources"] == {key: {"cpu": "2", "memory": "4Gi"} for key in ("limits", "requests")}
    for container, cpus in ((head, 0), (worker, 3)):
        words = shlex.split(container["args"][0])
        assert {f"--num-cpus={cpus}", "--node-ip-address=${MY_POD_IP}"} <= set(words)
        assert [word for word in words if word.startswith("--block")] == ["--block"]
        assert '"${MY_POD_IP}"' in container["args"][0]
        assert {"name": "MY_POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}} in container["env"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("worker:\n  replica: 2", 'Did you mean "replicas"?'),
        ("worker:\n  colour: red", "b.yaml:2: worker.colour: the chart has no such key"),
        ("head:\n  env: []", 'Did you mean "containerEnv"?'),
        ("enableInTreeAutoscaling: true", "It belongs under head."),
        ("ray-cluster:\n  worker: {replicas: 2}", "a parent chart's values"),
        ("additionalWorkerGroups:\n  a: {groupName: b}", "named by its key"),
        ("additionalWorkerGroups:\n  smallGroup: {replicas: 2}", "b.yaml:2: additionalWorkerGroups.smallGroup: the"),
        ("worker:\n  disabled: 'false'", "b.yaml:2: worker.disabled: the chart reads any text as true"),
        ("worker:\n  minReplicas: 9", "b.yaml:2: worker.minReplicas: group"),
        ("worker:\n  groupName: headgroup", "b.yaml:2: worker.groupName:"),
        ("additionalWorkerGroups:\n  a_b: {replicas: 1}", "b.yaml:2: additionalWorkerGroups.a_b: "),
        ("additionalWorkerGroups:\n- groupName: a", "b.yaml:1: additionalWorkerGroups: must be a mapping"),
        ("head:\n  containerEnv:\n  - name: B\n    value: 1", "b.yaml:4: head.containerEnv[0].value: must be a string"),
        ("head:\n  sidecarContainers:\n  - name: x", "b.yaml:3: head.sidecarContainers[0].image: is required"),
        ("head:\n  podSecurityContext:\n    fsGrup: 1", "b.yaml:3: head.podSecurityContext.fsGrup: unknown field"),
        ("head:\n  initArgs:\n    port: x", "b.yaml:3: head.initArgs.port: is not a port"),
        ("head:\n  resources: {limits: {cpu: 1}}\n  volumes: []", '"log-volume" (this value is the chart\'s default)'),
        ("worker:\n  resources: {limits: {cpu: 1}}", "a.yaml:5: worker.resources.requests.cpu: the request (2) is"),
        ("head:\n  image: {tag: 2.53.0}", "b.yaml:2: head.image: needs a repository and a tag"),
        ("image: rayproject/ray:2.52.0", "b.yaml:1: image: must be a mapping. Give it a repository and a tag."),
        ("image: {tag: '{{ .Values.tag }}'}", "b.yaml:1: image: this is a template"),
        ("fullnameOverride: Big", "b.yaml:1: fullnameOverride:"),
        ("worker:", "b.yaml:1: worker: is empty"),
        ("sops: {mac: x}", "encrypted with SOPS"),
        ("kind: RayCluster\napiVersion: ray.io/v1", "a manifest, not Helm values"),
        ("head: {}\n---\nworker: {}", "b.yaml:3: values have a second document"),
        ("\n", "b.yaml: the file is empty"),
        ("- a", "must be a mapping"),
    ],
)  # fmt: skip
def test_one_mistake_gives_one_problem_at_the_line_that_made_it(tmp_path, text, says):
    first = "common:\n  containerEnv: [{name: A, value: a}]\nworker:\n  resources:\n    requests: {cpu: 2}\n"
    write(tmp_path, {"a.yaml": first + "    limits: {cpu: 2}", "b.yaml": text})
    desired = given(tmp_path, "a.yaml", "b.yaml")
    [problem] = desired.problems
    assert says in str(problem) and problem.remedy
    assert bool(desired.clusters) != problem.is_error


def test_a_key_that_holds_a_password_is_not_shown():
    [document] = read(RELEASES / "layers/values.yaml").documents
    assert "hunter2" not in Values([document]).origin_of(("head", "initArgs", "redis-password=hunter2")).field


def test_what_helm_prints_for_a_release_without_values_gives_the_defaults(tmp_path):
    write(tmp_path, {"a.yaml": "USER-SUPPLIED VALUES:\nnull\n"})
    assert given(tmp_path, "a.yaml") == given(RELEASES, "defaults/values.yaml")


def test_a_list_of_releases_is_read_in_any_letter_case_and_is_an_error_under_another_name(tmp_path):
    text = "releases: [{name: a, values: []}]"
    helmfile = "releases: [{name: c, chart: x/y, values: []}]"
    desired = loaded(write(tmp_path, {"Raysync.YML": text, "helmfile.yaml": helmfile, "releases.yaml": text}))
    assert [each.key.name for each in desired.clusters] == ["a-kuberay"]
    found = [(Path(each.file).name, each.is_error) for each in desired.problems]
    assert found == [("helmfile.yaml", False), ("releases.yaml", True)]


def test_a_release_needs_a_name(tmp_path):
    write(tmp_path, {"a.yaml": "worker: {replicas: 2}"})
    assert "--release" in given(tmp_path, "a.yaml", release="").problems[0].remedy
    assert str(given(tmp_path, "a.yaml", release="x" * 50).problems[0]).startswith("--release: the cluster name has 58")


def test_listed_values_are_no_manifests_and_other_files_still_are(tmp_path):
    other = "apiVersion: v1\n" + manifest("settings")
    files = {"raysync.yaml": LIST, "common.yaml": "worker: {replicas: 2}", "a.yaml": "{}", "x/raysync.yaml": other}
    desired = loaded(write(tmp_path, files))
    assert ([each.key.name for each in (*desired.clusters, *desired.companions)], desired.problems) == (
        ["a-kuberay", "settings"],
        (),
    )


@pytest.mark.parametrize(
    "text", ["head: {labels: {}}", "worker: {replicas: 2}", "fullnameOverride: a", "{x: 1, image: {repository: a/ray}}"]
)
def test_values_that_no_release_uses_are_an_error_so_that_their_cluster_does_not_look_deleted(tmp_path, text):
    [problem] = loaded(write(tmp_path, {"values.yaml": text})).problems
    assert problem.is_error and "raysync.yaml" in problem.remedy


def test_another_charts_values_are_only_a_warning(tmp_path):
    text = "image: {repository: nginx}\nworker: {replicas: 2}\ningress: {enabled: true}"
    assert [each.is_error for each in loaded(write(tmp_path, {"values.yaml": text})).problems] == [False]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "lists no releases"),
        ("release: []", 'Did you mean "releases"?'),
        ("releases: {a: 1}", "must be a list"),
        ("releases: [a]", "must be a mapping"),
        ("releases:\n- values: []", "raysync.yaml:2: releases[0].name: is required"),
        ("releases:\n- name: A\n  values: []", "not a valid release name"),
        ("releases:\n- name: a\n  value: []", 'releases[0].value: unknown field. Did you mean "values"?'),
        ("releases:\n- name: a\n  values: {head: {}}", "must be the path of a file"),
        ("releases:\n- name: a\n  values: [gone.yaml]", 'raysync.yaml:3: releases[0].values[0]: "gone.yaml": does not'),
        ("releases:\n- name: a\n  values: [.]", "is a folder"),
        ("releases:\n- name: a\n  values: [../a.yaml]", "leads out of the repository"),
        ("releases:\n- name: a\n  values: [/a.yaml]", "not a relative path"),
    ],
)  # fmt: skip
def test_a_mistake_in_the_list_is_an_error(git_repo, text, says):
    git_repo.commit({"raysync.yaml": text})
    [problem] = loaded(git_repo.url).problems
    assert problem.is_error and says in str(problem) and problem.remedy


def test_two_releases_of_one_name_point_at_each_other(tmp_path):
    write(tmp_path, {"raysync.yaml": "releases:\n- {name: a, values: []}\n- {name: a, values: []}"})
    assert [(each.line, each.cause[-14:]) for each in loaded(tmp_path).problems] == [
        (2, "raysync.yaml:3"),
        (3, "raysync.yaml:2"),
    ]


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("remote", [True, False])
def test_a_follower_notices_values_outside_its_folder(git_repo, remote, listed):
    def replicas():
        return load(follower.poll(), "default").clusters[0].workers[0].replicas

    git_repo.commit({"prod/raysync.yaml": "releases: [{name: a, values: ../v.yaml}]", "v.yaml": ""})
    options = {} if listed else {"values": ("../v.yaml",), "release": "a"}
    follower = Follower(Location(git_repo.url if remote else str(git_repo.path), path="prod", **options))
    assert (replicas(), follower.poll()) == (1, None)
    git_repo.commit({"v.yaml": "worker: {replicas: 3}"})
    assert (replicas(), follower.poll()) == (3, None)


def test_edited_values_outside_the_folder_are_uncommitted(git_repo):
    git_repo.commit({"prod/raysync.yaml": "releases: [{name: a, values: ../v.yaml}]", "v.yaml": "", "other": ""})
    write(git_repo.path, {"other": "edited"})
    assert not read(git_repo.path / "prod").revision.uncommitted
    write(git_repo.path, {"v.yaml": "worker: {replicas: 3}"})
    assert read(git_repo.path / "prod").revision.uncommitted


@pytest.mark.parametrize(("name", "says"), [("../v.yaml", "out of the"), ("/v.yaml", "out of the"), ("x", "no such")])
def test_given_values_must_be_in_the_commit(repo, name, says):
    assert says in refusal(repo.url, values=(name,), release="a")


def test_too_many_releases_are_refused(tmp_path):
    write(tmp_path, {"raysync.yaml": "releases:\n" + "- {name: a, values: []}\n" * (limits.RELEASES + 1)})
    assert "more than 2,000 releases" in refusal(tmp_path)
