"""Hashes are stored on pods and in records. Any change to how they are computed needs a new version prefix."""

import hashlib
import json

from raysync.document import Json
from raysync.spec.model import Template


def template_from(body: Json) -> Template:
    return Template(body, _digest(body))


def manifest_digest(manifest: Json) -> str:
    """Of a canonical manifest. The order of its groups means nothing."""
    spec = manifest["spec"]
    groups = sorted(spec.get("workerGroupSpecs", ()), key=lambda group: group.get("groupName", ""))
    return _digest({**manifest, "spec": {**spec, "workerGroupSpecs": groups}})


def _digest(value: Json) -> str:
    # The standard library with every option spelt out: a faster encoder is free to change its output in any release.
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=True)
    return "v1-" + hashlib.sha256(text.encode("ascii")).hexdigest()[:16]
