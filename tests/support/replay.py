"""Replays what a real kubelet, scheduler, Ray 2.52 and KubeRay 1.7 showed: see `staging` for what each group does."""

import json
from collections import defaultdict
from copy import deepcopy
from datetime import datetime, timedelta
from pathlib import Path

from raysync.document import Revision
from raysync.health.assess import assess
from raysync.plan.lookups import Admission, DryRun, Forbidden
from raysync.spec.model import HEAD, Key
from raysync.state.activity import Activity, Answer, RayNode
from raysync.state.drain import Raylet, RayletState
from raysync.state.kinds import POD, RAYCLUSTER, RECORD, SERVICE
from raysync.state.labels import Owner
from raysync.state.record import Driver, Record
from raysync.state.snapshot import Snapshot, item_from, object_from

SCENES = Path(__file__).parents[1] / "fixtures/scenes"


def frames(scene, *groups, directory=SCENES):
    """Each moment of a scene, with only the head and these groups if any are given."""
    objects, found = defaultdict(dict), []
    for kind, name, value in map(json.loads, (directory / f"{scene}.jsonl").read_text().splitlines()):
        if kind == "time":
            found.append(Frame(scene, datetime.fromisoformat(value), deepcopy(objects), groups))
        elif value is None:
            del objects[kind][name]
        else:
            objects[kind][name] = value
    return found


def last(scene, *groups):
    return frames(scene, *groups)[-1]


def group_of(pod):
    return pod["metadata"]["labels"]["ray.io/group"]


class Frame:
    """One moment, as both Lookups and Witness. A test may edit `objects` first, and name kinds in `forbidden`."""

    def __init__(self, namespace, time, objects, groups):
        self.key, self.time, self.objects = Key(namespace, "ray"), time, objects
        self.forbidden, self.admission = set(), DryRun(Admission.ADMITTED)
        if groups:
            objects["pods"] = {name: pod for name, pod in objects["pods"].items() if group_of(pod) in (HEAD, *groups)}
            for each in (objects["record"]["ray"]["manifest"], *objects["rayclusters"].values()):
                each["spec"]["workerGroupSpecs"] = [
                    group for group in each["spec"]["workerGroupSpecs"] if group["groupName"] in groups
                ]

    def health(self, timeline=False):
        snapshot, namespace = Snapshot(), self.key.namespace
        for kind in (POD, SERVICE, RAYCLUSTER):
            for raw in self._all(kind.plural):
                snapshot.put(kind, Key(namespace, raw["metadata"]["name"]), item_from(kind, raw))
        for each in self.objects["record"].values():
            owner, driver = Owner("default", namespace), Driver(each["driver"])
            snapshot.put(RECORD, self.key, Record(self.key, owner, driver, "id", Revision(), each["manifest"]))
        return assess(self.key, snapshot.observe(self.key), self, self, ask_ray=True, timeline=timeline)

    def cause(self):
        (only,) = self.health().causes
        return only

    def pod(self, group):
        return next(pod for pod in self.objects["pods"].values() if group_of(pod) == group)

    def later(self, seconds):
        self.time += timedelta(seconds=seconds)
        return self

    def set_log(self, group, container, text):
        for run in ("", "/previous"):
            self.objects["logs"][f"{self.pod(group)['metadata']['name']}/{container}{run}"] = text

    def add_event(self, group, reason, message, **fields):
        subject, time = {"uid": self.pod(group)["metadata"]["uid"]}, self.time.isoformat()
        event = {"involvedObject": subject, "reason": reason, "message": message, "firstTimestamp": time}
        self.objects["events"][f"added-{len(self.objects['events'])}"] = event | {"lastTimestamp": time} | fields

    def now(self):
        return self.time

    def serves(self, _kind):
        return False

    def new_id(self):
        return "id"

    def dry_run(self, _pod, _likeness):
        return self.admission

    def activity(self, _head, _cluster):
        if addresses := self.objects["ray"].get("nodes"):
            return Activity(nodes=tuple(RayNode(frozenset({each})) for each in addresses))
        return Activity(Answer.FAILED, "no answer")

    def raylets(self, pods, _max_age):
        return {pod.uid: Raylet(RayletState.UNREACHABLE, reason="a replay") for pod in pods}

    def drain_refusal(self, _pod):
        return None

    def get(self, kind, key):
        return next((object_from(raw) for raw in self.listing(kind) if raw["metadata"]["name"] == key.name), None)

    def listing(self, kind, _namespace="", selector="", cache_key=None, fields=""):
        return self._all(kind.plural)

    def pods(self, _cluster):
        return self._all("pods")

    def events(self, _namespace):
        return self._all("events")

    def log(self, pod, container, previous):
        if "logs" in self.forbidden:
            raise Forbidden
        return self.objects["logs"].get(f"{pod.name}/{container}" + "/previous" * previous, "")

    def _all(self, kind):
        if kind in self.forbidden:
            raise Forbidden
        found = deepcopy(list(self.objects[kind].values()))
        return [each | {"metadata": each.get("metadata", {}) | {"resourceVersion": "1"}} for each in found]
