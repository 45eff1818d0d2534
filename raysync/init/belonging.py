"""Tells the objects that belong with Ray from those of other applications."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from raysync.document import Document
from raysync.source.gitops.model import text_of

_RUNS_PODS = frozenset({"CronJob", "DaemonSet", "Deployment", "Job", "Pod", "ReplicaSet", "Rollout", "StatefulSet"})
_INSTALLS = frozenset({"Application", "ApplicationSet", "CustomResourceDefinition", "HelmRelease", "Kustomization"})
_USED_BY_NAME = frozenset({"ConfigMap", "Namespace", "PersistentVolumeClaim", "Secret", "ServiceAccount"})
_RAY = re.compile(r"(?<![a-z])ray(?:cluster|service|serve|job)?s?(?![a-z])", re.IGNORECASE)


def type_of(document: Document) -> tuple[str, str]:
    return text_of(document.body, "apiVersion"), text_of(document.body, "kind")


def name_of(document: Document) -> str:
    return text_of(document.body, "metadata", "name")


def runs_pods(document: Document) -> bool:
    return type_of(document)[1] in _RUNS_PODS


class Belonging:
    def __init__(self, anchors: Iterable[Document], file_mates: Iterable[Document]) -> None:
        """`anchors` are the workloads and the descriptions of releases, and `file_mates` all that their files hold."""
        bodies = [each.body for each in anchors]
        self._mentioned = {text for body in bodies for text in _texts_in(body)}
        self._names = {text_of(body, "metadata", "name") for body in bodies} - {""}
        self._mates = {(type_of(each)[1], name_of(each)) for each in file_mates}
        self._mates |= {(text_of(body, "kind"), text_of(body, "metadata", "name")) for body in bodies}

    def is_used(self, document: Document) -> bool:
        return type_of(document)[1] in _USED_BY_NAME and name_of(document) in self._mentioned

    def is_related(self, document: Document) -> bool:
        kind, name = type_of(document)[1], name_of(document)
        if (kind, name) in self._mates or self.is_used(document):
            return True
        if kind in _INSTALLS or "operator" in name:
            return False
        # A client of Ray mentions it too, so an application is judged by its name alone.
        texts = [name] if kind in _RUNS_PODS else _texts_in(document.body)
        return any(_RAY.search(text) or text in self._names for text in texts)

    def is_other_application(self, document: Document) -> bool:
        return type_of(document)[1] in _RUNS_PODS | _INSTALLS and not self.is_related(document)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, str):
        yield value
