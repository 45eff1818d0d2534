"""Sources through the command line, with no cluster."""

import json
import shlex
import subprocess
import sys

import pytest
import yaml

from tests.support.cli import ROOT
from tests.support.sources import write
from tests.unit.spec.helpers import manifest

GOOD = json.dumps(manifest())
VALUES = {"a.yaml": "worker: {replicas: 2, maxReplicas: 3}", "b.yaml": "worker: {replicas: 3}"}


def test_render_turns_values_into_a_manifest_that_gives_the_same_pods(offline_raysync, tmp_path):
    flags = ["--values", "a.yaml", "--values", "b.yaml", "--release", "etl", "-n", "ml"]
    text = offline_raysync("render", "--driver", "kuberay", flags, cwd=write(tmp_path, VALUES)).out
    rendered = yaml.safe_load(text)
    assert (rendered["metadata"]["name"], rendered["metadata"]["namespace"]) == ("etl-kuberay", "ml")
    assert rendered["spec"]["workerGroupSpecs"][0]["replicas"] == 3
    assert (
        offline_raysync("render", "-", "-n", "ml", input=text).out == offline_raysync("render", flags, cwd=tmp_path).out
    )


def test_values_can_be_piped_from_helm(offline_raysync):
    text = "USER-SUPPLIED VALUES:\nworker:\n  replicas: 2\n"
    result = offline_raysync("validate", "--values", "-", "--release", "a", input=text)
    assert result.out == "1 valid cluster, 0 other objects; 0 errors, 0 warnings.\n"


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("plan", "Give a SOURCE, or --values"),
        ("render . --release a", "--release needs --values"),
        ("render a.yaml --values b.yaml", "Leave SOURCE out"),
        ("render - --values a.yaml", "Pass --values - alone"),
        ("render --values a.yaml --release A", "not a valid release name"),
        ("render --values c.yaml", "c.yaml: no such values file"),
        ("render a.yaml", "look like Helm values"),
        ("sync --values -", "cannot be followed"),
    ],
)
def test_a_mistaken_command_says_what_to_do(offline_raysync, tmp_path, words, says):
    assert says in offline_raysync(words.split(), cwd=write(tmp_path, VALUES), expect=1).err


def test_github_gets_one_escaped_annotation_for_each_problem(offline_raysync, tmp_path):
    files = {"a,b.yaml": yaml.safe_dump(manifest({"metadata.name": "100%"})), "notes.yaml": "a: 1"}
    error, warning, summary = offline_raysync(
        "validate", "-o", "github", cwd=write(tmp_path, files), expect=1
    ).out.splitlines()
    assert error.startswith('::error title=raysync,file=a%2Cb.yaml,line=4::a,b.yaml:4: metadata.name: "100%25" is')
    assert warning.startswith("::warning title=raysync,file=notes.yaml,line=1::")
    assert summary.endswith("1 error, 1 warning.")


def test_several_sources_are_each_checked_alone(offline_raysync, tmp_path):
    write(tmp_path, {"dev.yaml": GOOD, "my prod.yaml": GOOD})
    report = offline_raysync("validate", "dev.yaml", "gone", "my prod.yaml", "-o", "json", cwd=tmp_path, expect=1).json
    assert (len(report["clusters"]), len(report["problems"])) == (2, 1)
    assert "1 valid" in offline_raysync("validate", cwd=tmp_path, env={"RAYSYNC_SOURCE": "my prod.yaml"}).out


def test_the_pre_commit_hook_checks_the_repository_or_the_folders_given(offline_raysync, tmp_path):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    words = shlex.split(hook["entry"])[1:]
    write(tmp_path, {"clusters/a.yaml": GOOD, "other/b.yaml": "a: ["})
    assert "other/b.yaml:" in offline_raysync(words, cwd=tmp_path, expect=1).err
    assert "1 valid cluster" in offline_raysync(words, "clusters", cwd=tmp_path).out


def test_every_sample_of_kuberay_is_valid(offline_raysync, conformance_dir):
    samples = sorted((conformance_dir / "samples").glob("*.yaml"))
    report = offline_raysync("validate", samples, "-o", "json").json
    assert report["valid"] and {each["file"] for each in report["clusters"]} == set(map(str, samples))


def test_plain_manifests_load_no_code_for_other_sources(tmp_path):
    code = "import sys; from raysync.source import *; read_source(Location(sys.argv[1])); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, write(tmp_path, {"a.yaml": GOOD})], cwd=ROOT)
    assert b"source.files.walking" in modules
    assert not [word for word in (b"source.helm", b"source.kustomize", b"source.files.ignoring") if word in modules]


def test_validate_and_render_cover_workloads_and_narrow_to_one_by_name(offline_raysync):
    examples = ROOT / "examples/workloads"
    assert "1 valid RayJob, 1 valid RayService, 2 other objects" in offline_raysync("validate", examples).out
    report = offline_raysync("validate", examples, "--cluster", "primes", "-o", "json").json
    assert [(each["kind"], each["name"]) for each in report["workloads"]] == [("RayJob", "primes")]
    rendered = offline_raysync("render", examples, "--cluster", "default/greeter").out
    assert [each["kind"] for each in yaml.safe_load_all(rendered)] == ["ConfigMap", "RayService"]
    assert offline_raysync("render", "-", "--manage", "rayservice", input=rendered).out == rendered


def test_manage_refuses_a_kind_that_cannot_be_switched_on(offline_raysync):
    assert 'Did you mean "RayJob"?' in offline_raysync("validate", "--manage", "RayJobs", expect=1).err
