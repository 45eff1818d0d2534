"""Each guide runs as written, prints what it shows, and replaces the pods that it says it does."""

import os
from collections import Counter

import pytest
import yaml

from tests.support.cli import ROOT
from tests.support.control_plane import started_control_plane
from tests.support.guides import follow, steps_of
from tests.support.operator import StandInOperator
from tests.support.waiting import eventually

TRAINING = {"headgroup": 1, "cpu": 4, "gpu": 2}


@pytest.fixture(scope="module")
def control_plane():
    """One for these tests alone, since the guides name their own namespaces and drain a node."""
    with started_control_plane() as running:
        yield running


@pytest.fixture
def run(sandbox, tmp_path):
    def following(steps, namespace, kubeconfigs=(sandbox.kubeconfig,), **variables):
        path = f"{sandbox.bin_dir}:{os.environ['PATH']}"
        return follow(steps, tmp_path, namespace, kubeconfigs, PATH=path, **variables)

    return following


def groups(pods):
    return Counter(pod["metadata"]["labels"]["ray.io/group"] for pod in pods.values())


def lost(before, after):
    """How many pods of each group did not survive from one step to another."""
    return groups({uid: pod for uid, pod in before.pods.items() if uid not in after.pods})


def containers(step, group=None):
    pods = (pod for pod in step.pods.values() if group in (None, pod["metadata"]["labels"]["ray.io/group"]))
    return [pod["spec"]["containers"][0] for pod in pods]


def memory(step, group):
    return [container["resources"]["limits"]["memory"] for container in containers(step, group)]


def test_the_tutorial_replaces_only_what_each_edit_concerns(run):
    _, created, resized, blocked, new_head, synced, removed = run(steps_of("tutorial.md"), "default")

    assert groups(created.pods) == TRAINING
    assert lost(created, resized) == {"gpu": 2}
    assert lost(resized, blocked) == {}
    assert lost(blocked, new_head) == TRAINING
    assert lost(new_head, synced) == {}
    assert removed.pods == {}


def test_the_first_cluster_comes_and_goes_on_the_sandbox(run):
    """tests/e2e submits the job too."""
    steps = [step for step in steps_of("first-cluster.md") if step.heading != "5. Submit a job"]
    _, planned, created, removed = run(steps, "first-cluster")

    assert planned.pods == removed.pods == {}
    assert groups(created.pods) == {"headgroup": 1, "workers": 2}


def test_upgrading_ray_replaces_every_pod_and_only_with_consent(run):
    created, _, planned, upgraded, _, _ = run(steps_of("upgrading-ray.md"), "ray-upgrade")

    assert lost(created, planned) == {}
    assert lost(planned, upgraded) == groups(upgraded.pods) == TRAINING
    assert {each["image"] for each in containers(upgraded)} == {"rayproject/ray:2.53.0", "rayproject/ray:2.53.0-gpu"}


def test_a_rollback_replaces_one_group_and_the_revert_replaces_nothing(run):
    broken, _, rolled_back, _, reverted, _ = run(steps_of("rolling-back.md"), "rollback")

    assert (memory(broken, "gpu"), memory(rolled_back, "gpu")) == (["4Gi"] * 2, ["32Gi"] * 2)
    assert lost(broken, rolled_back) == {"gpu": 2}
    assert lost(rolled_back, reverted) == {}


def test_rotating_a_secret_replaces_its_readers_and_shows_no_value(run):
    created, switched_on, committed, patched, restarted, _ = steps = steps_of("rotating-a-secret.md")
    # Kubernetes stamps whole seconds, and no reader changes the Secret in the second in which the pods started.
    patched.commands = f"sleep 1\n{patched.commands}"
    run(steps, "rotation")

    assert lost(created, switched_on) == {}
    assert lost(switched_on, committed) == {"workers": 2}
    assert lost(committed, patched) == {}
    assert "ended before it was live" not in "".join(step.output for step in steps)
    assert lost(patched, restarted) == {"workers": 2}
    assert "started before" not in restarted.output.split("App rotation")[-1]
    for value in ("second-key", "c2Vjb25kLWtleQ", "second-password"):
        assert not any(value in step.output for step in steps)


def test_a_node_drain_moves_the_workers_of_that_node_and_no_others(run):
    created, protected, drained, checked, uncordoned, _ = run(steps_of("node-maintenance.md"), "maintenance")

    node = drained.output.split()[0].removeprefix("node/")
    on_the_node = {uid for uid, pod in protected.pods.items() if pod["spec"]["nodeName"] == node}
    assert lost(created, protected) == {}
    assert on_the_node
    assert protected.pods.keys() - checked.pods.keys() == on_the_node
    assert groups(checked.pods) == TRAINING
    assert node not in {pod["spec"]["nodeName"] for pod in checked.pods.values()}
    assert lost(checked, uncordoned) == {}


def test_a_change_reaches_prod_only_when_it_is_promoted(run, sandbox, plain_control_plane):
    staging, prod = sandbox.kubeconfig, plain_control_plane.sandbox.kubeconfig
    steps = run(steps_of("staging-and-prod.md"), "batch", (staging, prod), staging=staging, prod=prod)
    _, _, created, refused, tried, promoted, _ = steps

    assert refused.pods.keys() == created.pods.keys()
    assert memory(tried, "workers") == ["2Gi", "1Gi", "1Gi", "1Gi"]
    assert lost(created, tried) == {"workers": 1}
    assert memory(promoted, "workers") == ["2Gi"] * 4
    assert lost(tried, promoted) == {"workers": 3}


def test_the_practice_migration_restarts_no_pod(run):
    steps = steps_of("migrating.md")
    _, unowned, *later = run([step for step in steps if not needs_kuberay(step)], "ml")

    assert groups(unowned.pods) == TRAINING
    assert all(step.pods.keys() == unowned.pods.keys() for step in later)


def needs_kuberay(step):
    return "kubectl annotate raycluster" in step.commands or "raysync export" in step.commands


def test_an_operators_cluster_moves_from_flux_and_out_again_with_the_same_pods(run, control_plane_with_crds, request):
    kube = control_plane_with_crds.kube
    cluster = yaml.safe_load((ROOT / "examples/clusters/training.yaml").read_text())
    cluster["metadata"]["labels"] = {"kustomize.toolkit.fluxcd.io/name": "apps"}
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}})
    request.addfinalizer(lambda: kube.request("DELETE", "/api/v1/namespaces/ml"))
    kube.create(cluster, "ml")
    request.addfinalizer(StandInOperator(kube, "ml").stop)
    eventually(lambda: len(kube.pods("ml")) == 7)
    before = {pod["metadata"]["uid"] for pod in kube.pods("ml")}

    steps = steps_of("migrating.md")
    # The operator's cluster takes the place of the one that the guide makes for practice.
    steps[1].commands = steps[1].commands.partition("raysync apply")[0]
    _, _, _, planned, *_ = run(steps, "ml", [control_plane_with_crds.sandbox.kubeconfig])

    assert "a Flux Kustomization tracks it" in planned.output
    assert all(step.pods.keys() == before for step in steps)
    released = kube.get("rayclusters", "training", "ml")["metadata"]
    assert released["annotations"]["kustomize.toolkit.fluxcd.io/prune"] == "disabled"
    assert "raysync.dev/app" not in released["labels"]
