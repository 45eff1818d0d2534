"""Manifests of ConfigMaps and Secrets, and of groups that read them."""

from tests.support.manifests import cluster

RESTART = "raysync.dev/restart-on-config"


def config_map(value, name="settings", **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": {"a": value}}


def secret(value, name="login"):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": value}}


def reading(group, *names):
    """The name "login" is a Secret's, and any other a ConfigMap's."""
    sources = [{"secretRef" if name == "login" else "configMapRef": {"name": name}} for name in names or ["settings"]]
    group["template"]["spec"]["containers"][0]["envFrom"] = sources
    return group


def restarting(*groups, annotations=None, **fields):
    return cluster(*groups, annotations={RESTART: "true", **(annotations or {})}, **fields)
