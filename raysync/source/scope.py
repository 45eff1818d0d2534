"""Applies to a document what the raysync.yaml files beside and above it say. A nearer file wins."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from raysync.document import Document, FolderSettings, settings_for
from raysync.source.budget import Budget
from raysync.spec.annotations import RESTART_ON_CONFIG
from raysync.spec.canonical_form import KIND
from raysync.values import replace


class Scope(Struct, frozen=True):
    # None if no file has the key, and placeholders are left as they are.
    substitutes: Mapping[str, str] | None = None
    restart_on_config: bool = False

    @classmethod
    def of(cls, file: str, settings: Sequence[FolderSettings]) -> "Scope":
        reaching = settings_for(file, settings)
        given = [each.substitutes for each in reversed(reaching) if each.substitutes is not None]
        restarts = (each.restart_on_config for each in reaching if each.restart_on_config is not None)
        return cls(dict(pair for each in given for pair in each) if given else None, next(restarts, False))

    def filled(self, document: Document, budget: Budget) -> Document:
        if self.substitutes is None:
            return document
        # Imported late, since most sources substitute nothing.
        from raysync.source.substitution import substituted

        return substituted(document, self.substitutes, budget)

    def as_filled(self, document: Document) -> Document:
        """For what a chart made of filled values. A placeholder that is left in it was escaped, or is the chart's."""
        return document if self.substitutes is None else replace(document, unfilled=())

    def with_defaults(self, document: Document) -> Document:
        """The default becomes the annotation, so that records and saved plans need nothing beside the manifest."""
        body = document.body
        if not (self.restart_on_config and isinstance(body, dict) and body.get("kind") == KIND):
            return document
        metadata = body.get("metadata")
        if not isinstance(metadata, dict) or not isinstance(given := metadata.get("annotations") or {}, dict):
            return document
        annotations = {RESTART_ON_CONFIG: "true", **given}
        return replace(document, body={**body, "metadata": {**metadata, "annotations": annotations}})
