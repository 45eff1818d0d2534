import re
import signal
from pathlib import Path

import pytest
import yaml

from raysync.sandbox import install
from raysync.sandbox.demo import examples_dir, with_more_gpu_memory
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
