"""GET requests for one chart: bounded in size and time, with each login kept to its own host."""

import hashlib
import os
import ssl
import time
from collections.abc import Sequence
from http import HTTPStatus
from urllib.parse import urljoin

import certifi
import urllib3
from msgspec import Struct

from raysync import limits
from raysync.masking.known import mask_outside_text
from raysync.proxies import BadProxy, choose_proxy, open_pool
from raysync.source.helm.remote import logins
from raysync.source.helm.remote.address import Address, BadAddress
from raysync.text import one_line

CA_VARIABLE = "RAYSYNC_CHART_CA_FILE"
_REDIRECTS = 5
_PIECE_BYTES = 1 << 16
_TRY_AGAIN = "Check the address, the network and any proxy, and try again."


class Unavailable(Exception):
    """The chart could not be had this time."""

    def __init__(self, cause: str, remedy: str = _TRY_AGAIN) -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy


class Refused(Unavailable):
    """The server answered with an error. `challenge` is how it asks for a login."""

    def __init__(self, url: str, status: int, challenge: str) -> None:
        remedy = _TRY_AGAIN
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            host = origin_of(url).removeprefix("https://")
            remedy = f"If it is private, put a valid USER:PASSWORD@{host} in {logins.VARIABLE}."
        elif status == HTTPStatus.NOT_FOUND:
            remedy = "Check the repository, and the chart's name and version."
        super().__init__(f"{shown(url)} answered {status}", remedy)
        self.url, self.status, self.challenge = url, status, challenge


class Reply(Struct, frozen=True):
    # After any redirects.
    url: str
    data: bytes


class Downloader:
    """Its requests share one deadline."""

    def __init__(self, repository: Address, allowed: Sequence[Address]) -> None:
        self._allowed = allowed
        self._home = logins.origin("http" if repository.scheme == "http" else "https", repository.host)
        self._logins = logins.authorizations()
        self._tls = _tls_context()
        self._deadline = time.monotonic() + limits.CHART_FETCH_SECONDS

    def get(self, url: str, limit: int, accept: str = "*/*", token: str | None = None) -> Reply:
        """`token` takes the place of the login for the repository's own host."""
        for _ in range(_REDIRECTS + 1):
            origin = origin_of(url)
            if origin.startswith("http://") and not self.is_trusted(url):
                cause = f"the repository points to {shown(url)}, which is elsewhere and not encrypted"
                raise Unavailable(cause, f"If you trust it, add --allow-chart-repo {origin}")
            headers = {"Accept": accept, "User-Agent": "raysync"}
            if token and origin == self._home:
                headers["Authorization"] = f"Bearer {token}"
            # Without the trust, one registry could name another's token server, and be handed a token for that one.
            elif origin in self._logins and self.is_trusted(url):
                headers["Authorization"] = self._logins[origin]
            reply, data = self._request(url, headers, limit)
            if reply.status == HTTPStatus.OK:
                return Reply(url, data)
            if not (target := reply.get_redirect_location()):
                raise Refused(url, reply.status, reply.headers.get("WWW-Authenticate", ""))
            url = joined(url, target)
        raise Unavailable(f"the repository redirects more than {_REDIRECTS} times")

    def is_trusted(self, url: str) -> bool:
        """Whether it is on the repository's own host, or is allowed itself."""
        if origin_of(url) == self._home:
            return True
        try:
            address = Address.parse(url.partition("?")[0])
        except BadAddress:
            return False
        return any(prefix.covers(address) for prefix in self._allowed)

    def _request(self, url: str, headers: dict[str, str], limit: int) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        try:
            with open_pool(choose_proxy(url, "", os.environ), self._tls, "", 1) as pool:
                timeout = min(limits.CHART_SILENCE_SECONDS, self._seconds_left(url))
                with pool.request(
                    "GET", url, headers=headers, timeout=timeout, retries=False, redirect=False, preload_content=False
                ) as reply:
                    assert isinstance(reply, urllib3.BaseHTTPResponse)
                    return reply, self._body(reply, url, limit) if reply.status == HTTPStatus.OK else b""
        except BadProxy as error:
            raise Unavailable(str(error), "Correct the variable.") from None
        except urllib3.exceptions.SSLError as error:
            remedy = f"If it has a private certificate authority, name that in {CA_VARIABLE}."
            raise Unavailable(f"no secure connection to {origin_of(url)}: {_reason(error)}", remedy) from None
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise Unavailable(f"no answer from {origin_of(url)}: {_reason(error)}") from None

    def _body(self, reply: urllib3.BaseHTTPResponse, url: str, limit: int) -> bytes:
        data = bytearray()
        # Not decoded: some servers call a chart's own compression its Content-Encoding.
        while piece := reply.read1(_PIECE_BYTES, decode_content=False):
            data += piece
            if len(data) > limit:
                cause = f"{shown(url)} is larger than {limit / limits.MIB:g} MiB"
                raise Unavailable(cause, "Keep the chart in the source instead.")
            self._seconds_left(url)
        return bytes(data)

    def _seconds_left(self, url: str) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise Unavailable(f"{shown(url)} did not arrive in {limits.CHART_FETCH_SECONDS:g} s")
        return left


def check_digest(data: bytes, digest: str, promised_by: str) -> None:
    actual = hashlib.sha256(data).hexdigest()
    if actual != digest.lower().removeprefix("sha256:"):
        cause = f"its archive has the SHA-256 digest {actual}, and {promised_by} says {one_line(digest, 80)}"
        raise Unavailable(cause, "It is damaged or was replaced. Tell the repository's owner.")


def joined(base: str, reference: str) -> str:
    try:
        return urljoin(base, reference)
    except ValueError:
        raise Unavailable("the repository points to an address that is not valid") from None


def origin_of(url: str) -> str:
    """Read by the parser that will make the request, so that the two cannot disagree about the host."""
    try:
        parts = urllib3.util.parse_url(url)
    except ValueError:
        parts = urllib3.util.Url()
    if parts.scheme not in ("http", "https") or not parts.netloc or parts.auth is not None:
        raise Unavailable("the repository points to an address that is not plain http or https", "Tell its owner.")
    return logins.origin(parts.scheme, parts.netloc)


def shown(url: str) -> str:
    """Without the query, which holds the signature of a signed link."""
    return one_line(mask_outside_text(url.partition("?")[0]), 200)


def _reason(error: BaseException) -> str:
    """The innermost error, since urllib3's own repeat the whole URL."""
    while inner := error.__cause__ or next((each for each in error.args if isinstance(each, BaseException)), None):
        error = inner
    reason = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)
    return one_line(mask_outside_text(reason), 200)


def _tls_context() -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_default_certs()
    tls.load_verify_locations(ssl.get_default_verify_paths().cafile or certifi.where())
    if file := os.environ.get(CA_VARIABLE):
        try:
            tls.load_verify_locations(file)
        except OSError:
            raise Unavailable(f"${CA_VARIABLE} names no file of certificates in PEM", "Correct the variable.") from None
    return tls
