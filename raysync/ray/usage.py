"""Reads how much of each node's resources is taken.

Ray's monitor and autoscaler v1 publish numbers in /api/cluster_status, every 5 s. Autoscaler v2 does not, and then
/nodes has the same as text. The monitor and v2 name a node by its id, and v1 under KubeRay by its address.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from raysync.document import Json
from raysync.ray.queries import Query

CLUSTER_STATUS = Query("/api/cluster_status")
NODE_SUMMARY = Query("/nodes", (("view", "summary"), ("nocache", "1")))

# Ray counts resources in steps of 0.0001. Less is a rounding error.
_NOTHING = 0.00005
_OBJECTS = "object_store_memory"
_UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
# Such as "1.0/4.0 CPU (1.0 used of 2.0 reserved in placement groups)".
_LINE = re.compile(r"(\S+?)/(\S+) (.+?)(?: \((\S+) used of (\S+) reserved in placement groups\))?")


class Share(NamedTuple):
    used: float
    total: float


class Usage(Struct, frozen=True):
    resources: Mapping[str, Share]
    has_bundle: bool = False

    def is_in_use(self, *, has_housekeeping: bool) -> bool:
        ignored = (_OBJECTS, "memory") if has_housekeeping else (_OBJECTS,)
        # A sliver of a "node:" resource only pins an actor to that node.
        counted = (name for name in self.resources if name not in ignored and not name.startswith("node:"))
        return any(self.resources[name].used > _NOTHING for name in counted)

    @property
    def is_full(self) -> bool:
        shares = (self.resources[name] for name in ("CPU", "GPU") if name in self.resources)
        return any(share.total > 0 and share.total - share.used < _NOTHING for share in shares)

    @property
    def object_bytes(self) -> int:
        return max(0, round(self.resources[_OBJECTS].used)) if _OBJECTS in self.resources else 0


def usage_in_status(reply: Json, nodes: list[Json]) -> dict[str, Usage]:
    """By node id. A node of which Ray says nothing is left out."""
    report = (reply["data"].get("clusterStatus") or {}).get("loadMetricsReport") or {}
    return {key: _from_numbers(each) for key, each in _by_id(report.get("usageByNode") or {}, nodes).items()}


def usage_in_summary(reply: Json, nodes: list[Json]) -> dict[str, Usage]:
    reported = reply["data"].get("nodeLogicalResources") or {}
    return {key: _from_text(each) for key, each in _by_id(reported, nodes).items()}


def _by_id(reported: Json, nodes: list[Json]) -> dict[str, Any]:
    found = {node["node_id"]: reported.get(node["node_id"]) or reported.get(node["node_ip"]) for node in nodes}
    return {node_id: each for node_id, each in found.items() if each}


def _from_numbers(reported: Json) -> Usage:
    # The dashboard turns every key into camel case, even a resource's name.
    resources = {_OBJECTS if name == "objectStoreMemory" else name: Share(*pair) for name, pair in reported.items()}
    return Usage(resources, has_bundle=any(name.startswith("bundleGroup") for name in resources))


def _from_text(text: str) -> Usage:
    resources, has_bundle = {}, False
    for line in text.splitlines():
        if not (match := _LINE.fullmatch(line.strip())):
            raise ValueError(line)
        used, total, name, used_in_bundles, reserved = match.groups()
        taken = _amount(used)
        if reserved:
            # The text counts only the busy part of a reservation, but no other work can have the rest.
            taken += _amount(reserved) - _amount(used_in_bundles)
            has_bundle = True
        resources[name] = Share(taken, _amount(total))
    return Usage(resources, has_bundle)


def _amount(text: str) -> float:
    number = text.rstrip("KMGTiB")
    return float(number) * _UNITS.get(text.removeprefix(number), 1)
