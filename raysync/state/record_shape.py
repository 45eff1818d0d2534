"""Checks that a decoded record has the types and the parts that its readers rely on. Unknown keys are accepted.

The types of a manifest are made from the schema that Git's manifests are checked against. msgspec does the checking,
because every plan reads every record, and the schema's own walk is many times slower.
"""

from collections.abc import Collection
from functools import cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from raysync import json_codec
from raysync.document import Json
from raysync.spec.model import HEAD
from raysync.spec.quantity import parse_quantity
from raysync.spec.schema.fields import models

_Count = Annotated[int, Meta(ge=0)]
_Name = Annotated[str, Meta(min_length=1)]


class _Quantity:
    """Stands for a string that `_check_quantity` must accept."""


_SCALARS: dict[str, Any] = {
    "string": str,
    "text": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "port": int | str,
    "quantity": _Quantity,
    "any": Any,
    "ignored": Any,
}
# The schema does not require these, but every manifest that has been accepted has them.
_ALSO_REQUIRED = {
    "PodTemplateSpec": ("spec",),
    "RayCluster": ("metadata",),
    "RayJob": ("metadata",),
    "RayService": ("metadata",),
    "WorkerGroupSpec": ("replicas", "minReplicas", "maxReplicas"),
}
_A_QUANTITY = _Quantity()


class _Revision(Struct):
    commit: str
    subject: str
    uncommitted: bool


class _Replacing(Struct):
    head: str
    pods: list[str]
    consented: bool


class _Blocked(Struct):
    id: str
    code: str
    summary: str
    changes: list[str]
    spec: str | None = None


class _KeptMetadata(Struct):
    name: str
    namespace: str
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _KeptSpec(Struct):
    ports: list[dict[str, Any]] = []


class _KeptService(Struct):
    metadata: _KeptMetadata
    spec: _KeptSpec


class _Config(Struct, rename="camel"):
    key: _Name
    in_force: dict[str, str]
    old_pods: dict[str, dict[str, str]]


class _Content(Struct, rename="camel"):
    driver: str
    cluster_id: str
    revision: _Revision
    target: dict[str, Any]
    good: dict[str, str]
    retained: dict[str, dict[str, Any]]
    rolling: dict[str, _Count]
    baseline: dict[str, str]
    replacing: _Replacing | None = None
    blocked: _Blocked | None = None
    kept_services: dict[str, _KeptService] = {}
    config: _Config | None = None


class _WorkloadContent(Struct):
    revision: _Revision
    target: dict[str, Any]
    memory: dict[str, Any]
    blocked: _Blocked | None = None


def check_workload_shape(content: Json, kind: str) -> None:
    """Raises ValueError if anything is missing or of the wrong type."""
    _check(content, _WorkloadContent)
    _check(content["target"], _model(kind))


def check_manifest_shape(manifest: Json) -> None:
    """For a RayCluster, RayService or RayJob. Raises KeyError or ValueError."""
    _check(manifest, _model(manifest["kind"]))


def check_shape(content: Json) -> None:
    """Raises ValueError if anything is missing or of the wrong type."""
    _check(content, _Content)
    _check(content["target"], _model("RayCluster"))
    for body in content["retained"].values():
        _check(body, _template(for_head=body.get("group") == HEAD))
    for group, template_hash in content["good"].items():
        if (body := content["retained"].get(template_hash)) and body["group"] != group:
            raise ValueError(f"the template that is kept for {group} is another group's")


def _check(value: Json, shape: Any) -> None:
    try:
        json_codec.convert(value, shape, _check_quantity)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _check_quantity(_type: type, value: object) -> _Quantity:
    if not isinstance(value, str) or parse_quantity(value) is None:
        raise ValueError("not a quantity")
    return _A_QUANTITY


@cache
def _template(for_head: bool) -> Any:
    """The body of a Template: a group's fields that reach its pods, and under `cluster` the cluster's that do."""
    shared = {
        "name": _Name,
        "auth": _model("AuthOptions"),
        "autoscaler": _model("AutoscalerOptions"),
        "clusterDomain": str,
        "historyServerOptions": _model("HistoryServerOptions"),
        "scheduling": dict[str, str],
        "tlsOptions": _model("TLSOptions"),
        **dict.fromkeys(("autoscalerV2", "httpProbes", "overwriteCommand", "waitForGcs"), bool),
    }
    if for_head:
        cluster = _struct("ForHead", shared | {"faultTolerance": _model("GcsFaultToleranceOptions")}, ["name"])
    else:
        for_workers = {"faultTolerance": bool, "service": str, "port": str}
        cluster = _struct("ForWorkers", shared | for_workers, ["name", "service", "port"])
    fields = _fields("WorkerGroupSpec") | {"group": str, "cluster": cluster}
    return _struct("Template", fields, ["group", "cluster", "template"])


@cache
def _model(name: str) -> Any:
    return _struct(name, _fields(name), (*models()[name].required, *_ALSO_REQUIRED.get(name, ())))


def _fields(model: str) -> dict[str, Any]:
    fields = {name: _type(field.type) for name, field in models()[model].fields.items()}
    if model == "PodSpec":
        containers = fields["containers"]
        fields["containers"] = Annotated[containers, Meta(min_length=1)]
    return fields


def _type(kind: str) -> Any:
    """The Python type for one in the schema's notation."""
    if kind.startswith("[]"):
        return list[_type(kind[2:])]  # type: ignore[misc]
    if kind.startswith("{}"):
        return dict[str, _type(kind[2:])]  # type: ignore[misc]
    return _SCALARS[kind] if kind in _SCALARS else _model(kind)


def _struct(name: str, types: dict[str, Any], required: Collection[str]) -> Any:
    # A default is never checked, so a field may be absent but not null.
    fields: list[Any] = [(key, each) if key in required else (key, each, None) for key, each in types.items()]
    return msgspec.defstruct(name, fields, kw_only=True, gc=False)
