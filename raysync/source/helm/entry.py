"""One item under `releases` in a raysync.yaml: its checks, and which chart it names. No file is read here."""

import re
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from raysync.document import FieldPath, Json
from raysync.source.files.settings import check_keys
from raysync.source.helm import defaults
from raysync.spec.checks.names import CLUSTER, DNS_LABEL, SUBDOMAIN
from raysync.spec.findings import Findings
from raysync.spec.schema.settings import RELEASE_FIELDS, RELEASE_TEXT_FIELDS

RELEASE_NAME = SUBDOMAIN._replace(limit=CLUSTER.limit)
KUBERAY_REPOSITORY = "https://ray-project.github.io/kuberay-helm"
OCI = "oci://"
EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+(?:-[-\w.]+)?(?:\+[-\w.]+)?", re.ASCII)

_CHART_NAME = re.compile(r"[A-Za-z0-9][-\w.]*", re.ASCII)
_PLAIN_URL = re.compile(r"[-\w.~:/%+=\[\]]+", re.ASCII)
_PIN_IT = "Write one version, such as 1.4.2, so that only a commit changes what is rendered."
_CHART_FORMS = "Write ./FOLDER for a chart in the source, NAME with a repository, or oci://HOST/PATH/NAME."


class BuiltInChart(Struct, frozen=True):
    """KubeRay's ray-cluster chart at the one version that raysync renders by itself."""


class LocalChart(Struct, frozen=True):
    # From the folder of the raysync.yaml.
    path: str


class RemoteChart(Struct, frozen=True):
    # Starts with https://, http:// or oci://. It has no credentials, query, dot segment or slash at its end.
    repository: str
    name: str
    version: str


NamedChart = BuiltInChart | LocalChart | RemoteChart


def check_entry(item: Json, path: FieldPath, findings: Findings) -> NamedChart | None:
    """None, with an error among the findings, if the entry names no usable chart."""
    check_keys(item, tuple(RELEASE_FIELDS), path, findings)
    for key, shape, what in (("name", RELEASE_NAME, "release name"), ("namespace", DNS_LABEL, "namespace")):
        if isinstance(value := item.get(key), str):
            shape.check(value, what, (*path, key), findings)
    not_text = [key for key in RELEASE_TEXT_FIELDS if not isinstance(item.get(key), str | None)]
    for key in not_text:
        findings.error((*path, key), "must be a string", _PIN_IT if key == "version" else "Put it in quotes.")
    for key in ("name",) if "chart" in item else ("name", "values"):
        if item.get(key) is None:
            findings.missing((*path, key))
    return None if {"chart", "repository", "version"} & set(not_text) else _chart_in(item, path, findings)


def _chart_in(item: Json, path: FieldPath, findings: Findings) -> NamedChart | None:
    chart = item.get("chart")
    if "chart" not in item:
        return _ray_cluster_chart(item, path, findings)
    if not chart:
        findings.error((*path, "chart"), "is empty", _CHART_FORMS)
        return None
    if chart.partition("/")[0] in (".", ".."):
        for key in ("repository", "version"):
            if key in item:
                findings.error((*path, key), "does not apply to a chart in the source", "Remove it.")
        return LocalChart(chart)
    if chart.startswith(OCI):
        if "repository" in item:
            findings.error((*path, "repository"), "does not apply to a whole oci:// reference", "Remove it.")
        registry, _, name = chart.rpartition("/")
        return _remote_chart(registry, "chart", name, item.get("version"), path, findings)
    if item.get("repository") is None:
        findings.error((*path, "chart"), "is no path from this file's folder, and has no repository", _CHART_FORMS)
        return None
    return _remote_chart(item["repository"], "repository", chart, item.get("version"), path, findings)


def _ray_cluster_chart(item: Json, path: FieldPath, findings: Findings) -> NamedChart | None:
    version = item.get("version")
    if version == defaults.VERSION or not item.keys() & {"version", "repository"}:
        return BuiltInChart()
    repository = item.get("repository") or KUBERAY_REPOSITORY
    return _remote_chart(repository, "repository", defaults.CHART, version, path, findings)


def _remote_chart(
    repository: str, repository_key: str, name: str, version: Any, path: FieldPath, findings: Findings
) -> RemoteChart | None:
    errors = []
    if "@" in repository:
        errors.append((repository_key, "holds credentials", "Remove them: they do not belong in Git."))
    elif not _is_repository(repository):
        errors.append((repository_key, "is not a chart's address", "Write https://HOST/PATH or oci://HOST/PATH."))
    elif not _CHART_NAME.fullmatch(name):
        errors.append(("chart", "does not end in the plain name of a chart", "Give a tag under version instead."))
    if version is None:
        errors.append(("version", "is required for a chart that is not in the source", _PIN_IT))
    elif not EXACT_VERSION.fullmatch(version):
        errors.append(("version", "is not an exact version", _PIN_IT))
    for key, cause, remedy in errors:
        findings.error((*path, key), cause, remedy)
    return None if errors else RemoteChart(repository.rstrip("/"), name, version)


def _is_repository(url: str) -> bool:
    if not (url.startswith(("https://", "http://", OCI)) and _PLAIN_URL.fullmatch(url)):
        return False
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0 and not {".", ".."} & set(parts.path.split("/"))
    except ValueError:
        return False
