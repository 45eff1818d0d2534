"""The one way to a Kubernetes cluster. Requests, watches, the Lease, the pod proxy and pods/exec all take it."""

import hashlib
import os
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import urlsplit

import urllib3
from msgspec import Struct

from raysync.kube.access.credentials import Credentials, StoredCredentials
from raysync.kube.access.kubeconfig import User
from raysync.kube.access.profile import BadSetting, Profile, choose_profile, impersonation_headers, server_url
from raysync.kube.access.tls import read_authority, tls_context
from raysync.problems import Failure
from raysync.proxies import BadProxy, Proxy, choose_proxy, is_loopback, open_pool
from raysync.text import one_line


class Connection(Struct, frozen=True):
    url: str
    namespace: str
    # The connections that show this client certificate, or none if it is empty.
    pool_for: Callable[[str], urllib3.PoolManager]
    credentials: Credentials
    # None for the pod's own service account.
    context: str | None = None
    impersonation: tuple[tuple[str, str], ...] = ()
    proxy: Proxy | None = None
    # The SHA-256 of the certificate authority that the server is checked against. None if it is the system's.
    authority_digest: str | None = None


def connect(kubeconfig: str, context: str, size: int) -> Connection:
    """Sends nothing to the server. `size` is the most connections to keep open."""
    profile = choose_profile(kubeconfig, context)
    try:
        return _connect(profile, size)
    except (BadSetting, BadProxy) as error:
        remedy = "Correct that, or pass --kubeconfig or --context."
        raise Failure(f"cannot use {profile.origin}: {one_line(str(error))}", remedy) from None


def _connect(profile: Profile, size: int) -> Connection:
    cluster = profile.cluster
    url, authority = server_url(cluster), read_authority(cluster)
    proxy = choose_proxy(url, cluster.proxy_url, os.environ)
    impersonation = impersonation_headers(profile.user)
    # Loading the system's authorities is slow, and plain HTTP has no use for them.
    uses_tls = url.startswith("https:") or (proxy is not None and proxy.scheme == "https")
    verify = uses_tls and not cluster.insecure_skip_tls_verify
    if cluster.insecure_skip_tls_verify:
        # The kubeconfig asked for this, and kubectl is silent too.
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)

    # A connection keeps the certificate that it began with, so a renewed one needs a new pool.
    @lru_cache(maxsize=2)
    def pool_for(certificate: str) -> urllib3.PoolManager:
        tls = tls_context(authority, verify, certificate)
        return open_pool(proxy, tls, cluster.tls_server_name, size)

    credentials = _credentials(profile, authority) if _is_private(url, proxy) else StoredCredentials(User())
    # Now, so that whatever is wrong with it is reported as a setting.
    pool_for(credentials.current(0.0).certificate)
    digest = hashlib.sha256("".join(authority.split()).encode()).hexdigest() if authority else None
    return Connection(url, profile.namespace, pool_for, credentials, profile.context, impersonation, proxy, digest)


def _is_private(url: str, proxy: Proxy | None) -> bool:
    """Credentials never cross a network in the clear."""
    parts = urlsplit(url)
    return parts.scheme == "https" or (not proxy and is_loopback(parts.hostname or ""))


def _credentials(profile: Profile, authority: str) -> Credentials:
    """Whatever the kubeconfig holds itself goes before a plugin, which is then not run."""
    user = profile.user
    if user.exec and user.auth_provider:
        raise BadSetting("its user has both exec and auth-provider")
    stored = StoredCredentials(user)
    held = stored.current(0.0)
    if held.authorization:
        return stored
    if user.exec and not held.certificate:
        from raysync.kube.access.plugin import Plugin
        from raysync.kube.access.renewal import RenewedCredentials

        return RenewedCredentials(Plugin(user.exec, profile.cluster, authority))
    if user.auth_provider:
        from raysync.kube.access.auth_provider import Provider
        from raysync.kube.access.renewal import RenewedCredentials

        return RenewedCredentials(Provider(user.auth_provider, held.certificate))
    return stored
