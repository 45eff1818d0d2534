"""Data beside the manifests is passed over, and nothing that might be a manifest is."""

import json
import tracemalloc

import pytest

from raysync import limits
from raysync.source import Location, read_source
from raysync.source.files.disk import DiskTree
from raysync.source.files.walking import collect
from raysync.spec import load
from tests.support.cli import ROOT
from tests.support.manifests import as_yaml, cluster

ROWS = [{"id": number, "kind": "row", "scores": [1, 2, 3]} for number in range(1500)]
LEFT_ALONE = "this document is no Kubernetes object, and is left alone"


def validated(folder):
    return load(read_source(Location(str(folder))), "ray")


def peak_bytes(folder):
    tracemalloc.start()
    try:
        validated(folder)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "text",
    [json.dumps(ROWS), json.dumps({"rows": ROWS}), f"# YAML\nrows: {ROWS[:100]}"],
    ids=["list", "object", "yaml"],
)
def test_more_data_files_take_little_more_memory(tmp_path, text):
    (tmp_path / "cluster.yaml").write_text(as_yaml(cluster()))
    (tmp_path / "0.json").write_text(text)
    validated(tmp_path)
    with_one = peak_bytes(tmp_path)
    for number in range(1, 7):
        (tmp_path / f"{number}.json").write_text(text)
    # Parsed and kept, each file would take dozens of times its size.
    assert peak_bytes(tmp_path) - with_one < 6 * 5 * len(text)
    desired = validated(tmp_path)
    assert len(desired.clusters) == 1
    assert [(each.file[-6:], each.line > 0, each.cause) for each in desired.problems] == [
        (f"{number}.json", True, LEFT_ALONE) for number in range(7)
    ]


@pytest.mark.parametrize("rows", [100, 3000], ids=["small", "too large"])
def test_the_bytes_of_data_files_are_not_kept(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(limits, "FILE_BYTES", 70_000)
    text = json.dumps((ROWS * 2)[:rows])
    for number in range(5):
        (tmp_path / f"{number}.json").write_text(text)
    kept = {id(data): len(data) for _, data in collect(DiskTree(), str(tmp_path)).contents}
    assert sum(kept.values()) < len(text)
    causes = [each.cause for each in validated(tmp_path).problems if each.file]
    assert causes == [LEFT_ALONE if rows == 100 else "the file is larger than 0 MiB"] * 5


def test_helm_values_in_json_are_not_taken_for_data(tmp_path):
    (tmp_path / "values.json").write_text(json.dumps({"head": {"labels": {}}, "rows": ROWS[:100]}))
    assert any("look like Helm values" in each.cause for each in validated(tmp_path).problems)


def padded(manifest):
    return json.dumps(manifest) + " " * 100_000


def test_a_large_json_manifest_is_read(tmp_path):
    (tmp_path / "a.json").write_text(padded(cluster()))
    assert len(validated(tmp_path).clusters) == 1


@pytest.mark.parametrize(
    "text",
    [padded({"spec": cluster()["spec"]}), padded([cluster()]), json.dumps(ROWS)[:-5]],
    ids=["no kind", "in a list", "cut short"],
)
def test_a_large_file_that_might_be_a_cluster_is_still_an_error(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    assert any(problem.is_error for problem in validated(tmp_path).problems)


def test_a_saved_plan_that_is_given_as_a_source_names_the_flag_that_applies_it():
    (problem,) = validated(ROOT / "tests/fixtures/format-1/plan.json").problems
    assert "apply --plan FILE" in problem.remedy
