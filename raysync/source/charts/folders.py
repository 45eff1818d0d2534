"""Keeps a chart's own files from being read as manifests, and reports a chart that no release names."""

import posixpath
import re
from collections.abc import Collection

from raysync.document import PruneHold
from raysync.problems import Problem, Severity, errors_in
from raysync.source.charts.holding import hold_for
from raysync.source.files.tree import CHART_FILE, Entry
from raysync.source.files.unparsed import Files
from raysync.source.helm.defaults import CHART
from raysync.source.yaml.parsing import parse
from raysync.text import one_line

# Each file that would be read as a manifest, with the name that it is shown by.
Manifests = dict[Entry, tuple[str, bytes]]

_PART = re.compile(r"(?:templates|charts|crds|files|ci|tests)/.*|(?:Chart|requirements)\.yaml|[^/]*values[^/]*")
_READ_BY_TEMPLATES = ("templates/", "charts/", "files/")
_RAY_DEPENDENCY = re.compile(rb"""^[^#\n]*\bname["']?: *["']?%b["']?\s*(?:[,}#]|$)""" % CHART.encode(), re.MULTILINE)
_KIND = re.compile(rb"""^kind:|["']kind["'] *:|^\{.*\bkind:""", re.MULTILINE)
_PARENT_VALUES = re.compile(rb"""^["']?%b["']? *:""" % CHART.encode(), re.MULTILINE)
_NAME_OVERRIDE = re.compile(rb"""\b(?:full)?nameOverride["']?: *["']?([a-z0-9-]+)""")
_DEFAULT_NAME_PART = "kuberay"
_NAME_IT = "Run `raysync init`, which lists it in a raysync.yaml, or leave the folder out with .raysyncignore."


def is_part_of_a_chart(path: str) -> bool:
    """`path` starts at the chart's folder. A chart at the top of a repository may have manifests beside its parts."""
    return bool(_PART.fullmatch(path))


def drop_named(manifests: Manifests, folders: Collection[str], files: Files) -> None:
    for folder in sorted(folders):
        for entry, path in _parts_in(manifests, folder).items():
            shown, data = manifests.pop(entry)
            if not path.startswith(_READ_BY_TEMPLATES) and b"ray.io/" in data:
                _report_workloads(shown, data, files)


def _report_workloads(shown: str, data: bytes, files: Files) -> None:
    """They were manifests until a release named the chart."""
    why = Problem(
        f"{shown} counts as part of a chart, so the Ray workload in it is neither applied nor pruned",
        "To apply it, move it out of the chart. Otherwise name it in .raysyncignore.",
        severity=Severity.WARNING,
    )
    if holds := [hold for document in parse(data, shown)[0] if (hold := hold_for(document, why))]:
        files.problems.append(why)
        files.prune_holds += holds


def report_unnamed(manifests: Manifests, found: list[tuple[str, Entry]], used: Collection[Entry], files: Files) -> None:
    """`found` has each folder with a Chart.yaml, the outer ones first. `used` has the files that releases read.

    A plain manifest in such a folder stays a manifest, or a cluster that was applied from it would look deleted.
    """
    for shown, folder in found:
        parts = _parts_in(manifests, folder.path)
        paths = {path: entry for entry, path in parts.items()}
        if CHART_FILE not in paths:
            continue
        file = one_line(posixpath.normpath(posixpath.join(shown, CHART_FILE)))
        templates = [entry for entry, path in parts.items() if _is_unrendered(path, *manifests[entry])]
        depends_on_ray = bool(_RAY_DEPENDENCY.search(manifests[paths[CHART_FILE]][1]))
        is_umbrella = depends_on_ray and paths.get("values.yaml") not in used
        values = [entry for entry, path in parts.items() if _is_values(path, manifests[entry][1])]
        set_aside = {*templates, *(entry for entry, path in parts.items() if posixpath.basename(path) == CHART_FILE)}
        if templates or is_umbrella:
            set_aside.update(values)
        if is_umbrella:
            set_aside.update(entry for entry, (_, data) in manifests.items() if _is_parent_values(data))
            files.prune_holds += _holds_for_umbrella(file, [manifests[entry][1] for entry in set_aside])
        for entry in set_aside:
            del manifests[entry]
        # An umbrella does not stop the manifests beside it. Alone, it would make the source look empty.
        is_alone = not (files.recipes or any(_KIND.search(data) for _, data in manifests.values()))
        severity = Severity.ERROR if templates or (is_umbrella and is_alone) else Severity.WARNING
        cause = "no release names this chart, so it is not rendered"
        files.problems.append(Problem(cause, _NAME_IT, file, severity=severity))


def _holds_for_umbrella(file: str, values: list[bytes]) -> list[PruneHold]:
    """KubeRay's chart puts one of these texts into the name of each cluster, whatever the release is called."""
    overrides = {name.decode() for data in values for name in _NAME_OVERRIDE.findall(data)}
    problem = Problem(f"the chart at {file} could be describing it, and no release names that", _NAME_IT)
    return [PruneHold(problem, frozenset(), name_part=part) for part in sorted({_DEFAULT_NAME_PART, *overrides})]


def _parts_in(manifests: Manifests, folder: str) -> dict[Entry, str]:
    start = posixpath.join(folder, "")
    below = {entry: entry.path.removeprefix(start) for entry in manifests if entry.path.startswith(start)}
    return {entry: path for entry, path in below.items() if is_part_of_a_chart(path)}


def _is_values(path: str, data: bytes) -> bool:
    return "values" in posixpath.basename(path) and not _KIND.search(data)


def _is_parent_values(data: bytes) -> bool:
    return bool(_PARENT_VALUES.search(data)) and not _KIND.search(data)


def _is_unrendered(path: str, shown: str, data: bytes) -> bool:
    return "templates" in path.split("/") and b"{{" in data and bool(errors_in(parse(data, shown)[1]))
