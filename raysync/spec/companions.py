"""The other objects that a source may apply. The API server checks most of their fields; these checks come first."""

import base64
import re

from raysync.document import Document, Json
from raysync.spec.annotations import PREFIX
from raysync.spec.canonical_form import drop_tool_marks
from raysync.spec.checks import names
from raysync.spec.checks.other_controllers import check_ignored_fields
from raysync.spec.findings import Findings
from raysync.spec.kinds import ALWAYS_COMPANIONS, runs_once
from raysync.spec.model import NAMESPACE_KIND, Companion, Key
from raysync.spec.schema.walk import Walk, plain

KINDS = ALWAYS_COMPANIONS
ENCRYPTED = (
    "this is encrypted with SOPS, and raysync would apply the ciphertext",
    "Decrypt it first, or keep it outside the source.",
)
_SOPS_VALUE = "ENC[AES256_GCM,data:"
_TEXT_MAPS = {"ConfigMap": ("data", "binaryData"), "Secret": ("data", "stringData")}
_ENCODED = {"ConfigMap": "binaryData", "Secret": "data"}
_RECORD_NAME = re.compile(r"raysync\.[^.]+\.[^.]+")
_WORKLOAD_RECORD_NAME = re.compile(r"raysync\.(?:rayservice|rayjob)\.[^.]+\.[^.]+")
_EARLIER_SPECS_NAME = re.compile(r"raysync\.(?:raycluster|rayservice|rayjob)\..+\.earlier")
_REQUESTS_NAME = re.compile(r"raysync\.requests\..+")
_STATE_NAME = re.compile(r"raysync\.[^.]+\.(state|history)")
_API_VERSION = re.compile(r"(?:[a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*")
_RECORD_TYPES = tuple(PREFIX + each for each in ("record", "workload-record", "inventory", "earlier-specs", "requests"))


def read_companion(document: Document, namespace: str, findings: Findings, is_listed: bool = False) -> Companion:
    body = plain({key: value for key, value in document.body.items() if key != "status"})
    kind, walk = body["kind"], Walk(findings)
    metadata = body["metadata"] = walk.value(body.get("metadata", {}), "ObjectMeta", ("metadata",)) or {}
    metadata.setdefault("namespace", namespace)
    drop_tool_marks(metadata)
    _check_metadata(metadata, kind if body["apiVersion"] == "v1" else "", findings)
    if body["apiVersion"] == "v1":
        _check_data(body, walk, findings)
        if kind.lower() == "secret":
            _check_is_no_record(body, findings)
    name = metadata.get("name", "")
    if body["apiVersion"] == "v1" and kind.lower() == "configmap" and (own := _STATE_NAME.fullmatch(name)):
        findings.error(("metadata", "name"), f"ConfigMaps named raysync.APP.{own[1]} are raysync's own", "Rename it.")
    if (body["apiVersion"], kind) == ("v1", NAMESPACE_KIND):
        del metadata["namespace"]
        if name:
            names.DNS_LABEL.check(name, "namespace", ("metadata", "name"), findings)
    if is_listed and not _API_VERSION.fullmatch(body["apiVersion"]):
        # What sync may apply is decided by the group, so that must be the one in the request's URL.
        findings.error(("apiVersion",), "is not an API version", "Write it as v1 or GROUP/VERSION.")
    if is_listed and kind == "Lease" and name.startswith("raysync-"):
        findings.error(("metadata", "name"), "Leases named raysync-APP are raysync's own", "Rename it.")
    if is_listed:
        _check_stays_once_ended(body, findings)
    key = Key(metadata.get("namespace", ""), name)
    return Companion(key, body["apiVersion"], kind, body, document.file, is_listed)


def _check_metadata(metadata: Json, core_kind: str, findings: Findings) -> None:
    name, path = metadata.get("name", ""), ("metadata", "name")
    if not name:
        findings.missing(path)
    elif core_kind and core_kind != NAMESPACE_KIND:
        (names.SERVICE if core_kind == "Service" else names.SUBDOMAIN).check(name, f"{core_kind} name", path, findings)
    elif name in (".", "..") or "/" in name or "%" in name:
        # Other kinds have rules of their own, but every name becomes part of a URL.
        findings.error(path, "is not a valid name", 'Leave out "/" and "%".')
    names.DNS_LABEL.check(metadata["namespace"], "namespace", ("metadata", "namespace"), findings)
    names.check_metadata(metadata, ("metadata",), findings)
    check_ignored_fields(metadata, findings)
    for key in metadata.get("labels", {}):
        if key.startswith(PREFIX):
            findings.error(("metadata", "labels", key), "raysync keeps these labels for its own state", "Remove it.")


def _check_stays_once_ended(body: Json, findings: Findings) -> None:
    spec, field = body.get("spec"), "ttlSecondsAfterFinished"
    if runs_once(body["kind"]) and isinstance(spec, dict) and spec.get(field) is not None:
        cause = f"Kubernetes deletes this {body['kind']} once it has ended, so raysync makes it anew and it runs again"
        findings.warning(("spec", field), cause, "Remove the field, so that it runs once.")


def _check_is_no_record(secret: Json, findings: Findings) -> None:
    """In every namespace, as any may hold some app's state."""
    if _RECORD_NAME.fullmatch(secret["metadata"].get("name", "")):
        cause = "Secrets named raysync.NAMESPACE.CLUSTER are raysync's own records"
        findings.error(("metadata", "name"), cause, "Rename it.")
    if _WORKLOAD_RECORD_NAME.fullmatch(secret["metadata"].get("name", "")):
        cause = "Secrets named raysync.KIND.NAMESPACE.NAME are raysync's own records"
        findings.error(("metadata", "name"), cause, "Rename it.")
    if _EARLIER_SPECS_NAME.fullmatch(secret["metadata"].get("name", "")):
        cause = "Secrets named raysync.KIND.NAMESPACE.NAME.earlier hold raysync's own earlier specs"
        findings.error(("metadata", "name"), cause, "Rename it.")
    if _REQUESTS_NAME.fullmatch(secret["metadata"].get("name", "")):
        cause = "Secrets whose names start with raysync.requests. hold raysync's own requests"
        findings.error(("metadata", "name"), cause, "Rename it.")
    if secret.get("type") in _RECORD_TYPES:
        findings.error(("type",), "Secrets of this type are raysync's own records", "Remove it from the source.")


def _check_data(body: Json, walk: Walk, findings: Findings) -> None:
    for section in _TEXT_MAPS.get(body["kind"], ()):
        values = walk.value(body.get(section, {}), "{}string", (section,)) or {}
        for key, value in values.items():
            text = _decoded(value) if section == _ENCODED[body["kind"]] else value
            if _is_ciphertext(value if text is None else text, body["kind"]):
                findings.error((section, key), *ENCRYPTED)
                break
            if text is None:
                plain_section = next(other for other in _TEXT_MAPS[body["kind"]] if other != section)
                findings.error((section, key), "is not base64", f"Encode it, or move it to {plain_section}.")


def _decoded(value: str) -> str | None:
    try:
        return base64.b64decode(value.replace("\n", "").replace("\r", ""), validate=True).decode("latin-1")
    except ValueError:
        return None


def _is_ciphertext(text: str, kind: str) -> bool:
    """A generator leaves no `sops` key to go by. A ConfigMap may carry a whole file for the pod to decrypt."""
    return _SOPS_VALUE in text if kind == "Secret" else text.startswith(_SOPS_VALUE)
