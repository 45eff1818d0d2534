"""What a kubeconfig or a pod says reaches every kind of request, and what is wrong with it is one clear line."""

import http.client
import json
import ssl

import pytest

from raysync.kube.client import Client
from raysync.kube.errors import Unreachable
from raysync.problems import Failure
from tests.integration.connecting.ways import arrivals
from tests.support.tls_server import HOST_NAME, Authority, EchoServer, as_data, write_kubeconfig


def test_the_first_file_of_a_list_wins(server, tmp_path, monkeypatch, cleanup):
    for name in ("staging", "prod"):
        cluster = {"server": f"{server.url}/{name}", "insecure-skip-tls-verify": True}
        write_kubeconfig(tmp_path / name, cluster, {"token": name}, name)
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/staging:{tmp_path}/prod")
    arrived = cleanup(Client.connect()).json("GET", "/version")
    assert (arrived["path"], arrived["authorization"]) == ("/staging/version", "Bearer staging")


def test_every_kind_of_request_impersonates(connect):
    user = {"token": "t", "as": "ada", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
    for arrived in arrivals(connect(user)):
        assert arrived["as"] == [
            ["impersonate-extra-x%2fy", "z"],
            ["impersonate-group", "a"],
            ["impersonate-group", "b"],
            ["impersonate-uid", "7"],
            ["impersonate-user", "ada"],
        ]


def test_an_impersonated_user_has_only_its_own_rights(sandbox, namespace, tmp_path, offline_raysync):
    cluster = {"server": sandbox.url, "certificate-authority": str(sandbox.ca_file)}
    config = write_kubeconfig(tmp_path / "config", cluster, {"token": sandbox.token, "as": "ada"}, namespace=namespace)
    assert 'User "ada" cannot' in offline_raysync("status", "--kubeconfig", config, expect=1).err


def test_a_client_certificate_is_followed_as_its_files_rotate(connect, authority, tmp_path):
    def rotate(name, *files):
        for file, pem in zip(files, authority.issue(name), strict=False):
            (tmp_path / file).write_text(pem)

    rotate("first", "crt", "key")
    client = connect({"client-certificate": "crt", "client-key": "key"})
    rotate("half-written", "crt")
    assert client.json("GET", "/version")["certificate"] == "first"
    rotate("second", "crt", "key")
    assert client.json("GET", "/version")["certificate"] == "second"


@pytest.mark.parametrize("cluster", [{}, {"tls-server-name": HOST_NAME}])
def test_an_authority_without_key_identifiers_is_accepted(connect, cluster):
    assert connect(cluster=cluster).json("GET", "/version")["path"] == "/version"


def test_the_strict_checks_of_newer_pythons_would_refuse_that_authority(server, authority):
    strict = ssl.create_default_context(cadata=authority.pem)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    with pytest.raises(ssl.SSLCertVerificationError):
        http.client.HTTPSConnection("127.0.0.1", server.port, context=strict).connect()


@pytest.mark.parametrize(
    "cluster",
    [
        {"certificate-authority-data": as_data(Authority().pem)},
        {"certificate-authority-data": None},
        {"tls-server-name": "other.invalid"},
    ],
)
def test_a_server_that_the_authority_does_not_vouch_for_is_sent_nothing(connect, server, cluster):
    with pytest.raises(Unreachable, match="certificate verify failed"):
        connect(cluster=cluster).json("GET", "/version")
    assert server.seen == []


class TestInAPod:
    @pytest.fixture(autouse=True)
    def account(self, tmp_path, server, authority, monkeypatch):
        (folder := tmp_path / "account").mkdir()
        for name, content in {"token": "the-pods", "ca.crt": authority.pem, "namespace": "home\n"}.items():
            (folder / name).write_text(content)
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
        return folder

    @pytest.mark.parametrize("kubeconfig", [None, "", "contexts: [{name: unused}]"])
    def test_the_service_account_is_used_if_no_server_is_configured(self, account, cleanup, tmp_path, kubeconfig):
        if kubeconfig is not None:
            (tmp_path / "no-kubeconfig").write_text(kubeconfig)
        client = cleanup(Client.connect())
        assert (client.namespace, client.target.context) == ("home", None)
        assert {each["authorization"] for each in arrivals(client)} == {"Bearer the-pods"}
        (account / "token").write_text("rotated")
        assert {each["authorization"] for each in arrivals(client)} == {"Bearer rotated"}

    def test_a_kubeconfig_comes_first_and_without_a_namespace_takes_the_pods(self, connect, monkeypatch):
        client = connect()
        assert (client.namespace, client.json("GET", "/version")["authorization"]) == ("home", "Bearer t")
        monkeypatch.setenv("POD_NAMESPACE", "told")
        assert connect().namespace == "told"

    def test_a_cluster_that_was_asked_for_is_never_replaced_by_the_pods(self, tmp_path):
        lost = {"current-context": "prod", "contexts": [{"name": "prod", "context": {"cluster": "prod"}}]}
        (tmp_path / "lost").write_text(json.dumps(lost))
        for kubeconfig, context in ((tmp_path / "missing", ""), ("", "prod"), (tmp_path / "lost", "")):
            with pytest.raises(Failure, match=r"does not exist|has no server"):
                Client.connect(str(kubeconfig), context)


def test_plain_http_carries_credentials_only_within_this_machine(connect, cleanup):
    plain = cleanup(EchoServer(None))
    assert connect(cluster={"server": plain.url}).json("GET", "/version")["authorization"] == "Bearer t"
    # The stand-in answers as a proxy too.
    remote = connect(cluster={"server": f"http://{HOST_NAME}", "proxy-url": plain.url})
    assert remote.json("GET", "/version")["authorization"] is None


@pytest.mark.parametrize(
    ("user", "cluster", "says"),
    [
        ({"token": "hunter2\n"}, {}, "the token holds a line break"),
        ({"token": ["hunter2"]}, {}, "users[0].user.token"),
        ({"token": "hunter2", "username": "me"}, {}, "both a token and a username"),
        ({"tokenFile": "gone"}, {}, "cannot read its tokenFile"),
        ({"token": "hunter2", "as-groups": ["admins"]}, {}, "but no `as`"),
        ({"client-certificate-data": as_data("hunter2")}, {}, "no client-key"),
        ({"client-certificate-data": as_data("a"), "client-key-data": as_data("hunter2")}, {}, "are not PEM"),
        ({"exec": {"command": "login", "apiVersion": "v0"}}, {}, "apiVersion is neither"),
        (None, {"certificate-authority-data": "a"}, "is not base64"),
        (None, {"certificate-authority-data": as_data("text")}, "not a certificate"),
        (None, {"insecure-skip-tls-verify": True}, "both a certificate authority and"),
        (None, {"server": "https://me:hunter2@host:port"}, "its server is not a URL"),
        (None, {"proxy-url": "ftp://me:hunter2@host"}, "its proxy-url is not of the form"),
        (None, {"proxy-url": "http://me:hunter2/x@host"}, "its proxy-url is not of the form"),
        (None, {"proxy-url": "http://me:22/hunter2@host"}, "its proxy-url is not of the form"),
    ],
)
def test_a_bad_setting_names_the_file_and_a_remedy_and_no_secret(connect, tmp_path, user, cluster, says):
    with pytest.raises(Failure) as raised:
        connect(user, cluster)
    [line] = str(raised.value).splitlines()
    assert says in line and str(tmp_path / "config") in line and raised.value.problems[0].remedy
    assert "hunter2" not in line


def test_a_file_that_is_not_yaml_is_not_quoted(tmp_path):
    (tmp_path / "config").write_text("users:\n- token: hunter2: x\n")
    with pytest.raises(Failure, match="config:2: the kubeconfig is not valid YAML") as raised:
        Client.connect(str(tmp_path / "config"))
    assert "hunter2" not in str(raised.value)
