import os
from contextlib import ExitStack, closing

import pytest

from raysync.kube.client import Client
from tests.support.tls_server import Authority, EchoServer, as_data, write_kubeconfig


@pytest.fixture(autouse=True)
def nothing_ambient(monkeypatch, tmp_path):
    """This machine's own kubeconfig, proxies and service account play no part."""
    for name in list(os.environ):
        if name.startswith(("KUBE", "POD_NAMESPACE")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr("raysync.kube.access.profile.SERVICE_ACCOUNT", tmp_path / "account")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))


@pytest.fixture(scope="session")
def authority():
    return Authority()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def server(authority, tmp_path, cleanup):
    return cleanup(EchoServer(authority.server_context(tmp_path)))


@pytest.fixture
def connect(server, authority, tmp_path, cleanup):
    """A client for `server`. A cluster's setting of None is left out."""

    def connected(user=None, cluster=None):
        settings = {"server": server.url, "certificate-authority-data": as_data(authority.pem), **(cluster or {})}
        return cleanup(Client.connect(str(write_kubeconfig(tmp_path / "config", settings, user or {"token": "t"}))))

    return connected
