"""The part of a ConfigMap's or Secret's data that Git answers for, as Git has it and as Kubernetes does."""

from raysync.document import Json
from raysync.spec.config import CONFIG_KINDS, Config, stored_data
from raysync.spec.ignored_fields import overlap, stored_paths
from raysync.spec.model import Companion
from raysync.state.snapshot import Object


def config_named(companion: Companion) -> Config | None:
    is_config = companion.api_version == "v1" and companion.kind in CONFIG_KINDS
    return Config(companion.kind, companion.key.name) if is_config else None


def data_in_git(companion: Companion) -> Json:
    return _without_ignored(stored_data(companion.body, companion.kind), companion)


def live_data(companion: Companion, live: Object) -> Json:
    """Without the keys that others have added, which an apply leaves alone."""
    wanted, applied = stored_data(companion.body, companion.kind), live.applied_fields or {}
    ours = {}
    for section, values in stored_data(live.body, companion.kind).items():
        owned = applied.get(f"f:{section}", {})
        ours[section] = {key: value for key, value in values.items() if key in wanted[section] or f"f:{key}" in owned}
    return _without_ignored(ours, companion)


def data_before_hand_edits(companion: Companion, live: Object) -> Json:
    """A key that somebody else has written since raysync's last apply is taken to have had Git's value."""
    data, in_git = live_data(companion, live), data_in_git(companion)
    if live.applied_fields is None:
        return data
    for section, values in data.items():
        owned = live.applied_fields.get(f"f:{section}", {})
        values |= {key: in_git[section][key] for key in values if f"f:{key}" not in owned}
    return data


def _without_ignored(data: Json, companion: Companion) -> Json:
    paths = stored_paths(companion.body)
    return {
        section: {key: value for key, value in values.items() if not any(overlap(p, (section, key)) for p in paths)}
        for section, values in data.items()
    }
