"""What a Flux HelmRelease describes."""

import hashlib
import posixpath

from raysync.document import Document, FieldPath, Json
from raysync.source.gitops.layers import assignment, values_in
from raysync.source.gitops.model import BY_HAND, Assignment, Description, Repository, field_of, list_of, text_of
from raysync.source.helm.defaults import CHART
from raysync.spec.findings import quoted
from raysync.spec.roles import is_encrypted

_LONGEST_NAME = 53
_TEMPLATE: FieldPath = ("spec", "chart", "spec")


def describe_helm_release(document: Document, repository: Repository) -> Description:
    body = document.body
    namespace = text_of(body, "spec", "targetNamespace") or text_of(body, "metadata", "namespace")
    description = Description(document, _release_name(body), namespace)
    if field_of(body, "spec", "chartRef"):
        _add_referenced_chart(description, repository)
    else:
        _add_chart(description, field_of(body, "spec", "chart", "spec"), body, repository)
    _add_values(description, repository)
    if field_of(body, "spec", "kubeConfig"):
        description.caution_about_destination(("spec", "kubeConfig"))
    if field_of(body, "spec", "postRenderers"):
        remedy = f"Move their changes into the values or a chart of your own, or {BY_HAND}."
        description.refuse(("spec", "postRenderers"), "raysync runs no post-renderers", remedy)
    return description


def referred_to(kind: str, name: str, namespace: str, repository: Repository) -> Json | None:
    """None unless the manifests of that name agree. An object may get its namespace later, from a kustomization."""
    named = repository.objects.get((kind, name), ())
    exact = [each for each in named if text_of(each, "metadata", "namespace") == namespace]
    found = exact or [each for each in named if not namespace or not text_of(each, "metadata", "namespace")]
    contents = [(each.get("spec"), each.get("data")) for each in found]
    return found[0] if found and contents.count(contents[0]) == len(contents) else None


def _release_name(body: Json) -> str:
    default = "-".join(filter(None, (text_of(body, "spec", "targetNamespace"), text_of(body, "metadata", "name"))))
    name = text_of(body, "spec", "releaseName") or default
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _follow(reference: object, holder: Json, repository: Repository) -> Json | None:
    namespace = text_of(reference, "namespace") or text_of(holder, "metadata", "namespace")
    return referred_to(text_of(reference, "kind"), text_of(reference, "name"), namespace, repository)


def _missing(reference: object) -> str:
    return f"the {text_of(reference, 'kind')} {quoted(text_of(reference, 'name'))} is missing here, or is ambiguous"


def _add_referenced_chart(description: Description, repository: Repository) -> None:
    body, place = description.document.body, ("spec", "chartRef")
    reference = body["spec"]["chartRef"]
    target = _follow(reference, body, repository)
    if target is None:
        description.chart = text_of(reference, "name")
        description.refuse(place, _missing(reference), f"Commit it, or {BY_HAND}.")
    elif target["kind"] == "HelmChart":
        _add_chart(description, target.get("spec"), target, repository)
    else:
        description.chart = text_of(target, "spec", "url").rstrip("/")
        version = text_of(target, "spec", "ref", "semver") or text_of(target, "spec", "ref", "tag")
        description.pin(version, place)
        _mention_credentials(description, target)


def _add_chart(description: Description, template: object, holder: Json, repository: Repository) -> None:
    reference, chart = field_of(template, "sourceRef"), text_of(template, "chart")
    source, place = _follow(reference, holder, repository), (*_TEMPLATE, "sourceRef")
    description.chart = chart
    if text_of(reference, "kind") == "GitRepository":
        revisions = (text_of(source, "spec", "ref", key) for key in ("commit", "name", "semver", "tag", "branch"))
        revision = next(filter(None, revisions), "")
        description.use_git(text_of(source, "spec", "url"), revision, posixpath.normpath(chart), repository, place)
    elif text_of(reference, "kind") == "Bucket":
        description.refuse(place, "its chart is in a bucket", f"Commit a copy of the chart, and {BY_HAND}.")
    else:
        description.pin(field_of(template, "version"), (*_TEMPLATE, "version"))
        _add_repository(description, source, reference)
    _add_values_files(description, template, repository)


def _add_repository(description: Description, source: Json | None, reference: object) -> None:
    url, place = text_of(source, "spec", "url"), (*_TEMPLATE, "sourceRef")
    if url.startswith("oci://"):
        description.chart = f"{url.rstrip('/')}/{description.chart}"
    elif url:
        description.repository = url
    elif description.chart == CHART:
        cause = f"{_missing(reference)}, so its chart is taken to be KubeRay's"
        description.caution(place, cause, "If it is not, give the release a `chart` and a `repository`.")
    else:
        description.refuse(place, _missing(reference), f"Commit it, or {BY_HAND}.")
    _mention_credentials(description, source)


def _mention_credentials(description: Description, source: Json | None) -> None:
    if field_of(source, "spec", "secretRef"):
        cause = "its chart's repository takes credentials from a Secret, which raysync does not read"
        description.caution(
            ("spec",), cause, "See docs/reference/remote-charts.md for private repositories, or commit the chart."
        )


def _add_values_files(description: Description, template: object, repository: Repository) -> None:
    place, folder = (*_TEMPLATE, "valuesFiles"), description.folder
    names = [*list_of(template, "valuesFiles"), *filter(None, [text_of(template, "valuesFile")])]
    paths = [posixpath.normpath(str(name)) for name in names]
    defaults = posixpath.normpath(posixpath.join(folder or "", "values.yaml"))
    if paths and defaults not in paths:
        cause = "Flux uses these files in place of the chart's values.yaml, and the release adds them to it"
        description.caution(place, cause, "Check the plan for defaults that you do not want.")
    for path in paths[1:] if paths[:1] == [defaults] else paths:
        if folder is None:
            description.refuse(place, f"{quoted(path)} is inside a remote chart", f"Commit a copy, and {BY_HAND}.")
        elif repository.read(path) is not None:
            description.layers.append(path)
        elif not field_of(template, "ignoreMissingValuesFiles"):
            description.refuse(place, f"{quoted(path)} is not in this repository", f"Commit it, or {BY_HAND}.")


def _add_values(description: Description, repository: Repository) -> None:
    body = description.document.body
    targeted: list[Assignment] = []
    for index, reference in enumerate(list_of(body, "spec", "valuesFrom")):
        place = ("spec", "valuesFrom", index)
        if (text := _referenced_text(description, reference, place, repository)) is None:
            continue
        path = text_of(reference, "targetPath")
        is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
        if path and (given := assignment(path, text[1:-1] if is_quoted else text, is_quoted)):
            targeted.append(given)
        elif not path and (values := values_in(text.encode())) is not None:
            description.layers.append(values)
        else:
            description.refuse(place, "these values cannot be read", "Correct them.")
    if isinstance(inline := field_of(body, "spec", "values"), dict):
        description.layers.append(inline)
    # A targetPath wins even over inline values.
    description.layers += targeted


def _referenced_text(
    description: Description, reference: object, place: FieldPath, repository: Repository
) -> str | None:
    is_secret = text_of(reference, "kind") == "Secret"
    target = None if is_secret else _follow(reference, description.document.body, repository)
    key = text_of(reference, "valuesKey") or "values.yaml"
    if is_secret or (target and is_encrypted(target)):
        remedy = f"Have the pods read the Secret themselves, with secretKeyRef, and {BY_HAND}."
        description.refuse(place, "it takes values from a Secret or an encrypted file, which are not copied", remedy)
    elif isinstance(text := field_of(target, "data", key), str):
        return text
    elif target:
        description.refuse(place, f"that ConfigMap has no key {quoted(key)}", "Correct valuesKey.")
    elif field_of(reference, "optional"):
        description.caution(place, f"{_missing(reference)}, so it is passed over", "Add its values to the release.")
    else:
        description.refuse(place, _missing(reference), f"Commit it, or {BY_HAND}.")
    return None
