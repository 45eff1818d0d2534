"""What Helm printed for a release -> the documents that are loaded like any manifest."""

import re
from collections import Counter
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from raysync import limits
from raysync.document import Document, Json, PruneHold
from raysync.problems import Problem, Severity, errors_in
from raysync.source.budget import Budget, size
from raysync.source.charts.cache import Outputs
from raysync.source.charts.contents import CRD_REMEDY, Contents
from raysync.source.charts.holding import hold_for
from raysync.source.charts.model import ChartRelease
from raysync.source.charts.origins import Origins
from raysync.source.charts.unstable import differences
from raysync.source.derived import Derived
from raysync.source.yaml.parsing import parse
from raysync.spec.findings import quoted
from raysync.spec.roles import described
from raysync.values import replace

# Helm puts this before each document. The path starts with the chart's name.
_HEADER = re.compile(rb"^---\n# Source: [^/\n]*/(.*)\n", re.MULTILINE)
_HOOK = "helm.sh/hook"


class _Object(NamedTuple):
    template: str
    # Among the objects of its template. This finds it in another render, where its name may differ.
    position: int
    body: Any


class Unrendered(Struct, frozen=True):
    """A release that gave problems and no output."""

    problems: list[Problem]

    def build(self, budget: Budget) -> tuple[list[Document], list[Problem], list[PruneHold]]:
        return [], self.problems, []


class Rendered(Struct, frozen=True):
    release: ChartRelease
    contents: Contents
    origins: Origins
    outputs: Outputs
    # What is amiss in the values.
    warnings: list[Problem]

    def build(self, budget: Budget) -> tuple[list[Document], list[Problem], list[PruneHold]]:
        objects, problems = self._objects_in(self.outputs[0], budget)
        if errors_in(problems):
            return [], problems, []
        budget.spend(size([each.body for each in objects]), self.release.listed.file)
        further = [self._objects_in(output, Budget())[0] for output in self.outputs[1:]]
        twins = [{(each.template, each.position): each.body for each in again} for again in further]
        documents: list[Document] = []
        holds: list[PruneHold] = []
        for template, position, body in objects:
            origin_of = partial(self.origins.of_field, template, body)
            # Its file is the raysync.yaml, whose folder decides which kinds are switched on.
            document = Derived(self._in_namespace(body), self.release.listed.file, origin_of=origin_of)
            if left_alone := _left_alone(document):
                problems.append(left_alone)
                if hold := hold_for(document, left_alone):
                    holds.append(hold)
            else:
                others = (bodies.get((template, position)) for bodies in twins)
                varying = dict.fromkeys(path for other in others for path in differences(body, other))
                documents.append(replace(document, unstable_fields=tuple(islice(varying, limits.SHOWN_PROBLEMS))))
        if not objects:
            problems.append(self._about_release("renders no objects", "Check its values.", Severity.WARNING))
        if not documents:
            holds.append(self._hold_on_namespace())
        if any(len(_applied(again)) > len(_applied(objects)) for again in further):
            remedy = "Make no condition in its templates depend on the time or on chance."
            problems.append(self._about_release("renders other objects each time", remedy, Severity.ERROR))
        return documents, [*self.warnings, *self.contents.warnings, *problems], holds

    def _hold_on_namespace(self) -> PruneHold:
        """A misspelt condition or a wrong .helmignore must not look like the deletion of what the release had."""
        remedy = "Correct its chart or values or, to delete what it had, remove the release."
        cause = f"the release {quoted(self.release.name)} could be its source, and renders no objects to apply"
        return PruneHold(Problem(cause, remedy), frozenset({self.release.namespace} - {""}))

    def _objects_in(self, output: bytes, budget: Budget) -> tuple[list[_Object], list[Problem]]:
        before, *parts = _HEADER.split(output)
        objects: list[_Object] = []
        problems: list[Problem] = []
        counts: Counter[str] = Counter()
        for path, text in ((b"", before), *zip(parts[::2], parts[1::2], strict=True)):
            template = path.decode(errors="replace")
            # Charts repeat a key to let values override it, and Helm installs the last.
            documents, wrong = parse(text, self.contents.shown(template), budget, keeps_last_duplicate=True)
            objects += [_Object(template, counts[template] + n, each.body) for n, each in enumerate(documents)]
            counts[template] += len(documents)
            problems += map(self._in_the_output, wrong)
        return objects, problems

    def _in_the_output(self, problem: Problem) -> Problem:
        """Its line is not one of the template."""
        line = f"on line {problem.line} of the object, " if problem.line else ""
        cause = f"in what the release {quoted(self.release.name)} renders, {line}{problem.cause}"
        return replace(problem, line=0, cause=cause)

    def _in_namespace(self, body: Any) -> Any:
        """Helm prints no namespace that a template leaves out. It adds it when it installs."""
        metadata = _metadata(body)
        if not (self.release.namespace and metadata) or metadata.get("namespace") or body.get("kind") == "Namespace":
            return body
        return body | {"metadata": metadata | {"namespace": self.release.namespace}}

    def _about_release(self, what: str, remedy: str, severity: Severity) -> Problem:
        listed = self.release.listed
        cause = f"the release {quoted(self.release.name)} {what}"
        return Problem(cause, remedy, listed.file, listed.line, listed.field, severity)


def _left_alone(document: Document) -> Problem | None:
    body = document.body
    if not (isinstance(body, dict) and isinstance(body.get("kind"), str)):
        return None
    if hook := _hook_of(body):
        what, remedy = "a Helm hook", "If it is needed, apply it yourself or remove its helm.sh/hook annotation."
        if hook.startswith("test"):
            what, remedy = "a Helm test", "To run it, apply it yourself."
        return document.problem((), f"{described(body)} is {what}, and is left alone", remedy, Severity.WARNING)
    if body["kind"] == "CustomResourceDefinition":
        return document.problem((), f"{described(body)} is left alone", CRD_REMEDY, Severity.WARNING)
    return None


def _applied(objects: list[_Object]) -> list[_Object]:
    return [each for each in objects if not _hook_of(each.body)]


def _hook_of(body: Any) -> str | None:
    annotations = _metadata(body).get("annotations")
    return str(annotations[_HOOK]) if isinstance(annotations, dict) and _HOOK in annotations else None


def _metadata(body: Any) -> Json:
    metadata = body.get("metadata") if isinstance(body, dict) else None
    return metadata if isinstance(metadata, dict) else {}
