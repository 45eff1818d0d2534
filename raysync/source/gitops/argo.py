"""What an Argo CD Application describes."""

import posixpath
from collections.abc import Iterator

from raysync.document import Document, FieldPath, Json
from raysync.source.gitops.layers import assignment, values_in
from raysync.source.gitops.model import BY_HAND, Description, Repository, field_of, list_of, text_of
from raysync.spec.findings import quoted


def describe_application(document: Document, application: Json, repository: Repository) -> Iterator[Description]:
    """One for each source that may be a chart. `application` is the document's body, or what its template gives."""
    for place, source in sources_of(application):
        if not _may_be_a_chart(source, repository):
            continue
        name = text_of(source, "helm", "releaseName") or text_of(application, "metadata", "name")
        namespace = text_of(source, "helm", "namespace") or text_of(application, "spec", "destination", "namespace")
        description = Description(document, name, namespace)
        _add_chart(description, source, place, repository)
        _add_files(description, source, (*place, "helm", "valueFiles"), repository)
        _add_inline_values(description, field_of(source, "helm"), (*place, "helm"))
        if _deploys_elsewhere(application):
            description.caution_about_destination(("spec", "destination"))
        if field_of(source, "plugin") is not None:
            description.refuse((*place, "plugin"), "raysync runs no plugins", f"Do without it, or {BY_HAND}.")
        yield description


def sources_of(application: Json) -> list[tuple[FieldPath, object]]:
    if listed := list_of(application, "spec", "sources"):
        return [(("spec", "sources", index), source) for index, source in enumerate(listed)]
    return [(("spec", "source"), field_of(application, "spec", "source"))]


def folder_of(source: object) -> str:
    return posixpath.normpath(text_of(source, "path").lstrip("/"))


def _deploys_elsewhere(application: Json) -> bool:
    server, name = (text_of(application, "spec", "destination", key) for key in ("server", "name"))
    is_own_server = not server or server.startswith("https://kubernetes.default")
    return not is_own_server or name not in ("", "in-cluster")


def _may_be_a_chart(source: object, repository: Repository) -> bool:
    """A folder may as well hold manifests, and those need no release."""
    if text_of(source, "chart") or text_of(source, "repoURL").startswith("oci://"):
        return True
    if not text_of(source, "path"):
        return False
    folder = folder_of(source)
    is_kuberays = folder == "helm-chart/ray-cluster"
    return is_kuberays or field_of(source, "helm") is not None or bool(repository.is_ray_chart(folder))


def _add_chart(description: Description, source: object, place: FieldPath, repository: Repository) -> None:
    url, chart, revision = (text_of(source, key) for key in ("repoURL", "chart", "targetRevision"))
    if not chart and not url.startswith("oci://"):
        description.use_git(url, revision, folder_of(source), repository, (*place, "path"))
        return
    if url.startswith(("http://", "https://")):
        description.chart, description.repository = chart, url
    else:
        # Argo CD names a registry without its scheme.
        description.chart = "oci://" + "/".join(filter(None, (url.removeprefix("oci://").rstrip("/"), chart)))
    description.pin(revision, (*place, "targetRevision"))


def _add_files(description: Description, source: object, place: FieldPath, repository: Repository) -> None:
    names = [str(name) for name in list_of(source, "helm", "valueFiles")]
    # The chart's own values come first in any case.
    if names and posixpath.normpath(names[0]) == "values.yaml":
        del names[0]
    for name in names:
        path = _path_of(name, description.folder)
        if path is not None and repository.read(path) is not None:
            description.layers.append(path)
        elif path is None or not field_of(source, "helm", "ignoreMissingValueFiles"):
            shown = "a values file that it names by URL" if "://" in name else quoted(name)
            description.refuse(place, f"{shown} is not in this repository", f"Commit a copy, and {BY_HAND}.")
        elif name.startswith("$") or "*" in name:
            # Argo CD may well find it, in another repository or as a pattern.
            cause = f"{quoted(name)} is not in this repository, so it is passed over"
            description.caution(place, cause, "If Argo CD finds it, commit a copy and add it to the release's values.")


def _path_of(name: str, chart_folder: str | None) -> str | None:
    """None for a file at a URL or inside a remote chart."""
    if "://" in name:
        return None
    if name.startswith("$"):
        return posixpath.normpath(name.partition("/")[2])
    if chart_folder is None:
        return None
    return posixpath.normpath(posixpath.join(chart_folder, name)).lstrip("/")


def _add_inline_values(description: Description, helm: object, place: FieldPath) -> None:
    # Argo CD does not merge the two: `values` counts only if there is no `valuesObject`.
    inline = field_of(helm, "valuesObject")
    if inline is None:
        inline = field_of(helm, "values") or {}
    if isinstance(inline, str):
        inline = values_in(inline.encode())
    if isinstance(inline, dict):
        description.layers.append(inline)
    else:
        description.refuse((*place, "values"), "these values cannot be read", "Correct them.")
    parameters = list(enumerate(list_of(helm, "parameters")))
    # Helm applies every --set before any --set-string.
    for index, parameter in sorted(parameters, key=lambda each: bool(field_of(each[1], "forceString"))):
        text, where = text_of(parameter, "value"), (*place, "parameters", index)
        if "$ARGOCD_" in text or "${ARGOCD_" in text:
            description.refuse(where, "only Argo CD knows this variable", f"Write its value, or {BY_HAND}.")
        elif given := assignment(text_of(parameter, "name"), text, bool(field_of(parameter, "forceString"))):
            description.layers.append(given)
        else:
            description.refuse(where, "this name is no path in the values", "Correct it.")
    if field_of(helm, "fileParameters"):
        remedy = f"Put the files' text into the values, or {BY_HAND}."
        description.refuse((*place, "fileParameters"), "a release takes no value from a file", remedy)
