"""What pods/exec gives, and which of its failures last."""

import json
import time
from contextlib import closing

import pytest

from raysync.kube.client import Client
from raysync.kube.errors import LeaseLost
from raysync.kube.exec import MAX_OUTPUT_BYTES, ExecFailed, ExecResult, ExecUnavailable, exec_in_pod
from raysync.sandbox.exec_stream import frame
from raysync.spec import Key
from tests.support.kube import is_ready
from tests.support.manifests import template
from tests.support.proxy import Drop, Exec, Reply, Stall
from tests.support.waiting import eventually


def status(**content):
    return frame(b"\x03" + json.dumps(content).encode())


def refusal(code, message):
    return Reply(code, {"kind": "Status", "message": message})


@pytest.fixture
def client(proxy):
    with closing(Client.connect(str(proxy.kubeconfig), concurrency=1)) as connected:
        yield connected


@pytest.fixture
def run(client, proxy, namespace):
    def answered_with(answer, argv=("sh",), **options):
        proxy.intercept = lambda request: answer
        return exec_in_pod(client, Key(namespace, "pod"), "ray", argv, timeout=1, **options)

    return answered_with


@pytest.fixture
def pod(kube, namespace):
    kube.create({"apiVersion": "v1", "kind": "Pod", **template("ray"), "metadata": {"name": "pod"}}, namespace)
    eventually(lambda: is_ready(kube.get("pods", "pod", namespace)))
    return Key(namespace, "pod")


def test_arguments_arrive_whole_and_output_and_exit_code_come_back(run, proxy):
    argv = ["sh", "-c", "a & b\n+ c=%20"]
    assert run(Exec("out", "err", 3), argv) == ExecResult(3, "out", "err")
    [request] = proxy.requests
    assert (request.command, request.query["container"]) == (argv, "ray")
    assert request.headers["Authorization"] == f"Bearer {proxy.token}"
    assert "stdin" not in request.query


def test_a_message_may_come_in_pieces_with_a_ping_between_them(run):
    pieces = frame(b"\x01he", 0x02) + frame(b"", 0x89) + frame(b"llo", 0x80)
    assert run(Exec(frames=pieces + status(status="Success"), linger=1)) == ExecResult(0, "hello", "")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (refusal(403, "admission webhook denied the request"), "forbidden: admission webhook"),
        (refusal(400, 'admission webhook "rules" denied the request: no'), "forbidden: admission webhook"),
        (refusal(422, "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"), "forbidden: Validating"),
        (refusal(400, "Upgrade request required"), "needs a WebSocket"),
        (Reply(200, "<html>"), "needs a WebSocket"),
        (Exec(frames=status(status="Failure", message='"sh": executable file not found in $PATH')), "has no `sh`"),
    ],
)
def test_what_only_a_person_can_change_lasts(run, answer, reason):
    with pytest.raises(ExecUnavailable, match=reason):
        run(answer)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Reply(429), "Too Many Requests"),
        (Reply(404), "Not Found"),
        (refusal(500, 'container not found ("ray")'), "container not found"),
        (refusal(500, "error dialing backend: dial tcp: i/o timeout"), "i/o timeout"),
        (Drop(), "connection"),
        (Stall(), "silent"),
        (Exec(frames=frame(b"\x01half")), "closed before"),
        (Exec(frames=b"", linger=30), "did not end within 1 s"),
        (Exec(frames=b"\xff\x00"), "not a WebSocket"),
        (Exec(frames=frame(b"\x03[]")), "not in the form"),
        (Exec("x" * (MAX_OUTPUT_BYTES + 1)), "more than 1 MiB"),
    ],
)
def test_other_failures_pass_and_give_their_slot_back(run, answer, reason):
    with pytest.raises(ExecFailed, match=reason) as raised:
        run(answer)
    assert not isinstance(raised.value, ExecUnavailable)
    assert run(Exec()).code == 0


def test_nothing_is_sent_once_the_lease_is_lost(run, proxy):
    def guard():
        raise LeaseLost("the Lease is lost")

    with pytest.raises(LeaseLost):
        run(Exec(), guard=guard)
    assert not proxy.requests


def test_a_guarded_command_whose_end_was_not_seen_may_yet_take_effect(run, client):
    run(Exec(code=1), guard=lambda: 10.0)
    assert not client.left_unanswered(60)
    with pytest.raises(ExecFailed):
        run(Exec(frames=b""), guard=lambda: 10.0)
    assert client.left_unanswered(60)


def test_the_sandbox_is_known_at_once_to_have_no_kubelet(sandbox, pod):
    client, started = Client.connect(str(sandbox.kubeconfig)), time.monotonic()
    with pytest.raises(ExecUnavailable, match="cannot reach the pod's kubelet"):
        exec_in_pod(client, pod, "ray", ["true"], timeout=20)
    assert time.monotonic() - started < 3


def test_a_missing_permission_is_named(proxy, kube, pod):
    proxy.token = kube.token("default", pod.namespace)
    with pytest.raises(
        ExecUnavailable, match=f"no permission to get and create pods/exec in namespace {pod.namespace}"
    ):
        exec_in_pod(Client.connect(str(proxy.kubeconfig)), pod, "ray", ["true"], timeout=20)
