"""Where a cluster's dashboard is, which is also the address to which jobs are submitted."""

from msgspec import Struct

from raysync.state.labels import RAY_NODE_TYPE
from raysync.state.snapshot import ObservedCluster


class Dashboard(Struct, frozen=True):
    namespace: str
    service: str
    port: int

    @property
    def address(self) -> str:
        """From inside Kubernetes."""
        return f"http://{self.service}.{self.namespace}.svc:{self.port}"

    @property
    def port_forward(self) -> str:
        return f"kubectl port-forward -n {self.namespace} service/{self.service} 8265:{self.port}"

    @property
    def forwarded_address(self) -> str:
        return "http://127.0.0.1:8265"


def dashboard_of(observed: ObservedCluster) -> Dashboard | None:
    """None unless a Service leads to the head and has a port named dashboard."""
    for service in observed.services:
        metadata, spec = service.body["metadata"], service.body.get("spec") or {}
        if service.terminating or (spec.get("selector") or {}).get(RAY_NODE_TYPE) != "head":
            continue
        for port in spec.get("ports") or ():
            if port.get("name") == "dashboard":
                return Dashboard(metadata["namespace"], metadata["name"], port["port"])
    return None
