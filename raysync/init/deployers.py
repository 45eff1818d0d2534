"""What the Flux Kustomization or Argo CD Application that deploys a folder adds to the files in it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from raysync.document import Document, FieldPath
from raysync.init.belonging import type_of
from raysync.init.overlays import Overlays
from raysync.init.parts import Part
from raysync.init.survey import Survey, is_within
from raysync.problems import Problem, Severity
from raysync.source.gitops.argo import folder_of, sources_of
from raysync.source.gitops.flux import referred_to
from raysync.source.gitops.model import field_of, list_of, text_of
from raysync.spec.findings import quoted
from raysync.spec.kinds import group_of
from raysync.spec.roles import described, is_encrypted
from raysync.yaml_reader.scalars import plain

_PLACEHOLDER = re.compile(r"(?<!\$)\$\{([A-Za-z_]\w*)(?::?[=-]([^}]*))?\}")
_FLUX_CHANGES = ("patches", "patchesStrategicMerge", "patchesJson6902", "images", "namePrefix", "nameSuffix")
_MAY_CONCERN_RAY = re.compile(r"Ray|HelmRelease|\bray")


@dataclass(slots=True)
class Deployer:
    document: Document
    folder: str
    namespace: str
    is_flux: bool
    # None unless it substitutes.
    variables: dict[str, str] | None = None
    # The Secrets, and the ConfigMaps that are not in the repository, from which it takes more variables.
    unread: list[str] = field(default_factory=list)
    # Fields by which it changes objects after they are built.
    changes: list[FieldPath] = field(default_factory=list)

    def problems(self) -> Iterator[Problem]:
        for place in self.changes:
            cause = f"{described(self.document.body)} changes what it deploys, and that is not converted"
            remedy = "If it concerns Ray, move it into a kustomization.yaml or the release's values."
            yield self.document.problem(place, cause, remedy, Severity.WARNING)


class Deployers:
    def __init__(self, survey: Survey, overlays: Overlays) -> None:
        self._overlays = overlays
        self._all = [each for document in survey.documents for each in _deployers_in(document, survey)]

    def of(self, part: Part) -> list[Deployer]:
        return [each for each in self._all if self._reaches(each, part)]

    def _reaches(self, deployer: Deployer, part: Part) -> bool:
        if self._overlays.is_kustomization(deployer.folder):
            return part.path in self._overlays.closure(deployer.folder)
        # Flux searches a folder at every depth, and by default Argo CD does not.
        return is_within(part.path, deployer.folder) if deployer.is_flux else part.folder == deployer.folder


def placeholders_in(value: Any) -> dict[str, bool]:
    """By name, whether it needs a value, having no default."""
    found: dict[str, bool] = {}
    for match in _PLACEHOLDER.finditer(repr(value)):
        found[match[1]] = found.get(match[1], False) or match[2] is None
    return found


def filled(value: Any, variables: dict[str, str]) -> Any:
    """Flux substitutes in YAML text, so a placeholder that stands alone can give a number."""
    if isinstance(value, dict):
        return {key: filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, variables) for item in value]
    if not isinstance(value, str):
        return value

    def replacement(match: re.Match[str]) -> str:
        return variables.get(match[1], match[0]) if match[2] is None else variables.get(match[1]) or match[2]

    text = _PLACEHOLDER.sub(replacement, value)
    return plain(text) if text and _PLACEHOLDER.fullmatch(value) else text


def _deployers_in(document: Document, survey: Survey) -> Iterator[Deployer]:
    version, kind = type_of(document)
    if (group_of(version), kind) == ("kustomize.toolkit.fluxcd.io", "Kustomization"):
        yield _flux_deployer(document, survey)
    elif (group_of(version), kind) == ("argoproj.io", "Application"):
        namespace = text_of(document.body, "spec", "destination", "namespace")
        for place, source in sources_of(document.body):
            if text_of(source, "path"):
                changes = [(*place, key) for key in ("kustomize", "plugin") if field_of(source, key)]
                yield Deployer(document, folder_of(source), namespace, is_flux=False, changes=changes)


def _flux_deployer(document: Document, survey: Survey) -> Deployer:
    spec = document.body.get("spec")
    folder = posixpath.normpath(text_of(spec, "path").lstrip("/"))
    deployer = Deployer(document, folder, text_of(spec, "targetNamespace"), is_flux=True)
    for key in _FLUX_CHANGES:
        if (change := field_of(spec, key)) and (key.startswith("name") or _MAY_CONCERN_RAY.search(repr(change))):
            deployer.changes.append(("spec", key))
    if not isinstance(after := field_of(spec, "postBuild"), dict):
        return deployer
    deployer.variables = {}
    for reference in list_of(after, "substituteFrom"):
        kind, name = text_of(reference, "kind"), text_of(reference, "name")
        found = referred_to(kind, name, text_of(document.body, "metadata", "namespace"), survey)
        if kind == "ConfigMap" and found and not is_encrypted(found):
            deployer.variables |= _as_texts(found.get("data"))
        else:
            deployer.unread.append(f"{kind} {quoted(name)}")
    deployer.variables |= _as_texts(after.get("substitute"))
    return deployer


def _as_texts(given: Any) -> dict[str, str]:
    fields = given if isinstance(given, dict) else {}
    return {
        key: str(value).lower() if isinstance(value, bool) else text_of(fields, key) for key, value in fields.items()
    }
