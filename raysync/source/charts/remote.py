"""Supplies what a release needs from chart repositories and OCI registries: its chart, or the chart's dependencies."""

from raysync.problems import Failure, Problem
from raysync.source.charts.model import ARCHIVE, Chart
from raysync.source.derived import Origin
from raysync.source.files.tree import Unreadable
from raysync.source.helm.entry import RemoteChart
from raysync.source.helm.remote.fetching import NotFetched, fetch
from raysync.source.location import Location


def completed(chart: Chart | RemoteChart, listed: Origin, location: Location) -> Chart:
    """Raises Unreadable for a fault of the source, and Failure, at the entry `listed`, for one that may pass."""
    if isinstance(chart, RemoteChart):
        return Chart(f"{chart.name}-{chart.version}", {ARCHIVE: _archive(chart, listed, location)})
    fetched = {path: _archive(dependency, listed, location) for path, dependency in chart.to_fetch.items()}
    return Chart(chart.shown, chart.contents | fetched)


def _archive(chart: RemoteChart, listed: Origin, location: Location) -> bytes:
    try:
        return fetch(chart.repository, chart.name, chart.version, location.chart_repositories)
    except NotFetched as error:
        if error.is_lasting:
            raise Unreadable(error.cause, error.remedy) from None
        raise Failure([Problem(error.cause, error.remedy, listed.file, listed.line, listed.field)]) from None
