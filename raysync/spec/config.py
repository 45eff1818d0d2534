"""Which ConfigMaps and Secrets a pod's containers read, and what data those objects hold."""

import base64
from collections.abc import Iterator
from typing import Any, NamedTuple

from raysync.document import Json
from raysync.spec.model import Template
from raysync.spec.references import IN_ENV_FROM, IN_PROJECTION, IN_VALUE_FROM, IN_VOLUME, Reference

CONFIG_KINDS = ("ConfigMap", "Secret")
DATA_SECTIONS = ("data", "binaryData")


class Config(NamedTuple):
    """A ConfigMap or a Secret in the pod's namespace."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def configs_of(template: Template) -> set[Config]:
    """A Secret for pulling images is not among them, since no container reads it."""
    pod, cluster = template.pod_spec, template.body["cluster"]
    # The cluster's fields name Redis's password and the autoscaler's variables.
    found = set(in_variables([pod, cluster]))
    containers = [*pod.get("initContainers", ()), *pod["containers"], cluster.get("autoscaler", {})]
    for container in containers:
        found |= {config for config, _ in in_mounts(container, pod)}
    if token := cluster.get("auth", {}).get("secretName"):
        found.add(Config("Secret", token))
    return found


def in_variables(value: Any) -> Iterator[Config]:
    """Those that are named for environment variables, at any depth."""
    if isinstance(value, dict):
        yield from _named_in(value, (*IN_ENV_FROM, *IN_VALUE_FROM))
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from in_variables(item)


def in_mounts(container: Json, pod: Json) -> Iterator[tuple[Config, Json]]:
    """Each with the container's mount of it."""
    volumes = {volume.get("name"): volume for volume in pod.get("volumes") or ()}
    for mount in container.get("volumeMounts") or ():
        volume = volumes.get(mount.get("name"), {})
        yield from ((config, mount) for config in _named_in(volume, IN_VOLUME))
        for source in volume.get("projected", {}).get("sources") or ():
            yield from ((config, mount) for config in _named_in(source, IN_PROJECTION))


def _named_in(holder: Json, references: tuple[Reference, ...]) -> Iterator[Config]:
    for field, key, kind in references:
        if kind in CONFIG_KINDS and isinstance(holder.get(field), dict) and (name := holder[field].get(key)):
            yield Config(kind, name)


def stored_data(body: Json, kind: str) -> dict[str, dict[str, str]]:
    """By section, as the API server keeps it."""
    sections = {section: dict(body.get(section) or {}) for section in DATA_SECTIONS}
    encoded = "data" if kind == "Secret" else "binaryData"
    sections[encoded] = {key: "".join(value.split()) for key, value in sections[encoded].items()}
    for key, value in (body.get("stringData") or {}).items():
        sections["data"][key] = base64.b64encode(value.encode()).decode()
    return sections
