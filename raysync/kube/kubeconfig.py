"""Any kubeconfig, or a pod's own service account, read by the `kubernetes` package."""

import logging
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import urllib3
import yaml
from kubernetes import client, config
from kubernetes.client import rest
from kubernetes.config import kube_config

from raysync.kube.connection import Connection
from raysync.masking import mask_text
from raysync.problems import Failure
from raysync.text import one_line

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_REMEDY = "Pass --kubeconfig or --context, or try `raysync sandbox`."


def through_library(paths: str, explicit: bool, context: str, size: int) -> Connection:
    settings, token_file = client.Configuration(), None
    if any(os.path.exists(os.path.expanduser(path)) for path in paths.split(os.pathsep)):
        namespace, token_file = _load_kubeconfig(paths, context, settings)
    elif not explicit and not context and "KUBERNETES_SERVICE_HOST" in os.environ and _POD_NAMESPACE.exists():
        config.load_incluster_config(client_configuration=settings)
        namespace = _POD_NAMESPACE.read_text().strip()
    else:
        raise Failure(f"no Kubernetes cluster is configured: {paths} does not exist", _REMEDY)
    settings.connection_pool_maxsize = size
    if not settings.verify_ssl:
        urllib3.disable_warnings()  # The kubeconfig asked for this, and kubectl is silent too.
    refreshing, last = threading.Lock(), ""

    def authorization() -> str:
        nonlocal last
        # A token file may be missing or empty while it is rewritten, and the last token is then the best there is.
        with refreshing, suppress(OSError, ValueError, config.ConfigException):
            if not token_file:
                last = str(next((each["value"] for each in settings.auth_settings().values() if each["value"]), ""))
            elif token := token_file.read_text().strip():
                last = f"Bearer {token}"
        return last

    try:
        pool = rest.RESTClientObject(settings).pool_manager
    except (OSError, ValueError) as error:
        raise Failure(f"cannot use the kubeconfig {paths}: {one_line(mask_text(str(error)))}", _REMEDY) from None
    return Connection(settings.host.rstrip("/"), namespace, pool, authorization)


class _LoginErrors(logging.Handler):
    """The library logs a failed credential plugin and goes on with no credentials."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def _load_kubeconfig(paths: str, context: str, settings: Any) -> tuple[str, Path | None]:
    """The namespace, and the token file if there is one: the library would read that only once."""
    login = _LoginErrors()
    logging.getLogger().addHandler(login)
    try:
        merged = kube_config.KubeConfigMerger(paths).config
        loader = kube_config.KubeConfigLoader(merged, active_context=context or None, config_base_path=None)
        loader.load_and_set(settings)
        namespace = str(loader.current_context["context"].get("namespace") or "default")
        user = loader._user
        token_file = Path(user.path).absolute().parent / user["tokenFile"] if user and "tokenFile" in user else None
    except yaml.YAMLError:  # Its message quotes the file, which holds credentials.
        raise Failure(f"the kubeconfig {paths} is not valid YAML", _REMEDY) from None
    except Exception as error:  # The library raises whatever a malformed file happens to cause.
        raise Failure(f"cannot use the kubeconfig {paths}: {one_line(mask_text(str(error)), 300)}", _REMEDY) from None
    finally:
        logging.getLogger().removeHandler(login)
    if login.messages:
        cause = one_line(mask_text(login.messages[0]), 300)
        raise Failure(f"the kubeconfig's credential plugin failed: {cause}", "Log in to the cluster again.")
    return namespace, token_file
