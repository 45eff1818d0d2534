"""Keeps data that lies beside the manifests, such as a data set or a dashboard, from taking up memory."""

import re

from raysync import json_codec
from raysync.document import Document
from raysync.source import limits
from raysync.spec.roles import is_foreign

# A manifest, however badly mistyped, has one of these. So has JSON that spells a letter as an escape.
_SIGN_OF_A_MANIFEST = re.compile(rb'(?i:"apiVersion"|RayCluster)|GroupSpec|rayStartParams|"sops"|\\u00[4-7]')
_SMALL_BYTES = 64 * 1024


def without_bulk(data: bytes) -> bytes:
    """Large JSON that is no manifest becomes an empty object, which gets the same warning and costs nothing."""
    is_large = _SMALL_BYTES < len(data) <= limits.FILE_BYTES
    if is_large and json_codec.is_valid(data) and not _SIGN_OF_A_MANIFEST.search(data):
        return b"{}"
    return data


def without_content(document: Document) -> Document:
    """Of a document that is no Kubernetes object, only its place is needed."""
    if not is_foreign(document.body):
        return document
    line = document.line_of(())
    return Document({}, document.file, lambda _path: line)
