"""Charts in a source, rendered by the real Helm."""

import subprocess

import pytest
import yaml

from raysync.document import hold_on
from raysync.source import Location, read_source
from raysync.spec import load
from tests.support.cases import case
from tests.support.charts import chart_file, config_map, listing, own_chart, packed, source_with
from tests.support.sources import loaded, read, write

pytestmark = pytest.mark.usefixtures("helm")

JOB = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {}\n  annotations: {{helm.sh/hook: {}}}\n"


def only_problem(source):
    [problem] = loaded(source).problems
    assert problem.remedy
    return problem


def by_name(bodies):
    return {body["metadata"]["name"]: body for body in bodies}


@pytest.mark.parametrize("from_git", [False, True])
def test_a_chart_gives_what_helm_template_gives(git_repo, helm, from_git):
    git_repo.commit(own_chart() | listing())
    source = read(git_repo.url if from_git else git_repo.path)
    printed = subprocess.check_output([helm, "template", "etl", git_repo.path / "chart"])
    assert [each.body for each in source.documents] == list(yaml.safe_load_all(printed))
    desired = load(source, "default")
    assert ([each.workers[0].replicas for each in desired.clusters], desired.problems) == ([2], ())


def test_an_umbrella_has_its_folders_archives_and_neighbours_as_helm_would_vendor_them(git_repo, helm):
    def part(name, folder):
        template = config_map("{{ .Values.word }}", name)
        files = {"Chart.yaml": chart_file(name), "values.yaml": "word: own", "templates/a.yaml": template}
        return {f"{folder}/{path}": text for path, text in files.items()}

    needs = [{"name": name, "version": "1.0.0"} for name in ("folder", "archive")]
    needs.append({"name": "near", "version": "1.0.0", "repository": "file://../near"})
    files = {"chart/Chart.yaml": chart_file("all", *needs), "chart/values.yaml": "archive: {word: umbrella}"}
    files |= part("folder", "chart/charts/folder") | part("near", "near") | {"prod.yaml": "near: {word: prod}"}
    write(git_repo.path, files)
    (git_repo.path / "chart/charts/archive-1.0.0.tgz").write_bytes(packed(part("archive", "archive")))
    git_repo.commit(listing({"values": ["prod.yaml"]}))
    on_disk, in_git = read(git_repo.path), read(git_repo.url)

    write(git_repo.path, part("near", "chart/charts/near"))
    printed = subprocess.check_output([helm, "template", "etl", "chart", "-f", "prod.yaml"], cwd=git_repo.path)
    helms = by_name(yaml.safe_load_all(printed))
    assert [helms[name]["data"]["key"] for name in ("folder", "archive", "near")] == ["own", "umbrella", "prod"]
    for source in (on_disk, in_git):
        assert (by_name(each.body for each in source.documents), source.problems) == (helms, ())


def test_later_values_win_whether_in_files_or_inline(tmp_path):
    template = config_map('{{ printf "%v %v %v" .Values.a .Values.b .Values.c | toJson }}')
    files = source_with(template, {"a": 1, "b": 1}, "more.yaml", {"c": "é\u2028"}) | {"more.yaml": "{b: 2, c: 2}"}
    assert read(write(tmp_path, files)).documents[0].body["data"] == {"key": "1 2 é\u2028"}


def test_objects_land_in_the_releases_namespace_or_else_the_working_one(tmp_path):
    files = source_with(config_map("{{ .Release.Namespace }}")) | listing({"namespace": "ml"}, {"name": "other"})
    desired = load(read_source(Location(str(write(tmp_path, files))), "work"), "work")
    assert [(str(each.key), each.body["data"]["key"]) for each in desired.companions] == [
        ("ml/etl", "ml"),
        ("work/other", "work"),
    ]


def test_the_kinds_of_the_releases_folder_apply_to_a_chart_elsewhere(git_repo):
    template = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: a}\nspec: {podSelector: {}}"
    files = source_with(template) | listing({"chart": "../chart"}, kinds=["NetworkPolicy"])
    files["prod/raysync.yaml"] = files.pop("raysync.yaml")
    git_repo.commit(files)
    desired = loaded(git_repo.url)
    assert ([each.kind for each in desired.companions], desired.problems) == (["NetworkPolicy"], ())


def test_manifests_beside_a_chart_at_the_top_are_still_read(git_repo):
    beside = {"extra/map.yaml": config_map("x", "beside"), "values-staging.yaml": "head: {replicas: 1}"}
    git_repo.commit(own_chart(".") | beside | listing({"chart": "."}))
    for source in (git_repo.url, git_repo.path):
        desired = loaded(source)
        assert (len(desired.clusters), len(desired.companions), desired.problems) == (1, 1, ())


def test_hooks_tests_and_crds_are_named_and_left_alone(tmp_path):
    crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things.example.com}"
    files = source_with(config_map("x", "first", "annotations: {helm.sh/hook: pre-install}")) | own_chart()
    files |= {"chart/templates/tests/t.yaml": JOB.format("smoke", "test"), "chart/crds/b.yaml": crd}
    desired = loaded(write(tmp_path, files | {"chart/templates/crd.yaml": crd}))
    assert (len(desired.clusters), desired.companions) == (1, ())
    assert not any(each.is_error for each in desired.problems)
    assert {each.file.partition("/chart/")[2]: each.cause.partition(" (")[0] for each in desired.problems} == {
        "templates/a.yaml": 'ConfigMap "first" is a Helm hook, and is left alone',
        "templates/tests/t.yaml": 'Job "smoke" is a Helm test, and is left alone',
        "templates/crd.yaml": 'CustomResourceDefinition "things.example.com" is left alone',
        "crds/b.yaml": "the chart's CRDs are left alone",
    }


def test_a_release_that_renders_nothing_says_so(tmp_path):
    assert "renders no objects" in only_problem(write(tmp_path, source_with("{{ if false }}a: b{{ end }}"))).cause


@pytest.mark.parametrize(
    ("values", "place"),
    [
        (["prod.yaml"], "prod.yaml:2"),
        (["prod.yaml", {"workers": "few"}], "raysync.yaml:1"),
        ([], "chart/values.yaml:1"),
    ],
)
def test_a_problem_in_an_object_names_its_template_and_the_values_key(git_repo, values, place):
    files = {"prod.yaml": "other: 1\nworkers: many"} if values else {}
    files["chart/values.yaml"] = "workers: some"
    git_repo.commit(own_chart() | files | listing({"values": values}))
    text = str(only_problem(git_repo.url))
    assert text.startswith('chart/templates/cluster.yaml: spec.workerGroupSpecs[0].replicas of "etl": ')
    assert f'(release "etl"; see workers at {place})' in text


@pytest.mark.parametrize(
    ("template", "starts", "says"),
    [
        ("a: b\nc: {{ .Values.db.tls.key }}", "a.yaml:2: .Values.db.tls.key: ", "(see db at raysync.yaml:1)"),
        ('a: {{ required "a host is needed" .Values.db.host }}', "a.yaml:1: ", '"etl": a host is needed'),
        ('{{ fail (printf "bad %s" .Values.db.word) }}', "a.yaml:1: ", "bad ***"),
        ("{{ fail (b64enc .Values.db.word) }}", "a.yaml:1: ", "***"),
        ("{{ fail (toJson .Values.db) }}", "a.yaml:1: ", "(not shown)"),
        ("a: {{ nothing }}", "a.yaml:1: ", 'function "nothing" not defined'),
        ("a: {{ .Values.db.word }}: b", "a.yaml: ", "mapping values are not allowed"),
        ("kind: List\nitems: {{ .Values.db.word }}", "a.yaml: ", 'in what the release "etl" renders, '),
    ],
)
def test_helms_errors_name_the_template_and_repeat_no_value(git_repo, template, starts, says):
    git_repo.commit(source_with(template, {"db": {"word": "hunter2-x"}}))
    text = str(only_problem(git_repo.url))
    assert text.startswith(f"chart/templates/{starts}") and says in text
    assert "hunter2" not in text and "aHVudGVy" not in text


def test_values_that_break_the_charts_schema_are_named_by_line(git_repo):
    schema = '{"properties": {"workers": {"$ref": "#/definitions/n"}}, "definitions": {"n": {"type": "integer"}}}'
    files = {"chart/values.schema.json": schema, "prod.yaml": "a: 1\nworkers: many"}
    git_repo.commit(own_chart() | files | listing({"values": ["prod.yaml"]}))
    assert "(see workers at prod.yaml:2)" in only_problem(git_repo.url).cause


def test_an_umbrellas_values_never_give_the_charts_defaults(offline_raysync, tmp_path):
    write(tmp_path, {"values.yaml": case("umbrella-values", "values.yaml")})
    given = offline_raysync(["validate", tmp_path, "--values", "values.yaml", "--release", "etl"], expect=1)
    assert "values.yaml:1: ray-cluster: these are a parent chart's values" in given.err
    assert "0 valid clusters" in given.out + given.err
    unused = only_problem(tmp_path)
    assert unused.is_error and "no release uses them" in unused.cause


def test_a_release_that_renders_nothing_holds_pruning_in_its_namespace(tmp_path):
    holds = loaded(write(tmp_path, source_with("") | listing({"namespace": "ml"}))).prune_holds
    assert "renders no objects" in hold_on("ml", "any", holds).cause
    assert hold_on("other", "any", holds) is None


def test_a_cluster_that_becomes_a_hook_is_not_pruned(tmp_path):
    hook = "apiVersion: ray.io/v1\nkind: RayCluster\nmetadata: {name: etl, annotations: {helm.sh/hook: post-install}}"
    files = source_with(config_map("x")) | {"chart/templates/b.yaml": hook}
    holds = loaded(write(tmp_path, files)).prune_holds
    assert "is a Helm hook" in hold_on("default", "etl", holds).cause
    assert hold_on("default", "other", holds) is None


def test_the_items_of_a_list_are_treated_like_other_objects(tmp_path):
    template = """
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: test}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {a: "{{ uuidv4 }}"}}
"""
    desired = loaded(write(tmp_path, source_with(template) | listing({"namespace": "ml"})))
    assert [str(each.key) for each in desired.companions] == ["ml/plain"]
    assert [each.is_error for each in desired.problems] == [False, True]


@pytest.mark.parametrize("shown", ["toYaml .Values", ".Values.key | indent 2"])
def test_helms_errors_repeat_no_line_of_a_longer_value(tmp_path, shown):
    files = source_with(f"{{{{ fail ({shown}) }}}}", {"key": "first hidden-part\nsecond hidden-part"})
    assert "hidden" not in only_problem(write(tmp_path, files)).cause
