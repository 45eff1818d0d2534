"""What raysync adds to a RayCluster for its gang. The annotation raysync.dev/derived lists it: a stored format.

For each section it gives the keys that were set, with Git's value or null. `policy` says whether YuniKorn's policy
parameters were added to the templates, from which alone they reach pods.
"""

import copy
import json
from collections.abc import Mapping

from raysync.document import Json
from raysync.spec.annotations import YUNIKORN_POLICY
from raysync.spec.groups import groups_of
from raysync.state import labels

Additions = Mapping[str, Mapping[str, str]]
_SECTIONS = ("labels", "annotations")


def with_note(metadata: Json, additions: Additions, policy: bool) -> Additions:
    """The additions that differ from Git's `metadata`, and the annotation that lists them."""
    news, note = {}, {}
    for section in _SECTIONS:
        given = metadata.get(section, {})
        news[section] = {key: value for key, value in additions.get(section, {}).items() if value != given.get(key)}
        note[section] = {key: given.get(key) for key in news[section]}
    if policy or any(news.values()):
        news["annotations"][labels.DERIVED] = json.dumps({**note, "policy": policy}, separators=(",", ":"))
    return news


def underived(body: Json) -> Json:
    """A live RayCluster as Git has it, but for nulls, which the canonical form drops."""
    try:
        note = json.loads(body["metadata"]["annotations"][labels.DERIVED])
        restored = copy.deepcopy(body)
        for section in _SECTIONS:
            restored["metadata"][section] = restored["metadata"].get(section, {}) | note[section]
        if note["policy"]:
            for _, group in groups_of(restored["spec"]):
                group["template"].get("metadata", {}).get("annotations", {}).pop(YUNIKORN_POLICY, None)
    except (ValueError, KeyError, TypeError):
        return body
    return restored
