import copy

import pytest

from raysync.spec import with_templates_of
from tests.unit.spec.helpers import HEAD, RAY, A, B, annotation, cluster, group, hashes

REACH_PODS = [
    {f"{HEAD}.{RAY}.image": "rayproject/ray:2.53.0", f"{A}.{RAY}.image": "rayproject/ray:2.53.0"},
    {"spec.rayVersion": "2.53.0"},
    {"spec.authOptions.mode": "token"},
    {"spec.gcsFaultToleranceOptions.redisAddress": "redis:6379"},
    {"spec.enableInTreeAutoscaling": True, "spec.autoscalerOptions.version": "v2"},
    {f"{HEAD}.rayStartParams.port": "6380"},
    {f"{HEAD}.headService": {"metadata": {"name": "front"}, "spec": {"ports": [{"port": 6380}]}}},
    {f"{A}.numOfHosts": 2},
    {("metadata", "labels", "volcano.sh/queue-name"): "ml"},
    annotation("raysync.dev/wait-gcs-ready", "false"),
    annotation("ray.io/ft-enabled", "true"),
]


@pytest.mark.parametrize("edits", REACH_PODS, ids=str)
def test_what_reaches_a_pod_is_held_back_whether_added_or_removed(edits):
    plain, edited = cluster(), cluster(edits)
    assert with_templates_of(edited, plain) == plain
    assert with_templates_of(plain, edited) == edited


@pytest.mark.parametrize(
    "edits",
    [
        {f"{A}.replicas": 5, f"{A}.maxReplicas": 6},
        {f"{B}.suspend": True},
        {"spec.suspend": True},
        {f"{HEAD}.serviceType": "NodePort", "spec.headServiceAnnotations.note": "x"},
        {"metadata.labels.team": "ml"} | annotation("raysync.dev/prune", "false"),
    ],
    ids=str,
)
def test_what_reaches_no_pod_goes_ahead(edits):
    assert with_templates_of(cluster(edits | REACH_PODS[0]), cluster()) == cluster(edits)


def test_groups_are_matched_by_name_and_neither_added_nor_removed():
    new = cluster({"spec.workerGroupSpecs": [group(groupName="b", replicas=7), group(groupName="z", replicas=1)]})
    held = with_templates_of(new, cluster())
    assert [(each.name, each.replicas) for each in held.workers] == [("a", 2), ("b", 7)]
    assert hashes(held) == hashes(cluster())


def test_recreate_can_be_turned_off_but_not_on():
    recreating = cluster({"spec.upgradeStrategy.type": "Recreate"})
    assert with_templates_of(recreating, cluster()) == cluster()
    assert with_templates_of(cluster(), recreating) == cluster()


def test_both_clusters_are_left_as_they_were_and_the_file_is_the_new_ones():
    new, old = cluster({f"{A}.replicas": 5} | REACH_PODS[6]), cluster()
    before = copy.deepcopy((new.manifest, old.manifest))
    assert with_templates_of(new, old).document is new.document
    assert (new.manifest, old.manifest) == before
