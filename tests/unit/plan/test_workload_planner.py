"""What the planner does around the rules of a kind: ownership, records, consent, preflight and Kueue."""

import copy
from datetime import UTC, datetime

import pytest

from raysync.apply.workloads import unshown_work
from raysync.drivers.workload_planning import plan_workload, plan_workload_repair
from raysync.merge_patch import patched
from raysync.plan.lookups import Admission, DryRun
from raysync.plan.model import Action, Consequence, Reason
from raysync.plan.options import Options
from raysync.plan.shown_workload import ShownWorkload
from raysync.plan.steps import MAIN, Verb
from raysync.plan.workload.desired import DesiredWorkload
from raysync.report.workload_text import workload_lines
from raysync.spec.model import Key, WorkloadKind
from raysync.spec.workload import canonical_workload, workload_from
from raysync.state.kinds import NODE, QUOTA, RAYCLUSTER, WORKLOAD_KINDS, WORKLOAD_RECORD
from raysync.state.labels import Owner
from raysync.state.record import packed, unpacked
from raysync.state.snapshot import Snapshot, item_from
from raysync.state.workload_record import UnreadableWorkloadRecord, workload_record_from
from raysync.values import replace
from tests.support.manifests import group
from tests.support.workloads import application, job, service

OWNER = Owner("prod", "state")
KEY = Key("ray", "shop")
NOW = "2026-01-01T00:00:00Z"
QUEUED = {"kueue.x-k8s.io/queue-name": "team"}


class Answers:
    def __init__(self):
        self.pods = self.objects = DryRun(Admission.ADMITTED)
        self.lists = {NODE: [{"metadata": {"name": "a"}, "status": {"allocatable": {"cpu": "64", "memory": "1Ti"}}}]}
        self.ids = 0

    def dry_run(self, pod, likeness):
        return self.pods

    def dry_create(self, kind, body, likeness):
        return self.objects

    def dry_write(self, step):
        return self.objects.message

    def admitted(self, step):
        return None

    def get(self, kind, key):
        return None

    def listing(self, kind, namespace="", selector="", cache_key=None):
        return self.lists.get(kind, [])

    def serves(self, kind):
        return True

    def crd_release(self):
        return (1, 7)

    def new_id(self):
        self.ids += 1
        return f"id-{self.ids}"

    def now(self):
        return datetime(2026, 1, 1, tzinfo=UTC)


class Stored:
    """One workload and its record, as an API server would keep them."""

    def __init__(self, kind=WorkloadKind.SERVICE):
        self.kind, self.answers, self.bodies, self.version = kind, Answers(), {}, 0

    @property
    def live(self):
        return self.bodies.get(WORKLOAD_KINDS[self.kind])

    @property
    def record(self):
        return workload_record_from(self.bodies[WORKLOAD_RECORD])

    def edit(self, patch, kind=None):
        kind, self.version = kind or WORKLOAD_KINDS[self.kind], self.version + 1
        new = {"metadata": {"uid": f"uid-{self.version}", "creationTimestamp": NOW}}
        body = patched(self.bodies.get(kind, new), patch)
        self.bodies[kind] = patched(body, {"metadata": {"resourceVersion": str(self.version)}})

    def annotate_record(self, name, value):
        self.edit({"metadata": {"annotations": {f"raysync.dev/{name}": value}}}, WORKLOAD_RECORD)

    def plan(self, manifest, planner=plan_workload, owner=OWNER, **options):
        snapshot = Snapshot()
        for kind, body in self.bodies.items():
            key = Key(body["metadata"]["namespace"], body["metadata"]["name"])
            snapshot.put(kind, key, item_from(kind, copy.deepcopy(body)))
        wanted = workload_from(canonical_workload(manifest, "ray")) if manifest else None
        desired = DesiredWorkload(self.kind, KEY, workload=wanted, departed=not wanted)
        return planner(
            desired, snapshot.observe_workload(self.kind, KEY), Options(owner, "ray", **options), self.answers
        )

    def take(self, steps):
        for step in steps:
            if step.verb is Verb.DELETE:
                del self.bodies[step.kind]
            else:
                self.edit(step.body, step.kind)

    def settle(self, manifest, **options):
        for _ in range(8):
            if not (plan := self.plan(manifest, **options)).steps:
                return plan
            self.take(plan.steps)
        raise AssertionError("it never settles")


def training(entrypoint="python train.py", **fields):
    return job(name="shop", entrypoint=entrypoint, shutdownAfterJobFinishes=True, **fields)


def edited(**fields):
    return service(applications=[application(import_path="shop:v2")], **fields)


def kinds(plan):
    return [step.kind for step in plan.steps]


@pytest.fixture
def shop():
    stored = Stored()
    stored.settle(service())
    return stored


@pytest.fixture
def running():
    stored = Stored(WorkloadKind.JOB)
    stored.settle(training())
    stored.edit({"status": {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING"}})
    stored.settle(training())
    return stored


def test_a_lost_record_is_rebuilt_without_a_write_of_the_service(shop):
    del shop.bodies[WORKLOAD_RECORD]
    plan = shop.plan(service())
    assert kinds(plan) == [WORKLOAD_RECORD]
    assert "its record was lost, and is rebuilt" in plan.notes


def test_another_apps_service_needs_adopt_which_leaves_its_spec_alone(shop):
    other, spec = Owner("other", "state"), shop.live["spec"]
    refused = shop.plan(service(), owner=other)
    assert ([block.reason for block in refused.blocks], refused.steps) == ([Reason.OWNER], ())
    assert shop.plan(service(), owner=other, adopt=True).action is Action.ADOPT
    shop.settle(service(), owner=other, adopt=True)
    assert (shop.record.owner, shop.live["metadata"]["labels"], shop.live["spec"]) == (other, other.labels, spec)


def test_pruning_never_deletes_a_namesake_that_is_not_the_apps(shop):
    shop.edit({"metadata": {"labels": None}})
    assert kinds(shop.plan(None, prune=True, interrupt=True)) == [WORKLOAD_RECORD]


@pytest.mark.parametrize("has_record", [True, False])
def test_a_protected_service_is_not_pruned(has_record):
    shop = Stored()
    shop.settle(service(annotations={"raysync.dev/prune": "false"}))
    if not has_record:
        del shop.bodies[WORKLOAD_RECORD]
    assert shop.settle(None, prune=True, interrupt=True).action is Action.ORPHAN
    assert shop.live


def test_a_pause_holds_for_sync_and_not_for_apply(shop):
    shop.annotate_record("paused", NOW)
    paused = shop.plan(edited(), continuous=True)
    assert (paused.paused, paused.steps) == (True, ())
    assert shop.plan(edited()).steps


def test_an_edit_to_a_running_job_waits_and_keeps_the_record_in_force(running):
    before = running.record.manifest
    plan = running.settle(training("python other.py"))
    assert [(block.reason, block.waits) for block in plan.blocks] == [(Reason.BUSY, True)]
    assert (plan.pending, plan.interrupted, running.record.manifest) == (plan.blocks[0].problem, {}, before)
    assert running.plan(training("python other.py"), interrupt=True).ends


def test_an_approval_passes_for_one_change_and_survives_a_crash_after_the_record(running):
    running.settle(training("python second.py"), continuous=True)
    running.annotate_record("approved", running.record.blocked.id)
    assert running.plan(training("python third.py"), continuous=True).blocks
    running.take(running.plan(training("python second.py"), continuous=True).steps[:1])
    assert not running.settle(training("python second.py"), continuous=True).blocks
    assert (running.live["spec"]["entrypoint"], running.record.approved) == ("python second.py", "")


def test_a_rejected_successor_deletes_nothing(running):
    running.answers.pods = DryRun(Admission.REJECTED, "no privileged pods")
    plan = running.settle(training("python other.py"), interrupt=True)
    assert "no privileged pods" in plan.blocks[0].problem.cause
    assert running.live["spec"]["entrypoint"] == "python train.py"


def test_a_blocked_change_does_not_stop_healing(shop):
    shop.answers.objects = DryRun(Admission.REJECTED, "denied by policy")
    del shop.bodies[WORKLOAD_KINDS[shop.kind]]
    assert shop.settle(edited(), continuous=True).blocks[0].reason is Reason.PREFLIGHT
    assert "shop:app" in shop.live["spec"]["serveConfigV2"]


def test_a_repair_makes_a_lost_service_again_and_undoes_no_edit(shop):
    shop.edit({"spec": {"serveConfigV2": edited()["spec"]["serveConfigV2"]}})
    assert shop.plan(service(), plan_workload_repair, continuous=True) == []
    del shop.bodies[WORKLOAD_KINDS[shop.kind]]
    steps = shop.plan(edited(), plan_workload_repair, continuous=True)
    assert MAIN not in {step.lane for step in steps}
    shop.take(steps)
    assert "shop:app" in shop.live["spec"]["serveConfigV2"]


def test_a_new_cluster_is_checked_for_references_nodes_and_quota():
    shop = Stored()
    shop.answers.lists[QUOTA] = [{"metadata": {"name": "small"}, "spec": {"hard": {"pods": "2"}}}]
    plan = shop.plan(service(group(nodeSelector={"gpu": "yes"}, imagePullSecrets=[{"name": "absent"}])))
    said = " ".join(each.cause for each in plan.warnings)
    for text in ("Secret absent, which does not exist", "no label gpu=yes", "small is too small for pods"):
        assert text in said


def test_an_ignored_field_keeps_its_live_value_through_an_edit():
    shop, ignoring = Stored(), {"raysync.dev/ignore-fields": "spec.rayClusterDeletionDelaySeconds"}
    shop.settle(service(annotations=ignoring))
    shop.edit({"spec": {"rayClusterDeletionDelaySeconds": 5}})
    shop.settle(edited(annotations=ignoring))
    assert "shop:v2" in shop.live["spec"]["serveConfigV2"]
    assert shop.live["spec"]["rayClusterDeletionDelaySeconds"] == 5


@pytest.fixture
def admitted():
    shop = Stored()
    shop.settle(service(labels=QUEUED))
    shop.edit({"spec": {"rayClusterConfig": {"suspend": True}}})
    assert shop.settle(service(labels=QUEUED)).suspension.queue == "team"
    added = {"metadata": {"labels": {"kueue.x-k8s.io/podset": "head"}}, "spec": {"nodeSelector": {"pool": "spot"}}}
    shop.edit({"spec": {"rayClusterConfig": {"suspend": False, "headGroupSpec": {"template": added}}}})
    return shop


def test_kueues_additions_are_no_drift_and_outlive_an_edit_in_place(admitted):
    config = admitted.live["spec"]["rayClusterConfig"]
    assert admitted.plan(service(labels=QUEUED)).action is Action.NONE
    admitted.settle(edited(labels=QUEUED))
    assert {"suspend": False} | admitted.live["spec"]["rayClusterConfig"] == config


def test_a_new_container_sends_a_service_back_to_its_queue(admitted):
    bigger = service(group(replicas=1, memory="2Gi"), labels=QUEUED)
    effect = admitted.plan(bigger).effect
    assert effect.consequence is Consequence.STOP and "waits in its queue again" in effect.summary
    admitted.settle(bigger)
    config = admitted.live["spec"]["rayClusterConfig"]
    assert config["suspend"] and "nodeSelector" not in config["headGroupSpec"]["template"]["spec"]


def test_a_new_queue_makes_an_admitted_service_again(admitted):
    uid = admitted.live["metadata"]["uid"]
    admitted.settle(service(labels={"kueue.x-k8s.io/queue-name": "other"}))
    assert admitted.live["metadata"]["uid"] != uid


@pytest.mark.parametrize(
    ("damage", "remedy"),
    [
        ({"format": 2}, "Upgrade raysync"),
        ({"memory": []}, "kubectl delete secret"),
        ({"target": {"metadata": {"name": "other"}}}, "kubectl delete secret"),
        ({"target": {"spec": {"rayClusterConfig": {"workerGroupSpecs": [7]}}}}, "kubectl delete secret"),
    ],
)
def test_a_record_that_cannot_be_read_blocks_every_write(shop, damage, remedy):
    shop.edit({"data": packed(patched(unpacked(shop.bodies[WORKLOAD_RECORD]), damage))}, WORKLOAD_RECORD)
    assert isinstance(shop.record, UnreadableWorkloadRecord)
    for plan in (shop.plan(edited()), shop.plan(None, prune=True, interrupt=True)):
        assert remedy in plan.blocks[0].problem.remedy and not plan.steps


def test_a_cluster_with_its_parents_labels_is_not_the_apps():
    origin = {"ray.io/originated-from-crd": "RayService", "ray.io/originated-from-cr-name": "shop"}
    metadata = {"name": "shop-abcde", "namespace": "ray", "uid": "1", "resourceVersion": "1"}
    snapshot, child = Snapshot(), {"metadata": metadata | {"labels": OWNER.labels | origin}}
    snapshot.put(RAYCLUSTER, Key("ray", "shop-abcde"), item_from(RAYCLUSTER, child))
    assert snapshot.clusters_of(OWNER) == set()
    assert list(snapshot.observe_workload(WorkloadKind.SERVICE, KEY).children) == ["shop-abcde"]


def test_a_run_ends_only_the_work_that_its_plan_showed(running):
    now = running.plan(training("python other.py"), interrupt=True)
    assert unshown_work(now, now) is None
    assert "which the plan did not show" in unshown_work(replace(now, ends={}), now).cause


@pytest.mark.parametrize("manifest", [training("python other.py"), None], ids=["edit", "prune"])
def test_a_blocked_plan_names_the_work_at_stake_and_agrees_to_no_end_of_it(running, manifest):
    blocked, interrupting = (running.plan(manifest, prune=True, interrupt=flag) for flag in (False, True))
    assert "at stake: the running job shop" in [line.text.strip() for line in workload_lines(blocked)]
    assert "did not show" in ShownWorkload.of(blocked).excess(interrupting)
    assert unshown_work(replace(blocked, ends={}), blocked) is None


@pytest.mark.parametrize("manifest", [training(), training("python other.py"), None], ids=["same", "edit", "departed"])
def test_sync_deletes_no_job_for_a_rerun_that_kubernetes_would_reject(running, manifest):
    uid = running.live["metadata"]["uid"]
    running.annotate_record("rerun", f"again interrupts {uid}")
    running.answers.objects = DryRun(Admission.REJECTED, "denied by policy")
    plan = running.settle(manifest, continuous=True)
    assert running.live["metadata"]["uid"] == uid
    assert "denied by policy" in plan.blocks[0].problem.cause


def test_a_job_that_leaves_the_source_before_it_has_started_does_not_start():
    stored = Stored(WorkloadKind.JOB)
    stored.settle(job(name="shop", clusterSelector={"ray.io/cluster": "ray"}), continuous=True)
    stored.answers.lists[RAYCLUSTER] = [{"metadata": {"name": "ray"}}]
    assert stored.plan(None, plan_workload_repair, continuous=True)[1:] == []
    assert stored.settle(None, continuous=True).action is Action.ORPHAN
    assert not stored.live


def test_a_held_job_that_leaves_the_source_is_not_released():
    stored = Stored(WorkloadKind.JOB)
    stored.take(stored.plan(training()).steps)
    stored.settle(None, continuous=True)
    assert stored.live["spec"]["suspend"]


def test_a_job_that_has_left_the_source_still_runs_for_a_rerun(running):
    uid = running.live["metadata"]["uid"]
    running.annotate_record("rerun", f"again interrupts {uid}")
    running.settle(None, continuous=True)
    assert running.live["metadata"]["uid"] != uid and not running.live["spec"]["suspend"]


@pytest.mark.parametrize(
    ("deadline", "deployment", "consequence", "needs_consent"),
    [
        ("preRunningDeadlineSeconds", "Waiting", Consequence.STOP, True),
        ("preRunningDeadlineSeconds", "Initializing", Consequence.STOP, False),
        ("preRunningDeadlineSeconds", "Running", Consequence.IN_PLACE, False),
        ("activeDeadlineSeconds", "Initializing", Consequence.STOP, False),
    ],
)
def test_a_deadline_that_has_passed_is_planned_as_the_jobs_end(
    running, deadline, deployment, consequence, needs_consent
):
    running.edit({"status": {"jobDeploymentStatus": deployment, "startTime": "2025-12-31T00:00:00Z"}})
    plan = running.plan(training(**{deadline: 60}))
    assert (plan.effect.consequence, bool(plan.blocks)) == (consequence, needs_consent)


def test_a_spec_that_never_started_does_not_start_while_its_successor_is_blocked():
    stored, selecting = Stored(WorkloadKind.JOB), {"name": "shop", "clusterSelector": {"ray.io/cluster": "ray"}}
    stored.settle(job(entrypoint="python wrong.py", **selecting), continuous=True)
    stored.answers.lists[RAYCLUSTER] = [{"metadata": {"name": "ray"}}]
    stored.answers.objects = DryRun(Admission.REJECTED, "denied by policy")
    stored.take(stored.plan(job(**selecting), plan_workload_repair, continuous=True))
    assert stored.settle(job(**selecting), continuous=True).blocks
    assert not stored.live


@pytest.mark.parametrize("manifest", [training("python other.py"), None], ids=["edit", "prune"])
def test_deleting_a_failed_job_that_ray_may_still_run_is_warned_of(running, manifest):
    running.edit({"status": {"jobDeploymentStatus": "Failed", "reason": "SubmissionFailed"}})
    plan = running.plan(manifest, prune=True)
    assert "Ray may still be running it" in " ".join(each.cause for each in plan.warnings)
    assert not plan.blocks and "nothing of it is running" not in plan.effect.summary
