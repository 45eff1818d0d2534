"""A release of the built-in chart: a name and values, which together give one RayCluster."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import ClassVar

from raysync import limits
from raysync.document import Document, FieldPath
from raysync.problems import Problem, errors_in
from raysync.source.budget import Budget, size
from raysync.source.derived import Derived, Origin
from raysync.source.helm.chart import NAME, Chart
from raysync.source.helm.given import GivenValues
from raysync.source.helm.keys import parent_values, unknown_keys, wrong_shapes
from raysync.source.helm.values import Values
from raysync.yaml_reader.diagnosis import quoted_templates

_GIVE_NAME = "Pass --release NAME, as `helm list` shows it."
# About what the chart adds to each group.
_GROUP_SIZE = 100


@dataclass(frozen=True, slots=True)
class Release:
    # If empty, the cluster's own name is taken.
    name: str
    namespace: str
    given: tuple[GivenValues, ...]
    # The place of the name, if a file gives it.
    listed: Origin | None = field(default=None, compare=False)
    takes_values: ClassVar[bool] = True

    @property
    def file(self) -> str:
        return self.listed.file if self.listed else ""

    def build(self, budget: Budget) -> tuple[list[Document], list[Problem]]:
        problems: list[Problem] = []
        files = [each.parsed(budget, problems) for each in self.given]
        problems += parent_values(files)
        if errors_in(problems):
            return [], problems
        file = self.given[-1].file if self.given else self.file
        values = Values(files or [Document({}, file)])
        problems += islice(wrong_shapes(values), limits.SHOWN_PROBLEMS)
        problems += islice(unknown_keys(values), limits.SHOWN_PROBLEMS)
        if not (name := self.name or values.get("fullnameOverride")):
            problems.append(Problem("the cluster is named after its release, which has no name", _GIVE_NAME, file))
        if errors_in(problems):
            return [], problems
        shared = size([values.get(key) for key in ("common", "image", "imagePullSecrets")]) + _GROUP_SIZE
        budget.spend(shared * (2 + len(values.get("additionalWorkerGroups") or ())), file)
        chart = Chart(values, name, self.namespace)
        document = Derived(chart.manifest, file, origin_of=self._origins(values, chart))
        problems += chart.problems + quoted_templates(document)
        return [] if errors_in(problems) else [document], problems

    def _origins(self, values: Values, chart: Chart) -> Callable[[FieldPath], Origin]:
        def origin_of(path: FieldPath) -> Origin:
            if path == NAME and not values.get("fullnameOverride"):
                return self.listed or Origin("", 0, "--release")
            return values.origin_of(chart.source_of(path))

        return origin_of
