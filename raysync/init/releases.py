"""Chooses what to list under `releases`."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from raysync.document import Document, Json
from raysync.init.charts import Chart
from raysync.init.deployers import Deployer, Deployers, filled, placeholders_in
from raysync.init.parts import Form, Part
from raysync.init.survey import IGNORE_FILE, Survey, is_within, joined, parent_of
from raysync.problems import Problem, Severity
from raysync.source.files.tree import CHART_FILE
from raysync.source.gitops.coverage import ListedRelease, covering, differences
from raysync.source.gitops.describing import descriptions_in
from raysync.source.gitops.layers import flattened
from raysync.source.gitops.model import BY_HAND, Description, field_of, index_of
from raysync.source.helm.defaults import CHART, VERSION
from raysync.source.helm.entry import KUBERAY_REPOSITORY, RELEASE_NAME, check_entry
from raysync.source.substitution import is_exempt
from raysync.spec.findings import Findings, quoted
from raysync.text import some
from raysync.values import replace


class NewRelease(Struct, frozen=True):
    entry: Json
    # What it was made from, for people.
    origin: str


@dataclass(slots=True)
class Releases:
    new: list[NewRelease] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


class ReleaseChooser:
    def __init__(self, survey: Survey, deployers: Deployers, listed: Sequence[ListedRelease]) -> None:
        self._survey, self._deployers, self._listed = survey, deployers, listed
        self._chosen = Releases()

    def choose(self, parts: Sequence[Part]) -> Releases:
        charts = [self._survey.charts[part.path] for part in parts if part.form is Form.CHART and part.holds_ray]
        descriptions = [each for part in parts if not part.is_broken for each in self._descriptions_in(part)]
        descriptions += self._descriptions_from_outside(charts)
        by_release = defaultdict(list)
        for description in descriptions:
            if release := covering(description, self._listed):
                self._chosen.problems += differences(description, self._survey.read, release, self._read_shown)
            else:
                by_release[description.namespace, description.name].append(description)
        for rivals in by_release.values():
            self._convert(rivals)
        in_use = {each.folder for each in descriptions} | {self._path_of(each.folder) for each in self._listed}
        for chart in charts:
            if chart.folder not in in_use:
                self._add_chart(chart)
            self._mention_missing_dependencies(chart)
        return self._chosen

    def _descriptions_in(self, part: Part) -> Iterator[Description]:
        """Objects that the part itself builds come first, since kustomize renames the ConfigMaps that it generates."""
        if not part.holds_ray:
            return
        repository = _WithDocuments(self._survey, part.documents)
        deployers: list[Deployer | None] = [each for each in self._deployers.of(part) if each.is_flux]
        for document in part.documents:
            for deployer in deployers or [None]:
                deployed = _as_deployed(document, deployer)
                for description in descriptions_in(deployed, repository):
                    if deployer and deployer.unread:
                        _refuse_unknown_variables(description)
                    yield description

    def _descriptions_from_outside(self, charts: Sequence[Chart]) -> Iterator[Description]:
        folders = {chart.folder for chart in charts}
        for path, document in self._survey.located:
            if not is_within(path, self._survey.folder):
                yield from (each for each in descriptions_in(document, self._survey) if each.folder in folders)

    def _convert(self, rivals: list[Description]) -> None:
        """All of them name one release."""
        first, entries = rivals[0], [self._entry_of(each) for each in rivals]
        if not any(each.obstacles for each in rivals):
            others = [each for each, entry in zip(rivals, entries, strict=True) if entry != entries[0]]
            if others:
                cause = f"{others[0].document.file} describes the release {quoted(first.name)} differently"
                first.refuse((), cause, f"Run `raysync init` on the folder of each, or name one in {IGNORE_FILE}.")
            else:
                _refuse_if_invalid(first, entries[0])
        if obstacles := [problem for each in rivals for problem in each.obstacles]:
            self._chosen.problems += obstacles
            return
        self._chosen.new.append(NewRelease(entries[0], f"{first.title} in {first.document.file}"))
        self._chosen.problems += first.cautions

    def _entry_of(self, description: Description) -> Json:
        entry: Json = {"name": description.name}
        if description.namespace:
            entry["namespace"] = description.namespace
        if description.folder is not None:
            entry["chart"] = self._chart_path(description.folder)
        elif description.chart == CHART and description.repository.rstrip("/") in ("", KUBERAY_REPOSITORY):
            entry["version"] = description.version.removeprefix("v")
        else:
            remote = {"chart": description.chart, "repository": description.repository, "version": description.version}
            entry |= {key: value for key, value in remote.items() if value}
        layers = flattened(description.layers, self._survey.read)
        # A release with no `chart` has to have values.
        if layers or "chart" not in entry:
            entry["values"] = [self._survey.from_folder(each) if isinstance(each, str) else each for each in layers]
        return entry

    def _add_chart(self, chart: Chart) -> None:
        name = re.sub(r"[^a-z0-9]+", "-", chart.name.lower())[: RELEASE_NAME.limit].strip("-") or "ray"
        taken = {each.entry["name"] for each in self._chosen.new} | {each.text("name") for each in self._listed}
        if name in taken:
            self._warn(
                chart,
                f"it is not converted: another release is named {quoted(name)}",
                "Add it to raysync.yaml yourself.",
            )
            return
        entry = {"name": name, "chart": self._chart_path(chart.folder)}
        self._chosen.new.append(NewRelease(entry, f"the chart in {self._survey.shown(chart.folder)}"))
        beside = (posixpath.basename(path) for path in self._survey.paths if parent_of(path) == chart.folder)
        if unused := [each for each in beside if re.fullmatch(r".*values.*\.ya?ml", each) and each != "values.yaml"]:
            self._warn(
                chart, f"nothing says whether {some(unused)} is in use", "If so, add it to the release's values."
            )

    def _mention_missing_dependencies(self, chart: Chart) -> None:
        if chart.missing:
            remedy = f"Run `helm dependency build {self._survey.shown(chart.folder)}`, and commit charts/."
            self._warn(chart, f"it needs {some(list(chart.missing))} under charts/", remedy)

    def _warn(self, chart: Chart, cause: str, remedy: str) -> None:
        file = self._survey.shown(joined(chart.folder, CHART_FILE))
        self._chosen.problems.append(Problem(cause, remedy, file, severity=Severity.WARNING))

    def _chart_path(self, folder: str) -> str:
        path = self._survey.from_folder(folder)
        return path if path.partition("/")[0] in (".", "..") else f"./{path}"

    def _path_of(self, shown: str | None) -> str | None:
        return None if shown is None else self._survey.path_of(shown)

    def _read_shown(self, shown: str) -> bytes | None:
        return self._survey.read(self._survey.path_of(shown))


def repository_of(entry: object) -> str | None:
    """The prefix that --allow-chart-repo has to name for an item under `releases`. None if nothing is fetched."""
    chart, repository, version = (field_of(entry, key) for key in ("chart", "repository", "version"))
    if isinstance(chart, str) and "://" in chart:
        return chart.rpartition("/")[0]
    if chart is None and version in (None, VERSION):
        return None
    if isinstance(repository, str):
        return repository.rstrip("/")
    return KUBERAY_REPOSITORY if chart is None else None


def _as_deployed(document: Document, deployer: Deployer | None) -> Document:
    if deployer is None:
        return document
    body = document.body
    if deployer.variables is not None:
        body = _escaped(body) if is_exempt(body) else filled(body, deployer.variables)
    if deployer.namespace and isinstance(body.get("metadata"), dict):
        body = body | {"metadata": body["metadata"] | {"namespace": deployer.namespace}}
    return replace(document, body=body)


def _escaped(body: Json) -> Json:
    """The release's values are substituted, which gives back this text as it was."""
    escaped: Json = json.loads(json.dumps(body).replace("${", "$${"))
    return escaped


def _refuse_unknown_variables(description: Description) -> None:
    if unknown := list(placeholders_in(description.document.body)):
        cause = f"Flux takes {some(unknown)} from somewhere that is not read"
        description.refuse((), cause, f"Have the pods read a Secret themselves, or {BY_HAND}.")


def _refuse_if_invalid(description: Description, entry: Json) -> None:
    findings = Findings(Document(entry, ""))
    check_entry(entry, (), findings)
    for problem in findings.problems[:1]:
        description.refuse((), f"as a release, {problem.field}: {problem.cause}", problem.remedy)


class _WithDocuments:
    """The repository, with some objects as they are built in place of those that are written."""

    def __init__(self, survey: Survey, built: list[Document]) -> None:
        self._survey, self.paths = survey, survey.paths
        self.objects = {**survey.objects, **index_of(built)}

    def is_ray_chart(self, path: str) -> bool | None:
        return self._survey.is_ray_chart(path)

    def read(self, path: str) -> bytes | None:
        return self._survey.read(path)
