"""Finds the cluster as kubectl does, and opens a pool of connections to it."""

import base64
import os
import ssl
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import urllib3
import yaml

from raysync.document import Json

_PLAIN_CLUSTER = {"server", "certificate-authority", "certificate-authority-data"}
_PLAIN_USER = {"token", "client-certificate", "client-certificate-data", "client-key", "client-key-data"}


@dataclass(frozen=True, slots=True)
class Connection:
    url: str
    namespace: str
    pool: urllib3.PoolManager
    # Called for each request, since tokens rotate on disk and exec-plugin credentials expire.
    authorization: Callable[[], str]


def connect(kubeconfig: str, context: str, size: int) -> Connection:
    paths = kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    # Whatever is wrong with a file, the library meets it too, and its error is the one reported.
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError):
        if plain := _plain(Path(paths), context, size):
            return plain
    from raysync.kube.kubeconfig import through_library

    return through_library(paths, bool(kubeconfig), context, size)


def _plain(file: Path, context: str, size: int) -> Connection | None:
    """One file with fixed credentials needs no `kubernetes` package, whose import takes longer than most plans."""
    if os.pathsep in str(file) or not file.is_file() or any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    config = yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))

    def entry(kind: str, name: str) -> Json:
        [found] = (each[kind] for each in config[f"{kind}s"] if each["name"] == name)
        return dict(found)

    def pem(section: Json, key: str) -> str:
        if f"{key}-data" in section:
            return base64.b64decode(section[f"{key}-data"]).decode()
        return (file.parent / str(section[key])).read_text() if key in section else ""

    chosen = entry("context", context or config["current-context"])
    cluster, user = entry("cluster", chosen["cluster"]), entry("user", chosen["user"])
    authority = pem(cluster, "certificate-authority")
    if cluster.keys() - _PLAIN_CLUSTER or user.keys() - _PLAIN_USER or not authority:
        return None
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(cadata=authority)
    if certificate := pem(user, "client-certificate"):
        with tempfile.NamedTemporaryFile("w") as chain:
            chain.write(f"{certificate}\n{pem(user, 'client-key')}")
            chain.flush()
            tls.load_cert_chain(chain.name, password="")
    header = f"Bearer {user['token']}" if user.get("token") else ""
    pool = urllib3.PoolManager(ssl_context=tls, maxsize=size)
    return Connection(cluster["server"].rstrip("/"), str(chosen.get("namespace") or "default"), pool, lambda: header)
