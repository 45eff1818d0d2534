"""Parses a page of pods, passing over what `pod_from` does not read, which is most of each pod."""

from types import GenericAlias
from typing import Any, TypedDict

import msgspec

from raysync.document import Json


def _only(*whole: str, **in_part: Any) -> Any:
    return TypedDict("Part", dict.fromkeys(whole, Any) | in_part, total=False)  # type: ignore[operator]


def _each(*whole: str, **in_part: Any) -> Any:
    return GenericAlias(list, _only(*whole, **in_part))


_CONTAINERS = _each("name", "image", env=_each("name"))
_INIT_CONTAINERS = _each("name", "image")
_STATUSES = _each("name", "state", "restartCount")
_OWNED_IMAGES = GenericAlias(dict, (str, _only("f:image")))
_OWNED_SPEC = _only("f:dnsPolicy", **{"f:containers": _OWNED_IMAGES, "f:initContainers": _OWNED_IMAGES})
_PODS = _each(
    metadata=_only(
        *("name", "namespace", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp"),
        *("labels", "annotations"),
        ownerReferences=_each("kind"),
        managedFields=_each("manager", fieldsV1=_only(**{"f:spec": _OWNED_SPEC})),
    ),
    spec=_only("schedulerName", "nodeName", "restartPolicy", containers=_CONTAINERS, initContainers=_INIT_CONTAINERS),
    status=_only(
        *("phase", "reason", "podIP"),
        conditions=_each("type", "status", "reason"),
        containerStatuses=_STATUSES,
        initContainerStatuses=_STATUSES,
    ),
)
_PAGE = msgspec.json.Decoder(_only("metadata", items=_PODS))


def parse_pod_page(data: bytes) -> Json | None:
    """None if it has any other shape than expected, such as a null. It must then be parsed whole."""
    try:
        page: Json = _PAGE.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return page
