"""RayServices and RayJobs: their canonical form, and what is wrong with their own fields and their cluster."""

import copy
from pathlib import Path

import pytest
import yaml

from raysync.document import Document, Source
from raysync.source import Location, parse, read_source
from raysync.spec import load
from raysync.spec.schema.fields import models
from raysync.spec.workload import canonical_workload, runtime_env, serve_config, workload_from
from tests.support.manifests import cluster
from tests.support.workloads import job, service
from tests.unit.spec.helpers import annotation, paths_in, put

ROOT = Path(__file__).parents[3]
BOTH = ("RayService", "RayJob")
SERVICE_HEAD = "spec.rayClusterConfig.headGroupSpec"
JOB_GROUP = "spec.rayClusterSpec.workerGroupSpecs.0"
SELECTOR = {"ray.io/cluster": "ray"}
SUBMITTER = {"spec": {"restartPolicy": "Never", "containers": [{"name": "submit", "image": "ray"}]}}
INCREMENTAL = {
    "spec.rayClusterConfig.enableInTreeAutoscaling": True,
    "spec.upgradeStrategy": {
        "type": "NewClusterWithIncrementalUpgrade",
        "clusterUpgradeOptions": {"gatewayClassName": "istio", "intervalSeconds": 30, "stepSizePercent": 20},
    },
}
OPTIONS = "spec.upgradeStrategy.clusterUpgradeOptions"


def edited(manifest, edits):
    manifest = copy.deepcopy(manifest)
    for path, value in edits.items():
        put(manifest, path.split(".") if isinstance(path, str) else path, value)
    return manifest


def loaded(*manifests):
    documents, problems = parse(yaml.safe_dump_all(manifests, sort_keys=False).encode(), "ray.yaml")
    return load(Source(tuple(documents), tuple(problems)), "default", manage=BOTH)


def rule(policy, seconds=0, **status):
    return {"policy": policy, "condition": {**(status or {"jobStatus": "FAILED"}), "ttlSeconds": seconds}}


def rules(*listed):
    return {"spec.deletionStrategy.deletionRules": list(listed)}


def outcomes(success, failure):
    return {"spec.deletionStrategy": {"onSuccess": {"policy": success}, "onFailure": {"policy": failure}}}


@pytest.mark.parametrize(
    ("manifest", "edits"),
    [
        (job(), {"apiVersion": "ray.io/v1alpha1", "status.jobStatus": "RUNNING", "metadata.uid": "1"}),
        (job(), {"spec.suspend": False, "spec.backoffLimit": 0, "spec.ttlSecondsAfterFinished": 0}),
        (job(), {"spec.submissionMode": "K8sJobMode", "spec.shutdownAfterJobFinishes": False, "spec.metadata": {}}),
        (job(entrypointNumCpus=1), {"spec.entrypointNumCpus": 1.0, "spec.entrypointNumGpus": 0}),
        (job(), {f"{JOB_GROUP}.numOfHosts": 1, f"{JOB_GROUP}.scaleStrategy": {}}),
        (service(), {"spec.suspend": False, "spec.excludeHeadPodFromServeSvc": False, "spec.upgradeStrategy": {}}),
        (service(), {f"{SERVICE_HEAD}.template.spec.containers.0.resources.limits.memory": "1024Mi"}),
        (edited(service(), INCREMENTAL), {f"{OPTIONS}.maxSurgePercent": 100}),
    ],
)
def test_a_cosmetic_respelling_is_the_same_workload(manifest, edits):
    before, after = loaded(manifest), loaded(edited(manifest, edits))
    assert len(before.workloads) == 1 and after.workloads == before.workloads


@pytest.mark.parametrize(
    ("manifest", "key", "value"),
    [
        (job, "submitterConfig", {"backoffLimit": 0}),
        (job, "entrypointNumGpus", 0.25),
        (service, "rayClusterDeletionDelaySeconds", 0),
        (service, "upgradeStrategy", {"type": "None"}),
        (service, "upgradeStrategy", {"type": "NewCluster"}),
        (service, "serveConfigV2", "applications:   []  # none yet\n"),
    ],
)
def test_a_value_that_the_operator_tells_from_none_is_kept(manifest, key, value):
    assert canonical_workload(manifest(**{key: value}), "default")["spec"][key] == value


def test_the_embedded_yaml_of_a_live_object_is_read_as_the_operator_reads_it():
    def live(manifest):
        return workload_from(canonical_workload(manifest, "default"))

    assert runtime_env(live(job(runtimeEnvYAML="a: 1\na: y\nb: 12:30"))) == {"a": True, "b": "12:30"}
    assert serve_config(live(service(serveConfigV2="applications: ["))) == {}


def test_a_job_that_selects_a_cluster_has_none_of_its_own():
    desired = loaded(edited(job(), {"spec.clusterSelector": SELECTOR}))
    assert desired.workloads[0].cluster is None
    assert [(each.field, each.is_error) for each in desired.problems] == [("spec.rayClusterSpec", False)]


@pytest.mark.parametrize(
    ("manifest", "edits"),
    [
        (service(name="s" * 47), INCREMENTAL | annotation("ray.io/initializing-timeout", "1.5h")),
        (
            service(),
            annotation("raysync.dev/ignore-fields", "spec.rayClusterConfig.workerGroupSpecs[workers].replicas"),
        ),
        (job(), annotation("raysync.dev/ignore-fields", "spec.suspend") | annotation("raysync.dev/prune", "false")),
        (job(newer=1), annotation("raysync.dev/allow-unknown-fields", "newer")),
        (job(entrypoint="python ${SCRIPT}", entrypointResources='{"TPU": 0.5}'), {}),
        (job(entrypoint="", submissionMode="InteractiveMode"), {}),
        (
            job(entrypoint="", submitterPodTemplate=SUBMITTER),
            {"spec.submitterPodTemplate.spec.containers.0.command": ["x"]},
        ),
        (job(suspend=True, shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=5), {}),
        (job(), rules(rule("DeleteWorkers"), rule("DeleteSelf", 9), rule("DeleteSelf", jobDeploymentStatus="Failed"))),
        (job(clusterSelector=SELECTOR), outcomes("DeleteSelf", "DeleteNone")),
    ],
)
def test_what_the_operator_accepts_is_valid(manifest, edits):
    desired = loaded(edited(manifest, edits))
    assert (desired.problems, len(desired.workloads)) == ((), 1)


@pytest.mark.parametrize(
    ("manifest", "edits", "says"),
    [
        (job(name="j" * 48), {}, "metadata.name: the RayJob name has 48 characters, and the limit is 47"),
        (service(name="1st"), {}, 'metadata.name: "1st" is not a valid RayService name'),
        (job(), {"metadata": {"generateName": "j-"}}, "metadata.generateName: a generated name is new each time"),
        (job(), {"spec": {}}, "spec: is required"),
        (job(), annotation("raysync.dev/prun", "false"), 'Did you mean "raysync.dev/prune"?'),
        (job(), annotation("raysync.dev/ignore-fields", "spec.suspnd"), 'Did you mean "suspend"?'),
        (
            job(),
            annotation("raysync.dev/ignore-fields", "spec.rayClusterSpec.workerGroupSpecs[x].replicas"),
            "no worker",
        ),
        (job(backofLimit=1), {}, 'spec.backofLimit: unknown field. Did you mean "backoffLimit"?'),
        (job(entrypoint=" "), {}, "spec.entrypoint: is required"),
        (job(entrypointNumCpus="1"), {}, "spec.entrypointNumCpus: must be a number"),
        (job(entrypointNumGpus=-1), {}, "spec.entrypointNumGpus: -1 is negative"),
        (job(entrypointResources="TPU: 1"), {}, "spec.entrypointResources: is not a JSON object"),
        (job(activeDeadlineSeconds=0), {}, "spec.activeDeadlineSeconds: 0 is out of range"),
        (job(suspend=True), {}, "spec.suspend: the KubeRay operator suspends only"),
        (job(ttlSecondsAfterFinished=5), {}, "spec.ttlSecondsAfterFinished: the KubeRay operator rejects a TTL"),
        (job(), {"spec.rayClusterSpec": None}, "spec.rayClusterSpec: the job has no cluster"),
        (job(clusterSelector={"name": "ray"}), {}, "spec.clusterSelector: names no cluster"),
        (job(clusterSelector=SELECTOR, backoffLimit=1), {}, "spec.backoffLimit: the KubeRay operator rejects this"),
        (job(submissionMode="InteractiveMode", backoffLimit=1), {}, "cannot retry in InteractiveMode"),
        (job(submissionMode="SidecarMode", submitterPodTemplate=SUBMITTER), {}, "rejects this in SidecarMode"),
        (job(submitterPodTemplate=SUBMITTER), {"spec.submitterPodTemplate.spec.restartPolicy": None}, "Kubernetes Job"),
        (job(submitterPodTemplate=SUBMITTER), {"spec.submitterPodTemplate.spec.containers.0.image": None}, "image: is"),
        (job(), {"spec.deletionStrategy.onSuccess.policy": "DeleteSelf"}, "deletionStrategy.onFailure: is required"),
        (job(shutdownAfterJobFinishes=True), outcomes("DeleteSelf", "DeleteNone"), "onFailure.policy: contradicts"),
        (job(clusterSelector=SELECTOR), rules(rule("DeleteCluster")), "may not delete from a cluster that it selects"),
        (job(shutdownAfterJobFinishes=True), rules(rule("DeleteSelf")), "cannot be used with shutdownAfterJobFinishes"),
        (job(), rules(rule("DeleteSelf"), rule("DeleteSelf", 5)), "deletionRules[0] has the same policy"),
        (
            job(),
            rules(rule("DeleteSelf"), rule("DeleteCluster", 5)),
            "DeleteSelf (after 0 s) comes before DeleteCluster",
        ),
        (job(), rules(rule("DeleteSelf", jobStatus="FAILED", jobDeploymentStatus="Failed")), "exactly one status"),
        (
            job(),
            {f"{JOB_GROUP}.minReplicas": 3, f"{JOB_GROUP}.maxReplicas": 2},
            "rayClusterSpec.workerGroupSpecs[0].min",
        ),
        (job(), {f"{JOB_GROUP}.template": "x"}, "spec.rayClusterSpec.workerGroupSpecs[0].template: must be a mapping"),
        (job(), {f"{JOB_GROUP}.idleTimeoutSeconds": 5}, "Set spec.rayClusterSpec.autoscalerOptions.version: v2."),
        (job(), {f"{JOB_GROUP}.template.spec.containers.0.image": "{{ image }}"}, "has not been rendered"),
        (service(), {"spec.rayClusterConfig": None}, "spec.rayClusterConfig: is required"),
        (service(), {f"{SERVICE_HEAD}.headService.metadata.name": "head"}, "headService.metadata.name: the KubeRay"),
        (service(), {"spec.serveService.metadata.name": "A"}, 'spec.serveService.metadata.name: "A" is not a valid'),
        (service(), {"spec.upgradeStrategy.type": "Recreate"}, 'spec.upgradeStrategy.type: "Recreate" is not allowed'),
        (service(), annotation("ray.io/initializing-timeout", "0s"), "is not a duration above zero"),
        (service(), INCREMENTAL | {"spec.rayClusterConfig.enableInTreeAutoscaling": False}, "needs the Ray autoscaler"),
        (service(), INCREMENTAL | {OPTIONS: None}, "clusterUpgradeOptions: is required"),
        (service(), INCREMENTAL | {f"{OPTIONS}.maxSurgePercent": 10}, "(20) is above maxSurgePercent (10)"),
    ],
)
def test_a_mistake_is_one_error_with_its_place_and_a_remedy(manifest, edits, says):
    desired = loaded(edited(manifest, edits))
    [problem] = desired.problems
    assert problem.is_error and says in str(problem)
    assert problem.file == "ray.yaml" and problem.line and problem.remedy and not desired.workloads


@pytest.mark.parametrize(
    ("manifest", "edits", "says"),
    [
        (service(), annotation("raysync.dev/max-surge", "1"), "has no effect on a RayService"),
        (job(), annotation("raysync.dev/batch-scheduler", "volcano"), "has no effect on a RayJob"),
        (job(jobId="${RUN_ID}"), {}, "spec.jobId: nothing will expand ${RUN_ID}"),
        (service(serveConfigV2=""), {}, "will never be ready"),
        (service(), {f"{SERVICE_HEAD}.template.spec.containers.0.ports": [{"containerPort": 8265}]}, 'named "serve"'),
    ],
)
def test_what_the_operator_accepts_but_cannot_be_meant_is_a_warning(manifest, edits, says):
    desired = loaded(edited(manifest, edits))
    [problem] = desired.problems
    assert says in str(problem) and len(desired.workloads) == 1


def test_a_problem_in_the_nested_cluster_has_its_own_line():
    manifest = edited(job(), {f"{JOB_GROUP}.groupName": "a_b"})
    [problem] = loaded(manifest).problems
    assert "groupName: a_b" in yaml.safe_dump(manifest, sort_keys=False).splitlines()[problem.line - 1]


@pytest.mark.parametrize("wrong", [None, [], [None], {}, "x", -1])
def test_no_value_in_any_field_crashes_the_checks(wrong):
    manifests = [edited(job(submitterPodTemplate=SUBMITTER), rules(rule("DeleteSelf"))), edited(service(), INCREMENTAL)]
    for manifest in manifests:
        for path in paths_in(manifest):
            desired = load(Source((Document(edited(manifest, {path: wrong}), "ray.yaml"),)), "default", manage=BOTH)
            assert desired.workloads or desired.problems, path


def test_the_three_kinds_may_share_a_name_and_are_told_of_the_service_that_they_then_share():
    desired = loaded(cluster(name="x"), service(name="x"), job(name="x"))
    assert (len(desired.clusters), len(desired.workloads), len(desired.problems)) == (1, 2, 3)
    assert all('"x-head-svc"' in each.cause and not each.is_error for each in desired.problems)


def test_a_shared_name_is_quiet_where_no_service_is_shared():
    apart = edited(cluster(name="x"), {"spec.headGroupSpec.headService.metadata.name": "other"})
    assert loaded(apart, service(name="x"), job(name="x", clusterSelector=SELECTOR)).problems == ()


@pytest.mark.parametrize(
    ("other", "says"),
    [
        (service(), 'RayService "default/shop" is also defined'),
        ({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "shop-serve-svc"}}, "defines it too"),
        ({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "raysync.rayjob.a.b"}}, "own records"),
        (
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "type": "raysync.dev/workload-record"},
            "own",
        ),
    ],
)
def test_nothing_else_may_take_what_belongs_to_a_workload(other, says):
    problem = loaded(service(), other).problems[0]
    assert problem.is_error and says in problem.cause


@pytest.mark.parametrize(("folder", "kind"), [("service", "RayService"), ("job", "RayJob")])
def test_each_example_switches_its_own_kind_on_and_has_no_problem(folder, kind):
    desired = load(read_source(Location(str(ROOT / "examples/workloads" / folder))), "default")
    assert (desired.problems, [each.kind for each in desired.workloads]) == ((), [kind])


def test_each_of_kuberays_workloads_is_valid_or_is_refused_for_a_documented_reason(conformance_dir):
    manual = (ROOT / "docs/reference/manifests.md").read_text()
    reasons = {"generateName": "`generateName`", "$": "an image with a space or a `$`"}
    assert all(reason in manual for reason in reasons.values())
    samples = sorted((conformance_dir / "workloads").glob("*.yaml"))
    assert samples
    for sample in samples:
        desired, lines = (
            load(read_source(Location(str(sample))), "default", manage=BOTH),
            sample.read_text().splitlines(),
        )
        errors = [each for each in desired.problems if each.is_error]
        assert len(desired.workloads) == (0 if errors else 1), sample.name
        assert [each for each in errors if not any(sign in lines[each.line - 1] for sign in reasons)] == []


@pytest.mark.parametrize("kind", BOTH)
def test_the_schema_has_the_fields_and_defaults_of_the_crd(conformance_dir, kind):
    text = (conformance_dir / f"ray.io_{kind.lower()}s.yaml").read_text()
    crd = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    pending = [(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"], f"{kind}Spec")]
    while pending:
        schema, model = pending.pop()
        fields = models()[model].fields
        assert fields.keys() == schema["properties"].keys(), model
        for name, described in schema["properties"].items():
            assert fields[name].default == described.get("default", fields[name].default), name
            inner = fields[name].type.removeprefix("[]")
            is_shared_with_clusters = model == "RayClusterSpec" or inner in ("PodTemplateSpec", "Service")
            if inner in models() and not is_shared_with_clusters:
                pending.append((described.get("items", described), inner))
