"""Finds a way to a head's dashboard, or says what would open one."""

from typing import Any

from raysync.kube.client import Client
from raysync.ray.queries import NoAnswer, NotPermitted, NotReached, NoWayToAsk, Query, Reader, TokenRefused
from raysync.ray.through_exec import ExecReader
from raysync.ray.through_proxy import ProxyReader
from raysync.ray.token import Tokens
from raysync.spec.model import Cluster
from raysync.state.pod import Pod
from raysync.text import one_line

_DEFAULT_PORT = 8265
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")
_CAUSE_LENGTH = 160


class Access:
    """Tries each way with the one query `probe`, so that a dashboard that hangs takes up only one connection."""

    def __init__(self, client: Client, head: Pod, cluster: Cluster | None, probe: Query, seconds: float) -> None:
        self._client, self._head, self._probe, self._seconds = client, head, probe, seconds
        self._port = cluster.dashboard_port if cluster else _DEFAULT_PORT
        self._params = cluster.head.template.body.get("rayStartParams", {}) if cluster else {}
        self._tokens = Tokens(client, cluster) if cluster else None
        self._reply: Any = None

    def ask(self) -> Any:
        """The reply to the probe. Raises NoAnswer."""
        self.find_reader()
        return self._reply

    def find_reader(self) -> Reader:
        """The proxy, else pods/exec, else the proxy with a token from the head's environment. Raises NoAnswer."""
        if self._params.get("include-dashboard", "").lower() == "false":
            raise NoWayToAsk("its dashboard is off; remove include-dashboard from the head's rayStartParams")
        try:
            return self._through_proxy(self._tokens.from_auth_options() if self._tokens else None)
        except (NotReached, TokenRefused, NoWayToAsk) as error:
            from_proxy: NoAnswer = error
        try:
            return self._tried(ExecReader(self._client, self._head, self._port))
        except NoAnswer as error:
            from_exec = error
        if isinstance(from_proxy, TokenRefused) and self._tokens:
            try:
                if token := self._tokens.from_environment():
                    return self._through_proxy(token)
            except NoWayToAsk as error:
                # Ray is known to be up, so this does not count as a Ray that cannot be asked.
                from_proxy = TokenRefused(str(error))
            except NoAnswer as error:
                from_proxy = error
        raise self._failure(from_proxy, from_exec)

    def _through_proxy(self, token: str | None) -> Reader:
        if self._listens_on_loopback:
            raise NoWayToAsk("its dashboard listens only on loopback")
        return self._tried(ProxyReader(self._client, self._head, self._port, token))

    def _tried(self, reader: Reader) -> Reader:
        self._reply = reader.read([self._probe], self._seconds)[self._probe]
        return reader

    @property
    def _listens_on_loopback(self) -> bool:
        return self._params.get("dashboard-host") in _LOCAL_HOSTS

    def _failure(self, from_proxy: NoAnswer, from_exec: NoAnswer) -> NoAnswer:
        outside, inside = (one_line(str(each), _CAUSE_LENGTH) for each in (from_proxy, from_exec))
        if isinstance(from_proxy, TokenRefused):
            first_way = f"raysync must be able to read the dashboard's token ({outside})"
        elif isinstance(from_proxy, NotPermitted):
            first_way = f"raysync must be allowed to ask port {self._port} of pod {self._head.name} ({outside})"
        else:
            first_way = f"the API server must be able to reach port {self._port} of pod {self._head.name} ({outside})"
        reason = f"{first_way}, or raysync must be able to read the dashboard through pods/exec ({inside})"
        if isinstance(from_proxy, NoWayToAsk) and isinstance(from_exec, NoWayToAsk):
            return NoWayToAsk(reason)
        return NoAnswer(reason)
