"""When the data of a ConfigMap or Secret was last written, as far as its managedFields can tell.

They hold one time for each field manager: that of its last change to anything. So when raysync writes an object and
leaves its data alone, it notes the earlier time in the annotation raysync.dev/data-written. That is a stored format.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from raysync.document import Json
from raysync.spec.config import DATA_SECTIONS
from raysync.state import labels

_DATA_FIELDS = {f"f:{section}" for section in (*DATA_SECTIONS, "stringData")}
# These only change along with something else.
_BOOKKEEPING = {".", "f:kubectl.kubernetes.io/last-applied-configuration"}
_UNCERTAIN = " or earlier"
_NOTE = re.compile(rf"(\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\dZ)({_UNCERTAIN})?", re.ASCII)


class DataWrite(NamedTuple):
    # As Kubernetes writes times, so that they compare as text.
    time: str
    # False if that write may have left the data as it was.
    is_certain: bool

    def __str__(self) -> str:
        return self.time if self.is_certain else self.time + _UNCERTAIN


def last_data_write(metadata: Json, managed_fields: Iterable[Json]) -> DataWrite | None:
    """None if no manager owns any data."""
    writes = [
        _write_of(entry, metadata)
        for entry in managed_fields
        if entry.get("time") and not _DATA_FIELDS.isdisjoint(entry.get("fieldsV1") or ())
    ]
    return max(writes, default=None)


def _write_of(entry: Json, metadata: Json) -> DataWrite:
    is_ours = entry.get("manager") == labels.FIELD_MANAGER and entry.get("operation") == "Apply"
    if is_ours and (note := _NOTE.fullmatch((metadata.get("annotations") or {}).get(labels.DATA_WRITTEN, ""))):
        return DataWrite(note[1], not note[2])
    if entry["time"] == metadata.get("creationTimestamp"):
        # Whatever had this name before may have held the same.
        return DataWrite(entry["time"], False)
    owned = entry["fieldsV1"].get("f:metadata") or {}
    owns_metadata = any(part.keys() - _BOOKKEEPING for part in owned.values())
    return DataWrite(entry["time"], is_ours or not owns_metadata)
