"""`raysync init`, and then the commands that it names."""

import os
import shlex
import shutil

import pytest
import yaml

from tests.support.cases import CASES, case
from tests.support.gitops import as_files, config_map, deployment, helm_release, ingress
from tests.support.manifests import cluster, group
from tests.support.sources import write
from tests.support.sync import logged
from tests.support.waiting import eventually

SHOP = {
    "shop/kustomization.yaml": {"resources": ["all.yaml"]},
    "shop/all.yaml": [deployment("shop"), config_map("shop")],
}


@pytest.fixture
def in_folder(offline_raysync, tmp_path, sandbox):
    path = f"{sandbox.bin_dir}:{os.environ['PATH']}"
    return lambda *words, expect=0: offline_raysync(*words, cwd=tmp_path, env={"PATH": path}, expect=expect)


def rendered(result):
    return [each for each in yaml.safe_load_all(result.out) if each["kind"] == "RayCluster"]


def workers_of(manifest):
    return manifest["spec"]["workerGroupSpecs"][0]["replicas"]


def test_a_helm_release_holds_its_cluster_until_init_converts_it(app, raysync, tmp_path):
    flags = ["--app", "etl", "--driver", "direct"]
    before = app.up(cluster(group(), name="etl-kuberay"), flags=flags)
    app.write(case("flux-helmrelease", "release.yaml"))
    pruning = [*flags, "--prune", "--allow-empty"]

    held = raysync("apply", tmp_path, "--yes", *pruning, expect=1)
    assert "could be describing it" in held.out + held.err and "raysync init" in held.err
    saved = tmp_path / "plan.saved"
    raysync("plan", tmp_path, *pruning, "--out", saved, expect=None)
    raysync("apply", "--plan", saved, expect=None)
    assert app.uids() == before

    assert f"  raysync plan {tmp_path}\n" in raysync("init", tmp_path).out
    result = raysync("render", tmp_path, "--driver", "kuberay")
    (manifest,) = rendered(result)
    assert (manifest["metadata"]["name"], workers_of(manifest), result.err) == ("etl-kuberay", 2, "")


def test_sync_prunes_a_held_cluster_only_once_the_helm_release_has_gone_too(app, sync, ray):
    sync.push(cluster(group(), name="etl-kuberay"))
    replica = sync.start("--app", "etl", "--prune", "--allow-empty")
    app.wait_ready(3)
    before = app.uids()

    sync.repo.commit({"clusters.yaml": case("flux-helmrelease", "release.yaml")})
    logged(replica, "could be describing it")
    assert app.uids() == before

    sync.push(config_map("last"))
    eventually(lambda: not app.pods())


def test_a_chart_becomes_a_release(offline_raysync, tmp_path, helm_program):
    shutil.copytree(CASES / "own-chart/chart", tmp_path / "chart")
    options = {"cwd": tmp_path, "env": {"PATH": f"{helm_program.parent}:{os.environ['PATH']}"}}

    assert "the release team-ray, from the chart in chart" in offline_raysync("init", "chart", **options).out

    (manifest,) = rendered(offline_raysync("render", "chart", "--driver", "kuberay", **options))
    assert (manifest["metadata"]["name"], workers_of(manifest)) == ("team-ray", 2)
    assert offline_raysync("init", "chart", **options).out.startswith("Nothing to add.")


def test_a_helm_release_is_converted_as_its_overlay_builds_it(in_folder, tmp_path):
    patch = helm_release(values={"worker": {"replicas": 3}})
    overlay = {"namespace": "prod", "resources": ["../ray", "../shop"], "patches": [{"path": "patch.yaml"}]}
    ray = {"ray/kustomization.yaml": {"resources": ["etl.yaml"]}, "ray/etl.yaml": helm_release()}
    write(tmp_path, as_files(SHOP | ray | {"prod/kustomization.yaml": overlay, "prod/patch.yaml": patch}))

    in_folder("init")

    result = in_folder("render", ".", "--driver", "kuberay")
    (manifest,) = rendered(result)
    assert (manifest["metadata"]["namespace"], workers_of(manifest)) == ("prod", 3)
    assert "shop" not in result.out
    assert in_folder("init").out.startswith("Nothing to add.")


def test_rays_base_stands_in_for_an_overlay_that_builds_other_applications_too(in_folder, tmp_path):
    ray = {"base/ray/kustomization.yaml": {"resources": ["a.yaml"]}, "base/ray/a.yaml": [cluster(), ingress("web")]}
    write(tmp_path, as_files(SHOP | ray | {"prod/kustomization.yaml": {"resources": ["../base/ray", "../shop"]}}))

    (command,) = (line for line in in_folder("init").out.splitlines() if "raysync plan" in line)

    assert in_folder("validate", *shlex.split(command)[2:]).out.startswith("1 valid cluster, 1 other object; 0 errors")


def test_a_cluster_that_cannot_be_built_without_other_applications_is_refused(in_folder, tmp_path):
    ray = {"ray/kustomization.yaml": {"resources": ["a.yaml"]}, "ray/a.yaml": cluster()}
    overlay = {"namespace": "prod", "resources": ["../ray", "../shop"]}
    write(tmp_path, as_files(SHOP | ray | {"prod/kustomization.yaml": overlay}))

    assert "Give Ray an overlay of its own" in in_folder("init", expect=1).err
    assert not list(tmp_path.glob("*raysync*"))


def test_what_lies_in_an_unused_base_beside_a_helm_release_is_said_to_be_left_alone(in_folder, tmp_path):
    ray = {"base/kustomization.yaml": {"resources": ["a.yaml"]}, "base/a.yaml": [helm_release(), ingress("web")]}
    write(tmp_path, as_files(ray))

    assert "base: no overlay for Ray alone uses this base" in in_folder("init").err
