"""What is read from a Node, and whom a change to it wakes."""

from types import SimpleNamespace

import pytest

from raysync.engine.informers import Informers
from raysync.engine.listing import want
from raysync.spec.model import Key
from raysync.state.kinds import NODE, POD
from raysync.state.node import node_from

EARLY, LATE = "2025-01-01T00:00:00Z", "2025-06-01T00:00:00Z"


def node(spec, version=1, **written_at):
    entries = [{"time": time, "fieldsV1": {"f:spec": {f"f:{name}": {}}}} for name, time in written_at.items()]
    metadata = {"name": "a", "uid": "a", "resourceVersion": str(version), "managedFields": entries}
    return {"metadata": metadata, "spec": spec}


def pod(cluster, node_name):
    metadata = {"namespace": "ml", "name": cluster, "uid": cluster, "resourceVersion": "1"}
    spec = {"nodeName": node_name, "containers": [{"name": "ray"}]}
    return {"metadata": metadata | {"labels": {"ray.io/cluster": cluster}}, "spec": spec}


@pytest.mark.parametrize(
    ("raw", "time"),
    [
        (node({"unschedulable": True}, unschedulable=EARLY, podCIDR=LATE), EARLY),
        (
            node({"unschedulable": True, "taints": [{"key": "node.kubernetes.io/unschedulable", "timeAdded": LATE}]}),
            LATE,
        ),
        (node({"taints": [{"key": "karpenter.sh/disrupted"}]}, taints=EARLY), EARLY),
        (node({"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "timeAdded": EARLY}]}, taints=LATE), EARLY),
        (node({"taints": [{"key": "DeletionCandidateOfClusterAutoscaler"}]}, taints=EARLY), None),
        (node({"unschedulable": False}, unschedulable=EARLY), None),
    ],
)
def test_a_cordon_is_dated_by_the_write_that_made_it(raw, time):
    assert node_from(raw).cordoned_at == time


def test_a_cordon_with_no_date_keeps_the_time_at_which_it_was_first_seen():
    undated, earlier = (
        node_from(node({"unschedulable": True})),
        node_from(node({"unschedulable": True}, unschedulable=EARLY)),
    )
    assert undated.cordoned_at > LATE
    assert undated.following(earlier).cordoned_at == EARLY


def test_only_a_change_of_the_cordon_wakes_and_only_the_clusters_on_that_node():
    listed = {POD: [pod("here", "a"), pod("elsewhere", "b")], NODE: [node({})]}

    def collect(kind, namespace, query, convert, skim):
        return list(map(convert, listed[kind])), "1"

    informers, woken, here = Informers(SimpleNamespace(collect=collect)), [], Key("ml", "here")
    informers.ensure([want(POD, ["ml"]), want(NODE, [""], optional=True)])
    informers.close()  # No watch runs: the test hands in each change.
    informers.watch(lambda change: woken.append(change.cluster))

    informers.saw(NODE, node({}, 2))
    assert woken == []
    for version in (3, 4):
        informers.saw(NODE, node({"unschedulable": True}, version, unschedulable=EARLY))
    assert (woken, informers.observe(here).cordoned_nodes) == ([here], {"a": EARLY})
    informers.saw(NODE, node({}, 5))
    assert (woken, informers.observe(here).cordoned_nodes) == ([here, here], {})
