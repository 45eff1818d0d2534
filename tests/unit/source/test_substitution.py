"""What `substitute:` and `restartOnConfig:` do to the files in their scope."""

import json
import shutil

import pytest

from raysync.problems import Failure
from raysync.source import Location, read_source
from raysync.spec import load
from tests.support.config import RESTART, config_map
from tests.support.manifests import as_yaml, cluster, group
from tests.support.workloads import job


@pytest.fixture
def loaded(tmp_path):
    def read(files, path=""):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return load(read_source(Location(str(tmp_path), path=path)), "default")

    return read


def giving(**values):
    return json.dumps({"substitute": values})


def with_container(**fields):
    workers = group()
    workers["template"]["spec"]["containers"][0] |= fields
    return as_yaml(cluster(workers))


def with_variable(value):
    return with_container(env=[{"name": "A", "value": value}])


def container_of(desired):
    assert desired.problems == ()
    return desired.clusters[0].workers[0].template.pod_spec["containers"][0]


def test_a_count_becomes_a_number_and_a_variable_stays_text(loaded):
    text = with_variable("${N}").replace("replicas: 2", "replicas: ${N}")
    desired = loaded({"raysync.yaml": "substitute: {N: 3}", "ray.yaml": text})
    assert (desired.clusters[0].workers[0].replicas, container_of(desired)["env"][0]["value"]) == (3, "3")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a-${V}-${V}", "a-x-x"),
        ("${V:=d} ${U:=d} ${U:-d} ${EMPTY:=d} ${EMPTY=d}.", "x d d d ."),
        ("$${V} $${U:=d}", "${V} ${U:=d}"),
        ("$V $(V) ${1}", "$V $(V) ${1}"),
        ("${NESTED}", "${V}"),
        ("${YAML}", "a\nkind: {b: [c]} # d"),
    ],
)
def test_each_form_gives_text_and_no_value_is_read_again(loaded, written, expected):
    settings = giving(V="x", EMPTY="", NESTED="${V}", YAML="a\nkind: {b: [c]} # d")
    desired = loaded({"raysync.yaml": settings, "ray.yaml": with_variable(written)})
    assert container_of(desired)["env"] == [{"name": "A", "value": expected}]


def test_a_missing_value_is_one_error_at_its_line_whatever_the_environment_has(loaded, monkeypatch):
    monkeypatch.setenv("COUNT", "3")
    text = as_yaml(cluster(group(replicas="${COUNT}")))
    desired = loaded({"raysync.yaml": giving(), "ray.yaml": text})
    (problem,) = desired.problems
    assert (problem.cause, problem.is_error, desired.clusters) == ("${COUNT} has no value", True, ())
    assert problem.file.endswith("ray.yaml")
    assert "${COUNT}" in text.splitlines()[problem.line - 1]


@pytest.mark.parametrize("written", ["${V:0:3}", "${V/a/b}", "${U:=${V}}"])
def test_other_forms_are_refused(loaded, written):
    (problem,) = loaded({"raysync.yaml": giving(V="x"), "ray.yaml": with_variable(written)}).problems
    assert (problem.is_error, "has a form that raysync does not substitute" in problem.cause) == (True, True)


def test_the_shells_own_variables_are_left_alone(loaded):
    script = "#!/bin/sh\necho ${HOME} ${PORT:-80} ${f%%.*} ${V}\n"
    ray = with_container(args=["echo ${HOME} ${V} $(A)"], env=[{"name": "A", "value": "${PWD}"}])
    entry = job()
    entry["spec"]["entrypoint"] = "python ${HOME}/${V}.py"
    settings = json.dumps({"substitute": {"V": "x"}, "kinds": ["RayJob"]})
    desired = loaded({"raysync.yaml": settings, "ray.yaml": ray, "more.yaml": as_yaml(config_map(script), entry)})
    assert container_of(desired)["args"] == ["echo ${HOME} x $(A)"]
    assert desired.companions[0].body["data"]["a"] == script.replace("${V}", "x")
    assert desired.workloads[0].manifest["spec"]["entrypoint"] == "python ${HOME}/x.py"


def test_a_value_cannot_restructure_yaml_that_is_held_as_text(loaded):
    entry = job()
    entry["spec"]["runtimeEnvYAML"] = "env_vars:\n  A: ${V}\n"
    settings = json.dumps({"substitute": {"V": "x\npip: [y]"}, "kinds": ["RayJob"]})
    desired = loaded({"raysync.yaml": settings, "job.yaml": as_yaml(entry)})
    assert ("could change the structure" in desired.problems[0].cause, desired.workloads) == (True, ())


def test_yaml_that_is_held_as_text_takes_defaults_and_keeps_rays_variables(loaded):
    entry = job()
    entry["spec"]["runtimeEnvYAML"] = "env_vars:\n  A: ${U:=d}\n  PATH: ${PATH}\n"
    desired = loaded({"raysync.yaml": "{substitute: {}, kinds: [RayJob]}", "job.yaml": as_yaml(entry)})
    assert desired.workloads[0].manifest["spec"]["runtimeEnvYAML"] == "env_vars:\n  A: d\n  PATH: ${PATH}\n"


def test_a_missing_value_in_a_document_that_is_left_alone_is_no_error(loaded):
    other = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", "labels": {"a": "${U}"}}}
    desired = loaded({"raysync.yaml": giving(), "other.yaml": as_yaml(other)})
    assert [each.is_error for each in desired.problems] == [False]


def test_without_the_key_a_placeholder_stays_and_its_remedy_names_the_key(loaded):
    desired = loaded({"a/raysync.yaml": giving(V="x"), "ab/ray.yaml": with_variable("${V}")})
    (problem,) = desired.problems
    assert (problem.is_error, "substitute:" in problem.remedy, len(desired.clusters)) == (False, True, 1)


@pytest.mark.parametrize("path", ["", "prod", "prod/eu", "prod/eu/ray.yaml"])
def test_nearer_files_win_however_the_folder_is_named(git_repo, path):
    files = {"raysync.yaml": giving(A="top", B="top"), "prod/raysync.yaml": giving(B="prod")}
    git_repo.commit(files | {"prod/eu/ray.yaml": with_variable("${A} ${B}")})
    for ref in ("", "HEAD"):
        desired = load(read_source(Location(str(git_repo.path), ref, path)), "default")
        assert container_of(desired)["env"][0]["value"] == "top prod"


RELEASE = """
substitute: {COUNT: 3, TAG: "2.50", ON: true}
restartOnConfig: true
releases:
  - name: etl
    values:
      - ../values.yaml
      - worker: {replicas: "${COUNT}"}
"""


def test_a_release_has_its_files_and_inline_values_filled(loaded):
    values = "image:\n  tag: ${TAG}\nhead:\n  enableInTreeAutoscaling: ${ON}\n"
    (ray,) = loaded({"prod/raysync.yaml": RELEASE, "values.yaml": values}).clusters
    assert (ray.workers[0].replicas, ray.autoscaling, ray.policy.restarts_on_config) == (3, True, True)
    assert ray.head.template.pod_spec["containers"][0]["image"] == "rayproject/ray:2.50"


def test_a_missing_value_in_a_release_names_the_values_file(loaded):
    desired = loaded({"prod/raysync.yaml": RELEASE, "values.yaml": "image:\n  tag: ${TAGS}\n"})
    (problem,) = desired.problems
    assert (problem.file.endswith("/values.yaml"), problem.line, desired.clusters) == (True, 2, ())
    assert "Did you mean ${TAG}?" in problem.remedy


def test_a_chart_is_rendered_from_filled_values_and_again_when_they_change(loaded, helm):
    files = {
        "chart/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
        "chart/templates/map.yaml": as_yaml(config_map("SUM ${OWN}")).replace("SUM", "{{ add .Values.count 1 }}"),
    }
    for count in (1, 2):
        releases = [{"name": "a", "chart": "./chart", "values": [{"count": "${COUNT}"}]}]
        settings = json.dumps({"substitute": {"COUNT": str(count), "OWN": "x"}, "releases": releases})
        assert loaded(files | {"raysync.yaml": settings}).companions[0].body["data"] == {"a": f"{count + 1} ${{OWN}}"}


@pytest.mark.skipif(not shutil.which("kustomize"), reason="kustomize is not on the PATH")
def test_what_kustomize_builds_is_filled_in_the_scope_of_the_overlay(loaded):
    files = {
        "base/kustomization.yaml": "resources: [ray.yaml]",
        "base/ray.yaml": with_variable("${N}").replace("replicas: 2", "replicas: ${N}"),
        "prod/kustomization.yaml": "resources: [../base]",
        "prod/raysync.yaml": giving(N="5"),
        ".git/HEAD": "",
    }
    desired = loaded(files, "prod")
    assert (desired.clusters[0].workers[0].replicas, container_of(desired)["env"][0]["value"]) == (5, "5")


@pytest.mark.parametrize(
    "settings",
    [
        "substitute: {V: 2.10}",
        "substitute: {V: 0123}",
        "substitute: {V: no}",
        "substitute: {V: [a]}",
        "substitute: {a-b: c}",
        "substitute: [V]",
        "substitue: {V: x}",
        "restartOnConfig: 'true'",
        "restartOnconfig: true",
    ],
)
def test_settings_that_could_be_misread_fail_the_source(loaded, settings):
    with pytest.raises(Failure, match=r"raysync\.yaml:1"):
        loaded({"raysync.yaml": settings})


def test_the_annotation_wins_over_the_nearest_default(loaded):
    files = {
        "raysync.yaml": "restartOnConfig: true",
        "a.yaml": as_yaml(cluster(name="a"), cluster(name="b", annotations={RESTART: "false"})),
        "off/raysync.yaml": "restartOnConfig: false",
        "off/c.yaml": as_yaml(cluster(name="c"), cluster(name="d", annotations={RESTART: "true"})),
    }
    clusters = loaded(files).clusters
    assert [each.key.name for each in clusters if each.policy.restarts_on_config] == ["a", "d"]
    assert clusters[0].head.template.hash == loaded({"raysync.yaml": giving()}).clusters[0].head.template.hash


def test_the_annotation_on_a_workload_gets_a_warning_and_the_default_does_not(loaded):
    annotated = job(name="annotated")
    annotated["metadata"]["annotations"] = {RESTART: "true"}
    files = {"raysync.yaml": "{kinds: [RayJob], restartOnConfig: true}", "jobs.yaml": as_yaml(job(), annotated)}
    assert [each.cause for each in loaded(files).problems] == ["has no effect on a RayJob, only on a RayCluster"]


def test_a_placeholder_inside_the_default_of_a_shell_variable_is_filled(loaded):
    ray = with_container(args=["serve ${PORT:-${V}} ${A:-$${V}} ${B:-${C}}"])
    desired = loaded({"raysync.yaml": giving(V="80"), "ray.yaml": ray})
    assert container_of(desired)["args"] == ["serve ${PORT:-80} ${A:-${V}} ${B:-${C}}"]


@pytest.mark.parametrize("place", ["labels", "annotations"])
def test_an_object_that_flux_is_told_not_to_substitute_stays_as_it_is(loaded, place):
    script = config_map("V=1\necho ${V} ${V%.*} $${V}\n")
    script["metadata"][place] = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
    desired = loaded({"raysync.yaml": giving(V="x"), "script.yaml": as_yaml(script)})
    assert desired.problems == () and desired.companions[0].body["data"] == script["data"]


def test_a_missing_value_in_an_item_of_a_list_is_an_error(loaded):
    listed = {"apiVersion": "v1", "kind": "List", "items": [config_map("${MISSING}")]}
    [problem] = loaded({"raysync.yaml": giving(V="x"), "list.yaml": as_yaml(listed)}).problems
    assert problem.is_error and "${MISSING} has no value" in problem.cause


def test_an_escape_is_undone_whatever_follows_it(loaded):
    script = "echo $${1} $${#all[@]} $${A:-${V}}\nexit\n"
    desired = loaded({"raysync.yaml": giving(V="x"), "script.yaml": as_yaml(config_map(script))})
    assert desired.companions[0].body["data"]["a"] == "echo ${1} ${#all[@]} ${A:-x}\nexit\n"
