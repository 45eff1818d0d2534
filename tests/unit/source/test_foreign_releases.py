"""What a source says of its HelmReleases and Applications, and whose pruning they hold."""

import pytest

from raysync.document import Revision, hold_on
from raysync.plan.options import Options
from raysync.plan.workload.desired import desired_workloads
from raysync.spec import load
from raysync.spec.model import Key, WorkloadKind
from raysync.state.labels import Owner
from tests.support.gitops import application, application_set, as_files, flux_source, helm_release, in_git, remote
from tests.support.sources import loaded, read, write

TWO = {"worker": {"replicas": 2}}
CANDIDATES = [("ml", "etl-kuberay"), ("ml", "other"), ("gpu", "etl-kuberay")]


@pytest.fixture
def source(tmp_path):
    return lambda files: loaded(write(tmp_path, as_files(files)))


def listing(**entry):
    return {"raysync.yaml": {"releases": [{"name": "etl", "namespace": "ml", "values": [TWO], **entry}]}}


@pytest.mark.parametrize(
    ("document", "held"),
    [
        (helm_release(), [0]),
        (application(remote()), [0]),
        (helm_release(namespace=None), [0, 2]),
        (helm_release(values={"fullnameOverride": "other"}), [1]),
        (helm_release(valuesFrom=[{"kind": "Secret", "name": "keys"}]), [0, 1]),
        (application(in_git("charts/ray", helm={})), [0, 1]),
        (application(in_git("charts/ray", helm={"valuesObject": {"namespace": "gpu"}})), [0, 1, 2]),
        (application_set({"clusters": {}}, application(remote(), namespace="{{name}}")), [0, 1, 2]),
    ],
)
def test_an_uncovered_one_names_init_and_holds_what_it_could_describe(source, document, held):
    desired = source({"a.yaml": document})

    (problem,) = desired.problems
    assert not problem.is_error and "raysync init" in problem.remedy
    assert [index for index, key in enumerate(CANDIDATES) if hold_on(*key, desired.prune_holds)] == held


def test_a_workload_is_held_too(source):
    desired = source({"a.yaml": application(remote() | {"chart": "ray-service"})})
    kind, options = WorkloadKind.SERVICE, Options(Owner("app", "ml"), "ml", "auto")
    owned = [(kind, Key("gpu", "shop")), (kind, Key("ml", "shop"))]

    free, held = desired_workloads(desired, Revision(), owned, [kind], {}, None, options)

    assert free.refusal is None and "raysync init" in held.refusal.remedy


@pytest.mark.parametrize("document", [helm_release(values=TWO), application(remote(valuesObject=TWO))])
@pytest.mark.parametrize("files", [listing(), listing(values=["two.yaml"]) | {"two.yaml": TWO}])
def test_a_covered_one_is_silent(source, document, files):
    desired = source({"a.yaml": document, **files})

    assert (desired.problems, desired.prune_holds) == ((), ())


def test_a_release_in_another_namespace_does_not_cover_it(source):
    assert source({"a.yaml": helm_release(values=TWO), **listing(namespace="gpu")}).prune_holds


@pytest.mark.parametrize(
    ("document", "what"),
    [
        (helm_release(values={"worker": {"replicas": 3}}), "worker.replicas"),
        (helm_release(values=TWO, template={"version": "1.8.0"}), "the chart's version"),
        (application(remote(valuesObject=TWO, parameters=[{"name": "image", "value": "x"}])), "image"),
    ],
)
def test_a_covered_one_that_has_come_to_differ_says_where(source, document, what):
    desired = source({"a.yaml": document, **listing()})

    (problem,) = desired.problems
    assert "differs from its release" in problem.cause and problem.cause.endswith(f"in {what}")
    assert desired.prune_holds == ()


def test_one_for_another_chart_or_for_manifests_holds_nothing(source):
    others = [helm_release(template={"chart": "kuberay-operator"}), application(in_git("ray-cluster"))]

    assert source({"a.yaml": others}).prune_holds == ()


def test_no_warning_advises_switching_on_the_kinds_of_flux(source):
    (problem,) = source({"a.yaml": flux_source()}).problems

    assert "is left alone" in problem.cause and "kinds" not in problem.remedy


def test_one_that_is_included_is_still_applied(tmp_path):
    desired = load(read(write(tmp_path, as_files({"a.yaml": helm_release()}))), "default", ["HelmRelease"])

    assert ([each.kind for each in desired.companions], desired.problems) == (["HelmRelease"], ())


@pytest.mark.parametrize("spec", [None, [], "text", {"source": [], "sources": [1], "chart": 2, "generators": [3]}])
@pytest.mark.parametrize("document", [helm_release(), application(remote()), application_set({}, application({}))])
def test_a_malformed_one_is_merely_left_alone(source, document, spec):
    (problem,) = source({"a.yaml": document | {"spec": spec}}).problems

    assert "is left alone" in problem.cause
