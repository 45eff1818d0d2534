"""Compares what was asked for with what the server holds. What the server or admission added is not drift."""

from typing import Any

from raysync.spec import parse_quantity

# The fields of Kubernetes' own kinds, and of a PodGroup, that hold a quantity or a mapping of them.
_QUANTITY_FIELDS = (
    *("limits", "requests", "overhead", "sizeLimit", "divisor", "averageValue", "minResources"),
    *("hard", "default", "defaultRequest", "max", "min", "maxLimitRequestRatio"),
)


def covers(live: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        found = live if isinstance(live, dict) else {}
        return all(covers(found.get(key), item) for key, item in wanted.items())
    if isinstance(wanted, list):
        items = live if isinstance(live, list) else []
        return len(items) == len(wanted) and all(map(covers, items, wanted))
    # The server leaves zero values out.
    return bool(live == wanted) or (live is None and not wanted)


def covers_quantities(live: Any, wanted: Any) -> bool:
    """As `covers`, for a part in which the server respells quantities."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(covers_quantities(live.get(key), item) for key, item in wanted.items())
    value = parse_quantity(str(wanted))
    return covers(live, wanted) or (value is not None and value == parse_quantity(str(live)))


def covers_object(live: Any, wanted: Any) -> bool:
    """As `covers`, for a whole object of any kind. Outside the fields of quantities, "3.1" is not "3.10"."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(
            covers_object(live.get(key), item) or (key in _QUANTITY_FIELDS and covers_quantities(live.get(key), item))
            for key, item in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(covers_object, live, wanted))
    return covers(live, wanted)


def shaped_like(live: Any, wanted: Any) -> Any:
    """`live` without the keys that `wanted` does not mention, so that a diff shows only what matters."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {key: shaped_like(item, wanted[key]) for key, item in live.items() if key in wanted}
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return list(map(shaped_like, live, wanted))
    return live


def includes(live: Any, wanted: Any, values: bool = True) -> bool:
    """As `covers`, but lists may have gained items. Without `values`, it only asks whether anything is missing."""
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(includes(live.get(key), item, values) for key, item in wanted.items())
    if isinstance(wanted, list):
        return isinstance(live, list) and all(any(includes(each, item, values) for each in live) for item in wanted)
    return bool(live == wanted) if values else (live is None) == (wanted is None)
