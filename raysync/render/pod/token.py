"""Token authentication: what it adds to pods, and the Secret that holds a generated token."""

import base64

from raysync.document import Json
from raysync.render.identity import DESCRIPTIVE_LABELS, Identity
from raysync.render.pod.addition import Addition
from raysync.render.pod.env import variables
from raysync.spec.cluster import token_secret_name
from raysync.spec.model import Cluster, Template

_KEY = "auth_token"


def authentication(template: Template) -> Addition:
    cluster = template.body["cluster"]
    options = cluster.get("auth", {})
    if options.get("mode") != "token":
        # Said outright because Ray's default depends on its version.
        if template.pod_spec["containers"][0].get("envFrom"):
            # `env` beats `envFrom`, and would switch off authentication that the user switched on there.
            return Addition(setup=['export RAY_AUTH_MODE="${RAY_AUTH_MODE:-disabled}"'])
        return Addition(env=variables({"RAY_AUTH_MODE": "disabled"}))
    if options.get("enableK8sTokenAuth"):
        volume = {"name": "ray-token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
        mount = {"name": "ray-token", "mountPath": "/var/run/secrets/ray.io/serviceaccount", "readOnly": True}
        env = variables({"RAY_AUTH_MODE": "token", "RAY_ENABLE_K8S_TOKEN_AUTH": "true"})
        return Addition(env=env, mounts=[(volume, mount)])
    source = {"secretKeyRef": {"name": token_secret_name(cluster["name"], options), "key": _KEY}}
    return Addition(env=[*variables({"RAY_AUTH_MODE": "token"}), {"name": "RAY_AUTH_TOKEN", "valueFrom": source}])


def token_secret(identity: Identity, cluster: Cluster, token: str) -> Json | None:
    """None when the cluster needs no token, or brings its own."""
    if not cluster.token_secret or cluster.manifest["spec"].get("authOptions", {}).get("secretName"):
        return None
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": cluster.token_secret,
            "namespace": identity.key.namespace,
            "labels": {**DESCRIPTIVE_LABELS, **identity.labels},
        },
        "type": "Opaque",
        "data": {_KEY: base64.b64encode(token.encode()).decode()},
    }
