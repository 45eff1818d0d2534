"""The state and causes of a RayService or RayJob, from what the operator says of it."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta

import pytest

from raysync.document import Revision
from raysync.drivers.rayjob.spec import run_digest
from raysync.health.assess_workload import assess_workload
from raysync.health.model import Code, GroupHealth, Health, State, Status, cause
from raysync.health.workload_evidence import WorkloadEvidence
from raysync.masking import remember_secret
from raysync.operations.status import all_ready
from raysync.plan.lookups import Forbidden
from raysync.report.health_text import status_lines
from raysync.spec.model import HEAD, Key, WorkloadKind
from raysync.spec.workload import canonical_workload, workload_from
from raysync.state.kinds import RAYCLUSTER
from raysync.state.labels import Owner
from raysync.state.rayjob import HELD, Rerun
from raysync.state.record import Driver, Request
from raysync.state.snapshot import ObservedCluster, ObservedWorkload, object_from
from raysync.state.workload_record import WorkloadRecord
from raysync.status.job_log import last_lines
from raysync.values import replace
from tests.support.replay import last
from tests.support.workloads import job, service

NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
QUEUE = {"kueue.x-k8s.io/queue-name": "gpus"}
RUNNING = {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING", "rayClusterName": "a", "jobId": "id"}
SERVING = {
    "observedGeneration": 1,
    "numServeEndpoints": 1,
    "activeServiceStatus": {"rayClusterName": "a", "applicationStatuses": {"shop": {"status": "RUNNING"}}},
}


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).isoformat()


class Scene:
    """One workload that was created and last edited a minute ago. It answers the lookups too."""

    def __init__(self, manifest, status=None):
        self.kind, self.key = WorkloadKind(manifest["kind"]), Key("team", manifest["metadata"]["name"])
        self.manifest, self.live = canonical_workload(manifest, "team"), deepcopy(manifest)
        edit = {"manager": "raysync", "time": ago(60), "fieldsV1": {"f:spec": {"f:suspend": {}}}}
        stamps = {"uid": "uid", "resourceVersion": "1", "generation": 1, "creationTimestamp": ago(60)}
        self.live["metadata"] |= stamps | {"namespace": "team", "managedFields": [edit]}
        if status:
            self.live["status"] = deepcopy(status)
        self.record, self.children, self.told, self.submitter_pods = {}, {}, [], []
        self.services, self.child_objects = {}, {}

    def health(self, is_listed=True):
        record = WorkloadRecord(self.kind, self.key, Owner("app", "team"), Revision(), self.manifest, **self.record)
        children = {
            name: ObservedCluster(objects=((RAYCLUSTER, object_from(body)),))
            for name, body in self.child_objects.items()
        }
        observed = ObservedWorkload(record, self.live and object_from(deepcopy(self.live)), children)
        return assess_workload(WorkloadEvidence(self.kind, self.key, observed, self, self, is_listed))

    def remembering(self, **run):
        return {"memory": {"run": {"digest": run_digest(workload_from(self.manifest)), **run}}}

    def get(self, _kind, key):
        return self.services.get(key.name)

    def pods(self, _cluster):
        return []

    def verdict(self):
        health = self.health()
        return health.state, [each.code for each in health.all_causes]

    def text(self):
        return "\n".join(map(str, status_lines(Status(NOW, (), workloads=(self.health(),)))))

    def event(self, seconds_ago, reason, message="", subject=None):
        subject = subject or {"uid": "uid"}
        self.told.append(
            {"involvedObject": subject, "reason": reason, "message": message, "eventTime": ago(seconds_ago)}
        )
        return self

    def break_cluster(self, name, group):
        found = replace(cause(Code.IMAGE_PULL, "no image", final=True), groups=(group,))
        groups = (GroupHealth(HEAD, 1, 0, 0),)
        self.children[name] = Health(Key("team", name), Driver.KUBERAY, State.DEGRADED, groups=groups, causes=(found,))
        return self

    def now(self):
        return NOW

    def serves(self, _kind):
        return False

    def operator_known(self, _namespace):
        return False

    def examine_child(self, cluster, **_):
        return self.children.get(cluster.name)

    def events(self, _namespace):
        if self.told is None:
            raise Forbidden
        return self.told

    def submitters(self, _rayjob):
        return self.submitter_pods

    def log(self, *_):
        return "ConnectionError: cannot reach the dashboard"


@pytest.mark.parametrize(
    ("status", "state", "codes"),
    [
        ({"jobDeploymentStatus": "Initializing"}, "progressing", ["starting"]),
        ({"jobDeploymentStatus": "Waiting"}, "progressing", ["waiting-for-submission"]),
        (RUNNING | {"jobStatus": "PENDING"}, "progressing", ["starting"]),
        (RUNNING, "running", []),
        (RUNNING | {"jobStatus": "FAILED"}, "progressing", ["starting"]),
        ({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}, "succeeded", []),
        ({"jobDeploymentStatus": "Complete", "jobStatus": "STOPPED"}, "failed", ["job-failed"]),
        ({"jobDeploymentStatus": "Failed"}, "failed", ["job-failed"]),
        ({"jobDeploymentStatus": "ValidationFailed"}, "failed", ["invalid-spec"]),
        (None, "degraded", ["no-operator"]),
    ],
)
def test_only_a_job_that_runs_or_has_succeeded_passes_the_check(status, state, codes):
    scene = Scene(job(), status)
    assert scene.verdict() == (state, codes)
    assert all_ready(Status(NOW, (), workloads=(scene.health(),))) == (state in ("running", "succeeded"))


@pytest.mark.parametrize(
    ("run", "state", "codes"),
    [
        ({"phase": "ended", "outcome": "succeeded"}, "succeeded", []),
        ({"phase": "ended", "outcome": "failed"}, "failed", ["job-failed"]),
        ({"phase": "released"}, "unknown", ["outcome-unknown"]),
        ({"phase": "held"}, "degraded", ["not-created"]),
    ],
)
def test_a_job_that_is_gone_is_judged_by_its_record(run, state, codes):
    scene = Scene(job())
    scene.live, scene.record = None, scene.remembering(**run)
    assert scene.verdict() == (state, codes)


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize(("run", "record"), [({"digest": "earlier"}, {}), ({}, {"rerun": "1"})])
def test_an_earlier_success_does_not_pass_for_a_run_that_is_due(run, record, is_gone):
    scene = Scene(job(), {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"})
    scene.record = scene.remembering(phase="ended", outcome="succeeded", **run) | record
    if is_gone:
        scene.live = None
    assert scene.verdict() == ("progressing", ["starting"])


def test_a_rerun_that_interrupts_is_not_due_once_it_runs():
    scene = Scene(job(), RUNNING)
    scene.record = scene.remembering(phase="released", rerun="1") | {"rerun": Rerun("1", "old").text}
    assert scene.health().notes == ()


def test_a_job_that_is_not_created_for_want_of_its_cluster_says_so():
    scene = Scene(job(clusterSelector={"ray.io/cluster": "typo"}))
    scene.live = None
    assert scene.verdict() == ("degraded", ["no-cluster"])


def test_a_job_that_may_not_be_read_is_not_said_to_have_vanished():
    scene = Scene(job())
    scene.live, scene.record = None, scene.remembering(phase="released")
    health = scene.health(is_listed=False)
    assert (health.state, health.causes, health.notes) == ("unknown", (), ("not seen: the RayJob itself",))


def test_a_suspended_job_is_told_apart_by_who_suspended_it():
    suspended = {"jobDeploymentStatus": "Suspended"}
    assert Scene(job(suspend=True), suspended).verdict() == ("suspended", [])
    queued = Scene(job(suspend=True, labels=QUEUE), suspended).event(5, "Stopped", "Preempted")
    assert queued.verdict() == ("queued", ["queued"])
    assert "it waits in the Kueue queue gpus\n        | Preempted" in queued.text()
    held = Scene(job(annotations={HELD: "before-start"}), suspended)
    held.live["spec"]["suspend"] = True
    assert "raysync has yet to release it" in held.text()


def test_a_service_whose_cluster_kueue_holds_is_queued():
    scene = Scene(service(labels=QUEUE, cluster_fields={"suspend": True}), {"observedGeneration": 1})
    assert scene.verdict() == ("queued", ["queued"])


def test_a_pause_a_blocked_change_and_a_rerun_that_waits_are_shown():
    scene = Scene(job(), RUNNING)
    asked = {"paused": "ann", "blocked": Request("id", "busy", "it runs"), "rerun": "1"}
    scene.record = asked | scene.remembering(phase="released")
    for words in ("running, paused", "blocked change: it runs", "approve rayjob/team/train", "another run is due"):
        assert words in scene.text()


def test_a_failed_submission_shows_the_submitters_last_words():
    scene = Scene(job(), {"jobDeploymentStatus": "Failed", "reason": "SubmissionFailed"})
    ended = {"name": "submit", "state": {"terminated": {"exitCode": 1, "reason": "Error"}}}
    metadata = {"name": "train-x", "namespace": "team", "uid": "pod", "resourceVersion": "1"}
    spec = {"nodeName": "node", "containers": [{"name": "submit"}]}
    scene.submitter_pods = [{"metadata": metadata, "spec": spec, "status": {"containerStatuses": [ended]}}]
    assert scene.verdict() == ("failed", ["job-failed", "crash"])
    assert "cannot reach the dashboard" in scene.text()


def test_a_submitter_that_a_quota_refuses_is_the_cause_although_no_pod_exists():
    scene = Scene(job(), RUNNING | {"jobStatus": ""})
    scene.event(5, "FailedCreate", "exceeded quota: budget", {"kind": "Job", "name": "train", "uid": "batch"})
    assert scene.verdict() == ("degraded", ["quota"])


def test_an_incremental_upgrade_shows_each_clusters_share_and_still_passes():
    status = deepcopy(SERVING) | {"pendingServiceStatus": {"rayClusterName": "b", "trafficRoutedPercent": 30}}
    status["activeServiceStatus"]["trafficRoutedPercent"] = 70
    scene = Scene(service(upgradeStrategy={"type": "NewClusterWithIncrementalUpgrade"}), status)
    assert scene.verdict() == ("serving", [])
    for words in ("in steps", "(active, 70% of the traffic)", "(pending, 30% of the traffic)", "shop is RUNNING"):
        assert words in scene.text()


def test_a_service_that_has_lost_its_endpoints_is_degraded():
    assert Scene(service(), SERVING | {"numServeEndpoints": 0}).verdict() == ("degraded", ["not-serving"])


def test_a_rejection_counts_only_until_the_operator_has_accepted_an_edit():
    conditions = [{"type": "Ready", "status": "False", "reason": "ValidationFailed", "message": "bad"}]
    assert Scene(service(), {"conditions": conditions}).verdict() == ("degraded", ["invalid-spec"])
    assert Scene(service(), {"conditions": conditions, "observedGeneration": 1}).verdict()[0] == "progressing"


def test_an_older_operators_rejection_is_read_from_its_event():
    assert Scene(service()).event(30, "InvalidRayServiceSpec").verdict() == ("degraded", ["invalid-spec"])


def test_a_config_that_serve_refuses_is_a_fault_until_an_edit_or_a_success():
    refusal = "FailedToUpdateServeApplications", "UpdateDeployments fail: 400 Bad Request"
    assert Scene(service(), SERVING).event(30, *refusal).verdict() == ("degraded", ["operator-refused"])
    for scene in (
        Scene(service(), SERVING).event(90, *refusal),
        Scene(service(), SERVING).event(30, *refusal).event(20, "UpdatedServeApplications"),
        Scene(service(), SERVING).event(30, refusal[0], "connection refused"),
    ):
        assert scene.verdict() == ("serving", [])


def test_events_that_may_not_be_read_are_named_in_a_note():
    scene = Scene(service(), SERVING)
    scene.told = None
    assert scene.health().notes == ("not seen: events",)


UPGRADING = SERVING | {"pendingServiceStatus": {"rayClusterName": "b"}}


@pytest.mark.parametrize(
    ("manifest", "status", "name", "group", "is_final"),
    [
        (service(), UPGRADING, "b", "workers", True),
        (service(), UPGRADING | {"observedGeneration": 0}, "b", HEAD, False),
        (service(), UPGRADING, "a", HEAD, False),
        (service(), SERVING, "a", HEAD, True),
        (service(), SERVING, "a", "workers", False),
        (job(), {"jobDeploymentStatus": "Initializing", "rayClusterName": "a"}, "a", "workers", True),
        (job(), RUNNING, "a", "workers", False),
    ],
)
def test_a_clusters_fault_is_final_only_where_the_workload_needs_that_pod(manifest, status, name, group, is_final):
    health = Scene(manifest, status).break_cluster(name, group).health()
    (found,) = [each for each in health.all_causes if each.is_fault]
    assert (health.state, found.final) == ("degraded", is_final)
    assert found.summary.startswith(f"cluster {name}: ")


def test_a_services_worker_without_a_replica_is_no_fault():
    frame = last("workers", "not-ready").later(600)
    assert frame.cause().is_fault
    probe = {"exec": {"command": ["bash", "-c", "wget -q -O- http://localhost:8000/-/healthz | grep success"]}}
    frame.pod("not-ready")["spec"]["containers"][0]["readinessProbe"] = probe
    assert (frame.cause().code, frame.cause().is_fault) == ("no-serve-replica", False)


def test_a_log_keeps_its_last_lines_and_a_progress_bars_last_state():
    log = "early\n" * 100_000 + "  indented\r\n10%\r50%\r100%\n\n" + "x" * 1000
    lines = last_lines(log)
    assert (len(lines), lines[-3:]) == (20, ("  indented", "100%", "x" * 400 + "..."))


def test_a_secret_is_masked_before_its_line_is_cut():
    remember_secret("correct-horse-battery")
    assert "correct" not in last_lines("x " * 195 + "correct-horse-battery")[0]


def test_an_ignored_edit_to_the_serve_service_is_shown_although_that_service_is_in_no_list():
    manifest = service(serveService={"spec": {"type": "LoadBalancer"}})
    scene = Scene(manifest, SERVING)
    stamps = {"uid": "other", "resourceVersion": "1"}
    scene.child_objects["a"] = {"metadata": {"name": "a", **stamps}, "spec": manifest["spec"]["rayClusterConfig"]}
    scene.services["shop-serve-svc"] = object_from({"metadata": stamps, "spec": {"type": "ClusterIP"}})
    (ignored,) = scene.health().service.not_live
    assert "shop-serve-svc, which differs from Git in spec.type" in ignored.cause
