"""Finds the version at which a chart pins a dependency that it does not carry."""

from typing import Any

from raysync.document import Document, Json
from raysync.source.files.tree import Unreadable
from raysync.source.helm.entry import EXACT_VERSION, RemoteChart
from raysync.source.helm.remote.address import Address, BadAddress

LOCK_FILES = ("Chart.lock", "requirements.lock")

_VENDOR_IT = "Run `helm dependency build` on the chart, and commit its charts folder."


def pinned(dependency: Json, position: int, locks: list[Document]) -> RemoteChart:
    """`position` is its index in the chart's list. Raises Unreadable."""
    repository = str(dependency.get("repository") or "")
    if not repository:
        raise Unreadable("the dependency is not in the chart's charts folder, and has no repository", _VENDOR_IT)
    try:
        address = Address.parse(repository)
    except BadAddress as error:
        cause = f"the dependency is not in the chart's charts folder, and its repository {error}"
        raise Unreadable(cause, "Write the repository's plain URL, or commit the charts folder.") from None
    for version in (dependency.get("version"), *_locked_versions(dependency, position, locks)):
        if EXACT_VERSION.fullmatch(exact := str(version).lstrip("= ")):
            return RemoteChart(str(address), dependency["name"], exact)
    cause = "the dependency is not in the chart's charts folder, and is not pinned"
    raise Unreadable(cause, "Write one exact version, or run `helm dependency update` and commit Chart.lock.")


def _locked_versions(dependency: Json, position: int, locks: list[Document]) -> list[Any]:
    """A lock has no aliases, so only the position tells two uses of one chart apart."""
    found = []
    for lock in locks:
        listed = lock.body.get("dependencies") if isinstance(lock.body, dict) else None
        if isinstance(listed, list):
            candidates = (*listed[position : position + 1], *listed)
            found += [each.get("version") for each in candidates if _is_same_chart(each, dependency)]
    return found


def _is_same_chart(locked: Any, dependency: Json) -> bool:
    if not isinstance(locked, dict) or locked.get("name") != dependency["name"]:
        return False
    return str(locked.get("repository")).rstrip("/") == str(dependency["repository"]).rstrip("/")
