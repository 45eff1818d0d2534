"""Starts and stops a sandbox."""

import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from ipaddress import IPv4Address
from pathlib import Path
from typing import Self

import urllib3

from raysync.kube.access.credentials import Credential, Credentials, bearer
from raysync.kube.client import DEFAULT_CONCURRENCY, Client
from raysync.kube.connection import Connection
from raysync.kube.errors import ApiError, Unreachable
from raysync.problems import Failure
from raysync.sandbox import credentials, flags
from raysync.sandbox.install import ensure_installed
from raysync.sandbox.kubelet import Kubelet, timestamp
from raysync.sandbox.node_port import NodePort
from raysync.sandbox.nodes import DEFAULT_NODES, Node, manifest
from raysync.sandbox.processes import Processes
from raysync.sandbox.ray import SimulatedRay

_FIRST_NODE_IP = IPv4Address("127.32.0.1")
_START_SECONDS = 120
# One for each request that the client has in flight, and one for the kubelet's watch.
_CONNECTIONS = DEFAULT_CONCURRENCY + 1


class Sandbox:
    """A control plane for the length of a `with` block.

    Without `simulate`, pods are scheduled but nothing reports on them or finishes their deletion.
    With `events`, the simulated kubelet also records Events, at three more writes a pod.
    With `ray`, the nodes answer pods/exec as a Ray would whose work is in the pods' annotations.
    """

    api: Client
    bin_dir: Path
    ca_file: Path
    directory: Path
    kubeconfig: Path
    token: str
    url: str

    def __init__(
        self, nodes: Sequence[Node] = DEFAULT_NODES, simulate: bool = True, events: bool = False, ray: bool = False
    ) -> None:
        self.nodes = tuple(nodes)
        self._simulate = simulate
        self._events = events
        self._has_ray = ray
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def restart_api_server(self) -> None:
        """Kills the API server and returns once it is ready again, with the same address and objects."""
        self._processes.kill("kube-apiserver")
        self._start_api_server()

    def start_program(self, name: str, argv: Sequence[str], env: Mapping[str, str]) -> None:
        """It ends with the sandbox, `check` covers it, and its output goes to NAME.log in `directory`."""
        self._processes.start(Path(argv[0]), argv[1:], name, env)

    def check(self) -> None:
        """Raises Failure if a part of the control plane has exited."""
        self._processes.check()

    def _start(self) -> None:
        self.bin_dir = ensure_installed()
        self._processes = Processes()
        self._cleanup.callback(self._processes.close)
        self._processes.start(self.bin_dir / "etcd", flags.ETCD)

        self._port = self._reserve_port("127.0.0.1")
        self.url = f"https://127.0.0.1:{self._port}"
        self._write_credentials()
        pool = self._cleanup.enter_context(urllib3.PoolManager(ca_certs=str(self.ca_file), maxsize=_CONNECTIONS))
        admin = Credentials(Credential(bearer(self.token)))
        self.api = Client(Connection(self.url, "default", lambda _certificate: pool, admin))
        self._start_api_server()

        self._processes.start(self.bin_dir / "kube-controller-manager", flags.CONTROLLER_MANAGER)
        self._processes.start(self.bin_dir / "kube-scheduler", flags.SCHEDULER)
        node_ips = self._register_nodes()
        if self._simulate:
            kubelet = Kubelet(self.api, node_ips, self._events)
            self._cleanup.callback(kubelet.stop)
            kubelet.start()
        # No pod is admitted until its service account exists.
        self._await("kube-controller-manager", "/api/v1/namespaces/default/serviceaccounts/default")

    def _write_credentials(self) -> None:
        self.directory = self._processes.directory
        self.ca_file = self.directory / flags.CERTIFICATE
        self.kubeconfig = self.directory / flags.KUBECONFIG
        self.token = credentials.write_token(self.directory / flags.TOKENS)
        credentials.write_keys(self.ca_file, self.directory / flags.TLS_KEY, self.directory / flags.SIGNING_KEY)
        credentials.write_kubeconfig(self.kubeconfig, self.url, self.token, self.ca_file)

    def _start_api_server(self) -> None:
        self._processes.start(self.bin_dir / "kube-apiserver", flags.api_server(self._port))
        self._await("kube-apiserver", "/readyz")

    def _register_nodes(self) -> dict[str, str]:
        addresses = {}
        ray = SimulatedRay(self.api)
        for number, node in enumerate(self.nodes):
            addresses[node.name] = address = str(_FIRST_NODE_IP + number)
            # With the default port, `kubectl logs` could reach a real kubelet on this machine.
            port = self._reserve_port(address)
            if self._has_ray:
                listener = NodePort((address, port), self.ca_file, self.directory / flags.TLS_KEY, ray)
                self._cleanup.callback(listener.close)
            self.api.request("POST", "/api/v1/nodes", manifest(node, address, port, timestamp()))
        return addresses

    def _reserve_port(self, address: str) -> int:
        """A free port that stays bound, and refuses connections until a process of this user shares it."""
        holder = self._cleanup.enter_context(socket.socket())
        holder.bind((address, 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        return int(holder.getsockname()[1])

    def _await(self, program: str, path: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            try:
                self.api.request("GET", path, attempts=1)
            except (ApiError, Unreachable):
                time.sleep(0.1)
            else:
                return
        raise Failure(
            f"the sandbox's {program} was not ready after {_START_SECONDS} s: {self._processes.last_words(program)}"
        )
