"""Warnings that depend on the driver: Ray's default token, and the scheduler label of older samples."""

import pytest

from raysync.state.kinds import POD_GROUP
from tests.support.manifests import cluster, group, head
from tests.support.simulator import Simulator

NEW_RAY = "rayproject/ray:2.61.0"
VOLCANO = {"ray.io/scheduler-name": "volcano"}
DISABLED = {"env": [{"name": "RAY_AUTH_MODE", "value": "disabled"}]}


def new_ray(on_head=None, on_workers=None, **spec):
    manifest = cluster(group(image=NEW_RAY), head=head(image=NEW_RAY), **spec)
    manifest["spec"]["rayVersion"] = "2.61.0"
    groups = manifest["spec"]["headGroupSpec"], *manifest["spec"]["workerGroupSpecs"]
    for each, fields in zip(groups, (on_head, on_workers), strict=True):
        each["template"]["spec"]["containers"][0].update(fields or {})
    return manifest


@pytest.mark.parametrize(
    ("manifest", "place"),
    [
        (new_ray(), "headGroupSpec"),
        (new_ray(authOptions={"mode": "disabled"}), "headGroupSpec"),
        (new_ray(DISABLED), "workerGroupSpecs"),
        (new_ray(DISABLED, DISABLED, enableInTreeAutoscaling=True), "autoscalerOptions"),
    ],
)
def test_ray_that_would_start_without_the_token_it_demands_is_a_warning(sim, manifest, place):
    (found,) = sim.commit(manifest).plan().warnings
    assert "Ray 2.61.0 demands a token" in found.cause
    assert place in found.field
    assert "authOptions.mode: token" in found.remedy


@pytest.mark.parametrize(
    "manifest",
    [
        cluster(group()),
        new_ray(authOptions={"mode": "token"}),
        new_ray(DISABLED, DISABLED),
        new_ray(*[{"env": [{"name": "RAY_AUTH_TOKEN_PATH", "value": "/token"}]}] * 2),
    ],
)
def test_an_older_ray_or_a_decision_on_authentication_needs_no_warning(sim, manifest):
    assert sim.commit(manifest).plan().warnings == ()


def test_the_direct_driver_needs_no_token():
    assert Simulator().commit(new_ray()).plan().warnings == ()


def test_under_the_operator_the_scheduler_label_shows_a_gang_and_an_operator_that_ignores_it(sim):
    sim.serves = lambda kind: kind == POD_GROUP or Simulator.serves(sim, kind)
    gang = sim.commit(cluster(group(), labels=VOLCANO)).plan().gang
    assert (gang.scheduler, gang.pods) == ("volcano", 3)
    assert "--batch-scheduler=volcano" in str(sim.apply().warnings)


@pytest.mark.parametrize("driver", ["direct", "kuberay"])
@pytest.mark.parametrize("scheduler", ["volcano", "yunikorn"])
def test_the_scheduler_label_restarts_no_pod(driver, scheduler):
    sim = Simulator(driver)
    before = sim.up(cluster(group()))
    assert sim.up(cluster(group(), labels={"ray.io/scheduler-name": scheduler})) == before


def test_the_direct_driver_says_that_the_scheduler_label_makes_no_gang():
    (found,) = Simulator().commit(cluster(group(), labels=VOLCANO)).plan().warnings
    assert "raysync.dev/batch-scheduler: volcano" in found.remedy


def test_a_scheduler_label_that_the_other_settings_contradict_is_a_warning(sim):
    manifest = cluster(group(), labels=VOLCANO, annotations={"raysync.dev/batch-scheduler": "yunikorn"})
    assert 'other settings choose "yunikorn"' in str(sim.commit(manifest).plan().warnings)
