"""Keeps data that lies beside the manifests, such as a data set or a dashboard, from taking up memory."""

import re
from functools import cache

from raysync import json_codec, limits
from raysync.document import Document
from raysync.spec.roles import is_foreign

# A manifest, however badly mistyped, has one of these.
_SIGNS_OF_A_MANIFEST = (b'"apiversion"', b"raycluster", b"groupspec", b"raystartparams", b'"sops"')
_ESCAPED_LETTER = re.compile(rb"\\u00[4-7]")
_SMALL_BYTES = 64 * 1024
_TINY_BYTES = 512


def without_bulk(data: bytes) -> bytes:
    """JSON that is no manifest becomes an empty object, which gets the same warning and costs nothing."""
    if len(data) > limits.FILE_BYTES:
        return _zeros(limits.FILE_BYTES + 1)
    if len(data) <= _TINY_BYTES or not json_codec.is_valid(data) or _may_be_a_manifest(data):
        return data
    return b"{}" if len(data) > _SMALL_BYTES or _is_plain_data(data) else data


@cache
def _zeros(size: int) -> bytes:
    """Stands for every file that is too large, since the parser refuses those by their size alone."""
    return bytes(size)


def _is_plain_data(data: bytes) -> bool:
    """A small file may be Helm values or settings under a wrong name, which only its fields can tell."""
    try:
        return data.startswith((b"{", b"[")) and is_foreign(json_codec.decode(data))
    except ValueError:
        return False


def _may_be_a_manifest(data: bytes) -> bool:
    text = data.lower()
    return any(sign in text for sign in _SIGNS_OF_A_MANIFEST) or bool(_ESCAPED_LETTER.search(text))


def without_content(document: Document) -> Document:
    """Of a document that is no Kubernetes object, only its place is needed."""
    if not is_foreign(document.body):
        return document
    line = document.line_of(())
    return Document({}, document.file, lambda _path: line)
