"""Decides whether a `POST /webhook` comes from the Git server. The payload is only hashed, and never parsed or kept."""

import hashlib
import hmac
import logging
import os
from collections.abc import Callable
from email.message import Message
from enum import Enum
from http import HTTPStatus
from io import BufferedIOBase
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter

from raysync.problems import Failure

log = logging.getLogger(__name__)

SECRET_VARIABLE = "RAYSYNC_WEBHOOK_SECRET"
PAYLOAD_MEBIBYTES = 5

_GITHUB_SIGNATURE = "X-Hub-Signature-256"
_GITLAB_TOKEN = "X-Gitlab-Token"
_CHUNK_BYTES = 1 << 16


class Verdict(Enum):
    """The answer to a request. Its name, in lower case, is a label of the metric."""

    ACCEPTED = HTTPStatus.ACCEPTED, "sync will look at Git"
    UNAUTHORIZED = HTTPStatus.UNAUTHORIZED, f"neither {_GITHUB_SIGNATURE} nor {_GITLAB_TOKEN} matches sync's secret"
    TOO_LARGE = HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the payload is over {PAYLOAD_MEBIBYTES} MiB"
    NO_LENGTH = HTTPStatus.LENGTH_REQUIRED, "the request has no valid Content-Length"
    INCOMPLETE = HTTPStatus.BAD_REQUEST, "the payload ended before its Content-Length"

    def __init__(self, status: HTTPStatus, explanation: str) -> None:
        self.status, self.explanation = status, explanation


def read_secret(file: str | None) -> bytes | None:
    """None if webhooks are off. White space around the secret is dropped, since files tend to end in a newline."""
    from_variable = os.fsencode(os.environ.get(SECRET_VARIABLE, "")).strip()
    if not file:
        return from_variable or None
    if from_variable:
        raise Failure(f"both {SECRET_VARIABLE} and --webhook-secret-file give a secret", "Keep one of them.")
    # The path is not shown: it may be the secret itself, given by mistake.
    try:
        secret = Path(file).read_bytes().strip()
    except OSError as error:
        cause = f"cannot read the file that --webhook-secret-file names: {error.strerror}"
        raise Failure(cause, "Give the path of a file that holds the secret.") from None
    if not secret:
        raise Failure("the file that --webhook-secret-file names is empty", "Write the webhook's secret into it.")
    return secret


def judge(secret: bytes, headers: Message, payload: BufferedIOBase) -> Verdict:
    length = str(headers.get("Content-Length", "")).strip()
    if not (length.isascii() and length.isdecimal()):
        return Verdict.NO_LENGTH
    # As a float, since `int` refuses thousands of digits.
    if float(length) > PAYLOAD_MEBIBYTES << 20:
        return Verdict.TOO_LARGE

    signature, left = hmac.new(secret, digestmod="sha256"), int(float(length))
    while left:
        chunk = payload.read(min(left, _CHUNK_BYTES))
        if not chunk:
            return Verdict.INCOMPLETE
        signature.update(chunk)
        left -= len(chunk)

    is_from_github = _header_is(headers, _GITHUB_SIGNATURE, f"sha256={signature.hexdigest()}".encode())
    is_from_gitlab = _header_is(headers, _GITLAB_TOKEN, secret)
    return Verdict.ACCEPTED if is_from_github or is_from_gitlab else Verdict.UNAUTHORIZED


def _header_is(headers: Message, name: str, expected: bytes) -> bool:
    """Compares digests, so that the time taken tells nothing of the secret, not even its length."""
    given = str(headers.get(name, "")).strip().encode("latin-1", errors="replace")
    return hmac.compare_digest(hashlib.sha256(given).digest(), hashlib.sha256(expected).digest())


class Webhook:
    """Counts every request, and calls `pushed` for those that are accepted."""

    def __init__(self, secret: bytes, pushed: Callable[[], None], registry: CollectorRegistry) -> None:
        self._secret, self._pushed = secret, pushed
        self._requests = Counter("raysync_webhooks", "Requests to /webhook, by answer.", ["result"], registry=registry)
        for verdict in Verdict:
            self._requests.labels(verdict.name.lower())
        self._logged: set[Verdict] = set()

    def receive(self, headers: Message, payload: BufferedIOBase) -> Verdict:
        verdict = judge(self._secret, headers, payload)
        self._requests.labels(verdict.name.lower()).inc()
        if verdict is Verdict.ACCEPTED:
            self._pushed()
        elif verdict not in self._logged:
            # Once, or a stranger could fill the log.
            self._logged.add(verdict)
            log.warning("refused a webhook: %s; raysync_webhooks_total counts further ones", verdict.explanation)
        return verdict
