"""What one round knows of a cluster's configuration."""

from collections.abc import Mapping

from msgspec import Struct

from raysync.spec.config import Config
from raysync.state.config_memory import ConfigMemory


class ConfigState(Struct, frozen=True):
    # For the next record. None unless the cluster restarts on a change.
    memory: ConfigMemory | None = None
    # Git's digest of each companion that the cluster reads.
    wanted: Mapping[Config, str] = {}
    # Those that Git changes, and that have not been written.
    awaited: tuple[Config, ...] = ()
