"""A user of raysync in a simulated world: commits, plans and applies, and takes the plans' steps with no server."""

from datetime import timedelta
from itertools import count

from raysync.document import Document, Revision, Source
from raysync.drivers.planning import plan_cluster
from raysync.engine.ray_memory import RayMemory
from raysync.plan.budget import DeletionBudget
from raysync.plan.desired import DesiredCluster, desired_clusters
from raysync.plan.lookups import Admission, DryRun
from raysync.plan.options import Options
from raysync.plan.steps import Stage, Verb
from raysync.problems import errors_in
from raysync.spec import Key, load
from raysync.state import labels
from raysync.state.drain import DrainAnswer, RayletState
from raysync.state.kinds import NODE, POD, RAYCLUSTER, RECORD
from raysync.state.labels import Owner
from raysync.state.record import record_name
from raysync.values import replace
from tests.support.simulated_kubernetes import Conflict, SimulatedKubernetes
from tests.support.simulated_operator import SimulatedOperator
from tests.support.simulated_ray import SimulatedRay

KEY = Key("ml", "ray")
OPTIONS = Options(Owner("prod", "ml"), "ml")
_ROOMY_NODE = {"metadata": {"name": "node"}, "status": {"allocatable": {"cpu": "64", "memory": "1Ti"}}}


def _of_ray(name):
    return property(lambda sim: getattr(sim.ray, name), lambda sim, value: setattr(sim.ray, name, value))


class BeyondThePlan(AssertionError):
    """apply stops and asks for a new plan, since going on would delete more than its first one showed."""


class _Overtaken(Exception):
    """The operator changed what a step was planned from, so raysync plans again."""


class Simulator:
    """With the driver "kuberay", the CRD is served and an operator runs. Given a random.Random, that operator lags."""

    busy, jobs, answer, questions = map(_of_ray, ("busy", "jobs", "answer", "questions"))

    def __init__(self, driver="direct", lag=None):
        self.ray = SimulatedRay(lambda: self._snapshot.observe(KEY).pods)
        self.forget()
        self.kubernetes = SimulatedKubernetes(on_pod_end=self.ray.pod_ended, on_pod_doomed=self.ray.pod_deleted)
        self.operator = SimulatedOperator(self.kubernetes, lag) if driver == "kuberay" else None
        self.admit = lambda pod: DryRun(Admission.ADMITTED)
        self.admit_service = lambda service: DryRun(Admission.ADMITTED)
        self.refuses = lambda pod: False  # As a full quota does: only when raysync really creates the pod.
        self.deleted = self.kubernetes.deleted
        self.looks = []  # A pod's name for each time that raysync has looked inside it.
        self.desired, self.cordoned_nodes = None, {}
        self._snapshot, self._ids = self.kubernetes.snapshot, count(1)

    # What a user does.

    def commit(self, *manifests):
        self.desired = load(Source(tuple(Document(each, "ray.yaml") for each in manifests)), KEY.namespace)
        assert not errors_in(self.desired.problems), self.desired.problems
        return self

    def plan(self, key=KEY, **flags):
        options = replace(OPTIONS, **flags)
        records = {each.key: each for each in self._snapshot.records()}
        found = desired_clusters(self.desired, Revision(), self._snapshot.clusters_of(options.owner), records, options)
        observed = replace(self._snapshot.observe(key), cordoned_nodes=self.cordoned_nodes)
        return plan_cluster(found.get(key) or DesiredCluster(key), observed, options, self)

    def round(self, **flags):
        plan = self.plan(**flags)
        list(self._take_all(plan))
        return plan

    def drain(self, **flags):
        """Asks Ray what the next plan would, and takes none of its other steps."""
        for step in in_order(self.plan(**flags)):
            if step.stage in (Stage.NOTE_DRAIN, Stage.DRAIN):
                self.take(step)
        return self

    def rounds(self, tick=None, **flags):
        """Yields each step as it is taken, until nothing moves any more. A caller that stops early has crashed."""
        plan = self.plan(**flags)
        budget = DeletionBudget(plan.bounds, set(self.uids().values()))
        for _ in range(500):
            if objection := budget.objection(plan.steps):
                raise BeyondThePlan(objection.cause)
            taken = []
            stale = False
            try:
                for step in self._take_all(plan):
                    taken.append(step)
                    yield step
            except _Overtaken:
                stale = True
            budget.spend(taken)
            if not stale and (not plan.pending or not ((tick or self.tick)() or taken or plan.recheck_seconds)):
                return
            plan = self.plan(**flags)
        raise AssertionError(f"apply does not come to rest: {plan.pending}")

    def apply(self, **flags):
        """Returns the plan that is left afterwards."""
        list(self.rounds(**flags))
        self.settle()
        return self.plan(**flags)

    def up(self, manifest, **flags):
        left = self.commit(manifest).apply(**flags)
        assert not left.changed
        assert left.ready
        self.deleted.clear()
        return self.uids()

    def forget(self):
        """As a new raysync process has."""
        self.memory = RayMemory(lambda: self.ray.seconds)

    def approve(self):
        name = Key(KEY.namespace, record_name(KEY))
        self.kubernetes.patch(RECORD, name, {"metadata": {"annotations": {labels.APPROVED: self.record.blocked.id}}})

    # What there is.

    @property
    def record(self):
        return self._snapshot.observe(KEY).record

    @property
    def raycluster(self):
        return self.kubernetes.get(RAYCLUSTER, KEY)

    def pods(self, group=None):
        return [pod for pod in self._snapshot.observe(KEY).pods if not pod.terminating and group in (None, pod.group)]

    def names(self, group=None):
        return [pod.name for pod in self.pods(group)]

    def uids(self, group=None):
        return {pod.name: pod.uid for pod in self.pods(group)}

    # What the world does.

    def take(self, step):
        """False if the step was refused."""
        kind, key = step.kind, step.key
        if order := step.drain:
            reply = self.ray.drain(order.pod, order.node_id, order.kind)
            self.memory.note_reply(order.pod.uid, order.kind, reply)
            if reply.answer is DrainAnswer.ACCEPTED:
                self.kubernetes.patch(kind, key, step.body, labels.FIELD_MANAGER)
        elif step.verb is Verb.CREATE:
            if kind == POD and self.refuses(step.body):
                return False
            self.kubernetes.create(kind, key.namespace, step.body, labels.FIELD_MANAGER)
        elif step.verb is Verb.PATCH:
            self.kubernetes.patch(kind, key, step.body, labels.FIELD_MANAGER)
        elif step.verb is Verb.APPLY:
            self.kubernetes.apply(kind, key, step.body, labels.FIELD_MANAGER)
        else:
            version = str(step.version) if step.version else None
            self.kubernetes.delete(kind, key, {"uid": step.uid, "resourceVersion": version})
        return True

    def _take_all(self, plan):
        """Yields the steps that were accepted. A conflict is the plan's own fault unless the operator has cut in."""
        overtaken = False
        for step in in_order(plan):
            if self.operator:
                writes = self.kubernetes.writes
                self.operator.maybe_cut_in()
                overtaken |= self.kubernetes.writes > writes
            try:
                accepted = self.take(step)
            except Conflict:
                if overtaken:
                    raise _Overtaken from None
                raise
            if accepted:
                yield step

    def tick(self, chosen=lambda pod: True):
        """Terminating pods end, new ones start and the operator takes a turn. Says whether anything could move."""
        self.ray.tick()
        if not self.operator:
            return self.kubernetes.run_pods(chosen)
        self.kubernetes.collect_garbage()
        pods_moved = self.kubernetes.run_pods(chosen)
        return self.operator.take_turn() or pods_moved

    def settle(self):
        """Ticks until nothing moves."""
        assert any(not self.tick() for _ in range(100)), "the cluster does not come to rest"

    def set_state(self, name, fault):
        self.kubernetes.set_pod_state(Key(KEY.namespace, name), fault)

    def evict(self, name):
        self.kubernetes.evict(Key(KEY.namespace, name))

    def lose(self, name):
        self.kubernetes.remove(POD, Key(KEY.namespace, name))

    def lose_record(self):
        self.kubernetes.remove(RECORD, Key(KEY.namespace, record_name(KEY)))

    # The planner's Lookups.

    def activity(self, head, cluster):
        return self.memory.look(head.uid, self.ray.activity)

    def raylets(self, pods, max_age):
        return {pod.uid: self._raylet(pod, max_age) for pod in pods}

    def _raylet(self, pod, max_age):
        known = self.memory.raylet(pod.uid, max_age)
        if known and known.state is RayletState.RUNNING:
            return known
        self.looks.append(pod.name)
        found = self.ray.raylet(pod)
        if found.state is not RayletState.UNREACHABLE:
            self.memory.note_raylet(pod.uid, found)
        return found

    def drain_refusal(self, pod):
        return self.memory.refusal(pod.uid)

    def dry_write(self, step):
        return ""

    def dry_create(self, kind, body, likeness):
        return self.admit_service(body)

    def admitted(self, step):
        return self.kubernetes.patched(step.kind, step.key, step.body)

    def dry_run(self, pod, likeness):
        return self.admit(pod)

    def get(self, kind, key):
        return self._snapshot.find(kind, key)

    def listing(self, kind, namespace="", selector="", cache_key=None, fields=""):
        return [_ROOMY_NODE] if kind == NODE else []

    def serves(self, kind):
        return kind == RAYCLUSTER and self.operator is not None

    def crd_release(self):
        return self.operator.release

    def new_id(self):
        return f"id-{next(self._ids)}"

    def new_token(self):
        return "token"

    def now(self):
        return self.kubernetes.now + timedelta(seconds=self.ray.seconds)


def in_order(plan):
    return sorted(plan.steps, key=lambda step: step.stage)
