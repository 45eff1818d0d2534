"""The keys that the chart reads, and checks that values use those, in shapes that can be rendered."""

from collections.abc import Iterable, Iterator
from typing import Any

from raysync.document import Document, FieldPath, Json
from raysync.problems import Problem, Severity
from raysync.source.helm import defaults
from raysync.source.helm.values import Values
from raysync.spec.findings import nearest

# Copied under the same name to the Ray container, and to the pod.
CONTAINER = ("command", "args", "envFrom", "volumeMounts", "ports", "resources", "lifecycle", "securityContext")
POD = (
    "initContainers",
    "volumes",
    "dnsConfig",
    "nodeSelector",
    "affinity",
    "tolerations",
    "priorityClassName",
    "topologySpreadConstraints",
    "restartPolicy",
    "runtimeClassName",
    "serviceAccountName",
    "resourceClaims",
)
REDIS = ("redisAddress", "externalStorageNamespace", "redisPassword", "redisUsername")


def _passed_on(*keys: str) -> Json:
    """Keys whose values are passed on, and checked as part of the RayCluster."""
    return dict.fromkeys(keys)


_IMAGE = _passed_on("repository", "tag", "pullPolicy")
_GROUP: Json = {
    **_passed_on(*CONTAINER, *POD, "annotations", "priority", "podSecurityContext"),
    **dict.fromkeys(("labels", "rayStartParams", "initArgs"), dict),
    **dict.fromkeys(("containerEnv", "sidecarContainers"), list),
    "image": _IMAGE,
}
_WORKERS = _GROUP | _passed_on("disabled", "replicas", "minReplicas", "maxReplicas", "numOfHosts")
_ANY_NAME = "*"
_TOP: Json = {
    **_passed_on("imagePullSecrets", "annotations"),
    **dict.fromkeys(("nameOverride", "fullnameOverride"), str),
    "image": _IMAGE,
    "common": {"containerEnv": list},
    "service": _passed_on("type"),
    "gcsFaultTolerance": _passed_on("enabled", *REDIS),
    "head": _GROUP | _passed_on("rayVersion", "enableInTreeAutoscaling", "autoscalerOptions", "headService"),
    "worker": _WORKERS | _passed_on("groupName"),
    "additionalWorkerGroups": {_ANY_NAME: _WORKERS},
}
# What older charts read, what Helm adds, and the titles that `helm get values` prints.
_UNUSED: dict[FieldPath, tuple[str, ...]] = {
    (): ("global", "headServiceSuffix", "USER-SUPPLIED VALUES", "COMPUTED VALUES"),
    ("head",): ("type", "groupName", "replicas"),
    ("worker",): ("type",),
    ("service",): ("port",),
}
_SHAPES = {
    dict: ("must be a mapping", "Write its entries as name: value, without dashes."),
    list: ("must be a list", 'Start each item with "- ".'),
    str: ("must be a string", "Put it in quotes."),
}


def wrong_shapes(values: Values) -> Iterator[Problem]:
    for key, remedy in (("head", "Remove the key."), ("worker", "Remove the key, or set disabled: true in it.")):
        if not values.get(key):
            yield values.problem((key,), "is empty, which Helm cannot render", remedy)
    for path, value, known in _sections(values.given, _TOP, ()):
        shape = dict if isinstance(known, dict) else known
        if not isinstance(value, shape):
            cause, remedy = _SHAPES[shape]
            yield values.problem(path, cause, "Give it a repository and a tag." if known is _IMAGE else remedy)


def parent_values(files: Iterable[Document]) -> Iterator[Problem]:
    """An error, since the cluster would get the chart's defaults in place of all of them."""
    for file in files:
        if isinstance(file.body, dict) and file.body.get(defaults.CHART):
            cause = f"these are a parent chart's values, and the {defaults.CHART} chart does not read them"
            remedy = "Name the parent chart in a release, or move what is under this key to the top of the file."
            yield file.problem((defaults.CHART,), cause, remedy)


def unknown_keys(values: Values) -> Iterator[Problem]:
    for path, value, known in _sections(values.given, _TOP, ()):
        if isinstance(value, dict) and isinstance(known, dict) and _ANY_NAME not in known:
            for key in value:
                if key not in known and key not in _UNUSED.get(path, ()):
                    cause = "the chart has no such key, so it has no effect"
                    yield values.problem((*path, key), cause, _hint(key, known), Severity.WARNING)


def _sections(value: Any, known: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any, Any]]:
    """Each value that must have a certain shape. The chart passes over an empty one of any type."""
    if value and known:
        yield path, value, known
        if isinstance(value, dict) and isinstance(known, dict):
            for key, item in value.items():
                yield from _sections(item, known.get(key, known.get(_ANY_NAME)), (*path, key))


def _hint(key: str, known: Json) -> str:
    if key == "groupName" and known is _WORKERS:
        return "An additional group is named by its key."
    homes = [name for name, inner in _TOP.items() if isinstance(inner, dict) and key in inner]
    if key == "env":
        return 'Did you mean "containerEnv"?'
    if guess := nearest(key, known, 0.85 if homes else 0.7):
        return f'Did you mean "{guess}"?'
    if key in _TOP:
        return "It belongs at the top of the file."
    return f"It belongs under {' or '.join(homes)}." if homes else "Remove it, unless it only holds an anchor."
