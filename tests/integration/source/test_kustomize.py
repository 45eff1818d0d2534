"""Kustomizations as a source, built by the sandbox's kubectl."""

import os
import shutil
from pathlib import Path

import pytest
import yaml

from raysync import limits
from raysync.problems import Failure
from raysync.sandbox.install import ensure_installed
from raysync.source import Follower, Location
from tests.support.sources import loaded, manifest, names, read, refusal, script, write
from tests.unit.spec import helpers as spec

EXAMPLES = Path(__file__).parents[3] / "examples/clusters"
BASE = {"shared/kustomization.yaml": "resources: [a.yaml]", "shared/a.yaml": "apiVersion: v1\n" + manifest("a")}
PROD = {"prod/kustomization.yaml": "resources: [../shared]\nnamePrefix: prod-"}
PLUGIN = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '%s'}"


@pytest.fixture(scope="session")
def kubectl():
    return ensure_installed() / "kubectl"


@pytest.fixture(autouse=True)
def programs(kubectl, tmp_path_factory, monkeypatch):
    """The whole PATH, so that no test depends on what the machine has."""
    folder = tmp_path_factory.mktemp("bin")
    for program in (kubectl, *map(shutil.which, ("git", "env", "sleep"))):
        (folder / Path(program).name).symlink_to(program)
    monkeypatch.setenv("PATH", str(folder))
    return folder


def test_the_example_gives_its_overlays_and_not_its_base():
    desired = loaded(EXAMPLES / "kustomize")
    found = {each.key.name: each.workers[0].replicas for each in desired.clusters}
    assert (found, desired.problems) == ({"batch-prod": 3, "batch-staging": 1}, ())


@pytest.mark.parametrize("remote", [True, False])
@pytest.mark.parametrize("path", ["", "prod", "prod/kustomization.yaml"])
def test_an_overlay_is_built_with_its_base(git_repo, remote, path):
    git_repo.commit(BASE | PROD | {"prod/unlisted.yaml": manifest("unlisted")})
    assert names(read(git_repo.url if remote else git_repo.path, path=path)) == ["prod-a"]


@pytest.mark.parametrize("remote", [True, False])
def test_a_cluster_below_a_kustomization_that_none_names_is_not_dropped_in_silence(git_repo, remote):
    cluster = yaml.safe_dump(spec.manifest())
    unnamed = {"b.yaml": cluster, "helm/raysync.yaml": "releases: []", "team/kustomization.yaml": "resources: [..]"}
    quiet = {"draft.yaml": cluster, ".raysyncignore": "draft.yaml", "raysync.yaml": "releases: []", "x.yaml": "a: ["}
    named = {"kustomization.yaml": "resources: [shared]", "shared/a.yaml": cluster}
    git_repo.commit(BASE | named | unnamed | quiet)
    found = read(git_repo.url if remote else git_repo.path)
    assert [each.body["metadata"]["name"] for each in found.documents] == ["c"]
    warned = [(each.file.removeprefix(f"{git_repo.path}/"), each.is_error) for each in found.problems]
    assert warned == [(name, False) for name in unnamed]


@pytest.mark.parametrize("name", ["Kustomization.yaml", "kustomize.yaml"])
@pytest.mark.parametrize("text", ["resources: [../shared]", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: x"])
def test_a_misnamed_overlay_is_an_error_so_that_its_cluster_does_not_look_deleted(tmp_path, name, text):
    [problem] = loaded(write(tmp_path, BASE | PROD | {f"staging/{name}": text})).problems
    assert problem.is_error and "Name the file kustomization.yaml" in problem.remedy


@pytest.mark.parametrize(
    ("written", "setting", "gives", "warns"),
    [
        ("settings", "", "settings", True),
        ("a-settings", "namePrefix: a-", "a-settings", True),
        ("settings", "namePrefix: a-\ngeneratorOptions: {disableNameSuffixHash: true}", "settings", True),
        ("settings", "generatorOptions: {disableNameSuffixHash: true}", "settings", False),
        ("settings", "configurations: [names.yaml]", "settings-4h2mbtbbt6", False),
        ("set", "", "set", False),
    ],
)
def test_a_name_that_kustomize_changes_everywhere_but_in_the_cluster(tmp_path, written, setting, gives, warns):
    cluster = spec.manifest({f"{spec.HEAD}.{spec.RAY}.envFrom": [{"configMapRef": {"name": written}}]})
    field = {"kind": "RayCluster", "path": "spec/headGroupSpec/template/spec/containers/envFrom/configMapRef/name"}
    files = {
        "kustomization.yaml": "resources: [c.yaml]\nconfigMapGenerator: [{name: settings, literals: [a=b]}]\n"
        + setting,
        "c.yaml": yaml.safe_dump(cluster),
    }
    if "configurations" in setting:
        files["names.yaml"] = yaml.safe_dump({"nameReference": [{"kind": "ConfigMap", "fieldSpecs": [field]}]})
    desired = loaded(write(tmp_path, files))
    assert spec.only(desired).head.template.pod_spec["containers"][0]["envFrom"] == [{"configMapRef": {"name": gives}}]
    assert [f'to "{desired.companions[0].key.name}"' in each.cause for each in desired.problems] == [True] * warns


@pytest.mark.parametrize("field", ["envs", "files"])
def test_a_secret_generated_from_a_sops_file_is_refused(tmp_path, field):
    files = {"kustomization.yaml": f"secretGenerator: [{{name: a, {field}: [a.env]}}]"}
    desired = loaded(write(tmp_path, files | {"a.env": "A=ENC[AES256_GCM,data:YQ==,type:str]\nsops_version=3.9.0"}))
    [problem] = desired.problems
    assert (desired.companions, problem.is_error) == ((), True) and "SOPS" in problem.cause


def test_every_kind_of_file_that_a_kustomization_names_is_there(git_repo):
    kustomization = """
        Resources: [base]
        components: [../parts]
        patches: [{path: patch.yaml}]
        patchesStrategicMerge: ["{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {inline: x}}"]
        transformers: [plugin.yaml]
        generatorOptions: {disableNameSuffixHash: true}
        configMapGenerator: [{name: made, files: [key=data/a.txt], envs: [.env]}]
    """
    patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {%s: x}}"
    files = {"kustomization.yaml": kustomization, "patch.yaml": patch % "patch", "second.yaml": patch % "plugin"}
    files |= {"plugin.yaml": PLUGIN % "second.yaml", "data/a.txt": "{{", ".env": "B=b"}
    component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnamespace: ml"
    write(git_repo.path / "prod", files)
    (git_repo.path / "prod/base").symlink_to("../shared")
    git_repo.commit(BASE | {"parts/Kustomization": component})
    for source in (git_repo.url, git_repo.path):
        found = read(source)
        assert names(found) == ["a", "made"]
        data = [each.body["data"] for each in found.documents]
        assert data == [dict.fromkeys(("inline", "patch", "plugin"), "x"), {"B": "b", "key": "{{"}]


def test_a_base_that_has_lost_its_overlays_is_applied_only_if_it_is_named(tmp_path):
    write(tmp_path, {name.replace("shared", "base"): text for name, text in BASE.items()})
    found = read(tmp_path)
    assert (found.documents, [each.is_error for each in found.problems]) == ((), [False])
    assert names(read(tmp_path, path="base")) == ["a"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("resources: [https://git.invalid/a.git//b]", "not fetched"),
        ("bases: ['git@git.invalid:a/b']", "not fetched"),
        ("RESOURCES: ['https://user:hunter2@git.invalid/a.yaml']", "not fetched"),
        ("patches: [{path: 'https://git.invalid/a.yaml'}]", "not fetched"),
        ("configMapGenerator: [{name: a, files: ['a=https://git.invalid/a']}]", "not fetched"),
        (f'transformers: ["{PLUGIN % "https://git.invalid/a.yaml"}"]', "not fetched"),
        ("resources: [../../outside]", "leads out of the repository"),
        ("resources: [/outside]", "not a relative path"),
        ("secretGenerator: [{name: a, envs: [link]}]", "leads out of the repository"),
        ("resources: [../sahred]", 'prod/kustomization.yaml:1: resources[0]: "../sahred": does not exist'),
        ("resources: [.]", "form a loop"),
        ("resources: [..]", "has no kustomization"),
        ("transformers: [../shared]", "is a folder"),
        ("generators: ['{apiVersion: example.com/v1, kind: Script}']", "plugins are not run"),
        ("helmCharts: [{name: ray-cluster}]", "Helm is not run"),
        ("resources: [../shared]\n<<<<<<< HEAD", "prod/kustomization.yaml:2: the file has a merge-conflict"),
    ],
)
def test_a_bad_reference_is_refused_before_kustomize_runs_and_frees_no_base(git_repo, programs, text, says):
    (programs / "kubectl").unlink()
    write(git_repo.path, PROD)
    (git_repo.path / "prod/link").symlink_to("../../outside")
    git_repo.commit(BASE | {"prod/kustomization.yaml": text})
    found = read(git_repo.url)
    [problem] = found.problems
    assert (found.documents, problem.is_error) == ((), True)
    assert says in str(problem) and problem.remedy and "hunter2" not in str(problem)


def test_a_failed_build_is_an_error_that_names_no_scratch_folder(git_repo):
    git_repo.commit(BASE | {"prod/kustomization.yaml": "resources: [../shared, ../shared/a.yaml]"})
    found = read(git_repo.url)
    [problem] = found.problems
    assert (found.documents, problem.file, problem.is_error) == ((), "prod/kustomization.yaml", True)
    assert "'shared/a.yaml' is not in or below 'prod'" in problem.cause and "raysync-" not in problem.cause


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("secretGenerator: [{name: a, literals: [a=hunter2, hunter2]}]", "literal"),
        ("secretGenerator: [{name: a, files: [a=hunter2]}]", "does not exist"),
        ("secretGenerator: [{name: a, envs: [latin.env]}]", "latin.env"),
        (r'patches: [{patch: "kind: Secret\nstringData:\n  a: hunter2"}]', "unable to parse"),
        (r'patches: [{patch: "- op: add\n  path: /a\n  value: hunter2"}]', "must specify a target"),
        (r'patchesStrategicMerge: ["kind: Secret\nstringData:\n  a: hunter2"]', "PatchStrategicMerge"),
    ],
)
def test_a_failed_build_shows_no_secret(tmp_path, text, says):
    (tmp_path / "latin.env").write_bytes(b"A=hunter2\xe9")
    [problem] = read(write(tmp_path, {"kustomization.yaml": text})).problems
    assert says in problem.cause and "hunter2" not in str(problem) and "104 117" not in str(problem)


def test_a_problem_in_what_is_built_names_the_object(tmp_path):
    write(tmp_path, BASE | PROD | {"shared/a.yaml": BASE["shared/a.yaml"] + "data: {port: 80}"})
    assert 'prod/kustomization.yaml: data.port of "prod-a": must be' in str(loaded(tmp_path).problems[0])


def test_a_missing_program_is_named_and_a_follower_tries_again(git_repo, programs, kubectl):
    git_repo.commit(BASE | PROD)
    (programs / "kubectl").unlink()
    follower = Follower(Location(git_repo.url))
    with pytest.raises(Failure, match="needs kustomize or kubectl"):
        follower.poll()
    (programs / "kubectl").symlink_to(kubectl)
    assert names(follower.poll()) == ["prod-a"]


def test_kustomize_is_preferred_and_gets_no_flags_or_secrets(tmp_path, programs, monkeypatch):
    monkeypatch.setenv("RAYSYNC_GIT_PASSWORD", "hunter2")
    script(programs / "kustomize", 'echo "metadata: {name: $1-$#-$RAYSYNC_GIT_PASSWORD}"')
    assert names(read(write(tmp_path, BASE))) == ["build-2-"]


def test_a_build_that_hangs_is_ended(tmp_path, programs, monkeypatch):
    monkeypatch.setattr(limits, "KUSTOMIZE_SECONDS", 1)
    script(programs / "kustomize", f"echo $$ > {programs}/pid\nexec sleep 600")
    assert "did not finish in 1 s" in refusal(write(tmp_path, BASE))
    with pytest.raises(ProcessLookupError):
        os.kill(int((programs / "pid").read_text()), 0)


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="only Linux can limit another process's memory")
def test_a_build_has_bounded_memory(tmp_path, programs):
    wait = 'while [ "$(ulimit -d)" = unlimited ]; do sleep 0.01; done'
    script(programs / "kustomize", f'{wait}\necho "metadata: {{name: $(ulimit -d)}}"')
    assert names(read(write(tmp_path, BASE))) == [limits.KUSTOMIZE_BYTES // 1024]


def test_bases_nested_too_deep_are_refused(tmp_path):
    write(tmp_path, {f"{n}/kustomization.yaml": f"resources: [../{n + 1}]" for n in range(limits.BASES + 1)})
    assert "nested more than 40 deep" in read(tmp_path / "0").problems[0].cause


def test_a_folder_is_built_again_only_when_one_of_its_files_changes(git_repo):
    git_repo.commit(BASE | PROD)
    follower = Follower(Location(str(git_repo.path / "prod")))
    assert (follower.poll().revision.uncommitted, follower.poll()) == (False, None)
    write(git_repo.path, {"shared/a.yaml": "apiVersion: v1\n" + manifest("b")})
    found = follower.poll()
    assert (names(found), found.revision.uncommitted) == (["prod-b"], True)
