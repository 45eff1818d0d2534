"""Finds the raysync.yaml files that pin a source to one Kubernetes cluster.

A pin that cannot be understood fails the whole source. Were it an error like others, sync would apply the rest.
"""

import posixpath
import re
from collections.abc import Iterator

from raysync import limits
from raysync.document import SYSTEM_NAMESPACE, Document, Pin
from raysync.problems import Failure, Problem, errors_in
from raysync.source.files.tree import RELEASE_LISTS, Entry, Kind, Tree, Unreadable
from raysync.source.yaml.parsing import parse
from raysync.spec.checks.names import DNS_LABEL
from raysync.spec.findings import Findings, nearest
from raysync.text import one_line

PIN_KEY = "kubernetes"

# Also matches a misspelt key.
_MENTIONS_A_PIN = re.compile(rb"""\b(?:kub\w*|uid)["']?\s*:""", re.IGNORECASE)
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXAMPLE = f"Write a pin as {PIN_KEY}: {{uid: UID}}."


def pins_around(tree: Tree, folder: str) -> list[Pin]:
    """Those in `folder` and above it, up to the top of the repository. Naming a part of a folder gets past none."""
    return [
        pin
        for shown, entry in _upwards(tree, folder or ".")
        for name in RELEASE_LISTS
        for pin in pins_in(tree, shown, entry, name)
    ]


def pins_in(tree: Tree, shown_folder: str, folder: Entry, name: str) -> list[Pin]:
    shown = one_line(posixpath.normpath(posixpath.join(shown_folder, name)))
    try:
        file = tree.find(name, folder)
        if file is None or file.kind is not Kind.FILE:
            return []
        data = tree.read(file, limits.FILE_BYTES + 1)
    except Unreadable as error:
        raise Failure([Problem(error.cause, error.remedy, shown)]) from None
    if not _MENTIONS_A_PIN.search(data):
        return []
    documents, problems = parse(data, shown)
    if errors := errors_in(problems):
        raise Failure(errors)
    return [pin for document in documents if (pin := _pin_of(document))]


def _upwards(tree: Tree, path: str) -> Iterator[tuple[str, Entry]]:
    """Each folder with the path by which it is shown."""
    folder = tree.find(path)
    while folder and folder.kind is Kind.FOLDER:
        yield path, folder
        parent = posixpath.dirname(folder.path)
        if parent == folder.path or tree.find(".git", folder):
            return
        path, folder = posixpath.join(path, ".."), Entry(parent, Kind.FOLDER)


def _pin_of(document: Document) -> Pin | None:
    body, findings = document.body, Findings(document)
    if not isinstance(body, dict):
        return None
    if PIN_KEY in body:
        _check_fields(body[PIN_KEY], findings)
    elif "kind" not in body:
        for key, value in body.items():
            if key == "uid" or nearest(key, [PIN_KEY], 0.6) or (isinstance(value, dict) and "uid" in value):
                findings.error((key,), "unknown field", _EXAMPLE)
    if findings.failed:
        raise Failure(findings.problems)
    if not (fields := body.get(PIN_KEY)):
        return None
    line = document.line_of((PIN_KEY, "uid"))
    return Pin(fields.get("namespace", SYSTEM_NAMESPACE), fields["uid"], document.file, line)


def _check_fields(fields: object, findings: Findings) -> None:
    if not isinstance(fields, dict):
        findings.error((PIN_KEY,), "must be a mapping", _EXAMPLE)
        return
    for key in sorted(fields.keys() - {"namespace", "uid"}):
        findings.error((PIN_KEY, key), "unknown field", 'Use "uid" or "namespace".')
    namespace, uid = fields.get("namespace", SYSTEM_NAMESPACE), fields.get("uid")
    if not (isinstance(namespace, str) and DNS_LABEL.fits(namespace)):
        findings.error((PIN_KEY, "namespace"), "is not the name of a namespace", f"Use {DNS_LABEL.rule}.")
    elif not (isinstance(uid, str) and _UID.fullmatch(uid)):
        remedy = f"Write what `kubectl get namespace {namespace} -o jsonpath={{.metadata.uid}}` prints."
        findings.error((PIN_KEY, "uid"), "is missing, or is no UID", remedy)
