"""Which cluster, RayService or RayJob a name on the command line means."""

import pytest

from raysync.problems import Failure
from raysync.spec.model import Key, WorkloadKind
from raysync.status.names import CLUSTER, Named, namespaces_meant, noun_for, resolve

CLUSTER_X = Named(CLUSTER, Key("team", "x"))
SERVICE_X = Named(WorkloadKind.SERVICE, Key("team", "x"))
JOB_X = Named(WorkloadKind.JOB, Key("team", "x"))
FAR_JOB_X = Named(WorkloadKind.JOB, Key("far", "x"))
ALL = [CLUSTER_X, SERVICE_X, JOB_X, FAR_JOB_X]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("x", CLUSTER_X),
        ("team/x", CLUSTER_X),
        ("raycluster/x", CLUSTER_X),
        ("RayService/x", SERVICE_X),
        ("rayjob/x", JOB_X),
        ("RAYJOB/far/x", FAR_JOB_X),
        ("far/x", FAR_JOB_X),
        ("rayservice/far/x", None),
        ("y", None),
    ],
)
def test_each_form_of_a_name_finds_what_it_says(name, meant):
    assert resolve(name, ALL, "team") == meant


def test_a_bare_name_means_a_cluster_elsewhere_before_a_job_here():
    assert resolve("x", [CLUSTER_X, FAR_JOB_X], "far") == CLUSTER_X


def test_a_namespace_that_is_called_like_a_kind_still_names_its_cluster():
    cluster = Named(CLUSTER, Key("rayjob", "x"))
    assert resolve("rayjob/x", [cluster, JOB_X], "team") == cluster
    assert resolve(JOB_X.full_name, [cluster, JOB_X], "team") == JOB_X
    assert namespaces_meant("rayjob/x", "team") == {"rayjob", "team"}


def test_an_ambiguous_name_lists_choices_that_can_be_typed():
    with pytest.raises(Failure, match="named x: rayjob/team/x, rayservice/team/x"):
        resolve("x", [SERVICE_X, JOB_X, FAR_JOB_X], "team")


@pytest.mark.parametrize("name", ["pod/team/x", "rayjob/team/x/y"])
def test_a_malformed_name_is_refused_with_the_forms_that_are_read(name):
    with pytest.raises(Failure, match="KIND/NAMESPACE/NAME"):
        resolve(name, ALL, "team")


def test_what_is_missing_is_called_by_the_kind_that_was_asked_for():
    assert noun_for("team/x") == "cluster named team/x"
    assert noun_for("rayjob/team/x") == "RayJob named team/x"
