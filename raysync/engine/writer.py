"""Turns one step into one request to the API server, which is sent only while the Lease holds."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from raysync import json_codec
from raysync.document import Json
from raysync.engine.earlier_specs import keep_spec
from raysync.engine.informers import Informers
from raysync.engine.ray_memory import RayMemory
from raysync.engine.successor import create_successor
from raysync.kube.client import APPLY_PATCH, MERGE_PATCH, Client, Guard
from raysync.kube.errors import ApiError, Unreachable
from raysync.plan.lookups import Stale
from raysync.plan.steps import DrainOrder, Step, Verb
from raysync.problems import Failure
from raysync.ray.raylet import drain_raylet
from raysync.state import labels
from raysync.state.drain import DrainAnswer
from raysync.state.kinds import NAMESPACE, POD


def may_pass(failure: Failure) -> bool:
    """Whether the same request may well succeed in a moment."""
    if not isinstance(failure, ApiError):
        return isinstance(failure, Stale | Unreachable)
    # A new namespace gets its default service account, and a new quota its status, a moment later.
    return failure.transient or failure.missing_account or failure.says("status unknown for quota")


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
        # Unlike other kinds, these two leave their pods behind unless told otherwise.
        pods_too = {"propagationPolicy": "Background"} if kind.name in ("Job", "ReplicationController") else {}
        reply = client.request("DELETE", kind.path(*key), {"preconditions": expected, **pods_too}, guard=guard)
        return json_codec.decode(reply) if kind != POD and b'"finalizers"' in reply else {}
    query = {"fieldManager": labels.FIELD_MANAGER, "fieldValidation": "Strict"}
    if dry_run:
        query["dryRun"] = "All"
    if step.verb is Verb.CREATE:
        retries = {"attempts": 1} if step.if_not_taken and not dry_run else {}
        return client.json("POST", kind.path(key.namespace), step.body, query=query, guard=guard, **retries)
    headers = {"Content-Type": MERGE_PATCH}
    if step.verb is Verb.APPLY:
        headers, query["force"] = {"Content-Type": APPLY_PATCH}, "true"
    return client.json("PATCH", kind.path(*key), step.body, query=query, headers=headers, guard=guard)


class Writer:
    """Each reply goes into the informers at once, so that the next round sees what this one did."""

    def __init__(
        self, client: Client, informers: Informers, ray_memory: RayMemory, guard: Guard, create_namespaces: bool = False
    ) -> None:
        self._client, self._informers, self._guard = client, informers, guard
        self._ray_memory = ray_memory
        self._create_namespaces = create_namespaces
        self._writing = 0
        self._quiet = threading.Condition()

    def take(self, step: Step) -> None:
        """Raises a Failure, which is LeaseLost if this process may no longer write."""
        if step.drain and not self._drain(step.drain):
            return
        if step.replaces:
            with self._in_flight():
                keep_spec(self._client, step.replaces, self._guard)
        if step.fallbacks:
            create_successor(step, self._write, self._informers)
        elif step.if_not_taken:
            self._create_once(step)
        else:
            self._write(step)

    def _create_once(self, step: Step) -> None:
        try:
            self._write(step)
        except (ApiError, Unreachable):
            # It may have landed. A round that ran ahead of the watch would call the outcome unknown.
            with suppress(Failure):
                self._informers.reread(step.kind, step.key)
            raise

    def _write(self, step: Step) -> None:
        try:
            self._send(step)
        except ApiError as error:
            if error.missing_namespace and self._create_namespaces:
                with self._in_flight():
                    create_namespace(self._client, step.key.namespace, self._guard)
                self._send(step)
            elif error.missing_namespace:
                cause = f"the namespace {step.key.namespace} does not exist"
                raise Failure(cause, "Pass --create-namespace.") from None
            elif step.optional and (error.denied or _grants_too_much(error)):
                self._informers.write_denied(step.kind, step.key.namespace, error)
                raise Stale(error.problems) from None
            elif error.status not in (404, 409):
                raise
            elif not _already_done(step, self._informers.reread(step.kind, step.key)):
                raise Stale(error.problems) from None

    def wait_until_quiet(self) -> None:
        """Returns when no write is in flight. The Lease must not be released before that."""
        with self._quiet:
            self._quiet.wait_for(lambda: not self._writing)

    def _drain(self, order: DrainOrder) -> bool:
        """Whether Ray accepted. A refusal is no failure: the next plan takes it into account."""
        with self._in_flight():
            reply = drain_raylet(self._client, order.pod, order.node_id, order.kind, self._guard)
        self._ray_memory.note_reply(order.pod.uid, order.kind, reply)
        return reply.answer is DrainAnswer.ACCEPTED

    def _send(self, step: Step) -> None:
        with self._in_flight():
            raw = send(self._client, step, self._guard)
        if step.verb is Verb.DELETE and not raw.get("metadata", {}).get("finalizers"):
            self._informers.deleted(step.kind, step.key, step.uid)
        else:
            self._informers.saw(step.kind, raw)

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


def _grants_too_much(error: ApiError) -> bool:
    """Only someone who holds all of a Role's permissions may bind it."""
    return error.status == 403 and error.says("attempting to grant RBAC permissions")


def _already_done(step: Step, live: Json | None) -> bool:
    """Only a pod's create can be: its name says what it is. After any other surprise, later steps are in doubt."""
    if not live or not step.body or step.kind != POD or step.verb is not Verb.CREATE:
        return False
    have, wanted = live["metadata"].get("labels") or {}, step.body["metadata"]["labels"]
    if have.get(labels.RAY_CLUSTER) != wanted[labels.RAY_CLUSTER]:
        raise Failure(f"the pod {step.key} exists, and is not part of this cluster", "Rename one of them.")
    same = all(have.get(key) == wanted[key] for key in (labels.APP, labels.STATE_NAMESPACE, labels.HASH))
    return same and "deletionTimestamp" not in live["metadata"]
