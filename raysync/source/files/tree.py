"""The little that reading manifests needs from a file system or a Git commit."""

from enum import Enum, auto
from typing import Protocol

from msgspec import Struct

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART_FILE = "Chart.yaml"
# In any letter case.
SETTINGS_FILES = ("raysync.yaml", "raysync.yml")


class Kind(Enum):
    FILE = auto()
    FOLDER = auto()
    # A pipe, socket or device.
    SPECIAL = auto()


class Entry(Struct, frozen=True):
    """What a path leads to. `path` holds no links, so two ways to one file give equal entries."""

    path: str
    kind: Kind


class Unreadable(Exception):
    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy


class Tree(Protocol):
    """Paths are separated by slashes. Every method raises Unreadable rather than pass over something."""

    def find(self, path: str, within: Entry | None = None) -> Entry | None:
        """Follows links, from the top or from the folder `within`. None if nothing has that name."""

    def names(self, folder: Entry) -> list[str]: ...

    def read(self, file: Entry, limit: int) -> bytes:
        """At most `limit` bytes."""
