"""Which objects `kinds:` makes companions of, and which of those sync applies."""

import pytest

from raysync.plan.authority import may_adopt
from raysync.plan.namespaces import loosening
from raysync.plan.options import Options
from raysync.problems import Failure
from raysync.source import Location, read_source
from raysync.spec import Key, load
from raysync.state.labels import Owner
from raysync.state.snapshot import Object
from raysync.sync.source_poller import confined
from raysync.values import replace
from tests.support.companions import RBAC, batch_job, ingress, manifest, namespace_with, role
from tests.support.manifests import as_yaml

SYNC = Options(Owner("app", "default"), "default", namespaces=frozenset({"default"}), continuous=True)


@pytest.fixture
def source_of(tmp_path):
    def read(settings, *documents, **files):
        for name, text in {"raysync.yaml": settings, "all.yaml": as_yaml(*documents), **files}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return read_source(Location(str(tmp_path)))

    return read


def test_the_line_in_the_warning_switches_on_every_kind_that_can_be(source_of):
    documents = [
        role("a"),
        ingress("a"),
        namespace_with("a"),
        manifest("Service", "a", "serving.knative.dev/v1"),
        manifest("ClusterRole", "a", f"{RBAC}/v1"),
    ]
    *warnings, cluster_scoped = load(source_of("kinds: [Role]", *documents), "default").problems
    line = "kinds: [Role, Ingress, Namespace, Service.serving.knative.dev]"
    assert [f'"{line}"' in each.remedy for each in warnings] == [True] * 3
    assert "Apply it yourself" in cluster_scoped.remedy
    desired = load(source_of(line, *documents), "default")
    assert (len(desired.companions), len(desired.problems)) == (4, 1)
    assert desired.companions[2].key == Key("", "a") and "namespace" not in desired.companions[2].body["metadata"]


def test_a_group_narrows_a_kind(source_of):
    source = source_of("kinds: [Ingress.networking.k8s.io]", ingress("a"), manifest("Ingress", "b", "example.com/v1"))
    assert [each.key.name for each in load(source, "default").companions] == ["a"]


def test_an_object_outside_the_folder_that_lists_its_kind_is_an_error(source_of):
    source = source_of("kinds: []", role("a"), **{"team/raysync.yaml": "kinds: [Role]"})
    [problem] = load(source, "default").problems
    assert problem.is_error and "only for its own folder" in problem.cause


@pytest.mark.parametrize("settings", ["pruneCompanions: 'true'", "pruneCompanion: true", "kinds: [a/b]"])
def test_settings_that_cannot_be_understood_fail_the_whole_source(source_of, settings):
    with pytest.raises(Failure, match=r"raysync\.yaml:1"):
        source_of(settings, role("a"))


@pytest.mark.parametrize(
    ("top", "inner", "is_on", "warnings"),
    [("true", "true", True, 0), ("false", "true", False, 1), ("true", "false", False, 0)],
)
def test_one_folder_cannot_switch_on_pruning_for_the_others(source_of, top, inner, is_on, warnings):
    files = {"team/raysync.yaml": f"pruneCompanions: {inner}"}
    desired = load(source_of(f"pruneCompanions: {top}", manifest("ConfigMap", "a"), **files), "default")
    assert (desired.prunes_companions, len(desired.problems)) == (is_on, warnings)


@pytest.mark.parametrize(
    "own",
    [
        manifest("Secret", "raysync.app.1-inventory"),
        manifest("Secret", "a", type="raysync.dev/inventory"),
        manifest("Secret", "a", metadata={"labels": {"raysync.dev/inventory": "app"}}),
        manifest("Secret", "raysync.requests.app.raycluster.ml.ray"),
        manifest("Secret", "a", type="raysync.dev/requests"),
        manifest("ConfigMap", "raysync.app.history"),
        manifest("Lease", "raysync-app", "coordination.k8s.io/v1"),
    ],
)
def test_no_source_supplies_raysyncs_own_state(source_of, own):
    desired = load(source_of("kinds: [Lease]", own), "default")
    assert not desired.companions and "own" in desired.problems[0].cause


@pytest.mark.parametrize(
    "guarded",
    [
        namespace_with("default"),
        role("a"),
        manifest("Pod", "a"),
        manifest("ResourceQuota", "a"),
        manifest("Lease", "a", "coordination.k8s.io/v1"),
        manifest("NetworkPolicy", "a", "networking.k8s.io/v1"),
        manifest("Kustomization", "a", "kustomize.toolkit.fluxcd.io/v1"),
        manifest("Application", "a", "argoproj.io/v1alpha1"),
    ],
    ids=lambda each: each["kind"],
)
def test_sync_applies_a_kind_that_grants_power_only_if_its_command_line_names_it(source_of, guarded):
    kind = guarded["kind"]
    source = source_of(f"kinds: [{kind}, Ingress]", guarded, ingress("a"))
    refused = confined(source, SYNC, ()).desired
    assert [each.kind for each in refused.companions] == ["Ingress"]
    assert refused.problems[0].is_error and f"--allow-kind {kind}" in refused.problems[0].remedy
    for allowed in (
        confined(source, replace(SYNC, allowed_kinds=frozenset({kind})), ()),
        confined(source, SYNC, [kind]),
    ):
        assert (len(allowed.desired.companions), allowed.desired.problems) == (2, ())


@pytest.mark.parametrize("version", [f"{RBAC}/v1/", f"x/../{RBAC}/v1", "RBAC.authorization.k8s.io/v1"])
def test_a_misspelt_api_version_does_not_hide_a_kind_that_grants_power(source_of, version):
    desired = confined(source_of("kinds: [Role]", role("a") | {"apiVersion": version}), SYNC, ()).desired
    assert not desired.companions and desired.problems[0].field == "apiVersion"


def test_sync_makes_no_namespace_that_it_was_not_given(source_of):
    desired = confined(source_of("kinds: [Namespace]", namespace_with("other")), SYNC, ["Namespace"]).desired
    assert not desired.companions and "--allow-namespace" in desired.problems[0].remedy


def test_a_push_cannot_have_sync_adopt_its_own_deployment(source_of):
    [own] = load(source_of("kinds: [Deployment]", manifest("Deployment", "raysync", "apps/v1")), "default").companions
    adopting = replace(SYNC, adopt=True)
    assert not may_adopt(own, adopting)
    assert may_adopt(own, replace(adopting, allowed_kinds=frozenset({"Deployment"})))
    assert may_adopt(own, replace(adopting, continuous=False))


@pytest.mark.parametrize(
    ("before", "after", "loosens"),
    [
        ({"enforce": "restricted"}, {"enforce": "baseline"}, True),
        ({"warn": "baseline"}, {}, True),
        ({}, {"enforce": "privileged"}, True),
        ({"enforce": "baseline"}, {"enforce": "baseline", "enforce_version": "v1.30"}, True),
        ({"enforce_version": "v1.30"}, {"enforce_version": "v1.9"}, True),
        ({"enforce_version": "v1.30"}, {}, True),
        ({"enforce_version": "v1.9"}, {"enforce_version": "latest"}, False),
        ({"enforce": "baseline"}, {"enforce": "restricted"}, False),
        ({"enforce": "privileged"}, {"enforce": "privileged"}, False),
        ({}, {"enforce": "baseline", "enforce_version": "v1.30"}, False),
    ],
)
def test_pod_security_is_only_ever_tightened(before, after, loosens):
    body = namespace_with("a", **before)
    written = {"f:metadata": {"f:labels": {f"f:{key}": {} for key in body["metadata"]["labels"]}}}
    assert bool(loosening(Object(body, "uid", 1, applied_fields=written), namespace_with("a", **after), "")) == loosens


def test_a_label_that_somebody_else_set_need_not_be_in_git():
    assert not loosening(Object(namespace_with("a", enforce="restricted"), "uid", 1), namespace_with("a"), "")


def test_a_job_that_deletes_itself_gets_a_warning_since_it_would_run_again_and_again(source_of):
    job = batch_job("migrate")
    assert not load(source_of("kinds: [Job]", job), "default").problems
    job["spec"]["ttlSecondsAfterFinished"] = 0
    [problem] = load(source_of("kinds: [Job]", job), "default").problems
    assert not problem.is_error and "runs again" in problem.cause and "ttlSecondsAfterFinished" in str(problem)
