"""One RayJob in a simulated world: the real planner and executor, and an operator that moves only when told to."""

from contextlib import closing, suppress

from raysync.document import Document, Revision, Source
from raysync.drivers.workload_planning import plan_workload
from raysync.engine.executor import Executor
from raysync.kube.errors import ApiError, LeaseLost
from raysync.plan.steps import Verb
from raysync.plan.workload.desired import DesiredWorkload
from raysync.problems import errors_in
from raysync.spec import Key, load
from raysync.spec.model import WorkloadKind
from raysync.state import labels
from raysync.state.kinds import RAYJOB, WORKLOAD_RECORD
from raysync.state.rayjob import run_in
from raysync.state.workload_record import workload_record_name
from raysync.values import replace
from tests.support.simulated_kubernetes import Conflict
from tests.support.simulator import OPTIONS, Simulator

KEY = Key("ml", "train")
RECORD_KEY = Key("ml", workload_record_name(WorkloadKind.JOB, KEY))
ENDINGS = {"SUCCEEDED": "Complete", "STOPPED": "Complete", "FAILED": "Failed"}


def refusal(status):
    return ApiError(status, b'{"kind": "Status", "message": "no"}', "write")


class JobSimulator:
    def __init__(self):
        self.lookups = Simulator(driver="kuberay")
        self.lookups.admitted = lambda step: None
        self.kubernetes = self.lookups.kubernetes
        # The RayJob as it was each time the operator submitted it.
        self.runs = []
        self.restarts = 0
        # Takes a step and the function that would make its write.
        self.disturb = lambda step, write: write()
        self.wanted, self._unseen_uid = None, None

    # What a user does.

    def commit(self, manifest):
        self.wanted = None
        if manifest:
            desired = load(Source((Document(manifest, "job.yaml"),)), KEY.namespace, manage=["RayJob"])
            assert not errors_in(desired.problems), desired.problems
            (self.wanted,) = desired.workloads
        return self

    def plan(self, **flags):
        observed = self.kubernetes.snapshot.observe_workload(WorkloadKind.JOB, KEY)
        if observed.departed and observed.departed.uid == self._unseen_uid:
            observed = replace(observed, departed=None)
        desired = DesiredWorkload(WorkloadKind.JOB, KEY, Revision(), self.wanted, departed=not self.wanted)
        return plan_workload(desired, observed, replace(OPTIONS, **flags), self.lookups)

    def round(self, **flags):
        plan = self.plan(**flags)
        with closing(Executor(lambda step: self.disturb(step, lambda: self._write(step)), 1)) as executor:
            try:
                executor.run(plan.steps)
            except LeaseLost:
                self.restart()
        return plan

    def apply(self, **flags):
        """Returns the plan that is left afterwards."""
        for _ in range(20):
            plan = self.round(**flags)
            if not self.finalize() and not plan.steps:
                return plan
        raise AssertionError(f"it does not come to rest: {plan.steps}")

    def up(self, manifest, ends_as=None):
        self.commit(manifest).apply()
        self.operate()
        if ends_as:
            self.end(ends_as)
        self.apply()
        return self

    def restart(self):
        """raysync forgets what only its watch has told it."""
        self.restarts += 1
        departed = self.kubernetes.snapshot.observe_workload(WorkloadKind.JOB, KEY).departed
        self._unseen_uid = departed and departed.uid

    def rerun(self, text):
        self.kubernetes.patch(WORKLOAD_RECORD, RECORD_KEY, {"metadata": {"annotations": {labels.RERUN: text}}})

    def lose_record(self):
        self.kubernetes.remove(WORKLOAD_RECORD, RECORD_KEY)

    def delete(self):
        """The operator's finalizer holds a RayJob that it has seen."""
        if "status" in self.live:
            self.patch({"metadata": {"deletionTimestamp": "2025-01-01T00:04:00Z"}})
        else:
            self.kubernetes.remove(RAYJOB, KEY)

    def vanish(self):
        self.delete()
        self.finalize()

    # What the operator does.

    def operate(self):
        live = self.live
        if not live or self.finalize():
            return
        deployment = live.get("status", {}).get("jobDeploymentStatus")
        if live["spec"].get("suspend") and deployment not in ENDINGS.values():
            assert live["spec"].get("shutdownAfterJobFinishes") and "clusterSelector" not in live["spec"]
            self.set_status(jobDeploymentStatus="Suspended", jobStatus=None)
        elif deployment in (None, "Suspended", "Initializing"):
            self.runs.append(live)
            self.set_status(jobDeploymentStatus="Running", jobStatus="RUNNING", startTime="2025-01-01T00:00:00Z")

    def end(self, ray_status):
        if self.is_running:
            self.set_status(jobDeploymentStatus=ENDINGS[ray_status], jobStatus=ray_status)

    def finalize(self):
        terminating = bool(self.live and "deletionTimestamp" in self.live["metadata"])
        if terminating:
            self.kubernetes.remove(RAYJOB, KEY)
        return terminating

    def set_status(self, **status):
        self.patch({"status": status})

    def patch(self, patch):
        self.kubernetes.patch(RAYJOB, KEY, patch)

    # What there is.

    @property
    def live(self):
        return self.kubernetes.get(RAYJOB, KEY)

    @property
    def uid(self):
        return self.live and self.live["metadata"]["uid"]

    @property
    def is_running(self):
        return bool(self.live) and self.live.get("status", {}).get("jobDeploymentStatus") == "Running"

    @property
    def run(self):
        record = self.kubernetes.snapshot.observe_workload(WorkloadKind.JOB, KEY).record
        return record and run_in(record.memory)

    def _write(self, step):
        with suppress(Conflict):
            if step.verb is Verb.CREATE:
                return self.kubernetes.create(step.kind, step.key.namespace, step.body)
            if step.verb is Verb.PATCH:
                return self.kubernetes.patch(step.kind, step.key, step.body)
            expected = {"uid": step.uid} | ({"resourceVersion": str(step.version)} if step.version else {})
            self.kubernetes.patched(step.kind, step.key, {"metadata": expected})
            return self.delete() if step.kind == RAYJOB else self.kubernetes.remove(step.kind, step.key)
        raise refusal(409)
