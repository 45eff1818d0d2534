"""Chooses the proxy for a server, and opens pools of connections through it."""

import base64
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class BadProxy(Exception):
    """The address of the proxy is not valid. The message quotes no credential."""


@dataclass(frozen=True, slots=True)
class Proxy:
    scheme: str
    # HOST:PORT. The user and password are kept apart, so that no library's error can quote them.
    address: str
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.address}"


def choose_proxy(server: str, proxy_url: str, variables: Mapping[str, str]) -> Proxy | None:
    """The kubeconfig's `proxy_url` holds for any server. The environment's proxy has exceptions."""
    if proxy_url:
        return _parse(proxy_url, "its proxy-url")

    def variable(name: str) -> str:
        return variables.get(name) or variables.get(name.lower(), "")

    parts = urlsplit(server)
    host, port = parts.hostname or "", parts.port or _PORTS[parts.scheme]
    name = f"{parts.scheme.upper()}_PROXY"
    if not (url := variable(name)) or is_loopback(host):
        return None
    if any(_exempts(rule.strip(), host, port) for rule in variable("NO_PROXY").lower().split(",")):
        return None
    return _parse(url if "://" in url else f"http://{url}", f"${name}")


def is_loopback(host: str) -> bool:
    address = _ip(host)
    return address.is_loopback if address else host == "localhost"


def open_pool(proxy: Proxy | None, tls: ssl.SSLContext, server_name: str, size: int) -> urllib3.PoolManager:
    """`server_name`, if there is one, is what the server's certificate must name."""
    options: dict[str, Any] = {"ssl_context": tls, "cert_reqs": tls.verify_mode, "maxsize": size}
    if server_name:
        options["server_hostname"] = server_name
    if not proxy:
        return _DirectManager(**options)
    if proxy.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # kubectl always lets the proxy look the server's name up, which is what the "h" asks for.
        return SOCKSProxyManager(f"socks5h://{proxy.address}", proxy.username, proxy.password, **options)
    headers = {}
    if proxy.username or proxy.password:
        login = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
        headers["Proxy-Authorization"] = f"Basic {login}"
    return _HttpProxyManager(str(proxy), proxy_headers=headers, proxy_ssl_context=tls, **options)


class _DirectManager(urllib3.PoolManager):
    """urllib3's own encodes a query twice, a byte at a time. That of pods/exec holds a whole script."""

    def urlopen(  # type: ignore[override]
        self, method: str, url: str, redirect: bool = True, **options: Any
    ) -> urllib3.BaseHTTPResponse:
        address, _, query = url.partition("?")
        if redirect or not query or "#" in url:
            return super().urlopen(method, url, redirect, **options)
        target = f"{urllib3.util.parse_url(address).request_uri}?{query}"
        return self.connection_from_url(address).urlopen(method, target, redirect=False, **options)


class _HttpProxyManager(urllib3.ProxyManager):
    """For a plain HTTP server urllib3's own would join repeated headers, and make one group of two to impersonate."""

    urlopen = urllib3.PoolManager.urlopen


def _parse(url: str, setting: str) -> Proxy:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or _PORTS[parts.scheme]
    except (ValueError, KeyError):
        host = None
    # An "@" after the host means that a password was cut short at a "/", "?" or "#".
    if not host or "@" in parts.path + parts.query + parts.fragment:
        form = "http://, https:// or socks5://[USER:PASSWORD@]HOST:PORT, with the password percent-encoded"
        raise BadProxy(f"{setting} is not of the form {form}")
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return Proxy(parts.scheme, address, unquote(parts.username or ""), unquote(parts.password or ""))


def _exempts(rule: str, host: str, port: int) -> bool:
    """Whether one item of $NO_PROXY covers the server."""
    if rule == "*":
        return True
    address = _ip(host)
    if "/" in rule:
        try:
            return address is not None and address in ip_network(rule, strict=False)
        except ValueError:
            return False
    if ":" in rule and not _ip(rule):
        rule, _, only_port = rule.rpartition(":")
        if only_port not in ("", str(port)):
            return False
    if address:
        return address == _ip(rule.strip("[]"))
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return bool(rule) and (host == rule or host.endswith(f".{rule}"))


def _ip(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(text)
    except ValueError:
        return None
