"""The simulator with Kueue in it: its webhooks, and what its controller does to a RayCluster."""

import copy
from typing import NamedTuple

from raysync.plan.steps import Verb
from raysync.state.kinds import RAYCLUSTER
from raysync.values import replace
from tests.support.field_managers import merged
from tests.support.kueue_edits import ELASTIC, PRIORITY, QUEUE, SELECTOR, TIME_LIMIT, TOLERATION, templates
from tests.support.simulator import KEY, Simulator

GATE = {"name": ELASTIC}
_RESTORED = (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector"), ("spec", "tolerations"))


class Workload(NamedTuple):
    # The RayCluster as it was when the Workload was made.
    of: dict
    admitted: bool = False


class QueuedSimulator(Simulator):
    def __init__(self, lag=None):
        super().__init__("kuberay", lag)
        self.has_room, self.default_queue = True, None
        self.workload, self.admissions = None, 0
        # How often Kueue found a running cluster that its Workload did not cover.
        self.surprises = 0

    def take(self, step):
        if step.kind == RAYCLUSTER and step.verb is not Verb.DELETE:
            if not self.raycluster:
                step = replace(step, body=self._defaulted(step.body))
            assert not (refusal := self.dry_write(step)), refusal
        return super().take(step)

    def dry_write(self, step):
        if step.kind != RAYCLUSTER:
            return ""
        if step.verb is Verb.CREATE or not self.raycluster:
            return _refusal(None, self._defaulted(step.body))
        return _refusal(self.raycluster, merged(self.raycluster, step.body))

    def tick(self, chosen=lambda pod: True):
        moved = super().tick(chosen)
        return self.kueue_turn() or moved

    def kueue_turn(self):
        live, before = self.raycluster, self.workload
        if not live or QUEUE not in _labels(live):
            return False
        if not before or _demand(before.of) != _demand(live):
            if not live["spec"].get("suspend"):
                self.surprises += 1
                self._stop()
            self.workload = Workload(self.raycluster)
        elif live["spec"].get("suspend") and (self.has_room or before.admitted):
            self.admissions += not before.admitted
            self.workload = before._replace(admitted=True)
            self._start()
        else:
            return False
        return True

    def preempt(self):
        self._stop()
        self.has_room, self.workload = False, self.workload._replace(admitted=False)
        self.settle()

    def _start(self):
        live = copy.deepcopy(self.raycluster)
        for template in templates(live):
            metadata, spec = template.setdefault("metadata", {}), template["spec"]
            metadata.setdefault("labels", {})["kueue.x-k8s.io/podset"] = "set"
            metadata.setdefault("annotations", {})["autoscaling.x-k8s.io/provisioning-class-name"] = "atomic"
            assert spec.get("nodeSelector", {}) | SELECTOR == SELECTOR | spec.get("nodeSelector", {})
            spec["nodeSelector"] = spec.get("nodeSelector", {}) | SELECTOR
            spec["tolerations"] = [*(each for each in spec.get("tolerations", ()) if each != TOLERATION), TOLERATION]
        self._write(live["spec"] | {"suspend": False})

    def _stop(self):
        live = copy.deepcopy(self.raycluster)
        for template, first in zip(templates(live), templates(self.workload.of) if self.workload else (), strict=False):
            for part, place in _RESTORED:
                template[part].pop(place, None)
                template[part] |= {place: first[part][place]} if place in first[part] else {}
        self._write(live["spec"] | {"suspend": True})

    def _write(self, spec):
        patch = _replacing(self.raycluster["spec"], spec)
        self.kubernetes.patch(RAYCLUSTER, KEY, {"spec": patch}, "kueue")

    def _defaulted(self, body):
        body = copy.deepcopy(body)
        if self.default_queue:
            body["metadata"].setdefault("labels", {}).setdefault(QUEUE, self.default_queue)
        if QUEUE in _labels(body):
            body["spec"]["suspend"] = True
        for template in templates(body) if _is_elastic(body) else ():
            template["spec"]["schedulingGates"] = [GATE]
        return body


def _replacing(old, new):
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return dict.fromkeys(old) | {key: _replacing(old.get(key), value) for key, value in new.items()}


def _labels(body):
    return body["metadata"].get("labels", {})


def _is_elastic(body):
    return body["metadata"].get("annotations", {}).get(ELASTIC) == "true"


def _demand(body):
    """What Kueue compares with the Workload."""
    groups = body["spec"].get("workerGroupSpecs", ())
    if _is_elastic(body):
        return body["metadata"]["uid"], {each["groupName"] for each in groups}
    containers = [(each["spec"]["containers"], each["spec"].get("initContainers")) for each in templates(body)]
    return body["metadata"]["uid"], [each["replicas"] * each["numOfHosts"] for each in groups], containers


def _refusal(old, new):
    if QUEUE not in _labels(new):
        return ""
    if new["spec"].get("enableInTreeAutoscaling") and not _is_elastic(new):
        return "denied the request: only an elastic job can use autoscaling"
    if _is_elastic(new) and any(GATE not in each["spec"].get("schedulingGates", ()) for each in templates(new)):
        return "denied the request: an elastic job must have the gate"
    if old and not new["spec"].get("suspend"):
        changed = [key for key in (QUEUE, TIME_LIMIT) if _labels(old).get(key) != _labels(new).get(key)]
        if changed or (PRIORITY in _labels(old)) != (PRIORITY in _labels(new)):
            return "denied the request: field is immutable"
    return ""
