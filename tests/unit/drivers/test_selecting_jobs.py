"""A RayJob with `clusterSelector` is work on that cluster, also while Ray does not list it."""

import pytest

from raysync.plan.lookups import Forbidden
from raysync.plan.model import Reason
from raysync.spec.model import HEAD
from raysync.state.kinds import RAYJOB
from tests.support.manifests import cluster, group, head
from tests.support.workloads import job

WHEN_IDLE = {"raysync.dev/replace-head": "when-idle"}
ENDINGS = {
    "head": ([cluster(group(), head=head(memory="2Gi"), annotations=WHEN_IDLE)], {}, Reason.HEAD),
    "suspend": ([cluster(group(), suspend=True)], {}, Reason.BUSY),
    "prune": ([], {"prune": True, "allow_empty": True}, Reason.PRUNE),
}


def rayjob(selects="ray", **status):
    manifest = job(clusterSelector={"ray.io/cluster": selects})
    return {**manifest, "metadata": {"name": "train", "uid": "job-uid"}, "status": status}


def with_rayjobs(sim, answer):
    others = sim.listing
    sim.listing = lambda kind, *rest, **more: answer() if kind == RAYJOB else others(kind, *rest, **more)


@pytest.mark.parametrize(("source", "flags", "reason"), ENDINGS.values(), ids=ENDINGS)
def test_a_job_that_is_not_submitted_yet_holds_its_cluster_until_it_ends(sim, source, flags, reason):
    before, selecting = sim.up(cluster(group())), rayjob(jobDeploymentStatus="Initializing")
    heads = [before[name] for name in sim.names(HEAD)]
    with_rayjobs(sim, lambda: [selecting])
    (block,) = sim.commit(*source).apply(**flags).blocks
    assert (block.reason, block.waits) == (reason, True)
    assert "RayJob train" in block.problem.cause
    assert [sim.uids()[name] for name in sim.names(HEAD)] == heads

    selecting["status"] = {"jobDeploymentStatus": "Complete"}
    assert not sim.apply(**flags).blocks
    assert not set(before.values()) & set(sim.uids().values())


def test_a_job_on_another_cluster_holds_nothing(sim):
    sim.up(cluster(group()))
    with_rayjobs(sim, lambda: [rayjob("other")])
    assert not sim.commit(cluster(group(), suspend=True)).plan().blocks


def test_without_permission_to_list_rayjobs_only_rays_own_list_counts(sim):
    def refuse():
        raise Forbidden

    sim.up(cluster(group()))
    with_rayjobs(sim, refuse)
    assert not sim.commit(cluster(group(), suspend=True)).plan().blocks


def test_a_job_that_ray_lists_too_counts_once(sim):
    sim.up(cluster(group()))
    sim.jobs = {"train-abcde": "train-abcde"}
    with_rayjobs(sim, lambda: [rayjob(jobDeploymentStatus="Running", jobId="train-abcde")])
    assert sim.commit(cluster(group(), suspend=True)).plan(interrupt=True).ends_jobs == sim.jobs


def test_a_roll_of_workers_does_not_ask_for_rayjobs(sim):
    sim.up(cluster(group()))
    with_rayjobs(sim, lambda: pytest.fail("it listed RayJobs"))
    assert not sim.commit(cluster(group(memory="2Gi"))).apply().changed
