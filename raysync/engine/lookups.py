"""The planner's Lookups, answered by the API server and by Ray."""

import secrets
import uuid
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from typing import Any

from raysync.document import Json
from raysync.engine.answer_cache import AnswerCache
from raysync.engine.ray_memory import RayMemory
from raysync.engine.writer import send
from raysync.kube.client import Client
from raysync.kube.errors import ApiError
from raysync.plan.lookups import Admission, DryRun
from raysync.plan.steps import Stage, Step, create
from raysync.ray.raylet import look_at_raylet
from raysync.spec.model import Cluster, Key
from raysync.spec.versions import Release
from raysync.state.activity import Activity
from raysync.state.crd import SCHEMA_PATH, release_of
from raysync.state.drain import Raylet, Refusal
from raysync.state.kinds import EVENT, NODE, POD, RAYCLUSTER, RAYJOB, Kind
from raysync.state.pod import Pod
from raysync.state.record import digest
from raysync.state.snapshot import Object, object_from
from raysync.values import replace

# Is given a question's topic and a way to ask it, and decides on which thread that happens.
AskRay = Callable[[Hashable, Callable[[], Any]], Any]


def at_once(_topic: Hashable, ask: Callable[[], Any]) -> Any:
    return ask()


class ApiLookups:
    def __init__(
        self,
        client: Client,
        served: Container[Kind] = (),
        answers: AnswerCache | None = None,
        memory: RayMemory | None = None,
        asking_ray: AskRay = at_once,
    ) -> None:
        self._client, self._served, self._asking_ray = client, served, asking_ray
        self._answers = answers or AnswerCache()
        self._memory = memory or RayMemory()
        self._shared = self._answers.shared

    def activity(self, head: Pod, cluster: Cluster | None) -> Activity:
        from raysync.ray.dashboard import ask_ray

        notes = self._memory.dashboard_notes(head.uid)
        ask = partial(self._memory.look, head.uid, partial(ask_ray, self._client, head, cluster, notes))
        activity: Activity = self._memory.recent_silence(head.uid) or self._asking_ray(head.uid, ask)
        return activity

    def raylets(self, pods: Sequence[Pod], max_age: float) -> Mapping[str, Raylet]:
        known = {pod.uid: raylet for pod in pods if (raylet := self._memory.raylet(pod.uid, max_age))}
        if unknown := [pod for pod in pods if pod.uid not in known]:
            topic = frozenset((pod.uid, pod.drain) for pod in unknown)
            known |= self._asking_ray(topic, partial(self._look_at_raylets, unknown))
        return known

    def drain_refusal(self, pod: Pod) -> Refusal | None:
        return self._memory.refusal(pod.uid)

    def _look_at_raylets(self, pods: Sequence[Pod]) -> dict[str, Raylet]:
        with ThreadPoolExecutor(min(len(pods), self._client.concurrency)) as pool:
            found = dict(
                zip((pod.uid for pod in pods), pool.map(partial(look_at_raylet, self._client), pods), strict=True)
            )
        for uid, raylet in found.items():
            self._memory.note_raylet(uid, raylet)
        return found

    def dry_run(self, pod: Json, likeness: str) -> DryRun:
        return self._shared((pod["metadata"]["namespace"], likeness), lambda: self._dry_run(pod))

    def dry_create(self, kind: Kind, body: Json, likeness: str) -> DryRun:
        step = create(kind, body, Stage.PREPARE)

        def ask() -> DryRun:
            try:
                send(self._client, step, dry_run=True)
            except ApiError as error:
                if _is_no_verdict(error):
                    raise
                if error.over_quota:
                    return DryRun(Admission.OVER_QUOTA, error.message)
                # The name is looked at last, when admission has agreed.
                if error.status != 409:
                    return replace(_refusal(error, step.key.name), message=error.message)
            return DryRun(Admission.ADMITTED)

        return self._shared((kind, step.key.namespace, likeness), ask)

    def dry_write(self, step: Step) -> str:
        try:
            send(self._client, step, dry_run=True)
        except ApiError as error:
            # A field that the CRD lacks fails a server-side apply with a 500.
            if error.status in (400, 422) or error.says("field not declared", "denied the request"):
                return error.message
            if error.status not in (403, 404, 409):
                raise
        return ""

    def admitted(self, step: Step) -> Json | None:
        def ask() -> Json | None:
            try:
                return send(self._client, step, dry_run=True)
            except ApiError as error:
                if _is_no_verdict(error):
                    raise
                return None

        return self._shared((step.key, digest(step.body)), ask)

    def get(self, kind: Kind, key: Key) -> Object | None:
        def read() -> Object | None:
            raw = self._client.get(kind, *key)
            return object_from(raw) if raw else None

        return self._shared((kind, key), read)

    def listing(
        self, kind: Kind, namespace: str = "", selector: str = "", cache_key: Hashable = None, fields: str = ""
    ) -> list[Json]:
        convert: Callable[[Json], Json] = _slim_node if kind == NODE else dict
        query = {"labelSelector": selector, "fieldSelector": fields}

        def ask() -> list[Json]:
            try:
                return self._client.collect(kind, namespace, query, convert)[0]
            except ApiError as error:
                # KubeRay's CRDs can be installed one by one.
                if error.status == 404 and kind in (RAYCLUSTER, RAYJOB):
                    return []
                raise

        return self._shared((kind, namespace, selector, fields, cache_key), ask)

    def events(self, namespace: str, is_wanted: Callable[[Json], bool]) -> list[Json]:
        """The others are dropped page by page, since a busy namespace has thousands. Raises Forbidden."""

        def ask() -> list[Json]:
            listed, _ = self._client.collect(EVENT, namespace, {}, lambda event: event if is_wanted(event) else None)
            return [event for event in listed if event]

        return self._shared((EVENT, namespace), ask)

    def serves(self, kind: Kind) -> bool:
        return kind in self._served

    def crd_release(self) -> Release | None:
        def ask() -> Release | None:
            try:
                return release_of(self._client.json("GET", SCHEMA_PATH))
            except ApiError as error:
                if error.status not in (403, 404):
                    raise
                return None

        return self._shared(SCHEMA_PATH, ask)

    def new_id(self) -> str:
        return str(uuid.uuid4())

    def new_token(self) -> str:
        return secrets.token_hex(32)

    def now(self) -> datetime:
        return datetime.now(UTC)

    def forget(self) -> None:
        self._answers.forget()

    def _dry_run(self, pod: Json) -> DryRun:
        metadata = pod["metadata"]
        name = f"{metadata['name'][:50].rstrip('-')}-check-{secrets.token_hex(3)}"
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        try:
            body = {**pod, "metadata": {**metadata, "name": name}}
            return DryRun(
                Admission.ADMITTED, pod=self._client.json("POST", POD.path(metadata["namespace"]), body, query=query)
            )
        except ApiError as error:
            if error.status == 409 or _is_no_verdict(error):
                raise
            return _refusal(error, name)


def _is_no_verdict(error: ApiError) -> bool:
    """Admission never judged the dry run."""
    return error.status in (401, 429) or (error.status >= 500 and not error.says("webhook"))


def _refusal(error: ApiError, name: str) -> DryRun:
    if error.denied:
        return DryRun(Admission.UNCHECKED, "no permission to create pods")
    if error.says("does not support dry run"):
        return DryRun(Admission.UNCHECKED, error.message)
    if error.over_quota:
        return DryRun(Admission.OVER_QUOTA)
    if error.missing_namespace:
        return DryRun(Admission.NO_NAMESPACE)
    if error.missing_account:
        return DryRun(Admission.NO_SERVICE_ACCOUNT)
    # The made-up name would only confuse.
    reason = error.message.split(f'"{name}" is ', 1)[-1].removeprefix("invalid: ").removeprefix("forbidden: ")
    return DryRun(Admission.REJECTED, reason.replace(name, "<pod>"))


def _slim_node(node: Json) -> Json:
    return {
        "metadata": {key: node["metadata"].get(key) for key in ("name", "labels")},
        "spec": {"taints": node.get("spec", {}).get("taints")},
        "status": {"allocatable": node.get("status", {}).get("allocatable", {})},
    }
