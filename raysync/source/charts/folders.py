"""Keeps a chart's own files from being read as manifests, and reports a chart that no release names."""

import posixpath
import re
from collections.abc import Collection

from raysync.problems import Problem, Severity, errors_in
from raysync.source.files.tree import CHART_FILE, Entry
from raysync.source.helm.defaults import CHART
from raysync.source.yaml.parsing import parse
from raysync.text import one_line

# Each file that would be read as a manifest, with the name that it is shown by.
Manifests = dict[Entry, tuple[str, bytes]]

_PART = re.compile(r"(?:templates|charts|crds|files|ci|tests)/.*|(?:Chart|requirements)\.yaml|[^/]*values[^/]*")
_RAY_DEPENDENCY = re.compile(rb"""^[^#\n]*\bname["']?: *["']?%b["']?\s*(?:[,}#]|$)""" % CHART.encode(), re.MULTILINE)
_NAME_IT = "Run `raysync init`, which lists it in a raysync.yaml, or leave the folder out with .raysyncignore."


def is_part_of_a_chart(path: str) -> bool:
    """`path` starts at the chart's folder. A chart at the top of a repository may have manifests beside its parts."""
    return bool(_PART.fullmatch(path))


def drop_named(manifests: Manifests, folders: Collection[str]) -> None:
    for folder in folders:
        for entry in _parts_in(manifests, folder):
            del manifests[entry]


def report_unnamed(manifests: Manifests, found: list[tuple[str, Entry]], used: Collection[Entry]) -> list[Problem]:
    """`found` has each folder with a Chart.yaml, the outer ones first. `used` has the files that releases read.

    A plain manifest in such a folder stays a manifest, or a cluster that was applied from it would look deleted.
    """
    problems = []
    for shown, folder in found:
        parts = _parts_in(manifests, folder.path)
        paths = {path: entry for entry, path in parts.items()}
        if CHART_FILE not in paths:
            continue
        templates = [entry for entry, path in parts.items() if _is_unrendered(path, *manifests[entry])]
        is_umbrella = bool(_RAY_DEPENDENCY.search(manifests[paths[CHART_FILE]][1]))
        values = paths.get("values.yaml")
        may_hold_a_cluster = bool(templates) or (is_umbrella and values not in used)
        for entry, path in parts.items():
            name = posixpath.basename(path)
            if entry in templates or name == CHART_FILE or (may_hold_a_cluster and _is_values(manifests[entry], name)):
                del manifests[entry]
        severity = Severity.ERROR if may_hold_a_cluster else Severity.WARNING
        file = one_line(posixpath.normpath(posixpath.join(shown, CHART_FILE)))
        problems.append(Problem("no release names this chart, so it is not rendered", _NAME_IT, file, 0, "", severity))
    return problems


def _parts_in(manifests: Manifests, folder: str) -> dict[Entry, str]:
    start = posixpath.join(folder, "")
    below = {entry: entry.path.removeprefix(start) for entry in manifests if entry.path.startswith(start)}
    return {entry: path for entry, path in below.items() if is_part_of_a_chart(path)}


def _is_values(file: tuple[str, bytes], name: str) -> bool:
    return "values" in name and not re.search(rb"^kind:", file[1], re.MULTILINE)


def _is_unrendered(path: str, shown: str, data: bytes) -> bool:
    return "templates" in path.split("/") and b"{{" in data and bool(errors_in(parse(data, shown)[1]))
