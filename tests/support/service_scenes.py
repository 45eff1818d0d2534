"""A RayService and what the operator made for it, as plain data that ServiceRules can be asked about with no server.

A scene has `service`, and by name `clusters` and `services`. `pods` gives each pod's cluster and group by its name.
"""

import copy
from datetime import UTC, datetime, timedelta

from raysync.document import Revision
from raysync.drivers.rayservice.rules import ServiceRules
from raysync.merge_patch import patched
from raysync.plan.options import Options
from raysync.plan.workload.context import WorkloadContext
from raysync.spec.model import Key
from raysync.spec.workload import canonical_workload, workload_from
from raysync.state.kinds import RAYCLUSTER
from raysync.state.labels import Owner
from raysync.state.pod import Pod
from raysync.state.snapshot import ObservedCluster, object_from
from raysync.state.workload_record import WorkloadRecord

OWNER = Owner("default", "ray")
# Later than any recorded status.
_START = datetime(2100, 1, 1, tzinfo=UTC)


class SceneLookups:
    def __init__(self, scene, now):
        self._scene, self._now = scene, now

    def now(self):
        return self._now

    def get(self, _kind, key):
        body = self._scene.get("services", {}).get(key.name)
        return body and _object(body)

    def listing(self, kind, *_, **__):
        return self._scene.get(kind.plural, [])

    def admitted(self, step):
        """A scene's `webhook` edits each RayService that is written. With `status_changes`, no version lasts."""
        if self._scene.get("status_changes") and "resourceVersion" in step.body["metadata"]:
            return None
        service = copy.deepcopy(patched(self._scene["service"], step.body))
        self._scene.get("webhook", lambda _: None)(service)
        return service


class Planner:
    """Asks the rules, and keeps the record as a round does."""

    def __init__(self):
        self.record, self.now = None, _START

    def decide(self, scene, manifest, after=60):
        """`after` is the seconds since the last decision."""
        self.now += timedelta(seconds=after)
        wanted = workload_of(manifest)
        decision = ServiceRules().towards(self.context(scene, wanted), wanted)
        self.record = WorkloadRecord(wanted.kind, wanted.key, OWNER, Revision(), wanted.manifest, decision.memory)
        return decision

    def context(self, scene, wanted):
        children = {name: _child(scene, body) for name, body in scene.get("clusters", {}).items()}
        live = scene.get("service") and _object(scene["service"])
        recorded = self.record and workload_from(self.record.manifest)
        options, lookups = Options(OWNER, "ray"), SceneLookups(scene, self.now)
        return WorkloadContext(wanted.kind, wanted.key, self.record, recorded, live, children, options, lookups)


def workload_of(manifest):
    return workload_from(canonical_workload(manifest, "ray"))


def _object(body):
    metadata = body["metadata"]
    stamps = {"uid": metadata["name"], "resourceVersion": "1"}
    return object_from(copy.deepcopy(body) | {"metadata": stamps | copy.deepcopy(metadata)})


def _child(scene, body):
    key = Key("ray", body["metadata"]["name"])
    pods = tuple(
        Pod(name, name, key, group, "", ready=True)
        for name, (cluster, group) in sorted(scene.get("pods", {}).items())
        if cluster == key.name
    )
    return ObservedCluster(pods=pods, objects=((RAYCLUSTER, _object(body)),))
