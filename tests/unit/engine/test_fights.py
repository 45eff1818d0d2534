"""Sync says what drift it undoes and whose it was, and backs off from a writer that does not give up."""

import logging
from itertools import pairwise

import pytest

from raysync.state.kinds import RAYCLUSTER
from raysync.state.writers import writers_in, writers_of
from raysync.sync.reporter import Reporter
from tests.support.manifests import cluster, group
from tests.support.simulator import KEY
from tests.support.virtual_sync import VirtualSync


@pytest.fixture
def sync(caplog):
    caplog.set_level(logging.INFO)
    running = VirtualSync("kuberay")
    running.reporter, hear = Reporter(dry_run=False), running.hear
    running.hear = lambda event: (hear(event), running.reporter.hear(event))
    running.push(cluster(group())).run(6)
    running.writes.clear()
    yield running
    running.controller.close()


def meddle(sync):
    sync.sim.kubernetes.patch(RAYCLUSTER, KEY, {"spec": {"rayVersion": "2.40.0"}}, "meddler")


def write_times(sync):
    return [when for when, step in sync.writes if step.kind == RAYCLUSTER]


def gauge(sync, name):
    return sync.reporter.metrics.registry.get_sample_value(f"raysync_{name}")


def test_undone_drift_is_logged_with_its_field_and_writer_and_without_its_value(sync, caplog):
    meddle(sync)
    sync.run(2)
    assert "undid drift in the RayCluster ray: rayVersion, written by meddler" in caplog.messages
    assert ("2.40.0" in caplog.text, gauge(sync, "fights")) == (False, 0)


def test_a_commit_is_no_drift(sync, caplog):
    sync.push(cluster(group(replicas=4, memory="2Gi"))).run(20)
    sync.push(cluster(group(replicas=1, memory="2Gi"))).run(20)
    assert (len(sync.sim.pods()), "drift" in caplog.text) == (2, False)


def test_a_fight_slows_down_shows_and_ends_when_the_other_side_stops(sync, caplog):
    sync.run(240, lambda: meddle(sync))
    pauses = [round(later - earlier) for earlier, later in pairwise(write_times(sync))]
    assert (max(pauses[:2]) <= 2, pauses[2:]) == (True, [30, 60, 120])
    assert caplog.text.count("meddler keeps changing the RayCluster ray (rayVersion)") == 1
    assert (gauge(sync, "fights"), gauge(sync, "drifted_clusters")) == (1, 1)

    for _ in range(4):
        sync.clock.now += 300
        sync.run(1)
    assert (sync.sim.raycluster["spec"]["rayVersion"], gauge(sync, "fights")) == ("2.52.0", 0)
    assert "sync no longer waits before it undoes drift in the RayCluster ray" in caplog.messages


def test_a_commit_waits_for_no_fight(sync):
    sync.run(10, lambda: meddle(sync))
    sync.push(cluster(group(replicas=3))).run(3)
    assert len(sync.sim.pods()) == 4


def test_a_field_is_blamed_only_on_those_who_own_it():
    owned = {
        "raysync": {"f:data": {"f:a": {}}},
        "kubectl-before-adoption": {"f:data": {"f:a": {}}},
        "rotator": {"f:data": {".": {}, "f:tls.crt": {}}},
        "mesh": {"f:spec": {"f:ports": {'k:{"port":80}': {"f:name": {}}}}},
    }
    writers = writers_in({"manager": name, "fieldsV1": fields} for name, fields in owned.items())
    paths = ("data.a", "data.tls.crt", "data.tls.key", "spec.ports[http].port", "spec.portsAndMore")
    assert [writers_of(writers, [path]) for path in paths] == [(), ("rotator",), (), ("mesh",), ()]
