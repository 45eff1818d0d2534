from pathlib import Path

import pytest
import yaml

from raysync.render import Identity, cluster_objects
from raysync.source import Location, read_source
from raysync.spec import load, refusals
from raysync.spec.annotations import KNOWN
from raysync.state.labels import Owner
from tests.unit.spec.helpers import HEAD, RAY, A, annotation, cluster, field

MANUAL = (Path(__file__).parents[3] / "docs/reference/manifests.md").read_text()
REFUSAL_ROWS = [line for line in MANUAL.partition("## What the direct driver refuses")[2].splitlines() if "|" in line]


def is_documented(problem):
    """Whether one row of the manual's table has both the field and the reason."""
    reason = problem.cause.partition("the direct driver cannot ")[2]
    names = [problem.field.split(".", depth)[-1] for depth in range(3)]
    return any(reason in row and any(f"`{name}`" in row for name in names) for row in REFUSAL_ROWS)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("spec.enableInTreeAutoscaling", True),
        ("spec.networkPolicy", {}),
        ("spec.tlsOptions", {"enabled": True}),
        ("spec.historyServerOptions", {}),
        ("spec.upgradeStrategy", {"type": "Recreate"}),
        ("spec.managedBy", "kueue.x-k8s.io/multikueue"),
        (f"{HEAD}.enableIngress", True),
        (f"{HEAD}.ingressOptions", {"host": "ray.example"}),
        ("spec.gcsFaultToleranceOptions.backend", "rocksdb"),
        (("metadata", "labels", "kai.scheduler/queue"), "team"),
    ],
    ids=str,
)
def test_the_direct_driver_refuses_by_name_and_points_to_the_other(path, value):
    (problem,) = refusals(cluster({path: value}), "direct")
    assert problem.is_error
    assert (problem.file, problem.field) == ("cluster.yaml", path if isinstance(path, str) else ".".join(path))
    assert problem.line > 0
    assert "--driver kuberay" in problem.remedy
    assert is_documented(problem)


def test_a_feature_that_is_switched_off_is_not_refused():
    edits = {"spec.enableInTreeAutoscaling": False, "spec.tlsOptions.enabled": False, f"{HEAD}.enableIngress": False}
    assert refusals(cluster(edits | {"spec.upgradeStrategy.type": "None"}), "direct") == []


def test_an_allowed_unknown_field_is_refused_unless_kubernetes_will_read_it():
    edits = {f"{A}.novelty": 1, f"{A}.template.spec.novelty": 1}
    found = cluster(edits | annotation("raysync.dev/allow-unknown-fields", "novelty"))
    assert found.workers[0].template.pod_spec["novelty"] == 1
    assert [problem.field for problem in refusals(found, "direct")] == [field(f"{A}.novelty")]
    assert refusals(found, "kuberay") == []


@pytest.mark.parametrize(
    ("edits", "path"),
    [
        ({"spec.enableInTreeAutoscaling": True, f"{A}.suspend": True}, f"{A}.suspend"),
        ({f"{A}.idleTimeoutSeconds": 60}, f"{A}.idleTimeoutSeconds"),
        ({f"{A}.resources.licence": "1", f"{A}.rayStartParams.num-cpus": "1"}, f"{A}.rayStartParams.num-cpus"),
        ({"spec.authOptions.mode": "token", "spec.rayVersion": None}, "spec.authOptions.mode"),
        ({f"{HEAD}.{RAY}.env": [{"name": "RAY_REDIS_ADDRESS", "value": "redis"}]}, f"{HEAD}.{RAY}.env.0"),
        ({"spec.networkPolicy.workerGroups": [{"groupName": "z"}]}, "spec.networkPolicy.workerGroups.0.groupName"),
    ],
    ids=str,
)
def test_the_kuberay_driver_refuses_what_would_stall_the_operator(edits, path):
    assert [problem.field for problem in refusals(cluster(edits), "kuberay")] == [field(path)]


def test_the_manual_lists_every_annotation():
    assert [key for key in KNOWN if f"| `{key.removeprefix('raysync.dev/')}` |" not in MANUAL] == []


def test_each_of_kuberays_samples_is_valid_and_renders_or_is_refused_for_a_documented_reason(conformance_dir):
    samples = sorted((conformance_dir / "samples").glob("*.yaml"))
    assert samples
    for sample in samples:
        desired = load(read_source(Location(str(sample))), "default")
        assert [problem for problem in desired.problems if problem.is_error] == []
        kinds = [each["kind"] for each in yaml.safe_load_all(sample.read_text()) if each]
        assert len(desired.clusters) == kinds.count("RayCluster"), sample.name
        for found in desired.clusters:
            assert refusals(found, "kuberay") == []
            if refused := refusals(found, "direct"):
                assert [problem for problem in refused if not is_documented(problem)] == []
            else:
                objects = cluster_objects(Identity(found.key, Owner("app", "default"), "id"), found)
                pods = sum(group.replicas * group.template.hosts for group in found.groups)
                assert [each["kind"] for each in objects].count("Pod") == pods, sample.name
