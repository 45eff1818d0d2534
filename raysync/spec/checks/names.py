"""The shapes that Kubernetes demands of names, labels and annotations."""

import re
from typing import NamedTuple

from raysync.document import FieldPath, Json
from raysync.spec.findings import Findings, quoted

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_WORD = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_ENDS = "starting and ending with a letter or digit"


class Shape(NamedTuple):
    pattern: re.Pattern[str]
    limit: int
    rule: str

    def fits(self, name: str) -> bool:
        return len(name) <= self.limit and bool(self.pattern.fullmatch(name))

    def check(self, name: str, what: str, path: FieldPath, findings: Findings) -> None:
        if len(name) > self.limit:
            findings.error(path, f"the {what} has {len(name)} characters, and the limit is {self.limit}", "Shorten it.")
        elif not self.pattern.fullmatch(name):
            # A key is already in the path, where it is shown with care.
            subject = "this" if path[-1] == name or self is LABEL_VALUE else quoted(name)
            findings.error(path, f"{subject} is not a valid {what}", f"Use {self.rule}.")


DNS_LABEL = Shape(re.compile(_LABEL), 63, f'lower-case letters, digits and "-", {_ENDS}')
SUBDOMAIN = Shape(re.compile(_SUBDOMAIN), 253, f'lower-case letters, digits, "-" and ".", {_ENDS}')
SERVICE = Shape(
    re.compile(rf"(?=[a-z]){_LABEL}"), 63, 'lower-case letters, digits and inner "-", starting with a letter'
)
# Ten characters are kept for suffixes such as `-head-svc`.
CLUSTER = SERVICE._replace(limit=53)
# It ends up in a label's value and, in lower case, in pod names.
GROUP = Shape(re.compile(_SUBDOMAIN, re.IGNORECASE | re.ASCII), 63, f'letters, digits, "-" and ".", {_ENDS}')
PORT = Shape(re.compile(r"(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*"), 15, 'lower-case letters, with digits and inner "-"')
LABEL_VALUE = Shape(re.compile(rf"(?:{_WORD})?", re.ASCII), 63, f'letters, digits, "-", "_" and ".", {_ENDS}')
KEY = Shape(
    re.compile(rf"(?:{_SUBDOMAIN}/)?{_WORD}", re.ASCII),
    317,
    'an optional domain and "/", then up to 63 letters, digits and inner "-", "_" or "."',
)


def check_labels(labels: Json, path: FieldPath, findings: Findings) -> None:
    for key, value in labels.items():
        KEY.check(key, "label key", (*path, key), findings)
        LABEL_VALUE.check(value, "label value", (*path, key), findings)


def check_annotation_keys(annotations: Json, path: FieldPath, findings: Findings) -> None:
    for key in annotations:
        # Unlike a label's, an annotation's domain may have capitals.
        if not KEY.fits(key.lower()):
            KEY.check(key, "annotation key", (*path, key), findings)


def check_metadata(metadata: Json, path: FieldPath, findings: Findings) -> None:
    check_labels(metadata.get("labels", {}), (*path, "labels"), findings)
    check_annotation_keys(metadata.get("annotations", {}), (*path, "annotations"), findings)
