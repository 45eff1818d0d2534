"""Who left an approval or a rerun on a record. It is a second annotation, written in the same patch."""

import hashlib
from collections.abc import Mapping

from raysync.state.labels import ASKER_OF


def asker_annotation(key: str, value: str, name: str) -> dict[str, str]:
    """It is tied to the value, since an earlier release would write a new one and leave the name as it is."""
    return {ASKER_OF[key]: f"{_digest(value)} {name}"}


def asker_of(key: str, annotations: Mapping[str, str]) -> str:
    """Empty if it is not known."""
    digest, _, name = annotations.get(ASKER_OF[key], "").partition(" ")
    return name if name and digest == _digest(annotations.get(key, "")) else ""


def _digest(value: str) -> str:
    return hashlib.sha256(value.encode()).hexdigest()[:8]
