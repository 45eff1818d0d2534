"""Which proxy a server is reached through, by Go's rules."""

import pytest

from raysync.proxies import choose_proxy


def chosen(server, proxy_url="", **variables):
    proxy = choose_proxy(server, proxy_url, variables)
    return proxy and str(proxy)


def test_the_variable_goes_by_the_servers_scheme_and_capitals_come_first():
    variables = {"HTTPS_PROXY": "a:1", "https_proxy": "b:2", "http_proxy": "socks5://me:pw@c", "ALL_PROXY": "d:4"}
    assert chosen("https://api.example", **variables) == "http://a:1"
    assert chosen("http://api.example", **variables) == "socks5://c:1080"
    assert chosen("https://api.example", ALL_PROXY="d:4", HTTP_PROXY="c:3") is None


def test_the_kubeconfigs_proxy_has_no_exceptions():
    assert chosen("https://localhost", "http://[::1]:3", HTTPS_PROXY="a:1", NO_PROXY="*") == "http://[::1]:3"


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("localhost", "", True),
        ("127.0.0.2:6443", "", True),
        ("[::1]", "", True),
        ("api.example", "", False),
        ("api.example", "*", True),
        ("api.example", "other, API.example", True),
        ("api.example", "example", True),
        ("api.example", "ample", False),
        ("api.example", ".api.example", False),
        ("api.example", "*.example", True),
        ("api.example", "example:443", True),
        ("api.example:6443", "example:443", False),
        ("10.96.0.1", "10.0.0.0/8", True),
        ("10.96.0.1", "10.0.0.0/16,not/cidr,.0.1", False),
        ("10.96.0.1", "10.96.0.1:443", True),
        ("[fd00::1]", "fd00:0::1", True),
        ("[fd00::1]", "[fd00::1]:443", True),
        ("[fd00::1]", "10.0.0.0/8", False),
    ],
)
def test_loopback_and_no_proxy_are_reached_directly(host, no_proxy, is_direct):
    assert (chosen(f"https://{host}", HTTPS_PROXY="a:1", no_proxy=no_proxy) is None) == is_direct
