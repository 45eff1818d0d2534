"""The arguments of `ray start`: the manifest's own, completed from the container's resources."""

import json
import math
import re

from raysync.document import Json
from raysync.render.pod.shell import has_substitution, unquote
from raysync.spec.model import HEAD, Template
from raysync.spec.quantity import parse_quantity

DEFAULT_PORTS = {
    "port": 6379,
    "dashboard-port": 8265,
    "ray-client-server-port": 10001,
    "metrics-export-port": 8080,
    "dashboard-agent-listen-port": 52365,
}

# Every other option that is true or false is a bare flag.
_TAKE_A_BOOLEAN = frozenset({"include-dashboard", "include-log-monitor", "log-color"})
GPU_RESOURCE = re.compile(r"(gpu|nvidia\.com/mig-\d+g\.\d+gb)$")
_ACCELERATORS = {"aws.amazon.com/neuroncore": "neuron_cores", "google.com/tpu": "TPU"}


def given_params(template: Template) -> dict[str, str]:
    return {name: unquote(value) for name, value in template.body.get("rayStartParams", {}).items()}


def substituted_params(template: Template) -> list[str]:
    """The names of those that the pod's shell computes."""
    return [name for name, value in template.body.get("rayStartParams", {}).items() if has_substitution(value)]


def ray_port(template: Template, param: str) -> int:
    value = unquote(template.body.get("rayStartParams", {}).get(param, ""))
    return int(value) if value.isdecimal() and int(value) else DEFAULT_PORTS[param]


def start_arguments(template: Template, imposed: dict[str, str]) -> list[str]:
    """What follows `ray start`, not yet quoted. `imposed` holds what follows from the cluster's own fields."""
    is_head = template.group == HEAD
    resources = template.pod_spec["containers"][0].get("resources", {})
    params = {
        **{name: str(DEFAULT_PORTS[name]) for name in ("metrics-export-port", "dashboard-agent-listen-port")},
        **({"dashboard-host": "0.0.0.0"} if is_head else {}),
        **_from_container(resources),
        **given_params(template),
        **imposed,
        "block": "true",
    }
    _add_group_fields(params, template.body)
    _add_accelerators(params, resources.get("limits", {}))

    arguments = ["--head"] if is_head else []
    for name, value in sorted(params.items()):
        if name in _TAKE_A_BOOLEAN or value.lower() not in ("true", "false"):
            arguments.append(f"--{name}={value}")
        elif value.lower() == "true":
            arguments.append(f"--{name}")
    return arguments


def _from_container(resources: Json) -> dict[str, str]:
    limits, requests = resources.get("limits", {}), resources.get("requests", {})
    amounts = {
        "num-cpus": _whole(limits.get("cpu", 0)) or _whole(requests.get("cpu", 0)),
        "memory": _whole(limits.get("memory", 0)),
        "num-gpus": sum(_whole(amount) for name, amount in limits.items() if GPU_RESOURCE.search(name)),
    }
    return {name: str(amount) for name, amount in amounts.items() if amount}


def _add_group_fields(params: dict[str, str], body: Json) -> None:
    custom = {}
    for name, amount in body.get("resources", {}).items():
        if name.lower() == "cpu":
            params["num-cpus"] = str(_whole(amount))
        elif name.lower() == "memory":
            params["memory"] = str(_whole(amount))
        elif GPU_RESOURCE.search(name.lower()):
            params["num-gpus"] = str(_whole(amount))
        else:
            custom[name] = _number(amount)
    if custom:
        params["resources"] = _json({**(_custom_resources(params) or {}), **custom})
    if labels := body.get("labels"):
        params["labels"] = ",".join(f"{name}={value}" for name, value in sorted(labels.items()))


def _add_accelerators(params: dict[str, str], limits: Json) -> None:
    found = {ray: _number(limits[name]) for name, ray in _ACCELERATORS.items() if _whole(limits.get(name, 0))}
    custom = _custom_resources(params)
    if custom is not None and found.keys() - custom.keys():
        params["resources"] = _json({**found, **custom})


def _custom_resources(params: dict[str, str]) -> Json | None:
    """None when the value only becomes JSON in the pod, once its variables are expanded."""
    try:
        parsed = json.loads(params.get("resources", "{}"))
    except ValueError:
        return None
    return parsed if isinstance(parsed, dict) else None


def _json(resources: Json) -> str:
    return json.dumps(resources, sort_keys=True, separators=(",", ":"))


def _whole(quantity: str | float) -> int:
    return math.ceil(_number(quantity))


def _number(quantity: str | float) -> float:
    amount = parse_quantity(str(quantity)) or 0
    return int(amount) if amount == int(amount) else float(amount)
