"""How each program of the control plane is started. Paths are relative to the sandbox's private directory."""

CERTIFICATE = "tls.crt"
TLS_KEY = "tls.key"
SIGNING_KEY = "service-accounts.key"
TOKENS = "tokens.csv"
KUBECONFIG = "kubeconfig"

# etcd has no authentication, so it gets socket files that only this user can reach. It insists on host:port names.
_ETCD = "unix://etcd:0"
_ETCD_PEER = "unix://etcd-peer:0"

ETCD = (
    "--data-dir=etcd-data",
    f"--listen-client-urls={_ETCD}",
    f"--advertise-client-urls={_ETCD}",
    f"--listen-peer-urls={_ETCD_PEER}",
    f"--initial-advertise-peer-urls={_ETCD_PEER}",
    f"--initial-cluster=default={_ETCD_PEER}",
    "--enable-grpc-gateway=false",
    "--unsafe-no-fsync",
    # A lone member waits out one election before it serves.
    "--heartbeat-interval=20",
    "--election-timeout=100",
)

_CLIENT = (
    f"--kubeconfig={KUBECONFIG}",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=2000",
    "--kube-api-burst=4000",
)

SCHEDULER = _CLIENT

# The node lifecycle controller would evict from nodes that send no heartbeat, and Endpoints may not be loopback.
_CONTROLLERS = (
    "disruption-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "resourcequota-controller",
    "root-ca-certificate-publisher-controller",
    "serviceaccount-controller",
)

CONTROLLER_MANAGER = (*_CLIENT, f"--controllers={','.join(_CONTROLLERS)}", f"--root-ca-file={CERTIFICATE}")


def api_server(port: int) -> tuple[str, ...]:
    return (
        f"--etcd-servers={_ETCD}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        # The sandbox keeps the port bound, so that nothing takes it before a start or during a restart.
        "--permit-port-sharing",
        f"--tls-cert-file={CERTIFICATE}",
        f"--tls-private-key-file={TLS_KEY}",
        f"--token-auth-file={TOKENS}",
        "--authorization-mode=RBAC",
        "--allow-privileged",
        "--profiling=false",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--kubelet-preferred-address-types=InternalIP",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={SIGNING_KEY}",
        f"--service-account-signing-key-file={SIGNING_KEY}",
        # These add a taint and a finalizer that only controllers which do not run here would remove.
        "--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection",
    )
