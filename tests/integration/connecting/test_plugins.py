"""A credential plugin runs once for each expiry and again after a 401, and the Lease never waits for it."""

import base64
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.kube.lease import Lease, Timing
from raysync.problems import Failure
from raysync.state.labels import Owner
from tests.integration.connecting.ways import WAYS, arrivals
from tests.support.tls_server import as_data, write_kubeconfig
from tests.support.waiting import eventually

V1 = "client.authentication.k8s.io/v1"
SCRIPT = """
import datetime, json, os, pathlib, sys, time
folder = pathlib.Path(sys.argv[0]).parent
with open(folder / "runs", "a") as runs:
    print(json.dumps({"pid": os.getpid(), "info": json.loads(os.environ["KUBERNETES_EXEC_INFO"])}), file=runs)
answers = json.loads((folder / "answers").read_text())
answer = answers[min(len((folder / "runs").read_text().splitlines()), len(answers)) - 1]
time.sleep(answer.pop("sleep", 0))
if "lasts" in answer:
    expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=answer.pop("lasts"))
    answer["expirationTimestamp"] = expiry.isoformat()
print(answer.get("raw") or json.dumps({"kind": "ExecCredential", "apiVersion": sys.argv[1], "status": answer}))
sys.exit(answer.get("exit", 0))
"""


class FakePlugin:
    def __init__(self, folder):
        self.folder = folder

    def answering(self, *answers, **settings):
        """A user whose plugin gives these in turn, and then the last again."""
        (self.folder / "plugin.py").write_text(SCRIPT)
        (self.folder / "answers").write_text(json.dumps(answers))
        command = {"command": sys.executable, "args": ["-S", str(self.folder / "plugin.py"), V1]}
        return {"exec": {"apiVersion": V1, "interactiveMode": "Never", **command, **settings}}

    @property
    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines()]


@pytest.fixture
def plugin(tmp_path):
    return FakePlugin(tmp_path)


def is_running(pid):
    return os.path.exists(f"/proc/{pid}")


@pytest.mark.parametrize("expiry", [{}, {"lasts": 240}, {"expirationTimestamp": "0001-01-01T00:00:00Z"}])
def test_a_token_is_used_for_as_long_as_it_lasts(connect, plugin, expiry):
    client = connect(plugin.answering({"token": "a", **expiry}))
    assert {each["authorization"] for _ in range(3) for each in arrivals(client)} == {"Bearer a"}
    assert len(plugin.runs) == 1


def test_requests_that_find_the_token_expired_share_one_run(connect, plugin):
    client = connect(plugin.answering({"token": "a", "lasts": 1}, {"token": "b", "lasts": 600}))
    time.sleep(1.1)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: WAYS["plain"](client)["authorization"], range(16))) == {"Bearer b"}
    assert len(plugin.runs) == 2


@pytest.mark.parametrize("way", WAYS)
def test_a_refused_request_is_sent_again_with_a_new_token(connect, plugin, server, way):
    client = connect(plugin.answering({"token": "revoked", "lasts": 600}, {"token": "b"}))
    server.refuses = lambda request: request["authorization"] == "Bearer revoked"
    assert WAYS[way](client)["authorization"] == "Bearer b"
    assert len(plugin.runs) == 2


def test_a_server_that_refuses_every_token_does_not_cost_a_run_for_each_request(connect, plugin, server):
    client = connect(plugin.answering(*({"token": str(number)} for number in range(30))))
    server.refuses = lambda request: True
    for _ in range(20):
        with pytest.raises(ApiError, match="Log in"):
            WAYS["plain"](client)
    assert len(plugin.runs) <= 4


def test_a_401_from_rays_dashboard_does_not_run_the_plugin(connect, plugin, server):
    client = connect(plugin.answering({"token": "a"}, {"token": "b"}))
    server.replies["/api/v1/namespaces/ns/pods/a/proxy"] = (401, "Unauthorized: Missing authentication token")
    with pytest.raises(ApiError):
        WAYS["pod proxy"](client)
    assert len(plugin.runs) == 1


@pytest.mark.parametrize("why", ["expired", "refused"])
def test_a_client_certificate_is_renewed_on_every_connection(connect, plugin, server, authority, why):
    first, second = (
        dict(zip(("clientCertificateData", "clientKeyData"), authority.issue(name), strict=True))
        for name in ("first", "second")
    )
    client = connect(plugin.answering(first | {"lasts": 2 if why == "expired" else 600}, second))
    assert WAYS["plain"](client)["certificate"] == "first"
    if why == "expired":
        time.sleep(2)
    else:
        server.refuses = lambda request: request["certificate"] == "first"
    assert {each["certificate"] for each in arrivals(client)} == {"second"}
    assert len(plugin.runs) == 2


def test_the_lease_is_kept_while_the_plugin_hangs_and_closing_ends_it(sandbox, namespace, plugin, tmp_path, cleanup):
    user = plugin.answering({"token": sandbox.token, "lasts": 1}, {"sleep": 120})
    cluster = {"server": sandbox.url, "certificate-authority": str(sandbox.ca_file)}
    client = cleanup(Client.connect(str(write_kubeconfig(tmp_path / "config", cluster, user))))
    lease = cleanup(Lease(client, Owner("app", namespace), "test", Timing(4, 3, 0.2)))
    assert lease.acquire(lambda: True)

    time.sleep(4.5)
    assert lease.held
    _, hanging = plugin.runs
    assert is_running(hanging["pid"])
    client.close()
    eventually(lambda: not is_running(hanging["pid"]))


def test_the_plugin_is_told_of_the_cluster_if_it_asks(connect, plugin, server, authority):
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    connect(plugin.answering({"token": "a"}, provideClusterInfo=True), {"extensions": [extension]})
    cluster = {"server": server.url, "certificate-authority-data": as_data(authority.pem), "config": {"audience": "a"}}
    spec = {"interactive": False, "cluster": cluster}
    assert plugin.runs[0]["info"] == {"kind": "ExecCredential", "apiVersion": V1, "spec": spec}


@pytest.mark.parametrize(
    ("answer", "settings", "says"),
    [
        ({"token": "hunter2", "exit": 3}, {}, "exited with status 3"),
        ({"raw": "hunter2"}, {}, "no ExecCredential"),
        ({"raw": '{"apiVersion": "v9", "status": {"token": "hunter2"}}'}, {}, "its apiVersion is not"),
        ({}, {}, "neither a token nor"),
        ({"token": "hunter2\n"}, {}, "line break"),
        ({"clientKeyData": "hunter2"}, {}, "not PEM"),
        ({}, {"command": "./absent", "installHint": "Get it from\nyour admin."}, "Get it from your admin."),
        ({"sleep": 60}, {}, "did not end within"),
    ],
)
def test_a_plugin_that_fails_is_one_line_without_its_output(connect, plugin, monkeypatch, answer, settings, says):
    if "sleep" in answer:
        monkeypatch.setattr("raysync.kube.access.plugin.LIMIT_SECONDS", 0.2)
    with pytest.raises(Failure, match="the kubeconfig's credential plugin failed") as raised:
        connect(plugin.answering(answer, **settings))
    [line] = str(raised.value).splitlines()
    assert says in line and "hunter2" not in line


def test_a_refusal_after_the_plugin_has_failed_blames_the_plugin(connect, plugin, server):
    client = connect(plugin.answering({"token": "a"}, {"exit": 1}))
    server.refuses = lambda request: True
    with pytest.raises(Failure, match="exited with status 1"):
        WAYS["plain"](client)


def test_an_oidc_auth_provider_is_refreshed_once_and_only_at_a_verified_issuer(connect, server, authority):
    def id_token(seconds):
        claims = json.dumps({"exp": int(time.time() + seconds)}).encode()
        return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.e30"

    fresh = id_token(240)
    server.replies["/.well-known/openid-configuration"] = (200, {"token_endpoint": f"{server.url}/token"})
    server.replies["/token"] = (200, {"access_token": "a", "id_token": fresh, "refresh_token": "next"})
    config = {"idp-issuer-url": server.url, "client-id": "c", "id-token": id_token(-10), "refresh-token": "r"}
    with pytest.raises(Failure, match='auth-provider "oidc" gave no token'):
        connect({"auth-provider": {"name": "oidc", "config": config}})
    assert server.seen == []

    config["idp-certificate-authority-data"] = as_data(authority.pem)
    client = connect({"auth-provider": {"name": "oidc", "config": config}})
    assert {each["authorization"] for each in arrivals(client)} == {f"Bearer {fresh}"}
    assert [each["path"] for each in server.seen].count("/token") == 1
