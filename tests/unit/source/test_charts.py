"""What is decided about a chart before Helm runs."""

import io
import tarfile

import pytest

from raysync import limits
from raysync.document import hold_on
from raysync.source.charts.archives import open_archives
from raysync.source.charts.helmignore import HelmIgnore
from raysync.source.charts.parallel import in_parallel
from raysync.source.charts.schemas import is_unsafe_schema
from raysync.source.files.disk import DiskTree
from raysync.source.files.tree import Unreadable
from raysync.source.files.walking import collect
from raysync.source.helm.entry import KUBERAY_REPOSITORY, RemoteChart
from tests.support.charts import chart_file, config_map, listing, own_chart, packed
from tests.support.manifests import as_yaml, cluster
from tests.support.sources import loaded, write


def collected(folder):
    return collect(DiskTree(), str(folder), str(folder))


def only_error(source):
    [problem] = loaded(source).problems
    assert problem.is_error and problem.remedy
    return str(problem)


@pytest.mark.parametrize(
    ("keys", "chart"),
    [
        ("version: 1.4.2, values: []", (KUBERAY_REPOSITORY, "ray-cluster", "1.4.2")),
        ("version: 1.4.2, values: [], repository: 'https://a.invalid/'", ("https://a.invalid", "ray-cluster", "1.4.2")),
        ("chart: b, repository: 'https://a.invalid', version: v1.0.0-rc.1", ("https://a.invalid", "b", "v1.0.0-rc.1")),
        ("chart: 'oci://a.invalid:5000/team/b', version: 1.0.0", ("oci://a.invalid:5000/team", "b", "1.0.0")),
    ],
)
def test_a_release_names_a_remote_chart(tmp_path, keys, chart):
    files = collected(write(tmp_path, {"raysync.yaml": f"releases: [{{name: a, {keys}}}]"}))
    assert ([each.chart for each in files.charts], files.problems) == ([RemoteChart(*chart)], [])


def test_the_built_in_chart_takes_inline_values_and_names_their_lines(tmp_path):
    text = "releases:\n- name: a\n  version: 1.7.0\n  values:\n  - worker:\n      replicas: 3\n      colour: red"
    desired = loaded(write(tmp_path, {"raysync.yaml": text}))
    assert desired.clusters[0].workers[0].replicas == 3
    assert [(each.line, each.field) for each in desired.problems] == [(7, "worker.colour")]


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("chart: chart", "chart: is no path from this file's folder, and has no repository"),
        ("chart: ", "chart: is empty"),
        ("chart: ./gone", '"./gone": does not exist'),
        ("chart: .", "is no folder with a Chart.yaml"),
        ("chart: ../chart", "leads out of the repository"),
        ("chart: b, repository: 'https://a.invalid'", "version: is required"),
        ("chart: b, repository: 'https://a.invalid', version: ^1.2.0", "version: is not an exact version"),
        ("version: 1.x, values: []", "version: is not an exact version"),
        ("version: 1.7, values: []", "version: must be a string"),
        ("chart: b, repository: 'file:///charts', version: 1.0.0", "repository: is not a chart's address"),
        ("chart: b, repository: 'https://a.invalid/x/../y', version: 1.0.0", "repository: is not a chart's address"),
        ("chart: b, repository: 'https://me:hunter2@a.invalid', version: 1.0.0", "repository: holds credentials"),
        ("chart: 'oci://a.invalid/b:1.0.0', version: 1.0.0", "Give a tag under version"),
        ("chart: 'oci://a.invalid/b', repository: x, version: 1.0.0", "repository: does not apply"),
        ("values: [1]", "values[0]: must be the path of a file"),
    ],
)
def test_a_mistake_in_an_entry_is_an_error_at_its_line(git_repo, keys, says):
    git_repo.commit({"raysync.yaml": f"releases:\n- {{name: a, {keys}}}"})
    text = only_error(git_repo.url)
    assert text.startswith("raysync.yaml:2: releases[0].") and says in text and "hunter2" not in text


@pytest.mark.parametrize(
    ("folder", "repository", "says"),
    [
        ("chart", "https://a.invalid", "helm dependency update"),
        ("chart/charts/inner", "", "helm dependency build"),
        ("chart", "file://../../redis", "leads out of the repository"),
        ("chart", "file:///srv/redis", "is not a relative path"),
        ("chart", "file://.", "form a loop"),
    ],
)
def test_a_dependency_that_is_not_in_the_source_is_an_error(git_repo, folder, repository, says):
    needs = chart_file("inner", {"name": "redis", "repository": repository})
    git_repo.commit(own_chart() | listing() | {f"{folder}/Chart.yaml": needs})
    text = only_error(git_repo.url)
    assert text.startswith(f'{folder}/Chart.yaml:1: dependencies[0]: "redis": ') and says in text


@pytest.mark.parametrize("from_git", [False, True])
def test_a_link_out_of_the_source_is_an_error(git_repo, tmp_path, from_git):
    write(git_repo.path, own_chart() | listing())
    (git_repo.path / "chart/notes.txt").symlink_to(write(tmp_path, {"notes.txt": "private"}) / "notes.txt")
    git_repo.commit({})
    assert "leads out of the" in only_error(git_repo.url if from_git else git_repo.path).partition("notes.txt: ")[2]


def test_links_inside_the_source_are_followed_and_what_helm_ignores_is_not_read(tmp_path):
    write(
        tmp_path, own_chart() | listing() | {"shared.tpl": "shared", "chart/.helmignore": "venv/", "chart/venv/a": ""}
    )
    (tmp_path / "chart/templates/_shared.tpl").symlink_to("../../shared.tpl")
    (tmp_path / "chart/venv/python").symlink_to("nowhere")
    contents = collected(tmp_path).charts[0].chart.contents
    assert contents["chart/templates/_shared.tpl"] == b"shared" and not any("venv" in name for name in contents)


@pytest.mark.parametrize(
    ("rules", "path", "is_left_out"),
    [
        ("*.md", "docs/a.md", True),
        ("/a.md", "docs/a.md", False),
        ("docs/*", "docs/a.md", True),
        ("/*.md", "docs/a.md", False),
        ("a.md/", "a.md", False),
        ("*.md\n!a.md", "a.md", False),
    ],
)
def test_helmignore_leaves_out_no_file_that_helm_would_read(rules, path, is_left_out):
    assert HelmIgnore(rules.encode()).leaves_out(path, is_folder=False) is is_left_out


def archive_with_a_link():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        link = tarfile.TarInfo("a/values.yaml")
        link.type, link.linkname = tarfile.SYMTYPE, "other.yaml"
        archive.addfile(link)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: b"plain text", "is damaged"),
        (lambda: packed({"a/Chart.yaml": "x"})[:-10], "is damaged"),
        (lambda: b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (lambda: packed({"a/../../b": "x"}), "a path that leaves it"),
        (archive_with_a_link, "holds a link"),
        (lambda: packed({"a/charts/b.tgz": packed({"b/large": bytes(200_000)})}), "unpack to more than"),
    ],
)
def test_an_unfit_archive_is_refused(make, says, monkeypatch):
    monkeypatch.setattr(limits, "CHART_UNPACKED_BYTES", 100_000)
    with pytest.raises(Unreadable, match=says):
        open_archives({"chart/charts/a.tgz": make()})


@pytest.mark.parametrize(
    ("schema", "is_unsafe"),
    [
        ('{"$schema": "http://json-schema.org/draft-07/schema#", "items": {"$ref": "#/definitions/a"}}', False),
        ('{"allOf": [{"\\u0024ref": "https://a.invalid/schema.json"}]}', True),
        ('{"$schema": "https://a.invalid/draft"}', True),
        ('{"$ref": "other.json"', True),
    ],
)
def test_a_schema_may_refer_only_to_itself(schema, is_unsafe):
    assert is_unsafe_schema("a/values.schema.json", schema.encode()) is is_unsafe


@pytest.mark.parametrize(
    "files",
    [
        own_chart() | {"chart/values.yaml": "head: {replicas: 1}"},
        {"chart/Chart.yaml": "dependencies:\n- name: ray-cluster\n  alias: ray", "chart/values.yaml": "ray: {}"},
        {"chart/Chart.yaml": chart_file("a"), "chart/templates/a.yaml": config_map("x")},
    ],
)
def test_a_chart_that_no_release_names_is_one_error(git_repo, files):
    git_repo.commit(files)
    assert only_error(git_repo.url).startswith("chart/Chart.yaml: no release names this chart")
    assert "`raysync init`" in only_error(git_repo.url)
    git_repo.commit({".raysyncignore": "chart/"})
    assert loaded(git_repo.url).problems == ()


def test_a_plain_manifest_in_a_chart_that_no_release_names_is_still_applied(tmp_path):
    files = {"Chart.yaml": chart_file("a"), "templates/a.yaml": config_map("'{{ theirs }}'", "plain")}
    desired = loaded(write(tmp_path, files))
    assert [each.key.name for each in desired.companions] == ["plain"]
    assert [(each.is_error, "raysync init" in each.remedy) for each in desired.problems] == [(False, True)]


def test_no_render_starts_after_one_has_failed():
    started = []

    def work(key):
        started.append(key)
        if key == "b":
            raise TimeoutError

    with pytest.raises(TimeoutError):
        in_parallel(work, "abcd", at_once=1)
    assert started == ["a", "b"]


@pytest.mark.parametrize("values", ["../private.yaml", "link.yaml"])
def test_a_chart_is_given_no_values_from_outside_the_source(tmp_path, values):
    write(tmp_path, {"private.yaml": "token: hidden"})
    source = write(tmp_path / "source", own_chart() | listing({"values": [values]}))
    (source / "link.yaml").symlink_to("../private.yaml")
    (source / ".raysyncignore").write_text("link.yaml")
    files = collect(DiskTree(), str(source), str(source))
    assert files.charts == [] and "leads out of the source" in files.problems[0].cause


def test_manifests_beside_an_umbrella_still_apply_and_only_its_clusters_are_held(tmp_path):
    files = {
        "cluster.yaml": as_yaml(cluster()),
        "chart/Chart.yaml": chart_file("a", {"name": "ray-cluster"}),
        "chart/values.yaml": "ray-cluster: {head: {}}",
        "envs/prod.yaml": "ray-cluster:\n  fullnameOverride: 'big'",
    }
    desired = loaded(write(tmp_path, files))
    assert len(desired.clusters) == 1 and [each.is_error for each in desired.problems] == [False]
    held = [name for name in ("etl-kuberay", "big", "plain") if hold_on("ml", name, desired.prune_holds)]
    assert held == ["etl-kuberay", "big"]


@pytest.mark.parametrize("path", ["ci/cluster.yaml", "tests/cluster.yaml", "high-values.yaml"])
def test_naming_a_chart_does_not_make_a_cluster_among_its_parts_look_deleted(tmp_path, path):
    files = collected(write(tmp_path, own_chart() | listing() | {f"chart/{path}": as_yaml(cluster())}))
    [warning] = files.problems
    assert not warning.is_error and "counts as part of a chart" in warning.cause
    assert hold_on("default", "ray", files.prune_holds) and not hold_on("default", "other", files.prune_holds)
