"""What can go wrong in a request, each as one clear line."""

from raysync import json_codec
from raysync.masking import mask_text
from raysync.problems import Failure
from raysync.text import one_line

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
        self.message = one_line(mask_text(content.get("message") or body[:300].decode(errors="replace")), 1000)
        remedy = "Ask for that permission; docs/security.md lists what raysync needs." if self.denied else ""
        super().__init__(f"cannot {action}: {self.message or status}", remedy or _REMEDIES.get(status, ""))

    @property
    def denied(self) -> bool:
        """Refused by authorization, as opposed to admission, which also answers 403."""
        return self.status == 403 and " cannot " in self.message and 'User "' in self.message

    @property
    def over_quota(self) -> bool:
        return self.status == 403 and ("exceeded quota" in self.message or "status unknown for quota" in self.message)

    @property
    def missing_namespace(self) -> bool:
        return self.status == 404 and self.details.get("kind") == "namespaces"

    @property
    def missing_account(self) -> bool:
        return self.status == 403 and "error looking up service account" in self.message

    @property
    def transient(self) -> bool:
        return self.status in (409, 429) or self.status >= 500


class Unreachable(Failure):
    """No reply came. A write may or may not have taken effect."""


class LeaseLost(Failure):
    """This process may no longer write."""
