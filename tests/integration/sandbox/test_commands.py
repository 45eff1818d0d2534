import re
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml

from raysync.sandbox import install
from raysync.sandbox.demo import examples_dir, with_more_gpu_memory
from raysync.sandbox.ray import ACTOR, TASK
from tests.integration.sandbox.processes import processes_in
from tests.support.kube import Kube
from tests.support.waiting import eventually


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "tmp").mkdir()
    return tmp_path / "tmp"


@pytest.fixture
def env(scratch):
    install.ensure_installed()
    return {"RAYSYNC_CACHE_DIR": install.cache_dir(), "TMPDIR": scratch}


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_sandbox_prints_its_kubeconfig_and_leaves_nothing_however_it_ends(offline_raysync, env, scratch, number, code):
    run = offline_raysync.start("sandbox", env=env)
    eventually(lambda: "Ctrl-C" in run.err or not run.running, timeout=120)
    assert run.running, run.err
    nodes = Kube(Path(run.out.strip())).list("nodes")
    assert {node["metadata"]["labels"]["pool"] for node in nodes} == {"cpu", "gpu"}
    assert "simulated" in run.err

    run.send_signal(number)
    run.wait(expect=code)
    eventually(lambda: not list(scratch.iterdir()) and not processes_in(scratch))


def test_ctrl_c_while_the_demo_starts_leaves_nothing(offline_raysync, env, scratch):
    run = offline_raysync.start("demo", env=env)
    eventually(lambda: len(processes_in(scratch)) >= 2, timeout=60)
    run.send_signal(signal.SIGINT)
    assert run.wait(expect=None).code != 0
    eventually(lambda: not list(scratch.iterdir()) and not processes_in(scratch))


def test_the_demo_replaces_only_gpu_workers_whatever_the_user_has_set(offline_raysync, env, scratch, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text("{ not a kubeconfig")
    env |= {"KUBECONFIG": kubeconfig, "RAYSYNC_CONTEXT": "production", "RAYSYNC_OUTPUT": "json"}
    result = offline_raysync("demo", env=env, cwd=tmp_path, timeout=240)

    last_plan = result.out.partition("Give the GPU workers more memory")[2]
    assert re.search(r"32Gi -> 48Gi", last_plan)
    assert re.search(r"gpu +2 replaced", last_plan)
    assert re.search(r"cpu +4 kept", last_plan)
    assert re.search(r"Critical path: group gpu spent \d+ s pulling its image; the head was ready after", result.out)
    assert re.search(r"cause: group gpu: no node fits: .* no label pool=a100", result.out)
    assert "simulated" in result.err
    assert kubeconfig.read_text() == "{ not a kubeconfig"
    assert (list(scratch.iterdir()), processes_in(scratch)) == ([], [])


def test_the_demo_says_when_git_is_missing(offline_raysync, tmp_path):
    assert "needs git" in offline_raysync("demo", env={"PATH": tmp_path}, expect=1).err


def test_the_demos_edit_changes_one_field_of_the_example():
    before = (examples_dir() / "training.yaml").read_text()
    expected = yaml.safe_load(before)
    gpu = next(group for group in expected["spec"]["workerGroupSpecs"] if group["groupName"] == "gpu")
    gpu["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"] = "48Gi"
    assert yaml.safe_load(with_more_gpu_memory(before)) == expected


def test_the_demo_serves_a_fleet_that_the_user_can_act_on_and_leaves_nothing(offline_raysync, env, scratch):
    run = offline_raysync.start("demo", "--ui", "--listen", "127.0.0.1:0", env=env | {"RAYSYNC_CONTEXT": "production"})
    eventually(lambda: "Ctrl-C" in run.err or not run.running, timeout=240)
    assert run.running, run.err
    assert "all work are simulated" in run.err
    url = re.search(r"http://\S+", run.out)[0]
    kubeconfig, repo = (Path(re.search(rf"{words}(\S+)", run.err)[1]) for words in ("KUBECONFIG=", "  cd "))

    def page(path):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path) as reply:
            return reply.read().decode()

    def raysync(*words):
        return offline_raysync(*words, env={"KUBECONFIG": kubeconfig}).out

    assert "simulated" in page("").lower()
    assert all(file.stem in page("") for file in (repo / "clusters").iterdir())
    assert "Give the predictors room for larger batches" in page("history")
    rolling = ("status", "production/batch-inference")
    eventually(lambda: re.search(r"is draining since .*: task embed_batch", raysync(*rolling)), timeout=90)
    status = raysync("status", "-A")
    assert re.search(r"predictors +8 of 8 ready, 2 outdated", status)
    assert "is held: actor Embedder" in status
    assert "ends 1 running job (daily-features" in status
    assert "no label pool=h100" in status
    assert "6 clusters: 3 ready, 1 progressing, 1 degraded, 1 suspended." in status
    assert "research/notebooks  ready, paused" in status

    kubectl = [install.ensure_installed() / "kubectl", "--kubeconfig", kubeconfig, "--cache-dir", repo.parent / "kube"]
    pods = ["pods", "-n", "production", "-l", "ray.io/cluster=batch-inference"]
    subprocess.run([*kubectl, "annotate", *pods, f"{ACTOR}-", f"{TASK}-"], check=True, capture_output=True)
    eventually(lambda: "production/batch-inference  ready" in raysync(*rolling), timeout=90)

    run.send_signal(signal.SIGINT)
    assert "The sandbox is removed" in run.wait().err
    assert (list(scratch.iterdir()), processes_in(scratch)) == ([], [])


def test_the_demo_takes_an_address_only_for_the_web_view(offline_raysync):
    assert "--listen needs --ui" in offline_raysync("demo", "--listen", "127.0.0.1:0", expect=1).err
