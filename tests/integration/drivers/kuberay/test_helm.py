"""From a Helm release to raysync, and values and kustomizations through plan, apply and sync."""

import os
from pathlib import Path

import pytest
import yaml

from tests.support.kuberay import live
from tests.support.sync import Syncing
from tests.support.waiting import eventually

RELEASES = Path(__file__).parents[3] / "fixtures/releases"
EXAMPLES = Path(__file__).parents[4] / "examples/clusters"


def install(kube, namespace, folder):
    """Creates the RayCluster that Helm rendered, with the marks that `helm install` adds."""
    manifest = yaml.safe_load((RELEASES / folder / "rendered.yaml").read_text())
    metadata = manifest["metadata"]
    release = metadata["labels"]["app.kubernetes.io/instance"]
    metadata["namespace"] = namespace
    metadata.setdefault("annotations", {})["meta.helm.sh/release-name"] = release
    kube.create(manifest, namespace)
    values = [word for file in sorted((RELEASES / folder).glob("values*")) for word in ("--values", file)]
    return metadata["name"], [*values, "--release", release]


def test_adopting_a_running_release_restarts_nothing(app, raysync, kube, namespace):
    name, source = install(kube, namespace, "older")
    app.wait_ready(2)
    before = app.uids(), live(app, name)["spec"]

    assert "--adopt" in raysync("apply", source, "--yes", expect=1).err
    assert "Make Helm forget it" in raysync("apply", source, "--yes", "--adopt").out
    assert (app.uids(), live(app, name)["spec"]) == before
    raysync("plan", source, "--detailed-exitcode")


@pytest.mark.parametrize("folder", sorted(each.parent.name for each in RELEASES.glob("*/rendered.yaml")))
def test_adoption_leaves_the_spec_as_helm_wrote_it(untended, raysync, kube, namespace, folder):
    name, source = install(kube, namespace, folder)
    before = live(untended, name)
    raysync("apply", source, "--yes", "--adopt")
    after = live(untended, name)
    assert after["metadata"]["labels"]["raysync.dev/app"] == "default"
    assert (after["spec"], after["metadata"]["generation"]) == (before["spec"], before["metadata"]["generation"])


@pytest.mark.parametrize(("example", "pods"), [("helm", 4), ("kustomize", 6)])
def test_the_examples_apply_with_the_direct_driver(untended, raysync, sandbox, example, pods):
    env = {"PATH": f"{sandbox.bin_dir}{os.pathsep}{os.environ['PATH']}"}
    raysync("apply", EXAMPLES / example, "--driver", "direct", "--yes", "--wait", "--timeout", "90s", env=env)
    assert len(untended.pods()) == pods


def test_sync_follows_values_in_git(untended, git_repo):
    git_repo.commit({"ray/values.yaml": "worker: {replicas: 1}"})
    Syncing(untended, git_repo).start("--path", "ray", "--values", "values.yaml", "--release", "kuberay")
    eventually(lambda: live(untended, "kuberay"))
    git_repo.commit({"ray/values.yaml": "worker: {replicas: 3}"})
    eventually(lambda: live(untended, "kuberay")["spec"]["workerGroupSpecs"][0]["replicas"] == 3)


def test_values_that_lose_their_list_are_not_pruned(untended, raysync, git_repo):
    git_repo.commit({"raysync.yaml": "releases: [{name: kuberay, values: v.yaml}]", "v.yaml": "worker: {replicas: 2}"})
    words = ["sync", git_repo.url, "--once", "--app", "ml", "--prune", "--allow-empty"]
    raysync(words)
    git_repo.commit({"raysync.yaml": None})
    assert "no release uses them" in raysync(words, expect=1).err
    assert live(untended, "kuberay")
