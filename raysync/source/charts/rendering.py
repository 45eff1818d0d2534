"""Renders a source's releases, several at once, and none whose inputs were rendered before."""

import hashlib
import os

from msgspec import Struct

from raysync import __version__, limits
from raysync.problems import Failure, Problem, errors_in
from raysync.source.budget import Budget
from raysync.source.charts import cache, unstable
from raysync.source.charts.cache import Outputs
from raysync.source.charts.complaint import complaint
from raysync.source.charts.contents import Contents
from raysync.source.charts.model import ChartRelease
from raysync.source.charts.origins import Origins
from raysync.source.charts.output import Rendered, Unrendered
from raysync.source.charts.parallel import in_parallel
from raysync.source.charts.program import API_VERSIONS, KUBERNETES_VERSION, Helm, Inputs, find_helm
from raysync.source.files.tree import Unreadable
from raysync.source.helm.defaults import CHART
from raysync.source.helm.entry import RemoteChart
from raysync.source.helm.keys import parent_values
from raysync.source.location import Location
from raysync.source.programs import Outcome
from raysync.spec.findings import quoted
from raysync.values import replace


class _Job(Struct, frozen=True):
    """A release whose chart and values are fit to be rendered."""

    release: ChartRelease
    namespace: str
    contents: Contents
    origins: Origins
    warnings: list[Problem]

    def key(self, helm: Helm) -> str:
        values = [hashlib.sha256(each.data).hexdigest() for each in self.release.values]
        program = (__version__, helm.identity, KUBERNETES_VERSION, API_VERSIONS)
        parts = (program, self.contents.chart.digest, self.release.name, self.namespace, values)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()


class Renderer:
    """Serves one source, from one thread. It holds no thread or process between calls."""

    def __init__(self, location: Location, namespace: str) -> None:
        """`namespace` is for releases that name none."""
        self._location = location
        self._namespace = namespace
        # Those of the last call, by key, since the cache on disk may not be writable.
        self._outputs: dict[str, Outputs] = {}

    def render(self, releases: list[ChartRelease]) -> list[Rendered | Unrendered]:
        """Raises Failure for what is no fault of the files, so that a follower tries again."""
        helm = find_helm(releases[0].listed)
        charts: dict[str | RemoteChart, Contents | Unreadable] = {}
        budget = Budget()
        prepared = [self._prepared(release, charts, budget) for release in releases]
        results = self._results(helm, {job.key(helm): job for job in prepared if isinstance(job, _Job)})
        self._outputs = {key: result for key, result in results.items() if isinstance(result, tuple)}
        return [_finished(job, results[job.key(helm)]) if isinstance(job, _Job) else job for job in prepared]

    def _prepared(
        self, release: ChartRelease, charts: dict[str | RemoteChart, Contents | Unreadable], budget: Budget
    ) -> _Job | Unrendered:
        problems: list[Problem] = []
        given = [each.parsed(budget, problems) for each in release.values]
        if isinstance(release.chart, RemoteChart) and release.chart.name == CHART:
            problems += parent_values(given)
        if errors_in(problems):
            return Unrendered(problems)
        chart = release.chart if isinstance(release.chart, RemoteChart) else release.chart.shown
        if chart not in charts:
            charts[chart] = self._opened(release)
        if isinstance(contents := charts[chart], Unreadable):
            return Unrendered([_at_entry(release, contents.cause, contents.remedy)])
        namespace = release.namespace or self._namespace
        return _Job(release, namespace, contents, Origins(release.name, contents, given), problems)

    def _opened(self, release: ChartRelease) -> Contents | Unreadable:
        chart = release.chart
        try:
            if isinstance(chart, RemoteChart) or chart.to_fetch:
                from raysync.source.charts.remote import completed

                chart = completed(chart, release.listed, self._location)
            return Contents(chart)
        except Unreadable as error:
            return error

    def _results(self, helm: Helm, jobs: dict[str, _Job]) -> dict[str, Outputs | Problem]:
        sizes: list[int] = []

        def result_of(key: str) -> Outputs | Problem:
            result = self._outputs.get(key) or cache.load(key) or _run_and_store(helm, jobs[key], key)
            sizes.append(sum(map(len, result)) if isinstance(result, tuple) else 0)
            if sum(sizes) > limits.SOURCE_BYTES:
                cause = f"the source's charts render more than {limits.SOURCE_BYTES // limits.MIB} MiB"
                raise Failure(cause, "Narrow it with --path.")
            return result

        try:
            return in_parallel(result_of, jobs, min(limits.HELM_PROCESSES, max(2, os.cpu_count() or 1)))
        finally:
            cache.trim()


def _run_and_store(helm: Helm, job: _Job, key: str) -> Outputs | Problem:
    if isinstance(result := _run(helm, job), tuple):
        cache.store(key, result)
    return result


def _run(helm: Helm, job: _Job) -> Outputs | Problem:
    release, contents = job.release, job.contents
    values = tuple(each.data for each in release.values)
    inputs = Inputs(release.name, job.namespace, contents.chart.argument, contents.for_helm, values)
    first = helm.template(inputs, release.listed)
    if problem := _problem_in(first, job):
        return problem
    outputs = [first.output]
    for _ in range(max(contents.further_renders, unstable.further_renders(values))):
        later = replace(inputs, files=contents.for_helm_later, values=tuple(map(unstable.at_a_later_time, values)))
        again = helm.template(later, release.listed)
        # A chart may refuse a later date. What is random still shows without one.
        if again.status:
            again = helm.template(inputs, release.listed)
        if problem := _problem_in(again, job):
            return problem
        outputs.append(again.output)
    return tuple(dict.fromkeys(outputs))


def _problem_in(outcome: Outcome, job: _Job) -> Problem | None:
    if outcome.is_cut_short:
        cause = f"it renders more than {limits.FILE_BYTES // limits.MIB} MiB"
        return _at_entry(job.release, cause, "Split it into several releases.")
    return complaint(outcome, job.release, job.contents, job.origins) if outcome.status else None


def _finished(job: _Job, result: Outputs | Problem) -> Rendered | Unrendered:
    if isinstance(result, Problem):
        return Unrendered([*job.warnings, result])
    return Rendered(job.release, job.contents, job.origins, result, job.warnings)


def _at_entry(release: ChartRelease, cause: str, remedy: str) -> Problem:
    listed = release.listed
    return Problem(f"the chart of {quoted(release.name)}: {cause}", remedy, listed.file, listed.line, listed.field)
