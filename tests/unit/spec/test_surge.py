"""Where raysync.dev/max-surge is refused, and when max-unavailable may be 0."""

import pytest

from tests.unit.spec.helpers import annotation, cluster, load_all, manifest

SURGE = annotation("raysync.dev/max-surge", "1")


def label(key, value):
    return {("metadata", "labels", key): value}


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        ({"spec.enableInTreeAutoscaling": True}, "the Ray autoscaler"),
        (label("kueue.x-k8s.io/queue-name", "team"), "Kueue"),
        (label("ray.io/gang-scheduling-enabled", "true"), "a gang"),
        (label("volcano.sh/queue-name", "team"), "a gang"),
        (annotation("raysync.dev/batch-scheduler", "yunikorn"), "a gang"),
    ],
)
def test_a_surge_is_refused_by_the_name_of_what_prevents_it(edits, named):
    (problem,) = (each for each in load_all(manifest(SURGE | edits)).problems if each.is_error)
    assert named in problem.cause
    assert "max-surge" in problem.field
    assert cluster(annotation("raysync.dev/max-surge", "0") | edits).policy.surge_size(2) == 0


@pytest.mark.parametrize(
    "edits", [{"spec.enableInTreeAutoscaling": False}, label("yunikorn.apache.org/queue", "root.a")]
)
def test_a_surge_is_allowed_where_nothing_fixes_the_size(edits):
    assert cluster(SURGE | edits).policy.surge_size(2) == 1


@pytest.mark.parametrize("zero", ["0", "0%"])
def test_no_worker_may_be_unavailable_only_with_a_surge(zero):
    edits = annotation("raysync.dev/max-unavailable", zero)
    assert cluster(edits | SURGE).policy.batch_size(2) == 0
    (problem,) = load_all(manifest(edits | annotation("raysync.dev/max-surge", zero))).problems
    assert problem.is_error
    assert "max-surge" in problem.remedy
