"""Adoption by approval, and pauses, for RayServices and RayJobs."""

import pytest

from tests.integration.day_two.test_day_two import owner_of, requests
from tests.support.sync import logged
from tests.support.waiting import eventually
from tests.support.workloads import MANAGE, job, live_workload, service, workload_record


def app_state(app):
    return app.kube.get("configmaps", "raysync.default.state", app.namespace)["data"]["state.json"]


@pytest.mark.parametrize(("kind", "manifest"), [("RayService", service(name="x")), ("RayJob", job(name="x"))])
def test_a_workload_is_adopted_on_approval_and_its_pause_outlives_its_record(app, sync, raysync, kind, manifest):
    app.write(manifest).apply(*MANAGE, "--app", "old")
    sync.push(manifest)
    replica = sync.start(*MANAGE)
    eventually(lambda: requests(app))
    raysync("approve", "x", "--yes")
    eventually(lambda: not requests(app))
    assert owner_of(live_workload(app, kind, "x")) == "default"
    assert "is no RayCluster" in raysync("restart", "x", expect=1).err

    raysync("pause", "x", "--reason", "disk swap")
    logged(replica, "disk swap")
    eventually(lambda: "paused: disk swap (asked by " in app_state(app))
    app.kube.delete("secrets", workload_record(app, kind, "x")["metadata"]["name"], app.namespace)
    assert "is resumed" in raysync("resume", "x").out
    logged(replica, "its record was lost")
    assert replica.err.index(": resumed") < replica.err.index("its record was lost")
    assert not requests(app)
