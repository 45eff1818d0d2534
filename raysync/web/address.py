"""Where the view listens, and under which names it answers."""

import ipaddress
import re
import socket
from collections.abc import Iterable

from msgspec import Struct

from raysync.problems import Failure

_LABEL = r"[a-z0-9_-]{1,63}"
_HOST_AND_PORT = re.compile(rf"(?P<host>\[[0-9a-f:.]+\]|{_LABEL}(?:\.{_LABEL})*\.?|)(?::(?P<port>[0-9]{{1,5}}))?")


class Address(Struct, frozen=True):
    # In lower case, and an IPv6 address without its brackets. Empty for every interface.
    host: str
    port: int | None

    @classmethod
    def parse(cls, text: str) -> "Address | None":
        """Reads HOST, HOST:PORT or :PORT, so that all spellings of one host come out the same."""
        match = _HOST_AND_PORT.fullmatch(text.lower())
        if not match or int(match["port"] or 0) > 65535:
            return None
        host = match["host"].removesuffix(".")
        if host.startswith("["):
            try:
                host = str(ipaddress.IPv6Address(host[1:-1]))
            except ValueError:
                return None
        return cls(host, int(match["port"]) if match["port"] else None)


class AllowedHosts:
    """The names in a Host header that are answered.

    Another site can point its own name at this server and so read it through a visitor's browser, but it cannot choose
    the Host header. The port is not compared: forwarding and proxies change it.
    """

    def __init__(self, listen: str, names: Iterable[str], option: str) -> None:
        self.option = option
        self._names = {"localhost", *(_host_of(name, option) for name in names)}
        if (own := Address.parse(listen)) and own.host:
            self._names.add(own.host)

    def __contains__(self, host: str) -> bool:
        return host in self._names or _is_loopback(host)


def listen_on(text: str, option: str) -> socket.socket:
    """`option` is the one that gave the address, for errors."""
    address = Address.parse(text)
    if address is None or address.port is None:
        raise Failure(
            f"{option} {text!r} is not an address",
            "Write HOST:PORT, such as 127.0.0.1:8270 or [::1]:8270, or :PORT for every interface.",
        )
    both_families = address.host in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both_families or ":" in address.host else socket.AF_INET
    listener = socket.socket(family)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if both_families:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        listener.bind((address.host, address.port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise Failure(f"cannot listen on {text}: {error.strerror}", f"Choose another address with {option}.") from None
    return listener


def url_of(listener: socket.socket) -> str:
    """What to open on this machine."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def exposure_of(listener: socket.socket) -> str | None:
    """A warning, if other machines can connect."""
    host, port = listener.getsockname()[:2]
    if _is_loopback(host):
        return None
    where = "every interface" if ipaddress.ip_address(host).is_unspecified else host
    return (
        f"the web view has no login, and whoever can reach port {port} on {where} can read it. "
        "Put an authenticating proxy before it, or listen on 127.0.0.1"
    )


def _host_of(name: str, option: str) -> str:
    address = Address.parse(name) or Address.parse(f"[{name}]")
    if address is None or not address.host:
        raise Failure(
            f"{option} {name!r} is not a host name",
            "Write one name as in the browser's address, such as raysync.example.com, with no scheme, path or *.",
        )
    return address.host


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
