"""`raysync rollback` under the operator, killed again and again."""

import pytest

from tests.support.changing import memory_of
from tests.support.kuberay import is_write
from tests.support.manifests import cluster, group
from tests.support.proxy import Drop
from tests.support.waiting import eventually


def kill_rollback_after(app, proxy, method, name):
    """Nothing of it arrives after its first write of that method to an object with `name` in its name."""
    last = []

    def intercept(request):
        if last:
            return Drop()
        is_wanted = is_write(request, "secrets", "rayclusters") and request.method == method
        if is_wanted and name in request.path + request.body.get("metadata", {}).get("name", ""):
            last.append(request)
        return None

    proxy.intercept = intercept
    run = app.raysync.start(["rollback", "ray", "--yes"])
    eventually(lambda: (last and last[0].status) or not run.running, timeout=90)
    run.kill()
    proxy.intercept = None
    assert last, run.err
    # The next run need not wait for it to expire.
    app.kube.patch("leases", "raysync-default", app.namespace, {"spec": {"holderIdentity": ""}})


@pytest.mark.parametrize("operator", ["stand-in"], indirect=True)
def test_a_rollback_that_is_killed_after_each_write_is_finished_by_repeating_it(app, proxy, raysync):
    app.up(cluster(group(replicas=1)))
    app.up(cluster(group(replicas=1, memory="2Gi")))
    kill_rollback_after(app, proxy, "POST", "raysync.requests.")
    kill_rollback_after(app, proxy, "PATCH", ".earlier")
    kill_rollback_after(app, proxy, "PATCH", f"secrets/raysync.{app.namespace}.ray")
    kill_rollback_after(app, proxy, "PATCH", "rayclusters/ray")
    raysync("rollback", "ray", "--yes")
    eventually(lambda: list(map(memory_of, app.pods("workers"))) == ["1Gi"])
