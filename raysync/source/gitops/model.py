"""A description: what a HelmRelease or an Application says of one release of a Ray chart."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from raysync.document import Document, FieldPath, Json
from raysync.problems import Problem, Severity
from raysync.source.helm.defaults import CHART
from raysync.source.helm.entry import EXACT_VERSION
from raysync.spec.findings import quoted
from raysync.spec.roles import described

BY_HAND = "add the release to raysync.yaml yourself"

_KUBERAY_GIT = re.compile(r"github\.com[:/]ray-project/kuberay(?:-helm)?(?:\.git)?/?$")
_RAY_NAME = re.compile(r"(?:^|[-_])ray(?:cluster|service|serve|job)?s?(?:$|[-_])")
_NO_WORKLOAD_NAME = re.compile("operator|apiserver|crd")
_RAY_KEYS = frozenset(
    {"rayStartParams", "rayVersion", "headGroupSpec", "additionalWorkerGroups", "serveConfigV2", "rayClusterSpec"}
)


class Assignment(NamedTuple):
    """One value, as Helm's --set gives it."""

    path: FieldPath
    value: Any


# A file's path from the top of the repository, inline values, or one value. Later layers win.
Layer = str | Json | Assignment
# Manifests by kind and name. A large repository has thousands, and hundreds of HelmReleases that refer to some.
ObjectIndex = Mapping[tuple[str, str], Sequence[Json]]


class Repository(Protocol):
    """As much as is known of the files around a description. Paths start at the top of the repository."""

    @property
    def objects(self) -> ObjectIndex: ...

    @property
    def paths(self) -> Sequence[str]: ...

    def is_ray_chart(self, path: str) -> bool | None:
        """None if nothing is known of that folder."""

    def read(self, path: str) -> bytes | None: ...


@dataclass(slots=True)
class Description:
    document: Document
    # Empty if it is not known.
    name: str
    namespace: str
    # The chart is in `folder`, or it is `chart` of `version` in `repository`. An empty repository is KubeRay's.
    folder: str | None = None
    chart: str = ""
    repository: str = ""
    version: str = ""
    layers: list[Layer] = field(default_factory=list)
    # Why no release can be made from it.
    obstacles: list[Problem] = field(default_factory=list)
    # What a release that is made from it lacks or assumes.
    cautions: list[Problem] = field(default_factory=list)

    @property
    def title(self) -> str:
        return described(self.document.body)

    def refuse(self, path: FieldPath, cause: str, remedy: str) -> None:
        cause = f"{self.title} is not converted: {cause}"
        self.obstacles.append(self.document.problem(path, cause, remedy, Severity.WARNING))

    def caution(self, path: FieldPath, cause: str, remedy: str) -> None:
        self.cautions.append(self.document.problem(path, f"{self.title}: {cause}", remedy, Severity.WARNING))

    def caution_about_destination(self, path: FieldPath) -> None:
        cause = "it deploys to another Kubernetes cluster, and a release goes to the one that raysync is run on"
        self.caution(path, cause, "Give each Kubernetes cluster a folder with only its own releases.")

    def pin(self, version: Any, path: FieldPath) -> None:
        text = str(version or "*").removeprefix("=").strip()
        if EXACT_VERSION.fullmatch(text):
            self.version = text
        else:
            remedy = "Write the version that is installed, as `helm list` shows it, and run `raysync init` again."
            self.refuse(path, f"its version {quoted(text)} is a range, and a release needs one version", remedy)

    def use_git(self, url: str, revision: str, folder: str, repository: Repository, path: FieldPath) -> None:
        """For a chart that is given as a folder of a Git repository."""
        self.chart = folder.rpartition("/")[2]
        if _KUBERAY_GIT.search(url) and self.chart == CHART and EXACT_VERSION.fullmatch(revision):
            self.version = revision.removeprefix("v")
            return
        self.folder = folder
        if repository.is_ray_chart(folder) is None:
            remedy = f"Commit a copy of the chart there, or {BY_HAND}."
            self.refuse(path, f"its chart {quoted(folder)} is not in this repository", remedy)
        elif revision not in ("", "HEAD", "main", "master"):
            cause = f"it follows the revision {quoted(revision)}, and the release follows the chart as it is here"
            self.caution(path, cause, "Check that they agree, or pass --ref.")

    def is_of_ray(self, repository: Repository) -> bool:
        if self.folder is not None and (known := repository.is_ray_chart(self.folder)) is not None:
            return known
        name = self.chart.rpartition("/")[2].lower()
        if _RAY_NAME.search(name) and not _NO_WORKLOAD_NAME.search(name):
            return True
        is_umbrella = any(isinstance(layer, dict) and CHART in layer for layer in self.layers)
        return is_umbrella or any(map(_has_ray_keys, self.layers))


def index_of(documents: Iterable[Document]) -> dict[tuple[str, str], list[Json]]:
    index: dict[tuple[str, str], list[Json]] = {}
    for each in documents:
        index.setdefault((text_of(each.body, "kind"), text_of(each.body, "metadata", "name")), []).append(each.body)
    return index


def field_of(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_of(value: Any, *path: str) -> str:
    found = field_of(value, *path)
    return "" if found is None or isinstance(found, dict | list) else str(found)


def list_of(value: Any, *path: str) -> list[Any]:
    found = field_of(value, *path)
    return found if isinstance(found, list) else []


def _has_ray_keys(value: Any) -> bool:
    if isinstance(value, Assignment):
        return not _RAY_KEYS.isdisjoint(value.path)
    return isinstance(value, dict) and any(key in _RAY_KEYS or _has_ray_keys(each) for key, each in value.items())
