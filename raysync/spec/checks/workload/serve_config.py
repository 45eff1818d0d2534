"""Serve's rules for its config. Serve refuses a config that breaks one, and the operator then retries for ever."""

from collections.abc import Collection

from raysync.document import FieldPath, Json
from raysync.spec.checks.placeholders import check_placeholders
from raysync.spec.checks.workload.ray_schema import SERVE_CONFIG, TypeCheck, number_in
from raysync.spec.checks.workload.runtime_env import EXPANDED_BY_RAY, check_code_is_addressed, check_runtime_env
from raysync.spec.findings import Findings, quoted

# What an application has if it leaves the field out. No two applications may have the same.
_UNIQUE = {"name": "default", "route_prefix": "/"}
_EXCLUSIVE = (
    ("max_replicas_per_node", "placement_group_bundles"),
    ("max_replicas_per_node", "gang_scheduling_config"),
    ("placement_group_strategy", "gang_scheduling_config"),
)
_READ_BY_THE_APPLICATION = ("args", "user_config")


def check_serve_config(written: Json, allowed: Collection[str], findings: Findings) -> None:
    config = TypeCheck(allowed, findings).model(written, SERVE_CONFIG)
    applications = config.get("applications") or []
    for key in _UNIQUE:
        _check_unique(applications, key, findings)
    for index, application in enumerate(applications):
        _check_application(application, ("applications", index), findings)
    check_placeholders(config, findings, (*EXPANDED_BY_RAY, *_READ_BY_THE_APPLICATION))


def _check_unique(applications: list[Json], key: str, findings: Findings) -> None:
    first: dict[str, int] = {}
    for index, application in enumerate(applications):
        value = application.get(key, _UNIQUE[key])
        if application and value is not None and (earlier := first.setdefault(str(value), index)) != index:
            cause = f"applications[{earlier}] also has the {key} {quoted(str(value))}"
            if value == _UNIQUE[key]:
                cause += ", which is the default"
            findings.error(("applications", index, key), cause, f"Give each application its own {key}.")


def _check_application(application: Json, path: FieldPath, findings: Findings) -> None:
    if application.get("name") == "":
        findings.error((*path, "name"), "is empty", "Give the application a name.")
    if (prefix := application.get("route_prefix")) is not None and not _is_route_prefix(str(prefix)):
        remedy = 'Start it with "/", and leave out braces and a "/" at the end.'
        findings.error((*path, "route_prefix"), f"{quoted(str(prefix))} is not a route prefix", remedy)
    if (target := application.get("import_path")) is not None and not _is_import_path(str(target)):
        cause = f"{quoted(str(target))} is not an import path"
        findings.error((*path, "import_path"), cause, "Write it as module:variable, such as shop.main:app.")
    for key in ("host", "port"):
        if key in application:
            findings.error((*path, key), "Serve takes this only for all applications", "Move it to http_options.")
    _check_environment(application, path, findings)
    names = set()
    for index, deployment in enumerate(application.get("deployments") or ()):
        place, name = (*path, "deployments", index), deployment.get("name")
        _check_deployment(deployment, place, findings)
        if name is not None and name in names:
            cause = f"another deployment of this application has the name {quoted(str(name))}"
            findings.warning((*place, "name"), cause, "Merge the two.")
        names.add(name)


def _is_route_prefix(text: str) -> bool:
    return text == "/" or (text.startswith("/") and not text.endswith("/") and not {"{", "}"} & set(text))


def _is_import_path(text: str) -> bool:
    module, _, variable = text.rpartition(":" if ":" in text else ".")
    return bool(module and variable) and ":" not in module


def _check_environment(owner: Json, path: FieldPath, findings: Findings) -> None:
    environment = owner.get("runtime_env") or {}
    check_runtime_env(environment, (*path, "runtime_env"), findings)
    check_code_is_addressed(environment, (*path, "runtime_env"), findings)


def _check_deployment(deployment: Json, path: FieldPath, findings: Findings) -> None:
    given = {key: value for key, value in deployment.items() if value is not None}
    if "autoscaling_config" in given and given.get("num_replicas", "auto") != "auto":
        remedy = "Remove one of them, or write num_replicas: auto."
        findings.error((*path, "num_replicas"), "a fixed number cannot be used with autoscaling_config", remedy)
    for one, other in _EXCLUSIVE:
        if one in given and other in given:
            findings.error((*path, one), f"cannot be used with {other}", "Keep one of the two.")
    _check_bounds(given.get("autoscaling_config", {}), (*path, "autoscaling_config"), findings)
    _check_environment(given.get("ray_actor_options", {}), (*path, "ray_actor_options"), findings)


def _check_bounds(autoscaling: Json, path: FieldPath, findings: Findings) -> None:
    """Only those that are written are compared, since the others depend on the application's code."""
    ascending = (
        ("min_replicas", "max_replicas"),
        ("min_replicas", "initial_replicas"),
        ("initial_replicas", "max_replicas"),
    )
    for lower, upper in ascending:
        low, high = number_in(autoscaling.get(lower)), number_in(autoscaling.get(upper))
        if low is not None and high is not None and low > high:
            cause = f"{lower} ({low:g}) is above {upper} ({high:g})"
            findings.error((*path, lower), cause, "Lower the one or raise the other.")
            return
