"""Finds a way to a head's dashboard, or says what would open one."""

from raysync.kube.client import Client
from raysync.ray.queries import NoWayToAsk, Query, Reader
from raysync.ray.through_proxy import ProxyReader
from raysync.ray.token import Tokens
from raysync.spec.model import Cluster
from raysync.state.pod import Pod

_DEFAULT_PORT = 8265
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")


class Access:
    """Tries each way with the one query `probe`, so that a dashboard that hangs takes up only one connection."""

    def __init__(self, client: Client, head: Pod, cluster: Cluster | None, probe: Query, seconds: float) -> None:
        self._client, self._head, self._probe, self._seconds = client, head, probe, seconds
        self._port = cluster.dashboard_port if cluster else _DEFAULT_PORT
        self._params = cluster.head.template.body.get("rayStartParams", {}) if cluster else {}
        self._tokens = Tokens(client, cluster) if cluster else None

    def find_reader(self) -> Reader:
        """Raises NoAnswer."""
        if self._params.get("include-dashboard", "").lower() == "false":
            raise NoWayToAsk("its dashboard is off; remove include-dashboard from the head's rayStartParams")
        return self._through_proxy(self._tokens.from_auth_options() if self._tokens else None)

    def _through_proxy(self, token: str | None) -> Reader:
        if self._listens_on_loopback:
            raise NoWayToAsk("its dashboard listens only on loopback")
        return self._tried(ProxyReader(self._client, self._head, self._port, token))

    def _tried(self, reader: Reader) -> Reader:
        reader.read([self._probe], self._seconds)[self._probe]
        return reader

    @property
    def _listens_on_loopback(self) -> bool:
        return self._params.get("dashboard-host") in _LOCAL_HOSTS
