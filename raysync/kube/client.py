"""Requests to the API server, as raw JSON, with bounded concurrency, retries and the Lease check before each write."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote_plus, urlencode, urlsplit

import urllib3

from raysync import __version__, json_codec
from raysync.backoff import Backoff
from raysync.document import Json
from raysync.kube.access.credentials import Credential
from raysync.kube.access.profile import BadSetting
from raysync.kube.connection import Connection, connect
from raysync.kube.errors import ApiError, Unreachable
from raysync.kube.paging import collect_pages
from raysync.kube.slots import Slots
from raysync.kube.slow_writes import SlowWrites
from raysync.problems import Failure
from raysync.state.kinds import Kind, api_root
from raysync.state.target import Target
from raysync.text import one_line

T = TypeVar("T")
Query = Mapping[str, str]
# Returns the seconds for which this process may still write, or raises LeaseLost.
Guard = Callable[[], float]
# Parses only what is needed of a page, or returns None if it cannot.
Skim = Callable[[bytes], Json | None]

MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
DEFAULT_CONCURRENCY = 16
PAGE_SIZE = 500
REQUEST_SECONDS = 30.0
CONNECT_SECONDS = 3.0
WATCH_SECONDS = (65, 80)
_WATCH_GRACE_SECONDS = 10
_THROTTLED_ATTEMPTS = 10
_ERROR_BYTES = 1 << 16
_GUARD_POLL_SECONDS = 0.1
_RETRYING = Backoff(first=0.4, longest=5.0)
# The scripts of pods/exec are long, and the same for every pod.
_quoted = lru_cache(maxsize=64)(quote_plus)
_VERBS = {"GET": "read", "POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}


class Client:
    def __init__(self, connection: Connection, concurrency: int = DEFAULT_CONCURRENCY) -> None:
        self.namespace = connection.namespace
        self.target = Target(connection.context and one_line(connection.context), one_line(connection.url))
        self.authority_digest = connection.authority_digest
        self.concurrency = concurrency
        self._connection, self._credentials = connection, connection.credentials
        self._slots = Slots(concurrency)
        # A pod may take long to answer, or never do, and must keep no write waiting.
        self._pod_slots = Slots(concurrency)
        self._streams: set[urllib3.BaseHTTPResponse] = set()
        self.slow_writes = SlowWrites()
        self._closed = False
        self._quiet_until = 0.0
        self._has_answered = False
        # A list of pods shrinks many times over, but on loopback packing it costs more than sending it.
        local = urlsplit(connection.url).hostname in ("127.0.0.1", "::1", "localhost")
        self._for_lists = {} if local else {"Accept-Encoding": "gzip"}
        self._unanswered_at = float("-inf")
        self._served: dict[str, list[Json]] = {}

    @classmethod
    def connect(cls, kubeconfig: str = "", context: str = "", concurrency: int = DEFAULT_CONCURRENCY) -> "Client":
        # Watches and the Lease hold connections of their own.
        return cls(connect(kubeconfig, context, 2 * concurrency + 32), concurrency)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Query | None = None,
        headers: Query | None = None,
        guard: Guard | None = None,
        timeout: float = REQUEST_SECONDS,
        attempts: int = 3,
        urgent: bool = False,
        to_pod: bool = False,
    ) -> bytes:
        """Every write that raysync makes is safe to repeat, so all methods are retried.

        An `urgent` request, which is one for the Lease, does not queue behind the others or wait for a
        credential plugin, unless it is refused. Requests that the API server passes on `to_pod` have their own queue.
        """
        payload = None if body is None else json_codec.encode(body)
        failures = throttles = 0
        in_doubt = was_refused = False
        slots = self._pod_slots if to_pod else self._slots
        try:
            while True:
                try:
                    with nullcontext() if urgent else self._turn(slots, guard):
                        # A credential plugin can take any time, so the Lease is checked after it.
                        credential = self._credentials.current(0.0 if urgent else _patience(timeout, guard))
                        seconds = self.slow_writes.seconds_for(method, path, guard, timeout) if guard else timeout
                        # The server gives up at the same moment, so a stalled write cannot land under the next holder.
                        full = {**(query or {}), "timeout": f"{seconds * 1000:.0f}ms"} if guard else query
                        in_doubt = True
                        with self.slow_writes.timing(method, path, seconds):
                            response = self._send(method, path, payload, full, headers, credential, seconds)
                        # Before the turn ends, or the next request would slip through.
                        if response.status == 429 and attempts > 1:
                            self._slow_down(response.headers.get("Retry-After", ""))
                except Unreachable:
                    failures += 1
                    if failures >= attempts or not self._has_answered:
                        raise
                else:
                    in_doubt = response.status == 504
                    if response.status < 300:
                        return response.data
                    error = ApiError(response.status, response.data, f"{_VERBS[method]} {_describe(path, body)}")
                    # A pod may answer 401 too, which says nothing about the kubeconfig's credentials.
                    if response.status == 401 and not was_refused and (error.from_kubernetes or not to_pod):
                        was_refused = True
                        if self._credentials.refused(credential, _patience(timeout, guard)):
                            continue
                    if response.status == 429 and attempts > 1 and throttles < _THROTTLED_ATTEMPTS:
                        throttles += 1
                        continue
                    failures += 1
                    if response.status < 500 or failures >= attempts:
                        raise error
                time.sleep(_RETRYING.pause(failures))
        finally:
            if guard and in_doubt:
                self._unanswered_at = time.monotonic()

    def left_unanswered(self, seconds: float) -> bool:
        """Whether a guarded write was given up within that time. It may yet take effect."""
        return time.monotonic() - self._unanswered_at < seconds

    def json(self, method: str, path: str, body: Any = None, **options: Any) -> Json:
        return self._parse(self.request(method, path, body, **options))

    def get(self, kind: Kind, namespace: str, name: str, **options: Any) -> Json | None:
        try:
            return self.json("GET", kind.path(namespace, name), **options)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def collect(
        self, kind: Kind, namespace: str, query: Query, convert: Callable[[Json], T], skim: Skim | None = None
    ) -> tuple[list[T], str]:
        """A whole list and its resourceVersion. Each page is converted as it arrives, so raw objects never pile up."""

        def fetch(token: str) -> bytes:
            paging = {"limit": str(PAGE_SIZE), "continue": token}
            return self.request("GET", kind.path(namespace), query={**query, **paging}, headers=self._for_lists)

        return collect_pages(fetch, lambda page: (skim and skim(page)) or self._parse(page), convert)

    def list_of(self, kind: Kind, namespace: str = "", **query: str) -> list[Json]:
        return self.collect(kind, namespace, query, lambda raw: raw)[0]

    def watch(self, kind: Kind, namespace: str, query: Query, version: str) -> Iterator[tuple[str, Json]]:
        """Events after `version`, until the server ends the watch."""
        seconds = random.randint(*WATCH_SECONDS)
        options = {"watch": "1", "allowWatchBookmarks": "1", "resourceVersion": version, "timeoutSeconds": str(seconds)}
        # A server need not send bookmarks. Only silence beyond the watch's own end shows a dead connection.
        silence = seconds + _WATCH_GRACE_SECONDS
        response = self._open_stream(kind.path(namespace), {**query, **options}, None, None, silence)
        self._streams.add(response)
        try:
            if self._closed:
                return
            if response.status >= 300:
                raise ApiError(response.status, response.read(), f"watch {kind.plural}")
            rest = b""
            for chunk in response.stream(1 << 16):
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(self._parse, filter(None, lines)):
                    if event["type"] == "ERROR":
                        status = event["object"]
                        raise ApiError(status.get("code", 500), json_codec.encode(status), f"watch {kind.plural}")
                    yield event["type"], event["object"]
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._unreachable(error) from None
        finally:
            self._streams.discard(response)
            response.close()
            response.release_conn()

    @contextmanager
    def upgrade(
        self, path: str, query: Mapping[str, str | list[str]], headers: Query, guard: Guard | None, timeout: float
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """A connection to a pod that has switched protocols. It holds a pod slot while open, and is not retried."""
        in_doubt = False
        try:
            with self._turn(self._pod_slots, guard):
                try:
                    response = self._open_stream(path, query, headers, guard, timeout)
                except Unreachable:
                    in_doubt = True
                    raise
                in_doubt = True
                self._streams.add(response)
                try:
                    if response.status != 101:
                        in_doubt = response.status == 504
                        if response.status == 429:
                            self._slow_down(response.headers.get("Retry-After", ""))
                        raise ApiError(response.status, response.read(_ERROR_BYTES), f"use {_describe(path, None)}")
                    yield response
                    in_doubt = False
                except (urllib3.exceptions.HTTPError, OSError) as error:
                    raise self._unreachable(error) from None
                finally:
                    self._streams.discard(response)
                    response.close()
                    response.release_conn()
        finally:
            if guard and in_doubt:
                self._unanswered_at = time.monotonic()

    def close(self) -> None:
        """Ends the watches and execs that are open, so that the threads that read them can end."""
        self._closed = True
        self._credentials.close()
        for response in list(self._streams):
            with suppress(OSError, ValueError, RuntimeError):  # It has just ended by itself.
                response.shutdown()

    def discover(self, api_version: str, name: str) -> tuple[Kind, bool] | None:
        """The kind and whether it is namespaced, if the server has it. Only a yes is remembered."""
        for fresh in (False, True):
            if fresh:
                try:
                    self._served[api_version] = self.json("GET", api_root(api_version))["resources"]
                except ApiError as error:
                    if error.status != 404:
                        raise
            for resource in self._served.get(api_version, ()):
                if resource["kind"] == name and "/" not in resource["name"]:
                    return Kind(api_version, name, resource["name"]), resource["namespaced"]
        return None

    @contextmanager
    def _turn(self, slots: Slots, guard: Guard | None) -> Iterator[None]:
        """A write stops waiting when the Lease ends, so that it does not delay the handover."""
        while True:
            if (quiet := self._quiet_until - time.monotonic()) > 0:
                time.sleep(min(quiet, _GUARD_POLL_SECONDS))
            elif slots.acquire(timeout=_GUARD_POLL_SECONDS if guard else None):
                if time.monotonic() >= self._quiet_until:
                    break
                slots.release()  # A 429 came while this request was queueing.
            if guard:
                guard()
        try:
            yield
        finally:
            slots.release()

    def _open_stream(
        self,
        path: str,
        query: Mapping[str, str | list[str]],
        headers: Query | None,
        guard: Guard | None,
        timeout: float,
    ) -> urllib3.BaseHTTPResponse:
        """If its credential is refused and there is a newer one, it is opened once more."""

        def open_with(credential: Credential) -> urllib3.BaseHTTPResponse:
            return self._send("GET", path, None, query, headers, credential, _patience(timeout, guard), stream=True)

        credential = self._credentials.current(_patience(timeout, guard))
        response = open_with(credential)
        if response.status != 401:
            return response
        response.close()
        response.release_conn()
        if not self._credentials.refused(credential, _patience(timeout, guard)):
            raise ApiError(401, b"Unauthorized", f"use {_describe(path, None)}")
        return open_with(self._credentials.current(0.0))

    def _headers(self, extra: Query | None, credential: Credential) -> Query:
        fixed = {"User-Agent": f"raysync/{__version__}", "Content-Type": "application/json"}
        headers = urllib3.HTTPHeaderDict({**fixed, **(extra or {})})
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        for name, value in self._connection.impersonation:
            headers.add(name, value)
        return headers

    def _send(
        self,
        method: str,
        path: str,
        payload: bytes | None,
        query: Mapping[str, str | list[str]] | None,
        headers: Query | None,
        credential: Credential,
        seconds: float,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        given = {name: value for name, value in (query or {}).items() if value}
        parameters = urlencode(given, doseq=True, quote_via=_quoted)
        if not self._has_answered:
            seconds = min(seconds, 10.0) if not stream else seconds
        try:
            response = self._connection.pool_for(credential.certificate).urlopen(
                method,
                f"{self._connection.url}{path}?{parameters}".rstrip("?"),
                body=payload,
                headers=self._headers(headers, credential),
                timeout=urllib3.Timeout(connect=min(seconds, CONNECT_SECONDS), total=seconds),
                retries=False,
                redirect=False,
                preload_content=not stream,
            )
        except (urllib3.exceptions.HTTPError, OSError, BadSetting) as error:
            raise self._unreachable(error) from None
        self._has_answered = True
        return response

    def _slow_down(self, retry_after: str) -> None:
        seconds = min(int(retry_after), 60) if retry_after.isdecimal() else 1
        self._quiet_until = max(self._quiet_until, time.monotonic() + seconds)

    def _parse(self, data: bytes) -> Json:
        try:
            parsed = json_codec.decode(data)
        except ValueError:
            parsed = None
        if not isinstance(parsed, dict):
            raise Failure(f"{self._address} did not answer as Kubernetes does", "Check --kubeconfig and --context.")
        return parsed

    @property
    def _address(self) -> str:
        proxy = self._connection.proxy
        return f"{self.target.server} through the proxy {proxy}" if proxy else self.target.server

    def _unreachable(self, error: BaseException) -> Unreachable:
        while cause := error.__cause__ or error.__context__:
            error = cause
        reason = one_line(getattr(error, "strerror", None) or str(error), 200)
        return Unreachable(
            f"cannot reach Kubernetes at {self._address}: {reason}",
            "Check that the cluster is up, and --kubeconfig and --context.",
        )


def _patience(timeout: float, guard: Guard | None) -> float:
    """How long a request may wait, for a credential or for its answer."""
    return min(timeout, guard()) if guard else timeout


def _describe(path: str, body: Any) -> str:
    """`/api/v1/namespaces/ml/pods/a` as `pods a in namespace ml`."""
    parts = path.split("/")[3 if path.startswith("/api/") else 4 :]
    scoped = len(parts) > 2 and parts[0] == "namespaces"
    words = parts[2:] if scoped else parts
    if len(words) == 1 and isinstance(body, dict):
        words = [*words, body.get("metadata", {}).get("name", "")]
    return (" ".join(words).strip() or path) + (f" in namespace {parts[1]}" if scoped else "")
