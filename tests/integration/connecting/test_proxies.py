"""Every kind of request goes through an HTTP, HTTPS or SOCKS proxy, whose password is never shown."""

from urllib.parse import quote

import pytest

from raysync.problems import Failure
from tests.integration.connecting.ways import WAYS, arrivals
from tests.support.forward_proxy import ForwardProxy
from tests.support.tls_server import HOST_NAME, EchoServer

LOGIN = ("me@corp", "hunter2/:@%")
IN_URL = f"{quote(LOGIN[0], safe='')}:{quote(LOGIN[1], safe='')}@"


@pytest.fixture(params=["http", "https", "socks5"])
def start_proxy(request, server, authority, tmp_path, cleanup):
    return lambda login: cleanup(ForwardProxy(request.param, server.port, login, authority.server_context(tmp_path)))


@pytest.mark.parametrize("login", [None, LOGIN])
def test_every_kind_of_request_goes_through_the_proxy_which_looks_the_name_up(connect, start_proxy, login):
    proxy = start_proxy(login)
    url = f"{proxy.scheme}://{IN_URL if login else ''}{proxy.address}"
    client = connect(cluster={"server": f"https://{HOST_NAME}", "proxy-url": url})
    assert {each["authorization"] for each in arrivals(client)} == {"Bearer t"}
    assert set(proxy.asked_for) == {HOST_NAME}


def test_the_environment_names_a_proxy_too(connect, start_proxy, monkeypatch):
    proxy = start_proxy(LOGIN)
    monkeypatch.setenv("HTTPS_PROXY", f"{proxy.scheme}://{IN_URL}{proxy.address}")
    assert connect(cluster={"server": f"https://{HOST_NAME}"}).json("GET", "/version")["path"] == "/version"
    assert proxy.asked_for == [HOST_NAME]


def test_a_wrong_password_names_the_proxy_and_is_not_shown(connect, start_proxy):
    proxy = start_proxy(("me", "another"))
    client = connect(cluster={"proxy-url": f"{proxy.scheme}://{IN_URL}{proxy.address}"})
    said = {}
    for name, way in WAYS.items():
        with pytest.raises(Failure) as raised:
            way(client)
        said[name] = str(raised.value)
    assert f"through the proxy {proxy.scheme}://{proxy.address}" in said["plain"]
    assert "authentication" in said["plain"].lower()
    assert "hunter2" not in str(said)


def test_groups_stay_apart_on_the_way_to_a_plain_http_server(connect, cleanup):
    proxy = cleanup(ForwardProxy("http", cleanup(EchoServer(None)).port, LOGIN))
    cluster = {"server": f"http://{HOST_NAME}:80", "proxy-url": f"http://{IN_URL}{proxy.address}"}
    arrived = connect({"as": "ada", "as-groups": ["a", "b"]}, cluster).json("GET", "/version")
    assert [value for _, value in arrived["as"]] == ["a", "b", "ada"]
