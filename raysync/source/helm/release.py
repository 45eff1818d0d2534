"""A release: a name and values files, which together give one RayCluster."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from raysync import limits
from raysync.document import Document, FieldPath
from raysync.problems import Problem, Severity, errors_in
from raysync.source.budget import Budget, size
from raysync.source.derived import Derived, Origin
from raysync.source.helm.chart import NAME, Chart
from raysync.source.helm.keys import unknown_keys, wrong_shapes
from raysync.source.helm.values import Values
from raysync.source.yaml.parsing import parse
from raysync.spec.checks.names import CLUSTER, SUBDOMAIN
from raysync.spec.roles import is_encrypted
from raysync.yaml_reader.diagnosis import quoted_templates

RELEASE_NAME = SUBDOMAIN._replace(limit=CLUSTER.limit)

_GIVE_NAME = "Pass --release NAME, as `helm list` shows it."
# What `helm get values` prints for a release that was given none. It is not valid YAML.
_NO_VALUES = re.compile(rb"USER-SUPPLIED VALUES:\s+null\s*")
# About what the chart adds to each group.
_GROUP_SIZE = 100


@dataclass(frozen=True, slots=True)
class Release:
    # If empty, the cluster's own name is taken.
    name: str
    namespace: str
    files: tuple[tuple[str, bytes], ...]
    # The place of the name, if a file gives it.
    listed: Origin | None = field(default=None, compare=False)

    def build(self, budget: Budget) -> tuple[list[Document], list[Problem]]:
        problems: list[Problem] = []
        files = [_values_in(data, name, budget, problems) for name, data in self.files]
        if errors_in(problems):
            return [], problems
        file = self.files[-1][0] if self.files else self.listed.file if self.listed else ""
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


def _values_in(data: bytes, name: str, budget: Budget, problems: list[Problem]) -> Document:
    documents, wrong = parse(b"{}" if _NO_VALUES.fullmatch(data) else data, name, budget)
    problems += wrong
    document = documents[0] if documents else Document({}, name)
    body = document.body
    budget.spend(size(body), name)
    if not data.strip():
        cause, remedy = "the file is empty, as a failed export leaves it", "If it is meant to set nothing, write {}."
        problems.append(document.problem((), cause, remedy, Severity.WARNING))
    elif not isinstance(body, dict):
        problems.append(document.problem((), "values must be a mapping", "Start with a key such as head or worker."))
    elif is_encrypted(body):
        problems.append(document.problem(("sops",), "these values are encrypted with SOPS", "Decrypt them first."))
    elif "kind" in body and "apiVersion" in body:
        problems.append(document.problem((), "this is a manifest, not Helm values", "Give it as a source instead."))
    elif len(documents) > 1:
        cause = "values have a second document, which some versions of Helm merge and others ignore"
        problems.append(documents[1].problem((), cause, "Move it to a file of its own."))
    return document
