"""Keeps data that lies beside the manifests, such as a data set or a dashboard, from taking up memory."""

import re

from raysync import json_codec, limits
from raysync.document import Document
from raysync.spec.roles import is_foreign

# A manifest, however badly mistyped, has one of these.
_SIGNS_OF_A_MANIFEST = (b'"apiversion"', b"raycluster", b"groupspec", b"raystartparams", b'"sops"')
_ESCAPED_LETTER = re.compile(rb"\\u00[4-7]")
_SMALL_BYTES = 64 * 1024


def without_bulk(data: bytes) -> bytes:
    """Large JSON that is no manifest becomes an empty object, which gets the same warning and costs nothing."""
    is_large = _SMALL_BYTES < len(data) <= limits.FILE_BYTES
    if is_large and json_codec.is_valid(data) and not _may_be_a_manifest(data):
        return b"{}"
    return data


def _may_be_a_manifest(data: bytes) -> bool:
    text = data.lower()
    return any(sign in text for sign in _SIGNS_OF_A_MANIFEST) or bool(_ESCAPED_LETTER.search(text))


def without_content(document: Document) -> Document:
    """Of a document that is no Kubernetes object, only its place is needed."""
    if not is_foreign(document.body):
        return document
    line = document.line_of(())
    return Document({}, document.file, lambda _path: line)
