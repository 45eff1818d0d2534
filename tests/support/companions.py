"""Small manifests of companions."""

RBAC = "rbac.authorization.k8s.io"


def manifest(kind, name, api_version="v1", metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def config_map(name, value="1", **metadata):
    return manifest("ConfigMap", name, metadata=metadata, data={"value": value})


def namespace_with(name, **levels):
    labels = {f"pod-security.kubernetes.io/{key.replace('_', '-')}": value for key, value in levels.items()}
    return manifest("Namespace", name, metadata={"labels": labels})


def role(name):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    return manifest("Role", name, f"{RBAC}/v1", rules=rules)


def binding(name, *subjects):
    reference = {"apiGroup": RBAC, "kind": "Role", "name": name}
    return manifest("RoleBinding", name, f"{RBAC}/v1", roleRef=reference, subjects=list(subjects))


def ingress(name):
    backend = {"service": {"name": "ray-head-svc", "port": {"number": 8265}}}
    return manifest("Ingress", name, "networking.k8s.io/v1", spec={"defaultBackend": backend})


def batch_job(name):
    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "busybox"}]}
    return manifest("Job", name, "batch/v1", spec={"suspend": True, "template": {"spec": pod}})


def mounting(name):
    return {"volumes": [{"name": "settings", "configMap": {"name": name}}]}
