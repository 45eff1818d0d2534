"""The labels and annotations by which raysync knows its objects. They are a stored format: never rename one."""

from collections.abc import Mapping
from typing import NamedTuple

APP = "raysync.dev/app"
STATE_NAMESPACE = "raysync.dev/state-namespace"
HASH = "raysync.dev/hash"
RECORD = "raysync.dev/record"
# Not RECORD, since a release that knows only clusters would take such a Secret for a damaged record.
WORKLOAD_RECORD = "raysync.dev/workload-record"
APPLIED = "raysync.dev/applied"
COMPANION = "raysync.dev/companion"
# The value of COMPANION on a RayService or RayJob that has a record. The operator copies labels and annotations to the
# clusters that it makes, and this annotation keeps every release from taking those for the app's own.
AS_WORKLOAD = "workload"
# See state/data_write.py.
DATA_WRITTEN = "raysync.dev/data-written"
DERIVED = "raysync.dev/derived"
OWN_ENTRIES = "raysync.dev/own-entries"
OUTDATED = "raysync.dev/outdated"
CLUSTER_ID = "raysync.dev/cluster-id"
APPROVED = "raysync.dev/approved"
PAUSED = "raysync.dev/paused"
RERUN = "raysync.dev/rerun"
# The annotation that says who wrote each of those. See state/asker.py.
ASKER_OF = {APPROVED: "raysync.dev/approved-by", RERUN: "raysync.dev/rerun-by"}
# On an Event: the commit that sync had read last.
COMMIT = "raysync.dev/commit"
NOT_CREATED = "raysync.dev/not-created"
# On a Service that was put back: a digest of the successor that Kubernetes refused.
REFUSED = "raysync.dev/refused"
# On a direct pod whose shell runs the substitutions in its start parameters. Earlier releases' pods lack it.
SUBSTITUTES = "raysync.dev/substitutes"
DRAIN = "raysync.dev/drain"
# A pod with this label is outside its cluster's PodDisruptionBudget.
EVICTABLE = "raysync.dev/evictable"
# Lists those of the DISRUPTION_MARKS on a pod that raysync set.
OWN_MARKS = "raysync.dev/own-marks"

# The annotations that keep the cluster autoscaler and Karpenter from emptying a pod's node.
DISRUPTION_MARKS = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}

FIELD_MANAGER = "raysync"

RAY_CLUSTER = "ray.io/cluster"
HEADLESS_OF = "ray.io/headless-worker-svc"
ORIGIN_KIND = "ray.io/originated-from-crd"
ORIGIN_NAME = "ray.io/originated-from-cr-name"
RAY_GROUP = "ray.io/group"
RAY_NODE_TYPE = "ray.io/node-type"
REPLICA_INDEX = "ray.io/worker-group-replica-index"
REPLICA_NAME = "ray.io/worker-group-replica-name"
HOST_INDEX = "ray.io/replica-host-index"
# From GKE's TPU webhook.
TPU_SLICE = "replicaIndex"

GANG_ID = "applicationId"
TASK_GROUP = "yunikorn.apache.org/task-group-name"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"


class Owner(NamedTuple):
    app: str
    state_namespace: str

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> "Owner | None":
        return cls(labels[APP], labels.get(STATE_NAMESPACE, "")) if APP in labels else None

    @property
    def labels(self) -> dict[str, str]:
        return {APP: self.app, STATE_NAMESPACE: self.state_namespace}

    def __str__(self) -> str:
        return f'app "{self.app}" (state in namespace {self.state_namespace})'
