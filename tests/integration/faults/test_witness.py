"""The sweep proves nothing unless its checks can fail."""

from contextlib import closing

import pytest

from tests.integration.faults.soak import PARTS, growth, repeated_runs
from tests.integration.faults.witness import Pod, Witness
from tests.support.kube import is_ready
from tests.support.manifests import template
from tests.support.waiting import eventually


@pytest.fixture
def witness(sandbox, kube, namespace):
    with closing(Witness(sandbox, kube, namespace)) as watching:
        yield watching


@pytest.fixture
def start(kube, namespace):
    def create(name, role):
        labels = {"ray.io/cluster": "ray", "ray.io/group": role, "ray.io/node-type": role}
        metadata = {"name": name, "labels": labels}
        kube.create({"apiVersion": "v1", "kind": "Pod", **template("ray"), "metadata": metadata}, namespace)
        eventually(lambda: is_ready(kube.get("pods", name, namespace)))
        return Pod.of(kube.get("pods", name, namespace))

    return create


def test_a_second_head_is_remembered_after_it_has_gone(witness, start, kube, namespace):
    start("first", "head")
    assert not witness.violations()
    start("second", "head")
    kube.delete("pods", "second", namespace)
    assert witness.violations() == ["ray has two heads"]


@pytest.mark.parametrize(
    ("floor", "deletable", "violation"),
    [(1, 2, "ray/worker has too few ready pods: 0"), (0, 1, "second was deleted, which the plan did not list")],
)
def test_one_deletion_too_many_is_seen(witness, start, kube, namespace, floor, deletable, violation):
    start("first", "worker")
    start("second", "worker")
    witness.restrict({("ray", "worker"): floor}, {("ray", "worker", "1Gi"): deletable})
    kube.delete("pods", "first", namespace)
    assert not witness.violations()
    kube.delete("pods", "second", namespace)
    assert witness.violations() == [violation]


def test_only_so_many_pods_may_be_healed_from_an_old_template_and_deleted_again(witness, start, kube, namespace):
    witness.restrict({}, {("ray", "worker", "1Gi"): 0}, heals=1)
    for name in ("first", "second"):
        start(name, "worker")
        kube.delete("pods", name, namespace)
    assert witness.violations() == ["second was deleted, which the plan did not list"]


def test_a_pod_may_go_once_its_work_has_finished_or_with_consent_and_not_before(witness, start, kube, namespace):
    pods = {name: start(name, "worker") for name in ("finished", "busy", "late", "consented")}
    for pod in pods.values():
        witness.work.start(pod)
    witness.work.finish(pods["finished"])
    for name in ("finished", "busy", "late"):
        kube.delete("pods", name, namespace)
    witness.work.finish(pods["late"])
    witness.consent("ray")
    kube.delete("pods", "consented", namespace)
    assert witness.violations() == [f"{name} was deleted while Ray had work on it" for name in ("busy", "late")]


def test_the_soak_sees_a_spec_that_ran_twice():
    assert repeated_runs(["job-1", "job-2", "job-1"]) == ["job-1 ran 2 times"]


def test_the_soak_tells_a_leak_from_a_warm_up():
    assert growth([(part, (50 if part else 40, 20, 10, 30)) for part in range(PARTS)]) == []
    assert growth([(part, (50, 20 + 2 * part, 10, 30)) for part in range(PARTS)]) == ["threads grew"]
