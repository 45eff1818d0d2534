"""Chooses the server, the user and the namespace: a context's, or those of the pod that raysync runs in."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from raysync.kube.access.kubeconfig import Cluster, Context, Kubeconfig, User, load_kubeconfig
from raysync.problems import Failure
from raysync.text import one_line, some

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_CHOOSE = "Pass --kubeconfig or --context, or try `raysync sandbox`."
# What a header's name may hold besides letters and digits. The API server decodes everything else.
_IN_HEADER_NAMES = "!#$&'*+-.^_`|~"


class BadSetting(Exception):
    """Something is wrong with the chosen cluster or user. The message quotes no credential."""


@dataclass(frozen=True, slots=True, repr=False)
class Profile:
    # None for the pod's own service account.
    context: str | None
    namespace: str
    cluster: Cluster
    user: User
    # Where all this is written, for errors.
    origin: str


def choose_profile(kubeconfig: str, context: str) -> Profile:
    """The arguments are --kubeconfig and --context."""
    config = load_kubeconfig(kubeconfig)
    if kubeconfig and not config.exists:
        raise _unconfigured(config)
    name = context or config.current_context
    if name and name not in config.contexts:
        raise _unknown_context(config, name)
    chosen = config.contexts.get(name, Context())
    # kubectl takes a user that is not defined for one with no credentials.
    cluster, user = config.clusters.get(chosen.cluster, Cluster()), config.users.get(chosen.user, User())
    pod = _pods_own_cluster()
    # In a pod the default namespace is the pod's, even with a kubeconfig.
    namespace = chosen.namespace or (_pods_namespace() if pod else "default")
    origin = one_line(f'the context "{name}" of {config.paths}')
    if cluster.server:
        return Profile(name, namespace, cluster, user, origin)
    if pod and not chosen.cluster and not user.as_user:
        account = User(token_file=str(SERVICE_ACCOUNT / "token"))
        return Profile(None, namespace, pod, account, "this pod's service account")
    if name:
        raise Failure(f'{origin} has no server: its cluster "{one_line(chosen.cluster)}" is missing or empty', _CHOOSE)
    raise _unconfigured(config)


def server_url(cluster: Cluster) -> str:
    """With any path that it has, and no slash at the end."""
    address = cluster.server if "://" in cluster.server else f"http://{cluster.server}"
    try:
        parts = urlsplit(address)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise BadSetting("its server is not a URL such as https://HOST:PORT")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def impersonation_headers(user: User) -> tuple[tuple[str, str], ...]:
    if not user.as_user:
        if user.as_uid or user.as_groups or user.as_user_extra:
            raise BadSetting("its user has as-uid, as-groups or as-user-extra, but no `as`")
        return ()
    headers = [("Impersonate-User", user.as_user)]
    if user.as_uid:
        headers.append(("Impersonate-Uid", user.as_uid))
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe=_IN_HEADER_NAMES)}", value) for value in values]
    return tuple((name, header_value(value, "a name to impersonate")) for name, value in headers)


def header_value(text: str, what: str) -> str:
    """Python sends headers as Latin-1, and Kubernetes reads them as UTF-8."""
    # The HTTP library would refuse it too, with an error that quotes it.
    if not text.isprintable():
        raise BadSetting(f"{what} holds a line break or another control character")
    return text.encode().decode("latin-1")


def _pods_own_cluster() -> Cluster | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and os.path.isfile(SERVICE_ACCOUNT / "token")):
        return None
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    authority = SERVICE_ACCOUNT / "ca.crt"
    return Cluster(f"https://{address}", certificate_authority=str(authority) if os.path.exists(authority) else "")


def _pods_namespace() -> str:
    if namespace := os.environ.get("POD_NAMESPACE"):
        return namespace
    with suppress(OSError):
        return (SERVICE_ACCOUNT / "namespace").read_text().strip() or "default"
    return "default"


def _unconfigured(config: Kubeconfig) -> Failure:
    state = "has no current-context" if config.exists else "does not exist"
    return Failure(f"no Kubernetes cluster is configured: {one_line(config.paths)} {state}", _CHOOSE)


def _unknown_context(config: Kubeconfig, name: str) -> Failure:
    if not config.exists:
        return _unconfigured(config)
    known = one_line(some(sorted(config.contexts), 8))
    remedy = f"Pass --context with one of {known}." if known else _CHOOSE
    return Failure(one_line(f'the kubeconfig {config.paths} has no context "{name}"'), remedy)
