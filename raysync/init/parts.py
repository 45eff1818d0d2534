"""Splits the source into the parts that raysync reads or ignores as one: files, overlays and charts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from raysync.document import Document
from raysync.init.belonging import Belonging, name_of, runs_pods, type_of
from raysync.init.charts import RAY_KINDS
from raysync.init.overlays import Overlays
from raysync.init.survey import Survey, is_within, joined, parent_of
from raysync.problems import Problem, Severity
from raysync.source.files.tree import CHART_FILE
from raysync.source.gitops.argo import folder_of, sources_of
from raysync.source.gitops.describing import descriptions_in
from raysync.source.gitops.model import text_of
from raysync.spec.findings import Findings
from raysync.spec.kinds import ALWAYS_COMPANIONS
from raysync.spec.roles import role_of
from raysync.values import replace

_RAY_KIND = re.compile(rb"""^kind: *["']?Ray(?:Cluster|Service|Job)\b""", re.MULTILINE)


class Form(Enum):
    FILE = auto()
    OVERLAY = auto()
    CHART = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    path: str
    form: Form
    holds_ray: bool
    documents: list[Document] = field(default_factory=list)
    # Reading it would give an error.
    is_broken: bool = False
    # An overlay that builds Ray together with other applications.
    is_mixed: bool = False

    @property
    def folder(self) -> str:
        return parent_of(self.path) if self.form is Form.FILE else self.path


def is_workload(document: Document) -> bool:
    return type_of(document)[1] in RAY_KINDS and "spec" in document.body


class Parts:
    def __init__(self, survey: Survey) -> None:
        self._survey, self.overlays = survey, Overlays(survey)
        self.problems: list[Problem] = []
        self._with_ray = {path for path, document in survey.located if self._is_anchor(document)}
        described = [each for document in survey.documents for each in descriptions_in(document, survey)]
        self._values_files = {layer for each in described for layer in each.layers if isinstance(layer, str)}
        # An Application for a Ray chart may have more sources, whose manifests are deployed with it.
        self.fellow_folders = {
            folder_of(source)
            for each in described
            for _, source in sources_of(each.document.body)
            if text_of(source, "path")
        }
        self._ray_roots = [folder for folder in self.overlays.roots if self._builds_ray(folder)]
        found = [*self._files(), *map(self._overlay, filter(self._is_reached, self.overlays.roots)), *self._charts()]
        anchors = [document for part in found for document in part.documents if self._is_anchor(document)]
        mates = [document for path, document in survey.located if self._is_with_ray(path)]
        self.belonging = Belonging(anchors, mates)
        self.all = [replace(part, is_mixed=self._is_mixed(part)) for part in found]

    def bases_in_place_of(self, mixed: Part) -> list[Part] | None:
        """The bases that give just Ray's objects. None if there are none, or if the overlay changes those objects."""
        if self._with_ray.intersection(self.overlays.own_files(mixed.path)):
            return None
        found = []
        for folder in filter(self._builds_ray, self.overlays.bases_of(mixed.path)):
            base = self._overlay(folder)
            inner = self.bases_in_place_of(base) if self._is_mixed(base) else [base]
            if inner is None or base.is_broken or not self._survey.is_in_source(folder):
                return None
            found += inner
        built = [each.body for each in mixed.documents]
        return found if all(each.body in built for base in found for each in base.documents) else None

    def _is_anchor(self, document: Document) -> bool:
        return is_workload(document) or bool(descriptions_in(document, self._survey))

    def _is_with_ray(self, path: str) -> bool:
        return path in self._with_ray or parent_of(path) in self.fellow_folders

    def _builds_ray(self, folder: str) -> bool:
        return not self._with_ray.isdisjoint(self.overlays.files_of(folder))

    def _is_reached(self, path: str) -> bool:
        """What lies below an overlay for Ray, and is not named by it, is deployed by nobody."""
        return not any(path != root and is_within(path, root) for root in self._ray_roots)

    def _is_mixed(self, part: Part) -> bool:
        if part.form is not Form.OVERLAY or not part.holds_ray:
            return False
        strangers = [each for each in part.documents if not self.belonging.is_related(each)]
        would_be_taken = any(runs_pods(each) or type_of(each)[1] in ALWAYS_COMPANIONS for each in strangers)
        # What lies in one folder with Ray's own files, and is built with them, is meant to go with them.
        homes = {parent_of(path) for path in self._with_ray}
        elsewhere = (path for path in self.overlays.files_of(part.path) if parent_of(path) not in homes)
        documents = (each for path in elsewhere for each in self._survey.documents_in(path))
        return would_be_taken and any(map(self.belonging.is_other_application, documents))

    def _files(self) -> Iterator[Part]:
        survey, overlays = self._survey, self.overlays
        for path in filter(survey.is_in_source, survey.manifests):
            if path in overlays.named or path in self._values_files:
                continue
            if parent_of(path) in overlays.folders or not self._is_reached(path):
                if path in self._with_ray:
                    cause, remedy = "this is left out: no kustomization names it", "If it is in use, add it to one."
                    self.problems.append(Problem(cause, remedy, survey.shown(path), severity=Severity.WARNING))
                continue
            documents = survey.documents_in(path)
            holds_ray = path in self._with_ray or bool(_RAY_KIND.search(survey.read(path) or b""))
            objects = [each for each in documents if type_of(each)[1] and name_of(each)]
            yield Part(path, Form.FILE, holds_ray, objects, survey.is_broken(path) or any(map(_is_refused, documents)))

    def _overlay(self, folder: str) -> Part:
        written = [each for path in self.overlays.files_of(folder) for each in self._survey.documents_in(path)]
        if not self._builds_ray(folder):
            return Part(folder, Form.OVERLAY, False, written)
        built, errors = self.overlays.build(folder)
        for error in errors[:1]:
            cause = f"nothing in this overlay is converted: {error.cause}"
            self.problems.append(replace(error, cause=cause, severity=Severity.WARNING))
        return Part(folder, Form.OVERLAY, True, written if errors else built, is_broken=bool(errors))

    def _charts(self) -> Iterator[Part]:
        charts = self._survey.charts
        borrowed = {folder for chart in charts.values() for folder in chart.borrowed}
        for folder, chart in charts.items():
            is_vendored = any(folder != other and is_within(folder, joined(other, "charts")) for other in charts)
            if self._survey.is_in_source(joined(folder, CHART_FILE)) and not is_vendored:
                yield Part(folder, Form.CHART, chart.holds_ray and folder not in borrowed)


def _is_refused(document: Document) -> bool:
    findings = Findings(document)
    role_of(document.body, (), findings)
    return findings.failed
