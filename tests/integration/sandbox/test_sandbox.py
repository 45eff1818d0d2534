import platform
import stat
from pathlib import Path

import pytest

from raysync.problems import Failure
from raysync.sandbox import Node, Sandbox, install
from tests.integration.sandbox.processes import processes_in
from tests.integration.sandbox.test_kubelet import pod
from tests.support.kube import Kube, is_ready
from tests.support.waiting import eventually


def test_the_only_tcp_listener_is_the_api_server_on_loopback(sandbox):
    pids = processes_in(sandbox.directory)
    assert len(pids) == 4
    sockets = set()
    for pid in pids:
        sockets |= {link.resolve().name for link in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    listening = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    assert listening == [f"0100007F:{int(sandbox.url.rpartition(':')[2]):04X}"]


def test_other_users_cannot_reach_the_keys_or_etcd(sandbox):
    assert stat.S_IMODE(sandbox.directory.stat().st_mode) == 0o700
    assert stat.S_IMODE(sandbox.kubeconfig.stat().st_mode) == 0o600


def test_pods_still_start_after_a_restart_and_nothing_is_left_at_the_end():
    with Sandbox(nodes=[Node("only")], events=True) as sandbox:
        kube = Kube(sandbox.kubeconfig)
        uid = kube.create(pod("worker"), "default")["metadata"]["uid"]
        sandbox.restart_api_server()
        kube.create(pod("head"), "default")
        worker = eventually(lambda: is_ready(found := kube.get("pods", "worker", "default")) and found, timeout=90)
        assert (worker["metadata"]["uid"], worker["spec"]["nodeName"]) == (uid, "only")
        eventually(lambda: {"Pulling", "Pulled", "Started"} <= {e["reason"] for e in kube.list("events", "default")})
    assert not sandbox.directory.exists()
    assert processes_in(sandbox.directory) == []


def test_another_platform_is_pointed_to_kind(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(Failure, match=r"Darwin.*kind create cluster"):
        install.ensure_installed()


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(Failure, match=r"pip install '\.\[sandbox\]'"):
        install.check_supported()


def test_a_cache_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.delenv("RAYSYNC_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(Failure, match=f"cannot install the sandbox in {tmp_path}/file/raysync"):
        install.ensure_installed()


def test_a_program_that_dies_is_reported_in_its_own_words(monkeypatch, tmp_path):
    monkeypatch.setenv("RAYSYNC_CACHE_DIR", str(tmp_path))
    install.bin_dir().mkdir(parents=True)
    for name in install.PROGRAMS:
        (install.bin_dir() / name).write_text("#!/bin/sh\necho no space left\nexit 3\n")
        (install.bin_dir() / name).chmod(0o700)
    sandbox = Sandbox()
    with pytest.raises(Failure, match="exited with status 3: no space left"):
        sandbox.__enter__()
    assert not sandbox.directory.exists()
