"""An admin's view of a cluster. It shares no code with raysync.kube, so that it can check that package's work."""

import base64
import json
import ssl
import tempfile
from pathlib import Path
from urllib.parse import urlencode

import urllib3
import yaml

MERGE_PATCH = "application/merge-patch+json"

_GROUPS = {
    "/apis/admissionregistration.k8s.io/v1": "mutatingwebhookconfigurations validatingadmissionpolicies "
    "validatingadmissionpolicybindings validatingwebhookconfigurations",
    "/apis/apiextensions.k8s.io/v1": "customresourcedefinitions",
    "/apis/apps/v1": "daemonsets deployments replicasets statefulsets",
    "/apis/batch/v1": "cronjobs jobs",
    "/apis/coordination.k8s.io/v1": "leases",
    "/apis/networking.k8s.io/v1": "ingresses networkpolicies",
    "/apis/node.k8s.io/v1": "runtimeclasses",
    "/apis/policy/v1": "poddisruptionbudgets",
    "/apis/ray.io/v1": "rayclusters rayjobs rayservices",
    "/apis/rbac.authorization.k8s.io/v1": "clusterrolebindings clusterroles rolebindings roles",
    "/apis/scheduling.k8s.io/v1": "priorityclasses",
    "/apis/storage.k8s.io/v1": "storageclasses",
}
_PREFIX = {kind: prefix for prefix, kinds in _GROUPS.items() for kind in kinds.split()}
_CLUSTER_WIDE = {
    *_GROUPS["/apis/admissionregistration.k8s.io/v1"].split(),
    "clusterrolebindings",
    "clusterroles",
    "customresourcedefinitions",
    "namespaces",
    "nodes",
    "persistentvolumes",
    "priorityclasses",
    "runtimeclasses",
    "storageclasses",
}


class KubeError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Kube:
    def __init__(self, kubeconfig):
        self.kubeconfig = Path(kubeconfig)
        config = yaml.safe_load(self.kubeconfig.read_text())

        def entry(kind, name):
            return next(each[kind] for each in config[f"{kind}s"] if each["name"] == name)

        context = entry("context", config["current-context"])
        cluster, user = entry("cluster", context["cluster"]), entry("user", context["user"])
        self.url = cluster["server"].rstrip("/")
        self._headers = {"Authorization": f"Bearer {user['token']}"} if "token" in user else {}
        self._http = urllib3.PoolManager(ssl_context=self._tls(cluster, user), maxsize=8, retries=False, timeout=60)

    def request(self, method, path, body=None, content_type="application/json"):
        """The decoded reply. Anything but success raises KubeError."""
        data = body if body is None or isinstance(body, str | bytes) else json.dumps(body)
        headers = {**self._headers, "Content-Type": content_type}
        reply = self._http.request(method, self.url + path, body=data, headers=headers)
        if reply.status >= 300:
            raise KubeError(reply.status, f"{method} {path}: {reply.data.decode()}")
        return reply.json() if "json" in reply.headers.get("Content-Type", "") else reply.data.decode()

    def get(self, kind, name, ns=None):
        return self._unless_missing("GET", _path(kind, ns, name))

    def list(self, kind, ns=None, selector=""):
        return self.request("GET", f"{_path(kind, ns)}?{urlencode({'labelSelector': selector or ''})}")["items"]

    def create(self, obj, ns=None):
        version = obj["apiVersion"]
        prefix = f"/apis/{version}" if "/" in version else f"/api/{version}"
        path = _path(plural_of(obj["kind"]), ns or obj["metadata"].get("namespace"), prefix=prefix)
        return self.request("POST", path, obj)

    def patch(self, kind, name, ns, body, subresource=""):
        """A merge patch, or a JSON patch if the body is a list."""
        content_type = MERGE_PATCH if isinstance(body, dict) else "application/json-patch+json"
        return self.request("PATCH", _path(kind, ns, name, subresource), body, content_type)

    def delete(self, kind, name, ns=None):
        return self._unless_missing("DELETE", _path(kind, ns, name))

    def pods(self, ns, selector=""):
        """The pods that are not terminating. `list("pods", ...)` has them all."""
        return [pod for pod in self.list("pods", ns, selector) if "deletionTimestamp" not in pod["metadata"]]

    def uids(self, ns, selector=""):
        return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in self.pods(ns, selector)}

    def token(self, service_account, ns):
        return self.request("POST", _path("serviceaccounts", ns, service_account, "token"), {})["status"]["token"]

    def close(self):
        self._http.clear()

    def _unless_missing(self, method, path):
        try:
            return self.request(method, path)
        except KubeError as error:
            if error.status != 404:
                raise
            return None

    def _tls(self, cluster, user):
        def pem(section, key):
            if f"{key}-data" in section:
                return base64.b64decode(section[f"{key}-data"]).decode()
            return (self.kubeconfig.parent / section[key]).read_text() if key in section else None

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if authority := pem(cluster, "certificate-authority"):
            context.load_verify_locations(cadata=authority)
        if certificate := pem(user, "client-certificate"):
            with tempfile.NamedTemporaryFile("w") as chain:
                chain.write(f"{certificate}\n{pem(user, 'client-key')}")
                chain.flush()
                context.load_cert_chain(chain.name)
        return context


def is_ready(pod):
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", ()))


def plural_of(kind):
    kind = kind.lower()
    return kind[:-1] + "ies" if kind.endswith("cy") else kind + ("es" if kind.endswith("s") else "s")


def _path(kind, ns, name="", subresource="", prefix=None):
    scope = f"namespaces/{ns}" if ns and kind not in _CLUSTER_WIDE else ""
    return "/".join(part for part in (prefix or _PREFIX.get(kind, "/api/v1"), scope, kind, name, subresource) if part)
