"""What a diagnosis goes by: whole pods, and whatever else it turns out to need, asked for on demand."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from raysync.document import Json
from raysync.lazy import lazy
from raysync.plan.context import ClusterContext
from raysync.plan.lookups import Forbidden
from raysync.render.pod.wait import NAME as WAIT
from raysync.spec.model import Key
from raysync.state.kinds import Kind
from raysync.state.pod import Pod, pod_from, ray_container_of
from raysync.text import printable


class PodLookups(Protocol):
    """Beside the planner's Lookups. Each method raises Forbidden."""

    def pods(self, cluster: Key) -> list[Json]: ...

    def events(self, namespace: str) -> list[Json]: ...

    def log(self, pod: Key, container: str, previous: bool) -> str:
        """Its last lines; "" if the kubelet gives none."""


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


@dataclass(frozen=True)
class Container:
    """One container's spec beside its status."""

    spec: Json
    status: Json
    is_init: bool

    @property
    def name(self) -> str:
        return str(self.spec["name"])

    @property
    def is_wait(self) -> bool:
        return self.is_init and self.name == WAIT

    @property
    def restarts(self) -> int:
        return int(self.status.get("restartCount", 0))

    @property
    def command(self) -> str:
        return " ".join([*self.spec.get("command", ()), *self.spec.get("args", ())])

    def state(self, name: str) -> Json:
        return (self.status.get("state") or {}).get(name) or {}

    @property
    def failure(self) -> Json:
        """How it last ended, if it has not been healthy since."""
        if self.status.get("ready"):
            return {}
        ended: Json = self.state("terminated") or (self.status.get("lastState") or {}).get("terminated") or {}
        if ended.get("startedAt", "").startswith("1970"):  # It could not be started at all.
            ended = {**ended, "startedAt": ended.get("finishedAt", "")}
        return {} if self.is_init and self.state("terminated").get("exitCode") == 0 else ended


@dataclass(frozen=True)
class Sighting:
    """One pod, whole."""

    raw: Json

    @lazy
    def pod(self) -> Pod:
        return pod_from(self.raw)

    @property
    def spec(self) -> Json:
        spec: Json = self.raw["spec"]
        return spec

    @property
    def status(self) -> Json:
        return self.raw.get("status") or {}

    @property
    def key(self) -> Key:
        return Key(self.pod.cluster.namespace, self.pod.name)

    @property
    def describe_step(self) -> str:
        return f"Run: kubectl describe pod -n {self.key.namespace} {self.key.name}"

    @lazy
    def containers(self) -> list[Container]:
        """In the order in which they start."""
        found = []
        for section, statuses in (("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")):
            by_name = {each["name"]: each for each in self.status.get(statuses) or ()}
            specs = self.spec.get(section) or ()
            found += [Container(each, by_name.get(each["name"], {}), section != "containers") for each in specs]
        return found

    @property
    def ray(self) -> Container:
        name = ray_container_of(self.spec)
        return next(each for each in self.containers if each.name == name and not each.is_init)

    def condition(self, name: str) -> Json:
        return next((each for each in self.status.get("conditions") or () if each["type"] == name), {})

    def since(self, name: str) -> datetime | None:
        """When the condition became true, if it is."""
        condition = self.condition(name)
        return moment(condition.get("lastTransitionTime")) if condition.get("status") == "True" else None

    def start_option(self, name: str) -> str:
        """The last value of an option of `ray start`, as the container's command has it."""
        found = re.findall(rf"""--{name}[= ]['"]?([^\s'";]+)""", self.ray.command)
        return str(found[-1]) if found else ""


@dataclass
class Evidence:
    """One cluster's pods, Events and logs, each fetched when a diagnosis first needs it."""

    context: ClusterContext
    pod_lookups: PodLookups
    # What the credentials did not allow.
    unseen: dict[str, None] = field(default_factory=dict)

    @lazy
    def now(self) -> datetime:
        return self.context.lookups.now()

    @lazy
    def sightings(self) -> list[Sighting]:
        ours = {pod.uid for pod in self.context.pods}
        return [Sighting(raw) for raw in self.pod_lookups.pods(self.context.key) if raw["metadata"]["uid"] in ours]

    @property
    def head(self) -> Sighting | None:
        return next((each for each in self.sightings if each.pod.is_head and each.pod.alive), None)

    def age(self, since: datetime | str | None) -> float:
        start = moment(since) if isinstance(since, str) else since
        return max(0.0, (self.now - start).total_seconds()) if start else 0.0

    def events(self, uid: str, *reasons: str) -> list[Json]:
        """Oldest first."""
        return [each for each in self._events.get(uid, ()) if not reasons or each.get("reason") in reasons]

    def events_about(self, kind: str, name: str) -> list[Json]:
        """For an object whose UID is not known. Oldest first."""
        every = (event for events in self._events.values() for event in events)
        about = (
            each
            for each in every
            if (each["involvedObject"].get("kind"), each["involvedObject"].get("name")) == (kind, name)
        )
        return sorted(about, key=first_seen)

    def said(self, uid: str, *reasons: str) -> list[str]:
        return list(dict.fromkeys(each.get("message", "") for each in self.events(uid, *reasons)))

    def log(self, sighting: Sighting, container: Container, *, failed: bool = False) -> list[str]:
        """Of the run that is going on, or of the one that `failed`."""
        previous = failed and not container.state("terminated")
        text = ""
        try:
            text = self.pod_lookups.log(sighting.key, container.name, previous)
        except Forbidden:
            self.unseen["logs"] = None
        if failed and not text:
            text = container.failure.get("message", "")
        lines = printable(text).splitlines()
        return [line for line in lines if line.strip()]

    def listing(self, kind: Kind, namespace: str = "") -> list[Json] | None:
        try:
            return self.context.lookups.listing(kind, namespace)
        except Forbidden:
            self.unseen[kind.plural] = None
            return None

    @lazy
    def _events(self) -> dict[str, list[Json]]:
        by_uid: dict[str, list[Json]] = {}
        try:
            for event in sorted(self.pod_lookups.events(self.context.key.namespace), key=first_seen):
                by_uid.setdefault(event["involvedObject"].get("uid", ""), []).append(event)
        except Forbidden:
            self.unseen["events"] = None
        return by_uid


def last_seen(event: Json) -> datetime:
    return moment(event.get("lastTimestamp") or (event.get("series") or {}).get("lastObservedTime")) or first_seen(
        event
    )


def first_seen(event: Json) -> datetime:
    return datetime.fromisoformat(
        event.get("firstTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"]
    )
