"""Finds Ray's token from outside the head, in the cluster's spec and the objects that it names."""

import base64

from raysync.document import Json
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.masking import remember_secret
from raysync.ray.queries import NotPermitted
from raysync.spec.model import Cluster
from raysync.state.kinds import CONFIG_MAP, SECRET, Kind


class Tokens:
    """Raises NotPermitted where it may not read the object that has the token."""

    def __init__(self, client: Client, cluster: Cluster) -> None:
        self._client, self._cluster = client, cluster
        self._pod = cluster.head.template.pod_spec
        self._container = self._pod["containers"][0]

    def from_auth_options(self) -> str | None:
        name = self._cluster.token_secret
        return self._value(SECRET, name, "auth_token") if name else None

    def from_environment(self) -> str | None:
        if token := self._variable("RAY_AUTH_TOKEN"):
            return token
        path = self._variable("RAY_AUTH_TOKEN_PATH")
        return self._mounted_file(path) if path else None

    def _variable(self, name: str) -> str | None:
        """As in Kubernetes, `env` beats `envFrom`, and a later entry beats an earlier one."""
        for entry in reversed(self._container.get("env", [])):
            if entry["name"] == name:
                return self._value_of_entry(entry)
        for source in reversed(self._container.get("envFrom", [])):
            prefix = source.get("prefix", "")
            for kind, field in ((SECRET, "secretRef"), (CONFIG_MAP, "configMapRef")):
                if field not in source or not name.startswith(prefix):
                    continue
                if value := self._value(kind, source[field]["name"], name.removeprefix(prefix)):
                    return value
        return None

    def _value_of_entry(self, entry: Json) -> str | None:
        for kind, field in ((SECRET, "secretKeyRef"), (CONFIG_MAP, "configMapKeyRef")):
            if reference := entry.get("valueFrom", {}).get(field):
                return self._value(kind, reference["name"], reference["key"])
        return str(entry.get("value", "")).strip() or None

    def _mounted_file(self, path: str) -> str | None:
        volumes = {volume["name"]: volume for volume in self._pod.get("volumes", [])}
        mounts = self._container.get("volumeMounts", [])
        for mount in sorted(mounts, key=lambda each: len(each["mountPath"]), reverse=True):
            root = mount["mountPath"].rstrip("/")
            if path == root or path.startswith(f"{root}/"):
                file = (mount.get("subPath", "") + path.removeprefix(root)).lstrip("/")
                return self._file_in(volumes.get(mount["name"], {}), file)
        return None

    def _file_in(self, volume: Json, file: str) -> str | None:
        for source in volume.get("projected", {}).get("sources", [volume]):
            for kind, field in ((SECRET, "secret"), (CONFIG_MAP, "configMap")):
                if not (reference := source.get(field)):
                    continue
                keys = {item["path"]: item["key"] for item in reference.get("items", [])}
                key = keys.get(file) if keys else file
                if key and (value := self._value(kind, reference.get("secretName") or reference["name"], key)):
                    return value
        return None

    def _value(self, kind: Kind, name: str, key: str) -> str | None:
        try:
            found = self._client.get(kind, self._cluster.key.namespace, name)
        except ApiError as error:
            if error.denied:
                raise NotPermitted(f"no permission to read {kind.name} {name} for Ray's token") from None
            raise
        # A Kubernetes credential, which could be raysync's own, is never sent to a pod.
        if not found or found.get("type") == "kubernetes.io/service-account-token":
            return None
        value: str = (found.get("data") or {}).get(key, "")
        if kind == SECRET:
            value = base64.b64decode(value).decode()
        remember_secret(value)
        return value.strip() or None
