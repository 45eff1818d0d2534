"""Which kinds a source switches on, and what becomes of a workload with and without the switch."""

import pytest

from raysync.document import Revision
from raysync.plan.desired import desired_clusters, selected_companions
from raysync.plan.options import Options
from raysync.problems import Failure
from raysync.source import Location, read_source
from raysync.spec import Key, load
from raysync.state.labels import Owner
from raysync.sync.source_poller import confined
from tests.support.manifests import as_yaml, head
from tests.support.workloads import job, service

JOBS = "kinds: [RayJob]\n"
JOB = as_yaml(job())
OWNER = Owner("app", "default")


@pytest.fixture
def source_of(tmp_path):
    def read(files, path=""):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_source(Location(str(tmp_path), path=path))

    return read


@pytest.mark.parametrize("ref", ["", "HEAD"])
@pytest.mark.parametrize("path", ["", "prod", "prod/team", "prod/team/job.yaml"])
def test_a_kind_is_on_however_its_folder_or_a_part_of_it_is_named(git_repo, ref, path):
    git_repo.commit({"prod/raysync.yaml": JOBS, "prod/team/job.yaml": JOB})
    desired = load(read_source(Location(str(git_repo.path), ref, path)), "default")
    assert (desired.problems, len(desired.workloads), desired.workload_kinds) == ((), 1, {"RayJob"})


@pytest.mark.parametrize("text", ["kinds:\n  - rayjob\nreleases: []\n", JOBS.encode("utf-16"), '{"kinds": ["RayJob"]}'])
def test_the_list_may_be_spelt_as_any_yaml(source_of, text):
    desired = load(source_of({"raysync.yaml": text, "job.yaml": JOB}), "default")
    assert (desired.problems, len(desired.workloads)) == ((), 1)


def test_one_folders_switch_never_starts_another_folders_job(source_of):
    files = {"a/raysync.yaml": JOBS, "a/job.yaml": JOB, "ab/job.yaml": as_yaml(job(name="theirs"))}
    desired = load(source_of(files), "default")
    [problem] = desired.problems
    assert [each.key.name for each in desired.workloads] == ["train"]
    assert problem.is_error and problem.file.endswith("ab/job.yaml") and "only for its own folder" in problem.cause
    assert len(load(source_of(files), "default", manage=["RayJob"]).workloads) == 2
    assert load(source_of(files, "ab"), "default").workload_kinds == set()


def test_without_a_switch_the_warning_gives_one_line_for_the_whole_source(source_of):
    desired = load(source_of({"ray.yaml": as_yaml(job(), service())}), "default")
    assert not desired.workloads and not desired.workload_kinds and len(desired.problems) == 2
    assert all(not each.is_error and '"kinds: [RayService, RayJob]"' in each.remedy for each in desired.problems)


def test_an_included_kind_stays_a_companion_until_it_is_managed(source_of):
    included = load(source_of({"job.yaml": JOB}), "default", ["RayJob"])
    assert (included.problems, len(included.companions), included.workloads) == ((), 1, ())
    both = load(source_of({"raysync.yaml": JOBS}), "default", ["RayJob"])
    assert (both.problems, both.companions, len(both.workloads)) == ((), (), 1)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("kinds: RayJob", "kinds: must be a list"),
        ("kinds:\n- RayService\n- RayJobs", 'raysync.yaml:3: kinds[1]: "RayJobs" is not a kind'),
        ("kinds: [ClusterRole]", "is cluster-scoped"),
        ("kinds: [RayCluster]", "always managed"),
        ("kinds: [{kind: RayJob}]", "must be the name of a kind"),
        ("kind: [RayJob]", 'Did you mean "kinds"?'),
        ("kind: RayJob", 'Did you mean "kinds"?'),
        ("manage:\n- RayJob", 'Did you mean "kinds"?'),
        ("kinds: [RayJob", "invalid YAML"),
    ],
)
@pytest.mark.parametrize("path", ["", "team"])
def test_a_list_of_kinds_that_cannot_be_understood_fails_the_whole_source(source_of, text, says, path):
    with pytest.raises(Failure) as raised:
        source_of({"raysync.yaml": text, "team/job.yaml": JOB}, path)
    assert says in str(raised.value) and raised.value.problems[0].remedy


def test_a_list_of_kinds_in_a_file_of_another_name_is_an_error(source_of):
    [problem] = load(source_of({".raysync.yaml": JOBS}), "default").problems
    assert problem.is_error and "Name the file raysync.yaml" in problem.remedy


@pytest.mark.parametrize(
    "wrong",
    [
        job() | {"kind": "Rayjob"},
        job() | {"kind": "Job"},
        job(clusterSelector={"ray.io/cluster": "a"}) | {"kind": "RayJobs"},
        job() | {"apiVersion": "ray.io/v2"},
        job() | {"apiVersion": None},
        job() | {"kind": None},
        job() | {"kind": None, "apiVersion": None},
        [job()],
    ],
)
def test_a_managed_workload_gone_wrong_is_an_error_and_never_looks_deleted(source_of, wrong):
    desired = load(source_of({"raysync.yaml": JOBS, "job.yaml": as_yaml(wrong)}), "default", ["RayJob"])
    assert [each.is_error for each in desired.problems] == [True] and not desired.companions


@pytest.mark.parametrize(
    "other", [job() | {"kind": "Rayjob"}, service(), {"apiVersion": "ray.io/v1", "kind": "RayCronJob"}]
)
def test_what_is_not_managed_is_only_warned_of(source_of, other):
    manage = [] if other["kind"] == "Rayjob" else ["RayJob"]
    [problem] = load(source_of({"ray.yaml": as_yaml(other)}), "default", manage=manage).problems
    assert not problem.is_error and "left alone" in problem.cause


def test_sync_leaves_out_a_workload_in_a_namespace_that_it_was_not_given(source_of):
    source = source_of({"ray.yaml": as_yaml(job(), job(namespace="other"))})
    desired = confined(source, Options(OWNER, "default", namespaces=frozenset({"default"})), (), ["RayJob"]).desired
    assert [each.key for each in desired.workloads] == [Key("default", "train")]
    assert desired.workload_kinds == {"RayJob"} and "RayJob other/train is in a namespace" in desired.problems[0].cause


def test_a_source_that_holds_only_workloads_is_not_empty(source_of):
    desired, gone = load(source_of({"job.yaml": JOB}), "default", manage=["RayJob"]), Key("default", "gone")
    found = desired_clusters(desired, Revision(), [gone], {}, Options(OWNER, "default", prune=True))[gone]
    assert found.departed and found.refusal is None


def test_naming_a_workload_brings_the_companions_that_its_pods_use(source_of):
    submitter = {"restartPolicy": "Never", "serviceAccountName": "b", "containers": [{"name": "a", "image": "a"}]}
    workload = job(head=head(serviceAccountName="a"), submitterPodTemplate={"spec": submitter})
    accounts = [{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}} for name in "abc"]
    desired = load(source_of({"ray.yaml": as_yaml(workload, *accounts)}), "default", manage=["RayJob"])
    chosen = selected_companions(desired, Options(OWNER, "default", clusters=("train",)))
    assert [each.key.name for each in chosen] == ["a", "b"]
