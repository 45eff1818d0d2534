"""Substitutes in the values of releases, before any chart sees them."""

from raysync.problems import Problem, errors_in
from raysync.source.budget import Budget
from raysync.source.files.unparsed import Files
from raysync.source.helm.given import GivenValues, as_yaml
from raysync.source.helm.release import Release
from raysync.source.scope import Scope
from raysync.spec.findings import Findings
from raysync.values import replace


def with_values_filled(files: Files) -> Files:
    """A release is in the scope of the raysync.yaml that lists it, wherever its values files lie."""
    budget = Budget()

    def filled(values: tuple[GivenValues, ...], listed_in: str) -> tuple[GivenValues, ...]:
        scope = Scope.of(listed_in, files.folder_settings)
        return tuple(_filled(each, scope, budget) for each in values)

    recipes = [
        replace(each, given=filled(each.given, each.file)) if isinstance(each, Release) else each
        for each in files.recipes
    ]
    charts = [replace(each, values=filled(each.values, each.listed.file)) for each in files.charts]
    return replace(files, recipes=recipes, charts=charts)


def _filled(given: GivenValues, scope: Scope, budget: Budget) -> GivenValues:
    if scope.substitutes is None or b"${" not in given.data:
        return given
    problems: list[Problem] = []
    document = given.parsed(budget, problems)
    if errors_in(problems):
        return given
    document = scope.filled(document, budget)
    findings = Findings(document)
    findings.report_unfilled()
    return GivenValues(given.file, as_yaml(document.body), document, (*problems, *findings.problems))
