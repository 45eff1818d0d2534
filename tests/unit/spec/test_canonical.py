import copy
from fractions import Fraction

import pytest

from raysync.spec import canonical, format_quantity, manifest_digest, parse_quantity
from tests.support.cases import case
from tests.unit.spec.helpers import HEAD, RAY, A, annotation, cluster, hashes, load_text, manifest, only


def test_cosmetic_noop_case():
    before, after = (only(load_text(case("cosmetic-noop", file))) for file in ("before.yaml", "after.yaml"))
    assert hashes(before) == hashes(after)
    assert manifest_digest(before.manifest) == manifest_digest(after.manifest)
    assert [group.name for group in after.workers] == ["beta", "alpha"]


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["1", "1000m", "1.0", "+1", "1e0", 1, 1.0], "1"),
        (["500m", "0.5", ".5", "5e-1", 0.5], "500m"),
        (["1Gi", "1024Mi", "1073741824", 1073741824], "1Gi"),
        (["1.5Gi", "1536Mi"], "1536Mi"),
        (["1G", "1000M", "1e9", "1E9", 1e9], "1G"),
        (["0", "0Gi", "0m", 0], "0"),
        (["0.1n", "1n"], "1n"),
    ],
)
def test_a_quantity_has_one_spelling(spellings, expected):
    for spelling in spellings:
        found = cluster({f"{A}.{RAY}.resources.limits.cpu": spelling})
        assert found.workers[0].template.pod_spec["containers"][0]["resources"] == {"limits": {"cpu": expected}}


@pytest.mark.parametrize("text", ["", "Gi", "1GB", "1K", "1 Gi", "1e", "1e999999999", "9Ei", "1_000", "nan", "1\n"])
def test_other_text_is_no_quantity(text):
    assert parse_quantity(text) is None


@pytest.mark.parametrize("value", [0, 1, 1000, 1024, 1024000, Fraction(-3, 2), Fraction(1, 10**9), 2**62])
def test_a_formatted_quantity_reads_back_exactly(value):
    assert parse_quantity(format_quantity(value)) == value


@pytest.mark.parametrize(
    "edits",
    [
        {f"{A}.template.spec.nodeSelector": None},
        {f"{A}.template.spec.nodeSelector.pool": None},
        {f"{A}.template.spec.tolerations": []},
        {f"{A}.template.spec.hostNetwork": False},
        {f"{A}.template.metadata": {"creationTimestamp": None, "labels": {}}},
        {f"{A}.numOfHosts": 1, f"{A}.minReplicas": 0, f"{A}.maxReplicas": 2**31 - 1, f"{A}.priority": 0},
        {f"{A}.scaleStrategy": {}, f"{HEAD}.rayStartParams": {}},
        {"spec.suspend": False, "spec.enableInTreeAutoscaling": False},
        {"apiVersion": "ray.io/v1alpha1", "metadata.namespace": "default"},
        {"status.state": "ready", "metadata.uid": "1", "metadata.resourceVersion": "7", "metadata.finalizers": ["x"]},
        annotation("kubectl.kubernetes.io/last-applied-configuration", "{}"),
    ],
    ids=str,
)
def test_nulls_defaults_and_what_servers_add_are_dropped(edits):
    assert cluster(edits).manifest == cluster().manifest


@pytest.mark.parametrize(
    "fields",
    [
        {"volumes": [{"name": "scratch", "emptyDir": {}}]},
        {"automountServiceAccountToken": False},
        {"terminationGracePeriodSeconds": 0},
        {"securityContext": {"runAsUser": 0}},
        {
            "affinity": {
                "podAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone", "labelSelector": {}}]
                }
            }
        },
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_an_empty_value_that_means_something_stays(fields):
    found = cluster({f"{A}.template.spec.{key}": value for key, value in fields.items()})
    assert fields.items() <= found.workers[0].template.pod_spec.items()


def test_unquoted_start_parameters_become_strings():
    found = cluster({f"{HEAD}.rayStartParams": {"num-cpus": 0, "include-dashboard": False}})
    assert found.head.template.body["rayStartParams"] == {"num-cpus": "0", "include-dashboard": "false"}


def test_the_form_is_a_fixed_point_and_leaves_its_input_alone():
    written = manifest({f"{A}.{RAY}.resources.limits.memory": "2048Mi", f"{A}.rayStartParams": None})
    before = copy.deepcopy(written)
    once = canonical(written, "ml")
    assert written == before
    assert once["metadata"]["namespace"] == "ml"
    assert canonical(once, "other") == once
