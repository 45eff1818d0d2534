"""What can go wrong in a request, each as one clear line."""

from raysync import json_codec
from raysync.masking import mask_outside_text
from raysync.problems import Failure
from raysync.text import one_line

_READ_BYTES = 8192
_REMEDIES = {
    401: "Log in to the cluster again, or check --kubeconfig and --context.",
    429: "The API server is overloaded: try again, or lower --concurrency.",
}


class ApiError(Failure):
    def __init__(self, status: int, body: bytes, action: str) -> None:
        try:
            parsed = json_codec.decode(body)
        except ValueError:
            parsed = None
        content = parsed if isinstance(parsed, dict) and parsed.get("kind") == "Status" else {}
        self.status = status
        # False when the reply came from something behind or in front of the API server.
        self.from_kubernetes = bool(content)
        self.reason: str = content.get("reason", "")
        self.details: dict[str, object] = content.get("details") or {}
        # Never shown. Masking could hide a word by which the kind of error is told.
        self._said: str = content.get("message") or body[:_READ_BYTES].decode(errors="replace")
        self.message = one_line(mask_outside_text(self._said), 1000 if content else 300)
        remedy = "Ask for that permission; docs/reference/security.md lists what raysync needs." if self.denied else ""
        super().__init__(f"cannot {action}: {self.message or status}", remedy or _REMEDIES.get(status, ""))

    def says(self, *phrases: str) -> bool:
        """Whether the server's own words, before masking, hold any of these."""
        return any(phrase in self._said for phrase in phrases)

    @property
    def denied(self) -> bool:
        """Refused by authorization, as opposed to admission, which also answers 403."""
        return self.status == 403 and self.says(" cannot ") and self.says('User "')

    @property
    def over_quota(self) -> bool:
        return self.status == 403 and self.says("exceeded quota", "status unknown for quota")

    @property
    def missing_namespace(self) -> bool:
        return self.status == 404 and self.details.get("kind") == "namespaces"

    @property
    def missing_account(self) -> bool:
        return self.status == 403 and self.says("error looking up service account")

    @property
    def transient(self) -> bool:
        return self.status in (409, 429) or self.status >= 500


class Unreachable(Failure):
    """No reply came. A write may or may not have taken effect."""


class LeaseLost(Failure):
    """This process may no longer write."""
