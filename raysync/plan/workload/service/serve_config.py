"""Reads the Serve config inside a RayService as Ray Serve does."""

from typing import Any

from raysync.document import Json
from raysync.spec.model import Workload
from raysync.spec.workload import serve_config

APPLICATIONS, DEPLOYMENTS = "applications", "deployments"
# With a change to one of these, Serve builds the application again and replaces every replica of it.
_CODE = ("import_path", "runtime_env", "args", "autoscaling_policy")


def applications_of(service: Workload) -> dict[str, Json]:
    """By name, without fields that say nothing. Deployments are by name too, in their order."""
    applications = {}
    for name, given in _by_name(serve_config(service).get(APPLICATIONS)).items():
        fields = {**given, DEPLOYMENTS: _by_name(given.get(DEPLOYMENTS))}
        applications[name] = {key: value for key, value in fields.items() if value not in ({}, [])}
    return applications


def settings_of(service: Workload) -> Json:
    """What is not about one application."""
    return {key: value for key, value in serve_config(service).items() if key != APPLICATIONS and value is not None}


def is_rebuilt(old: Json, new: Json) -> bool:
    return differs(_code_version(old), _code_version(new))


def differs(old: Any, new: Any) -> bool:
    """As JSON does. To Python, true equals 1."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() != new.keys() or any(differs(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) != len(new) or any(map(differs, old, new))
    return bool(old != new) or isinstance(old, bool) != isinstance(new, bool)


def _code_version(application: Json) -> list[Any]:
    """As of Ray 2.52. Serve lists a policy for each autoscaling_config, so the first one for a deployment counts."""
    deployments = deployments_of(application).values()
    scaling = [each["autoscaling_config"] for each in deployments if isinstance(each.get("autoscaling_config"), dict)]
    routers = [each["request_router_config"] for each in deployments if each.get("request_router_config")]
    return [[application.get(key) for key in _CODE], [each.get("policy") for each in scaling], routers]


def deployments_of(application: Json) -> dict[str, Json]:
    deployments: dict[str, Json] = application.get(DEPLOYMENTS, {})
    return deployments


def _by_name(items: Any) -> dict[str, Json]:
    """A live object was never validated, so it may hold anything."""
    found = [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    return {str(item.get("name") or "default"): {k: v for k, v in item.items() if k != "name"} for item in found}
