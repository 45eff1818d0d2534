"""The changes that the sweep disturbs, each on the smallest cluster that shows it."""

from dataclasses import dataclass, field

from tests.support.companions import config_map, manifest, mounting
from tests.support.manifests import cluster, group, head
from tests.support.workloads import application, job, service


@dataclass(frozen=True)
class Change:
    # What the source says, commit by commit, before the change. Each is a list of manifests.
    history: list
    # What it says then. None if the change is a request.
    after: list | None
    # Parts of `Trial.state` as the change must leave them.
    outcome: dict
    # The words of the command that asks for the change, if no commit does.
    request: tuple = ()
    flags: tuple = ()
    settings: str = ""
    drivers: tuple = ("direct", "kuberay")
    # The fewest ready pods that each (cluster, group) may ever have.
    floors: dict = field(default_factory=dict)
    # The most pods of each (cluster, group, memory) that may go. By default, those that the plan lists.
    deletable: dict | None = None
    # By default a head's job never ends, and a worker has tasks until it is cordoned.
    job_seconds: float | None = None
    task_seconds: float | None = None
    allows_exec: bool = True
    # Apply gets consent to end work by a flag, and sync by an approval.
    replaces_head: bool = False
    # Sync always records it as blocked at first. Any other change is blocked only for a moment, and not in every run.
    has_to_wait: bool = False
    # The entrypoint of a RayJob that is still running when the change arrives.
    still_running: str = ""
    # Its RayJob cannot be created suspended, so a fault at the create may leave the run to `raysync rerun`.
    may_miss_a_run: bool = False
    # Under apply each write gets every fault, and not only one of those that take turns.
    gets_every_fault: bool = False

    @property
    def workload_kinds(self):
        kinds = {each["kind"] for documents in (*self.history, self.after or ()) for each in documents}
        return sorted(kinds & {"RayService", "RayJob"})


def _pods(name="ray", head_memory="1Gi", **groups):
    """Each group is given as the memory of each of its pods."""
    workers = [[name, group_name, memory, True] for group_name, each in groups.items() for memory in each]
    return {"pods": sorted([[name, "headgroup", head_memory, True], *workers])}


def _job(entrypoint, can_be_held=True):
    return job(group(replicas=0), entrypoint=entrypoint, shutdownAfterJobFinishes=can_be_held)


SETTINGS = config_map("settings")
HEAD_STAYS = {("ray", "headgroup"): 1}
ONE_WORKER_STAYS = HEAD_STAYS | {("ray", "workers"): 1}
SURGE = {"raysync.dev/max-surge": "1", "raysync.dev/max-unavailable": "0"}
PRUNE_COMPANIONS = "pruneCompanions: true\n"
_ROLLED = _pods(workers=["2Gi", "2Gi"])
_MOUNTING = cluster(group(replicas=1, **mounting("mounted")))
_OPERATED = ("kuberay",)

CHANGES = {
    "create": Change(
        [],
        [SETTINGS, cluster(group())],
        _pods(workers=["1Gi", "1Gi"]) | {"companions": {"settings": SETTINGS["data"]}},
        gets_every_fault=True,
    ),
    "scale": Change(
        [[cluster(group("up", 1), group("down", 2))]],
        [cluster(group("up", 2), group("down", 1))],
        _pods(up=["1Gi", "1Gi"], down=["1Gi"]),
        floors=HEAD_STAYS | {("ray", "up"): 1, ("ray", "down"): 1},
        gets_every_fault=True,
    ),
    "roll": Change(
        [[cluster(group())]],
        [cluster(group(memory="2Gi"))],
        _ROLLED,
        floors=ONE_WORKER_STAYS,
        job_seconds=1,
        task_seconds=1,
        allows_exec=False,
        gets_every_fault=True,
    ),
    "drain": Change(
        [[cluster(group())]], [cluster(group(memory="2Gi"))], _ROLLED, floors=ONE_WORKER_STAYS, gets_every_fault=True
    ),
    "surge": Change(
        [[cluster(group(), annotations=SURGE)]],
        [cluster(group(memory="2Gi"), annotations=SURGE)],
        _ROLLED,
        floors=HEAD_STAYS | {("ray", "workers"): 2},
        gets_every_fault=True,
    ),
    "head": Change(
        [[cluster(group(replicas=1))]],
        [cluster(group(replicas=1), head=head(memory="2Gi"))],
        _pods(head_memory="2Gi", workers=["1Gi"]),
        replaces_head=True,
        has_to_wait=True,
        gets_every_fault=True,
    ),
    "prune": Change(
        [[cluster(group(replicas=1))]],
        [SETTINGS],
        {"pods": [], "records": {}, "services": {}, "rayclusters": {}},
        flags=("--prune", "--allow-empty"),
        has_to_wait=True,
        job_seconds=1,
        task_seconds=1,
        gets_every_fault=True,
    ),
    "rollback": Change(
        [[cluster(group())], [cluster(group(memory="2Gi"))]],
        None,
        _pods(workers=["1Gi", "1Gi"]),
        request=("rollback", "ray", "--yes"),
        floors=ONE_WORKER_STAYS,
        deletable={("ray", "workers", "2Gi"): 2},
    ),
    "companions": Change(
        [[_MOUNTING, config_map("mounted"), SETTINGS, manifest("Secret", "password", data={"value": "MQ=="})]],
        [_MOUNTING, config_map("added")],
        _pods(workers=["1Gi"]) | {"companions": {"added": {"value": "1"}, "mounted": {"value": "1"}}},
        flags=("--prune", "--max-prune", "3"),
        settings=PRUNE_COMPANIONS,
        drivers=("direct",),
        floors=ONE_WORKER_STAYS,
    ),
    "service-in-place": Change(
        [[service()]],
        [service(applications=[application(import_path="shop:v2")])],
        _pods("shop-1", workers=["1Gi"]) | {"serving": ["shop:v2"]},
        drivers=_OPERATED,
        deletable={},
    ),
    "service-upgrade": Change(
        [[service()]],
        [service(group(replicas=1, memory="2Gi"))],
        _pods("shop-2", workers=["2Gi"]) | {"serving": ["shop:app"]},
        drivers=_OPERATED,
        deletable={("shop-1", "headgroup", "1Gi"): 1, ("shop-1", "workers", "1Gi"): 1},
    ),
    "job": Change(
        [],
        [_job("first")],
        {"pods": [], "runs": ["first"]},
        drivers=_OPERATED,
        deletable={("train-1", "headgroup", "1Gi"): 1},
    ),
    "job-unheld": Change(
        [],
        [_job("first", can_be_held=False)],
        _pods("train-1") | {"runs": ["first"]},
        drivers=_OPERATED,
        deletable={},
        may_miss_a_run=True,
    ),
    "job-edit": Change(
        [[_job("first")]],
        [_job("second")],
        {"pods": [], "runs": ["first", "second"]},
        drivers=_OPERATED,
        deletable={("train-1", "headgroup", "1Gi"): 1, ("train-2", "headgroup", "1Gi"): 1},
        still_running="first",
    ),
    "rerun": Change(
        [[_job("first")]],
        None,
        {"pods": [], "runs": ["first", "first"]},
        request=("rerun", "train", "--wait"),
        drivers=_OPERATED,
        deletable={("train-1", "headgroup", "1Gi"): 1, ("train-2", "headgroup", "1Gi"): 1},
    ),
}
