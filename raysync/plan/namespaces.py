"""Namespaces that a source declares, and the rule that no run loosens an existing one's Pod Security."""

import math
import re
from collections.abc import Iterator, Mapping

from raysync.document import Json
from raysync.plan.options import Options
from raysync.problems import Problem, Severity
from raysync.spec.model import NAMESPACE_KIND, Companion, Desired, Key
from raysync.state.snapshot import Object
from raysync.values import replace

_PREFIX = "pod-security.kubernetes.io/"
_MODES = ("enforce", "audit", "warn")
_PRIVILEGED = "privileged"
_STRICTNESS = {_PRIVILEGED: 0, "baseline": 1, "restricted": 2}


def is_declared(namespace: str, companions: Mapping[tuple[str, Key], bool]) -> bool:
    """Whether the source has the Namespace, and it is or will be applied."""
    return companions.get((NAMESPACE_KIND, Key("", namespace)), False)


def declaration_of(namespace: str, desired: Desired | None) -> Companion | None:
    companions = desired.companions if desired else ()
    return next((each for each in companions if each.is_namespace and each.key.name == namespace), None)


def with_namespace_warnings(desired: Desired, options: Options) -> Desired:
    """--create-namespace makes a bare namespace, whatever a Namespace that is left alone says."""
    if not options.create_namespace:
        return desired
    warnings = (
        Problem(
            f"if the namespace {each.name} is missing, --create-namespace makes it without the labels declared here",
            f"Add {NAMESPACE_KIND} to kinds in raysync.yaml.",
            each.file,
            severity=Severity.WARNING,
        )
        for each in desired.left_alone
        if each.kind == NAMESPACE_KIND and each.has_labels
    )
    return replace(desired, problems=(*desired.problems, *warnings))


def loosening(live: Object, wanted: Json, file: str) -> Problem | None:
    """Why `wanted` may not be applied to the namespace."""
    written = (live.applied_fields or {}).get("f:metadata", {}).get("f:labels", {})
    # A server-side apply removes the labels that the last one set, and leaves the others.
    after = {key: value for key, value in live.labels.items() if f"f:{key}" not in written}
    after |= wanted["metadata"].get("labels", {})
    keys = list(_loosened(live.labels, after))
    if not keys:
        return None
    edits = " ".join(f"{key}={after[key]}" if key in after else f"{key}-" for key in keys)
    changes = ", ".join(f"{key} from {live.labels.get(key, 'unset')} to {after.get(key, 'unset')}" for key in keys)
    return Problem(
        f"this would loosen Pod Security in the namespace {live.name}: {changes}",
        f"If that is intended, an administrator runs: kubectl label --overwrite namespace {live.name} {edits}",
        file,
    )


def _loosened(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[str]:
    for mode in _MODES:
        level, version = _PREFIX + mode, f"{_PREFIX}{mode}-version"
        if _is_lower(before.get(level), after.get(level)):
            yield level
        is_removed = version in before and version not in after
        # With no version, the latest rules hold. A level that is new may come with any version.
        is_new = level in after and level not in before and version not in before
        if is_removed or (not is_new and _release(after.get(version)) < _release(before.get(version))):
            yield version


def _is_lower(before: str | None, after: str | None) -> bool:
    if before is None:
        # The cluster's default holds. It cannot be read, and may be stricter.
        return after == _PRIVILEGED
    return after is None or _STRICTNESS.get(after, math.inf) < _STRICTNESS.get(before, math.inf)


def _release(version: str | None) -> float:
    pinned = re.fullmatch(r"v1\.([0-9]{1,9})", version or "")
    return int(pinned[1]) if pinned else math.inf
