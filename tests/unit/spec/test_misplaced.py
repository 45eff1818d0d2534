"""Warnings about text that will not do what it seems to: placeholders, and annotations in the wrong place."""

import pytest

from raysync.document import Document, Source
from raysync.operations.inputs import SourceOptions
from raysync.operations.validate import ValidateRequest, validate
from raysync.spec import load
from tests.support.cases import CASES, case
from tests.support.manifests import cluster, group, head
from tests.support.simulator import Simulator

INTERNAL = {"networking.gke.io/load-balancer-type": "Internal"}
BALANCER = {"serviceType": "LoadBalancer"}


def validated(name, driver="auto"):
    path = str(CASES / name / "cluster.yaml")
    result = validate(ValidateRequest((path,), SourceOptions(path), driver=driver))
    assert result.is_valid
    return result.problems


def causes(*bodies):
    return [each.cause for each in load(Source(tuple(Document(body, "f") for body in bodies)), "ml").problems]


def with_container(**fields):
    workers = group()
    workers["template"]["spec"]["containers"][0] |= fields
    return cluster(workers)


def test_placeholder_unexpanded_case():
    lines = case("placeholder-unexpanded", "cluster.yaml").splitlines()
    problems = validated("placeholder-unexpanded")
    assert [each.cause for each in problems] == [
        f"nothing will expand ${{{n}}}" for n in ("RESULTS_BUCKET", "NFS_HOST")
    ]
    assert all(each.cause.split()[-1] in lines[each.line - 1] for each in problems)


def test_a_placeholder_in_place_of_a_count_or_a_quantity_points_at_substitution():
    for manifest in (cluster(group(replicas="${WORKERS}")), cluster(group(memory="${MEMORY}"))):
        problems = load(Source((Document(manifest, "f"),)), "ml").problems
        said = {(each.is_error, each.cause.partition(", and ")[2], each.remedy) for each in problems}
        remedy = "Write the value, or give it under substitute: in raysync.yaml."
        assert said == {(True, "holds a ${...} that nothing has expanded", remedy)}


def test_what_a_shell_expands_gets_no_warning():
    probe = {"exec": {"command": ["sh", "-c", "test ${A}"]}}
    env = [{"name": "SETUP", "value": "echo ${B}"}, {"name": "KEPT", "value": "$${C} $(SETUP)"}]
    manifest = with_container(command=["${D}"], args=["$(SETUP) ${E}"], readinessProbe=probe, env=env)
    manifest["spec"]["workerGroupSpecs"][0]["rayStartParams"] = {"temp-dir": "${F}"}
    assert causes(manifest) == []


def test_a_warning_shows_neither_a_default_nor_part_of_a_password():
    env = [{"name": "A", "value": "${DB_PASS:=hunter2}"}, {"name": "PASSWORD", "value": "x${hunter2}y"}]
    assert causes(with_container(env=env)) == ["nothing will expand ${DB_PASS}", "nothing will expand ${...}"]


def test_a_companions_placeholder_is_found_but_not_those_of_its_scripts():
    data = {"token": "${TOKEN}", "run.sh": "cd ${HOME} && run"}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": data}
    assert causes(secret) == ["nothing will expand ${TOKEN}"]


@pytest.mark.parametrize("driver", ["auto", "kuberay"])
def test_balancer_annotation_misplaced_case(driver):
    (problem,) = validated("balancer-annotation-misplaced", driver)
    assert all(part in str(problem) for part in ("does not reach", "will be public", "headServiceAnnotations"))
    assert (problem.line, validated("balancer-annotation-misplaced", "direct")) == (6, ())


@pytest.mark.parametrize(
    ("driver", "manifest", "warned"),
    [
        ("kuberay", cluster(head=head() | BALANCER, annotations=INTERNAL), True),
        ("kuberay", cluster(head=head() | BALANCER, annotations=INTERNAL, headServiceAnnotations=INTERNAL), False),
        ("direct", cluster(head=head() | BALANCER, annotations=INTERNAL), False),
        ("direct", cluster(head=head(annotations=INTERNAL) | BALANCER), True),
    ],
)
def test_a_plan_warns_of_an_annotation_that_misses_the_service(driver, manifest, warned):
    warnings = Simulator(driver).commit(manifest).plan().warnings
    assert any("will be public" in each.cause for each in warnings) == warned
