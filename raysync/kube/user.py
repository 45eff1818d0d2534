"""Asks Kubernetes who this client is."""

import re

from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.problems import Failure
from raysync.text import one_line

UNKNOWN_USER = "an unknown user"

_SECONDS = 2.0
_NAME_LENGTH = 200
# Served by default from Kubernetes 1.28 and 1.27.
_VERSIONS = ("authentication.k8s.io/v1", "authentication.k8s.io/v1beta1")
_NAMED_IN_REFUSAL = re.compile(r'User "(.+?)" cannot ')


def who_am_i(client: Client) -> str:
    """The user name that the API server sees. It never raises: failing that, it says what the kubeconfig knows."""
    for version in _VERSIONS:
        review = {"apiVersion": version, "kind": "SelfSubjectReview"}
        try:
            answer = client.json("POST", f"/apis/{version}/selfsubjectreviews", review, timeout=_SECONDS, attempts=1)
        except ApiError as error:
            if error.status == 404:
                continue
            if error.denied and (named := _NAMED_IN_REFUSAL.search(error.message)):
                return one_line(named[1], _NAME_LENGTH)
            break
        except Failure:
            break
        if name := answer.get("status", {}).get("userInfo", {}).get("username"):
            return one_line(name, _NAME_LENGTH)
    context = client.target.context
    return one_line(f"{UNKNOWN_USER} of the context {context}", _NAME_LENGTH) if context else UNKNOWN_USER
