import json
from pathlib import Path

import pytest

from raysync.spec import manifest_digest, template_from
from tests.unit.spec.helpers import HEAD, RAY, A, annotation, cluster, hashes, load_text

FROZEN = Path(__file__).parents[2].joinpath("fixtures/frozen")
RELEASED = json.loads((Path(__file__).parents[2] / "fixtures/hashes.json").read_text())

ALL = {"headgroup", "a", "b"}
WORKERS = {"a", "b"}


@pytest.mark.parametrize("file", sorted({*RELEASED, *(path.name for path in FROZEN.iterdir())}))
def test_released_hashes_never_change(file):
    """A failure here means that an upgrade would restart people's pods. Fix the code, not the fixture."""
    desired = load_text((FROZEN / file).read_text(encoding="utf-8"))
    found = {
        each.key.name: {"manifest": manifest_digest(each.manifest), "groups": hashes(each)} for each in desired.clusters
    }
    assert found == RELEASED[file]


@pytest.mark.parametrize(
    ("edits", "changed"),
    [
        ({f"{A}.replicas": 5, f"{A}.minReplicas": 1, f"{A}.maxReplicas": 9}, set()),
        ({f"{A}.scaleStrategy.workersToDelete": ["pod"]}, set()),
        ({f"{A}.suspend": True, "spec.suspend": True}, set()),
        ({f"{HEAD}.serviceType": "NodePort", "spec.headServiceAnnotations.note": "x"}, set()),
        ({"metadata.labels.team": "ml", "metadata.annotations.note": "x"}, set()),
        ({"spec.rayVersion": "2.51.0"}, set()),
        ({"spec.authOptions.mode": "disabled"}, set()),
        (annotation("raysync.dev/replace-head", "always"), set()),
        (annotation("raysync.dev/max-unavailable", "3"), set()),
        (annotation("raysync.dev/wait-gcs-ready", "true"), set()),
        (annotation("raysync.dev/cluster-domain", "cluster.local"), set()),
        ({f"{A}.{RAY}.image": "rayproject/ray:2.52.0-gpu"}, {"a"}),
        ({f"{A}.{RAY}.resources.limits.cpu": "2"}, {"a"}),
        ({f"{A}.template.metadata.annotations.restarted": "today"}, {"a"}),
        ({f"{A}.rayStartParams.num-cpus": "3"}, {"a"}),
        ({f"{A}.numOfHosts": 2}, {"a"}),
        ({f"{A}.labels.zone": "x"}, {"a"}),
        ({f"{A}.resources.licence": "1"}, {"a"}),
        ({f"{HEAD}.{RAY}.resources.limits.cpu": "2"}, {"headgroup"}),
        ({f"{HEAD}.rayStartParams.dashboard-port": "8266"}, {"headgroup"}),
        ({"spec.enableInTreeAutoscaling": True}, {"headgroup"}),
        ({f"{HEAD}.headService.metadata.name": "front"}, WORKERS),
        (annotation("raysync.dev/wait-gcs-ready", "false"), WORKERS),
        ({f"{HEAD}.rayStartParams.port": "6380"}, ALL),
        ({"spec.authOptions.mode": "token"}, ALL),
        ({"spec.gcsFaultToleranceOptions.redisAddress": "redis:6379"}, ALL),
        ({"spec.rayVersion": "2.53.0"}, ALL),
        (annotation("ray.io/overwrite-container-cmd", "true"), ALL),
        (annotation("raysync.dev/cluster-domain", "corp.example"), ALL),
    ],
    ids=lambda value: str(sorted(value, key=str)),
)
def test_an_edit_changes_the_hashes_of_just_the_pods_that_it_reaches(edits, changed):
    before, after = hashes(cluster()), hashes(cluster(edits))
    assert {name for name in before if before[name] != after[name]} == changed


def test_moving_redis_keeps_the_workers():
    one, other = (hashes(cluster({"spec.gcsFaultToleranceOptions.redisAddress": host})) for host in ("a:1", "b:1"))
    assert {name for name in one if one[name] != other[name]} == {"headgroup"}


def test_the_order_of_variables_counts_since_one_can_use_another():
    env = [{"name": "X", "value": "1"}, {"name": "Z", "value": "$(X)"}]
    assert hashes(cluster({f"{A}.{RAY}.env": env}))["a"] != hashes(cluster({f"{A}.{RAY}.env": env[::-1]}))["a"]


def test_equal_groups_have_distinct_hashes_which_keeps_their_pod_names_apart():
    assert len(set(hashes(cluster()).values())) == 3


def test_a_template_read_back_from_json_has_its_hash():
    template = cluster().workers[0].template
    assert template_from(json.loads(json.dumps(template.body, sort_keys=True))) == template


def test_the_manifests_digest_sees_what_no_hash_does():
    assert manifest_digest(cluster({f"{A}.replicas": 3}).manifest) != manifest_digest(cluster().manifest)
