"""The clusters of `raysync demo --ui`, and the commits that bring them into their several states. No I/O."""

from dataclasses import dataclass
from typing import NamedTuple

from raysync.document import Json
from raysync.sandbox.lifecycle import PULL_SECONDS
from raysync.sandbox.ray import ACTOR, JOB, TASK
from raysync.values import replace

_RAY_VERSION = "2.52.0"


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    replicas: int
    cpus: int
    memory: str
    gpus: int = 0
    pool: str = ""
    pull_seconds: int = 0


@dataclass(frozen=True, slots=True)
class Cluster:
    namespace: str
    name: str
    workers: tuple[Group, ...]
    head: Group = Group("head", 1, 4, "16Gi", pull_seconds=1)
    is_suspended: bool = False


class Commit(NamedTuple):
    subject: str
    # Those that it adds or changes.
    clusters: tuple[Cluster, ...]
    goes_live: bool = False


class Work(NamedTuple):
    cluster: Cluster
    # None for the head.
    group: Group | None
    # The annotations for each of the group's first pods.
    pods: tuple[dict[str, str], ...]


_TRAINERS = Group("trainers", 8, 32, "256Gi", gpus=8, pool="gpu", pull_seconds=6)
_LOADERS = Group("loaders", 4, 16, "64Gi", pull_seconds=2)
_PREDICTORS = Group("predictors", 8, 8, "32Gi", gpus=1, pool="gpu", pull_seconds=1)
_READERS = Group("readers", 3, 8, "16Gi")
_ETL = Group("etl", 6, 16, "64Gi")
_KERNELS = Group("kernels", 3, 4, "16Gi")

_PRETRAIN = Cluster("research", "llm-pretrain", (_TRAINERS, _LOADERS))
_NOTEBOOKS = Cluster("research", "notebooks", (_KERNELS,))
_SWEEP = Cluster("research", "hparam-sweep", (Group("trials", 4, 8, "32Gi", gpus=1, pool="gpu"),), is_suspended=True)
_FINETUNE = Cluster("research", "vision-finetune", (Group("gpu", 2, 16, "128Gi", gpus=4, pool="h100"),))
_INFERENCE = Cluster("production", "batch-inference", (_PREDICTORS, _READERS))
_FEATURES = Cluster("production", "feature-pipeline", (_ETL,))

NAMESPACES = ("research", "production")
FIRST = Commit("Move the Ray clusters into Git", (_PRETRAIN, _NOTEBOOKS, _SWEEP, _INFERENCE, _FEATURES), goes_live=True)
# It starts once the first commit is live, so the later ones find it in their way.
WORK = (
    Work(_PRETRAIN, None, ({JOB: "pretrain-7b: python pretrain.py --config 7b.yaml"},)),
    Work(_PRETRAIN, _TRAINERS, ({ACTOR: "TrainWorker"},) * 8),
    Work(_PRETRAIN, _LOADERS, ({TASK: "tokenize_shard"},) * 3),
    Work(_INFERENCE, None, ({JOB: "embed-catalog: python embed.py --table products"},)),
    Work(_INFERENCE, _PREDICTORS, ({ACTOR: "Embedder"}, {TASK: "embed_batch"})),
    Work(_INFERENCE, _READERS, ({TASK: "read_parquet"},) * 2),
    Work(_FEATURES, None, ({JOB: "daily-features: python build_features.py"},)),
    Work(_FEATURES, _ETL, ({TASK: "join_sessions"},) * 3 + ({ACTOR: "FeatureWriter"},)),
)
LATER = (
    Commit(
        "Add two kernels to the notebooks",
        (replace(_NOTEBOOKS, workers=(replace(_KERNELS, replicas=5),)),),
        goes_live=True,
    ),
    Commit("Add a cluster to fine-tune the vision model", (_FINETUNE,)),
    Commit(
        "Double the memory of the feature pipeline's head",
        (replace(_FEATURES, head=replace(_FEATURES.head, memory="32Gi")),),
    ),
    Commit(
        "Give the predictors room for larger batches",
        (replace(_INFERENCE, workers=(replace(_PREDICTORS, memory="48Gi"), _READERS)),),
    ),
)
PAUSED, PAUSE_REASON = _NOTEBOOKS, "profiling a memory leak"


def manifest(cluster: Cluster) -> Json:
    spec: Json = {"rayVersion": _RAY_VERSION}
    if cluster.is_suspended:
        spec["suspend"] = True
    spec["headGroupSpec"] = {"rayStartParams": {"num-cpus": "0"}, "template": _template("ray-head", cluster.head)}
    spec["workerGroupSpecs"] = [
        {"groupName": group.name, "replicas": group.replicas, "template": _template("ray-worker", group)}
        for group in cluster.workers
    ]
    metadata = {"name": cluster.name, "namespace": cluster.namespace}
    return {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": metadata, "spec": spec}


def _template(container: str, group: Group) -> Json:
    limits: Json = {"cpu": group.cpus, "memory": group.memory}
    image = f"rayproject/ray:{_RAY_VERSION}"
    if group.gpus:
        limits["nvidia.com/gpu"] = group.gpus
        image += "-gpu"
    spec = {
        "nodeSelector": {"pool": group.pool or "cpu"},
        "containers": [{"name": container, "image": image, "resources": {"limits": limits}}],
    }
    if not group.pull_seconds:
        return {"spec": spec}
    return {"metadata": {"annotations": {PULL_SECONDS: str(group.pull_seconds)}}, "spec": spec}
