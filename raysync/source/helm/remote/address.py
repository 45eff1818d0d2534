"""The address of a chart repository or registry, and whether --allow-chart-repo covers it."""

import re

from msgspec import Struct

_DEFAULT_PORTS = {"http": 80, "https": 443, "oci": 443}
_URL = re.compile(
    r"(?P<scheme>https?|oci)://(?P<host>[a-z0-9][a-z0-9._-]*|\[[0-9a-f:]+\])(?::(?P<port>\d{1,5}))?(?P<path>/.*)?",
    re.ASCII | re.IGNORECASE | re.DOTALL,
)
# No "%", ";" or "\": servers differ on whether those can spell "..".
_SEGMENT = re.compile(r"[\w.~+@=-]+", re.ASCII)


class BadAddress(Exception):
    """The message does not quote the address, which may hold a password."""


class Address(Struct, frozen=True):
    scheme: str
    # With the port, unless that is the scheme's own.
    host: str
    segments: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Address":
        if re.match(r"\w+://[^/]*@", text):
            raise BadAddress("has a user or password in it, which belong in RAYSYNC_CHART_LOGINS")
        found = _URL.fullmatch(text)
        if not found or not 0 < int(found["port"] or 1) < 1 << 16:
            raise BadAddress("is not of the form https://HOST/PATH, http://HOST/PATH or oci://HOST/PATH")
        segments = tuple((found["path"] or "").rstrip("/").split("/")[1:])
        if any(not _SEGMENT.fullmatch(each) or not each.strip(".") for each in segments):
            raise BadAddress('has "..", "//", a query or an escape in its path')
        scheme, host = found["scheme"].lower(), found["host"].lower()
        if found["port"] and int(found["port"]) != _DEFAULT_PORTS[scheme]:
            host += f":{int(found['port'])}"
        return cls(scheme, host, segments)

    def covers(self, other: "Address") -> bool:
        """Whole segments count, so /charts does not cover /charts-old."""
        is_same_server = (self.scheme, self.host) == (other.scheme, other.host)
        return is_same_server and other.segments[: len(self.segments)] == self.segments

    def child(self, name: str) -> "Address":
        return Address(self.scheme, self.host, (*self.segments, name))

    def __str__(self) -> str:
        return "/".join((f"{self.scheme}://{self.host}", *self.segments))
