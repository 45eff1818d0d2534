"""A kubeconfig's `auth-provider`, which is older than plugins. The `kubernetes` package refreshes its tokens."""

import base64
import math
from typing import Any

from kubernetes.client import Configuration
from kubernetes.config.kube_config import KubeConfigLoader

from raysync import json_codec
from raysync.kube.access.credentials import Credential, bearer
from raysync.kube.access.kubeconfig import AuthProvider
from raysync.kube.access.renewal import Issued, LoginFailed
from raysync.kube.access.tls import system_authorities
from raysync.text import one_line


class Provider:
    def __init__(self, settings: AuthProvider, certificate: str) -> None:
        """The user's own client `certificate`, if any, is shown along with the token."""
        self._name, self._certificate = settings.name, certificate
        # The package keeps each new refresh token in here.
        self._config = {"client-secret": ""} | settings.config
        # Given no authority, the package would not verify the identity provider at all.
        self._config.setdefault("idp-certificate-authority", system_authorities())

    def issue(self) -> Issued:
        user = {"auth-provider": {"name": self._name, "config": self._config}}
        only_this_user = {
            "clusters": [{"name": "none", "cluster": {}}],
            "users": [{"name": "user", "user": user}],
            "contexts": [{"name": "context", "context": {"cluster": "none", "user": "user"}}],
        }
        try:
            loader = KubeConfigLoader(only_this_user, active_context="context")
            loader.load_and_set(Configuration())
            token = loader.token.removeprefix("Bearer ")
            return Issued(Credential(bearer(token), self._certificate), _expiry(loader, token))
        except Exception as error:  # The package raises whatever a fault happens to cause, and may quote a token.
            cause = f'the kubeconfig\'s auth-provider "{one_line(self._name)}" gave no token ({type(error).__name__})'
            raise LoginFailed(cause, "Log in to the cluster again, or change to a credential plugin.") from None

    def close(self) -> None:
        """The package's requests cannot be interrupted. They run on a thread that does not delay the exit."""


def _expiry(loader: Any, token: str) -> float:
    if expiry := getattr(loader, "expiry", None):
        return float(expiry.timestamp())
    try:
        return float(json_codec.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (LookupError, TypeError, ValueError):
        return math.inf
