import pytest

from raysync.spec import Policy, canonical, cluster_from, image_version
from tests.unit.spec.helpers import HEAD, A, annotation, cluster, manifest


@pytest.mark.parametrize(
    ("edits", "counts"),
    [
        ({}, [1, 2, 2]),
        ({f"{A}.replicas": None, f"{A}.minReplicas": 3}, [1, 3, 2]),
        ({f"{A}.maxReplicas": 1}, [1, 1, 2]),
        ({f"{A}.suspend": True, f"{A}.minReplicas": 1}, [1, 0, 2]),
        ({"spec.suspend": True}, [0, 0, 0]),
    ],
)
def test_replicas_are_clamped_and_suspended(edits, counts):
    assert [group.replicas for group in cluster(edits).groups] == counts


def test_the_service_and_dashboard_follow_the_head():
    assert (cluster().service_name, cluster().dashboard_port) == ("c-head-svc", 8265)
    found = cluster({f"{HEAD}.headService.metadata.name": "front", f"{HEAD}.rayStartParams.dashboard-port": 80})
    assert (found.service_name, found.dashboard_port) == ("front", 80)


def test_annotations_give_the_policy():
    given = {"replace-head": "when-idle", "replace-workers": "always", "prune": "false", "max-unavailable": "2"}
    found = cluster({"metadata.annotations": {f"raysync.dev/{key}": value for key, value in given.items()}})
    assert found.policy == Policy("when-idle", "always", False, "2")


def test_a_policy_that_is_not_understood_on_a_live_cluster_grants_nothing():
    edits = annotation("raysync.dev/replace-head", "yes") | annotation("raysync.dev/prune", "no")
    assert cluster_from(canonical(manifest(edits), "default")).policy == Policy(prune=False)


@pytest.mark.parametrize(("limit", "replicas", "size"), [("25%", 1, 1), ("25%", 9, 3), ("100%", 7, 7), ("2", 9, 2)])
def test_a_batch_rounds_up(limit, replicas, size):
    assert Policy(max_unavailable=limit).batch_size(replicas) == size


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("rayproject/ray:2.52.0-py311-gpu", "2.52.0"),
        ("registry.example:5000/ray-ml:2.9.3@sha256:ab", "2.9.3"),
        ("team/trainer:7-ray2.50.1", "2.50.1"),
        ("team/trainer:1.4.2", ""),
        ("team/xray:2.1.0", ""),
        ("rayproject/ray:nightly", ""),
    ],
)
def test_only_rays_own_version_is_read_from_an_image(image, version):
    assert image_version(image) == version
