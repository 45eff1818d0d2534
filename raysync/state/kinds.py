"""The kinds of object that raysync reads or writes, and where the API serves them."""

from typing import NamedTuple
from urllib.parse import quote


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        item = f"/{quote(name, safe='')}" if name else ""
        return f"{api_root(self.api_version)}{scope}/{self.plural}{item}"


def api_root(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{quote(api_version)}"


POD = Kind("v1", "Pod", "pods")
SERVICE = Kind("v1", "Service", "services")
SECRET = Kind("v1", "Secret", "secrets")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
NAMESPACE = Kind("v1", "Namespace", "namespaces")
NODE = Kind("v1", "Node", "nodes")
EVENT = Kind("v1", "Event", "events")
QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
POD_GROUP = Kind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups")
RAYCLUSTER = Kind("ray.io/v1", "RayCluster", "rayclusters")
RAYSERVICE = Kind("ray.io/v1", "RayService", "rayservices")
RAYJOB = Kind("ray.io/v1", "RayJob", "rayjobs")
# A record is stored as a Secret, but is listed and indexed apart from the others.
RECORD = Kind("v1", "Record", "secrets")
WORKLOAD_RECORD = Kind("v1", "Workload record", "secrets")
INVENTORY = Kind("v1", "Inventory", "secrets")
# The type of an inventory's Secrets, and the label that names their app.
INVENTORY_LABEL = "raysync.dev/inventory"
REQUESTS = Kind("v1", "Requests", "secrets")
# The same for the Secrets that hold what people have asked for.
REQUESTS_LABEL = "raysync.dev/requests"
# The operator's objects of these kinds are listed apart from companions, which have another label.
AUTOSCALER_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding for the autoscaler", "rolebindings")
HEAD_INGRESS = Kind("networking.k8s.io/v1", "head Ingress", "ingresses")
HEAD_ROUTE = Kind("route.openshift.io/v1", "head Route", "routes")

WORKLOAD_KINDS = {kind.name: kind for kind in (RAYSERVICE, RAYJOB)}
COMPANION_KINDS = {kind.name: kind for kind in (CONFIG_MAP, SECRET, SERVICE_ACCOUNT, SERVICE, CLAIM)}
