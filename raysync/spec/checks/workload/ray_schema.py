"""The fields of Serve's config and of a runtime environment, from Ray 2.9 to 2.61, and a check of their types.

It is no stricter than Ray, which converts what it can, takes a null for an absent field and ignores unknown ones.
"""

import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from raysync.document import FieldPath, Json
from raysync.spec.annotations import ALLOW_UNKNOWN
from raysync.spec.findings import Findings, either, nearest


class Value(NamedTuple):
    """A field that is not looked into."""

    fits: Callable[[Any], bool]
    expected: str


class Model(NamedTuple):
    name: str
    fields: "dict[str, Value | Model | ListOf]"
    required: tuple[str, ...] = ()
    refuses_unknown: bool = False


class ListOf(NamedTuple):
    item: Model


def number_in(value: Any) -> float | None:
    """Ray also takes a number in quotes."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _number(expected: str, fits: Callable[[float], bool] = math.isfinite) -> Value:
    return Value(lambda value: (number := number_in(value)) is not None and fits(number), expected)


def _one_of(*choices: str) -> Value:
    return Value(lambda value: value in choices, either(choices))


_ANY = Value(lambda _value: True, "anything")
_TEXT = Value(lambda value: not isinstance(value, dict | list), "a string")
_MAPPING = Value(lambda value: isinstance(value, dict), "a mapping")
_LIST = Value(lambda value: isinstance(value, list), "a list")
_SWITCH = Value(_TEXT.fits, "true or false")
_NUMBER = _number("a number")
_NOT_NEGATIVE = _number("a number, 0 or more", lambda number: number >= 0)
_POSITIVE = _number("a number above 0", lambda number: number > 0)
_PERCENT = _number("a number from 0 to 100", lambda number: 0 <= number <= 100)
_REPLICAS = Value(lambda value: value == "auto" or _POSITIVE.fits(value), 'a number above 0, or "auto"')
_QUEUE_LENGTH = Value(lambda value: type(value) is int and (value > 0 or value == -1), "a whole number above 0, or -1")

RUNTIME_ENV = Model(
    "runtime environment",
    {
        **dict.fromkeys(("working_dir", "py_executable", "image_uri", "worker_process_setup_hook"), _TEXT),
        **dict.fromkeys(("py_modules", "excludes", "java_jars", "preload_modules"), _LIST),
        **dict.fromkeys(("container", "config"), _MAPPING),
        **dict.fromkeys(("env_vars", "pip", "uv", "conda", "mpi", "nsight", "rocprof_sys"), _ANY),
        **dict.fromkeys(("_nsight", "_rocprof_sys", "_ray_release", "_ray_commit", "_inject_current_ray"), _ANY),
    },
)
_LOGGING = Model(
    "logging config",
    {
        "additional_log_standard_attrs": _LIST,
        "enable_access_log": _SWITCH,
        "encoding": _one_of("TEXT", "JSON"),
        "log_level": _TEXT,
        "logs_dir": _TEXT,
    },
    refuses_unknown=True,
)
_ACTOR_OPTIONS = Model(
    "ray_actor_options",
    {
        **dict.fromkeys(("num_cpus", "num_gpus", "memory", "object_store_memory"), _NOT_NEGATIVE),
        "accelerator_type": _TEXT,
        "fallback_strategy": _LIST,
        "label_selector": _MAPPING,
        "resources": _MAPPING,
        "runtime_env": RUNTIME_ENV,
    },
)
_AUTOSCALING = Model(
    "autoscaling_config",
    {
        **dict.fromkeys(("min_replicas", "initial_replicas"), _NOT_NEGATIVE),
        **dict.fromkeys(("upscale_delay_s", "downscale_delay_s", "downscale_to_zero_delay_s"), _NOT_NEGATIVE),
        **dict.fromkeys(("max_replicas", "metrics_interval_s", "look_back_period_s"), _POSITIVE),
        **dict.fromkeys(("target_ongoing_requests", "target_num_ongoing_requests_per_replica"), _POSITIVE),
        **dict.fromkeys(("smoothing_factor", "upscale_smoothing_factor", "downscale_smoothing_factor"), _POSITIVE),
        **dict.fromkeys(("upscaling_factor", "downscaling_factor"), _POSITIVE),
        "aggregation_function": _TEXT,
        "policy": _ANY,
    },
)
_DEPLOYMENT = Model(
    "deployment",
    {
        **dict.fromkeys(("name", "route_prefix", "placement_group_strategy"), _TEXT),
        **dict.fromkeys(("max_ongoing_requests", "max_concurrent_queries"), _POSITIVE),
        **dict.fromkeys(("health_check_period_s", "health_check_timeout_s", "rolling_update_percentage"), _POSITIVE),
        **dict.fromkeys(("graceful_shutdown_wait_loop_s", "graceful_shutdown_timeout_s"), _NOT_NEGATIVE),
        **dict.fromkeys(("backpressure_config", "request_router_config", "gang_scheduling_config"), _MAPPING),
        **dict.fromkeys(("placement_group_bundles", "placement_group_bundle_label_selector"), _LIST),
        "autoscaling_config": _AUTOSCALING,
        "deployment_actors": _LIST,
        "logging_config": _LOGGING,
        "max_queued_requests": _QUEUE_LENGTH,
        "max_replicas_per_node": _NUMBER,
        "max_surge_percent": _PERCENT,
        "num_replicas": _REPLICAS,
        "ray_actor_options": _ACTOR_OPTIONS,
        "user_config": _ANY,
    },
    required=("name",),
)
_APPLICATION = Model(
    "application",
    {
        **dict.fromkeys(("name", "route_prefix", "import_path", "host", "port"), _TEXT),
        **dict.fromkeys(("args", "autoscaling_policy"), _MAPPING),
        "deployments": ListOf(_DEPLOYMENT),
        "external_scaler_enabled": _SWITCH,
        "logging_config": _LOGGING,
        "runtime_env": RUNTIME_ENV,
    },
    required=("import_path",),
)
_HTTP = Model(
    "http_options",
    {
        **dict.fromkeys(("host", "root_path"), _TEXT),
        **dict.fromkeys(("port", "request_timeout_s", "keep_alive_timeout_s"), _NUMBER),
        **dict.fromkeys(("ssl_keyfile", "ssl_certfile", "ssl_keyfile_password", "ssl_ca_certs"), _TEXT),
    },
)
_GRPC = Model(
    "grpc_options",
    {"port": _NUMBER, "request_timeout_s": _NUMBER, "grpc_servicer_functions": _LIST, "enable_reflection": _SWITCH},
)
SERVE_CONFIG = Model(
    "config",
    {
        **dict.fromkeys(("controller_options", "tracing_config"), _MAPPING),
        "applications": ListOf(_APPLICATION),
        "config_id": _TEXT,
        "grpc_options": _GRPC,
        "http_options": _HTTP,
        "logging_config": _LOGGING,
        "proxy_location": _one_of("EveryNode", "HeadOnly", "Disabled"),
        "target_capacity": _PERCENT,
    },
    required=("applications",),
)


class TypeCheck:
    def __init__(self, allowed: Collection[str], findings: Findings) -> None:
        """`allowed` are unknown fields of which nothing is said."""
        self._allowed, self._findings = allowed, findings

    def model(self, value: Json, model: Model, path: FieldPath = (), parent: Model | None = None) -> Json:
        """A copy of the known fields that fit their types. A null stays, and a bad item of a list becomes empty."""
        sound: Json = {}
        for name, item in value.items():
            if name not in model.fields:
                self._unknown(name, model, parent, (*path, name))
            elif item is None:
                sound[name] = None
            elif (copy := self._field(item, model.fields[name], (*path, name), model)) is not None:
                sound[name] = copy
        for name in model.required:
            if sound.get(name) is None:
                self._findings.missing((*path, name))
        return sound

    def _field(self, value: Any, kind: Value | Model | ListOf, path: FieldPath, parent: Model) -> Any:
        shape = _MAPPING if isinstance(kind, Model) else _LIST if isinstance(kind, ListOf) else kind
        # Ray 2.52, for one, makes an empty mapping of these.
        if shape is _MAPPING and value in ([], ""):
            value = {}
        if not shape.fits(value):
            remedy = 'Start each item with "- ".' if shape is _LIST else "Correct it, or check the indentation."
            self._findings.unusable(path, f"must be {shape.expected}", remedy)
            return None
        if isinstance(kind, Model):
            return self.model(value, kind, path, parent)
        if isinstance(kind, ListOf):
            return [self._field(item, kind.item, (*path, index), parent) or {} for index, item in enumerate(value)]
        return value

    def _unknown(self, name: str, model: Model, parent: Model | None, path: FieldPath) -> None:
        if name in self._allowed:
            return
        remedy = _where_it_belongs(name, model, parent) or _what_else_it_is(name, model)
        if model.refuses_unknown:
            self._findings.error(path, "unknown field", remedy)
        else:
            self._findings.warning(path, "unknown field, which Ray will ignore", remedy)


def _where_it_belongs(name: str, model: Model, parent: Model | None) -> str | None:
    """The usual cause is wrong indentation."""
    for key, kind in model.fields.items():
        child = kind.item if isinstance(kind, ListOf) else kind
        if isinstance(child, Model) and name in child.fields:
            return f"It belongs further in, under {key}."
    return f"It belongs further out, in the {parent.name}." if parent and name in parent.fields else None


def _what_else_it_is(name: str, model: Model) -> str:
    if guess := nearest(name, model.fields):
        return f'Did you mean "{guess}"?'
    return f"Remove it or, if it is newer than raysync, name it in the annotation {ALLOW_UNKNOWN}."
