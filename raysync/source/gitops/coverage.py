"""Compares each HelmRelease and Application of a source with the releases that raysync.yaml lists."""

import glob
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from raysync.document import Document, FieldPath, ForeignRelease, Json, PruneHold, format_path
from raysync.problems import Problem, Severity
from raysync.source.gitops.describing import descriptions_in
from raysync.source.gitops.layers import combined, flattened
from raysync.source.gitops.model import Description, ObjectIndex, field_of, index_of, list_of, text_of
from raysync.source.helm.defaults import CHART, VERSION
from raysync.spec.findings import quoted
from raysync.text import some

_PLACEHOLDER = re.compile(r"\$+\{[^}]*\}")
_RUN_INIT = "Run `raysync init` to add one, or name this file in .raysyncignore."
# Helm cuts a name at 63 characters, and KubeRay's chart sooner.
_KEPT_OF_A_NAME = 40


class ListedRelease(Struct, frozen=True):
    """An item under `releases`. Its paths start where those of the settings file do."""

    settings: Document
    index: int

    @property
    def entry(self) -> object:
        return self.settings.body["releases"][self.index]

    def text(self, key: str) -> str:
        return text_of(self.entry, key)

    @property
    def folder(self) -> str | None:
        """None unless its chart is in the source."""
        chart = self.text("chart")
        return self._path(chart) if chart and not self.text("repository") and "://" not in chart else None

    @property
    def layers(self) -> list[str | Json]:
        given = field_of(self.entry, "values")
        items = given if isinstance(given, list) else [given]
        return [self._path(each) if isinstance(each, str) else each for each in items if isinstance(each, str | dict)]

    def covers(self, description: Description) -> bool:
        if not description.name:
            return self._has_chart_of(description)
        namespace = self.text("namespace")
        may_share_namespace = not (namespace and description.namespace) or _agree(description.namespace, namespace)
        return _agree(description.name, self.text("name")) and may_share_namespace

    def _has_chart_of(self, description: Description) -> bool:
        if self.folder is not None and description.folder is not None:
            return _may_be_one_path(self.folder, description.folder)
        return (self.text("chart") or CHART) == description.chart

    def _path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.settings.file), name))


def releases_in(settings: Iterable[Document]) -> list[ListedRelease]:
    return [ListedRelease(each, index) for each in settings for index in range(len(list_of(each.body, "releases")))]


def foreign_releases(
    documents: Sequence[Document], settings: Iterable[Document], values_files: Mapping[str, bytes]
) -> Iterator[ForeignRelease]:
    """`settings` are the raysync.yaml files, and `values_files` what their releases name."""
    releases = releases_in(settings)
    repository = _ReadSource(index_of(documents), releases, values_files)
    for document in documents:
        if not (descriptions := descriptions_in(document, repository)):
            continue
        warnings, holds = [], []
        for description in descriptions:
            if release := covering(description, releases):
                warnings += differences(description, repository.read, release, values_files.get)
            else:
                warnings.append(_uncovered(description))
                holds.append(_hold(description))
        yield ForeignRelease(document, tuple(warnings), tuple(holds))


def covering(description: Description, releases: Iterable[ListedRelease]) -> ListedRelease | None:
    found = [each for each in releases if each.covers(description)]
    return max(found, key=lambda each: each.text("namespace") == description.namespace, default=None)


def differences(
    description: Description,
    read_described: Callable[[str], bytes | None],
    release: ListedRelease,
    read_listed: Callable[[str], bytes | None],
) -> list[Problem]:
    """A description that cannot be followed in full is not compared: its release was written by hand."""
    if description.obstacles:
        return []
    described = combined(flattened(description.layers, read_described), read_described)
    differing = [format_path(path) for path in _differing(described, combined(release.layers, read_listed), ())]
    if description.version and release.folder is None:
        version = release.text("version") or VERSION
        if description.version.removeprefix("v") != version.removeprefix("v"):
            differing.insert(0, "the chart's version")
    if not differing:
        return []
    place = f"{release.settings.file}:{release.settings.line_of(('releases', release.index))}"
    cause = f"{description.title} differs from its release at {place}, in {some(differing)}"
    remedy = "raysync follows the release. Make them agree, or remove this object once nothing else applies it."
    return [description.document.problem((), cause, remedy, Severity.WARNING)]


def _differing(left: Any, right: Any, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(left, dict) and isinstance(right, dict):
        for key in left | right:
            yield from _differing(left.get(key, ...), right.get(key, ...), (*path, key))
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for index, pair in enumerate(zip(left, right, strict=True)):
            yield from _differing(*pair, (*path, index))
    elif not _agree(left, right):
        yield path


def _agree(described: Any, listed: Any) -> bool:
    """A release has the values of Flux's placeholders, so a placeholder stands for anything."""
    if isinstance(described, str) and "${" in described and listed is not ...:
        pattern = "*".join(map(glob.escape, _PLACEHOLDER.split(described)))
        return fnmatchcase(str(listed), pattern)
    return bool(described == listed)


def _uncovered(description: Description) -> Problem:
    what = f"the Ray release {quoted(description.name)}" if description.name else "Ray releases"
    cause = f"{description.title} describes {what}, which no release in raysync.yaml covers, so it is left alone"
    return description.document.problem((), cause, _RUN_INIT, Severity.WARNING)


def _hold(description: Description) -> PruneHold:
    """Only KubeRay's chart is known well enough to say what it makes, and then only if all its values are known."""
    cause = f"{description.title} in {description.document.file} could be describing it, and no release covers that"
    problem, namespace = Problem(cause, _RUN_INIT), description.namespace
    if "${" in namespace:
        namespace = ""
    values = combined(flattened(description.layers, lambda _path: None), lambda _path: None)
    if description.chart != CHART or description.folder is not None:
        # A chart of any other kind may take its namespace from a value.
        return PruneHold(problem, frozenset({namespace, *_texts_in(values)} if namespace else ()))
    name = text_of(values, "fullnameOverride") or description.name
    has_files = any(isinstance(layer, str) for layer in description.layers)
    is_known = not (description.obstacles or has_files or "${" in name)
    return PruneHold(problem, frozenset({namespace} - {""}), name[:_KEPT_OF_A_NAME] if is_known else "")


def _texts_in(values: Json) -> Iterator[str]:
    for value in values.values():
        if isinstance(value, dict):
            yield from _texts_in(value)
        elif isinstance(value, str):
            yield value


def _may_be_one_path(shown: str, from_top: str) -> bool:
    """A source's files may be named from any folder, so only the ends of two paths can be compared."""
    ends = ([name for name in path.split("/") if name not in ("", ".", "..")] for path in (shown, from_top))
    return all(left == right for left, right in zip(*map(reversed, ends), strict=False))


class _ReadSource(Struct, frozen=True):
    """The repository as far as reading a source shows it: its documents, and what its releases name."""

    objects: ObjectIndex
    releases: Sequence[ListedRelease]
    values_files: Mapping[str, bytes]
    paths: Sequence[str] = ()

    def is_ray_chart(self, path: str) -> bool | None:
        folders = (each.folder for each in self.releases if each.folder not in (None, "."))
        return True if path != "." and any(each and _may_be_one_path(each, path) for each in folders) else None

    def read(self, path: str) -> bytes | None:
        found = {data for name, data in self.values_files.items() if _may_be_one_path(name, path)}
        return found.pop() if len(found) == 1 else None
