"""Builds the RayCluster from values whose shapes have been checked, noting which value each field came from."""

from decimal import Decimal
from typing import Any

from raysync.document import FieldPath, Json
from raysync.problems import Problem, Severity
from raysync.source.helm import defaults, keys
from raysync.source.helm.values import Values
from raysync.spec.canonical_form import API_VERSION, KIND
from raysync.spec.groups import HEAD_PATH
from raysync.spec.schema.fields import MAX_INT32
from raysync.yaml_reader import scalars

NAME: FieldPath = ("metadata", "name")

_POD = ("template", "spec")
_NAME_LENGTH = 63
_SAMPLE_GROUP = ("additionalWorkerGroups", "smallGroup")


class Chart:
    def __init__(self, values: Values, release: str, namespace: str) -> None:
        self.problems: list[Problem] = []
        self._values = values
        self._sources: dict[FieldPath, FieldPath] = {NAME: ("fullnameOverride",)}
        self._labels = {
            "helm.sh/chart": f"{defaults.CHART}-{defaults.VERSION}",
            "app.kubernetes.io/instance": release,
            "app.kubernetes.io/managed-by": "Helm",
        }
        metadata = {"name": self._name(release), "namespace": namespace or None, "labels": self._labels}
        metadata |= self._copied(("metadata",), annotations=("annotations",))
        self.manifest: Json = {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": self._spec()}

    def source_of(self, path: FieldPath) -> FieldPath:
        """The place in the values of a field of the manifest."""
        for length in range(len(path), 0, -1):
            if source := self._sources.get(path[:length]):
                rest = path[length:]
                return source if rest[:1] == ("template",) else (*source, *rest)
        return ()

    def _name(self, release: str) -> str:
        suffix = self._values.get("nameOverride") or defaults.CHART
        name: str = self._values.get("fullnameOverride") or (release if suffix in release else f"{release}-{suffix}")
        return name[:_NAME_LENGTH].removesuffix("-")

    def _spec(self) -> Json:
        own = {key: ("head", key) for key in ("rayVersion", "enableInTreeAutoscaling", "autoscalerOptions")}
        spec = _unquoted(self._copied(("spec",), **own), "enableInTreeAutoscaling")
        if self._is_set("gcsFaultTolerance", "enabled"):
            self._sources["spec", "gcsFaultToleranceOptions"] = ("gcsFaultTolerance",)
            redis = {key: value for key in keys.REDIS if (value := self._values.get("gcsFaultTolerance", key))}
            texts = {key: self._text("gcsFaultTolerance", key) for key in keys.REDIS[:2] if key in redis}
            spec["gcsFaultToleranceOptions"] = redis | texts
        head = self._copied(HEAD_PATH, headService=("head", "headService"), serviceType=("service", "type"))
        spec["headGroupSpec"] = head | self._group(HEAD_PATH, ("head",), "ray-head")
        others = sorted(self._values.get("additionalWorkerGroups") or ())
        groups = [("worker",), *(("additionalWorkerGroups", name) for name in others)]
        enabled = [at for at in groups if self._is_enabled(at)]
        spec["workerGroupSpecs"] = [
            self._workers(("spec", "workerGroupSpecs", index), at) for index, at in enumerate(enabled)
        ]
        return spec

    def _is_enabled(self, at: FieldPath) -> bool:
        if at == _SAMPLE_GROUP and not self._values.is_default(*at) and self._values.is_default(*at, "disabled"):
            self._warn(at, "the chart disables a group of this name", "Add disabled: false, or rename the group.")
        return isinstance(self._values.get(*at), dict) and not self._is_set(*at, "disabled")

    def _is_set(self, *at: str | int) -> bool:
        value = self._values.get(*at)
        if isinstance(value, str) and scalars.plain(value) is False:
            self._warn(at, "the chart reads any text as true", "Write false without quotes.")
        return bool(value)

    def _workers(self, to: FieldPath, at: FieldPath) -> Json:
        given, is_main = self._values.get(*at), at == ("worker",)
        if given.get("maxReplicas") == 0:
            cause = "the chart reads 0 as no limit"
            self._warn((*at, "maxReplicas"), cause, 'Write "0" in quotes, or set disabled: true.')
        counts = {"replicas": given.get("replicas")}
        for key, default in (("minReplicas", 0), ("maxReplicas", MAX_INT32), ("numOfHosts", 1)):
            counts[key] = given.get(key) or default
        group = {"groupName": given.get("groupName") if is_main else at[-1], **_unquoted(counts, *counts)}
        group |= self._group(to, at, "ray-worker")
        if not is_main:
            self._sources[*to, "groupName"] = at
            group["template"]["spec"]["containers"][0].setdefault("resources", defaults.resources("1Gi"))
        return group

    def _group(self, to: FieldPath, at: FieldPath, container: str) -> Json:
        self._sources[to] = at
        parameters = {}
        for section in ("rayStartParams", "initArgs"):
            for key in self._values.get(*at, section) or ():
                if self._values.get(*at, section, key) is not None:
                    parameters[key] = self._text(*at, section, key)
                    self._sources[*to, "rayStartParams", key] = (*at, section, key)
        place = (*to, "template", "metadata")
        metadata = self._copied(place, labels=(*at, "labels"), annotations=(*at, "annotations"))
        own = {key: value for key, value in metadata.get("labels", {}).items() if value is not None}
        metadata["labels"] = self._labels | own
        pod = self._pod((*to, *_POD), at, container)
        return {"rayStartParams": parameters or None, "template": {"metadata": metadata, "spec": pod}}

    def _pod(self, to: FieldPath, at: FieldPath, container: str) -> Json:
        fields = {key: (*at, key) for key in (*keys.POD, "priority")}
        fields |= {"securityContext": (*at, "podSecurityContext"), "imagePullSecrets": ("imagePullSecrets",)}
        ray = self._container((*to, "containers", 0), at, container)
        containers = self._joined((*to, "containers"), [ray], (*at, "sidecarContainers"))
        return {"containers": containers, **_unquoted(self._copied(to, **fields), "priority")}

    def _container(self, to: FieldPath, at: FieldPath, name: str) -> Json:
        # A group's image takes nothing from the shared one.
        image = (*at, "image") if self._values.get(*at, "image") else ("image",)
        self._sources[*to, "image"] = image
        repository, tag = self._text(*image, "repository"), self._text(*image, "tag")
        if not all(part and isinstance(part, str) for part in (repository, tag)):
            self.problems.append(self._values.problem(image, "needs a repository and a tag", "Give both here."))
        if isinstance(self._values.get(*image, "tag"), float):
            self._warn((*image, "tag"), f"this is a number, so the tag is {tag}", "Put it in quotes.")
        fields = {key: (*at, key) for key in keys.CONTAINER} | {"imagePullPolicy": (*image, "pullPolicy")}
        env = self._joined((*to, "env"), [], ("common", "containerEnv"), (*at, "containerEnv"))
        return {"name": name, "image": f"{repository}:{tag}", "env": env or None, **self._copied(to, **fields)}

    def _copied(self, to: FieldPath, /, **fields: FieldPath) -> Json:
        """The chart leaves out a field whose value is empty, 0 or false."""
        self._sources |= {(*to, name): at for name, at in fields.items()}
        return {name: value for name, at in fields.items() if (value := self._values.get(*at))}

    def _joined(self, to: FieldPath, items: list[Any], *lists: FieldPath) -> list[Any]:
        for at in lists:
            for index, item in enumerate(self._values.get(*at) or ()):
                self._sources[*to, len(items)] = (*at, index)
                items.append(item)
        return items

    def _text(self, *at: str | int) -> Any:
        """A number or boolean as Helm prints it. Anything else is left for validation to judge."""
        value = self._values.get(*at)
        if isinstance(value, bool):
            return str(value).lower()
        if not isinstance(value, int | float):
            return value
        # To Helm every number is a float, and Go gives large and small ones an exponent.
        number = Decimal(repr(float(value))).normalize()
        if -4 <= number.adjusted() < 6:
            return f"{number:f}"
        text = f"{float(value):.{len(number.as_tuple().digits) - 1}e}"
        self._warn(at, "Helm gives this number an exponent, as in 1e+09, and so does raysync", "Put it in quotes.")
        return text

    def _warn(self, at: FieldPath, cause: str, remedy: str) -> None:
        self.problems.append(self._values.problem(at, cause, remedy, Severity.WARNING))


def _unquoted(fields: Json, *names: str) -> Json:
    """The chart prints these without their quotes, so "2" is a number."""
    return fields | {name: scalars.plain(fields[name]) for name in names if isinstance(fields.get(name), str)}
