"""Releases of charts that are not in the source, through validate, sync and adoption from the real Helm."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing

import pytest
import yaml

from raysync.source.helm.entry import KUBERAY_REPOSITORY
from tests.support.chart_server import ChartServer
from tests.support.cli import ROOT
from tests.support.kuberay import live
from tests.support.sync import Syncing, logged
from tests.support.tls_server import Authority
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("helm")


@pytest.fixture
def server():
    with closing(ChartServer()) as running:
        yield running


def releases(*entries):
    return yaml.safe_dump({"releases": list(entries)})


def rendered(raysync, folder, *flags, env=None):
    """Each cluster's chart and number of workers."""
    objects = yaml.safe_load_all(raysync("render", folder, "--driver", "kuberay", *flags, env=env).out)
    clusters = [each for each in objects if each["kind"] == "RayCluster"]
    groups = {each["metadata"]["name"]: each["spec"]["workerGroupSpecs"][0] for each in clusters}
    return {
        name: (group["template"]["metadata"]["labels"]["helm.sh/chart"], group["replicas"])
        for name, group in groups.items()
    }


def test_charts_come_from_a_private_repository_and_registry_and_then_from_the_cache(offline_raysync, tmp_path):
    authority = Authority()
    (tmp_path / "ca.pem").write_text(authority.pem)
    with closing(ChartServer(authority.server_context(tmp_path))) as server:
        server.publish()
        server.push(version="2.0.0")
        server.login = "robot:hunter2"
        (tmp_path / "raysync.yaml").write_text(
            releases(
                {"name": "a", "chart": "ray", "repository": server.repository, "version": "1.2.3"},
                {"name": "b", "chart": f"{server.registry}/ray", "version": "2.0.0", "values": [{"workers": 4}]},
            )
        )
        refusal = offline_raysync("validate", tmp_path, expect=1).err
        assert "raysync.yaml:2" in refusal
        assert server.seen == []

        flags = " ".join(re.findall(r"--allow-chart-repo \S+", refusal)).split()
        env = {"RAYSYNC_CHART_CA_FILE": tmp_path / "ca.pem", "RAYSYNC_CHART_LOGINS": f"robot:hunter2@{server.host}"}
        expected = {"a": ("ray-1.2.3", 1), "b": ("ray-2.0.0", 4)}
        assert rendered(offline_raysync, tmp_path, flags, env=env) == expected
        server.is_down = True
        assert rendered(offline_raysync, tmp_path, flags) == expected


def test_the_last_of_two_keys_in_a_render_wins_as_it_does_in_helm(offline_raysync, server, tmp_path):
    server.publish()
    entry = {"name": "a", "chart": "ray", "repository": server.repository, "version": "1.2.3"}
    (tmp_path / "raysync.yaml").write_text(releases(entry | {"values": [{"labels": {"helm.sh/chart": "mine"}}]}))
    assert rendered(offline_raysync, tmp_path, "--allow-chart-repo", server.url) == {"a": ("mine", 1)}


def test_an_umbrellas_dependency_is_fetched_at_the_version_that_pins_it(offline_raysync, server, tmp_path):
    def depend_on(version):
        dependency = {"name": "ray", "repository": server.repository, "version": version}
        return yaml.safe_dump({"apiVersion": "v2", "name": "top", "version": "0.1.0", "dependencies": [dependency]})

    server.publish(version="1.9.0")
    server.publish()
    allow = ["--allow-chart-repo", server.url]
    (tmp_path / "raysync.yaml").write_text(releases({"name": "a", "chart": "."}))
    (tmp_path / "values.yaml").write_text("ray: {workers: 3}")
    (tmp_path / "Chart.yaml").write_text(depend_on("^1.0.0"))
    assert "is not pinned" in offline_raysync("validate", tmp_path, allow, expect=1).err

    (tmp_path / "Chart.lock").write_text(depend_on("1.2.3"))
    assert f"--allow-chart-repo {server.repository}" in offline_raysync("validate", tmp_path, expect=1).err
    assert server.seen == []
    assert rendered(offline_raysync, tmp_path, allow) == {"a": ("ray-1.2.3", 3)}

    (tmp_path / "Chart.yaml").write_text(depend_on("1.9.0"))
    assert rendered(offline_raysync, tmp_path, allow) == {"a": ("ray-1.9.0", 3)}


def test_an_outage_prunes_nothing_and_sync_tries_again_with_no_new_commit(untended, git_repo, server):
    def push(name, version):
        server.publish(version=version)
        entry = {"name": name, "chart": "ray", "repository": server.repository, "version": version}
        git_repo.commit({"raysync.yaml": releases(entry)})

    push("ray", "1.2.3")
    flags = ["--allow-chart-repo", server.repository, "--app", "ml", "--prune", "--allow-empty"]
    replica = Syncing(untended, git_repo).start(*flags)
    uid = eventually(lambda: live(untended))["metadata"]["uid"]

    server.is_down = True
    server.seen.clear()
    push("new", "2.0.0")
    logged(replica, "cannot fetch the chart ray 2.0.0")
    eventually(lambda: len(server.seen) >= 4)
    metadata = live(untended)["metadata"]
    assert (metadata["uid"], metadata.get("deletionTimestamp")) == (uid, None)

    server.is_down = False
    eventually(lambda: live(untended, "new"))


def test_a_release_that_helm_installed_is_adopted_and_detached_as_the_manual_says(
    app, kube, namespace, sandbox, server, tmp_path
):
    def shell(script):
        env = {
            "HOME": tmp_path,
            "KUBECONFIG": sandbox.kubeconfig,
            "PATH": f"{tmp_path}:{os.environ['PATH']}:{sandbox.bin_dir}",
            "PYTHONPATH": ROOT,
            "RAYSYNC_YES": "1",
        }
        script = script.replace("-n ml", f"-n {namespace}")
        done = subprocess.run(["bash", "-euc", script], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def objects():
        cluster, settings = live(app, "etl"), kube.get("configmaps", "etl-settings", namespace)
        return app.uids(), cluster["metadata"]["uid"], cluster["spec"], settings["metadata"]["uid"], settings["data"]

    (tmp_path / "raysync").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m raysync "$@"\n')
    (tmp_path / "raysync").chmod(0o755)
    server.publish("ray-cluster", "1.4.2")
    shell(f"helm install etl ray-cluster --repo {server.repository} --version 1.4.2 --set workers=2,debug=1 -n ml")
    app.wait_ready(3)
    before = objects()
    assert [each["name"] for each in json.loads(shell("helm list -n ml -o json"))] == ["etl"]

    page = (ROOT / "docs/reference/remote-charts.md").read_text().partition("## Adopting")[2]
    settings, commands = re.findall(r"(?ms)^```\w+\n(.*?)^```", page)[:2]
    (tmp_path / "clusters").mkdir()
    settings = settings.replace("namespace: ml", f"namespace: {namespace}\n    repository: {server.repository}")
    (tmp_path / "clusters/raysync.yaml").write_text(settings)
    said = shell(commands.replace(KUBERAY_REPOSITORY, server.repository))

    assert "1 cluster to adopt" in said
    assert "No changes." in said
    assert json.loads(shell("helm list -n ml -o json")) == []
    assert objects() == before
    assert kube.get("configmaps", "etl-settings", namespace)["metadata"]["labels"]["raysync.dev/app"] == "prod"

    (tmp_path / "clusters/etl.yaml").write_text("workers: 2")
    shell(f"raysync apply clusters -n ml --app prod --allow-chart-repo {server.repository}")
    assert kube.get("configmaps", "etl-settings", namespace)["data"] == {"CHART": "1.4.2"}
