"""The one reader of raysync.yaml, which pins a source to a Kubernetes cluster, switches kinds on, and lists releases.

A pin or a list of kinds that cannot be understood fails the whole source. Were it an error like others, sync would
apply the rest: to the wrong cluster, or with a managed RayJob as a mere companion.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from raysync import limits
from raysync.document import SYSTEM_NAMESPACE, Document, FieldPath, FolderSettings, Json, KindSwitch, Pin
from raysync.problems import Failure, Problem, errors_in
from raysync.source.files.scoped_settings import folder_settings_of
from raysync.source.files.tree import SETTINGS_FILES, Entry, Kind, Tree, Unreadable
from raysync.source.yaml.parsing import parse
from raysync.spec.checks.names import DNS_LABEL
from raysync.spec.findings import Findings, either, nearest
from raysync.spec.kinds import KINDS_KEY, SWITCHABLE, switchable_kind
from raysync.spec.schema.settings import FIELDS, PIN_FIELDS, PIN_KEY, RELEASES_KEY, UID_PATTERN
from raysync.text import one_line
from raysync.values import replace

_KEYS = tuple(FIELDS)

# Also matches a misspelt key.
_MENTIONS_A_PIN_OR_KINDS = re.compile(
    rb"""\b(?:kub\w*|uid|kinds|prune\w*|subst\w*|restart[-_]?on\w*)["']?\s*:|[-\[,:]\s*["']?ray(?:service|job)["']?\s*(?:[\],#]|$)""",
    re.IGNORECASE | re.MULTILINE,
)
_UID = re.compile(UID_PATTERN)
_PIN_EXAMPLE = f"Write a pin as {PIN_KEY}: {{uid: UID}}."
_KINDS_EXAMPLE = f"Write it as {KINDS_KEY}: [{', '.join(SWITCHABLE)}]."
RELEASES_EXAMPLE = "Write it as releases: [{name: NAME, values: [FILE]}]."


@dataclass(slots=True)
class Settings:
    """What one file says."""

    pins: list[Pin] = field(default_factory=list)
    kinds: list[KindSwitch] = field(default_factory=list)
    folder_settings: list[FolderSettings] = field(default_factory=list)
    # Its documents that have a list under `releases`. The items are not checked yet.
    release_lists: list[Document] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # A file of manifests may happen to have this name.
    holds_manifests: bool = False


def settings_around(tree: Tree, folder: str) -> Iterator[Settings]:
    """Those in `folder` and above it, up to the top of the repository. Naming a part of a folder gets past none."""
    for shown, entry in _upwards(tree, folder or "."):
        for name in SETTINGS_FILES:
            found = settings_in(tree, shown, entry, name)
            found.folder_settings = [replace(each, folder=None) for each in found.folder_settings]
            yield replace(found, kinds=[replace(each, folder=None) for each in found.kinds])


def settings_in(tree: Tree, shown_folder: str, folder: Entry, name: str) -> Settings:
    """For the pins and kinds. A file that mentions neither is not parsed, so nothing else in it stops a source."""
    path = posixpath.join(shown_folder, name)
    try:
        file = tree.find(name, folder)
        if file is None or file.kind is not Kind.FILE:
            return Settings()
        data = tree.read(file, limits.FILE_BYTES + 1)
    except Unreadable as error:
        raise Failure([Problem(error.cause, error.remedy, _shown(path))]) from None
    return parse_settings(data, path) if _mentions_a_pin_or_kinds(data) else Settings()


def parse_settings(data: bytes, path: str) -> Settings:
    documents, problems = parse(data, _shown(path))
    if errors_in(problems) and _mentions_a_pin_or_kinds(data):
        raise Failure(errors_in(problems))
    settings = Settings(problems=problems)
    bodies = [each.body for each in documents if isinstance(each.body, dict)]
    settings.holds_manifests = any(map(_is_manifest, bodies)) and not any(RELEASES_KEY in body for body in bodies)
    if not documents and not errors_in(problems):
        settings.problems.append(Problem("lists no releases", RELEASES_EXAMPLE, _shown(path)))
    for document in documents:
        if isinstance(document.body, dict):
            settings.pins += _pins_of(document)
            settings.kinds += _kinds_of(document, _shown(posixpath.dirname(path)))
            if not _is_manifest(document.body):
                settings.folder_settings += folder_settings_of(document, data, _shown(posixpath.dirname(path)), _KEYS)
        _add_releases(document, settings)
    return settings


def check_keys(value: Any, known: tuple[str, ...], path: FieldPath, findings: Findings) -> None:
    for key in value if isinstance(value, dict) else ():
        if key not in known:
            guess = nearest(key, known, 0.6)
            findings.error(
                (*path, key), "unknown field", f'Did you mean "{guess}"?' if guess else f"Use {either(known)}."
            )
            findings.silence((*path, guess))


def _mentions_a_pin_or_kinds(data: bytes) -> bool:
    # Without its zero bytes, UTF-16 reads as ASCII.
    return bool(_MENTIONS_A_PIN_OR_KINDS.search(data.replace(b"\0", b"")))


def _shown(path: str) -> str:
    return one_line(posixpath.normpath(path))


def _upwards(tree: Tree, path: str) -> Iterator[tuple[str, Entry]]:
    """Each folder with the path by which it is shown."""
    folder = tree.find(path)
    while folder and folder.kind is Kind.FOLDER:
        yield path, folder
        parent = posixpath.dirname(folder.path)
        if parent == folder.path or tree.find(".git", folder):
            return
        path, folder = posixpath.join(path, ".."), Entry(parent, Kind.FOLDER)


def _is_manifest(body: Json) -> bool:
    """`kind: [RayJob]`, or `kind: RayJob` with nothing else of a manifest, is a slip for `kinds`."""
    is_slip = _names_kinds(body.get("kind")) and body.keys() <= {"kind", *_KEYS}
    return "kind" in body and not is_slip


def _names_kinds(value: Any) -> bool:
    names = value if isinstance(value, list) else [value]
    return any(isinstance(name, str) and switchable_kind(name) in SWITCHABLE for name in names)


def _add_releases(document: Document, settings: Settings) -> None:
    body, findings = document.body, Findings(document)
    check_keys(body, _KEYS, (), findings)
    if isinstance(body, dict) and isinstance(body.get(RELEASES_KEY), list):
        settings.release_lists.append(document)
    elif not findings.failed and (not isinstance(body, dict) or not body or RELEASES_KEY in body):
        findings.error((RELEASES_KEY,), "must be a list", RELEASES_EXAMPLE)
    settings.problems += findings.problems


def _kinds_of(document: Document, folder: str) -> list[KindSwitch]:
    body, findings, switches = document.body, Findings(document), []
    if _is_manifest(body):
        return []
    for key, value in body.items():
        if key not in _KEYS and (nearest(key, [KINDS_KEY]) or _names_kinds(value)):
            findings.error((key,), "unknown field", f'Did you mean "{KINDS_KEY}"?')
    listed = body.get(KINDS_KEY, [])
    if not isinstance(listed, list):
        findings.error((KINDS_KEY,), "must be a list", _KINDS_EXAMPLE)
        listed = []
    for index, name in enumerate(listed):
        kind = switchable_kind(name) if isinstance(name, str) else Problem("must be the name of a kind", _KINDS_EXAMPLE)
        if isinstance(kind, Problem):
            findings.error((KINDS_KEY, index), kind.cause, kind.remedy)
        else:
            switches.append(KindSwitch(kind, document.file, folder))
    if findings.failed:
        raise Failure(findings.problems)
    return switches


def _pins_of(document: Document) -> list[Pin]:
    body, findings = document.body, Findings(document)
    if PIN_KEY in body:
        _check_pin(body[PIN_KEY], findings)
    elif "kind" not in body:
        for key, value in body.items():
            if key == "uid" or nearest(key, [PIN_KEY], 0.6) or (isinstance(value, dict) and "uid" in value):
                findings.error((key,), "unknown field", _PIN_EXAMPLE)
    if findings.failed:
        raise Failure(findings.problems)
    if not (fields := body.get(PIN_KEY)):
        return []
    line = document.line_of((PIN_KEY, "uid"))
    return [Pin(fields.get("namespace", SYSTEM_NAMESPACE), fields["uid"], document.file, line)]


def _check_pin(fields: object, findings: Findings) -> None:
    if not isinstance(fields, dict):
        findings.error((PIN_KEY,), "must be a mapping", _PIN_EXAMPLE)
        return
    for key in sorted(fields.keys() - PIN_FIELDS.keys()):
        findings.error((PIN_KEY, key), "unknown field", 'Use "uid" or "namespace".')
    namespace, uid = fields.get("namespace", SYSTEM_NAMESPACE), fields.get("uid")
    if not (isinstance(namespace, str) and DNS_LABEL.fits(namespace)):
        findings.error((PIN_KEY, "namespace"), "is not the name of a namespace", f"Use {DNS_LABEL.rule}.")
    elif not (isinstance(uid, str) and _UID.fullmatch(uid)):
        remedy = f"Write what `kubectl get namespace {namespace} -o jsonpath={{.metadata.uid}}` prints."
        findings.error((PIN_KEY, "uid"), "is missing, or is no UID", remedy)
