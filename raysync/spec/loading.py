"""From a source's documents to the clusters, workloads and companions that should exist."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from raysync.document import Document, ForeignRelease, Json, Source
from raysync.lazy import lazy
from raysync.reuse import Reusable
from raysync.spec.annotations import ALLOW_UNKNOWN
from raysync.spec.canonical_form import KIND, canonical_by
from raysync.spec.checks.cluster import check_cluster
from raysync.spec.checks.placeholders import check_placeholders
from raysync.spec.cluster import cluster_from, service_name, token_secret_name
from raysync.spec.companions import read_companion
from raysync.spec.findings import Findings, quoted
from raysync.spec.ignored_fields import listed_in
from raysync.spec.model import Cluster, Companion, Desired, Key, LeftAlone, Workload
from raysync.spec.roles import Role, objects_in
from raysync.spec.schema.walk import Walk
from raysync.spec.switches import Switches, prunes_companions
from raysync.text import one_line

_NAME = ("metadata", "name")
_MADE_FOR_A_CLUSTER = {"Service": "the head Service", "Secret": "the generated token Secret"}


class CheckedCluster:
    """All that follows from one RayCluster's document alone, and so holds for as long as that is unchanged."""

    def __init__(self, document: Document, namespace: str, findings: Findings) -> None:
        self._document, self.findings = document, findings
        _check_origin(document, findings)
        self.manifest = canonical_by(Walk(findings, _allowed_fields(document.body)), document.body, namespace)
        check_cluster(self.manifest, document.body, findings)
        check_placeholders(self.manifest, findings)

    @lazy
    def cluster(self) -> Cluster:
        """Only for a valid one."""
        return cluster_from(self.manifest, self._document)


class _Entry(NamedTuple):
    document: Document
    findings: Findings
    # A cluster's canonical manifest, a workload, a companion, or None for anything else.
    content: Json | Workload | Companion | None
    left_alone: LeftAlone | None = None
    checked: CheckedCluster | None = None


def load(
    source: Source,
    namespace: str,
    include_kinds: Collection[str] = (),
    manage: Collection[str] = (),
    known: Reusable[CheckedCluster] | None = None,
) -> Desired:
    """Reports every problem at once. An invalid object is left out, and the valid ones stay.

    `manage` names the kinds to switch on, besides those that the source itself does. A cluster whose document is in
    `known` is not checked again by itself, but it is against all the others.
    """
    documents = list(objects_in(source.documents))
    switches = Switches(source.kinds, manage, documents, include_kinds)
    foreign = {id(each.document): each for each in source.foreign_releases}
    known = known or Reusable()
    try:
        entries = [_read(document, namespace, switches, foreign.get(id(document)), known) for document in documents]
    finally:
        known.end_pass()
    _report_clashes(entries)
    if switches.kinds:
        _report_shared_services(entries)
    valid = [entry for entry in entries if not entry.findings.failed]
    found = (problem for entry in entries for problem in sorted(entry.findings.problems, key=lambda each: each.line))
    prunes, about_pruning = prunes_companions(source.folder_settings)
    return Desired(
        clusters=tuple(entry.checked.cluster for entry in valid if entry.checked),
        companions=tuple(entry.content for entry in valid if isinstance(entry.content, Companion)),
        problems=tuple(dict.fromkeys((*source.problems, *about_pruning, *found))),
        pins=source.pins,
        workloads=tuple(entry.content for entry in valid if isinstance(entry.content, Workload)),
        workload_kinds=switches.kinds,
        companion_kinds=frozenset((*switches.companion_kinds, *include_kinds)),
        prunes_companions=prunes,
        left_alone=tuple(entry.left_alone for entry in entries if entry.left_alone),
        prune_holds=(*source.prune_holds, *(hold for each in source.foreign_releases for hold in each.holds)),
    )


def _read(
    document: Document,
    namespace: str,
    switches: Switches,
    foreign: ForeignRelease | None,
    known: Reusable[CheckedCluster],
) -> _Entry:
    findings = Findings(document)
    role = switches.role_of(document, findings)
    if role is Role.CLUSTER:
        # The result holds the document, so no other can come to have its id.
        key = id(document), namespace
        known.put(key, checked := known.get(key) or CheckedCluster(document, namespace, findings))
        # A copy, since a clash with another document may be gone at the next commit.
        return _Entry(document, checked.findings.copy(), checked.manifest, checked=checked)
    if role in (Role.WORKLOAD, Role.COMPANION, Role.LISTED_COMPANION):
        _check_origin(document, findings)
    if role is Role.UNMANAGED and foreign:
        findings.problems += foreign.warnings
        return _Entry(document, findings, None)
    if role in (Role.UNMANAGED_WORKLOAD, Role.UNMANAGED):
        switches.report_left_alone(document, findings)
        return _Entry(document, findings, None, _left_alone(document))
    if role is Role.WORKLOAD:
        switches.check_reach(document, findings)
        return _Entry(document, findings, _read_workload(document, namespace, findings))
    if role is Role.LISTED_COMPANION:
        switches.check_reach(document, findings)
    if role in (Role.COMPANION, Role.LISTED_COMPANION):
        companion = read_companion(document, namespace, findings, is_listed=role is Role.LISTED_COMPANION)
        check_placeholders(companion.body, findings)
        return _Entry(document, findings, companion)
    return _Entry(document, findings, None)


def _check_origin(document: Document, findings: Findings) -> None:
    """Reports what went wrong in the substitution or the chart that made it."""
    findings.report_unfilled()
    if document.unstable_fields:
        from raysync.spec.checks.unstable import check_unstable_fields

        check_unstable_fields(document, findings)


def _left_alone(document: Document) -> LeftAlone:
    metadata = given if isinstance(given := document.body.get("metadata"), dict) else {}
    name = one_line(str(metadata.get("name", "")), 253)
    return LeftAlone(document.body["kind"], name, document.file, bool(metadata.get("labels")))


def _read_workload(document: Document, namespace: str, findings: Findings) -> Workload:
    from raysync.spec.checks.workload.embedded import check_written_as_text
    from raysync.spec.checks.workload.manifest import check_workload
    from raysync.spec.workload import canonical_workload_by, workload_from

    check_written_as_text(document.body, findings)
    manifest = canonical_workload_by(Walk(findings, _allowed_fields(document.body)), document.body, namespace)
    check_workload(manifest, document, findings)
    return workload_from(manifest, document)


def _report_shared_services(entries: list[_Entry]) -> None:
    from raysync.spec.checks.workload.shared_services import check_shared_services

    valid = [entry for entry in entries if not entry.findings.failed]
    check_shared_services(
        [(each.content, each.findings) for each in valid if isinstance(each.content, Workload)],
        [each.content for each in valid if isinstance(each.content, dict)],
        [each.content for each in valid if isinstance(each.content, Companion)],
    )


def _allowed_fields(manifest: Json) -> list[str]:
    metadata = manifest.get("metadata")
    annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
    listed = annotations.get(ALLOW_UNKNOWN) if isinstance(annotations, dict) else None
    return listed_in(listed) if isinstance(listed, str) else []


def _report_clashes(entries: list[_Entry]) -> None:
    """Invalid objects take part, or a typo in one copy would let the other win."""
    claims: dict[tuple[str, str, Key], list[_Entry]] = defaultdict(list)
    made: list[tuple[str, Key, _Entry]] = []
    for entry in entries:
        content = entry.content
        if isinstance(content, Companion):
            claims[content.api_version.rpartition("/")[0], content.kind, content.key].append(entry)
        elif isinstance(content, Workload):
            claims["ray.io", content.kind, content.key].append(entry)
        elif content and content["metadata"]["name"]:
            key = Key(content["metadata"]["namespace"], content["metadata"]["name"])
            claims["ray.io", KIND, key].append(entry)
            made += ((kind, Key(key.namespace, name), entry) for kind, name in _made_for(content))
    for kind, key, entry in made:
        claims["", kind, key].append(entry)
    for (_, kind, key), rivals in claims.items():
        if len(rivals) > 1 and key.name:
            for entry in rivals:
                other = rivals[entry is rivals[0]].document.problem(_NAME, "")
                place = f"{other.file}:{other.line}" if other.line else other.file
                what = _MADE_FOR_A_CLUSTER.get(kind, kind) if isinstance(entry.content, dict) else kind
                # Marking the name unusable keeps two copies of a cluster from also clashing over their Service.
                entry.findings.unusable(
                    _NAME, f"{what} {quoted(str(key))} is also defined at {place}", "Rename or remove one of them."
                )


def _made_for(manifest: Json) -> Iterator[tuple[str, str]]:
    yield "Service", service_name(manifest)
    auth = manifest["spec"].get("authOptions", {})
    if auth.get("mode") == "token" and "secretName" not in auth:
        yield "Secret", token_secret_name(manifest["metadata"]["name"], auth)
