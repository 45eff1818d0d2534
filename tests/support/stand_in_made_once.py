"""The objects beside the head Service that KubeRay makes when they are missing, and then leaves alone."""

import re

INGRESS_CLASS = "kubernetes.io/ingress.class"
_RBAC = "rbac.authorization.k8s.io"


def shortened(name):
    return re.sub(r"^[^a-z]", "r", name[-50:])


def make_missing(kube, cluster, owners, head_service):
    metadata, spec = cluster["metadata"], cluster["spec"]
    wanted = []
    if spec.get("enableInTreeAutoscaling"):
        wanted += [("roles", _role(cluster)), ("rolebindings", _role_binding(cluster))]
    if spec["headGroupSpec"].get("enableIngress"):
        wanted.append(("ingresses", _ingress(cluster, head_service)))
    if metadata.get("annotations", {}).get("ray.io/enable-serve-service") == "true":
        wanted.append(("services", _serve_service(cluster)))
    for plural, body in wanted:
        if not kube.get(plural, body["metadata"]["name"], metadata["namespace"]):
            body["metadata"]["ownerReferences"] = owners
            kube.create(body, metadata["namespace"])


def _labelled(cluster, suffix=""):
    name = cluster["metadata"]["name"]
    return {"name": shortened(name + suffix), "labels": {"ray.io/cluster": name}}


def _role(cluster):
    rules = [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch"]},
        {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]},
        {"apiGroups": ["ray.io"], "resources": ["rayclusters"], "verbs": ["get", "patch"]},
    ]
    return {"apiVersion": f"{_RBAC}/v1", "kind": "Role", "metadata": _labelled(cluster), "rules": rules}


def _role_binding(cluster):
    metadata = cluster["metadata"]
    account = cluster["spec"]["headGroupSpec"]["template"]["spec"].get("serviceAccountName", metadata["name"])
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "RoleBinding",
        "metadata": _labelled(cluster),
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": shortened(metadata["name"])},
        "subjects": [{"kind": "ServiceAccount", "name": shortened(account), "namespace": metadata["namespace"]}],
    }


def _ingress(cluster, head_service):
    annotations = dict(cluster["metadata"].get("annotations", {}))
    backend = {"service": {"name": head_service, "port": {"number": 8265}}}
    spec = {"rules": [{"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}]}
    if INGRESS_CLASS in annotations:
        spec["ingressClassName"] = annotations.pop(INGRESS_CLASS)
    metadata = _labelled(cluster, "-head-ingress") | {"annotations": annotations}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec}


def _serve_service(cluster):
    name = cluster["metadata"]["name"]
    spec = {
        "type": cluster["spec"]["headGroupSpec"].get("serviceType", "ClusterIP"),
        "selector": {"ray.io/cluster": name},
        "ports": [{"name": "serve", "port": 8000}],
    }
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": f"{name}-serve-svc"}, "spec": spec}
