"""The annotation raysync.dev/ignore-fields leaves fields to another controller."""

import base64
import copy

import pytest

from raysync.document import Document, Source
from raysync.plan.companions import plan_companion
from raysync.spec import load, refusals
from raysync.state.kinds import RAYCLUSTER, SECRET
from raysync.state.snapshot import object_from
from tests.support.manifests import cluster, group
from tests.support.simulator import KEY, OPTIONS

IGNORE = "raysync.dev/ignore-fields"
RESOURCES = "spec.workerGroupSpecs[*].template.spec.containers[ray-worker].resources"
SIDECAR = {"name": "mesh", "image": "mesh:1"}


def ignoring(paths, *groups, **rest):
    return cluster(*(groups or [group()]), annotations={IGNORE: paths}, **rest)


def loaded(manifest):
    return load(Source((Document(manifest, "ray.yaml", lambda _path: 7),)), "ml")


def workers(sim):
    return sim.raycluster["spec"]["workerGroupSpecs"][0]


def limits(stored):
    return stored["template"]["spec"]["containers"][0]["resources"]["limits"]


def other_controller(sim, change):
    edited = copy.deepcopy(workers(sim))
    change(edited)
    sim.kubernetes.patch(RAYCLUSTER, KEY, {"spec": {"workerGroupSpecs": [edited]}}, "tuner")
    sim.settle()


def test_an_ignored_field_is_no_drift_and_outlives_a_roll(sim):
    before = sim.up(ignoring(RESOURCES))
    other_controller(sim, lambda stored: limits(stored).update(memory="5Gi"))
    assert (sim.plan().changed, sim.uids()) == (False, before)
    sim.up(ignoring(RESOURCES, group(annotations={"team": "a"})))
    assert (limits(workers(sim))["memory"], len(sim.uids().items() & before.items())) == ("5Gi", 1)


def test_listing_a_field_restarts_nothing_and_unlisting_it_puts_gits_value_back(sim):
    before = sim.up(cluster(group()))
    assert sim.up(ignoring(RESOURCES)) == before
    other_controller(sim, lambda stored: limits(stored).update(memory="5Gi"))
    sim.up(cluster(group()))
    assert limits(workers(sim))["memory"] == "1Gi"


def test_gits_new_value_of_an_ignored_field_is_not_applied_and_the_plan_says_so(sim):
    before = sim.up(ignoring(RESOURCES))
    assert sim.up(ignoring(RESOURCES, group(memory="2Gi"))) == before
    assert [RESOURCES in each.cause for each in sim.plan().warnings] == [True]


def test_a_new_group_starts_with_gits_value(sim):
    sim.up(ignoring(RESOURCES))
    sim.up(ignoring(RESOURCES, group(), group("more", memory="3Gi")))
    assert limits(sim.raycluster["spec"]["workerGroupSpecs"][1])["memory"] == "3Gi"


def test_an_item_that_another_controller_adds_stays_in_its_place(sim):
    paths = "spec.workerGroupSpecs[workers].template.spec.containers[mesh]"
    sim.up(ignoring(paths))
    other_controller(sim, lambda stored: stored["template"]["spec"]["containers"].append(SIDECAR))
    assert not sim.plan().changed
    sim.up(ignoring(paths, group(memory="2Gi")))
    assert (workers(sim)["template"]["spec"]["containers"][1:], limits(workers(sim))["memory"]) == ([SIDECAR], "2Gi")


def test_ignored_replicas_keep_their_live_count_through_a_roll(sim):
    paths = "spec.workerGroupSpecs[workers].replicas"
    sim.up(ignoring(paths))
    other_controller(sim, lambda stored: stored.update(replicas=5))
    assert (sim.plan().changed, sim.plan().ready) == (False, True)
    assert len(sim.up(ignoring(paths, group(memory="2Gi")))) == 6


def test_a_cluster_that_another_controller_suspends_stays_suspended(sim):
    sim.up(ignoring("spec.suspend"))
    sim.kubernetes.patch(RAYCLUSTER, KEY, {"spec": {"suspend": True}}, "night-saver")
    sim.settle()
    left = sim.commit(ignoring("spec.suspend", group(replicas=3))).apply()
    assert (left.changed, left.notes, sim.pods()) == (False, ("another controller has suspended it",), [])


def test_an_ignored_label_stays_while_its_neighbour_is_put_back(sim):
    manifest = ignoring("metadata.labels[example.com/cost]", labels={"example.com/cost": "1", "team": "a"})
    sim.up(manifest)
    sim.kubernetes.patch(RAYCLUSTER, KEY, {"metadata": {"labels": {"example.com/cost": "9", "team": "b"}}}, "billing")
    assert [change.path for each in sim.plan().objects for change in each.changes] == ["metadata.labels.team"]
    sim.up(manifest)
    assert sim.raycluster["metadata"]["labels"].items() >= {"example.com/cost": "9", "team": "a"}.items()


def test_a_companion_keeps_the_other_controllers_value_and_is_written_only_as_it_was_read():
    def planned(live, user):
        metadata = {"name": "db", "annotations": {IGNORE: "stringData.password"}}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
        [companion] = loaded(secret | {"stringData": {"user": user, "password": "first"}}).companions
        lookups = type("Nothing", (), {"get": lambda *_: None})()
        return plan_companion(companion, SECRET, live, OPTIONS, lookups)

    stored = copy.deepcopy(planned(None, "a").steps[0].body)
    assert base64.b64decode(stored["data"]["password"]) == b"first"
    stored["metadata"] |= {"uid": "1", "resourceVersion": "8"}
    stored["data"]["password"] = "cm90YXRlZA=="
    assert not planned(object_from(stored), "a").changed
    body = planned(object_from(stored), "b").steps[0].body
    assert (body["data"]["password"], body["metadata"]["resourceVersion"]) == ("cm90YXRlZA==", "8")


@pytest.mark.parametrize(
    ("paths", "cause", "remedy"),
    [
        ("/spec/suspend", "is not the path of a field", "Write one such as"),
        ("spec..suspend", "is not the path of a field", "Write one such as"),
        ("spec.suspnd", 'spec has no field "suspnd"', 'Did you mean "suspend"?'),
        ("spec.workerGroupSpecs[worker].replicas", 'no worker group "worker"', 'Did you mean "workers"?'),
        ("spec.workerGroupSpecs[0].replicas", "picked by name", "[*] for all"),
        ("spec.headGroupSpec.template.spec.tolerations[gpu]", "have no names", "End the path at tolerations"),
        ("metadata.labels.example.com", "has no fields", "goes in brackets"),
        ("spec.headGroupSpec.rayStartParams[*]", "ends in [*]", "Leave that off"),
        ("spec", "raysync has to write", "name only the fields inside"),
        ("spec.workerGroupSpecs[*].template", "raysync has to write", "name only the fields inside"),
        ("spec.workerGroupSpecs[workers].maxReplicas", "raysync has to write", "Remove it"),
        ("metadata.annotations[raysync.dev/prune]", "raysync has to write", "Remove it"),
        ("metadata.labels[kueue.x-k8s.io/queue-name]", "is Kueue's", "Remove it"),
    ],
)
def test_a_bad_path_is_an_error_with_place_cause_and_remedy(paths, cause, remedy):
    [problem] = loaded(ignoring(f"spec.rayVersion,\n{paths}")).problems
    assert (problem.is_error, problem.file, problem.line) == (True, "ray.yaml", 7)
    assert problem.field == f"metadata.annotations.{IGNORE}"
    assert (paths in problem.cause, cause in problem.cause, remedy in problem.remedy) == (True, True, True)


def test_a_companions_list_is_checked_too():
    metadata = {"name": "settings", "annotations": {IGNORE: "metadata.name"}}
    [problem] = loaded({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).problems
    assert "raysync has to write" in problem.cause


def test_the_direct_driver_refuses_the_annotation():
    [valid] = loaded(ignoring("spec.suspend")).clusters
    assert [each.field for each in refusals(valid, "direct")] == [f"metadata.annotations.{IGNORE}"]
