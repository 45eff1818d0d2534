"""Kubernetes and Ray in memory: answers the planner's questions, takes its steps, and lets pods start and end."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import count

from raysync.document import Document, Revision, Source
from raysync.drivers.planning import plan_cluster
from raysync.plan.budget import DeletionBudget
from raysync.plan.desired import DesiredCluster, desired_clusters
from raysync.plan.lookups import Admission, DryRun
from raysync.plan.options import Options
from raysync.plan.steps import Verb
from raysync.problems import errors_in
from raysync.spec import HEAD, Key, load
from raysync.state import labels
from raysync.state.activity import Activity, Answer, RayNode
from raysync.state.kinds import NODE, POD, RECORD
from raysync.state.labels import Owner
from raysync.state.record import record_name
from raysync.state.snapshot import Snapshot, item_from

KEY = Key("ml", "ray")
OPTIONS = Options(Owner("prod", "ml"), "ml")
_ROOMY_NODE = {"metadata": {"name": "node"}, "status": {"allocatable": {"cpu": "64", "memory": "1Ti"}}}
_RUNNING = {"running": {}}
# The phase, the Ray container's state and the readiness that each fault leads to.
_STATES = {
    None: ("Running", _RUNNING, True),
    "not-ready": ("Running", _RUNNING, False),
    "crash": ("Running", {"waiting": {"reason": "CrashLoopBackOff"}}, False),
    "image-pull": ("Pending", {"waiting": {"reason": "ImagePullBackOff"}}, False),
}


class Simulator:
    def __init__(self):
        self.busy = set()  # Names of the pods that hold an actor.
        self.jobs = []
        self.answer = Answer.KNOWN
        self.questions = 0
        self.admit = lambda pod: DryRun(Admission.ADMITTED)
        self.refuses = lambda pod: False  # As a full quota does: only when the pod is really created.
        self.deleted = []  # Each pod as it was when a step deleted it.
        self.desired = None
        self._snapshot, self._raw, self._numbers = Snapshot(), {}, count(1)

    # What a user does.

    def commit(self, *manifests):
        self.desired = load(Source(tuple(Document(each, "ray.yaml") for each in manifests)), KEY.namespace)
        assert not errors_in(self.desired.problems), self.desired.problems
        return self

    def plan(self, key=KEY, **flags):
        options = replace(OPTIONS, **flags)
        records = {each.key: each for each in self._snapshot.records()}
        found = desired_clusters(
            self.desired, Revision(), self._snapshot.clusters_of(options.owner), records, options, {}
        )
        return plan_cluster(found.get(key) or DesiredCluster(key), self._snapshot.live(key), options, self)

    def round(self, **flags):
        plan = self.plan(**flags)
        for step in in_order(plan):
            self.take(step)
        return plan

    def rounds(self, tick=None, **flags):
        """Yields each step as it is taken, until nothing moves any more. A caller that stops early has crashed."""
        plan = self.plan(**flags)
        budget = DeletionBudget(plan.bounds, set(self.uids().values()))
        for _ in range(500):
            assert budget.objection(plan.steps) is None
            taken = []
            for step in in_order(plan):
                if self.take(step):
                    taken.append(step)
                    yield step
            budget.spend(taken)
            if not plan.pending or not ((tick or self.tick)() or taken):
                return
            plan = self.plan(**flags)
        raise AssertionError(f"apply does not come to rest: {plan.pending}")

    def apply(self, **flags):
        """Returns the plan that is left afterwards."""
        list(self.rounds(**flags))
        self.tick()
        return self.plan(**flags)

    def up(self, manifest, **flags):
        left = self.commit(manifest).apply(**flags)
        assert not left.changed
        assert left.ready
        self.deleted.clear()
        return self.uids()

    def approve(self):
        name = Key(KEY.namespace, record_name(KEY))
        self._patch(RECORD, name, {"metadata": {"annotations": {labels.APPROVED: self.record.blocked.id}}})

    # What there is.

    @property
    def record(self):
        return self._snapshot.live(KEY).record

    def pods(self, group=None):
        return [pod for pod in self._snapshot.live(KEY).pods if not pod.terminating and group in (None, pod.group)]

    def names(self, group=None):
        return [pod.name for pod in self.pods(group)]

    def uids(self, group=None):
        return {pod.name: pod.uid for pod in self.pods(group)}

    # What Kubernetes does.

    def take(self, step):
        """False if the step was refused."""
        place = step.kind, step.key
        if step.verb is Verb.CREATE:
            assert place not in self._raw, f"{step.key} exists"
            if step.kind == POD and self.refuses(step.body):
                return False
            self._store(*place, _merged(step.body, {"metadata": {"uid": f"uid-{next(self._numbers)}"}}))
            assert sum(pod.is_head for pod in self._snapshot.live(KEY).pods) <= 1
        elif step.verb is Verb.PATCH:
            self._patch(*place, step.body)
        else:
            assert self._raw[place]["metadata"]["uid"] == step.uid
            if step.kind == POD:
                self.deleted.append(self._snapshot.get(*place))
                self._patch(*place, {"metadata": {"deletionTimestamp": "2025-01-01T00:00:00Z"}})
            else:
                self._remove(*place)
        return True

    def tick(self, chosen=lambda pod: True):
        """Terminating pods end and new ones start. Says whether there were any."""
        moving = False
        for (kind, key), raw in list(self._raw.items()):
            if kind != POD:
                continue
            pod = self._snapshot.get(kind, key)
            may_start = "status" not in raw and (pod.is_head or any(each.ray_running for each in self.pods(HEAD)))
            moving |= pod.terminating or may_start
            if pod.terminating and chosen(pod):
                self.lose(pod.name)
            elif may_start and chosen(pod):
                self.set_state(pod.name, raw["metadata"].get("annotations", {}).get("sandbox.raysync.dev/fault"))
        return moving

    def set_state(self, name, fault):
        key = Key(KEY.namespace, name)
        phase, state, ready = _STATES[fault]
        container = {"name": self._raw[POD, key]["spec"]["containers"][0]["name"], "state": state}
        conditions = [{"type": "Ready", "status": str(ready)}]
        self._patch(POD, key, {"status": {"phase": phase, "containerStatuses": [container], "conditions": conditions}})

    def evict(self, name):
        status = {"phase": "Failed", "reason": "Evicted", "containerStatuses": None, "conditions": None}
        self._patch(POD, Key(KEY.namespace, name), {"status": status})

    def lose(self, name):
        self.busy.discard(name)
        self._remove(POD, Key(KEY.namespace, name))

    def lose_record(self):
        self._remove(RECORD, Key(KEY.namespace, record_name(KEY)))

    def _patch(self, kind, key, patch):
        self._store(kind, key, _merged(self._raw[kind, key], patch))

    def _store(self, kind, key, raw):
        raw = self._raw[kind, key] = _merged(raw, {"metadata": {"resourceVersion": str(next(self._numbers))}})
        self._snapshot.put(kind, key, item_from(kind, raw))

    def _remove(self, kind, key):
        del self._raw[kind, key]
        self._snapshot.remove(kind, key)

    # The planner's Lookups.

    def activity(self, head, port, token_secret):
        self.questions += 1
        if self.answer is not Answer.KNOWN:
            return Activity(self.answer, "simulated")
        nodes = tuple(RayNode(frozenset({name}), ("actor Trainer",)) for name in sorted(self.busy))
        return Activity(nodes=nodes, jobs={job: job for job in self.jobs})

    def dry_run(self, pod, likeness):
        return self.admit(pod)

    def get(self, kind, key):
        return self._snapshot.find(kind, key)

    def listing(self, kind, namespace=""):
        return [_ROOMY_NODE] if kind == NODE else []

    def serves(self, kind):
        return False

    def new_id(self):
        return f"id-{next(self._numbers)}"

    def new_token(self):
        return "token"

    def now(self):
        return datetime(2025, 1, 1, 0, 5, tzinfo=UTC)


def in_order(plan):
    return sorted(plan.steps, key=lambda step: step.stage)


def _merged(base, patch):
    if not isinstance(patch, dict):
        return patch
    base = base if isinstance(base, dict) else {}
    merged = base | {key: _merged(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}
