"""How the dashboard is reached, and what becomes of answers that cannot be trusted."""

import base64
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from raysync.kube.client import Client
from raysync.kube.exec import ExecFailed, ExecResult, ExecUnavailable
from raysync.ray import dashboard, through_exec
from raysync.ray.dashboard import DashboardNotes, ask_ray
from raysync.spec import HEAD, Key, canonical, cluster_from
from raysync.state.activity import Answer
from raysync.state.pod import Pod
from tests.support.proxy import Drop, Reply, Stall

REFUSED_ADDRESS = Reply(400, {"kind": "Status", "message": "address not allowed"})


def page(rows=(), **fields):
    return {"result": True, "data": {"result": {"result": list(rows), **fields}}}


def reply_to(path):
    if "api/jobs/" in path:
        return [{"submission_id": "train", "status": "RUNNING"}]
    return page()


def wanting(token):
    """An intercept for a dashboard that takes only this token."""

    def intercept(request):
        if "/proxy/" not in request.path:
            return None
        if request.headers.get("X-Ray-Authorization") != f"Bearer {token}":
            return Reply(401, "Unauthorized")
        return Reply(200, reply_to(request.path))

    return intercept


def failing(failure):
    return lambda request: failure if "/proxy/" in request.path else None


class Inside(ThreadingHTTPServer):
    """The head's container: a dashboard on loopback, and an exec that runs its command on this machine."""

    request_queue_size = 32

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), InsideHandler)
        self.token, self.env = None, {"HOME": str(home), "PATH": os.defpath}
        self.failure = ExecUnavailable("no permission to get and create pods/exec")
        self.traffic = []

    def exec_in_pod(self, client, pod_key, container, argv, *, timeout):
        if self.failure:
            raise self.failure
        done = subprocess.run([sys.executable, *argv[1:]], env=self.env, capture_output=True, text=True, check=False)
        self.traffic += [*argv, done.stdout, done.stderr]
        return ExecResult(done.returncode, done.stdout, done.stderr)


class InsideHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        wanted = self.server.token and f"Bearer {self.server.token}"
        self.send_response_only(200 if self.headers["Authorization"] == wanted else 401)
        self.end_headers()
        self.wfile.write(json.dumps(reply_to(self.path)).encode())


@pytest.fixture
def inside(monkeypatch, tmp_path):
    with Inside(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setattr(through_exec, "exec_in_pod", server.exec_in_pod)
        yield server
        server.shutdown()


@pytest.fixture
def ask(proxy, namespace, inside, monkeypatch):
    monkeypatch.setattr(dashboard, "SECONDS", 2.0)
    client, head = Client.connect(str(proxy.kubeconfig)), Pod("ray-head", "uid", Key(namespace, "ray"), HEAD, "")
    notes = DashboardNotes()

    def ask(params=None, container=None, volumes=(), **spec):
        pod = {"containers": [{"name": "ray", "image": "ray:2.52.0", **(container or {})}], "volumes": list(volumes)}
        params = {"dashboard-port": str(inside.server_port), **(params or {})}
        spec["headGroupSpec"] = {"rayStartParams": params, "template": {"spec": pod}}
        manifest = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "ray"}, "spec": spec}
        return ask_ray(client, head, cluster_from(canonical(manifest, namespace)), notes)

    return ask


@pytest.fixture
def secret(kube, namespace):
    def create(key):
        data = {key: base64.b64encode(b"sesame\n").decode()}
        kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "ray"}, "data": data}, namespace)

    return create


def test_the_token_goes_in_rays_own_header_and_every_row_is_asked_for(ask, proxy, secret):
    secret("auth_token")
    proxy.intercept = wanting("sesame")

    assert ask(authOptions={"mode": "token"}).answer is Answer.KNOWN
    asked = [each for each in proxy.requests if "/proxy/" in each.path]
    assert {each.headers["X-Ray-Authorization"] for each in asked} == {"Bearer sesame"}
    assert {each.query["limit"] for each in asked if "/v0/" in each.path} == {"10000"}


def from_file(path, **mount):
    return {"env": [{"name": "RAY_AUTH_TOKEN_PATH", "value": path}], "volumeMounts": [{"name": "v", **mount}]}


@pytest.mark.parametrize(
    ("container", "volume"),
    [
        ({"env": [{"name": "RAY_AUTH_TOKEN", "value": "sesame"}]}, None),
        ({"env": [{"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": {"name": "ray", "key": "TOKEN"}}}]}, None),
        ({"envFrom": [{"prefix": "RAY_AUTH_", "secretRef": {"name": "ray"}}, {"configMapRef": {"name": "no"}}]}, None),
        (from_file("/auth/TOKEN", mountPath="/auth/"), {"secret": {"secretName": "ray"}}),
        (from_file("/token", mountPath="/token", subPath="TOKEN"), {"secret": {"secretName": "ray"}}),
        (
            from_file("/auth/a/b", mountPath="/auth"),
            {"projected": {"sources": [{"secret": {"name": "ray", "items": [{"key": "TOKEN", "path": "a/b"}]}}]}},
        ),
    ],
    ids=["value", "secretKeyRef", "envFrom", "file", "subPath", "projected"],
)
def test_without_exec_a_token_from_the_environment_is_found_in_the_spec(ask, proxy, secret, container, volume):
    secret("TOKEN")
    proxy.intercept = wanting("sesame")
    assert list(ask(container=container, volumes=[{"name": "v", **volume}] if volume else []).jobs) == ["train"]


def test_a_service_accounts_token_is_never_sent_to_a_pod(ask, proxy):
    stored = {"type": "kubernetes.io/service-account-token", "data": {"token": base64.b64encode(b"sesame").decode()}}
    proxy.intercept = lambda request: Reply(200, stored) if request.resource == "secrets" else wanting("x")(request)
    variable = {"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": {"name": "account", "key": "token"}}}

    activity = ask(container={"env": [variable]})
    assert activity.answer is Answer.FAILED
    assert "token" in activity.reason
    assert not any("X-Ray-Authorization" in each.headers for each in proxy.requests)


@pytest.mark.parametrize("source", ["RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "home"])
def test_with_exec_the_token_stays_in_the_pod(ask, proxy, inside, tmp_path, source):
    file = tmp_path / ".ray/auth_token" if source == "home" else tmp_path / "mounted/token"
    file.parent.mkdir()
    file.write_text("sesame\n")
    inside.env[source] = "sesame" if source == "RAY_AUTH_TOKEN" else str(file)
    inside.failure, inside.token, proxy.intercept = None, "sesame", wanting("sesame")

    assert list(ask().jobs) == ["train"]
    assert "sesame" not in "".join(inside.traffic)
    assert not any(each.resource == "secrets" for each in proxy.requests)


@pytest.mark.parametrize("failure", [Stall(), Reply(503), REFUSED_ADDRESS], ids=["silent", "503", "refused"])
def test_a_proxy_that_does_not_reach_the_head_is_tried_once(ask, proxy, inside, failure):
    inside.failure, proxy.intercept = None, failing(failure)
    assert [list(ask().jobs) for _ in range(3)] == [["train"]] * 3
    assert len(proxy.requests) == 1


def test_a_dashboard_on_loopback_is_read_from_inside_and_is_sent_no_token_unless_it_asks(ask, proxy, inside):
    inside.failure, inside.env["RAY_AUTH_TOKEN"] = None, "unused"
    assert list(ask({"dashboard-host": "127.0.0.1"}).jobs) == ["train"]
    assert not proxy.requests


def test_the_proxy_is_tried_again_when_exec_stops_working(ask, proxy, inside):
    inside.failure, proxy.intercept = None, failing(Reply(503))
    assert ask().answer is Answer.KNOWN
    inside.failure, proxy.intercept = ExecUnavailable("forbidden"), failing(None)
    assert ask().answer is Answer.FAILED
    proxy.intercept = lambda request: Reply(200, reply_to(request.path))
    assert ask().answer is Answer.KNOWN


@pytest.mark.parametrize(
    ("from_proxy", "from_exec", "answer"),
    [
        (REFUSED_ADDRESS, ExecUnavailable("no permission"), Answer.UNREACHABLE),
        (REFUSED_ADDRESS, ExecFailed("no permission to wait"), Answer.FAILED),
        (Reply(503, "dial\nhttps://me:hunter2@proxy"), ExecUnavailable("no permission"), Answer.FAILED),
    ],
)
def test_the_reason_says_what_must_reach_what(ask, proxy, inside, from_proxy, from_exec, answer):
    inside.failure, proxy.intercept = from_exec, failing(from_proxy)
    activity = ask()
    assert activity.answer is answer
    assert f"the API server must be able to reach port {inside.server_port} of pod ray-head" in activity.reason
    assert "pods/exec (no permission" in activity.reason
    assert "hunter2" not in activity.reason
    assert "\n" not in activity.reason


@pytest.mark.parametrize(
    "failure",
    [
        Reply(401, "no token"),
        Reply(403, "wrong token"),
        Reply(503),
        Reply(200, "<html>"),
        Reply(200, {"result": False, "msg": "the GCS is down"}),
        Reply(200, page(partial_failure_warning="a node did not answer")),
        Reply(200, page([{}] * 10_000)),
        Drop(),
        Stall(),
    ],
    ids=["401", "403", "503", "html", "refused", "partial", "truncated", "cut", "silent"],
)
def test_anything_but_a_whole_answer_is_a_failure(ask, proxy, failure):
    proxy.intercept = failing(failure)
    activity = ask()
    assert activity.answer is Answer.FAILED
    assert activity.reason
