"""Sends steps to the API server, stage by stage, each only while the Lease holds. It knows nothing of Ray."""

import threading
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby

from raysync.document import Json
from raysync.engine.informers import Informers
from raysync.kube.client import APPLY_PATCH, MERGE_PATCH, Client, Guard
from raysync.kube.errors import ApiError, LeaseLost, Unreachable
from raysync.plan.steps import MAIN, Step, Verb
from raysync.problems import Failure
from raysync.state import labels
from raysync.state.kinds import NAMESPACE, POD


class Stale(Failure):
    """The step was planned from a view that has since changed. Planning again settles it."""


def is_passing(failure: Failure) -> bool:
    return failure.transient if isinstance(failure, ApiError) else isinstance(failure, Stale | Unreachable)


@dataclass(slots=True)
class Outcome:
    done: list[Step] = field(default_factory=list)
    # The first failure in each lane.
    failures: dict[str, Failure] = field(default_factory=dict)


def create_namespace(client: Client, name: str, guard: Guard | None = None) -> None:
    try:
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        client.request("POST", NAMESPACE.path(), body, guard=guard)
    except ApiError as error:
        if error.status != 409:
            raise


def send(client: Client, step: Step, guard: Guard | None = None, *, dry_run: bool = False) -> Json:
    kind, key = step.kind, step.key
    if step.verb is Verb.DELETE:
        expected = {"uid": step.uid} | ({"resourceVersion": str(step.version)} if step.version else {})
        client.request("DELETE", kind.path(*key), {"preconditions": expected}, guard=guard)
        return {}
    query = {"fieldManager": labels.FIELD_MANAGER, "fieldValidation": "Strict", "dryRun": "All" * dry_run}
    if step.verb is Verb.CREATE:
        return client.json("POST", kind.path(key.namespace), step.body, query=query, guard=guard)
    applies = step.verb is Verb.APPLY
    headers = {"Content-Type": APPLY_PATCH if applies else MERGE_PATCH}
    query["force"] = "true" * applies
    return client.json("PATCH", kind.path(*key), step.body, query=query, headers=headers, guard=guard)


class Executor:
    def __init__(self, client: Client, store: Informers, guard: Guard, create_namespaces: bool = False) -> None:
        self._client, self._store, self._guard = client, store, guard
        self._create_namespaces = create_namespaces
        self._pool = ThreadPoolExecutor(client.concurrency, thread_name_prefix="step")
        self._writing = 0
        self._quiet = threading.Condition()

    def run(self, steps: Sequence[Step], skip: Collection[str] = ()) -> Outcome:
        """Leaves out the lanes in `skip`. Raises LeaseLost."""
        outcome = Outcome()
        for _, together in groupby(sorted(steps, key=lambda step: step.stage), key=lambda step: step.stage):
            stage = list(together)
            # What follows a group's steps assumes that they were all taken.
            held = any(step.lane in skip for step in steps if step.stage < stage[0].stage)
            if MAIN in skip or MAIN in outcome.failures or (stage[0].lane == MAIN and (outcome.failures or held)):
                break
            stage = [step for step in stage if step.lane not in skip]
            if len(stage) == 1:
                self._attempt(stage[0], outcome)
            else:
                list(self._pool.map(lambda step: self._attempt(step, outcome), stage))
        return outcome

    def drain(self) -> None:
        """Returns when no write is in flight. The Lease must not be released before that."""
        with self._quiet:
            self._quiet.wait_for(lambda: not self._writing)

    def _attempt(self, step: Step, outcome: Outcome) -> None:
        if step.lane in outcome.failures:
            return
        try:
            self._take(step)
            outcome.done.append(step)
        except LeaseLost:
            raise
        except Failure as failure:
            outcome.failures.setdefault(step.lane, failure)

    def _take(self, step: Step) -> None:
        try:
            self._send(step)
        except ApiError as error:
            if error.missing_namespace and self._create_namespaces:
                with self._in_flight():
                    create_namespace(self._client, step.key.namespace, self._guard)
                self._send(step)
            elif error.missing_namespace:
                raise Failure(
                    f"the namespace {step.key.namespace} does not exist", "Pass --create-namespace."
                ) from None
            elif error.status not in (404, 409):
                raise
            elif not self._already_done(step, self._store.reread(step.kind, step.key)):
                raise Stale(error.problems) from None

    def _already_done(self, step: Step, live: Json | None) -> bool:
        """Only a pod's create can be: its name says what it is. After any other surprise, later steps are in doubt."""
        if not live or not step.body or step.kind != POD or step.verb is not Verb.CREATE:
            return False
        have, wanted = live["metadata"].get("labels") or {}, step.body["metadata"]["labels"]
        if labels.RAY_CLUSTER not in have or have[labels.RAY_CLUSTER] != wanted[labels.RAY_CLUSTER]:
            raise Failure(f"the pod {step.key} exists, and is not part of this cluster", "Rename one of them.")
        same = all(have.get(key) == wanted[key] for key in (labels.APP, labels.STATE_NAMESPACE, labels.HASH))
        return same and "deletionTimestamp" not in live["metadata"]

    def _send(self, step: Step) -> None:
        with self._in_flight():
            raw = send(self._client, step, self._guard)
        if step.verb is Verb.DELETE:
            self._store.deleted(step.kind, step.key, step.uid)
        else:
            self._store.saw(step.kind, raw)

    @contextmanager
    def _in_flight(self) -> Iterator[None]:
        with self._quiet:
            self._writing += 1
        try:
            yield
        finally:
            with self._quiet:
                self._writing -= 1
                self._quiet.notify_all()
