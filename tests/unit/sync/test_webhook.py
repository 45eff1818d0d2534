"""/webhook on a real socket, and the pace at which pushes are acted on."""

import socket
import time
from contextlib import ExitStack, closing

import pytest
from prometheus_client import CollectorRegistry

from raysync.problems import Failure
from raysync.sync.pushes import Pushes
from raysync.sync.server import serve
from raysync.sync.slow_clients import HEADER_BYTES, UNFINISHED_REQUESTS, UnfinishedRequests
from raysync.sync.webhook import PAYLOAD_MEBIBYTES, SECRET_VARIABLE, Webhook, read_secret
from tests.support.pushes import SECRET, ask, deliver, github, gitlab
from tests.support.waiting import eventually


@pytest.fixture
def pushed():
    return []


@pytest.fixture
def registry():
    return CollectorRegistry()


@pytest.fixture
def address(pushed, registry):
    webhook = Webhook(SECRET.encode(), lambda: pushed.append("push"), registry)
    with closing(serve("127.0.0.1:0", {"/healthz": lambda: None}, registry, webhook)) as server:
        yield server.address


def connect(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), timeout=30)


@pytest.mark.parametrize("headers", [github(), gitlab()], ids=["GitHub", "GitLab"])
def test_a_request_with_the_secret_is_a_push(address, pushed, headers):
    assert deliver(address, headers) == 202
    assert pushed == ["push"]


def test_a_request_without_the_secret_is_no_push_and_is_logged_once(address, pushed, registry, caplog):
    wrong = [{}, github("other"), github(payload=b"other"), gitlab(SECRET + "x"), gitlab(""), gitlab("café")]
    assert {deliver(address, headers) for headers in wrong} == {401}
    assert pushed == []
    assert registry.get_sample_value("raysync_webhooks_total", {"result": "unauthorized"}) == len(wrong)
    assert caplog.text.count("refused a webhook") == 1
    assert SECRET not in caplog.text


def test_a_payload_of_the_largest_size_is_accepted_whatever_it_holds(address):
    payload = b"\xff" * (PAYLOAD_MEBIBYTES << 20)
    assert deliver(address, github(payload=payload), payload) == 202


@pytest.mark.parametrize(
    ("length", "status"), [(str((PAYLOAD_MEBIBYTES << 20) + 1), 413), ("9" * 5000, 413), ("-1", 411), ("²", 411)]
)
def test_a_bad_length_is_refused_before_the_payload_is_read(address, pushed, length, status):
    assert deliver(address, gitlab() | {"Content-Length": length}, payload=None) == status
    assert pushed == []


def test_a_payload_that_ends_early_is_no_push(address, pushed):
    with connect(address) as client:
        client.sendall(f"POST /webhook HTTP/1.1\r\nX-Gitlab-Token: {SECRET}\r\nContent-Length: 9\r\n\r\n{{".encode())
        client.shutdown(socket.SHUT_WR)
        assert b" 400 " in client.recv(100)
    assert pushed == []


def test_headers_are_limited_in_size(address):
    assert deliver(address, gitlab() | {"Padding": "x" * HEADER_BYTES}, payload=None) == 431


def test_only_a_post_to_that_path_is_a_push(address, pushed):
    assert ask(address, "GET", "/webhook", headers=gitlab()) == 404
    assert ask(address, "POST", "/healthz", headers=gitlab()) == 404
    assert pushed == []


def test_without_a_secret_there_is_no_webhook(registry):
    with closing(serve("127.0.0.1:0", {}, registry)) as server:
        assert deliver(server.address, gitlab(""), payload=None) == 404


def test_unfinished_requests_shut_out_neither_probes_nor_pushes(address):
    with ExitStack() as stack:
        idle = [stack.enter_context(connect(address)) for _ in range(UNFINISHED_REQUESTS + 1)]
        assert ask(address, "GET", "/healthz") == 200
        assert deliver(address, github()) == 202
        idle[0].settimeout(1)
        assert idle[0].recv(1) == b""


def test_a_request_that_takes_too_long_is_cut_off_and_a_finished_one_is_not():
    (slow, slow_client), (finished, finished_client) = socket.socketpair(), socket.socketpair()
    with slow, slow_client, finished, finished_client:
        requests = UnfinishedRequests(seconds=-1)
        requests.add(slow)
        requests.add(finished)
        requests.discard(finished)
        requests.cut_off_overdue()
        finished.sendall(b"ok")
        assert (slow_client.recv(2), finished_client.recv(2)) == (b"", b"ok")


def test_the_secret_comes_from_the_variable_or_a_file_but_not_both(monkeypatch, tmp_path):
    (file := tmp_path / "secret").write_text("from-file\n")
    monkeypatch.setenv(SECRET_VARIABLE, " \n")
    assert read_secret(None) is None
    assert read_secret(str(file)) == b"from-file"
    monkeypatch.setenv(SECRET_VARIABLE, "from-variable\n")
    assert read_secret(None) == b"from-variable"
    with pytest.raises(Failure, match="both"):
        read_secret(str(file))


def test_a_secret_file_that_is_empty_or_missing_is_an_error_that_hides_its_name(monkeypatch, tmp_path):
    monkeypatch.delenv(SECRET_VARIABLE, raising=False)
    (tmp_path / "empty").write_text("\n")
    with pytest.raises(Failure, match="is empty"):
        read_secret(str(tmp_path / "empty"))
    with pytest.raises(Failure, match="No such file") as raised:
        read_secret(str(tmp_path / SECRET))
    assert SECRET not in str(raised.value)


class FakeSignal:
    def __init__(self, failures=0):
        self.failures, self.sent = failures, 0

    def listen(self, signalled):
        self.signalled = signalled

    def send(self):
        if self.failures:
            self.failures -= 1
            raise Failure("Kubernetes is down")
        self.sent += 1

    def close(self):
        pass


def test_pushes_during_the_gap_become_one_look_when_it_ends():
    looks = []

    def look():
        looks.append(time.monotonic())
        if len(looks) == 1:
            for _ in range(50):
                pushes.arrived()
        return True

    with closing(pushes := Pushes(signal := FakeSignal(), look, gap=0.2)):
        pushes.start()
        pushes.arrived()
        eventually(lambda: len(looks) == 2)
    assert looks[1] - looks[0] >= 0.19
    assert signal.sent == 0


def test_a_standby_passes_on_its_own_push_until_that_works_and_never_anothers(caplog):
    asked = []

    def standing_by():
        asked.append("asked")
        return False

    with closing(pushes := Pushes(signal := FakeSignal(failures=1), standing_by, gap=0.01)):
        pushes.start()
        pushes.arrived()
        eventually(lambda: signal.sent)
        for times in (3, 4):
            signal.signalled()
            eventually(lambda times=times: len(asked) == times)
    assert signal.sent == 1
    assert "Kubernetes is down" in caplog.text
