"""Runs wait-gcs-ready's script against loopback sockets, with nothing on the PATH but `ray`."""

import contextlib
import os
import signal
import socket
import subprocess

import pytest

from tests.support.rendering import as_started, build, pod_of


def wait_container(**options):
    return pod_of(build(**options), "w")["spec"]["initContainers"][-1]


@pytest.fixture
def gcs():
    """Bound, so that the port is ours, but refusing connections until it listens."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        yield server


@pytest.fixture
def start(gcs, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(host="127.0.0.1", ray=True, **options):
            if ray:
                (tmp_path / "ray").touch(0o755)
            argv, env = as_started(wait_container(**options), {"PATH": str(tmp_path)})
            argv[-2:] = [host, str(gcs.getsockname()[1])]
            process = subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True)
            stack.enter_context(process)
            stack.callback(end_group, process.pid)
            return process

        yield start


def end_group(leader):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def test_it_says_once_that_it_is_refused_and_ends_when_the_gcs_listens(start, gcs):
    process = start()
    assert process.stdout.readline().endswith(": connection refused\n")
    gcs.listen()
    assert process.wait() == 0
    assert " is ready after " in process.stdout.read().splitlines()[-1]


def test_it_says_when_the_name_does_not_resolve(start):
    # An empty label makes the resolver fail without asking any server.
    assert start(host="head..invalid").stdout.readline().endswith(": name does not resolve\n")


def test_it_says_when_attempts_go_unanswered(start, gcs):
    # With its backlog full, a socket drops new connections instead of refusing them.
    gcs.listen(0)
    with socket.create_connection(gcs.getsockname()):
        assert start().stdout.readline().endswith(": timed out\n")


def test_it_exits_on_sigterm(start):
    process = start()
    process.stdout.readline()
    process.terminate()
    assert process.wait() == 143


def test_it_fails_when_ray_is_certain_to_be_missing(start):
    process = start(ray=False)
    assert process.wait() == 127
    assert process.stdout.read().startswith("ray is not on the PATH")


def test_it_lets_a_users_command_provide_ray(start, gcs):
    gcs.listen()
    assert start(ray=False, container={"args": ["source /venv/bin/activate"]}).wait() == 0


@pytest.mark.parametrize(
    "resources", [None, {"requests": {"cpu": "50m"}}, {"limits": {"cpu": "1", "memory": "1Gi", "nvidia.com/gpu": "1"}}]
)
def test_it_asks_for_exactly_what_the_ray_container_does(resources):
    assert wait_container(container={"resources": resources}).get("resources") == resources
