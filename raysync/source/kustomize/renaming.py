"""kustomize follows a new name into a Deployment, but not into a RayCluster, whose pods would then never start."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from raysync.document import Document, FieldPath
from raysync.problems import Problem, Severity
from raysync.spec import references
from raysync.spec.canonical_form import KIND
from raysync.spec.findings import quoted
from raysync.spec.model import WorkloadKind

# An object's kind and name.
Named = tuple[str, str]

_GENERATORS = {"configMapGenerator": "ConfigMap", "secretGenerator": "Secret"}
# By a field's name, or else by the name of the mapping whose `name` it is.
_FIELDS = {each.key: each.kind for each in references.ALL if each.key != "name"}
_HOLDERS = {each.field: each.kind for each in references.ALL if each.key == "name"}
_HASH = re.compile(r"-[2456789bcdfghkmt]{10}$")
_REMEDY = "Add a nameReference for this field under the kustomization's configurations."


def declared_in(body: Any) -> Iterator[Named]:
    """The object that a manifest is, or those that a kustomization generates."""
    if isinstance(body, dict):
        found = [(body.get("kind"), body.get("metadata"))]
        for key, made in _GENERATORS.items():
            found += ((made, item) for item in body[key]) if isinstance(body.get(key), list) else ()
        for kind, holder in found:
            if isinstance(kind, str) and isinstance(holder, dict) and isinstance(holder.get("name"), str):
                yield kind, holder["name"]


def stale_names(built: list[Document], declared: Collection[Named]) -> Iterator[Problem]:
    present = {named for document in built for named in declared_in(document.body)}
    renamed = sorted(present.difference(declared))
    for document in built:
        runs_ray = isinstance(document.body, dict) and document.body.get("kind") in (KIND, *WorkloadKind)
        for path, (kind, old) in _names_in(document.body.get("spec"), ("spec",)) if runs_ray and renamed else ():
            for new in (name for each, name in renamed if each == kind and old in name):
                if (kind, old) not in present and ((kind, old) in declared or _HASH.sub("", new) == old):
                    cause = f"kustomize renames the {kind} {quoted(old)} to {quoted(new)}, but not here"
                    yield document.problem(path, cause, _REMEDY, Severity.WARNING)
                    break


def _names_in(value: Any, path: FieldPath, holder: str = "") -> Iterator[tuple[FieldPath, Named]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _names_in(item, (*path, index), holder)
    elif isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(item, str):
                yield from _names_in(item, (*path, key), key)
            elif kind := _HOLDERS.get(holder) if key == "name" else _FIELDS.get(key):
                yield (*path, key), (kind, item)
