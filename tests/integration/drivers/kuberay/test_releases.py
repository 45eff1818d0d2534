"""What differs between releases of the operator. Each test holds for all of them, and the stand-in plays 1.3."""

import pytest

from tests.support.kuberay import create_by_hand, live
from tests.support.manifests import cluster, group
from tests.support.operator import RealOperator, StandInOperator

LONG_NAME = "recommendation-model-training-production-europe-west1"


@pytest.fixture(params=["stand-in", "real"])
def operator(request, sandbox, kube, namespace, tmp_path):
    if request.param == "real":
        running = RealOperator(sandbox.kubeconfig, namespace, tmp_path / "operator.log")
    else:
        running = StandInOperator(kube, namespace, release=(1, 3))
    yield running
    running.stop()


def test_a_multi_host_cluster_is_adopted_whole_and_scales_down_by_replicas(app, kube, namespace):
    def hosts(replicas):
        return cluster(group(replicas=replicas, fields={"numOfHosts": 4}))

    create_by_hand(kube, hosts(2), namespace)
    app.wait_ready(9)
    before = app.uids()
    assert app.up(hosts(2), flags=["--adopt"]) == before
    assert (live(app)["metadata"]["generation"], app.planned()["changed"]) == (1, False)

    after = app.up(hosts(1))
    assert (len(after), after.items() <= before.items()) == (5, True)


def test_a_long_names_head_service_is_made_once(app, kube, namespace):
    app.up(cluster(group(replicas=1), name=LONG_NAME))
    (before,) = kube.list("services", namespace)
    app.up(cluster(group(replicas=1), name=LONG_NAME, headServiceAnnotations={"team": "ml"}))
    (after,) = kube.list("services", namespace)
    assert (after["metadata"]["uid"], after["metadata"]["annotations"]["team"]) == (before["metadata"]["uid"], "ml")
    assert not app.planned()["changed"]
